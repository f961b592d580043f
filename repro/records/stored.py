"""A record as it is found: nothing in it is used before its size and hash are checked."""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict, replace

from repro import machine, wording
from repro.archive import CHUNK, chunks_of
from repro.errors import RecordError
from repro.judge.rules_hash import rules_hash
from repro.judge.verdict import judge
from repro.model import Limits, Original, Outcome, Recipe, Record, Rules, Worktree
from repro.records import manifest as layout
from repro.records.locations import FolderLocation, Location
from repro.records.manifest import Manifest, StoredFile
from repro.snapshot.source import SOURCE

_MAX_MANIFEST = 32 * 10**6
SHARED = (SOURCE, layout.IMAGE_LOCK)
_MAX_IN_MEMORY = 256 * 10**6
_HELD_IN_MEMORY = (layout.OVERLAY, layout.TAPS, layout.SUPPORT, layout.ANSWERS, layout.READINGS)
_verified_sources: set[object] = set()


def cache_scope(manifest: Manifest) -> str | None:
    """It covers every file, so no other record can claim it.

    A run that timed out has none, since it would get further if it did not have to compile.
    """
    return None if manifest.outcome.ending.timed_out else machine.key_of(manifest)


class StoredRecord(Struct, frozen=True, dict=True):
    place: Location

    @property
    def path(self) -> Path:
        return self.place.path

    @property
    def name(self) -> str:
        path = self.path.resolve()
        if path.name.startswith("."):  # as the one in `failures/last/` is
            return path.parent.name
        return path.stem if path.suffix == ".zip" else path.name

    @cached_property
    def manifest(self) -> Manifest:
        file = self.place / layout.MANIFEST
        size = file.size()
        if size is None:
            raise RecordError(
                f"{self.path} is damaged: {layout.MANIFEST} is missing, or is not a regular file",
                "Restore that file, or delete the record.",
            )
        if size > _MAX_MANIFEST or file.leaves(self.place):
            raise RecordError(f"{file.path} is too large, or is not a regular file")
        with file.open() as opened:
            return layout.from_toml(opened.read(_MAX_MANIFEST), str(file.path))

    def files(self) -> dict[str, StoredFile]:
        """All files except the source. Artifacts may be missing: CI services drop hidden files."""
        listed = {layout.file_path(key): file for key, file in self.manifest.files.items()}
        return {
            path: file
            for path, file in listed.items()
            if not path.startswith(layout.ARTIFACTS) or (self.place / path).size() is not None
        }

    def check_size(self, limits: Limits) -> None:
        files = self.files()
        total = self.manifest.source.size + sum(file.size for file in files.values())
        in_memory = sum(
            file.size for path, file in files.items() if path.startswith(_HELD_IN_MEMORY)
        )
        if total > limits.record or in_memory > _MAX_IN_MEMORY:
            raise RecordError(
                f"{self.path} says that it holds {wording.size(total)}, which is over the limit",
                "If you trust it, raise `record` under [limits] in repro.toml.",
            )

    def check_files(self, limits: Limits) -> None:
        """Check sizes and hashes without unpacking. For the shared source, only the size."""
        self.check_size(limits)
        next(self.read(SOURCE, self.manifest.source), None)
        for path, expected in self.files().items():
            for _ in self.read(path, expected):
                pass

    def read(self, path: str, expected: StoredFile) -> Iterator[bytes]:
        """Yield the content, then raise if its hash is not the recorded one."""
        file = self._find(path)
        size = file.size()
        if size is None:
            raise RecordError(f"{self.path} is damaged: {path} is missing")
        if size != expected.size:
            problem = "is cut off" if size < expected.size else "has grown"
            raise RecordError(
                f"{file.path} is damaged: it {problem} ({size} of {expected.size} bytes)"
            )
        digest = hashlib.sha256()
        with file.open() as opened:
            for chunk in chunks_of(opened):
                digest.update(chunk)
                yield chunk
        if digest.hexdigest() != expected.sha256:
            raise RecordError(f"{file.path} is damaged: its hash is not the recorded one")

    def load(self, new_folder: Callable[[], Path], limits: Limits) -> Record:
        """Check every file and return the record. Files in a zip are unpacked into a new folder."""
        self.check_size(limits)
        manifest, source, log = self.manifest, self.manifest.source, self.manifest.files[layout.LOG]
        original = manifest.original
        wanted = {**self.files(), SOURCE: source}
        if isinstance(self.place, FolderLocation):
            files = {path: self._verified_path(path, file) for path, file in wanted.items()}
        else:
            folder = new_folder()
            files = {
                path: self._unpack(path, file, folder / f"{number}{Path(path).suffix[:8]}")
                for number, (path, file) in enumerate(wanted.items())
            }

        def under(prefix: str) -> dict[str, Path]:
            return {p.removeprefix(prefix): f for p, f in files.items() if p.startswith(prefix)}

        def contents(prefix: str) -> dict[str, bytes]:
            return {path: file.read_bytes() for path, file in under(prefix).items()}

        readings = None
        if file := files.get(layout.READINGS):
            readings = layout.readings_from_json(file.read_bytes(), self.path)
        return Record(
            recipe=Recipe(
                **asdict(manifest.run),
                image=manifest.image,
                worktree=Worktree(files[SOURCE], source.sha256, source.files, source.unpacked_size),
                readings=readings,
                taps=contents(layout.TAPS),
                support=contents(layout.SUPPORT),
                overlay=contents(layout.OVERLAY),
                feed=files[layout.ANSWERS].read_bytes() if layout.ANSWERS in files else None,
                log_limit=log.size if manifest.outcome.ending.flooded else None,
                cache_scope=cache_scope(manifest),
            ),
            outcome=Outcome(
                **asdict(manifest.outcome),
                log=files[layout.LOG],
                artifacts=under(layout.ARTIFACTS),
                readings=readings,
            ),
            origin=manifest.origin,
            patch=files.get(layout.PATCH),
            verified=manifest.verified,
            findings=manifest.findings,
            original=Original(**asdict(original), files=under(layout.ORIGINAL))
            if original
            else None,
            path=self.path,
        )

    def shared_name(self, path: str) -> str:
        """Where a pack keeps the source or the image's lock, beside the records that share it."""
        if path == SOURCE:
            return f"sources/{self.manifest.source.sha256}.tar.zst"
        return f"images/{self.manifest.files[path].sha256}.lock"

    def _find(self, path: str) -> Location:
        file, folder = self.place / path, self.place
        if path in SHARED and file.size() is None:
            folder = self.place.parent
            file = folder / self.shared_name(path)
        if file.leaves(folder):
            raise RecordError(f"{file.path} is a link that leaves the record")
        return file

    def _verified_path(self, path: str, expected: StoredFile) -> Path:
        """The records of a sweep share one source, which is hashed once."""
        file = self._find(path).path
        status = file.stat() if path == SOURCE and file.is_file() else None
        key = status and (status.st_dev, status.st_ino, status.st_ctime_ns, expected)
        if key not in _verified_sources:
            for _ in self.read(path, expected):
                pass
        if key and expected.size > CHUNK:
            _verified_sources.add(key)
        return file

    def _unpack(self, path: str, expected: StoredFile, target: Path) -> Path:
        file = self._find(path)
        if shutil.disk_usage(target.parent).free < expected.size:
            raise RecordError(f"there is no room in {target.parent} to unpack {file.path}")
        with target.open("xb") as unpacked:
            unpacked.writelines(self.read(path, expected))
        return target


class OpenedRecord(NamedTuple):
    """A record whose files are checked, and where it was found: its image may be there too."""

    record: Record
    stored: StoredRecord | None = None


def with_current_verdict(record: Record) -> Record:
    """The record under the current rules. Only signatures from the same rules can be compared."""
    is_current = record.outcome.judge == rules_hash()
    return record if is_current else judged_again(record, record.recipe.rules)


def judged_again(record: Record, rules: Rules) -> Record:
    """The record as it would be with these rules. Nothing is run."""
    was = record.outcome
    now = judge(was.log, was.ending, rules, was.artifacts, was.log_start)
    outcome = replace(was, **asdict(now), judge=rules_hash())
    return replace(record, recipe=replace(record.recipe, rules=rules), outcome=outcome)
