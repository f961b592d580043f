"""Images that a container's changes made: an overlay folder on another image, on this host only."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from repro import machine
from repro.engine.daemonless.names import Names

_PREFIX = "overlay:"


class Overlay(msgspec.Struct):
    base: str  # an image in the store
    stack: list[str]  # the overlays on it, ending with this one
    labels: dict[str, str]
    size: int  # of all in the stack
    links: list[bytes]  # likewise


class Overlays:
    def __init__(self, folder: Path) -> None:
        self._folder = machine.private_folder(folder / "overlays")
        self.names = Names(folder / "names")

    def ids(self) -> list[str]:
        return [_PREFIX + folder.name for folder in sorted(self._folder.glob("[!.]*"))]

    def get(self, reference: str) -> Overlay | None:
        image = reference if reference.startswith(_PREFIX) else self.names.get(reference)
        if image and image.removeprefix(_PREFIX).isalnum():
            with suppress(FileNotFoundError):
                text = (self._folder_of(image) / "image.json").read_bytes()
                return msgspec.json.decode(text, type=Overlay)
        return None

    def files_of(self, image: str) -> Path:
        return self._folder_of(image) / "files"

    def add(self, below: Overlay, label: str, fill: Callable[[Path], object]) -> str:
        """`fill` makes the folder of its files."""
        image, (key, _, value) = _PREFIX + os.urandom(12).hex(), label.partition("=")
        with machine.partial_folder(self._folder) as folder:
            fill(folder / "files")
            stack, labels = [*below.stack, image], below.labels | {key: value}
            size, links = _survey(folder / "files")
            overlay = Overlay(below.base, stack, labels, below.size + size, below.links + links)
            (folder / "image.json").write_bytes(msgspec.json.encode(overlay))
            machine.sync_folder(folder)
            folder.rename(self._folder_of(image))
        return image

    def remove(self, image: str) -> bool:
        """False if another lies on it."""
        others = (self.get(each) for each in self.ids() if each != image)
        if any(image in other.stack for other in others if other):
            return False
        machine.remove_folder(self._folder_of(image))
        return True

    def remove_all_on(self, base: str) -> None:
        for image in self.ids():
            if (overlay := self.get(image)) and overlay.base == base:
                machine.remove_folder(self._folder_of(image))

    def remove_abandoned(self) -> int:
        return machine.remove_abandoned(self._folder)

    def _folder_of(self, image: str) -> Path:
        return self._folder / image.removeprefix(_PREFIX)


def _survey(folder: Path) -> tuple[int, list[bytes]]:
    """The size of its files, and the paths of its links in the container."""
    size, links, top = 0, [], bytes(folder)
    ahead = [top]
    while ahead:
        with suppress(PermissionError), os.scandir(ahead.pop()) as entries:
            for entry in entries:
                if entry.is_symlink():
                    links.append(entry.path.removeprefix(top))
                elif entry.is_dir():
                    ahead.append(entry.path)
                else:
                    size += entry.stat().st_size
    return size, links
