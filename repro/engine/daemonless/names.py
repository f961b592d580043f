"""The names of images, each in a file of its own."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from repro import machine
from repro.engine.images import split_reference


class Names:
    def __init__(self, folder: Path) -> None:
        self._folder = machine.private_folder(folder)

    def get(self, name: str) -> str | None:
        with suppress(FileNotFoundError):
            return self._file(name).read_text().partition(" ")[0]
        return None

    def set(self, name: str, image: str) -> None:
        with machine.atomic_write(self._file(name)) as file:
            file.write(f"{image} {full_name(name)}".encode())

    def remove(self, name: str) -> None:
        self._file(name).unlink(missing_ok=True)

    def of(self, image: str) -> list[str]:
        return sorted(name for each, name in self.all() if each == image)

    def all(self) -> Iterator[tuple[str, str]]:
        """Each name, after the id of its image."""
        for file in self._folder.glob("[!.]*"):
            with suppress(FileNotFoundError):
                image, _, name = file.read_text().partition(" ")
                yield image, name

    def _file(self, name: str) -> Path:
        return self._folder / machine.key_of(full_name(name))


def full_name(reference: str) -> str:
    """With its registry and tag: `debian` is `docker.io/library/debian:latest`."""
    repository, tag = split_reference(reference)
    if "@" in reference:
        repository = split_reference(repository)[0]
    first, has_folder, _ = repository.partition("/")
    if not (has_folder and ("." in first or ":" in first or first == "localhost")):
        repository = f"docker.io/{repository}"
    if repository.startswith("docker.io/") and repository.count("/") == 1:
        repository = repository.replace("/", "/library/")
    return f"{repository}{'@' if '@' in reference else ':'}{tag}"
