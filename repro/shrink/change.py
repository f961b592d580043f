"""One change between two versions of a file, and the line that describes it."""

import io
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from repro import wording
from repro.model import File
from repro.worktree.diffs import Hunk

_WIDTH = 72
_CONTEXT = 12  # characters that are shown past the difference in a long line


class Versions:
    """One file as the other side has it (`old`), and as the failing run had it (`new`)."""

    def __init__(self, path: str, old: File | None, new: File | None) -> None:
        self.path, self.old, self.new = path, old, new

    @property
    def goes_by_lines(self) -> bool:
        sides = [file for file in (self.old, self.new) if file]
        plain = not any(file.is_link or b"\0" in file.data for file in sides)
        return plain and self.new is not None and self.texts[0] != self.texts[1]

    @property
    def changes_mode(self) -> bool:
        return bool(self.old and self.new and self.old.executable != self.new.executable)

    @property
    def texts(self) -> tuple[bytes, bytes]:
        return self.old.data if self.old else b"", self.new.data if self.new else b""

    @cached_property
    def lines(self) -> tuple[list[bytes], list[bytes]]:
        old, new = self.texts
        return io.BytesIO(old).readlines(), io.BytesIO(new).readlines()


class Change(NamedTuple):
    """A hunk, whose parts are its lines paired in order, or else a whole file, or its mode."""

    file: Versions
    hunk: Hunk | None

    @property
    def size(self) -> int:
        return max(map(len, self.hunk)) if self.hunk else 1


def described(change: Change, span: range) -> str:
    file, hunk = change
    if hunk is None:
        return f"{file.path}  {_of_whole(file)}"
    old_lines, new_lines = file.lines
    old = [_shown(old_lines[n]) for n in hunk.old[span.start : span.stop]]
    new = [_shown(new_lines[n]) for n in hunk.new[span.start : span.stop]]
    place = f"{file.path}:{hunk.new.start + min(span.start, len(hunk.new)) + 1}"
    more = f" (and {wording.plural(len(span) - 1, 'line')} more)" * (len(span) > 1)
    if old and new:
        return "{}  {} -> {}".format(place, *_where_they_part(old[0], new[0])) + more
    sign, line = ("+", new[0]) if new else ("-", old[0])
    return f"{place}  {sign} {wording.shortened(line, 2 * _WIDTH)}{more}"


def _of_whole(file: Versions) -> str:
    old, new = file.old, file.new
    if old is None or new is None:
        return "deleted" if old else "added"
    if file.goes_by_lines or (old.data, old.is_link) == (new.data, new.is_link):
        return "made executable" if new.executable else "no longer executable"
    return "changed"


def _shown(line: bytes) -> str:
    return line.decode(errors="replace").strip() or "(a blank line)"


def _where_they_part(old: str, new: str) -> tuple[str, str]:
    if old == new:
        return wording.shortened(old, _WIDTH), "the same, but for white space"
    if max(len(old), len(new)) <= _WIDTH:
        return old, new
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    skip = head - _WIDTH // 2 if head > _WIDTH - _CONTEXT else 0

    def excerpt(line: str) -> str:
        width = min(_WIDTH, len(line) - tail + _CONTEXT - skip)
        return "..." * bool(skip) + wording.shortened(line[skip:], width)

    return excerpt(old), excerpt(new)


def _common_start(one: str, other: str) -> int:
    pairs = zip(one, other, strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
