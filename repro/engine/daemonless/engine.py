"""The `Engine` protocol on folders and a runtime."""

import hashlib
import json
import os
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec.structs import replace

from repro import machine
from repro.archive import chunks_of
from repro.engine.daemonless import containers
from repro.engine.daemonless.containers import reporting
from repro.engine.daemonless.overlays import Overlay, Overlays
from repro.engine.daemonless.runtime import Runtime
from repro.engine.daemonless.store import ImageStore
from repro.engine.protocol import (
    BuildSpec,
    Container,
    ContainerSpec,
    ListedImage,
    LocalImage,
    Progress,
)
from repro.errors import EngineError, ImageError

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


class DaemonlessEngine(ExitStack):
    """Its containers, and the overlays that they leave, need a disk of this host."""

    has_daemon, is_local = False, True

    def __init__(self, runtime: Runtime, store: Path, chosen_because: str = "") -> None:
        super().__init__()
        self.address, self.chosen_because = str(store), chosen_because
        self.store = ImageStore(store)
        self._runtime = runtime
        local = machine.cache_folder("containers")
        if not machine.is_on_a_local_disk(local):
            machine.remove_abandoned(Path(tempfile.gettempdir()))
            local = self.enter_context(machine.partial_folder(Path(tempfile.gettempdir())))
            local.chmod(0o700)
        self._containers = local
        self.callback(machine.remove_abandoned, local)
        self._overlays = Overlays(local / machine.key_of(bytes(store))[:16])
        self._roots: dict[str, tuple[Path, ExitStack]] = {}
        self._unpacking = threading.Lock()

    def version(self) -> str:
        return self._runtime.version()

    def platform(self) -> str:
        return f"linux/{_ARCHITECTURES.get(os.uname().machine, os.uname().machine)}"

    @contextmanager
    def container(self, spec: ContainerSpec) -> Iterator[Container]:
        if (image := self._find(spec.image)) is None:
            raise EngineError(f"the image {spec.image} is no longer in {self.address}")
        overlays = [self._overlays.files_of(each) for each in image.stack]
        settings = self.store.settings(image.base)
        links = list(map(os.fsdecode, image.links))
        source = containers.Source(self.unpack(image.base), overlays, links, settings)

        def commit(name: str, label: str, fill: Callable[[Path], object]) -> None:
            self._overlays.names.set(name, self._overlays.add(image, label, fill))

        with containers.running(self._runtime, spec, source, self._containers, commit) as container:
            yield container

    def unpack(self, image: str) -> Path:
        """The files of an image in the store, which stay until this engine is closed."""
        with self._unpacking, reporting("unpack an image"):
            if image not in self._roots:
                held = self.enter_context(ExitStack())
                self._roots[image] = held.enter_context(self.store.unpacked(image)), held
            return self._roots[image][0]

    def remove_abandoned_containers(self) -> int:
        self.store.remove_abandoned()
        self._overlays.remove_abandoned()
        return machine.remove_abandoned(self._containers)

    def inspect_image(self, reference: str, platform: str | None = None) -> LocalImage | None:
        if (image := self._find(reference)) is None:
            return None
        base = self.store.describe(image.base)
        if not image.stack:
            return base
        identity = machine.key_of(base.identity, image.stack)
        labels, size = base.labels | image.labels, base.size + image.size
        return replace(
            base,
            id=image.stack[-1],
            identity=identity,
            labels=labels,
            size=size,
            claimed_digests=(),
        )

    def list_images(self, label: str | None = None) -> list[ListedImage]:
        names = [*self.store.names.all(), *self._overlays.names.all()]
        listed = []
        for image in filter(None, map(self.inspect_image, self.store.ids() + self._overlays.ids())):
            if label is None or label in image.labels:
                tags = sorted(name for each, name in names if each == image.id and "@" not in name)
                used = self.store.last_use(image.id)
                listed.append(ListedImage(image.id, tags, image.labels, image.size, used))
        return listed

    def tag_image(self, image: LocalImage, name: str) -> None:
        (self._overlays if self._overlays.get(image.id) else self.store).names.set(name, image.id)

    def remove_image(self, reference: str) -> bool:
        if (found := self._find(reference)) is None:
            return False
        place = self._overlays if found.stack else self.store
        image = found.stack[-1] if found.stack else found.base
        names = place.names.of(image)
        if reference != image and len(names) > 1:
            place.names.remove(reference)
            return True
        if held := self._roots.pop(image, None):
            held[1].close()
        if not place.remove(image):
            return False
        for name in names:
            place.names.remove(name)
        if not found.stack:
            self._overlays.remove_all_on(image)
        return True

    def save_image(self, image: LocalImage) -> Iterator[bytes]:
        return self.store.save(image.id)

    def load_image(self, tar: Iterable[bytes]) -> None:
        self.store.load(tar)

    def import_image(self, root_tar: Path, name: str) -> None:
        with root_tar.open("rb") as tar:
            layers = [f"sha256:{hashlib.file_digest(tar, 'sha256').hexdigest()}"]
            system, architecture = self.platform().split("/")
            rootfs = {"type": "layers", "diff_ids": layers}
            settings = {"os": system, "architecture": architecture, "rootfs": rootfs}
            tar.seek(0)
            self.store.add(json.dumps(settings).encode(), [chunks_of(tar)], name)

    def pull_image(self, reference: str, platform: str | None, progress: Progress) -> None:
        from repro.engine.daemonless import registry  # its libraries are slow to import

        registry.pull(self.store, reference, platform or self.platform(), progress)

    def push_image(self, image: LocalImage, name: str, progress: Progress) -> None:
        from repro.engine.daemonless import registry

        self.tag_image(image, name)
        registry.push(self.store, image.id, name, progress)

    def has_only_classic_builder(self) -> bool:
        raise self._no_builder()

    def build_image(self, spec: BuildSpec, progress: Progress) -> None:
        raise self._no_builder()

    def _no_builder(self) -> ImageError:
        return ImageError(
            f"{self._runtime.name} cannot build a Dockerfile, or add packages that get no lock",
            "Build the image on Docker or Podman, and bring it by `repro image push` or in a pack.",
            "Or list what it needs under [packages], on a built-in image.",
        )

    def _find(self, reference: str) -> Overlay | None:
        """An image of the store counts as one with no overlays."""
        overlay = self._overlays.get(reference)
        base = self.store.find(overlay.base if overlay else reference)
        return (overlay or Overlay(base, [], {}, 0, [])) if base else None
