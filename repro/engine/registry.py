"""Pulling and pushing, with the credentials that `docker login` stored."""

from collections.abc import Iterable
from typing import Any

from docker.errors import APIError
from docker.utils import parse_repository_tag

from repro.engine import images
from repro.engine.connection import Engine, cause_of, checked
from repro.engine.images import LocalImage
from repro.errors import ImageError
from repro.observer import QUIET, Observer

_NO_REGISTRY = "localhost/"  # by convention, the names of images that were built here


def pull(
    engine: Engine, reference: str, platform: str | None = None, observer: Observer = QUIET
) -> LocalImage:
    if reference.startswith(_NO_REGISTRY):
        raise ImageError(f"the image {reference} is not on this engine", "Build or load it first.")
    doing = f"pull {reference}"
    with engine.trying_to(doing), observer.step(f"Pulling {reference}"):
        try:
            events = engine.api.pull(reference, stream=True, decode=True, platform=platform)
        except APIError as error:
            raise ImageError(f"could not {doing}: {cause_of(error)}") from error
        _follow(events, doing, observer)
    if pulled := images.inspect(engine, reference):
        return pulled
    raise ImageError(f"could not {doing}: it is not on the engine afterwards")


def references_that_pull(engine: Engine, image: LocalImage) -> tuple[str, ...]:
    """Those of the image's digests that a registry answers for. No layer is fetched."""

    def pulls(reference: str) -> bool:
        try:
            return pull(engine, reference, image.platform).identity == image.identity
        except ImageError:
            return False

    return tuple(filter(pulls, image.claimed_digests))


def push(engine: Engine, image: LocalImage, name: str, observer: Observer) -> str:
    """Publish the image under that name, and return the reference that pulls it by digest."""
    repository, tag = parse_repository_tag(name)
    tag = tag or "latest"
    holder = images.inspect(engine, f"{repository}:{tag}")
    if holder and holder.identity != image.identity:
        raise ImageError(
            f"{repository}:{tag} names another image on this engine, and repro moves no tag",
            f"Choose a new tag, such as {repository}:{image.identity[:12]}",
        )
    doing = f"push {repository}:{tag}"
    with engine.trying_to(doing), observer.step(f"Pushing {repository}:{tag}"):
        engine.api.tag(image.id, repository, tag)
        _follow(engine.api.push(repository, tag, stream=True, decode=True), doing, observer)
    # Podman tells the registry's digest only to a pull.
    pushed = pull(engine, f"{repository}:{tag}", image.platform)
    for reference in references_that_pull(engine, pushed):
        if reference.partition("@")[0].endswith(repository):
            return reference
    raise ImageError(f"{repository}:{tag} was pushed, but cannot be pulled back by digest")


def _follow(events: Iterable[dict[str, Any]], doing: str, observer: Observer) -> None:
    for event in checked(events, doing):
        observer.detail(" ".join(str(event.get(key, "")) for key in ("id", "status", "progress")))
