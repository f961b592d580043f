"""The host's side of the compiler cache, whose entries `preload/cache.c` makes and uses.

A run can write anything into an entry. So each record has a cache of its own, and so has its build
step, whose result other records may share. A series of runs of no record has one in its scratch
folder. A cache keeps only the entries that its first run and its latest runs needed.
"""

import os
import re
import shutil
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path

import msgspec

from repro import machine
from repro.archive import Entry, EntryKind, chunks_of
from repro.engine.protocol import Engine, LocalImage
from repro.model import Grants, Recipe
from repro.runner.layers import Layer, build_key
from repro.runner.pool import SandboxSpec, open_sandbox
from repro.runner.sandbox import Sandbox

# As in preload/cache.c.
_FOLDER = "/repro/cache"
_USE = re.compile(rb"^([0-9a-f]{16}/[0-9a-f]{16}) (\d{1,14})$", re.M)

_CACHES = "compiler-caches"
_LATEST_RUNS = 3
_MAX_USES_SIZE = 2**22
_WORTH_A_LAYER = 16 * 10**6
_HITS_BEFORE_A_LAYER = 2
_MAX_CCACHE_SIZE = 256 * 10**6
_CCACHE_RESULT = re.compile(rb"cCrS|\xcc\xac.\x00", re.S)  # before version 4.7, and since


class _Store:
    """One cache's entries on this machine. If another process removes some, they only miss."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._runs_file = folder, folder / "runs.json"
        self._lock = threading.Lock()

    def names(self) -> set[str]:
        return set(chain(*self._runs()))

    def size_of(self, names: Iterable[str]) -> int:
        return sum(_size(self._file(name)) for name in names)

    def entries(self, names: Iterable[str]) -> Iterator[Entry]:
        """For a container, under its cache's folder."""
        yield Entry(_FOLDER[1:], EntryKind.FOLDER)
        for name in sorted(names):
            with suppress(FileNotFoundError), self._file(name).open("rb") as file:
                size, path = os.fstat(file.fileno()).st_size, f"{_FOLDER[1:]}/{name}"
                yield Entry(path, EntryKind.FILE, 0o644, size=size, content=chunks_of(file))

    def add_run(self, used: Collection[str], sandbox: Sandbox, limit: int) -> bool:
        """Fetch those of a run's entries that are new, and say whether there were any."""
        with self._lock:
            self._folder.mkdir(exist_ok=True)
            new = [f"{_FOLDER}/{name}" for name in used if not self._file(name).exists()]
            for entry in sandbox.get_files(new):
                if (limit := limit - entry.size) >= 0:
                    name = entry.path.removeprefix(f"{_FOLDER}/")
                    with suppress(OSError), machine.atomic_write(self._file(name)) as file:
                        file.writelines(entry.content)
            with suppress(OSError):
                self._remember(sorted(used))
        return bool(new)

    def _remember(self, used: list[str]) -> None:
        before = self._runs()
        first, *later = before or [used]
        latest = [each for each in later if each != used] + ([] if used == first else [used])
        runs = [first, *latest[-_LATEST_RUNS:]]
        if runs != before:
            with machine.atomic_write(self._runs_file) as file:
                file.write(msgspec.json.encode(runs))
            kept = {self._runs_file, *map(self._file, chain(*runs))}
            for unneeded in set(machine.latest_first(self._folder)) - kept:
                unneeded.unlink(missing_ok=True)
        os.utime(self._folder)

    def _runs(self) -> list[list[str]]:
        try:
            return msgspec.json.decode(self._runs_file.read_bytes(), type=list[list[str]])
        except (FileNotFoundError, msgspec.DecodeError):
            return []

    def _file(self, name: str) -> Path:
        return self._folder / name.replace("/", "-")


class StepCache:
    """The cache of one step of a recipe and its variations, for one runner and from any thread."""

    def __init__(
        self, engine: Engine, image: LocalImage, folder: Path, limit: int, in_series: bool
    ) -> None:
        self._engine, self._image, self._limit, self._in_series = engine, image, limit, in_series
        self._store = _Store(folder)
        self._hits: Counter[str] = Counter()
        self._layers: dict[str, tuple[str, set[str]]] = {}  # by base: its image, and what it holds
        self._making_a_layer = threading.Lock()
        self._held = ExitStack()
        self._ccache: list[Entry] = []
        self._ccache_saved_for: set[str] = set()
        self.has_grown = False

    def close(self) -> None:
        self._held.close()

    @property
    def is_empty(self) -> bool:
        return not (self._ccache or self._store.names())

    def on_top_of(self, base: str) -> tuple[str, set[str]]:
        """The image to start from in place of `base`, and the entries that it holds already.

        Large entries that keep hitting are put into a layer, so as not to be copied for each run.
        """
        with self._making_a_layer:
            _, held = self._layers.get(base, (base, set()))
            steady = {n for n in self._store.names() if self._hits[n] >= _HITS_BEFORE_A_LAYER}
            if self._store.size_of(steady - held) > _WORTH_A_LAYER:
                self._layers[base] = self._new_layer(base, steady), steady
            return self._layers.get(base, (base, set()))

    def _new_layer(self, base: str, names: set[str]) -> str:
        layer = Layer(self._engine, self._image, os.urandom(8).hex())
        self._held.callback(layer.remove)
        self._held.enter_context(layer.in_use())
        spec = SandboxSpec(base, self._image.platform)
        with open_sandbox(self._engine, spec, Grants()) as sandbox:
            sandbox.put(self._store.entries(names))
            return layer.create(sandbox.container, self._limit, is_last_use=True)

    def files(self, held: Collection[str] = ()) -> Iterator[Entry]:
        """What a container needs before the step, besides the entries that its image holds."""
        return chain(self._store.entries(self._store.names().difference(held)), self._ccache)

    def after_step(self, recipe: Recipe, sandbox: Sandbox, keep: bool) -> float:
        """Take the step's new entries, and return the seconds that its hits saved."""
        if not sandbox.alive:
            return 0
        uses = _USE.findall(sandbox.first_bytes(f"{_FOLDER}/used", _MAX_USES_SIZE))
        self._hits.update({name.decode() for name, saved in uses if int(saved)})
        if keep and uses:
            used = {name.decode() for name, _ in uses}
            self.has_grown |= self._store.add_run(used, sandbox, self._limit)
        elif keep and self._in_series:
            self._save_ccache(recipe, sandbox)
        return min(sum(int(saved) for _, saved in uses) / 10**9, 10**6)

    def _save_ccache(self, recipe: Recipe, sandbox: Sandbox) -> None:
        """Where compilers cannot be traced, a series still hands ccache's results on.

        It finds those by preprocessed source. Its manifests are left out: one lists the headers
        that were read, and so overlooks a new one that shadows them.
        """
        if (key := build_key(recipe)) in self._ccache_saved_for:
            return
        self._ccache_saved_for.add(key)
        entries, bytes_left = [], _MAX_CCACHE_SIZE
        for entry in sandbox.get_files(sandbox.new_ccache_files()):
            if (bytes_left := bytes_left - entry.size) >= 0:
                data = b"".join(entry.content)
                if _CCACHE_RESULT.match(data):
                    entries.append(entry._replace(path=entry.path[1:], content=(data,)))
        self._ccache = entries or self._ccache


class CompilerCaches:
    """The caches of one runner."""

    def __init__(
        self, engine: Engine, image: LocalImage, scratch: Path, limit: int, in_series: bool
    ) -> None:
        self._engine, self._image, self._scratch = engine, image, scratch
        self._limit, self._in_series = limit, in_series
        self._caches: dict[str, StepCache] = {}

    def close(self) -> None:
        for cache in self._caches.values():
            cache.close()
        if any(cache.has_grown for cache in self._caches.values()):
            trim_compiler_caches(self._limit)

    def of_step(self, recipe: Recipe, step: str) -> StepCache | None:
        """Outside a series, a build step has none: the build cache must see it run for itself."""
        if not (self._in_series or (recipe.cache_scope and step == "command")):
            return None
        key = machine.key_of(self._image.identity, recipe.cache_scope, step)
        parent = machine.cache_folder(_CACHES) if recipe.cache_scope else self._scratch
        cache = StepCache(self._engine, self._image, parent / key, self._limit, self._in_series)
        return self._caches.setdefault(key, cache)


def remove_compiler_cache(sandbox: Sandbox) -> None:
    """So that a build's cache gets neither into its layer nor to the command."""
    if sandbox.alive:
        sandbox.run(("rm", "-rf", _FOLDER), ".", {}, None, lambda _: None)


def trim_compiler_caches(limit: int) -> list[int]:
    """Remove caches, least recently used first, until the rest fit. Returns their sizes."""
    freed = []
    for folder, size in _sizes().items():
        if (limit := limit - size) < 0:
            shutil.rmtree(folder, ignore_errors=True)
            freed.append(size)
    return freed


def compiler_caches_size() -> int:
    return sum(_sizes().values())


def _sizes() -> dict[Path, int]:
    folders = machine.latest_first(machine.cache_folder(_CACHES))
    return {folder: max(sum(map(_size, folder.glob("*"))), 1) for folder in folders}


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except FileNotFoundError:
        return 0
