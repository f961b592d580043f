"""`repro record`."""

import sys
from typing import Any

import click

import repro
from repro.cli import options
from repro.cli.console import Console, open_session, show_json
from repro.cli.github import tell_github
from repro.errors import UsageError
from repro.views import data, text

_EXIT_STATUS = {
    "pass": 0, "inconclusive": 0, "fail": 1, "out-of-memory": 1, "timeout": 124, "error": 125,
}  # fmt: skip


@click.command(context_settings=options.TAKES_A_COMMAND)
@options.command(required=False)
@options.settings
@options.grants
@options.flag("--last", "Run nothing: judge the last inconclusive run again.")
@options.json
def record(command: tuple[str, ...], last: bool, as_json: bool, **given: Any) -> int:
    """Run a command, and record it if it fails.

    It runs on a snapshot of your tree, in a container. Exits 0 on a pass or an inconclusive run, 1
    on a failure, 124 on a timeout, 125 when it did not build or ran no test, and 128 on an error of
    repro itself.
    """
    if last and command:
        raise UsageError("--last judges a run that is over, so it takes no command")
    console = Console(output_to=sys.stderr if as_json else sys.stdout)
    with open_session(console) as session:
        if last:
            recording = repro.record_last(session, **given)
        else:
            recording = repro.record(session, command, **given)
    console.note(text.of_recording(recording))
    tell_github(console, recording.record)
    if as_json:
        show_json(data.of_recording(recording))
    return _EXIT_STATUS[recording.record.outcome.verdict]
