"""Reusing the result of a build step.

A build may generate random stimulus, so it is shared between commands only after two builds gave
the same result: with different clocks and entropy for every run, or with the same for the runs
that are fed those. Until then it is private to one series of runs.

A layer alone would not restore a build exactly: it rounds file times, splits hard links, leaves out
`/dev/shm`, and its folders cannot be renamed. So the layer holds the build's files as a tar, which
each run unpacks.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import accumulate, chain, permutations
from typing import NamedTuple

import msgspec

from repro import machine
from repro.archive import chunks_of
from repro.engine.protocol import Engine, LocalImage
from repro.judge.verdict import judge
from repro.model import SOURCE_ROOT, Ending, Recipe, StepReadings
from repro.runner import preload
from repro.runner.artifacts import Artifact
from repro.runner.layers import Layer
from repro.runner.log import Log
from repro.runner.sandbox import Sandbox, StepChanges
from repro.tools.toolset import built_in_tools

_ADDRESS = re.compile(rb'("(?:[^"\\\n]|\\.)*")|0x[0-9a-f]{6,}')  # unless it is quoted
_LONGEST_SHEBANG = 256


class BuildNotes(NamedTuple):
    """What a run needs to know of a build that it did not do itself."""

    seconds: float
    in_volume: bool  # if the worktree was in a volume, all of it is in the tar
    evidence: list[Artifact]
    readings: StepReadings | None


class _PastBuild(NamedTuple):
    """A line in the history of a build step."""

    digest: str
    entropy: str
    first_second: int  # of its readings of the wall clock, or 0
    last_second: int

    def read_otherwise_than(self, other: "_PastBuild") -> bool:
        is_later = self.first_second > other.last_second or not self.first_second
        return is_later and self.entropy != other.entropy


class CachedBuild(NamedTuple):
    image: str
    notes: BuildNotes
    layer: Layer

    def write_output(self, log: Log) -> None:
        """Add the build's output and time, so that a run reads the same with or without reuse."""
        with self.layer.notes_file.open("rb") as notes, log.step():
            notes.readline()
            log.seconds += self.notes.seconds
            for chunk in chunks_of(notes):
                log.write(chunk)


class BuildCache:
    """For the runs of one runner. Its private builds are removed when it is closed."""

    def __init__(self, engine: Engine, image: LocalImage, limit: int, in_series: bool) -> None:
        self._engine, self._image, self._limit, self._in_series = engine, image, limit, in_series
        self._id = os.urandom(8).hex()
        self._private: dict[str, Layer] = {}  # by the key that they would be shared under
        self._layers: dict[str, Layer] = {}
        self._unusable: set[str] = set()
        self._held = ExitStack()

    def close(self) -> None:
        self._held.close()
        for layer in self._private.values():
            layer.remove()

    def find(self, shared: Layer, fed: StepReadings | None) -> CachedBuild | None:
        if shared.key in self._unusable:
            return None
        for public in dict.fromkeys((shared, self._layer_for(shared, fed))):
            layer = self._private.get(public.key, public)
            if image := layer.find():
                with layer.notes_file.open("rb") as file:
                    notes = msgspec.json.decode(file.readline(), type=BuildNotes)
                if not fed or _serves(notes.readings, fed, is_repeatable=layer is shared):
                    return CachedBuild(image, notes, layer)
        return None

    def may_keep(self, shared: Layer, fed: StepReadings | None) -> bool:
        varies = len({each.digest for each in _history(shared, fed)}) > 1
        return shared.key not in self._unusable and (self._in_series or not varies)

    def disable(self, shared: Layer) -> None:
        self._unusable.add(shared.key)

    def keep(
        self,
        shared: Layer,
        recipe: Recipe,
        sandbox: Sandbox,
        log: Log,
        notes: BuildNotes,
        may_be_shared: bool,
    ) -> None:
        """Compare the finished build with earlier ones, and cache it if it can be reused."""
        if (changes := sandbox.changes()) is None:
            self.disable(shared)
            return
        fed = preload.fed(recipe).build
        if may_be_shared:
            build = _past_build(_digest(changes, recipe, sandbox, log), notes.readings)
            with shared.history_file.open("ab") as file:
                file.write(msgspec.json.encode(build) + b"\n")
        layer = self._public_layer(shared, fed) if may_be_shared else None
        if (layer := layer or self._private_layer(shared, fed)) is None:
            return
        if not sandbox.pack_build(changes, SOURCE_ROOT if notes.in_volume else None):
            self.disable(shared)
            return
        with log.path.open("rb") as output:
            first_line = msgspec.json.encode(notes) + b"\n"
            layer.create(sandbox.container, self._limit, chain([first_line], chunks_of(output)))
        sandbox.unpack_build()

    def _public_layer(self, shared: Layer, fed: StepReadings | None) -> Layer | None:
        """The one that the most runs may use, by what the builds so far have shown."""
        builds = _history(shared, None)
        had_other_readings = any(a.read_otherwise_than(b) for a, b in permutations(builds[-9:], 2))
        if _agree(builds) and had_other_readings and not shared.find():
            return shared
        return self._layer_for(shared, fed) if fed and _agree(_history(shared, fed)) else None

    def _private_layer(self, shared: Layer, fed: StepReadings | None) -> Layer | None:
        if not self._in_series:
            return None
        own = self._layer_for(shared, fed)
        self._private[own.key] = self._held_layer(f"{own.key} {self._id}")
        return self._private[own.key]

    def _layer_for(self, shared: Layer, fed: StepReadings | None) -> Layer:
        """For the runs that are fed just these readings."""
        return self._held_layer(machine.key_of(shared.key, _as_seen(fed))) if fed else shared

    def _held_layer(self, key: str) -> Layer:
        if key not in self._layers:
            layer = Layer(self._engine, self._image, key)
            self._layers[key] = self._held.enter_context(layer.in_use())
        return self._layers[key]


def _serves(built_with: StepReadings | None, fed: StepReadings, *, is_repeatable: bool) -> bool:
    """Builds on this machine cannot show whether the number of processors matters."""
    if is_repeatable:
        return built_with is not None and built_with.processors == fed.processors
    return built_with is not None and _as_seen(built_with) == _as_seen(fed)


def _as_seen(readings: StepReadings) -> object:
    """Builds that read neither a clock nor entropy all saw the same."""
    return readings if readings.readers else readings.processors


def _past_build(digest: str, readings: StepReadings | None) -> _PastBuild:
    if readings is None:  # nothing was logged, so it may have read anything
        return _PastBuild(digest, os.urandom(8).hex(), 0, 0)
    seconds = [time // 10**9 for each in readings.readers for time in accumulate(each.wall)]
    return _PastBuild(digest, readings.entropy, min(seconds, default=0), max(seconds, default=0))


def _history(shared: Layer, fed: StepReadings | None) -> list[_PastBuild]:
    """All builds, or those that had these readings."""
    file = shared.history_file
    lines = file.read_bytes() if file.exists() else b""
    builds = msgspec.json.Decoder(_PastBuild).decode_lines(lines)
    return [each for each in builds if not fed or each.entropy == fed.entropy]


def _agree(builds: list[_PastBuild]) -> bool:
    return len(builds) > 1 and len({each.digest for each in builds}) == 1


def _digest(changes: StepChanges, recipe: Recipe, sandbox: Sandbox, log: Log) -> str:
    """A hash of the build's files, and of any failure that it printed."""
    timestamped = built_in_tools().timestamped_files
    files = [path for path in changes.files if not path.endswith(timestamped)]
    contents = {
        os.fsencode(entry.path): _digest_of_content(iter(entry.content))
        for entry in sandbox.get_files(files)
    }
    judged = judge(log.path, Ending(0), recipe.rules)
    failure = judged.signature if judged.verdict.failed else None
    return machine.key_of(changes.layout, sorted(contents.items()), failure)


def _digest_of_content(chunks: Iterator[bytes]) -> bytes:
    start = b""
    while len(start) < _LONGEST_SHEBANG and (chunk := next(chunks, None)):
        start += chunk
    if built_in_tools().is_compiled_script(start):  # its labels are the compiler's addresses
        start = _ADDRESS.sub(rb"\1", b"".join([start, *chunks]))
    digest = hashlib.sha256(start)
    for chunk in chunks:
        digest.update(chunk)
    return digest.digest()
