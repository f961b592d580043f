"""Finding text in a stream whose chunks can end anywhere."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping


def unfinished(data: bytes, needles: Iterable[bytes]) -> int:
    """Where the longest end of the data starts that more data could make into a needle."""
    cut = len(data)
    for needle in needles:
        start = data.find(needle[:1], max(len(data) - len(needle) + 1, 0))
        while start >= 0 and not needle.startswith(data[start:]):
            start = data.find(needle[:1], start + 1)
        if start >= 0:
            cut = min(cut, start)
    return cut


class Masker:
    """Puts `[secret NAME]` in the place of each secret's value in one stream."""

    def __init__(self, secrets: Mapping[str, str]) -> None:
        self._masks = {
            os.fsencode(spelling): f"[secret {name}]".encode()
            for name, value in secrets.items()
            for spelling in _spellings(value)
            if spelling
        }
        longest_first = sorted(self._masks, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, longest_first)))
        self._held = b""

    def feed(self, data: bytes, *, last: bool = False) -> bytes:
        """All that is safe to pass on so far."""
        if not self._masks:
            return data
        data = self._held + data
        cut = len(data) if last else unfinished(data, self._masks)
        parts, done = [], 0
        for match in self._pattern.finditer(data):
            if match.start() >= cut:
                break
            parts += [data[done : match.start()], self._masks[match[0]]]
            done = match.end()
        cut = max(cut, done)
        self._held = data[cut:]
        return b"".join([*parts, data[done:cut]])

    def masked(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        yield from map(self.feed, chunks)
        yield self.feed(b"", last=True)


def _spellings(value: str) -> set[str]:
    """As it is, as a shell would echo it, and as JUnit and JSON files escape it."""
    in_xml = value.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return {value, value.strip(), in_xml, in_xml.replace('"', "&quot;"), json.dumps(value)[1:-1]}
