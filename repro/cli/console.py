"""Results to stdout; notes and progress to stderr."""

import codecs
import os
import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from repro.observer import Advance, Observer
from repro.report.escaping import for_terminal

if TYPE_CHECKING:
    from repro.cli.progress import LiveLine
    from repro.model import Limits
    from repro.workflows.session import Session


def show(text: str) -> None:
    _write(sys.stdout, f"{for_terminal(text)}\n".encode())


def show_json(document: object) -> None:
    from repro.report.data import dumps

    show(dumps(document))


def report(document: object, text: str, as_json: bool) -> None:
    if as_json:
        show_json(document)
    else:
        show(text)


def show_file(path: Path) -> None:
    """Byte for byte into a pipe or a file, and as harmless text onto a terminal."""
    with path.open("rb") as file:
        while data := file.read(2**20) + file.readline(2**20):
            if sys.stdout.isatty():
                data = for_terminal(data.decode(errors="replace").replace("\r\n", "\n")).encode()
            _write(sys.stdout, data)


def write_file(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def tell(text: str) -> None:
    _write(sys.stderr, f"{for_terminal(text)}\n".encode())


def _write(stream: TextIO, data: bytes) -> None:
    """A reader that has gone, such as `head`, changes neither the work nor its exit status."""
    view = memoryview(data)
    while view:
        try:
            view = view[os.write(stream.fileno(), view) :]
        except BlockingIOError:  # some CI runners hand out pipes that do not wait
            select.select([], [stream], [])
        except ConnectionError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        except OSError as error:
            error.filename = stream.name
            raise


def open_session(observer: Observer | None = None, limits: "Limits | None" = None) -> "Session":
    from repro import config
    from repro.workflows.session import Session

    return Session(observer or Console(), limits or config.load(Path.cwd()).limits)


class Console(Observer):
    def __init__(self, *, output_to: TextIO | None = None, verbose: bool = False) -> None:
        self._output_to = output_to or sys.stdout
        self._verbose = verbose
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._within_line = False
        self._line: LiveLine | None = None

    def output(self, data: bytes) -> None:
        self._within_line = not data.endswith(b"\n")
        _write(self._output_to, data)

    def rerun_output(self, data: bytes) -> None:
        if self._verbose:
            self._within_line = not data.endswith(b"\n")
            _write(sys.stderr, for_terminal(self._decoder.decode(data)).encode())

    def note(self, text: str) -> None:
        if self._line:
            self._line.write_above(text)
        else:
            tell("\n" * self._within_line + text)
        self._within_line = False

    def detail(self, text: str) -> None:
        if self._line:
            self._line.describe(text)
        elif text.upper().startswith("STEP "):
            tell(f"  {text[:100]}")

    @contextmanager
    def step(self, doing: str, size: int | None = None) -> Iterator[Advance]:
        with self._live(doing, size, of_bytes=True) as advance:
            yield advance

    @contextmanager
    def count(self, doing: str, total: int) -> Iterator[Advance]:
        with self._live(doing, total, of_bytes=False) as advance:
            yield advance

    @contextmanager
    def _live(self, doing: str, total: int | None, of_bytes: bool) -> Iterator[Advance]:
        """A step within another gets only its note: a terminal has room for one live line."""
        self.note(f"{doing} ...")
        if self._line or not sys.stderr.isatty():
            yield lambda _: None
            return
        from repro.cli.progress import LiveLine

        with LiveLine(total, of_bytes) as self._line:
            try:
                yield self._line.advance
            finally:
                self._line = None
