"""`repro triage`, `repro group` and `repro report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from repro.cli import console
from repro.cli.options import Json, argument, option
from repro.errors import RecordError

if TYPE_CHECKING:
    from repro.triage.groups import Grouping

app = typer.Typer(rich_markup_mode=None)

Runs = Annotated[list[Path], argument("PATH...", "Records, packs, logs, or folders of these.")]
NewSince = Annotated[
    Path | None, option("--new-since", "PATH", "Mark the groups that these runs did not have.")
]


@app.command()
def group(paths: Runs, new_since: NewSince = None, as_json: Json = False) -> None:
    """Tell which failures are the same bug. With --new-since, exit 1 if one is new."""
    from repro import config
    from repro.report import groups
    from repro.workflows.group import group

    project = config.load(Path.cwd())
    with console.open_session(limits=project.limits) as session:
        found = group(session, paths, project.group, new_since=new_since, log_rules=project.rules)
    _name_the_unreadable(found)
    console.report(groups.as_json(found), groups.as_text(found), as_json)
    raise typer.Exit(1 if found.new else 0)


def _name_the_unreadable(grouping: "Grouping") -> None:
    for each in grouping.unreadable:
        named = str(each.path) in each.reason
        console.tell(f"left out: {each.reason if named else f'{each.path}: {each.reason}'}")
    if grouping.unreadable and not (grouping.groups or grouping.passed):
        raise RecordError("nothing could be read")
