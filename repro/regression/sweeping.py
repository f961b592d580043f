"""Running one command for many seeds."""

import hashlib
import threading
import time
from collections.abc import Sequence
from contextlib import closing

from msgspec.structs import replace

from repro import machine, wording
from repro.analysis.reading import group_records
from repro.config import Config
from repro.errors import EngineError, UsageError
from repro.execution.choosing import ExecutorOptions, open_executor
from repro.execution.executor import Executor, run_in_parallel
from repro.execution.images import project_image
from repro.execution.recording import ConfirmedRuns, is_worth_keeping, store, with_seed_pinned
from repro.execution.replaying import verify
from repro.model import Outcome, Recipe, Record, Seed, Summary, Verdict
from repro.recipes.advice import advise
from repro.recipes.capture import Capture, capture
from repro.recipes.seeds import Seeds
from repro.records import folder as records
from repro.records.naming import name_for, with_suffix
from repro.regression.results import SeedRun, Sweep
from repro.regression.seed_check import AlikeRuns, doubt_from_draws, sample_of
from repro.runner import RunOptions
from repro.session import Session

PLACEHOLDER = "{seed}"
_LONGEST_IN_A_NAME = 250  # digits; a file name has at most 255 bytes


def run_seeds(
    session: Session,
    command: Sequence[str],
    seeds: Seeds,
    config: Config,
    options: ExecutorOptions,
    max_failures: int | None,
) -> Sweep:
    """Run the command for each seed on one snapshot and one build, and record what does not pass.

    Ctrl-C returns the results so far. So does a failed build, which would fail for every seed.
    """
    started = time.monotonic()
    if not any(PLACEHOLDER in text for text in (*command, *config.env)):
        raise UsageError(
            "nothing passes the seed to the command, so every run would be the same",
            f"Write {PLACEHOLDER} in the command, or add:  --env SEED={PLACEHOLDER}",
        )
    if PLACEHOLDER in (config.build or ""):
        raise UsageError(
            f"the build step runs once for all seeds, so it cannot use {PLACEHOLDER}",
            "Move the part that needs the seed into the command.",
        )
    captured = capture(session, command, config, options.grants)
    machine.remove_abandoned(captured.records)
    recipe = captured.recipe(project_image(session, config)[0])
    session.may_use_bubblewrap &= not config.always  # the engine would have to repeat every run
    executor = open_executor(session, options._replace(expected_runs=len(seeds), may_restart=False))
    executor.add_image(recipe.image)
    results, confirmed = _Results(session, captured, config), ConfirmedRuns(session, executor)

    def run(seed: str, cancelled: threading.Event) -> tuple[str, Record]:
        ran, outcome, verified = confirmed.run(_for_seed(recipe, seed), cancelled)
        origin, patch = captured.origin, captured.snapshot.patch
        record = Record(recipe=ran, outcome=outcome, origin=origin, patch=patch, verified=verified)
        return seed, _pinned_and_verified(session, executor, record, config, cancelled)

    stopped, interrupted, warning = None, False, None
    title = f"Running {wording.plural(len(seeds), 'seed')}"
    try:
        with (
            session.observer.count(title, len(seeds)) as advance,
            closing(run_in_parallel(run, seeds, executor.jobs)) as finished,
        ):
            for seed, record in finished:
                with machine.uninterrupted():  # or a record could be stored and not reported
                    results.add(seed, record)
                advance(1)
                if record.outcome.ending.in_build:
                    stopped = "the build step failed"
                elif len(results.failures) == max_failures and len(results.runs) < len(seeds):
                    stopped = f"--max-failures is {max_failures}"
                if stopped:
                    break
        if not stopped and len(results.runs) > 1 and results.alike.all_alike:
            warning = _check_the_seed(session, executor, recipe, results.in_order(), config)
    except KeyboardInterrupt:
        stopped, interrupted = "it was interrupted", True
    except EngineError as error:
        ran = wording.plural(len(results.runs), "seed")
        so_far = f"{ran} had run, and the records so far are in {captured.records}."
        raise EngineError(str(error), so_far) from error
    grouping = group_records(results.failures, config.group)
    seconds = time.monotonic() - started
    return Sweep(results.in_order(), len(seeds), grouping, seconds, stopped, interrupted, warning)


def _check_the_seed(
    session: Session, executor: Executor, recipe: Recipe, runs: Sequence[SeedRun], config: Config
) -> str | None:
    """For runs that were all alike. Raises if they did not fail and the seed had no effect."""
    outcome = runs[0].outcome
    if outcome.verdict.failed and outcome.verdict is not Verdict.FAIL:
        return None  # they did not get as far as a result
    recipes = [_for_seed(recipe, seed) for seed in sample_of([run.seed for run in runs])]
    with session.observer.step("Every run printed the same, so checking that the seed is used"):
        doubt = doubt_from_draws(session, executor, recipes, outcome, config.generators)
    if doubt is None:
        return None
    alike = f"each of the {len(runs):,} runs printed and wrote the same"
    if not doubt.is_certain:
        return f"It is not known whether the seed reached the bench: {alike}, and {doubt.reason}."
    if outcome.verdict.failed:
        return f"The seed has no effect: {alike}, and {doubt.reason}."
    raise UsageError(
        f"the seed has no effect: {alike}, and {doubt.reason}",
        "Check the name and the letter case of the plusarg or variable, and that the bench seeds "
        "its random calls from it.",
        "If it seeds a function of its own, name that under `generators` in repro.toml.",
    )


def _for_seed(recipe: Recipe, seed: str) -> Recipe:
    """The variables that hold the seed go to the command only, so all seeds share one build."""
    seeded = {name: text for name, text in recipe.env.items() if PLACEHOLDER in text}
    return replace(
        recipe,
        command=tuple(word.replace(PLACEHOLDER, seed) for word in recipe.command),
        env={name: text for name, text in recipe.env.items() if name not in seeded},
        seed=Seed(seed, {name: text.replace(PLACEHOLDER, seed) for name, text in seeded.items()}),
    )


def _pinned_and_verified(
    session: Session, executor: Executor, record: Record, config: Config, cancelled: threading.Event
) -> Record:
    recipe, outcome = record.recipe, record.outcome
    if not (config.always or is_worth_keeping(outcome)):
        return record
    record = replace(record, recipe=with_seed_pinned(recipe, outcome, session.limits))
    if config.verify:

        def run(recipe: Recipe, options: RunOptions) -> Outcome:
            return executor.run(recipe, options._replace(cancelled=cancelled))

        record = replace(record, verified=verify(session, run, record))
    return record


def _folder_name(seed: str) -> str:
    if len(seed) <= _LONGEST_IN_A_NAME:
        return f"seed-{seed}"
    return f"seed-{seed[:20]}_{hashlib.sha256(seed.encode()).hexdigest()[:16]}"


class _Results:
    """Stores each run as it finishes, and keeps a summary of it."""

    def __init__(self, session: Session, captured: Capture, config: Config) -> None:
        self.runs: list[SeedRun] = []
        self.failures: list[Record] = []  # their scratch files are already deleted
        self.alike = AlikeRuns(config.rules)
        self._session, self._captured, self._config = session, captured, config

    def in_order(self) -> tuple[SeedRun, ...]:
        return tuple(sorted(self.runs, key=lambda run: (len(run.seed), run.seed)))

    def add(self, seed: str, record: Record) -> None:
        config, outcome, observer = self._config, record.outcome, self._session.observer
        failed = outcome.verdict.failed
        if not self.runs or (failed and not self.failures):
            advise(observer, record.recipe, outcome, self._captured)
        if config.always or is_worth_keeping(outcome):
            name = with_suffix(name_for(record.recipe, outcome.signature, seed))
            record = store(self._session, record, self._captured.records, name)
        if config.output:
            records.copy_run(outcome, self._session.cwd / config.output / _folder_name(seed))
        self.runs.append(SeedRun(seed, outcome.part(Summary), record.path))
        if failed:
            self.failures.append(record)
        observer.detail(f"{len(self.failures):,} failed")
        self.alike.add(outcome)
