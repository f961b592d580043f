"""`source.tar.zst`: a worktree as one file. Reading it trusts nothing that it says."""

import hashlib
import os
import posixpath
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, BinaryIO

import zstandard
from msgspec.structs import replace

from repro import wording
from repro.archive import Entry, Kind, entries_of, file_entry, tar_chunks
from repro.errors import RecordError
from repro.model import File, Frozen, Limits, Worktree
from repro.records.manifest import SOURCE
from repro.records.paths import is_tree_path, stays_inside
from repro.streams import CHUNK, chunks_of

# Files keep only the order of their times, a second apart, counted from the start of 2000.
FIRST_MTIME = 946_684_800
AFTER_EVERY_MTIME = FIRST_MTIME + 10**8

_LARGEST_WINDOW = 2**27


class Frame(Frozen, frozen=True):
    """Some entries of an archive, compressed by themselves."""

    offset: int
    length: int
    sha256: str
    files: int
    size: int


class SourceWriter:
    """Writes an archive to a new file, frame by frame."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._frames: list[Frame] = []
        self._digest = hashlib.sha256()

    def add(self, entries: Iterable[Entry]) -> Frame:
        files = size = 0

        def tallied() -> Iterator[Entry]:
            nonlocal files, size
            for entry in entries:
                files += entry.kind is not Kind.FOLDER
                size += entry.size
                yield entry

        offset, digest = self._file.tell(), hashlib.sha256()
        for data in _compressed(tar_chunks(tallied(), more_to_come=True)):
            digest.update(data)
            self._write(data)
        self._frames.append(
            Frame(offset, self._file.tell() - offset, digest.hexdigest(), files, size)
        )
        return self._frames[-1]

    def copy(self, frame: Frame, archive: Path) -> Frame:
        """Add a frame of another archive."""
        self._frames.append(replace(frame, offset=self._file.tell()))
        with archive.open("rb") as other:
            other.seek(frame.offset)
            for start in range(0, frame.length, CHUNK):
                self._write(other.read(min(CHUNK, frame.length - start)))
        return self._frames[-1]

    def finish(self) -> Worktree:
        self._write(b"".join(_compressed(tar_chunks(()))))
        self._file.flush()
        files, size = sum(f.files for f in self._frames), sum(f.size for f in self._frames)
        return Worktree(Path(self._file.name), self._digest.hexdigest(), files, size)

    def _write(self, data: bytes) -> None:
        self._digest.update(data)
        self._file.write(data)


def write_source(entries: Iterable[Entry], path: Path) -> Worktree:
    with path.open("xb") as file:
        writer = SourceWriter(file)
        writer.add(entries)
        return writer.finish()


def _compressed(chunks: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zstandard.ZstdCompressor().compressobj()
    yield from map(compressor.compress, chunks)
    yield compressor.flush()


def edited_entry(path: str, file: File) -> Entry:
    if file.is_link:
        return Entry(path, Kind.LINK, mtime=FIRST_MTIME, target=os.fsdecode(file.data))
    return file_entry(path, file.data, 0o755 if file.executable else 0o644, AFTER_EVERY_MTIME)


def read_source(worktree: Worktree, limits: Limits) -> Iterator[Entry]:
    """The entries, each checked before it is given out, parents before their children."""
    if worktree.size > limits.snapshot or worktree.files > limits.files:
        raise RecordError(
            f"the record's worktree has {wording.plural(worktree.files, 'file')} of "
            f"{wording.size(worktree.size)}, which is over the limit",
            "If you trust it, raise `snapshot` or `files` under [limits] in repro.toml.",
        )
    try:
        with worktree.archive.open("rb") as file:
            yield from _checked(entries_of(decompressed(file, SOURCE)), worktree, limits)
    except tarfile.TarError as error:
        raise RecordError(f"the record's {SOURCE} is damaged or unsafe: {error}") from error


def decompressed(file: IO[bytes], name: str) -> Iterator[bytes]:
    decompressor = zstandard.ZstdDecompressor(max_window_size=_LARGEST_WINDOW)
    try:
        yield from chunks_of(decompressor.stream_reader(file, read_across_frames=True))
    except zstandard.ZstdError as error:
        raise RecordError(f"{name} is damaged: {error}") from error


def _checked(entries: Iterable[Entry], worktree: Worktree, limits: Limits) -> Iterator[Entry]:
    kinds = {hash(""): Kind.FOLDER}  # by hash, as long names could fill the memory
    files = size = 0
    for entry in entries:
        if fault := _fault_in(entry, kinds):
            raise tarfile.ReadError(f"{entry.path[:200]!r} {fault}")
        kinds[hash(entry.path)] = entry.kind
        files += entry.kind is not Kind.FOLDER
        size += entry.size
        if files > worktree.files or size > worktree.size or len(kinds) > 2 * limits.files + 1:
            raise tarfile.ReadError("it holds more than the record says")
        yield entry._replace(mtime=min(entry.mtime, AFTER_EVERY_MTIME))
    if (files, size) != (worktree.files, worktree.size):
        raise tarfile.ReadError("it holds less than the record says")


def _fault_in(entry: Entry, kinds: dict[int, Kind]) -> str | None:
    if not is_tree_path(entry.path):
        return "is outside the worktree, or git's"
    if entry.kind not in (Kind.FILE, Kind.FOLDER, Kind.LINK):
        return "is no file, folder or symbolic link"
    if hash(entry.path) in kinds:
        return "comes twice"
    if kinds.get(hash(posixpath.dirname(entry.path))) is not Kind.FOLDER:
        return "is not in a folder of the worktree"
    if entry.kind is Kind.LINK and not stays_inside(entry.path, entry.target):
        return "is a link that leaves the worktree"
    return None


def extract(entries: Iterable[Entry], folder: Path) -> None:
    """Write entries from `read_source` into an empty folder. Nothing is overwritten or followed."""
    for entry in entries:
        path = folder / entry.path
        if entry.kind is Kind.FOLDER:
            path.mkdir()
        elif entry.kind is Kind.LINK:
            path.symlink_to(entry.target)
        else:
            with path.open("xb") as file:
                file.writelines(entry.content)
            path.chmod(entry.mode & 0o755 | 0o600)
            os.utime(path, (entry.mtime, entry.mtime))
