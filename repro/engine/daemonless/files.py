"""Reading and writing under a folder that is a stranger's root directory.

Links are followed as they would be inside the container. Each step opens one name in a folder that
is already open, so that no link leads out, even if a running container swaps one in meanwhile.
"""

import errno
import os
import posixpath
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from repro.archive import CHUNK, Entry, EntryKind
from repro.engine.protocol import Changes

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_MAX_LINKS = 40
_WHITEOUT = ".wh."
_OPAQUE = ".wh..wh..opq"


class Root:
    """Raises `OSError`. It writes no device and no set-id bit, and every file is this user's."""

    def __init__(self, descriptor: int) -> None:
        self._top = descriptor

    def write(self, entries: Iterable[Entry]) -> None:
        """Each replaces what is at its path. A folder merges with one that is there."""
        times: dict[str, int] = {}
        with _OpenFolder(self._top) as place:
            for entry in entries:
                folder, name = _split(entry.path)
                if name and entry.kind is not EntryKind.SPECIAL:
                    self._create(entry, place.move_to(folder, create=True), name)
                    if entry.kind is EntryKind.FOLDER:
                        times[entry.path] = entry.mtime
            for path, time in times.items():
                with suppress(FileNotFoundError, NotADirectoryError):  # a later entry replaced it
                    os.utime(place.move_to(path), (time, time))

    def make_folders(self, paths: Iterable[str]) -> None:
        with _OpenFolder(self._top) as place:
            for path in paths:
                place.move_to(path, create=True)

    def remove_hidden(self, paths: Iterable[str]) -> None:
        """Remove what the whiteouts among a layer's paths hide."""
        for folder, name in map(_split, paths):
            if name.startswith(_WHITEOUT):
                with suppress(FileNotFoundError, NotADirectoryError), self._open(folder) as parent:
                    hidden = os.listdir(parent) if name == _OPAQUE else [name[len(_WHITEOUT) :]]
                    for each in set(hidden) - {"", ".", ".."}:
                        _remove(parent, each)

    def read(self, path: str) -> Iterator[Entry]:
        """A file or folder, with paths that start at its name. Special files are left out."""
        folder, name = _split(path)
        with self._open(folder) as parent:
            yield from _entries(parent, name, name)

    def changes_in(self, folder: str, lower: Sequence[Path]) -> Changes:
        """For the upper folder of an overlay. A folder that is new or unusual is listed whole."""
        changes, ahead = Changes([], []), [folder]
        while ahead:
            path = ahead.pop()
            above, name = _split(path)
            with suppress(FileNotFoundError), self._open(above) as parent:
                mode = os.stat(name, dir_fd=parent, follow_symlinks=False).st_mode
                is_old = any(os.path.isdir(f"{each}{path}") for each in lower)
                if mode == stat.S_IFDIR | 0o755 and is_old:
                    with _opened(name, _FOLDER, parent) as opened:
                        ahead += (f"{path}/{each}" for each in os.listdir(opened))
                elif not stat.S_ISCHR(mode):  # a whiteout
                    (changes.links if stat.S_ISLNK(mode) else changes.paths).append(path)
        return changes

    def resolve(self, path: str) -> str:
        """The absolute path with no link among its folders. It need not exist."""
        folder, name = _split(path)
        with _OpenFolder(self._top) as place:
            try:
                place.move_to(path)
            except (FileNotFoundError, NotADirectoryError):
                return posixpath.join(self.resolve(folder), name)
            return "/" + "/".join(place.names)

    @contextmanager
    def _open(self, folder: str) -> Iterator[int]:
        with _OpenFolder(self._top) as place:
            yield place.move_to(folder)

    def _create(self, entry: Entry, parent: int, name: str) -> None:
        try:
            self._create_new(entry, parent, name)
        except FileExistsError:
            if entry.kind is not EntryKind.FOLDER or not _is_folder(parent, name):
                _remove(parent, name)
                self._create_new(entry, parent, name)
        if entry.kind is EntryKind.FOLDER:
            with _opened(name, _FOLDER, parent) as folder:
                sticky = stat.S_ISVTX if entry.mode & stat.S_IWOTH else 0  # an entry has lost it
                os.fchmod(folder, entry.mode & 0o777 | stat.S_IRWXU | sticky)

    def _create_new(self, entry: Entry, parent: int, name: str) -> None:
        times = (entry.mtime, entry.mtime)
        if entry.kind is EntryKind.FOLDER:
            os.mkdir(name, 0o700, dir_fd=parent)
        elif entry.kind is EntryKind.LINK:
            os.symlink(entry.target, name, dir_fd=parent)
            os.utime(name, times, dir_fd=parent, follow_symlinks=False)
        elif entry.kind is EntryKind.HARD_LINK:
            folder, target = _split(entry.target)
            with self._open(folder) as beside:
                os.link(target, name, src_dir_fd=beside, dst_dir_fd=parent, follow_symlinks=False)
        else:
            with _opened(name, _NEW_FILE, parent) as file:
                for chunk in entry.content:
                    while chunk:
                        chunk = chunk[os.write(file, chunk) :]
                os.fchmod(file, entry.mode & 0o777)
                os.utime(file, times)


@contextmanager
def root_at(path: Path | str, beside: int | None = None) -> Iterator[Root]:
    with _opened(path, os.O_RDONLY | os.O_DIRECTORY, beside) as descriptor:
        yield Root(descriptor)


def is_whiteout(path: str) -> bool:
    return _split(path)[1].startswith(_WHITEOUT)


def copy_changes(upper: Path, target: Path) -> None:
    """Copy the upper folder of an overlay, with its marks of what is deleted."""
    folders = []
    for path, subfolders, files, parent in os.fwalk(upper, onerror=_raise):
        here = target / Path(path).relative_to(upper)
        here.mkdir()
        folders.append((here, os.fstat(parent)))
        for mark in os.listxattr(parent):
            if mark.endswith(".opaque"):
                os.setxattr(here, mark, os.getxattr(parent, mark))
        for name in (*subfolders, *files):
            _copy_unless_folder(parent, name, here / name)
    for folder, facts in reversed(folders):
        folder.chmod(facts.st_mode & 0o1777)
        os.utime(folder, ns=(facts.st_atime_ns, facts.st_mtime_ns))


def _copy_unless_folder(parent: int, name: str, copy: Path) -> None:
    facts = os.stat(name, dir_fd=parent, follow_symlinks=False)
    if stat.S_ISLNK(facts.st_mode):
        copy.symlink_to(os.readlink(name, dir_fd=parent))
    elif stat.S_ISCHR(facts.st_mode):  # a whiteout
        os.mknod(copy, stat.S_IFCHR)
    elif stat.S_ISREG(facts.st_mode):
        with copy.open("xb") as file:
            file.writelines(_content(parent, name, facts.st_size))
        copy.chmod(facts.st_mode & 0o777)
    else:
        return
    os.utime(copy, ns=(facts.st_atime_ns, facts.st_mtime_ns), follow_symlinks=False)


class _OpenFolder:
    """One folder under the top at a time. It stays open, since most entries share the last one."""

    def __init__(self, top: int) -> None:
        self.names: list[str] = []
        self._top, self._descriptor = top, os.dup(top)
        self._path: str | None = None

    def __enter__(self) -> "_OpenFolder":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)

    def move_to(self, path: str, create: bool = False) -> int:
        if path == self._path:
            return self._descriptor
        self._path, ahead, links = None, path.split("/")[::-1], 0
        self._restart()
        while ahead:
            name = ahead.pop()
            if name == "..":  # from the top again, as the folder may have been moved
                ahead += reversed(self.names[:-1])
                self._restart()
            elif name not in ("", ".") and (target := self._enter(name, create)):
                if (links := links + 1) > _MAX_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
                ahead += reversed(target.split("/"))
                if target.startswith("/"):
                    self._restart()
        self._path = path
        return self._descriptor

    def _enter(self, name: str, create: bool) -> str | None:
        """If it is a link, stay here and return its target."""
        try:
            self._take(os.open(name, _FOLDER, dir_fd=self._descriptor))
        except FileNotFoundError:
            if not create:
                raise
            os.mkdir(name, dir_fd=self._descriptor)
            self._enter(name, create=False)
            os.fchmod(self._descriptor, 0o755)
        except NotADirectoryError:
            with suppress(OSError):
                return os.readlink(name, dir_fd=self._descriptor)
            raise
        else:
            self.names.append(name)
        return None

    def _restart(self) -> None:
        self._take(os.dup(self._top))
        self.names = []

    def _take(self, descriptor: int) -> None:
        os.close(self._descriptor)
        self._descriptor = descriptor


def _split(path: str) -> tuple[str, str]:
    """The folder and the name. The name is never `.` or `..`, and is empty for the root."""
    folder, _, name = posixpath.normpath(f"/{path}").rpartition("/")
    return folder, name


def _entries(parent: int, name: str, path: str) -> Iterator[Entry]:
    facts = os.stat(name, dir_fd=parent, follow_symlinks=False)
    entry = Entry(path, EntryKind.FOLDER, facts.st_mode & 0o777, int(facts.st_mtime))
    if stat.S_ISLNK(facts.st_mode):
        yield entry._replace(kind=EntryKind.LINK, target=os.readlink(name, dir_fd=parent))
    elif stat.S_ISREG(facts.st_mode):
        content = _content(parent, name, facts.st_size)
        yield entry._replace(kind=EntryKind.FILE, size=facts.st_size, content=content)
    elif stat.S_ISDIR(facts.st_mode):
        yield entry
        with _opened(name, _FOLDER, parent) as folder:
            for each in sorted(os.listdir(folder)):
                yield from _entries(folder, each, f"{path}/{each}")


def _content(parent: int, name: str, size: int) -> Iterator[bytes]:
    with _opened(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, parent) as file:
        while size > 0:
            if not (chunk := os.read(file, min(size, CHUNK))):
                raise OSError(errno.EIO, "it changed while it was read", name)
            size -= len(chunk)
            yield chunk


@contextmanager
def _opened(name: Path | str, flags: int, parent: int | None) -> Iterator[int]:
    descriptor = os.open(name, flags, 0o600, dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _is_folder(parent: int, name: str) -> bool:
    return stat.S_ISDIR(os.stat(name, dir_fd=parent, follow_symlinks=False).st_mode)


def _remove(parent: int, name: str) -> None:
    try:
        os.unlink(name, dir_fd=parent)
    except IsADirectoryError:
        shutil.rmtree(name, dir_fd=parent)


def _raise(error: OSError) -> None:
    raise error
