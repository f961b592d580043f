"""What we need from a program that starts containers."""

import resource
import subprocess
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from repro.errors import EngineError
from repro.model import Mount

CAPABILITIES_TO_INSTALL = ("CAP_DAC_OVERRIDE", "CAP_FOWNER")
_MASKED = "kcore keys latency_stats sched_debug timer_list timer_stats"
# Until its namespace is made, a container's processes count together with the user's others.
_MAX_PROCESSES_OF_THE_USER = 16384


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


def masked_files() -> list[str]:
    """What Docker hides of /proc."""
    return [path for name in _MASKED.split() if Path(path := f"/proc/{name}").exists()]


def try_out(*command: str | Path) -> None:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise EngineError(
            done.stderr.strip().rpartition("\n")[2] or f"it exited with {done.returncode}"
        )


def linked_layers(layout: Layout) -> list[str]:
    """Short names for the layers, highest first, and a folder `root` to mount them on."""
    (layout.folder / "root").mkdir(exist_ok=True)
    for number, layer in enumerate(layout.layers):
        with suppress(FileExistsError):
            (layout.folder / str(number)).symlink_to(layer)
    return list(map(str, reversed(range(len(layout.layers)))))


def process_limit(most: int = _MAX_PROCESSES_OF_THE_USER) -> int:
    hard = resource.getrlimit(resource.RLIMIT_NPROC)[1]
    return most if hard == resource.RLIM_INFINITY else min(hard, most)


def limit_processes(process: int, most: int = _MAX_PROCESSES_OF_THE_USER) -> None:
    """For the process and all that it starts. The kernel does not hold root to this."""
    resource.prlimit(process, resource.RLIMIT_NPROC, (process_limit(most), process_limit(most)))
