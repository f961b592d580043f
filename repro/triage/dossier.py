"""All that a report shows of one failure."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from repro.judge.logtext import read_blocks
from repro.model import Frozen, Record
from repro.triage import waves
from repro.triage.groups import Grouping
from repro.triage.ranking import Options, triage_run
from repro.triage.run import Run
from repro.triage.signals import Signal, Triage
from repro.wording import shortened

_BEFORE, _AFTER = 4, 10  # lines; a traceback comes after its failure
_WIDEST_LINE = 400
_LONGEST_PATCH = 100_000

Excerpt = dict[int, str]  # lines by their number


class Dossier(Frozen, frozen=True):
    triage: Triage | None = None
    record: Record | None = None  # its files may be gone
    excerpts: dict[str, Excerpt] = {}  # by file
    patch: str | None = None
    window: waves.Window | None = None
    trouble: str | None = None  # why something is not shown


class Report(Frozen, frozen=True):
    grouping: Grouping
    dossiers: dict[Path, Dossier]


def dossier_of(run: Run, options: Options, *, draw: bool) -> Dossier:
    triage = triage_run(run, options._replace(max_timeline=0))  # the excerpts take its place
    excerpts = {
        name: _excerpt(run.files[name], lines)
        for name, lines in _lines_pointed_at(triage.signals).items()
        if name in run.files and run.files[name].is_file()
    }
    patch = _start_of(run.record.patch) if run.record and run.record.patch else None
    try:
        window = _window(run, triage, draw)
    except waves.WavesError as error:
        return Dossier(triage, run.record, excerpts, patch, trouble=str(error))
    return Dossier(triage, run.record, excerpts, patch, window)


def line_of(pointer: str) -> tuple[str, int] | None:
    name, _, line = pointer.rpartition("#L")
    return (name, int(line)) if name and line.isdecimal() and len(line) < 20 else None


def _lines_pointed_at(signals: Iterable[Signal]) -> dict[str, set[int]]:
    lines: dict[str, set[int]] = {}
    pointers = (pointer for signal in signals for pointer in signal.pointers[:3])
    for name, line in filter(None, map(line_of, pointers)):
        lines.setdefault(name, set()).add(line)
    return lines


def _excerpt(file: Path, centres: set[int]) -> Excerpt:
    wanted = {number for line in centres for number in range(line - _BEFORE, line + _AFTER + 1)}
    excerpt: Excerpt = {}
    for number, text in _lines_near(file, wanted):
        if number in wanted:
            excerpt.setdefault(number, shortened(text.decode(errors="ignore"), _WIDEST_LINE))
    return excerpt


def _lines_near(file: Path, wanted: set[int]) -> Iterator[tuple[int, bytes]]:
    for block in read_blocks(file):
        if block.first_line > max(wanted):
            return
        last_line = block.first_line + block.text.count(b"\n")
        if any(block.first_line <= number <= last_line for number in wanted):
            lines = block.text.replace(b"\r\n", b" ").removesuffix(b"\n").split(b"\n")
            yield from enumerate(lines, block.first_line)


def _start_of(patch: Path) -> str:
    with patch.open(encoding="utf-8", errors="replace") as file:
        text = file.read(_LONGEST_PATCH)
        return text + "\n... (cut here: `repro show --patch` prints all of it)" * bool(file.read(1))


def _window(run: Run, triage: Triage, draw: bool) -> waves.Window | None:
    dumps = (
        name for suffix in waves.SUFFIXES for name in sorted(run.files) if name.endswith(suffix)
    )
    name = next(dumps, None)
    if name is None or not triage.signals:
        return None
    if not draw:
        raise waves.WavesError(f"{name} is not drawn here; a report of this run alone draws it")
    return waves.window_around(triage.signals[0], run.files[name], name)
