"""Cached layers: a worktree that is already in place, or a build step that is already done.

A layer is an image on the engine, and is never packed or pushed. It is found by its tag, which an
image from a record cannot bring with it. Each layer also has a lock file on this machine: the lock
says that it is in use, and the file's time says when it last was.
"""

import fcntl
import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from repro import machine
from repro.engine.protocol import Container, Engine, ListedImage, LocalImage
from repro.errors import EngineError
from repro.model import Recipe
from repro.runner import inputs, preload
from repro.runner.sandbox import FIXED_ENVIRONMENT

_REPOSITORY = "localhost/repro-layer"
_LABEL = "repro.layer"  # KEY.BASE_SIZE, in one label because Podman 4 cannot commit two

_creation_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


def tree_key(sha256: str) -> str:
    return machine.key_of(sha256, inputs.entrypoint())


def build_key(recipe: Recipe) -> str:
    """A hash of everything that the build step can see, except the image."""
    added = [
        (os.fsencode(f"{entry.path}\0{entry.target}"), entry.mode, *entry.content)
        for entry in inputs.before_build(recipe) + preload.library(recipe)
    ]
    deleted = map(os.fsencode, inputs.deleted(recipe))
    step = (recipe.build, recipe.folder, recipe.memory, FIXED_ENVIRONMENT | recipe.env)
    return machine.key_of(tree_key(recipe.worktree.sha256), sorted(added), sorted(deleted), step)


class Layer:
    """The cache entry for one key on one image. The layer itself may not exist yet."""

    def __init__(self, engine: Engine, base: LocalImage, key: str) -> None:
        self.key = machine.key_of(base.identity, key, engine.has_daemon or engine.address)
        self._engine, self._base, self._name = engine, base, f"{_REPOSITORY}:{self.key}"
        self._lock_file = _lock_file(self.key)
        self.notes_file = self._lock_file.with_suffix(".notes")  # removed with the layer
        self.history_file = self._lock_file.with_suffix(".history")  # outlasts the layer

    @contextmanager
    def in_use(self) -> Iterator["Layer"]:
        """Meanwhile, no process removes it."""
        with self._lock_file.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            os.utime(file.fileno())
            yield self

    def creation_lock(self) -> threading.Lock:
        """Held by the run that creates it, so that other runs wait and do not repeat the work."""
        return _creation_locks[self.key]

    def find(self) -> str | None:
        """Its image, if it exists."""
        image = self._engine.inspect_image(self._name) if self.notes_file.exists() else None
        return image.id if image else None

    def create(
        self,
        container: Container,
        cache_limit: int,
        notes: Iterable[bytes] = (),
        *,
        is_last_use: bool = False,
    ) -> str:
        """Save the container's files as this layer, and return its image."""
        listed = (each.size for each in self._engine.list_images() if each.id == self._base.id)
        label = f"{_LABEL}={self.key}.{next(listed, self._base.size)}"
        container.commit(self._name, label, is_last_use=is_last_use)
        with machine.atomic_write(self.notes_file) as file:
            file.writelines(notes)
        trim_cache(self._engine, cache_limit)
        return self._name

    def remove(self) -> None:
        """Only for a layer that no other process knows. If this fails, `trim_cache` will do it."""
        with suppress(EngineError):
            if self._engine.remove_image(self._name):
                self.notes_file.unlink(missing_ok=True)
                self._lock_file.unlink(missing_ok=True)


def trim_cache(engine: Engine, limit: int) -> list[int]:
    """Remove idle layers, least recently used first, until the rest fit. Returns their sizes."""
    layers = sorted(engine.list_images(_LABEL), key=_last_use)
    total = sum(map(_own_size, layers))
    freed: list[int] = []
    for layer in layers:
        if total - sum(freed) > limit and _remove_if_idle(engine, layer):
            freed.append(_own_size(layer))
    return freed


def is_layer(image: ListedImage) -> bool:
    return _LABEL in image.labels


def cache_size(engine: Engine) -> int:
    return sum(map(_own_size, engine.list_images(_LABEL)))


def _remove_if_idle(engine: Engine, layer: ListedImage) -> bool:
    key = _key(layer)
    if layer.names not in ([], [f"{_REPOSITORY}:{key}"]):
        return False  # someone has tagged it for their own use
    with _lock_file(key).open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        removed = engine.remove_image(layer.id)
        if removed and layer.names:
            _lock_file(key).with_suffix(".notes").unlink(missing_ok=True)
        return removed


def _lock_file(key: str) -> Path:
    """The key is hashed again because it may come from a label, which can hold any path."""
    return machine.cache_folder("layers") / machine.key_of(key)


def _key(layer: ListedImage) -> str:
    return layer.labels[_LABEL].partition(".")[0]


def _last_use(layer: ListedImage) -> float:
    file = _lock_file(_key(layer))
    return file.stat().st_mtime if file.exists() else layer.created


def _own_size(layer: ListedImage) -> int:
    base_size = layer.labels[_LABEL].partition(".")[2]
    return max(layer.size - (int(base_size) if base_size.isdecimal() else 0), 1)
