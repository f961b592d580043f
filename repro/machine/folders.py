"""Where caches, saved images and scratch files are."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from repro.machine.whole import partial_folder, remove_abandoned, written_whole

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


def latest_first(folder: Path) -> list[Path]:
    """The whole files of a cache, by their last use. Other processes may be deleting some."""
    times = {}
    for file in folder.glob("[!.]*"):
        with suppress(FileNotFoundError):
            times[file] = file.stat().st_mtime_ns
    return sorted(times, key=times.__getitem__, reverse=True)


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
def scratch_folder() -> Iterator[Path]:
    """Room for logs and snapshots, which can be too large for a `/tmp` that is held in memory."""
    try:
        with partial_folder(cache_folder("scratch")) as folder:
            yield folder
    finally:
        remove_abandoned_scratch()


def remove_abandoned_scratch() -> int:
    return remove_abandoned(cache_folder("scratch"))
