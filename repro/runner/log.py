"""The log of one run, as it is written."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from repro.runner.masking import Masker
from repro.runner.sandbox import Sink


class Log:
    """Masks secrets, stores and echoes what is left, and adds up the time that the steps took."""

    def __init__(self, path: Path, secrets: Mapping[str, str], echo: Sink | None) -> None:
        self.path = path
        self.size = 0
        self.seconds = 0.0
        self._masker = Masker(secrets)
        self._echo = echo

    def __enter__(self) -> Self:
        self._file = self.path.open("xb")
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def write(self, data: bytes, *, last: bool = False) -> None:
        if masked := self._masker.feed(data, last=last):
            self.size += self._file.write(masked)
            if self._echo:
                self._echo(masked)

    @contextmanager
    def step(self) -> Iterator[None]:
        """The build step or the command. When it is over, the file holds all of its output."""
        started = time.monotonic()
        yield
        self.seconds += time.monotonic() - started
        self.write(b"", last=True)
        self._file.flush()
