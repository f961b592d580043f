"""The `Engine` protocol on the Docker API."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any

from docker.errors import APIError

from repro.archive import TAR_END
from repro.engine.docker_api import builder, containers
from repro.engine.docker_api.client import Client, root_cause
from repro.engine.docker_api.variants import Variants, platform_of
from repro.engine.images import identity_of
from repro.engine.protocol import (
    BuildSpec,
    Container,
    ContainerSpec,
    ListedImage,
    LocalImage,
    Progress,
)
from repro.errors import EngineError, ImageError

_Event = dict[str, Any]


class DockerEngine:
    chosen_because, has_daemon = "", True

    def __init__(self, client: Client) -> None:
        self.address = client.address
        self.is_local = client.address.startswith("unix:")
        self.api = client.api
        self._client = client
        self._variants = Variants(client)

    def version(self) -> str:
        return f"{'Podman' if self._client.is_podman else 'Docker'} {self._client.about['Version']}"

    def platform(self) -> str:
        return self._client.platform

    def container(self, spec: ContainerSpec) -> AbstractContextManager[Container]:
        variant = self._variants.for_create(spec.image, spec.platform)
        return containers.running(self._client, spec, variant)

    def remove_abandoned_containers(self) -> int:
        return containers.remove_abandoned(self._client)

    def inspect_image(self, reference: str, platform: str | None = None) -> LocalImage | None:
        with self._client.trying_to(f"look up the image {reference}"):
            image = self._variants.inspect(reference, platform)
        if image is None:
            return None
        config, layers = image.get("Config") or {}, image["RootFS"].get("Layers") or []
        return LocalImage(
            id=image["Id"],
            identity=identity_of(image["Os"], image["Architecture"], layers, config),
            platform=platform_of(image),
            size=image["Size"],
            labels=config.get("Labels") or {},
            claimed_digests=tuple(sorted(image.get("RepoDigests") or ())),
            has_volumes=bool(config.get("Volumes")),
        )

    def list_images(self, label: str | None = None) -> list[ListedImage]:
        with self._client.trying_to("list its images"):
            listed = self.api.images(filters={"label": label} if label else None)
        return [
            ListedImage(
                id=image["Id"],
                names=[name for name in image.get("RepoTags") or () if "<none>" not in name],
                labels=image.get("Labels") or {},
                size=image["Size"],
                created=image["Created"],
            )
            for image in listed
        ]

    def tag_image(self, image: LocalImage, name: str) -> None:
        repository, _, tag = name.rpartition(":")
        with self._client.trying_to(f"name an image {name}"):
            self.api.tag(image.id, repository, tag)

    def remove_image(self, reference: str) -> bool:
        with self._client.trying_to(f"remove the image {reference}"):
            try:
                # Keep untagged parents: one may be an older build that records still need.
                self.api.remove_image(reference, noprune=True)
            except APIError as error:
                if error.status_code in (404, 409):
                    return False
                raise
        return True

    def save_image(self, image: LocalImage) -> Iterator[bytes]:
        end = b""
        route, variant = f"images/{image.id}/get", self._variants.for_save(image.id, image.platform)
        with closing(self._client.download("save an image", route, platform=variant)) as tar:
            for chunk in tar:
                end = (end + chunk[-len(TAR_END) :])[-len(TAR_END) :]
                yield chunk
        if end != TAR_END:  # after "200 OK", Docker can only append its error to the body
            raise EngineError(
                f"the engine at {self.address} stopped partway through saving an image",
                "Check that its disk is not full, and try again.",
            )

    def load_image(self, tar: Iterable[bytes]) -> None:
        with self._client.trying_to("load an image"):
            list(_checked(self.api.load_image(iter(tar), quiet=True), "load the saved image"))

    def import_image(self, root_tar: Path, name: str) -> None:
        with self._client.trying_to(f"import {name}"):
            self.api.import_image(str(root_tar), name)

    def pull_image(self, reference: str, platform: str | None, progress: Progress) -> None:
        action = f"pull {reference}"
        with self._client.trying_to(action):
            try:
                events = self.api.pull(reference, stream=True, decode=True, platform=platform)
            except APIError as error:
                raise ImageError(f"could not {action}: {root_cause(error)}") from error
            _follow_transfer(events, action, progress)

    def push_image(self, image: LocalImage, name: str, progress: Progress) -> None:
        repository, _, tag = name.rpartition(":")
        self.tag_image(image, name)
        with self._client.trying_to(f"push {name}"):
            events = self.api.push(repository, tag, stream=True, decode=True)
            _follow_transfer(events, f"push {name}", progress)

    def has_only_classic_builder(self) -> bool:
        return builder.has_only_classic_builder(self._client)

    def build_image(self, spec: BuildSpec, progress: Progress) -> None:
        action = f"build {spec.name}"
        with self._client.trying_to(action):
            try:
                for event in _checked(builder.build_events(self._client, spec), action):
                    progress(event.get("stream", ""))
            except APIError as error:
                raise ImageError(f"could not {action}: {root_cause(error)}") from error


def _checked(events: Iterable[_Event], action: str) -> Iterator[_Event]:
    """Pull, push, load and build reply "OK" at once, and report a failure only as an event."""
    for event in events:
        error = event.get("error") or (event.get("errorDetail") or {}).get("message")
        if error := error or event.get("message"):
            raise ImageError(f"could not {action}: {error.strip()}")
        yield event


def _follow_transfer(events: Iterable[_Event], action: str, progress: Progress) -> None:
    for event in _checked(events, action):
        progress(" ".join(str(event.get(key, "")) for key in ("id", "status", "progress")))
