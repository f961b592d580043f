"""The commands that only read records: `show`, `pack` and `checkout`."""

from pathlib import Path

import click

import repro
from repro.cli import console, options
from repro.cli.options import PATH, flag, option, path_argument
from repro.errors import UsageError
from repro.views import data, text, ticket
from repro.wording import plural


@click.command
@options.record
@flag("--log", "Print the log.")
@flag("--patch", "Print the uncommitted change.")
@options.markdown
@options.json
def show(path: Path, log: bool, patch: bool, markdown: bool, as_json: bool) -> None:
    """Show the verdict, command, commit and image of a record."""
    if markdown and (log or patch or as_json):
        raise UsageError("--markdown cannot be combined with --log, --patch or --json")
    with console.open_session() as session:
        if log or patch:
            record = session.open(path).record
            if log:
                console.show_log(record.outcome.log)
            if patch and record.patch:
                console.show_patch(record.patch)
            return
        found = session.find([path])
        records = [session.open(stored).record for stored in found]
    if as_json:
        console.show_json(data.one_or_many(list(map(data.of_record, records))))
    elif markdown:
        console.show("\n\n".join(map(ticket.of_record, records, found)))
    else:
        console.show("\n\n".join(map(text.of_record, records)))


@click.command
@path_argument("paths", "RECORD...", "Records, folders of them, or zips.", nargs=-1)
@option("--output -o", "FILE.zip", "The pack to write.", type=PATH, required=True)
@flag(
    "--with-image/--no-image",
    "Pack every image, or none [those that no registry has].",
    default=None,
)
@options.json
def pack(paths: tuple[Path, ...], output: Path, with_image: bool | None, as_json: bool) -> None:
    """Put records, their source and their image into one zip."""
    with console.open_session() as session:
        packed = repro.pack(session, paths, output, with_image)
    console.report(packed, text.of_pack(packed), as_json)


@click.command
@options.record
@path_argument("folder", "DIR", "A new or empty folder.")
def checkout(path: Path, folder: Path) -> None:
    """Write a record's source files to a new folder."""
    with console.open_session() as session:
        record = repro.show(session, path)
        repro.checkout(session, record, folder)
    console.show(f"Wrote {plural(record.recipe.worktree.files, 'file')} to {folder}")
