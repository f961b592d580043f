"""What `repro` keeps on this machine, outside of any project."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeVar

import msgspec

T = TypeVar("T")


def cache_folder(name: str) -> Path:
    """For what can be made again."""
    return _folder("XDG_CACHE_HOME", ".cache", name)


def data_folder(name: str) -> Path:
    """For what cannot."""
    return _folder("XDG_DATA_HOME", ".local/share", name)


def _folder(variable: str, default: str, name: str) -> Path:
    base = os.environ.get("REPRO_HOME") or (
        Path(os.environ.get(variable) or Path.home() / default, "repro")
    )
    folder = Path(base, name).absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def key_of(*parts: object) -> str:
    """A hash that is equal for equal values."""
    return hashlib.sha256(msgspec.msgpack.encode(parts, order="deterministic")).hexdigest()


def remember(key: str, kind: type[T], work_out: Callable[[], T]) -> T:
    """The answer that was worked out for this key before, else a new one."""
    path = cache_folder("facts") / key
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (FileNotFoundError, msgspec.DecodeError):
        answer = work_out()
        with written_whole(path) as file:
            file.write(msgspec.json.encode(answer))
        return answer


def forget(key: str) -> None:
    (cache_folder("facts") / key).unlink(missing_ok=True)


@contextmanager
def written_whole(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that appears whole or not at all."""
    partial = path.with_name(f".partial-{os.urandom(6).hex()}")
    try:
        with partial.open("xb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def link_or_copy(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except FileExistsError:
        raise
    except OSError:  # another file system, or one without links
        with source.open("rb") as old, written_whole(target) as new:
            shutil.copyfileobj(old, new, 2**20)


def owner() -> str:
    """This process, as a name for the things that it may leave behind if it is killed."""
    return f"{os.getpid()}@{os.uname().nodename}"


def has_gone(owner: str) -> bool | None:
    """Whether that process has ended; None when it ran on another host."""
    process, _, host = owner.partition("@")
    if host != os.uname().nodename or not process.isdecimal():
        return None
    try:
        os.kill(int(process), 0)
    except ProcessLookupError:
        return True
    except PermissionError:
        pass
    return False


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Room for logs and snapshots, which can be too large for a `/tmp` that is held in memory."""
    with tempfile.TemporaryDirectory(prefix=f"{owner()}+", dir=cache_folder("scratch")) as folder:
        yield Path(folder)


def remove_abandoned_scratch() -> int:
    folders = [
        folder
        for folder in cache_folder("scratch").iterdir()
        if has_gone(folder.name.rpartition("+")[0])
    ]
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    return len(folders)
