"""Where two logs part, once colours, line ends and host noise are set aside."""

from collections.abc import Iterator
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

from repro.judge.logtext import BLOCK_SIZE, clean
from repro.judge.patterns import Pattern, any_of, built_in
from repro.judge.rulebook import load_rules
from repro.model import Parting

_MAX_WIDTH = 2000
_LAST_WORDS = 200  # how many lines the tools of a run may print as they are stopped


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
        while left.tell() < stop:
            ours, theirs = left.readline(BLOCK_SIZE), right.readline(BLOCK_SIZE)
            if not (ours or theirs):
                return None
            if ours != theirs and _is_seed_notice(ours) != _is_seed_notice(theirs):
                if _is_seed_notice(ours):
                    number, ours = number + 1, left.readline(BLOCK_SIZE)
                else:
                    theirs = right.readline(BLOCK_SIZE)
            if ours != theirs and not (ours and theirs and _plain(ours) == _plain(theirs)):
                return number, ours, theirs
            number += ours.endswith(b"\n")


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


def _is_seed_notice(line: bytes) -> bool:
    """Whether a tool prints this line only when it picks the seed itself."""
    return _seed_notice().search(line) is not None


@cache
def _seed_notice() -> Pattern:
    return built_in(any_of(source for file in load_rules().files for source in file.seed_notice))


def _lines(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.readline(BLOCK_SIZE), b"")


def _plain(line: bytes) -> bytes:
    return load_rules().without_noise(clean(line).rstrip(b"\n"))


def _shown(line: bytes, other: bytes) -> str | None:
    """A line as printed; of a very long one, the part where it leaves the other."""
    if not line:
        return None
    text, other = (clean(raw).replace(b"\n", b"") for raw in (line, other))
    same = _shared_length(text, other)
    start = same - _MAX_WIDTH // 2 if same >= _MAX_WIDTH else 0
    return text[start : start + _MAX_WIDTH].decode(errors="ignore")


def _stops_here(line: bytes, rest: BinaryIO, other: bytes) -> bool:
    """Whether a log holds no more than the start of the other's line, and notices of its end."""
    notice = built_in(any_of(source for file in load_rules().files for source in file.terminated))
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
    text, plain = clean(whole).rstrip(), _plain(whole)
    if text.startswith(cut.rstrip()) or plain.startswith(_plain(cut)):
        return True
    # Half of some noise is not known for noise, so such a line is compared up to its noise only.
    before_noise = text[: _shared_length(text, plain)]
    return text != plain and cut.startswith(before_noise)


def _shared_length(one: bytes, other: bytes) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))
