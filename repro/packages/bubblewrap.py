"""conda-forge's bubblewrap, for a host whose own is missing or too old."""

import os
from pathlib import Path

from repro import machine
from repro.errors import EngineError
from repro.observer import Observer
from repro.packages.lock import Package

# For each kind of processor: the packages, and the one file of each, with its name here.
_PINNED = {
    "x86_64": {
        Package(
            "bubblewrap",
            "0.11.1",
            "linux-64/bubblewrap-0.11.1-h008f793_0.conda",
            "63cba44b69dc6c5685d393b9a9354c775519f9dc5cbf3429e1c5a31350479133",
        ): ("bin/bwrap", "bin/bwrap"),
        Package(
            "libcap",
            "2.77",
            "linux-64/libcap-2.77-hd0affe5_1.conda",
            "37c41b1024d0c75da76822e3c079aabaf121618a32fe05e53a897b35a88008fc",
        ): ("lib/libcap.so.2.77", "lib/libcap.so.2"),
    }
}


def download(observer: Observer) -> Path:
    """The program, which is downloaded once and checked by hash."""
    if not (packages := _PINNED.get(processor := os.uname().machine)):
        raise EngineError(
            f"there is no bubblewrap 0.11 or later on the PATH, nor a download for {processor}"
        )
    folder = machine.cache_folder("programs") / machine.key_of(list(packages))[:16]
    if not (folder / "bin/bwrap").exists():
        from repro.packages import conda, downloads  # their libraries are slow to import

        downloads.fetch(dict.fromkeys(packages, conda.locate), observer)
        for package, (packed, path) in reversed(packages.items()):
            machine.private_folder((folder / path).parent)
            with machine.atomic_write(folder / path) as file:
                for entry in conda.members(package):
                    file.writelines(entry.content if entry.path == packed else ())
                os.fchmod(file.fileno(), 0o755)
    return folder / "bin/bwrap"
