"""The steps of one run: prepare the worktree, run the command, collect, judge."""

import tempfile
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from enum import Enum, auto
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple, Self

from msgspec.structs import asdict, replace

from repro import machine
from repro.archive import Entry
from repro.draws import DRAWN
from repro.engine.protocol import Engine, LocalImage
from repro.judge.rules_hash import rules_hash
from repro.judge.verdict import judge
from repro.model import Ending, Grants, Limits, Outcome, Readings, Recipe, StepReadings
from repro.packages import warming
from repro.runner import inputs, preload
from repro.runner.artifacts import Artifact, Collector, find_artifacts
from repro.runner.builds import BuildCache, BuildNotes, CachedBuild
from repro.runner.compiler_cache import CompilerCaches, StepCache, remove_compiler_cache
from repro.runner.layers import Layer, build_key
from repro.runner.log import Log, Sink
from repro.runner.pool import ContainerPool, SandboxSpec
from repro.runner.sandbox import Sandbox
from repro.runner.trees import CachedTree, TreeCache

_LOG_TAIL_SIZE = 2**16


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
    cache_entries: Collection[str] = ()  # those of the command's compiler cache that it has already
    may_be_shared: bool = True  # False if the build had results from a record's compiler cache


class ReadyRun(NamedTuple):
    """A run that has come as far as its command."""

    recipe: Recipe  # as it is run: without readings that its grants rule out
    built: BuiltSandbox
    command: preload.Step | None  # None if the build failed


class Runner:
    """Runs recipes in one image, from any thread. The files of its outcomes are in `scratch`.

    For a series of runs, it starts `ahead` containers before they are needed.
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
        self._compilers = CompilerCaches(engine, image, scratch, limits.cache, self._in_series)
        self.used_a_cache = False  # whether any run has started from a layer
        self._renames_folders = False

    def __enter__(self) -> Self:
        return self

    @machine.uninterrupted()
    def __exit__(self, *_: object) -> None:
        self._pool.close()
        self._compilers.close()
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
            sandbox, failed_build, evidence, in_volume, build_readings, *_ = built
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
            if command:
                cache = self._compiler_cache(recipe, "command", options)
                self._after_step(recipe, sandbox, log, options, cache, readings.command)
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
                first = [] if recipe.build else _first_files(recipe)
                cache = self._compiler_cache(recipe, "command", options)
                cached = cache.files(built.cache_entries) if cache else ()
                command.prepare(built.sandbox, chain(first, inputs.after_build(recipe), cached))
            yield ReadyRun(recipe, built, command)

    def _bypasses_caches(self, options: RunOptions) -> bool:
        # A layer would miss what a build wrote to a volume of the image, and might hold a secret.
        return options.fresh or bool(self.grants) or self.image.has_volumes

    def _compiler_cache(
        self, recipe: Recipe, step: Literal["build", "command"], options: RunOptions
    ) -> StepCache | None:
        # With a hit, a compiler could not run out of memory.
        is_off = self._bypasses_caches(options) or recipe.memory is not None
        return None if is_off else self._compilers.of_step(recipe, step)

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
                    builds.keep(layer, recipe, built.sandbox, log, notes, built.may_be_shared)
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
        image, in_volume = cached.layer if cached else self.image.id, cached is None
        cache = self._compiler_cache(recipe, "build" if recipe.build else "command", options)
        image, held = cache.on_top_of(image) if cache and not recipe.build else (image, set())
        sandbox = self._with_worktree(recipe, cached, image, options, stack)
        sandbox.delete(inputs.deleted(recipe))
        if not recipe.build:
            return BuiltSandbox(sandbox, None, [], in_volume, cache_entries=held)
        step = preload.Step(recipe, preload.fed(recipe).build)
        step.prepare(sandbox, chain(_first_files(recipe), cache.files() if cache else ()))
        may_be_shared = cache is None or cache.is_empty
        build = ("/bin/sh", "-c", recipe.build)
        timeout = recipe.timeout and replay_timeout(recipe.timeout)
        ending = self._run_step(recipe, sandbox, log, build, recipe.env, timeout)
        readings = step.readings(sandbox)
        self._after_step(recipe, sandbox, log, options, cache, readings)
        if cache:
            remove_compiler_cache(sandbox)
        if replace(ending, killed_jobs=()) != Ending(exit_status=0):  # it may leave a daemon
            return BuiltSandbox(sandbox, replace(ending, in_build=True), [], in_volume, readings)
        evidence = _evidence_in(find_artifacts(sandbox, recipe.env, recipe.rules))
        return BuiltSandbox(sandbox, None, evidence, in_volume, readings, (), may_be_shared)

    def _with_worktree(
        self,
        recipe: Recipe,
        cached: CachedTree | None,
        image: str,
        options: RunOptions,
        stack: ExitStack,
    ) -> Sandbox:
        spec = SandboxSpec(image, self.image.platform, recipe.memory)
        if cached is None:
            spec = spec._replace(worktree=recipe.worktree, in_volume=True, limits=self._limits)
            return self._take(spec, options, stack)
        self.used_a_cache = True
        sandbox = self._take(spec, options, stack)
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

    def _after_step(
        self,
        recipe: Recipe,
        sandbox: Sandbox,
        log: Log,
        options: RunOptions,
        cache: StepCache | None,
        readings: StepReadings | None,
    ) -> None:
        if cache is None or cache.is_empty:
            warming.count_build(self.engine, self.image, readings)
        if cache:
            log.seconds += cache.after_step(recipe, sandbox, options.keep)


def _first_files(recipe: Recipe) -> list[Entry]:
    """What the first step needs besides the worktree."""
    return inputs.before_build(recipe) + preload.library(recipe)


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
