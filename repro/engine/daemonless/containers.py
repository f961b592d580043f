"""Throwaway containers: a folder of changes over an unpacked image, and one runtime process."""

import os
import re
import select
import shlex
import shutil
import signal
import socket
import struct
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from repro import machine
from repro.archive import Entry, file_entry, tar_chunks
from repro.engine.daemonless.files import Root, copy_changes, root_at
from repro.engine.daemonless.runtime import Layout, Runtime, limit_processes
from repro.engine.daemonless.store import Settings
from repro.engine.protocol import HOST_NAME, MAX_PROCESSES, STDERR, STDOUT, Changes, ContainerSpec
from repro.errors import EngineError
from repro.model import Mount

Commit = Callable[[str, str, Callable[[Path], object]], None]  # a name, a label, and its files

_DEFAULT_VARIABLES = (
    "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME=/root",
    f"HOSTNAME={HOST_NAME}",
)
_ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*=[^\0]*")
_PROCESSORS = "/sys/devices/system/cpu"  # all that a run needs of /sys
_VOLUME = "volume"
_CREDENTIALS = struct.Struct("iII")
_PIPE_SIZE = 2**16


class Source(NamedTuple):
    """What a container starts from."""

    root: Path
    overlays: Sequence[Path]
    links: Sequence[str]  # those in the overlays
    settings: Settings


class FolderContainer:
    copies_quickly = True

    def __init__(self, runtime: Runtime, layout: Layout, source: Source, commit: Commit) -> None:
        self._runtime, self._layout, self._commit = runtime, layout, commit
        self._source = source
        self._exports = _exports([*_DEFAULT_VARIABLES, *source.settings.variables])
        self._running = ExitStack()
        self._channels: dict[int, int] = {}  # by descriptor
        self._output = select.poll()
        self._init: int | None = None  # the folder in /proc of its process 1

    def start(self, entrypoint: Sequence[str]) -> None:
        """Its stdin is a socket, over which the kernel tells us which process it is."""
        self._stdin, theirs = socket.socketpair()
        self._running.enter_context(self._stdin).setsockopt(
            socket.SOL_SOCKET, socket.SO_PASSCRED, 1
        )
        with theirs, self._pipe(STDOUT) as stdout, self._pipe(STDERR) as stderr:
            script = f'{self._exports}; umask 022; echo >&0; exec "$@"'
            command, streams = ["/bin/sh", "-c", script, "sh"], (theirs.fileno(), stdout, stderr)
            starting = self._runtime.start(self._layout, [*command, *entrypoint], streams, False)
            self._process = self._running.enter_context(starting)
        ready, messages, *_ = self._stdin.recvmsg(1, socket.CMSG_SPACE(_CREDENTIALS.size))
        if not ready:
            said = b"".join(data for each in iter(self.receive, None) for _, data in each)
            raise EngineError(
                f"{self._runtime.name} could not start a container: "
                + said[-500:].decode(errors="replace").strip()
            )
        process, *_ = _CREDENTIALS.unpack(messages[0][2])
        with suppress(FileNotFoundError, ProcessLookupError):
            self._init = os.open(f"/proc/{process}", os.O_RDONLY)
            self._running.callback(self._kill, self._init)
            limit_processes(process, MAX_PROCESSES)

    @machine.uninterrupted()
    def stop(self) -> None:
        self._running.close()

    def send(self, data: bytes) -> None:
        with suppress(OSError):  # `receive` will then report the end of the output
            self._stdin.sendall(data)

    def receive(self, timeout: float | None = None) -> list[tuple[int, bytes]] | None:
        if not self._channels:
            return None
        pieces = []
        for descriptor, _ in self._output.poll(None if timeout is None else timeout * 1000):
            if data := os.read(descriptor, _PIPE_SIZE):
                pieces.append((self._channels[descriptor], data))
            else:
                self._output.unregister(descriptor)
                del self._channels[descriptor]
        return pieces

    def copy_in(self, entries: Iterable[Entry]) -> None:
        with self._root("copy files into a container") as root:
            root.write(entries)

    def copy_out(self, path: str) -> Generator[bytes, None, None]:
        with self._root(f"copy {path} out of a container") as root:
            yield from tar_chunks(root.read(path))

    def changes_in(self, folder: str) -> Changes | None:
        """From the overlay's upper folder, if the rest comes from overlays, whose links we know."""
        root, overlays, links, _ = self._source
        is_mounted = any(f"{each.target}/".startswith(f"{folder}/") for each in self._layout.mounts)
        if is_mounted or os.path.lexists(f"{root}{folder}"):
            return None
        with reporting("list what a run wrote"), root_at(self._layout.folder / "upper") as upper:
            changes = upper.changes_in(folder, overlays)
        changes.links.extend(link for link in links if link.startswith(f"{folder}/"))
        return changes

    def interact(self, command: Sequence[str], folder: str, env: Mapping[str, str]) -> int:
        """No process can join a container, so a second one takes over its files."""
        variables = "/dev/shm/.variables"  # a command line would show secrets to other users
        exports = _exports(f"{name}={value}" for name, value in env.items())
        self.copy_in([file_entry(variables, os.fsencode(exports), 0o600)])
        self.stop()
        script = f'{self._exports}; . {variables}; rm -f {variables}; cd "$0" && exec "$@"'
        inside = ["/bin/sh", "-c", script, folder, *command]
        sys.stdout.flush()
        with self._runtime.start(self._layout, inside, (0, 1, 2), os.isatty(0)) as process:
            return process.wait()

    def commit(self, name: str, label: str, *, is_last_use: bool = False) -> None:
        upper = self._layout.folder / "upper"
        if is_last_use:
            self.stop()
        with reporting("cache a worktree or a build"):
            self._commit(name, label, upper.rename if is_last_use else partial(copy_changes, upper))

    def ran_out_of_memory(self) -> bool:
        self._process.wait()
        return False  # it has no limit of its own

    @contextmanager
    def _pipe(self, channel: int) -> Iterator[int]:
        reading, writing = os.pipe()
        self._running.callback(os.close, reading)
        self._channels[reading] = channel
        self._output.register(reading, select.POLLIN)
        try:
            yield writing
        finally:
            os.close(writing)

    @contextmanager
    def _root(self, action: str) -> Iterator[Root]:
        if self._init is None:
            raise EngineError(f"could not {action}: the container has stopped")
        with reporting(action), root_at("root", self._init) as root:
            yield root

    def _kill(self, init: int) -> None:
        """The runtime ends once the kernel has ended every process of the container."""
        self._init = None
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(init, signal.SIGKILL)
        os.close(init)
        self._process.wait()


@contextmanager
def running(
    runtime: Runtime, spec: ContainerSpec, source: Source, parent: Path, commit: Commit
) -> Iterator[FolderContainer]:
    if spec.memory:
        raise EngineError(
            f"{runtime.name} cannot limit memory here, and this run has a limit",
            "Run it on Docker or Podman.",
        )
    with machine.partial_folder(parent) as folder, ExitStack() as stack:
        with reporting("start a container"):
            container = FolderContainer(runtime, _prepared(folder, spec, source), source, commit)
            stack.callback(container.stop)
            container.start(spec.entrypoint)
        yield container
        # Stopping writes its files to the disk, after which they take much longer to remove.
        with suppress(OSError, RecursionError):
            shutil.rmtree(folder / _VOLUME)


@contextmanager
def reporting(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise EngineError(f"could not {action}: {error.strerror or error}{where}") from error


def _prepared(folder: Path, spec: ContainerSpec, source: Source) -> Layout:
    """Mount points are made here, over any link that would lead the runtime to the host."""
    grants, mounts = spec.grants, [Mount(_PROCESSORS, _PROCESSORS)]
    for name in ("upper", "work", "shm"):
        (folder / name).mkdir()
    mounts.append(Mount(str(folder / "shm"), "/dev/shm", writable=True))
    with root_at(source.root) as image, root_at(folder / "upper") as upper:
        (folder / "upper").chmod(0o755)
        upper.write(_host_files(image.resolve("/etc"), grants.network))
        upper.make_folders(map(image.resolve, source.settings.volumes))
        upper.make_folders(["/dev", "/proc", _PROCESSORS])
        if spec.volume:
            volume = folder / _VOLUME / Path(spec.volume).name
            in_image = source.root / spec.volume[1:]
            with root_at(machine.private_folder(volume.parent)) as own:
                own.make_folders([volume.name])
                if not in_image.is_symlink() and in_image.is_dir():
                    own.write(image.read(spec.volume))
            upper.make_folders([spec.volume])
            mounts.append(Mount(str(volume), spec.volume, writable=True))
        for mount in grants.mounts:
            target = image.resolve(mount.target)
            if Path(mount.source).is_file():
                upper.write([file_entry(target, b"")])
            else:
                upper.make_folders([target])
            mounts.append(Mount(mount.source, target, mount.writable))
    return Layout(folder, [source.root, *source.overlays], mounts, grants.network, spec.installs)


def _host_files(etc: str, network: bool) -> Iterator[Entry]:
    yield file_entry(f"{etc}/hostname", f"{HOST_NAME}\n".encode())
    for file in map(Path, ("/etc/hosts", "/etc/resolv.conf")):
        text = file.read_bytes() if network and file.exists() else b""
        yield file_entry(f"{etc}/{file.name}", text)


def _exports(assignments: Iterable[str]) -> str:
    """The runtime itself must not see the image's variables, such as LD_PRELOAD."""
    return shlex.join(["export", *filter(_ASSIGNMENT.fullmatch, assignments)])
