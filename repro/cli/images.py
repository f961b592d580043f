"""`repro image build` and `repro image push`."""

from pathlib import Path

import click

import repro
from repro.cli import options
from repro.cli.console import open_session, report
from repro.cli.options import PATH, argument, flag, option
from repro.errors import UsageError
from repro.wording import versions


@click.group
def image() -> None:
    """Build and publish images."""


@image.command
@argument(
    "name",
    "[NAME]",
    "`icarus`, `full` or a Dockerfile [the image that `record` would use].",
    required=False,
)
@option("--file -f", "PATH", "A Dockerfile to build.", type=PATH)
@flag("--rebuild", "Build from scratch, without cached steps.")
@flag("--relock", "Choose the current packages, and rewrite repro.lock.")
@options.json
def build(name: str | None, file: Path | None, rebuild: bool, relock: bool, as_json: bool) -> None:
    """Build an image, unless it is there and up to date."""
    from repro.engine.building import built_in_name

    if name and not file and not built_in_name(name):
        file = Path(name, "Dockerfile") if Path(name).is_dir() else Path(name)
        if not file.is_file():
            raise UsageError(f"{name} is not `icarus`, `full` or a Dockerfile")
    elif name and file:
        raise UsageError("give either a name or --file, not both")
    chosen = (
        repro.Config(dockerfile=str(file))
        if file
        else repro.Config(image=name and built_in_name(name))
    )
    with open_session() as session:
        built, _ = repro.project_image(session, chosen, update=True, rebuild=rebuild, relock=relock)
    report(built, f"{built.name} is ready: {versions(built.tools)}", as_json)


@image.command
@argument(
    "names",
    "[IMAGE|RECORD] REGISTRY/NAME:TAG",
    "What to push [the project's image], and where.",
    nargs=-1,
    required=True,
)
@options.json
def push(names: tuple[str, ...], as_json: bool) -> None:
    """Publish an image, so that records can pull it by digest and need not carry it."""
    *sources, target = names
    if len(sources) > 1:
        raise UsageError("give one image and the name to publish it under")
    with open_session() as session:
        reference = repro.push_image(session, next(iter(sources), None), target)
    report({"reference": reference}, reference, as_json)
