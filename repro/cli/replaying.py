"""`repro replay` and `repro shell`."""

import re
from pathlib import Path
from typing import Any

import click

import repro
from repro.cli import options
from repro.cli.console import Console, open_session, show, show_json
from repro.cli.options import COUNT, PATH, SECONDS, flag, option
from repro.errors import UsageError
from repro.model import Grants
from repro.recipes import replay_txt
from repro.records.folder import copy_run
from repro.views import data, text


@click.command
@options.record
@option("--repeat", "N", "Run it N times, and count how many reproduce.", type=COUNT, default=1)
@flag("--fresh", "Use no cache, not even of the build step.")
@options.other_image
@option(
    "--with tools",
    "TOOL=VERSION",
    "Use another version of a tool, such as verilator=5.020.",
    multiple=True,
)
@option("--waves", "FILE", "Dump waves to this .fst or .vcd file.", type=PATH)
@option(
    "--timeout", "S", "Stop after S seconds [ten times the recorded time, plus 60].", type=SECONDS
)
@option("--output", "DIR", "Copy the replay's log and files into DIR.", type=PATH)
@options.grants
@flag("--save", "Turn a replay.txt into a full record.")
@flag("--verbose -v", "Show the replay's output.")
@options.json
def replay(
    path: Path,
    tools: tuple[str, ...],
    waves: Path | None,
    output: Path | None,
    save: bool,
    verbose: bool,
    as_json: bool,
    **given: Any,
) -> int:
    """Run a record again, in its exact image.

    Exits 0 on REPRODUCED, 1 on DIFFERENT, and 2 when it could not replay.
    """
    versions, results = dict(map(_tool_and_version, tools)), []
    with open_session(Console(verbose=verbose)) as session:
        records = [path] if waves or save or replay_txt.find(path) else session.find([path])
        for record in records:
            result = repro.replay(session, record, tools=versions, waves=waves, save=save, **given)
            results.append(result)
            name = result.path.name if len(records) > 1 and result.path else ""
            if output:
                copy_run(result.representative.outcome, output / name)
            if not as_json:
                show(text.of_one_of_several(result) if len(records) > 1 else text.of_replay(result))
    reproduced = all(result.reproduced for result in results)
    if as_json:
        show_json(data.one_or_many(list(map(data.of_replay, results)), reproduced=reproduced))
    else:
        show(text.conclusion(results))
    return 0 if reproduced else 1


def _tool_and_version(text: str) -> tuple[str, str]:
    if not (match := re.fullmatch(r"([\w.+-]+)==?(\w[\w.]*)", text.strip())):
        raise UsageError(f"--with {text} names no version", "Write as in:  --with verilator=5.020")
    return match[1].lower(), match[2]


@click.command
@options.record
@options.other_image
@options.grants
def shell(path: Path, image: str | None, grants: Grants) -> int:
    """Open a shell in a record's image, with its source files."""
    with open_session() as session:
        return repro.shell(session, path, grants, image)
