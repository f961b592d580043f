"""`repro diff` and `repro shrink`."""

from pathlib import Path
from typing import Any

import click

import repro
from repro.cli import console, options
from repro.cli.options import COUNT, INTERRUPTED, PATH, flag, option, path_argument
from repro.model import Grants


@click.command
@path_argument("a", "A", "A record.")
@path_argument("b", "B", "The record to compare it with.")
@flag("--waves", "Also name the first signals that differ.")
@options.grants
@options.json
def diff(a: Path, b: Path, waves: bool, grants: Grants, as_json: bool) -> int:
    """List how two records differ. Exits 1 if they do."""
    from repro.views import searches

    with console.open_session() as session:
        found = repro.diff(session, a, b, grants, waves=waves)
    document, text = searches.comparison_as_json(found), searches.of_comparison(found)
    if found.waves is not None:
        from repro.views.waves import of_differences

        document["waves"] = found.waves
        text += "\n" + of_differences(found.waves, "from", "to")
    console.report(document, text, as_json)
    return 1 if found.differences or found.divergence or found.waves else 0


@click.command
@options.record
@option("--against", "RECORD|REV", "A passing record, or a revision that passes.")
@options.lines
@option("--stop", "RE", "Captures from the log how many --lines were read.")
@options.match
@option("--good", "REV", "Check each probe on this revision's design.")
@options.design
@option("--lower", "NAME", "Lower only this number, even if values change.", multiple=True)
@flag("--no-draws --no-answers no_draws", "Do not shrink the random draws.")
@option("--repeat", "N", "For a flaky failure: try each run up to N times.", type=COUNT, default=1)
@options.budget
@options.executor
@option("--to -o", "DIR", "Where the shrunk record goes [beside RECORD].", type=PATH)
@options.grants
@options.json
def shrink(path: Path, no_draws: bool, as_json: bool, **given: Any) -> int:
    """Reduce a failure to the edits, settings and stimulus that it needs.

    Exits 1 if it still fails with every --against difference removed.
    """
    from repro.views import searches

    with console.open_session() as session:
        shrunk = repro.shrink(session, path, draws=not no_draws, **given)
    console.report(searches.shrunk_as_json(shrunk), searches.of_shrunk(shrunk), as_json)
    return INTERRUPTED if shrunk.interrupted else 1 if shrunk.still_fails else 0
