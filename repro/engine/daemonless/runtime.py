"""What we need from a program that starts containers."""

import resource
import subprocess
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol

from repro.errors import EngineError
from repro.model import Mount

CAPABILITIES_TO_INSTALL = ("CAP_DAC_OVERRIDE", "CAP_FOWNER")
_MAX_PROCESSES = 16384  # the kernel counts the user's other processes too


class Layout(NamedTuple):
    """A container's files, and what it may do."""

    folder: Path  # its own, with the overlay's `upper` and `work`
    layers: Sequence[Path]  # the unpacked image, and then the overlays on it
    mounts: Sequence[Mount]
    network: bool
    installs: bool


class Runtime(Protocol):
    name: str

    def version(self) -> str:
        """Such as `bubblewrap 0.11.1`."""

    def check(self) -> None:
        """Raise `EngineError` if this host does not let it start containers."""

    def start(
        self, layout: Layout, command: Sequence[str], streams: Sequence[int], on_terminal: bool
    ) -> AbstractContextManager[subprocess.Popen[bytes]]:
        """Run the command as process 1, with those descriptors as stdin, stdout and stderr.

        The process ends with the container, and killing it kills the container. Only on a terminal
        does the container stay in our session.
        """


def try_out(*command: str | Path) -> None:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise EngineError(done.stderr.strip())


def limit_processes(process: int) -> None:
    """For the process and all that it starts. The kernel does not hold root to this."""
    hard = resource.getrlimit(resource.RLIMIT_NPROC)[1]
    limit = _MAX_PROCESSES if hard == resource.RLIM_INFINITY else min(hard, _MAX_PROCESSES)
    resource.prlimit(process, resource.RLIMIT_NPROC, (limit, limit))
