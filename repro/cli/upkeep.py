"""`repro init`, `repro doctor` and `repro clean`."""

from pathlib import Path

import typer

from repro.cli.console import open_session, report
from repro.cli.options import Json


def init(as_json: Json = False) -> None:
    """Write a repro.toml from what the project looks like."""
    from repro.model import Limits
    from repro.workflows.init import init

    with open_session(limits=Limits()) as session:
        path, packages = init(session, Path.cwd())
    found = ", ".join(packages.debian + packages.python)
    said = f"Wrote {path}" + (
        f", with the packages that it seems to need: {found}" if found else ""
    )
    report({"path": path, "packages": packages}, said, as_json)


def doctor(as_json: Json = False) -> None:
    """Check the engine, the images, git and the disk."""
    from repro.model import Limits
    from repro.report import text
    from repro.workflows.upkeep import doctor

    with open_session(limits=Limits()) as session:
        checks = doctor(session, Path.cwd())
    ok = all(check.ok for check in checks)
    report({"ok": ok, "checks": checks}, text.of_checks(checks), as_json)
    raise typer.Exit(0 if ok else 1)


def clean(as_json: Json = False) -> None:
    """Remove leftover containers and cached layers."""
    from repro.report import text
    from repro.workflows.upkeep import clean

    with open_session() as session:
        cleaning = clean(session)
    report(cleaning, text.of_cleaning(cleaning), as_json)
