"""Files of any size, a piece at a time."""

from collections.abc import Iterator
from typing import Protocol

CHUNK = 2**20


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def chunks_of(file: Readable) -> Iterator[bytes]:
    while chunk := file.read(CHUNK):
        yield chunk
