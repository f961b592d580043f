"""The steps of one run: prepare the worktree, run the command, collect, judge."""

import re
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple, Self

from msgspec.structs import asdict, replace

from repro import machine
from repro.archive import Entry
from repro.draws import DRAWN
from repro.engine.protocol import Engine, LocalImage
from repro.judge.rules_hash import rules_hash
from repro.judge.verdict import judge
from repro.model import Ending, Grants, Limits, Outcome, Readings, Recipe, StepReadings
from repro.runner import inputs, preload
from repro.runner.artifacts import Artifact, Collector, find_artifacts
from repro.runner.builds import BuildCache, BuildNotes, CachedBuild
from repro.runner.layers import Layer, build_key
from repro.runner.log import Log, Sink
from repro.runner.pool import ContainerPool, SandboxSpec
from repro.runner.sandbox import Sandbox
from repro.runner.trees import CachedTree, TreeCache

_MAX_CCACHE_SIZE = 256 * 10**6
_LOG_TAIL_SIZE = 2**16
_CCACHE_RESULT = re.compile(rb"cCrS|\xcc\xac.\x00", re.S)  # before version 4.7, and since


def replay_timeout(seconds: float) -> float:
    """The timeout for repeating something that took this long."""
    return 10 * seconds + 60


class Confirm(Enum):
    """When a run must be done on the user's own engine, since a result will rest on it."""

    NEVER = auto()
    IF_FAILED = auto()
    ALWAYS = auto()


class RunOptions(NamedTuple):
    """How to carry out a run. No option changes its outcome; all that can is in the `Recipe`."""

    fresh: bool = False  # neither read nor fill any cache
    keep: bool = True  # cache the build, since other runs will need it
    wanted_again: bool = False  # cache a large worktree too, as a series of runs always does
    echo: Sink | None = None  # gets the output as it comes
    cancelled: threading.Event | None = None  # once it is set, the run raises `Cancelled`
    confirm: Confirm = Confirm.NEVER


_DEFAULTS = RunOptions()


class BuiltSandbox(NamedTuple):
    """A container in which the build step, if there is one, is over."""

    sandbox: Sandbox
    failed_build: Ending | None
    evidence: list[Artifact]  # written by the build step, if it succeeded
    in_volume: bool  # False if the worktree comes from a layer
    readings: StepReadings | None = None  # of the build step


class ReadyRun(NamedTuple):
    """A run that has come as far as its command."""

    recipe: Recipe  # as it is run: without readings that its grants rule out
    built: BuiltSandbox
    command: preload.Step | None  # None if the build failed


class Runner:
    """Runs recipes in one image, from any thread. The files of its outcomes are in `scratch`.

    For a series of runs, it starts `ahead` containers before they are needed, and copies one run's
    new ccache files into the later ones.
    """

    def __init__(
        self,
        engine: Engine,
        image: LocalImage,
        scratch: Path,
        grants: Grants,
        limits: Limits,
        ahead: int = 0,
    ) -> None:
        self.engine, self.image, self.grants = engine, image, grants
        self._scratch, self._limits, self._in_series = scratch, limits, ahead > 0
        self._pool = ContainerPool(engine, grants, ahead)
        self._trees = TreeCache(engine, image, limits, self._in_series)
        self._builds = BuildCache(engine, image, limits.cache, self._in_series)
        self.used_a_cache = False  # whether any run has started from a layer
        self._renames_folders = False
        self._ccache_saved_for: set[str] = set()
        self._ccache: list[Entry] = []

    def __enter__(self) -> Self:
        return self

    @machine.uninterrupted()
    def __exit__(self, *_: object) -> None:
        self._pool.close()
        self._builds.close()
        self._trees.close()

    def run(self, recipe: Recipe, options: RunOptions = _DEFAULTS) -> Outcome:
        if not self._renames_folders:
            outcome, in_volume = self._run(recipe, options)
            if in_volume or not _could_not_rename(outcome):
                return outcome
            self._renames_folders = True
            if options.echo:
                options.echo(
                    b"\nrepro: cannot rename a cached folder; running again without the cache\n"
                )
        return self._run(recipe, options._replace(fresh=True))[0]

    def _run(self, recipe: Recipe, options: RunOptions) -> tuple[Outcome, bool]:
        folder, secrets = Path(tempfile.mkdtemp(dir=self._scratch)), self.grants.secrets
        with (
            Log(folder / "run.log", secrets, options.echo) as log,
            self.sandbox(recipe, log, options) as (recipe, built, command),
        ):
            sandbox, failed_build, evidence, in_volume, build_readings = built
            collector = Collector(recipe, folder, self._limits, secrets)
            collector.fetch(sandbox, evidence)  # before the command can delete it
            log_start = 0 if failed_build else log.size
            if recipe.draw_limit is not None and not failed_build:
                sandbox.stop_after_draws(recipe.draw_limit)
            ending = failed_build or self._run_step(
                recipe, sandbox, log, recipe.command, recipe.variables, recipe.timeout
            )
            readings = Readings(build_readings, command.readings(sandbox) if command else None)
            written = find_artifacts(sandbox, recipe.variables, recipe.rules)
            collector.fetch(sandbox, _evidence_in(written) if recipe.evidence_only else written)
            drawn = _fetch_draw_log(sandbox, folder) if recipe.feed is not None else None
            if self._in_series and options.keep and not self._bypasses_caches(options):
                self._save_ccache(recipe, sandbox)
        artifacts, left_out = collector.finish()
        outcome = Outcome(
            **asdict(judge(log.path, ending, recipe.rules, artifacts, log_start)),
            judge=rules_hash(),
            ending=ending,
            seconds=round(log.seconds, 3),
            log_start=log_start,
            left_out=left_out,
            log=log.path,
            artifacts=artifacts,
            drawn=drawn,
            readings=readings if recipe.readings else None,
        )
        return outcome, in_volume

    @contextmanager
    def sandbox(
        self, recipe: Recipe, log: Log, options: RunOptions = _DEFAULTS
    ) -> Iterator[ReadyRun]:
        """A container that is ready for the command."""
        recipe = preload.without_unusable_readings(recipe, self.grants)
        with ExitStack() as stack:
            built, command = self._build_or_reuse(recipe, log, options, stack), None
            if not built.failed_build:
                command = preload.Step(recipe, preload.fed(recipe).command)
                first = [] if recipe.build else self._first_files(recipe, options)
                command.prepare(built.sandbox, first + inputs.after_build(recipe))
            yield ReadyRun(recipe, built, command)

    def _bypasses_caches(self, options: RunOptions) -> bool:
        # A layer would miss what a build wrote to a volume of the image, and might hold a secret.
        return options.fresh or bool(self.grants) or self.image.has_volumes

    def _build_or_reuse(
        self, recipe: Recipe, log: Log, options: RunOptions, stack: ExitStack
    ) -> BuiltSandbox:
        if not recipe.build or self._bypasses_caches(options):
            return self._build(recipe, log, options, stack)
        builds = self._builds
        layer = stack.enter_context(Layer(self.engine, self.image, build_key(recipe)).in_use())
        built = None
        with layer.creation_lock():
            fed = preload.fed(recipe).build
            cached = builds.find(layer, fed)
            if cached is None and options.keep and builds.may_keep(layer, fed):
                built = self._build(recipe, log, options, stack, to_keep=True)
                if not built.failed_build:
                    notes = BuildNotes(log.seconds, built.in_volume, built.evidence, built.readings)
                    builds.keep(layer, recipe, built.sandbox, log, notes)
        if cached:
            built = self._reuse(cached, recipe, log, options, stack)
        if built and built.sandbox.has_build:
            return built
        if built:  # its tar could not be unpacked
            builds.disable(layer)
        return self._build(recipe, log, options, stack)

    def _reuse(
        self, cached: CachedBuild, recipe: Recipe, log: Log, options: RunOptions, stack: ExitStack
    ) -> BuiltSandbox:
        in_volume, platform = cached.notes.in_volume, self.image.platform
        spec = SandboxSpec(
            cached.image, platform, recipe.memory, in_volume=in_volume, is_built=True
        )
        if (sandbox := self._take(spec, options, stack)).has_build:
            self.used_a_cache = True
            cached.write_output(log)
        return BuiltSandbox(sandbox, None, cached.notes.evidence, in_volume, cached.notes.readings)

    def _build(
        self, recipe: Recipe, log: Log, options: RunOptions, stack: ExitStack, to_keep: bool = False
    ) -> BuiltSandbox:
        """Always a clean build: an incremental one would have to trust file times."""
        tree, cached = recipe.worktree, None
        if not (options.fresh or self.image.has_volumes or (to_keep and not tree.is_large)):
            cached = self._trees.get(tree, options.wanted_again)
        sandbox, in_volume = self._with_worktree(recipe, cached, options, stack), cached is None
        sandbox.delete(inputs.deleted(recipe))
        if not recipe.build:
            return BuiltSandbox(sandbox, None, [], in_volume)
        step = preload.Step(recipe, preload.fed(recipe).build)
        step.prepare(sandbox, self._first_files(recipe, options))
        build = ("/bin/sh", "-c", recipe.build)
        timeout = recipe.timeout and replay_timeout(recipe.timeout)
        ending = self._run_step(recipe, sandbox, log, build, recipe.env, timeout)
        readings = step.readings(sandbox)
        if replace(ending, killed_jobs=()) != Ending(exit_status=0):  # it may leave a daemon
            return BuiltSandbox(sandbox, replace(ending, in_build=True), [], in_volume, readings)
        evidence = _evidence_in(find_artifacts(sandbox, recipe.env, recipe.rules))
        return BuiltSandbox(sandbox, None, evidence, in_volume, readings)

    def _first_files(self, recipe: Recipe, options: RunOptions) -> list[Entry]:
        """What the first step needs besides the worktree."""
        ccache = [] if options.fresh else self._ccache
        return inputs.before_build(recipe) + preload.library(recipe) + ccache

    def _with_worktree(
        self, recipe: Recipe, cached: CachedTree | None, options: RunOptions, stack: ExitStack
    ) -> Sandbox:
        spec = SandboxSpec(self.image.id, self.image.platform, recipe.memory)
        if cached is None:
            spec = spec._replace(worktree=recipe.worktree, in_volume=True, limits=self._limits)
            return self._take(spec, options, stack)
        self.used_a_cache = True
        sandbox = self._take(spec._replace(image=cached.layer), options, stack)
        if cached.delta:
            sandbox.delete(list(map(inputs.in_container, cached.delta.deleted)))
            sandbox.put(inputs.in_worktree(cached.delta.entries()))
        return sandbox

    def _take(self, spec: SandboxSpec, options: RunOptions, stack: ExitStack) -> Sandbox:
        sandbox = stack.enter_context(self._pool.take(spec))
        sandbox.cancelled = options.cancelled
        return sandbox

    def _run_step(
        self,
        recipe: Recipe,
        sandbox: Sandbox,
        log: Log,
        command: Sequence[str],
        env: dict[str, str],
        timeout: float | None,
    ) -> Ending:
        log_limit = min(self._limits.log, recipe.log_limit or self._limits.log)
        env, max_output = env | self.grants.secrets, max(log_limit - log.size, 0)
        sandbox.start_tracking_writes()
        with log.step():
            return sandbox.run(command, recipe.folder, env, timeout, log.write, max_output)

    def _save_ccache(self, recipe: Recipe, sandbox: Sandbox) -> None:
        """Keep ccache's results, which it finds by preprocessed source, but not its manifests.

        A manifest lists the headers that were read, and so overlooks a new one that shadows them.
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


def _could_not_rename(outcome: Outcome) -> bool:
    """Overlay file systems refuse to rename a folder of a lower layer, with EXDEV."""
    if not outcome.verdict.failed:
        return False
    with outcome.log.open("rb") as log:
        log.seek(max(outcome.log.stat().st_size - _LOG_TAIL_SIZE, 0))
        return b"cross-device link" in (outcome.signature.encode() + log.read()).lower()


def _evidence_in(found: list[Artifact]) -> list[Artifact]:
    return [file for file in found if file.is_evidence]


def _fetch_draw_log(sandbox: Sandbox, folder: Path) -> Path:
    with (folder / "drawn").open("xb") as file:
        for entry in sandbox.get_files(
            [each.path for each in sandbox.written_files([DRAWN]).files]
        ):
            file.writelines(entry.content)
    return folder / "drawn"
