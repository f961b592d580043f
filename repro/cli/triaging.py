"""`repro triage`, `repro group` and `repro report`."""

import os
from pathlib import Path

import click

import repro
from repro.analysis.groups import Grouping
from repro.cli import console, options
from repro.cli.options import COUNT, PATH, option, path_argument
from repro.errors import RecordError, UsageError
from repro.views import data, groups
from repro.views import triage as views

_runs = path_argument(
    "paths", "PATH...", "Records, packs, logs, JUnit, or folders of these.", nargs=-1
)


@click.command
@path_argument(
    "path",
    "[PATH]",
    "A record, a pack, a log (- is stdin), JUnit, a ledger or a folder.",
    required=False,
)
@option("--run-root", "DIR", "The same as PATH.", type=PATH)
@option(
    "--max-findings --max-signals max_findings",
    "N",
    "How many findings to show [8].",
    type=COUNT,
    default=8,
)
@option(
    "--max-timeline",
    "N",
    "How many timeline entries to show [40].",
    type=click.IntRange(min=0),
    default=40,
)
@option("--output-json", "FILE", "Also write the JSON to FILE.", type=PATH)
@options.markdown
@options.json
def triage(
    path: Path | None,
    run_root: Path | None,
    max_findings: int,
    max_timeline: int,
    output_json: Path | None,
    markdown: bool,
    as_json: bool,
) -> None:
    """Show one run's failure, its warnings, and what led up to it."""
    run = path or run_root
    if run is None or (path and run_root):
        raise UsageError("name one run, as PATH or as --run-root DIR")
    if markdown and as_json:
        raise UsageError(
            "--markdown and --json cannot be combined", "Use --markdown --output-json FILE."
        )
    with console.open_session() as session:
        found = repro.triage(session, run, max_findings=max_findings, max_timeline=max_timeline)
    if output_json:
        console.write_file(output_json, f"{data.dumps(views.as_json(found))}\n".encode())
    text = views.as_markdown(found) if markdown else views.as_text(found)
    console.report(views.as_json(found), text, as_json)


@click.command
@_runs
@option("--new-since", "PATH", "Mark as new the groups that PATH does not have.", type=PATH)
@options.json
def group(paths: tuple[Path, ...], new_since: Path | None, as_json: bool) -> int:
    """Group failures by bug. With --new-since, exit 1 if one is new."""
    cores = min(os.cpu_count() or 1, 8)  # with more, the main process is the bottleneck
    with console.open_session() as session:
        found = repro.group(session, paths, new_since=new_since, processes=cores)
    _list_unreadable(found)
    console.report(groups.as_json(found), groups.as_text(found), as_json)
    _fail_if_incomplete(found)
    return 1 if found.new else 0


@click.command
@_runs
@option(
    "--output -o",
    "FILE.html",
    "The page to write; FILE.md gives Markdown.",
    type=PATH,
    required=True,
)
@options.json
def report(paths: tuple[Path, ...], output: Path, as_json: bool) -> None:
    """Write a self-contained page with the groups and each failure's details."""
    from repro.views import formats  # late: it would slow every command's start by a fifth

    with console.open_session() as session:
        found = repro.report(session, paths)
    _list_unreadable(found.grouping)
    console.write_file(output, formats.page_for(output, found).encode())
    document = {"report": output, **groups.as_json(found.grouping)}
    console.report(document, f"{output}: {groups.headline(found.grouping)}", as_json)
    _fail_if_incomplete(found.grouping)


def _list_unreadable(grouping: Grouping) -> None:
    for each in grouping.unreadable:
        console.tell(f"left out: {each}")
    if grouping.is_partial and not (grouping.groups or grouping.passed or grouping.inconclusive):
        raise RecordError("nothing could be read", "The lines above say why.")


def _fail_if_incomplete(grouping: Grouping) -> None:
    if grouping.is_in_doubt:
        wanted = "new failure" if grouping.since else "failure"
        raise RecordError(
            f"a run that could not be read may hold a {wanted}",
            "Restore or delete the runs that are listed above as left out.",
        )
