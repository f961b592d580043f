"""One line on a terminal that shows how far a long step has got."""

from typing import Self

from rich import progress
from rich.console import Console
from rich.table import Column

from repro.report.escaping import for_terminal


class LiveLine:
    def __init__(self, size: int | None) -> None:
        bar = (progress.BarColumn(), progress.DownloadColumn()) if size else ()
        text = Column(no_wrap=True, overflow="ellipsis", ratio=1)
        self._progress = progress.Progress(
            progress.SpinnerColumn(),
            progress.TimeElapsedColumn(),
            *bar,
            progress.TextColumn("{task.description}", markup=False, table_column=text),
            console=Console(stderr=True),
            transient=True,
            expand=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._progress.add_task("", total=size)

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._progress.stop()

    def advance(self, count: int) -> None:
        self._progress.advance(self._task, count)

    def describe(self, text: str) -> None:
        self._progress.update(self._task, description=for_terminal(" ".join(text.split())))
