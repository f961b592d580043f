"""The locks of the built-in images, in `images/locks`."""

from repro.engine.building import BUILT_IN_IMAGES, sources
from repro.engine.protocol import LocalImage
from repro.packages import lock
from repro.packages.lock import Lock


def lock_name(name: str) -> str:
    """The path of a built-in image's locks in the folder `images`."""
    return f"locks/{BUILT_IN_IMAGES[name]}.lock"


def shipped_lock(name: str, platform: str) -> Lock | None:
    return lock.read(sources()[lock_name(name)], lock_name(name)).get(platform)


def is_current(name: str, image: LocalImage) -> bool:
    """Whether it is the image that this version of `repro` would build under that name."""
    shipped = shipped_lock(name, image.platform)
    return shipped is not None and image.identity == shipped.identity
