"""`repro replay` and `repro shell`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from repro.cli.console import Console, open_session, show, show_json
from repro.cli.options import (
    Json,
    Mounts,
    Network,
    OtherImage,
    RecordPath,
    Secrets,
    grants_of,
    option,
)
from repro.cli.recording import settings
from repro.errors import UsageError

if TYPE_CHECKING:
    from repro.workflows.results import Replay

Repeat = Annotated[int, option("--repeat", "N", "Run it N times, and count.", min=1)]
Fresh = Annotated[bool, typer.Option("--fresh", help="Reuse nothing, not even the build step.")]
Timeout = Annotated[
    float | None,
    option("--timeout", "S", "Wait this long, not ten times the recorded time.", min=0),
]
Output = Annotated[
    Path | None, option("--output", "DIR", "Copy the replay's log, and what it wrote, to here.")
]
Waves = Annotated[Path | None, option("--waves", "FILE", "Dump waves to this .fst or .vcd file.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Show the replay's output.")]
Save = Annotated[bool, typer.Option("--save", help="Make a full record of a replay.txt.")]


def replay(
    path: RecordPath,
    repeat: Repeat = 1,
    fresh: Fresh = False,
    image: OtherImage = None,
    waves: Waves = None,
    timeout: Timeout = None,
    output: Output = None,
    secret: Secrets = None,
    network: Network = False,
    mount: Mounts = None,
    save: Save = False,
    verbose: Verbose = False,
    as_json: Json = False,
) -> None:
    """Run a record again, in its exact image.

    Exits 0 on REPRODUCED, 1 on DIFFERENT, and 2 when it could not replay.
    """
    from repro.records import shell_record
    from repro.records.folder import copy_run
    from repro.report import data, text
    from repro.workflows.replay import replay
    from repro.workflows.show import load, open_record, stored_records

    grants = grants_of(network, mount, secret)

    def replays() -> Iterator[tuple["Replay", bool]]:
        """Each, and whether it is one of several."""
        if waves:
            from repro.workflows.waves import replay_with_waves

            if repeat > 1:
                raise UsageError("--waves dumps one run, so it does not go with --repeat")
            opened, switch = open_record(session, path), settings().waves
            result = replay_with_waves(
                session, opened, waves, grants, switch=switch, image=image, timeout=timeout
            )
            yield result, False
            return
        if old := shell_record.find(path):
            from repro.workflows.shell_record import replay_shell_record

            result = replay_shell_record(
                session, old, settings(image), grants, repeat=repeat, timeout=timeout, save=save
            )
            yield result, False
            return
        if save:
            raise UsageError(f"--save is for a {shell_record.FILE_NAME}; {path} is none")
        found = stored_records(session, path)
        for stored in found:
            opened = load(session, stored)
            result = replay(
                session, opened, grants, repeat=repeat, fresh=fresh, image=image, timeout=timeout
            )
            yield result, len(found) > 1

    results = []
    with open_session(Console(verbose=verbose)) as session:
        for result, several in replays():
            results.append(result)
            name = result.path.name if several and result.path else ""
            if output:
                copy_run(result.telling.outcome, output / name)
            if not as_json:
                show(text.of_one_of_several(result) if several else text.of_replay(result))
    reproduced = all(result.reproduced for result in results)
    if as_json:
        show_json(data.one_or_many(list(map(data.of_replay, results)), reproduced=reproduced))
    else:
        show(text.conclusion(results))
    raise typer.Exit(0 if reproduced else 1)


def shell(
    path: RecordPath,
    image: OtherImage = None,
    secret: Secrets = None,
    network: Network = False,
    mount: Mounts = None,
) -> None:
    """Open a shell in a record's image and worktree."""
    from repro.workflows.shell import shell
    from repro.workflows.show import open_record

    grants = grants_of(network, mount, secret)
    with open_session() as session:
        status = shell(session, open_record(session, path), grants, image)
    raise typer.Exit(status)
