"""Copies of a daemon's images, unpacked for bubblewrap. They are a cache."""

import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from repro import machine
from repro.engine import images, transfer
from repro.engine.connection import QUICK_STORE, quick_engine
from repro.engine.protocol import Engine, LocalImage
from repro.errors import Cancelled, EngineError, ImageError
from repro.observer import Advance, counted
from repro.runner.layers import is_layer, trim_cache
from repro.session import Session

SECONDS_SAVED = 0.25  # by each run that needs no container of the daemon

_UNPACKED_PER_SECOND = 40 * 10**6


def why_not_tried(session: Session) -> str | None:
    """Why a series of runs stays on the session's engine, whether or not bubblewrap works."""
    if not (session.engine.has_daemon and session.engine.is_local and sys.platform == "linux"):
        return "the engine is not a daemon on this Linux machine"
    if not session.may_use_bubblewrap or os.environ.get("REPRO_QUICK") == "0":
        return "REPRO_QUICK is 0"
    if not machine.is_on_a_local_disk(cache := machine.cache_folder(QUICK_STORE)):
        return f"{cache} is not on a local disk"
    return None


def open_engine(session: Session) -> Engine:
    return session.enter_context(quick_engine(session.download_bubblewrap))


def repays(image: LocalImage, more_runs: int) -> bool:
    """Call it for each run. The runs of earlier commands count too, as the length of a file."""
    needed = int(image.size / _UNPACKED_PER_SECOND / SECONDS_SAVED)
    with _runs_file(image).open("ab") as file:
        if file.tell() < needed:
            file.write(b"." * (needed if more_runs >= needed else 1))
        return file.tell() >= needed


def count_anew(image: LocalImage) -> None:
    _runs_file(image).unlink(missing_ok=True)


def copy_of(
    session: Session, engine: Engine, image: LocalImage, cancelled: threading.Event | None
) -> LocalImage:
    """The image as `engine` holds it, after its identity is checked there."""
    held = session.engine.inspect_image(image.id, image.platform)  # it may be a warmed copy
    if held is None or held.platform != engine.platform():
        raise ImageError("only an image of this machine's platform is copied")

    def saved(advance: Advance) -> Iterator[bytes]:
        for chunk in counted(session.engine.save_image(held), advance):
            if cancelled and cancelled.is_set():
                raise Cancelled
            yield chunk

    if not (copy := engine.inspect_image(images.loaded_name(held.named("")))):
        _trim(engine, session.limits.cache - held.size)
        doing = "Unpacking the image for quicker runs, once on this machine"
        with session.observer.step(doing, held.size) as advance:
            copy = transfer.load(engine, held.named(""), saved(advance))
    return replace(image, id=copy.id)


def remove_idle(session: Session) -> list[int]:
    """Remove the copies, and the layers on them, that are not in use. Returns their sizes."""
    if not any(machine.cache_folder(QUICK_STORE).iterdir()):
        return []
    try:
        engine = open_engine(session)
    except (EngineError, ImageError):
        return []
    engine.remove_abandoned_containers()
    return trim_cache(engine, limit=0) + _trim(engine, limit=0)


def _trim(engine: Engine, limit: int) -> list[int]:
    """Least recently used first."""
    copies = sorted((i for i in engine.list_images() if not is_layer(i)), key=lambda i: i.created)
    total = sum(each.size for each in copies)
    freed: list[int] = []
    for copy in copies:
        if total - sum(freed) > limit and engine.remove_image(copy.id):
            freed.append(copy.size)
    if freed:
        machine.remove_folder(machine.cache_folder(QUICK_STORE) / "runs")
    return freed


def _runs_file(image: LocalImage) -> Path:
    return machine.private_folder(machine.cache_folder(QUICK_STORE) / "runs") / image.identity
