"""`repro init`, `repro doctor` and `repro clean`."""

import click

import repro
from repro.cli import options
from repro.cli.console import open_session, report
from repro.views import text


@click.command
@options.json
def init(as_json: bool) -> None:
    """Write a starter repro.toml for this project."""
    with open_session() as session:
        path, packages = repro.init(session)
    found = ", ".join(packages.debian + packages.python + packages.conda)
    detail = f", with the packages that it seems to need: {found}" if found else ""
    report({"path": path, "packages": packages}, f"Wrote {path}{detail}", as_json)


@click.command
@options.json
def doctor(as_json: bool) -> int:
    """Check the engine, the images, git, the settings and the disk."""
    with open_session() as session:
        checks = repro.doctor(session)
    ok = all(check.ok for check in checks)
    report({"ok": ok, "checks": checks}, text.of_checks(checks), as_json)
    return 0 if ok else 1


@click.command
@options.json
def clean(as_json: bool) -> None:
    """Remove leftover containers and files, and cached builds and worktrees."""
    with open_session() as session:
        cleaning = repro.clean(session)
    report(cleaning, text.of_cleaning(cleaning), as_json)
