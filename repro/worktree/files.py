"""Files in memory, written into a scratch folder and read back from one."""

import os
from collections.abc import Mapping
from pathlib import Path

from repro.model import File


def write_files(files: Mapping[str, File | None], folder: Path) -> None:
    """Into a new folder. Links come last, so that nothing is written through one."""
    present = {folder / path: file for path, file in files.items() if file}
    for parent in {folder, *(path.parent for path in present)}:
        parent.mkdir(parents=True, exist_ok=True)
    for path, file in sorted(present.items(), key=lambda item: item[1].is_link):
        if file.is_link:
            path.symlink_to(os.fsdecode(file.data))
        else:
            path.write_bytes(file.data)
            path.chmod(0o755 if file.executable else 0o644)


def read_files(folder: Path) -> dict[str, File]:
    files = {}
    for parent, folders, names in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *names)):
            name = path.relative_to(folder).as_posix()
            if path.is_symlink():
                files[name] = File(bytes(path.readlink()), is_link=True)
            elif path.is_file():
                files[name] = File(path.read_bytes(), bool(path.stat().st_mode & 0o100))
    return files
