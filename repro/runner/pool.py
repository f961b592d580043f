"""Starting containers. For a series of runs, spare ones are started ahead of time."""

import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from repro.engine.protocol import ContainerSpec, Engine
from repro.model import SOURCE_ROOT, Grants, Limits, Worktree
from repro.runner import inputs
from repro.runner.sandbox import Sandbox
from repro.snapshot.index import all_entries

_MAX_SPECS_WITH_SPARES = 2


class SandboxSpec(NamedTuple):
    """What a container starts from: an image and a worktree to fill it with, or a layer."""

    image: str
    platform: str
    memory: int | None = None
    worktree: Worktree | None = None
    in_volume: bool = False  # a volume is faster to work in, but is not saved in a layer
    limits: Limits = Limits()
    is_built: bool = False  # the layer has a build to unpack


@contextmanager
def open_sandbox(engine: Engine, spec: SandboxSpec, grants: Grants) -> Iterator[Sandbox]:
    volume = SOURCE_ROOT if spec.in_volume else None
    container_spec = ContainerSpec(
        spec.image, spec.platform, inputs.entrypoint(), volume, spec.memory, grants
    )
    with engine.container(container_spec) as container:
        sandbox = Sandbox(container, network=grants.network)
        if spec.worktree:
            sandbox.put(inputs.initial_files(all_entries(spec.worktree, spec.limits)))
            sandbox.mark_worktree_ready()
        if spec.is_built:
            sandbox.unpack_build()
        yield sandbox


_OpenSandbox = tuple[Sandbox, ExitStack]


class ContainerPool:
    """Gives each container to one run only. `close` removes all that are left."""

    def __init__(self, engine: Engine, grants: Grants, ahead: int) -> None:
        self._engine = engine
        self._grants = grants
        self._ahead = ahead
        self._spares: dict[SandboxSpec, deque[Future[_OpenSandbox]]] = {}  # most recently used last
        self._lock = threading.Lock()
        self._starting = ThreadPoolExecutor(max(ahead, 1))
        self._removing = ThreadPoolExecutor(max(ahead, 1))

    @contextmanager
    def take(self, spec: SandboxSpec) -> Iterator[Sandbox]:
        is_first, spare = not self._spares, self._spare(spec)
        try:
            sandbox, stack = spare.result() if spare else self._open(spec)
        except BaseException:
            if spare:
                self._discard(spare)
            raise
        try:
            if is_first and self._ahead:
                self._start_first_spare(spec)
            yield sandbox
        finally:
            self._removing.submit(stack.close)

    def close(self) -> None:
        for spares in self._spares.values():
            for spare in spares:
                self._discard(spare)
        self._starting.shutdown()
        self._removing.shutdown()

    def _spare(self, spec: SandboxSpec) -> Future[_OpenSandbox] | None:
        """None the first time, since that spec may never be asked for again."""
        with self._lock:
            known = spec in self._spares
            spares = self._spares[spec] = self._spares.pop(spec, deque())
            if len(self._spares) > _MAX_SPECS_WITH_SPARES:
                for unwanted in self._spares.pop(next(iter(self._spares))):
                    self._discard(unwanted)
            if not (known and self._ahead):
                return None
            # At most two at a time, or they would slow down the one that is needed now.
            for _ in range(min(self._ahead + 1 - len(spares), 2)):
                spares.append(self._starting.submit(self._open, spec))
            return spares.popleft()

    def _start_first_spare(self, spec: SandboxSpec) -> None:
        """The second run of a series nearly always has the same spec as the first."""
        with self._lock:
            if self._spares.get(spec) == deque():
                self._spares[spec].append(self._starting.submit(self._open, spec))

    def _open(self, spec: SandboxSpec) -> _OpenSandbox:
        stack = ExitStack()
        return stack.enter_context(open_sandbox(self._engine, spec, self._grants)), stack

    def _discard(self, spare: Future[_OpenSandbox]) -> None:
        if not spare.cancel():
            self._removing.submit(lambda: spare.result()[1].close())
