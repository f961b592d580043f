"""A stored worktree as files that can be read, compared and edited."""

import hashlib
import os
import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from repro.archive import Entry, Kind
from repro.model import Edits, File, Limits, Worktree
from repro.records.manifest import SOURCE
from repro.records.source import FIRST_MTIME, edited_entry, read_source, write_source


@dataclass(frozen=True)
class Tree:
    """Each question is one pass over the archive, so ask for many files at once."""

    worktree: Worktree
    limits: Limits

    @cached_property
    def digests(self) -> dict[str, bytes]:
        """Of each file and link. Of its mode, only whether it can be run counts."""
        return {entry.path: _digest(entry) for entry in self._files()}

    def select(self, wanted: Callable[[str], bool]) -> dict[str, File]:
        return {entry.path: _as_file(entry) for entry in self._files() if wanted(entry.path)}

    def read(self, paths: Collection[str]) -> Edits:
        """With None for those that it does not have."""
        found = self.select(paths.__contains__) if paths else {}
        return {path: found.get(path) for path in paths}

    def edits_to(self, other: "Tree", only: Callable[[str], bool] = lambda _: True) -> Edits:
        if other.worktree.sha256 == self.worktree.sha256:
            return {}
        ours, theirs = self.digests, other.digests
        paths = sorted(path for path in {*ours, *theirs} if ours.get(path) != theirs.get(path))
        return other.read(dict.fromkeys(filter(only, paths)))

    def edited(self, edits: Edits, folder: Path) -> "Tree":
        """A new worktree, written into the folder."""
        if not edits:
            return self
        entries = _with_edits(read_source(self.worktree, self.limits), edits)
        return Tree(write_source(entries, folder / SOURCE), self.limits)

    def moved_into(self, prefix: str, folder: Path) -> "Tree":
        if prefix == ".":
            return self
        inner = read_source(self.worktree, self.limits)
        moved = (entry._replace(path=f"{prefix}/{entry.path}") for entry in inner)
        return Tree(write_source(_with_parents(moved), folder / SOURCE), self.limits)

    def _files(self) -> Iterator[Entry]:
        entries = read_source(self.worktree, self.limits)
        return (entry for entry in entries if entry.kind is not Kind.FOLDER)


def digest_of(file: File) -> bytes:
    return _digest(edited_entry("", file))


def write_files(files: Mapping[str, File | None], folder: Path) -> None:
    """Into a new folder. Links come last, so that nothing is written through one."""
    present = {folder / path: file for path, file in files.items() if file}
    for parent in {folder, *(path.parent for path in present)}:
        parent.mkdir(parents=True, exist_ok=True)
    for path, file in sorted(present.items(), key=lambda item: item[1].is_link):
        if file.is_link:
            path.symlink_to(os.fsdecode(file.data))
        else:
            path.write_bytes(file.data)
            path.chmod(0o755 if file.executable else 0o644)


def read_files(folder: Path) -> dict[str, File]:
    files = {}
    for parent, folders, names in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *names)):
            name = path.relative_to(folder).as_posix()
            if path.is_symlink():
                files[name] = File(bytes(path.readlink()), is_link=True)
            elif path.is_file():
                files[name] = File(path.read_bytes(), bool(path.stat().st_mode & 0o100))
    return files


def _as_file(entry: Entry) -> File:
    if entry.kind is Kind.LINK:
        return File(os.fsencode(entry.target), is_link=True)
    return File(b"".join(entry.content), bool(entry.mode & 0o100))


def _digest(entry: Entry) -> bytes:
    executable = entry.kind is Kind.FILE and bool(entry.mode & 0o100)
    digest = hashlib.sha256(bytes([executable]) + entry.kind.value + os.fsencode(entry.target))
    for chunk in entry.content:
        digest.update(chunk)
    return digest.digest()


def _with_edits(entries: Iterable[Entry], edits: Edits) -> Iterator[Entry]:
    def edited() -> Iterator[Entry]:
        yield from (entry for entry in entries if entry.path not in edits)
        yield from (edited_entry(path, file) for path, file in sorted(edits.items()) if file)

    return _with_parents(edited())


def _with_parents(entries: Iterable[Entry]) -> Iterator[Entry]:
    folders = {""}

    def missing_above(path: str) -> Iterator[Entry]:
        if (parent := posixpath.dirname(path)) not in folders:
            yield from missing_above(parent)
            folders.add(parent)
            yield Entry(parent, Kind.FOLDER, mtime=FIRST_MTIME)

    for entry in entries:
        yield from missing_above(entry.path)
        if entry.kind is Kind.FOLDER:
            folders.add(entry.path)
        yield entry
