"""What `repro` needs from a container engine.

A method raises `EngineError` if the engine fails, and `ImageError` if an image or a registry does.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol

from repro.archive import Entry
from repro.model import Frozen, Grants, Image

HOST_NAME = "repro"
MAX_PROCESSES = 4096
STDOUT, STDERR = 1, 2

Progress = Callable[[str], None]  # gets the output of a long step as it comes


class LocalImage(Frozen, frozen=True):
    """An image as one engine holds it."""

    id: str
    identity: str
    platform: str
    size: int
    labels: dict[str, str]
    claimed_digests: tuple[str, ...]  # unchecked: engines invent some for images never pushed
    has_volumes: bool

    def named(self, name: str) -> Image:
        return Image(name, self.id, self.identity, self.platform)


class ListedImage(NamedTuple):
    """An entry in an engine's list of images."""

    id: str
    names: list[str]
    labels: dict[str, str]
    size: int  # on disk, which can be more than `LocalImage.size`
    created: float


class BuildSpec(NamedTuple):
    name: str
    context: Path | bytes  # a folder or a tar
    dockerfile: str = "Dockerfile"
    text: bytes = b""  # of the Dockerfile, in place of the folder's
    target: str | None = None
    arguments: Mapping[str, str] = {}
    no_cache: bool = False


class ContainerSpec(NamedTuple):
    image: str
    platform: str
    entrypoint: Sequence[str]
    volume: str | None = None  # a folder that is quick to write to, and that `commit` leaves out
    memory: int | None = None
    grants: Grants = Grants()
    installs: bool = False  # root may change owners and users, as a package manager must


class Changes(NamedTuple):
    """What a search for written files, and for links, has to look at in a folder."""

    paths: list[str]  # every file that the container wrote is at or under one of these
    links: list[str]  # all others


class Container(Protocol):
    """A running container. Its entrypoint's stdin closes when this process ends, even if killed."""

    copies_quickly: bool  # whether `copy_in` is quicker than a `tar` in the container

    def send(self, data: bytes) -> None:
        """Write to the entrypoint's stdin."""

    def receive(self, timeout: float | None) -> list[tuple[int, bytes]] | None:
        """New output, as (STDOUT or STDERR, data). Empty after a timeout, None at the end."""

    def copy_in(self, entries: Iterable[Entry]) -> None:
        """Their paths start at the root."""

    def copy_out(self, path: str) -> Generator[bytes, None, None]:
        """A tar of a file or folder. Read or close it before using the container again."""

    def changes_in(self, folder: str) -> Changes | None:
        """None if the engine cannot tell more quickly than a search of the folder."""

    def interact(self, command: Sequence[str], folder: str, env: Mapping[str, str]) -> int:
        """Run a command on this process's stdin and stdout, and return its exit status.

        That is the last use of the container.
        """

    def commit(self, name: str, label: str, *, is_last_use: bool = False) -> None:
        """Save its files as a new image. The label is `NAME=VALUE`."""

    def ran_out_of_memory(self) -> bool:
        """Wait until it has stopped, and say whether it was killed for its use of memory."""


class Engine(Protocol):
    """Runs containers and stores images. It may be used from any thread."""

    address: str  # for messages
    chosen_because: str  # empty if it was set, or is the usual one
    has_daemon: bool
    is_local: bool  # whether its containers use this machine's cores

    def version(self) -> str:
        """Such as `Docker 26.1.5`."""

    def platform(self) -> str:
        """The one that it runs without emulation, such as `linux/amd64`."""

    def container(self, spec: ContainerSpec) -> AbstractContextManager[Container]:
        """Start a container, and remove it afterwards, also after an error or Ctrl-C.

        It runs as root with no capabilities, and with no network or host files unless granted.
        """

    def remove_abandoned_containers(self) -> int:
        """Remove those of `repro` processes that have ended, and count them."""

    def inspect_image(self, reference: str, platform: str | None = None) -> LocalImage | None:
        """Of an image with several variants: that platform's if it is there, else the engine's."""

    def list_images(self, label: str | None = None) -> list[ListedImage]: ...

    def tag_image(self, image: LocalImage, name: str) -> None:
        """Give the image that `REPOSITORY:TAG`, which another may have had."""

    def remove_image(self, reference: str) -> bool:
        """Remove a name, and the image if that was its last. False if it is in use or gone."""

    def save_image(self, image: LocalImage) -> Iterator[bytes]:
        """A tar in the format of `docker save`, with no name in it."""

    def load_image(self, tar: Iterable[bytes]) -> None: ...

    def import_image(self, root_tar: Path, name: str) -> None:
        """Make an image from a tar of a root file system."""

    def pull_image(self, reference: str, platform: str | None, progress: Progress) -> None: ...

    def push_image(self, image: LocalImage, name: str, progress: Progress) -> None:
        """Give the image that `REPOSITORY:TAG`, and upload it."""

    def has_only_classic_builder(self) -> bool:
        """That builder has no mounts and no TARGETARCH, and skips heredocs without a word."""

    def build_image(self, spec: BuildSpec, progress: Progress) -> None:
        """The images that the Dockerfile names must be on the engine."""
