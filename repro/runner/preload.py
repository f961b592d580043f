"""The host's side of the library in `preload/`: what a step is fed, and what it read."""

import os
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate, chain, pairwise
from pathlib import Path

from msgspec.structs import replace

from repro import machine
from repro.archive import Entry, file_entry
from repro.model import Grants, Reader, Readings, Recipe, StepReadings
from repro.runner.sandbox import Sandbox
from repro.tools.toolset import tools_of

# As in preload/preload.h.
_FEED = struct.Struct("<QQqqII1000sQ")
_LOG = struct.Struct("<qqIIQ")
_ITEM = struct.Struct("<IHHq")
_WALL, _MONOTONIC, _CPU, _KEY, _NAME = range(5)
_KEYS, _MAX_ITEMS = 6, 2**18
_SHARED = "/dev/repro"
_USUAL_ITEMS = 2**10
_LATEST = 2**62

# For an interactive shell: each command line is a new step, and gets the same readings.
RESTART_STEP = f"rm -f {_SHARED}; true >{_SHARED}"


def without_unusable_readings(recipe: Recipe, grants: Grants) -> Recipe:
    """Entropy that is stored would give away the keys of a run with the network or a secret."""
    is_off = grants.network or grants.secrets or recipe.env.get("LD_PRELOAD") == ""
    return replace(recipe, readings=None) if is_off else recipe


def fed(recipe: Recipe) -> Readings:
    """What each step is fed, if anything."""
    return recipe.readings or Readings()


def library(recipe: Recipe) -> list[Entry]:
    """Nothing if the recipe does not use it, or if it is not built for the image's platform."""
    content = recipe.readings and _library(recipe.image.platform.split("/")[1])
    return [file_entry("repro/preload.so", content, 0o755)] if content else []


@cache
def _library(architecture: str) -> bytes | None:
    is_built = architecture in ("amd64", "arm64")
    return Path(__file__).with_name(f"preload-{architecture}.so").read_bytes() if is_built else None


class Step:
    """The readings of the build step or the command. Without `given` ones, they are recorded."""

    def __init__(self, recipe: Recipe, given: StepReadings | None) -> None:
        self._recipe, self._fed, self._is_used = recipe, given, bool(library(recipe))
        self._given = given or StepReadings(entropy=os.urandom(8).hex())

    def prepare(self, sandbox: Sandbox, files: Iterable[Entry]) -> None:
        """Copy in the feed, together with the step's other files."""
        if self._is_used:
            sandbox.put(chain(files, [file_entry("repro/feed", _feed(self._given, self._recipe))]))
            sandbox.preload()
        elif first := next(rest := iter(files), None):
            sandbox.put(chain([first], rest))

    def readings(self, sandbox: Sandbox) -> StepReadings | None:
        """What it was fed or has read. None if the library was not loaded."""
        if self._fed or not self._is_used:
            return self._fed
        if not sandbox.alive:  # its log is gone, but its entropy is known
            return self._given
        log = sandbox.first_bytes(_SHARED, _log_size(_USUAL_ITEMS))
        if len(log) < _LOG.size:
            return None
        wall, monotonic, usable, online, count = _LOG.unpack_from(log)
        if (count := min(count, _MAX_ITEMS)) > _USUAL_ITEMS:
            log = sandbox.first_bytes(_SHARED, _log_size(count))
        count = min(count, (len(log) - _LOG.size) // _ITEM.size)
        readers = tuple(_readers(_ITEM.iter_unpack(log[_LOG.size : _log_size(count)])))
        start = (_bounded(wall), _bounded(monotonic))
        return StepReadings(self._given.entropy, start, (usable, online), readers)


def _log_size(items: int) -> int:
    return _LOG.size + items * _ITEM.size


def _feed(step: StepReadings, recipe: Recipe) -> bytes:
    items = [item for reader in step.readers for item in _items(reader)]
    version = machine.key_of(recipe.worktree.sha256, bool(recipe.edits))
    real_clock = "/".join(("", *tools_of(recipe.rules).real_clock, "")).encode()
    header = _FEED.pack(
        int(step.entropy, 16), int(version[:16], 16), *step.start, *step.processors,
        real_clock[:999], len(items),
    )  # fmt: skip
    return b"".join([header, *items])


def _items(reader: Reader) -> Iterator[bytes]:
    yield from (_ITEM.pack(0, _KEY, 0, int(key, 16)) for key in reader.keys.split())
    after_sleep = set(reader.after_sleep)
    for kind, steps in ((_WALL, reader.wall), (_MONOTONIC, reader.monotonic), (_CPU, reader.cpu)):
        for index, value in enumerate(accumulate(steps)):
            yield _ITEM.pack(0, kind, kind == _WALL and index in after_sleep, _bounded(value))


def _readers(items: Iterable[tuple[int, int, int, int]]) -> Iterator[Reader]:
    """The run can write to its log, so nothing in it is trusted."""
    values: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    slept_before: dict[int, list[int]] = defaultdict(list)
    for number, kind, after_sleep, value in items:
        if after_sleep:
            slept_before[number].append(len(values[number][_WALL]))
        values[number][kind].append(value)
    for number, of in sorted(values.items()):
        if len(of[_KEY]) == _KEYS:
            name = struct.pack(f"<{len(of[_NAME])}q", *of[_NAME]).rstrip(b"\0")
            yield Reader(
                program=name.decode(errors="replace"),
                keys=" ".join(f"{key % 2**32:08x}" for key in of[_KEY]),
                wall=_differences(of[_WALL]),
                after_sleep=tuple(slept_before[number]),
                monotonic=_differences(of[_MONOTONIC]),
                cpu=_differences(of[_CPU]),
            )


def _differences(values: list[int]) -> tuple[int, ...]:
    return tuple(b - a for a, b in pairwise([0, *map(_bounded, values)]))


def _bounded(time: int) -> int:
    return min(max(time, 0), _LATEST)
