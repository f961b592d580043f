"""`repro bisect`."""

from pathlib import Path
from typing import Any

import click

import repro
from repro.cli import console, options
from repro.cli.options import COUNT, INTERRUPTED, option
from repro.reducer.bisection import CONFIDENCE, Search


@click.command
@options.record
@option("--good", "REV", "A revision at which the test passes. Default: look back for one.")
@option("--tool", "NAME", "Search this tool's releases, not commits. --good is a release.")
@option(
    "--confidence",
    "PERCENT",
    f"How sure to be of the answer. Default: {CONFIDENCE}.",
    default=CONFIDENCE,
)
@options.match
@option("--repeat", "N", "Believe a pass only after at least N runs.", type=COUNT, default=1)
@options.budget
@options.executor
@options.grants
@options.json
def bisect(path: Path, tool: str | None, as_json: bool, **given: Any) -> int:
    """Find the commit, or the release of a tool, that introduced a failure.

    Exits 0 if it finds and confirms one, and 1 if it cannot blame any one.
    """
    from repro.views import bisection

    found: Search
    with console.open_session() as session:
        if tool is None:
            found = commits = repro.bisect(session, path, **given)
            document, text = bisection.bisection_as_json(commits), bisection.of_bisection(commits)
        else:
            found = releases = repro.bisect_tool(session, path, tool, **given)
            document = bisection.release_bisection_as_json(releases)
            text = bisection.of_release_bisection(releases)
    console.report(document, text, as_json)
    return INTERRUPTED if found.interrupted else 1 if found.undecided else 0
