"""Images on the engine, told apart by what is in them."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from docker.errors import APIError, NotFound

from repro.engine.connection import Engine
from repro.model import Frozen, Image

_RUN_SETTINGS = ("Env", "Entrypoint", "Cmd", "User", "WorkingDir", "Volumes")


class LocalImage(Frozen, frozen=True):
    """An image as one engine holds it."""

    id: str
    identity: str
    platform: str
    size: int
    labels: dict[str, str]
    claimed_digests: tuple[str, ...]  # engines make these up for images that no registry has
    has_volumes: bool

    def named(self, name: str) -> Image:
        return Image(name, self.id, self.identity, self.platform)


def identity_of(inspected: dict[str, Any]) -> str:
    """A hash that engines agree on, as they do not on digests. docs/record-format.md defines it."""
    config = inspected.get("Config") or {}
    facts = {
        "Os": inspected["Os"],
        "Architecture": inspected["Architecture"],
        "Layers": inspected["RootFS"].get("Layers") or [],
        **{name: config[name] for name in _RUN_SETTINGS if config.get(name)},
    }
    text = json.dumps(facts, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def inspect(engine: Engine, reference: str) -> LocalImage | None:
    with engine.trying_to(f"look up the image {reference}"):
        try:
            inspected = engine.api.inspect_image(reference)
        except NotFound:
            return None
    config = inspected.get("Config") or {}
    return LocalImage(
        id=inspected["Id"],
        identity=identity_of(inspected),
        platform=f"{inspected['Os']}/{inspected['Architecture']}",
        size=inspected["Size"],
        labels=config.get("Labels") or {},
        claimed_digests=tuple(sorted(inspected.get("RepoDigests") or ())),
        has_volumes=bool(config.get("Volumes")),
    )


def loaded_name(image: Image) -> str:
    """The name that `repro` gives an image that it loads, which keeps a prune from taking it."""
    return f"localhost/repro-loaded:{image.identity}"


def find(engine: Engine, image: Image) -> LocalImage | None:
    """That exact image, under whatever name or digest this engine has it."""
    for reference in _places_to_look(engine, image):
        found = inspect(engine, reference)
        if found and found.identity == image.identity:
            return found
    return None


def _places_to_look(engine: Engine, image: Image) -> Iterator[str]:
    yield image.digest
    yield loaded_name(image)
    yield from (each["Id"] for each in listed(engine))


def listed(engine: Engine, label: str | None = None) -> list[dict[str, Any]]:
    with engine.trying_to("list its images"):
        return list(engine.api.images(filters={"label": label} if label else None))


def remove(engine: Engine, reference: str) -> bool:
    """Remove a name, and the image with its last one. False if it is in use or gone."""
    with engine.trying_to(f"remove the image {reference}"):
        try:
            # Not its parents: an image whose tag was rebuilt may be one, and records need it.
            engine.api.remove_image(reference, noprune=True)
        except APIError as error:
            if error.status_code in (404, 409):
                return False
            raise
    return True
