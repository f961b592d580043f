"""Where two logs part, once colours, line ends and host noise are set aside."""

from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import BinaryIO

from repro.judge.logtext import BLOCK_SIZE, clean
from repro.judge.patterns import built_in
from repro.judge.rulebook import load_rules
from repro.model import Frozen

_MAX_WIDTH = 2000
_LAST_WORDS = 200  # how many lines the tools of a run may print as they are stopped


class Parting(Frozen, frozen=True):
    """The first line, from 1, on which two logs differ. A side is None where its log has ended."""

    line: int
    left: str | None
    right: str | None


def first_parting(a: Path, b: Path) -> Parting | None:
    with a.open("rb") as left, b.open("rb") as right:
        if difference := _first_difference(left, right):
            line, ours, theirs = difference
            return Parting(line, _shown(ours, theirs), _shown(theirs, ours))
    return None


def agree_so_far(a: Path, b: Path) -> bool:
    """Whether two runs that were stopped printed the same, as far as both got."""
    with a.open("rb") as left, b.open("rb") as right:
        difference = _first_difference(left, right)
        if difference is None:
            return True
        _, ours, theirs = difference
        return _stops_here(ours, left, theirs) or _stops_here(theirs, right, ours)


def _first_difference(left: BinaryIO, right: BinaryIO) -> tuple[int, bytes, bytes] | None:
    """The number and raw text of the first lines that differ, leaving each file just past its."""
    number = 1
    while True:
        number += _skip_equal_lines(left, right)
        stop = left.tell() + BLOCK_SIZE
        for ours, theirs in zip_longest(_lines(left), _lines(right), fillvalue=b""):
            if ours != theirs and not (ours and theirs and _plain(ours) == _plain(theirs)):
                return number, ours, theirs
            number += ours.endswith(b"\n")
            if left.tell() >= stop:
                break
        else:
            return None


def _skip_equal_lines(left: BinaryIO, right: BinaryIO) -> int:
    """Pass over blocks that are equal byte for byte, and count their lines."""
    lines = 0
    while True:
        ours, theirs = left.read(BLOCK_SIZE), right.read(BLOCK_SIZE)
        equal = ours.rfind(b"\n") + 1 if ours == theirs else 0
        left.seek(equal - len(ours), 1)
        right.seek(equal - len(theirs), 1)
        if not equal:
            return lines
        lines += ours.count(b"\n")


def _lines(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.readline(BLOCK_SIZE), b"")


def _plain(line: bytes) -> bytes:
    return load_rules().without_noise(clean(line).rstrip(b"\n"))


def _shown(line: bytes, other: bytes) -> str | None:
    """A line as printed; of a very long one, the part where it leaves the other."""
    if not line:
        return None
    text, other = clean(line).rstrip(b"\n"), clean(other)
    same = next((i for i, pair in enumerate(zip(text, other, strict=False)) if len({*pair}) > 1), 0)
    start = same - _MAX_WIDTH // 2 if same >= _MAX_WIDTH else 0
    return text[start : start + _MAX_WIDTH].decode(errors="ignore")


def _stops_here(line: bytes, rest: BinaryIO, other: bytes) -> bool:
    """Whether a log holds no more than the start of the other's line, and notices of its end."""
    notice = built_in("|".join(f"(?:{t})" for file in load_rules().files for t in file.terminated))
    lines = [clean(raw).rstrip(b"\n") for raw in chain([line], islice(_lines(rest), _LAST_WORDS))]
    if rest.read(1):
        return False
    # A notice lands wherever the output was cut, which may be within a line.
    first, *later = (text[: m.start()] if (m := notice.search(text)) else text for text in lines)
    if any(text.strip() for text in later):
        return False
    was_cut = first != lines[0] or not line.endswith(b"\n")
    return not first.strip() or (was_cut and _could_begin(first, other))


def _could_begin(cut: bytes, whole: bytes) -> bool:
    """The last word of a cut line is left out, as it may be half of some noise."""
    return clean(whole).startswith(cut) or _plain(whole).startswith(
        _plain(cut.rpartition(b" ")[0] or cut)
    )
