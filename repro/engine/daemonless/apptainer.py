"""Starting containers with Apptainer, as an ordinary user."""

import ctypes
import json
import os
import shutil
import signal
import struct
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from repro.engine.daemonless import seccomp
from repro.engine.daemonless.runtime import (
    CAPABILITIES_TO_INSTALL,
    Layout,
    limit_processes,
    linked_layers,
    masked_files,
    try_out,
)
from repro.engine.protocol import HOST_NAME
from repro.errors import EngineError

# It sets variables of its own, and leaves the container in the process group of its starter.
_FIRST_STEPS = """
set -f
for word in $(export -p); do case $word in PATH=*) ;; [A-Z]*=*) unset "${word%%=*}" ;; esac; done
[ -t 0 ] || ! command -v setsid >/dev/null || exec setsid "$@"
exec "$@"
"""
# As its --fakeroot does without /etc/subuid. With that file, we could not delete a run's files.
_AS_ROOT = ("unshare", "--user", "--map-root-user", "--mount")
# Its own overlay lacks `userxattr`, without which a run cannot remove a folder of the image.
_MOUNT = 'mount -n -t overlay -o "userxattr,lowerdir=$0,upperdir=upper,workdir=work" overlay root'
_SET_PDEATHSIG, _SET_SECCOMP, _SET_NO_NEW_PRIVS, _FILTER_MODE = 1, 22, 38, 2
_INSTRUCTION_SIZE = 8


class Apptainer:
    name = "apptainer"

    def __init__(self) -> None:
        if not (program := shutil.which("apptainer")):
            raise EngineError("Apptainer is not on the PATH", "Install it, or load its module.")
        if os.geteuid() == 0:
            raise EngineError(
                "Apptainer would let root's containers change the host's devices and kernel",
                "Run repro as an ordinary user, or set REPRO_ENGINE=bubblewrap.",
            )
        self._program = program

    def version(self) -> str:
        said = subprocess.run([self._program, "--version"], capture_output=True, text=True).stdout
        return f"Apptainer {said.strip().removeprefix('apptainer version ')}"

    def check(self) -> None:
        try_out(*_AS_ROOT, "true")

    @contextmanager
    def start(
        self, layout: Layout, command: Sequence[str], streams: Sequence[int], on_terminal: bool
    ) -> Iterator[subprocess.Popen[bytes]]:
        folder = str(layout.folder)
        (layout.folder / "seccomp.json").write_text(json.dumps(seccomp.profile(seccomp.REFUSALS)))
        inside = ["/bin/sh", "-c", _FIRST_STEPS, "sh", *command]
        lower = ":".join(linked_layers(layout))
        apptainer = [self._program, "--silent", "exec", *_options(layout), "./root", *inside]
        with subprocess.Popen(
            [*_AS_ROOT, "sh", "-c", f'{_MOUNT} && exec "$@"', lower, *apptainer],
            stdin=streams[0],
            stdout=streams[1],
            stderr=streams[2],
            cwd=folder,
            # None of the user's APPTAINER_BIND and the like, and nothing written to their home.
            env={"PATH": os.environ["PATH"], "HOME": folder, "APPTAINER_CONFIGDIR": folder},
            start_new_session=not on_terminal,
            preexec_fn=_restricting(seccomp.compiled(seccomp.pretences(layout.installs))),
        ) as process:
            try:
                yield process
            finally:
                process.kill()


def _options(layout: Layout) -> Iterator[str]:
    yield from (
        "--writable",
        "--containall",
        "--no-init",
        "--no-eval",
        "--hostname",
        HOST_NAME,
        "--pwd",
        "/",
    )
    yield from ("--no-mount", "tmp,home,cwd,hostfs,bind-paths,sys")
    yield from ("--no-privs", "--security", "seccomp:seccomp.json")
    if layout.installs:
        yield from ("--add-caps", ",".join(CAPABILITIES_TO_INSTALL))
    if not layout.network:
        yield from ("--net", "--network", "none", "--dns", "127.0.0.1")
    yield from ("--bind", ",".join(["/dev/full", *(f"/dev/null:{p}:ro" for p in masked_files())]))
    for mount in layout.mounts:
        fields = ["type=bind", f"source={mount.source}", f"destination={mount.target}"]
        quoted = ('"{}"'.format(field.replace('"', '""')) for field in fields)  # as in CSV
        yield from ("--mount", ",".join([*quoted, *([] if mount.writable else ["ro"])]))


def _restricting(bpf: bytes) -> Callable[[], None]:
    """What to do before Apptainer starts. Its own filter can answer only EPERM."""
    prctl, instructions = ctypes.CDLL(None).prctl, ctypes.create_string_buffer(bpf)
    prctl.argtypes = [ctypes.c_int, ctypes.c_ulong, ctypes.c_char_p, ctypes.c_ulong, ctypes.c_ulong]

    def restrict() -> None:
        program = struct.pack("HP", len(bpf) // _INSTRUCTION_SIZE, ctypes.addressof(instructions))
        limit_processes(0)
        for option, value, pointer in (
            (_SET_PDEATHSIG, signal.SIGKILL, None),
            (_SET_NO_NEW_PRIVS, 1, None),
            (_SET_SECCOMP, _FILTER_MODE, program),
        ):
            if prctl(option, value, pointer, 0, 0):
                raise OSError("prctl failed")

    return restrict
