"""A kept test: the small text form of a record, which belongs in git."""

import gzip
import io
import os
import zlib
from pathlib import Path

from msgspec.structs import replace

from repro import machine
from repro.errors import RecordError
from repro.model import Count, Frozen, Image, Job, Readings, Seconds, Sha256, Verdict
from repro.records.folder import write_folder
from repro.records.manifest import (
    ANSWERS,
    EXPECTED,
    FORMAT,
    KEEP_ALL,
    KEPT_TEST,
    ORIGINAL,
    PATCH,
    READINGS,
    STIMULUS,
    check_paths,
    checked_toml,
    readings_from_json,
    readings_to_json,
    to_toml,
)

MAX_FILE = 256 * 10**6
_MAX_PLAIN_FEED = 100_000  # bytes; nobody reads or edits more draws than these
_COMPRESSED_FEED = f"{ANSWERS}.gz"
# Whatever the project's own settings, git must keep all of these files, and byte for byte.
_GIT_FILES = {".gitattributes": b"* -text\n", ".gitignore": KEEP_ALL}


class Bench(Frozen, frozen=True):
    """Hashes of the bench and of the design, to tell without git whether they have changed."""

    design: tuple[str, ...]  # empty if the design's files were guessed
    sha256: Sha256
    design_sha256: Sha256 | None = None


class Check(Frozen, frozen=True, kw_only=True):
    """A statement that gave the recorded failure, such as an assertion."""

    path: str
    line: Count
    code: str  # its words and those of its condition, with a space between them
    unit: str = ""  # the module that it is in
    depth: Count = 0  # how many more conditions are around it
    copies: Count = 1  # in the whole tree
    instantiated: bool = False  # whether another module uses its module


class Tally(Frozen, frozen=True):
    """How often the test failed as recorded, on the recorded design."""

    failures: Count
    runs: Count

    def plus(self, failed: bool) -> "Tally":
        return Tally(self.failures + failed, self.runs + 1)


class TestManifest(Frozen, frozen=True, kw_only=True):
    """`repro-test.toml`."""

    __test__ = False  # for pytest, which collects any class with such a name

    format: int
    verdict: Verdict
    signature: str
    seconds: Seconds
    commit: str | None = None  # of the design that it was recorded on
    repository: str = "."
    patched: bool = False  # so that a lost local.patch is noticed
    has_original: bool = False  # and a lost original
    has_readings: bool = False  # and lost readings
    fixed_in: tuple[str, ...] = ()  # globs of files outside the design that were at fault
    reproduced: Tally | None = None  # absent if `keep` could not run it
    bench: Bench | None = None
    checks: tuple[Check, ...] | None = None
    run: Job
    image: Image


class KeptTest(Frozen, frozen=True):
    path: Path
    manifest: TestManifest
    patch: bytes = b""
    stimulus: dict[str, bytes] = {}  # by path in the worktree
    feed: bytes | None = None
    expected: bytes = b""  # the output, if the recorded run passed
    readings: Readings | None = None
    original: "KeptTest | None" = None  # the test that this one was shrunk from
    cache_scope: str | None = None  # of a record that is run as a test without being kept

    def with_original(self) -> list["KeptTest"]:
        return [self, self.original] if self.original else [self]


def write(test: KeptTest, folder: Path, name: str) -> Path:
    check_is_free(folder / name)
    files = _files_of(test) | _GIT_FILES
    if test.original:
        files |= {ORIGINAL + path: data for path, data in _files_of(test.original).items()}
    if large := [path for path, data in files.items() if len(data) > MAX_FILE]:
        raise RecordError(
            f"the test's {large[0]} would be too large for a kept test",
            "Keep the record itself, which `repro test` also runs.",
        )
    folder.mkdir(parents=True, exist_ok=True)
    return write_folder(files, folder, name)


def amend(test: KeptTest, **facts: object) -> None:
    """Change some keys in the manifest of a written test."""
    if not (test.path / KEPT_TEST).is_file():
        raise RecordError(
            f"{test.path} is a record, so --update cannot change it",
            f"Make it a test first:  repro keep {test.path} DIR",
        )
    with machine.atomic_write(test.path / KEPT_TEST) as file:
        file.write(to_toml(replace(test.manifest, format=FORMAT, **facts)))


def check_is_free(path: Path) -> None:
    if path.exists():
        raise RecordError(f"{path} already exists", "Delete it, or give another --name.")


def _files_of(test: KeptTest) -> dict[str, bytes]:
    files = {
        KEPT_TEST: to_toml(test.manifest),
        **({PATCH: test.patch} if test.patch else {}),
        **({READINGS: readings_to_json(test.readings)} if test.readings else {}),
        **({EXPECTED: test.expected} if not test.manifest.verdict.failed else {}),
        **{f"{STIMULUS}/{path}": data for path, data in test.stimulus.items()},
    }
    if test.feed is not None and len(test.feed) > _MAX_PLAIN_FEED:
        files[_COMPRESSED_FEED] = gzip.compress(test.feed, compresslevel=6, mtime=0)
    elif test.feed is not None:
        files[ANSWERS] = test.feed
    return files


def read(folder: Path) -> KeptTest:
    test = _read_one(folder, folder)
    if not test.manifest.has_original:
        return test
    return replace(test, original=_read_one(folder / ORIGINAL, folder))


def _read_one(folder: Path, top: Path) -> KeptTest:
    def content(name: str) -> bytes:
        file = folder / name
        is_there = os.path.isfile(file)  # noqa: PTH113 (no error for a very long name)
        if not is_there or not file.resolve().is_relative_to(top.resolve()):
            raise RecordError(f"{file} is missing, or is a link that leaves its test")
        if file.stat().st_size > MAX_FILE:
            raise RecordError(f"{file} is too large for a kept test")
        return file.read_bytes()

    def feed() -> bytes:
        if not (folder / _COMPRESSED_FEED).exists():
            return content(ANSWERS)
        return _decompressed(content(_COMPRESSED_FEED), folder / _COMPRESSED_FEED)

    manifest = checked_toml(content(KEPT_TEST), str(folder / KEPT_TEST), TestManifest, _check)
    return KeptTest(
        path=folder,
        manifest=manifest,
        patch=content(PATCH) if manifest.patched else b"",
        stimulus={path: content(f"{STIMULUS}/{path}") for path in manifest.run.stimulus},
        feed=feed() if manifest.run.sites else None,
        expected=content(EXPECTED) if not manifest.verdict.failed else b"",
        readings=readings_from_json(content(READINGS), folder) if manifest.has_readings else None,
    )


def _decompressed(data: bytes, file: Path) -> bytes:
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise RecordError(f"{file} is damaged: {error}") from None
    if len(content) > MAX_FILE:
        raise RecordError(f"{file} is too large for a kept test")
    if not content:
        raise RecordError(f"{file} is damaged: it is empty")
    return content


def _check(manifest: TestManifest) -> None:
    check_paths(manifest.run, manifest.repository)
    if manifest.reproduced and manifest.reproduced.failures > manifest.reproduced.runs:
        raise ValueError("`reproduced` has more failures than runs")
