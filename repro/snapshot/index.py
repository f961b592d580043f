"""Writing a `source.tar.zst`, and its index, for reading a few files without unpacking them all.

An archive is a series of zstd frames, which a later archive can copy unchanged.

An index is never read from a record. It is made while an archive is written, or by one checked
pass over an existing archive. The indexes of the last few large archives are cached.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import msgspec
import zstandard
from msgspec import Struct
from msgspec.structs import replace

from repro import machine
from repro.archive import CHUNK, TAR_END, Entry, EntryKind, header_of, padding_of
from repro.model import Frozen, Limits, Worktree
from repro.snapshot.source import SOURCE, check_limits, read_source, unpacking

WHOLE_ARCHIVE = ""  # the hash of a frame that stands for a whole archive, whose frames are unknown
_CACHE = "indexes"
_MAX_CACHED = 12


class IndexEntry(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """An entry without its content. Names are bytes, as they need not be UTF-8."""

    path: bytes
    kind: bytes
    mode: int
    mtime: int
    size: int
    target: bytes
    digest: bytes
    at: int  # where its content starts in the unpacked frame

    @classmethod
    def of(cls, entry: Entry, digest: bytes, at: int) -> "IndexEntry":
        path, target = os.fsencode(entry.path), os.fsencode(entry.target)
        return cls(path, entry.kind.value, entry.mode, entry.mtime, entry.size, target, digest, at)


class Frame(Frozen, frozen=True):
    """Some whole entries of an archive, compressed independently of the others."""

    offset: int
    length: int
    sha256: str
    files: int
    size: int
    packed_members: bytes  # most frames of a large tree are never decoded

    @classmethod
    def of(cls, members: list[IndexEntry], offset: int, length: int, sha256: str) -> "Frame":
        files = sum(member.kind != EntryKind.FOLDER for member in members)
        size = sum(member.size for member in members)
        return cls(offset, length, sha256, files, size, msgspec.msgpack.encode(members))

    def members(self) -> list[IndexEntry]:
        return msgspec.msgpack.decode(self.packed_members, type=list[IndexEntry])


def _new_digest(entry: Entry) -> "hashlib._Hash":
    """A hash that still lacks the content. Only the executable bit of the mode counts."""
    executable = entry.kind is EntryKind.FILE and bool(entry.mode & 0o100)
    return hashlib.sha256(bytes([executable]) + entry.kind.value + os.fsencode(entry.target))


def digest_of_entry(entry: Entry) -> bytes:
    digest = _new_digest(entry)
    for chunk in entry.content:
        digest.update(chunk)
    return digest.digest()


class SourceWriter:
    """Writes an archive to a new file, frame by frame."""

    def __init__(self, file: BinaryIO) -> None:
        self.frames: list[Frame] = []
        self._file = file
        self._digest = hashlib.sha256()

    def add(self, entries: Iterable[Entry]) -> Frame:
        members: list[IndexEntry] = []
        offset, digest = self._file.tell(), hashlib.sha256()
        for data in _compressed(_as_tar(entries, members)):
            digest.update(data)
            self._write(data)
        self.frames.append(
            Frame.of(members, offset, self._file.tell() - offset, digest.hexdigest())
        )
        return self.frames[-1]

    def copy(self, frame: Frame, archive: Path) -> Frame:
        """Add a frame of another archive."""
        self.frames.append(replace(frame, offset=self._file.tell()))
        with archive.open("rb") as other:
            other.seek(frame.offset)
            for start in range(0, frame.length, CHUNK):
                self._write(other.read(min(CHUNK, frame.length - start)))
        return self.frames[-1]

    def finish(self) -> Worktree:
        self._write(b"".join(_compressed([TAR_END])))
        self._file.flush()
        files, size = sum(f.files for f in self.frames), sum(f.size for f in self.frames)
        return Worktree(Path(self._file.name), self._digest.hexdigest(), files, size)

    def _write(self, data: bytes) -> None:
        self._digest.update(data)
        self._file.write(data)


def _as_tar(entries: Iterable[Entry], members: list[IndexEntry]) -> Iterator[bytes]:
    """Appends each entry to `members` once it is written."""
    position = 0
    for entry in entries:
        header, digest, padding = header_of(entry), _new_digest(entry), padding_of(entry)
        yield header
        for chunk in entry.content:
            digest.update(chunk)
            yield chunk
        yield padding
        members.append(IndexEntry.of(entry, digest.digest(), position + len(header)))
        position += len(header) + entry.size + len(padding)


def _compressed(chunks: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zstandard.ZstdCompressor().compressobj()
    yield from filter(None, map(compressor.compress, chunks))
    yield compressor.flush()


class Index(Struct, frozen=True, dict=True):
    worktree: Worktree
    frames: Sequence[Frame]

    @cached_property
    def members(self) -> list[list[IndexEntry]]:
        """The members of each frame."""
        return [frame.members() for frame in self.frames]

    def entries(self, wanted: Callable[[IndexEntry], bool]) -> Iterator[Entry]:
        for frame, members in zip(self.frames, self.members, strict=True):
            yield from self.read(frame, list(filter(wanted, members)))

    def read(self, frame: Frame, members: Sequence[IndexEntry]) -> Iterator[Entry]:
        """The entries for these members of the frame, which must be in archive order."""
        if not members:
            return
        with self.worktree.archive.open("rb") as file:
            file.seek(frame.offset)
            with unpacking(file, SOURCE) as tar:
                for each in members:
                    if each.size:
                        tar.seek(each.at)
                    sizes = (min(CHUNK, each.size - done) for done in range(0, each.size, CHUNK))
                    path, target = os.fsdecode(each.path), os.fsdecode(each.target)
                    facts = (EntryKind(each.kind), each.mode, each.mtime, each.size)
                    yield Entry(path, *facts, map(tar.read, sizes), target)


def index_of(worktree: Worktree, limits: Limits) -> Index:
    check_limits(worktree, limits)
    if known := cached_index(worktree):
        return known
    members = [
        IndexEntry.of(entry, digest_of_entry(entry), entry.at)
        for entry in read_source(worktree, limits)
    ]
    return _cached(Index(worktree, [Frame.of(members, 0, 0, WHOLE_ARCHIVE)]))


def all_entries(worktree: Worktree, limits: Limits) -> Iterator[Entry]:
    """As `read_source`, but quicker for a large tree whose index this machine has."""
    check_limits(worktree, limits)
    index = cached_index(worktree)
    return index.entries(lambda _: True) if index else read_source(worktree, limits)


def cached_index(worktree: Worktree) -> Index | None:
    frames = cache_get(_CACHE, worktree.sha256) if worktree.is_large else None
    return Index(worktree, frames) if frames else None


def finish_archive(writer: SourceWriter) -> Worktree:
    return _cached(Index(writer.finish(), writer.frames)).worktree


def write_source(entries: Iterable[Entry], path: Path) -> Worktree:
    with path.open("xb") as file:
        writer = SourceWriter(file)
        writer.add(entries)
        return finish_archive(writer)


def cache_keys(cache: str) -> list[str]:
    """The hashes of the archives whose indexes are in this cache, most recently used first."""
    return [file.name for file in machine.latest_first(machine.cache_folder(cache))]


def cache_get(cache: str, sha256: str) -> list[Frame] | None:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        os.utime(file := machine.cache_folder(cache) / sha256)
        return msgspec.msgpack.decode(file.read_bytes(), type=list[Frame])
    return None


def cache_put(cache: str, index: Index) -> None:
    folder = machine.cache_folder(cache)
    with machine.atomic_write(folder / index.worktree.sha256) as file:
        file.write(msgspec.msgpack.encode(index.frames))
    for old in machine.latest_first(folder)[_MAX_CACHED:]:
        old.unlink(missing_ok=True)


def _cached(index: Index) -> Index:
    if index.worktree.is_large:
        cache_put(_CACHE, index)
    return index
