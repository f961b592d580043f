"""Starting containers with bubblewrap."""

import os
import re
import shutil
import stat
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from repro import machine
from repro.engine.daemonless import seccomp
from repro.engine.daemonless.runtime import (
    CAPABILITIES_TO_INSTALL,
    Layout,
    limit_processes,
    masked_files,
    try_out,
)
from repro.engine.protocol import HOST_NAME, MAX_PROCESSES
from repro.errors import EngineError

_FIRST_WITH_OVERLAYS = (0, 11)
_NAMESPACES = ("--unshare-all", "--unshare-user", "--disable-userns")
_DEVICES = {"null": 3, "zero": 5, "full": 7, "random": 8, "urandom": 9}  # their minor numbers
_PIDS_HIERARCHIES = ("/sys/fs/cgroup/pids", "/sys/fs/cgroup")  # of cgroup v1 and v2


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self, download: Callable[[], Path]) -> None:
        """`download` gives another bwrap, if the host's will not do."""
        hosts = shutil.which("bwrap")
        self._program = Path(hosts) if hosts and _has_overlays(Path(hosts)) else download()

    def version(self) -> str:
        return _version(self._program)

    def check(self) -> None:
        seccomp.compiled(seccomp.pretences(installs=False))
        overlay = ("--overlay-src", machine.cache_folder("empty"), "--tmp-overlay", "/dev/shm")
        host = ("--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev")
        with _cgroup():
            try_out(self._program, *_NAMESPACES, *host, *overlay, "/bin/sh", "-c", "")

    @contextmanager
    def start(
        self, layout: Layout, command: Sequence[str], streams: Sequence[int], on_terminal: bool
    ) -> Iterator[subprocess.Popen[bytes]]:
        rules = (*seccomp.REFUSALS, *seccomp.pretences(layout.installs))
        (program := layout.folder / "seccomp").write_bytes(seccomp.compiled(rules))
        with ExitStack() as stack:
            cgroup = stack.enter_context(_cgroup())
            reading, writing = os.pipe()
            # It forks only after it has read all of `--args`, and by then its limits are set.
            with os.fdopen(writing, "wb"), os.fdopen(reading), program.open("rb") as bpf:
                options = [
                    *_options(layout),
                    "--seccomp",
                    str(bpf.fileno()),
                    "--args",
                    str(reading),
                ]
                process = subprocess.Popen(
                    [
                        self._program,
                        *options,
                        *([] if on_terminal else ["--new-session"]),
                        *command,
                    ],
                    stdin=streams[0],
                    stdout=streams[1],
                    stderr=streams[2],
                    env={},
                    pass_fds=[reading, bpf.fileno()],
                    start_new_session=not on_terminal,
                )
                stack.enter_context(process)
                stack.callback(process.kill)
                limit_processes(process.pid)
                if cgroup:
                    (cgroup / "cgroup.procs").write_text(str(process.pid))
            yield process


def _options(layout: Layout) -> Iterator[str | Path]:
    yield from (*_NAMESPACES, "--die-with-parent")
    yield from ("--as-pid-1", "--uid", "0", "--gid", "0", "--hostname", HOST_NAME, "--chdir", "/")
    yield from ("--cap-drop", "ALL")
    for capability in CAPABILITIES_TO_INSTALL if layout.installs else ():
        yield from ("--cap-add", capability)
    if layout.network:
        yield "--share-net"
    for lower in layout.layers:
        yield from ("--overlay-src", lower)
    yield from ("--overlay", layout.folder / "upper", layout.folder / "work", "/")
    yield from ("--proc", "/proc", "--dev", "/dev")
    if os.geteuid() == 0:  # who owns the host's devices, and could change their modes
        for name, minor in _DEVICES.items():
            (device := layout.folder / name).unlink(missing_ok=True)
            os.mknod(device, stat.S_IFCHR, os.makedev(1, minor))
            device.chmod(0o666)
            yield from ("--dev-bind", device, f"/dev/{name}")
        yield from ("--ro-bind", "/dev/null", "/dev/tty")
    for path in masked_files():
        yield from ("--ro-bind", "/dev/null", path)
    if os.geteuid() == 0:  # who needs no capability to write to /proc/sys
        yield from ("--remount-ro", "/proc")
    for mount in layout.mounts:
        yield from ("--bind" if mount.writable else "--ro-bind", mount.source, mount.target)


@contextmanager
def _cgroup() -> Iterator[Path | None]:
    """Only a cgroup can limit root's processes. Other users need none."""
    if os.geteuid():
        yield None
        return
    hierarchy = next(filter(Path.is_dir, map(Path, _PIDS_HIERARCHIES)), Path("/sys/fs/cgroup"))
    group = hierarchy / f"repro-{machine.owner()}+{os.urandom(6).hex()}"
    try:
        try:
            group.mkdir()
            (group / "pids.max").write_text(str(MAX_PROCESSES))
        except OSError as error:
            raise EngineError(
                f"root's processes cannot be limited without a cgroup in {hierarchy}: "
                f"{error.strerror}",
                "Run repro as an ordinary user.",
            ) from None
        yield group
    finally:
        for each in hierarchy.glob("repro-*+*"):  # and those of processes that were killed
            if each == group or machine.has_ended(each.name[len("repro-") :].partition("+")[0]):
                with suppress(OSError):
                    each.rmdir()


def _has_overlays(program: Path) -> bool:
    """A set-uid bwrap refuses them."""
    numbers = tuple(map(int, re.findall(r"\d+", _version(program))))
    return numbers >= _FIRST_WITH_OVERLAYS and not program.stat().st_mode & stat.S_ISUID


def _version(program: Path) -> str:
    def ask() -> str:
        return subprocess.run([program, "--version"], capture_output=True, text=True).stdout.strip()

    return machine.cached(machine.key_of(bytes(program), program.stat().st_ctime_ns), str, ask)
