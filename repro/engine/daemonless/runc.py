"""Starting containers with runc, on a host that allows it the namespaces that bubblewrap lacks."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from repro import machine
from repro.engine.daemonless import seccomp
from repro.engine.daemonless.runtime import (
    CAPABILITIES_TO_INSTALL,
    Layout,
    linked_layers,
    masked_files,
    process_limit,
    try_out,
)
from repro.engine.protocol import HOST_NAME
from repro.errors import EngineError

# It would copy the streams through pipes of its own, so they go as three more descriptors.
_PASSING = 'exec "$@" --preserve-fds 3 container 3<&0 4>&1 5>&2 </dev/null'
_TAKING = 'exec "$@" <&3 >&4 2>&5 3<&- 4>&- 5>&-'


class Runc:
    name = "runc"

    def __init__(self) -> None:
        if not (program := shutil.which("runc") or shutil.which("/usr/sbin/runc")):
            raise EngineError("runc is not on the PATH")
        if os.geteuid() == 0:
            raise EngineError("runc is only for an ordinary user", "Set REPRO_ENGINE=bubblewrap.")
        self._program = program

    def version(self) -> str:
        said = subprocess.run([self._program, "--version"], capture_output=True, text=True).stdout
        return said.partition("\n")[0].replace(" version", "")

    def check(self) -> None:
        with machine.scratch_folder() as folder:
            spec = _isolated(["/bin/sh", "-c", ""], network=False)
            host = _mount("bind", "/", "rbind") | {"source": "/"}
            mounts = [host, _mount("proc", "/proc"), _mount("tmpfs", "/dev")]
            spec |= {
                "root": {"path": str(machine.private_folder(folder / "root"))},
                "mounts": mounts,
            }
            try_out(*self._command(folder, spec), "container")

    @contextmanager
    def start(
        self, layout: Layout, command: Sequence[str], streams: Sequence[int], on_terminal: bool
    ) -> Iterator[subprocess.Popen[bytes]]:
        inside = command if on_terminal else ["/bin/sh", "-c", _TAKING, "sh", *command]
        run = self._command(layout.folder, _specification(layout, inside, on_terminal))
        with subprocess.Popen(
            [*run, "container"] if on_terminal else ["sh", "-c", _PASSING, "sh", *run],
            stdin=streams[0],
            stdout=streams[1],
            stderr=streams[2],
            start_new_session=not on_terminal,
        ) as process:
            try:
                yield process
            finally:
                if process.poll() is None:  # its container would outlive it
                    subprocess.run([*run[:3], "kill", "container", "KILL"], capture_output=True)
                    process.kill()

    def _command(self, folder: Path, spec: dict[str, Any]) -> list[str]:
        (folder / "config.json").write_text(json.dumps(spec))
        state, bundle = str(folder / "state"), str(folder)
        return [self._program, "--root", state, "run", "--no-new-keyring", "--bundle", bundle]


def _isolated(command: Sequence[str], network: bool) -> dict[str, Any]:
    namespaces = ["user", "mount", "pid", "ipc", "uts", "cgroup", *([] if network else ["network"])]
    limit = {"type": "RLIMIT_NPROC", "soft": process_limit(), "hard": process_limit()}
    return {
        "ociVersion": "1.0.2",
        "hostname": HOST_NAME,
        "process": {"args": command, "cwd": "/", "noNewPrivileges": True, "rlimits": [limit]},
        "linux": {
            "namespaces": [{"type": name} for name in namespaces],
            "uidMappings": [{"containerID": 0, "hostID": os.geteuid(), "size": 1}],
            "gidMappings": [{"containerID": 0, "hostID": os.getegid(), "size": 1}],
        },
    }


def _specification(layout: Layout, command: Sequence[str], on_terminal: bool) -> dict[str, Any]:
    spec = _isolated(command, layout.network)
    granted = CAPABILITIES_TO_INSTALL if layout.installs else ()
    capabilities = dict.fromkeys(("bounding", "effective", "permitted"), granted)
    spec["process"] |= {"capabilities": capabilities, "terminal": on_terminal}
    rules = (*seccomp.REFUSALS, *seccomp.pretences(layout.installs))
    spec["linux"] |= {"seccomp": seccomp.profile(rules), "maskedPaths": masked_files()}
    folder = layout.folder
    lower = ":".join(f"{folder}/{name}" for name in linked_layers(layout))
    overlay = (f"lowerdir={lower}", f"upperdir={folder}/upper", f"workdir={folder}/work")
    mounts = [
        _mount("overlay", "/", "userxattr", *overlay),
        _mount("proc", "/proc"),
        _mount("tmpfs", "/dev", "nosuid", "mode=755"),
        _mount("devpts", "/dev/pts", "nosuid", "newinstance", "ptmxmode=0666"),
    ]
    for each in layout.mounts:
        options = ("rbind", "rnosuid", "rnodev", *([] if each.writable else ["rro"]))
        mounts.append(_mount("bind", each.target, *options) | {"source": each.source})
    return spec | {"root": {"path": "root"}, "mounts": mounts}


def _mount(kind: str, target: str, *options: str) -> dict[str, object]:
    return {"type": kind, "source": kind, "destination": target, "options": options}
