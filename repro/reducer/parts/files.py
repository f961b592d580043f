"""Edits to files as parts: the hunks and lines of source, and the lines of stimulus."""

import copy
import io
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, compress, groupby, islice, takewhile, zip_longest
from pathlib import Path
from typing import NamedTuple, Self

from msgspec.structs import replace

from repro import wording
from repro.model import Difference, Edits, File, Recipe
from repro.reducer.parts.base import Parts, PartSearch
from repro.reducer.sameness import Likeness
from repro.reducer.search import Kept
from repro.worktree.diffs import Hunk, hunks_between

_WIDTH = 72
_CONTEXT = 12  # characters that are shown past the difference in a long line
SOURCE, STIMULUS = "source", "stimulus"
_MAX_HUNK_LINES = 200  # a longer one is kept or dropped whole, as each try costs a build
_MAX_LISTED = 1000
_DATA_SUFFIXES = (".txt", ".hex", ".mem", ".trace", ".stim", ".vec", ".tv", ".csv", ".dat", ".in")


class _FileVersions:
    """One file as the passing side has it (`old`), and as the failing run had it (`new`)."""

    def __init__(self, path: str, old: File | None, new: File | None) -> None:
        self.path, self.old, self.new = path, old, new

    @property
    def has_line_changes(self) -> bool:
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


class _FileChange(NamedTuple):
    """A hunk, whose parts are its lines paired in order, or else a whole file, or its mode."""

    file: _FileVersions
    hunk: Hunk | None

    @property
    def size(self) -> int:
        return max(map(len, self.hunk)) if self.hunk else 1


def _describe_change(change: _FileChange, span: range) -> str:
    file, hunk = change
    if hunk is None:
        return f"{file.path}  {_describe_whole_file(file)}"
    old_lines, new_lines = file.lines
    old = [_line_text(old_lines[n]) for n in hunk.old[span.start : span.stop]]
    new = [_line_text(new_lines[n]) for n in hunk.new[span.start : span.stop]]
    place = f"{file.path}:{hunk.new.start + min(span.start, len(hunk.new)) + 1}"
    more = f" (and {wording.plural(len(span) - 1, 'line')} more)" if len(span) > 1 else ""
    if old and new:
        return "{}  {} -> {}".format(place, *_excerpts_of_difference(old[0], new[0])) + more
    sign, line = ("+", new[0]) if new else ("-", old[0])
    return f"{place}  {sign} {wording.shortened(line, 2 * _WIDTH)}{more}"


def _describe_whole_file(file: _FileVersions) -> str:
    old, new = file.old, file.new
    if old is None or new is None:
        return "deleted" if old else "added"
    if file.has_line_changes or (old.data, old.is_link) == (new.data, new.is_link):
        return "made executable" if new.executable else "no longer executable"
    return "changed"


def _line_text(line: bytes) -> str:
    return line.decode(errors="replace").strip() or "(a blank line)"


def _excerpts_of_difference(old: str, new: str) -> tuple[str, str]:
    if old == new:
        return wording.shortened(old, _WIDTH), "the same, but for white space"
    if max(len(old), len(new)) <= _WIDTH:
        return old, new
    head = _common_prefix_length(old, new)
    tail = _common_prefix_length(old[head:][::-1], new[head:][::-1])
    skip = head - _WIDTH // 2 if head > _WIDTH - _CONTEXT else 0

    def excerpt(line: str) -> str:
        width = min(_WIDTH, len(line) - tail + _CONTEXT - skip)
        return ("..." if skip else "") + wording.shortened(line[skip:], width)

    return excerpt(old), excerpt(new)


def _common_prefix_length(one: str, other: str) -> int:
    pairs = zip(one, other, strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def kind_of(path: str, stimulus: Collection[str] = ()) -> str:
    data = path.lower().endswith(_DATA_SUFFIXES) and not path.endswith("CMakeLists.txt")
    return STIMULUS if data or path in stimulus else SOURCE


class FileEdits(Parts[Kept]):
    """A part that is dropped goes back to the old version. Hunks are the units."""

    def __init__(
        self, old: Edits, new: Edits, scratch: Path, stimulus: Collection[str] = ()
    ) -> None:
        files = [
            _FileVersions(path, old[path], new[path])
            for path in sorted(old)
            if old[path] != new[path]
        ]
        changed = [file for file in files if file.has_line_changes and file.texts[0]]
        hunks = dict(zip(changed, hunks_between([f.texts for f in changed], scratch), strict=True))
        self._changes: list[_FileChange] = []
        for file in files:
            found: Sequence[Hunk | None] = hunks.get(file) or [_whole_file_hunk(file)]
            self._changes += [_FileChange(file, hunk) for hunk in found]
            if file.has_line_changes and file.changes_mode:
                self._changes.append(_FileChange(file, None))
        self._starts = list(accumulate((change.size for change in self._changes), initial=0))
        self._stimulus = stimulus
        self.start = Kept.all(self._starts[-1])

    def apply(self, recipe: Recipe, state: Kept) -> Recipe:
        return replace(recipe, edits=recipe.edits | self.edits(state))

    def edits(self, state: Kept) -> Edits:
        """The edits to the failing run's files that undo the dropped parts."""
        mask = bytearray(self._starts[-1])
        for start, stop in state.ranges():
            mask[start:stop] = b"\1" * (stop - start)
        edits: Edits = {}
        for file, group in groupby(range(len(self._changes)), lambda n: self._changes[n].file):
            parts = [
                (self._changes[n].hunk, mask[self._starts[n] : self._starts[n + 1]]) for n in group
            ]
            if any(0 in kept for _, kept in parts):
                edits[file.path] = _partly_reverted(file, parts)
        return edits

    def units(self, state: Kept) -> Sequence[range]:
        return [lines for _, lines in self._kept_ranges(state)]

    def with_units(self, state: Kept, units: Sequence[range]) -> Kept:
        return Kept.of(part for lines in units for part in lines)

    def lacking(self, state: Kept, of: Kept) -> Kept:
        return of - state

    @property
    def count(self) -> int:
        """A hunk counts as one part, however long."""
        return len(self.units(self.start)) or len(self.start)

    def size(self, state: Kept) -> int:
        return len(state)

    def describe(self, state: Kept) -> Iterator[Difference]:
        lines = self._differences(state)
        yield from islice(lines, _MAX_LISTED)
        if first_unlisted := next(lines, None):
            yield Difference(first_unlisted.kind, f"and more, {len(state):,} lines in all")

    def _differences(self, state: Kept) -> Iterator[Difference]:
        for number, parts in self._kept_ranges(state):
            change, offset = self._changes[number], self._starts[number]
            kind = kind_of(change.file.path, self._stimulus)
            within = range(parts.start - offset, parts.stop - offset)
            spans = (range(n, n + 1) for n in within) if kind == STIMULUS else [within]
            yield from (
                Difference(kind, wording.as_text(_describe_change(change, span))) for span in spans
            )

    def _kept_ranges(self, state: Kept) -> Iterator[tuple[int, range]]:
        """Each unbroken range of parts that is left of a change, with the change's number."""
        for start, stop in state.ranges():
            while start < stop:
                number = bisect_right(self._starts, start) - 1
                end = min(stop, self._starts[number + 1])
                yield number, range(start, end)
                start = end


class UncommittedEdits(FileEdits):
    """The uncommitted change: its hunks, and then the lines within those that are left.

    An added file stays whole unless `splits_added` picks it. It is often a new bench, and cutting
    its watchdog or its pass line would spoil it.
    """

    def __init__(
        self,
        old: Edits,
        new: Edits,
        scratch: Path,
        stimulus: Collection[str] = (),
        splits_added: Callable[[str], bool] = lambda _: False,
    ) -> None:
        super().__init__(old, new, scratch, stimulus)
        self._splits_added = splits_added

    def refine(self, search: PartSearch[Kept]) -> None:
        whole: list[int] = []
        split: list[int] = []
        for number, lines in self._kept_ranges(search.state):
            file = self._changes[number].file
            may_split = file.old is not None or self._splits_added(file.path)
            (split if may_split and len(lines) <= _MAX_HUNK_LINES else whole).extend(lines)
        search.drop(Kept.of(split), lambda kept: Kept.of([*kept, *whole]))


class Stimulus(FileEdits):
    """The lines of one file: all of them, or those that differ from a passing run's."""

    likeness = Likeness.FINGERPRINT

    def __init__(
        self, path: str, new: File, old: File | None, scratch: Path, counted_by_stop: bool = False
    ) -> None:
        lines_only = File(old.data if old else b"", new.executable)
        super().__init__({path: lines_only}, {path: new}, scratch, [path])
        self._path, self._new, self._has_no_old_version = path, new, old is None
        self._counted_by_stop = counted_by_stop
        self._visible_to_build = False

    def visible_to_build(self) -> Self:
        """A copy for a build step that reads the file. Otherwise one build serves all probes."""
        other = copy.copy(self)
        other._visible_to_build = True
        return other

    def apply(self, recipe: Recipe, state: Kept) -> Recipe:
        if self._visible_to_build:
            return super().apply(recipe, state)
        file = self.edits(state).get(self._path) or self._new
        withheld: Edits = {self._path: None} if recipe.build else {}
        return replace(
            recipe, edits=recipe.edits | withheld, overlay=recipe.overlay | {self._path: file.data}
        )

    def units(self, state: Kept) -> Sequence[range]:
        return ()

    def with_units(self, state: Kept, units: Sequence[range]) -> Kept:
        return state

    def refine(self, search: PartSearch[Kept]) -> None:
        kinds = self._first_words if self._has_no_old_version else None
        search.drop(
            search.state, lambda kept: kept, kinds=kinds, uses_consumed=self._counted_by_stop
        )

    @cached_property
    def _first_words(self) -> list[bytes]:
        words: dict[bytes, bytes] = {}  # so that a million lines share a few objects
        firsts = ((line.split(None, 1) or [b""])[0] for line in io.BytesIO(self._new.data))
        return [words.setdefault(word, word) for word in firsts]


def _whole_file_hunk(file: _FileVersions) -> Hunk | None:
    return Hunk(range(0), range(len(file.lines[1]))) if file.has_line_changes else None


def _partly_reverted(
    file: _FileVersions, parts: Sequence[tuple[Hunk | None, bytearray]]
) -> File | None:
    """The file with the new version of the parts that are kept, and the old one of the rest."""
    if not any(1 in kept for _, kept in parts):
        return file.old
    assert file.new
    old, new = file.lines
    lines: list[bytes] = []
    done, template = 0, file.new
    for hunk, kept in parts:
        if hunk is None:  # its mode
            if 1 not in kept:
                template = replace(template, executable=not template.executable)
            continue
        lines += new[done : hunk.new.start]
        ours, theirs = new[hunk.new.start : hunk.new.stop], old[hunk.old.start : hunk.old.stop]
        if theirs:
            sides = zip_longest(kept, ours, theirs, fillvalue=b"")
            chosen = [line for keep, a, b in sides if (line := a if keep else b)]
            lines += [line if line.endswith(b"\n") else line + b"\n" for line in chosen[:-1]]
            lines += chosen[-1:]
        else:
            lines += compress(ours, kept)
        done = hunk.new.stop
    return replace(template, data=b"".join(lines + new[done:]))


class FileParts(NamedTuple):
    source: FileEdits
    stimulus: list[Stimulus]
    conflicts: list[str]  # paths that are a file on one side and a folder on the other


def file_parts(
    old: Edits,
    new: Edits,
    lines: Collection[str],
    scratch: Path,
    kind: Callable[[Edits, Edits, Path, Collection[str]], FileEdits] = FileEdits,
) -> FileParts:
    """`old` and `new` have the same paths. Those in `lines` are searched line by line."""
    folders = {str(folder) for path in old for folder in Path(path).parents}
    conflicts = [path for path in old if path in folders]
    stimulus = {
        path: Stimulus(path, file, old[path], scratch)
        for path in lines
        if (file := new.get(path)) and old[path]
    }
    rest = {
        path: file
        for path, file in old.items()
        if path not in stimulus and not any(Path(path).is_relative_to(each) for each in conflicts)
    }
    return FileParts(kind(rest, new, scratch, lines), list(stimulus.values()), conflicts)
