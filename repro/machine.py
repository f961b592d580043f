"""Caches, scratch folders and atomic writes, all safe against Ctrl-C and `kill -9`."""

import errno
import hashlib
import os
import shutil
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, TypeVar

import msgspec

_INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PARTIAL = ".partial-"
_LOCAL_FILE_SYSTEMS = (b"ext4", b"xfs", b"btrfs", b"f2fs", b"zfs", b"bcachefs", b"tmpfs")
_OPEN_FILES = Path("/proc/self/fd")
T = TypeVar("T")


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Defer Ctrl-C, SIGTERM and SIGHUP until a short step is over. A second one acts at once."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers = {int(n): handler for n in _INTERRUPTS if callable(handler := signal.getsignal(n))}
    pending: list[int] = []

    def defer(number: int, _: object) -> None:
        if pending:
            handlers[pending.pop()](number, None)
        pending.append(number)

    try:
        for number in handlers:
            signal.signal(number, defer)
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if pending:
            handlers[pending[0]](pending[0], None)


def owner() -> str:
    """An id of this process, to mark what it would leave behind if it were killed."""
    return f"{os.getpid()}@{_host()}"


@cache
def _host() -> str:
    """With the PID namespace: a container may share a host's name but not see its processes."""
    with suppress(OSError):
        return f"{os.uname().nodename}.{Path('/proc/self/ns/pid').stat().st_ino}"
    return os.uname().nodename


def has_ended(owner: str) -> bool | None:
    """Whether that process has ended; None when it ran on another host."""
    process, _, host = owner.partition("@")
    if host != _host() or not process.isdecimal():
        return None
    try:
        os.kill(int(process), 0)
    except (ProcessLookupError, OverflowError):
        return True
    except PermissionError:
        pass
    return False


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that appears whole or not at all."""
    with _partial_in(path.parent) as partial:
        with _unnamed_until_written(partial) as file:
            yield file
        partial.replace(path)


@contextmanager
def _unnamed_until_written(path: Path) -> Iterator[IO[bytes]]:
    """With O_TMPFILE, where it is supported, even a killed process leaves no partial file."""
    unnamed = None
    if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
        with suppress(OSError):
            unnamed = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
    with path.open("xb") if unnamed is None else os.fdopen(unnamed, "wb") as file:
        yield file
        if unnamed is not None:
            file.flush()
            # Python follows the link only if it is given a descriptor, though it then ignores it.
            os.link(_OPEN_FILES / str(unnamed), path, src_dir_fd=unnamed)


@contextmanager
def partial_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder to work in. It is removed afterwards, unless it was renamed."""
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
    left = [name for name in names if has_ended(name.removeprefix(_PARTIAL).rpartition("+")[0])]
    for name in left:
        _remove(folder / name)
    return len(left)


def _remove(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError:
        with suppress(OSError, RecursionError):
            shutil.rmtree(path)
    if path.exists():  # a run left folders that are closed to us, or too deep for Python
        import subprocess

        script = 'chmod -R u+rwx "$0"; rm -rf "$0"'
        subprocess.run(["sh", "-c", script, path.absolute()], stderr=subprocess.DEVNULL)


def remove_folder(folder: Path) -> None:
    """It disappears whole, even if this process is killed."""
    with _partial_in(folder.parent) as partial, suppress(FileNotFoundError):
        folder.rename(partial)


def sync_folder(folder: Path) -> None:
    """Wait until its file system has written all that it holds in memory."""
    import subprocess

    subprocess.run(["sync", "-f", folder], check=True)


def is_on_a_local_disk(folder: Path) -> bool:
    """Only such a file system can take an overlay's changes. Linux only."""
    mounts = (line.split() for line in Path("/proc/self/mounts").read_bytes().splitlines())
    kinds = {os.fsdecode(fields[1].replace(rb"\040", b" ")): fields[2] for fields in mounts}
    places = map(str, (folder.resolve(), *folder.resolve().parents))
    return next(filter(None, map(kinds.get, places)), None) in _LOCAL_FILE_SYSTEMS


def link_or_copy(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except FileExistsError:
        raise
    except OSError:  # another file system, or one without links
        with source.open("rb") as old, atomic_write(target) as new:
            shutil.copyfileobj(old, new, 2**20)


def cache_folder(name: str) -> Path:
    """For files that can be made again."""
    return _folder("XDG_CACHE_HOME", ".cache", name)


def data_folder(name: str) -> Path:
    """For files that cannot be made again, such as saved images."""
    return _folder("XDG_DATA_HOME", ".local/share", name)


def _folder(variable: str, default: str, name: str) -> Path:
    base = os.environ.get("REPRO_HOME") or _writable(
        Path(os.environ.get(variable) or Path.home() / default, "repro").absolute()
    )
    return private_folder(Path(base, name).absolute())


def _writable(usual: Path) -> Path:
    """That folder, or a temporary one where the home is read-only, as on a farm's hosts."""
    if os.access(next(filter(os.path.exists, (usual, *usual.parents))), os.W_OK):
        return usual
    folder = private_folder(Path(os.environ.get("TMPDIR") or "/tmp", f"repro-{os.geteuid()}"))
    if (facts := folder.lstat()).st_uid != os.geteuid() or facts.st_mode & 0o077:
        raise PermissionError(errno.EACCES, "it is not yours alone; set REPRO_HOME", str(folder))
    return folder


def private_folder(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def latest_first(folder: Path) -> list[Path]:
    """A cache's finished files, most recently used first. Other processes may delete some."""
    times = {}
    for file in folder.glob("[!.]*"):
        with suppress(FileNotFoundError):
            times[file] = file.stat().st_mtime_ns
    return sorted(times, key=times.__getitem__, reverse=True)


def key_of(*parts: object) -> str:
    """A hash that is equal for equal values."""
    return hashlib.sha256(msgspec.msgpack.encode(parts, order="deterministic")).hexdigest()


def cached(key: str, kind: type[T], compute: Callable[[], T]) -> T:
    """The value stored on disk under this key. If there is none, it is computed and stored."""
    path = cache_folder("facts") / key
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (FileNotFoundError, msgspec.DecodeError):
        value = compute()
        with atomic_write(path) as file:
            file.write(msgspec.json.encode(value))
        return value


def uncache(key: str) -> None:
    (cache_folder("facts") / key).unlink(missing_ok=True)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder for logs and snapshots, which may not fit in a `/tmp` in memory."""
    try:
        with partial_folder(cache_folder("scratch")) as folder:
            yield folder
    finally:
        remove_abandoned_scratch()


def remove_abandoned_scratch() -> int:
    return remove_abandoned(cache_folder("scratch"))
