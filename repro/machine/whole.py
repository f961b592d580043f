"""Files and folders that appear whole or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from repro.machine.interrupts import uninterrupted
from repro.machine.owners import has_gone, owner

_PARTIAL = ".partial-"
_OPEN_FILES = Path("/proc/self/fd")


@contextmanager
def written_whole(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that appears whole or not at all."""
    with _partial_in(path.parent) as partial:
        with _nameless_until_whole(partial) as file:
            yield file
        partial.replace(path)


@contextmanager
def _nameless_until_whole(path: Path) -> Iterator[IO[bytes]]:
    """Where the file system can do that, not even a killed process leaves part of a file."""
    nameless = None
    if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
        with suppress(OSError):
            nameless = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
    with path.open("xb") if nameless is None else os.fdopen(nameless, "wb") as file:
        yield file
        if nameless is not None:
            file.flush()
            # Python follows the link only if it is given a descriptor, though it then ignores it.
            os.link(_OPEN_FILES / str(nameless), path, src_dir_fd=nameless)


@contextmanager
def partial_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder to work in. Unless it is renamed, it goes afterwards."""
    with _partial_in(parent) as folder:
        folder.mkdir()
        yield folder


@contextmanager
def _partial_in(folder: Path) -> Iterator[Path]:
    partial = folder / f"{_PARTIAL}{owner()}+{os.urandom(6).hex()}"
    try:
        yield partial
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT) and not error.filename:
            error.filename = str(folder)  # a failed write does not say which disk is full
        raise
    finally:
        with uninterrupted():
            _remove(partial)


def is_partial(name: str) -> bool:
    return name.startswith(_PARTIAL)


def remove_abandoned(folder: Path) -> int:
    """Remove the partial files and folders that killed processes left in it, and count them."""
    try:
        names = filter(is_partial, os.listdir(folder))  # noqa: PTH208
    except OSError:
        return 0
    left = [name for name in names if has_gone(name.removeprefix(_PARTIAL).rpartition("+")[0])]
    for name in left:
        _remove(folder / name)
    return len(left)


def _remove(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError:
        shutil.rmtree(path, ignore_errors=True)


def link_or_copy(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except FileExistsError:
        raise
    except OSError:  # another file system, or one without links
        with source.open("rb") as old, written_whole(target) as new:
            shutil.copyfileobj(old, new, 2**20)
