"""`repro triage`, `repro group` and `repro report`."""

import typer

app = typer.Typer(rich_markup_mode=None)
