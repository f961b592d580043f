"""Caching large worktrees as layers. A similar worktree reuses a layer, plus the differences."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from repro.archive import Entry, EntryKind
from repro.engine.protocol import Engine, LocalImage
from repro.model import Grants, Limits, Worktree
from repro.runner.layers import Layer, tree_key
from repro.runner.pool import SandboxSpec, open_sandbox
from repro.snapshot import index as indexes
from repro.snapshot.index import WHOLE_ARCHIVE, Frame, Index, IndexEntry

_INDEX_CACHE = "indexes-of-layers"
_MAX_CHANGED_FRAMES = 64  # with more, the files in them are not compared


class _CopySize(NamedTuple):
    files: int
    size: int

    def exceeds(self, other: "_CopySize") -> bool:
        return self.files > other.files or self.size > other.size


# How much may be copied into each container before a layer is the better choice.
_MAX_COPY_ONCE = _CopySize(1_000, 100 * 10**6)
_MAX_COPY_IN_SERIES = _CopySize(200, 4 * 10**6)


def may_be_layered(tree: Worktree) -> bool:
    """Whether a series of runs may start from a cached copy of it."""
    return _CopySize(tree.files, tree.size).exceeds(_MAX_COPY_IN_SERIES)


class TreeDelta(Struct, frozen=True):
    """What turns a layer's worktree into another."""

    index: Index
    members: list[tuple[Frame, list[IndexEntry]]]
    deleted: list[str]

    @property
    def copy_size(self) -> _CopySize:
        sizes = [member.size for _, members in self.members for member in members]
        return _CopySize(len(sizes) + len(self.deleted), sum(sizes))

    def entries(self) -> Iterator[Entry]:
        for frame, members in self.members:
            yield from self.index.read(frame, members)


class CachedTree(NamedTuple):
    layer: str
    delta: TreeDelta | None = None


class TreeCache:
    """For the runs of one runner. The layers that it returns stay until it is closed."""

    def __init__(self, engine: Engine, image: LocalImage, limits: Limits, in_series: bool) -> None:
        self._engine, self._image, self._limits = engine, image, limits
        self._in_series = in_series
        self._trees: dict[str, CachedTree] = {}
        self._runs: Counter[str] = Counter()
        self._held = ExitStack()

    def close(self) -> None:
        self._held.close()

    def get(self, tree: Worktree, wanted_again: bool) -> CachedTree | None:
        """None if it is quicker to send all of the tree."""
        if not (tree.is_large or (self._in_series and may_be_layered(tree))):
            return None
        self._runs[tree.sha256] += 1
        # A layer can take seconds to create, which a few runs of a medium tree would not repay.
        create = (self._in_series or wanted_again) and tree.is_much_to_copy(self._runs[tree.sha256])
        if cached := self._trees.get(tree.sha256) or self._find_or_create(tree, create):
            self._trees[tree.sha256] = cached
        return cached

    def _find_or_create(self, tree: Worktree, create: bool) -> CachedTree | None:
        own = self._layer(tree.sha256)
        with own.creation_lock():
            if layer := own.find():
                return CachedTree(layer)
            if (similar := self._find_similar(tree)) or not create:
                return similar
            image = self._image
            spec = SandboxSpec(image.id, image.platform, worktree=tree, limits=self._limits)
            with open_sandbox(self._engine, spec, Grants()) as sandbox:  # no grants, so no secrets
                layer = own.create(sandbox.container, self._limits.cache, is_last_use=True)
            if index := indexes.cached_index(tree):
                indexes.cache_put(_INDEX_CACHE, index)
            return CachedTree(layer)

    def _find_similar(self, tree: Worktree) -> CachedTree | None:
        if (index := indexes.cached_index(tree)) is None:
            return None
        limit = _MAX_COPY_IN_SERIES if self._in_series else _MAX_COPY_ONCE
        for sha256 in indexes.cache_keys(_INDEX_CACHE):
            delta = _delta(indexes.cache_get(_INDEX_CACHE, sha256), index)
            is_similar = delta and not delta.copy_size.exceeds(limit)
            if is_similar and (layer := self._layer(sha256).find()):
                return CachedTree(layer, delta)
        return None

    def _layer(self, sha256: str) -> Layer:
        return self._held.enter_context(Layer(self._engine, self._image, tree_key(sha256)).in_use())


def _delta(old: list[Frame] | None, new: Index) -> TreeDelta | None:
    """None if too much has changed, or if a folder was deleted."""
    if old is None:
        return None
    shared = {f.sha256 for f in old} & {f.sha256 for f in new.frames} - {WHOLE_ARCHIVE}
    removed, added = ([f for f in side if f.sha256 not in shared] for side in (old, new.frames))
    if len(removed) + len(added) > _MAX_CHANGED_FRAMES:
        return None
    before = {member.path: replace(member, at=0) for frame in removed for member in frame.members()}
    after = [(frame, frame.members()) for frame in added]
    kinds = {member.path: member.kind for _, members in after for member in members}
    deleted = [member for member in before.values() if kinds.get(member.path) != member.kind]
    if any(member.kind == EntryKind.FOLDER for member in deleted):
        return None
    changed = [
        (frame, [each for each in members if before.get(each.path) != replace(each, at=0)])
        for frame, members in after
    ]
    return TreeDelta(new, changed, [os.fsdecode(member.path) for member in deleted])
