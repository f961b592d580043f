"""From a failed run to a stored record: confirming it, pinning its seed, and saving it.

A failure that used a cache is first run again without one.
This guards against the caches, so it asks only for the same verdict and signature. Whether a
stored record replays is a stricter question, which `replaying.verify` answers.
"""

import posixpath
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path

from msgspec.structs import replace

from repro.archive import EntryKind
from repro.engine import images
from repro.engine.protocol import LocalImage
from repro.errors import ReproError
from repro.execution.executor import Executor, Run, discard
from repro.execution.images import keep_image, pull_references
from repro.judge.masking import fingerprint
from repro.judge.seeds import find_seed
from repro.model import Grants, Limits, Outcome, Readings, Recipe, Record, Seed, Verdict
from repro.records import folder as records
from repro.runner import Confirm, RunOptions
from repro.runner.trees import may_be_layered
from repro.session import Session
from repro.snapshot.source import read_source
from repro.worktree.patch import MAX_PATCHED_FILE
from repro.worktree.scripts import is_script

_CONTROL_RUNS = 2
_FLAKY = "This failure is flaky: the same run has also ended without it."
_REPLACED = (
    "This failure happened only with a cached build or worktree, so the result of a run without "
    "the cache is used instead:"
)
_RANDOM_BUILD = "This failure did not happen again after a new build, so it may not replay:"
_CANNOT_BE_TESTED = 125  # the convention of `git bisect run`


class _Confirmation(Enum):
    CONFIRMED = auto()
    FLAKY = auto()
    ONLY_WITH_CACHE = auto()


def run_to_record(
    session: Session, image: LocalImage, grants: Grants, recipe: Recipe
) -> tuple[Recipe, Outcome]:
    """Run the recipe and show its output. Returns the outcome, and the recipe that gave it."""
    runner = session.runner(image, grants)
    outcome = runner.run(recipe, RunOptions(wanted_again=True, echo=session.observer.output))
    if not (outcome.verdict.failed and runner.used_a_cache):
        return recipe, outcome
    with session.observer.step("Confirming the failure without the cache"):
        result, pinned, uncached = _confirm(session, runner.run, recipe, outcome)
    if result is not _Confirmation.ONLY_WITH_CACHE:
        return recipe, outcome
    _note(session, _REPLACED, outcome)
    return pinned, uncached


class ConfirmedRuns:
    """The runs of a sweep, from any thread. The first failure of each fingerprint is confirmed.

    Once a cache has been seen to change an outcome, the remaining runs use none.
    """

    def __init__(self, session: Session, executor: Executor) -> None:
        self._session, self._executor = session, executor
        self._fresh = False
        self._confirming: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._confirmed: set[str] = set()

    def run(
        self, recipe: Recipe, cancelled: threading.Event
    ) -> tuple[Recipe, Outcome, bool | None]:
        """The third value is for `Record.verified`: False if the failure did not recur, or None."""

        def run(recipe: Recipe, options: RunOptions) -> Outcome:
            return self._executor.run(recipe, options._replace(cancelled=cancelled))

        session, fresh = self._session, self._fresh
        outcome = run(recipe, RunOptions(fresh=fresh, confirm=Confirm.IF_FAILED))
        shares_a_build = recipe.build and not outcome.ending.in_build
        is_cached = not fresh and (shares_a_build or may_be_layered(recipe.worktree))
        if not (outcome.verdict.failed and is_cached):
            return recipe, outcome, None
        key = fingerprint(outcome.signature)
        with self._confirming[key]:
            if key in self._confirmed:
                return recipe, outcome, None
            result, pinned, uncached = _confirm(session, run, recipe, outcome)
            if result is _Confirmation.ONLY_WITH_CACHE:
                if not shares_a_build or recipe.worktree.is_large:
                    if not self._fresh:
                        _note(session, _REPLACED, outcome)
                    self._fresh = True
                    discard(outcome)
                    return pinned, uncached, None
                # The cache restores such a build exactly, so the build itself must vary.
                advice = "If the build step uses random numbers, give it a fixed seed."
                _note(session, _RANDOM_BUILD, outcome, advice)
            self._confirmed.add(key)
            discard(uncached)
            return recipe, outcome, None if result is _Confirmation.CONFIRMED else False


def _confirm(
    session: Session, run: Run, recipe: Recipe, cached: Outcome
) -> tuple[_Confirmation, Recipe, Outcome]:
    """Run with the same seed and no cache. Also returns that run's recipe and outcome."""
    pinned = with_seed_pinned(recipe, cached, session.limits)
    uncached = run(pinned, RunOptions(fresh=True))
    if (uncached.verdict, uncached.signature) == (cached.verdict, cached.signature):
        return _Confirmation.CONFIRMED, pinned, uncached
    # One pass must not hide a flaky failure: see whether it can pass with the cache too.
    for _ in range(0 if uncached.verdict.failed else _CONTROL_RUNS):
        control = run(pinned, RunOptions())
        discard(control)
        if not control.verdict.failed:
            _note(session, _FLAKY, cached)
            return _Confirmation.FLAKY, pinned, uncached
    return _Confirmation.ONLY_WITH_CACHE, pinned, uncached


def _note(session: Session, text: str, failure: Outcome, *advice: str) -> None:
    session.observer.note("\n  ".join((text, failure.signature.partition("\n")[0], *advice)))


def with_seed_pinned(recipe: Recipe, outcome: Outcome, limits: Limits) -> Recipe:
    """The recipe that repeats the run: with what it read, and with the seed that it printed."""
    recipe = replace(recipe, readings=outcome.readings)
    printed = find_seed(outcome.log, outcome.artifacts, outcome.line, recipe.rules, outcome.file)
    if printed is None or (recipe.seed and recipe.seed.value == printed.value):
        return recipe
    if _is_one_of_several_clock_seeds(printed.value, outcome.readings):
        return replace(recipe, seed=recipe.seed or Seed(printed.value))
    pinning = {name: value for name, value in printed.env.items() if recipe.env.get(name) != value}
    given = recipe.seed.env if recipe.seed else {}
    recipe = replace(recipe, seed=Seed(printed.value, pinning | given))
    if printed.env:
        return recipe
    # No variable pins this tool's seed: rewrite each option that asks for a random one.
    pin = partial(printed.pin, rules=recipe.rules)
    scripts, command = dict(_scripts_to_pin(recipe, pin, limits)), []
    for before, word in pairwise(("", *recipe.command)):
        command.append(_pinned_after(pin, f"{before} ", word))
        path = posixpath.normpath(posixpath.join(recipe.folder, word))
        if option := printed.option_for(scripts.get(path, b""), recipe.rules):
            del scripts[path]  # left alone, it can change under a kept test
            if not any(printed.value in each for each in recipe.command):
                command.append(option)
    return replace(
        recipe,
        command=tuple(command),
        env={name: _pinned_after(pin, f"{name}=", text) for name, text in recipe.env.items()},
        overlay=recipe.overlay
        | {path: _pinned_script(pin, data) for path, data in scripts.items()},
    )


def _is_one_of_several_clock_seeds(seed: str, readings: Readings | None) -> bool:
    """Each simulation then gets its own back from the clock. Pinning would give all the same."""
    readers = readings.command.readers if readings and readings.command else ()
    starts = Counter(each.program for each in readers if each.wall)
    return any(
        starts[each.program] > 1 and seed in (str(time // 10**9) for time in accumulate(each.wall))
        for each in readers
    )


def _pinned_after(pin: Callable[[str], str], context: str, text: str) -> str:
    """The option can start before the text does: `-sv_seed random` is two arguments."""
    return pin(context + text).removeprefix(pin(context))


def _pinned_script(pin: Callable[[str], str], data: bytes) -> bytes:
    return pin(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _scripts_to_pin(
    recipe: Recipe, pin: Callable[[str], str], limits: Limits
) -> Iterator[tuple[str, bytes]]:
    for entry in read_source(recipe.worktree, limits):
        if entry.kind is EntryKind.FILE and entry.size <= MAX_PATCHED_FILE:
            data = b"".join(entry.content)
            if is_script(entry.path, data) and _pinned_script(pin, data) != data:
                yield entry.path, data


def is_worth_keeping(outcome: Outcome) -> bool:
    untestable = (
        outcome.verdict is Verdict.ERROR and outcome.ending.exit_status == _CANNOT_BE_TESTED
    )
    return outcome.verdict.failed and not untestable


def store(session: Session, made: Record, folder: Path, name: str | None = None) -> Record:
    """Save the record and then its image. If the image cannot be saved, the record still is."""
    saved = records.save(made, folder, name)
    assert saved.path
    image = made.recipe.image
    try:
        if local := images.find(session.engine, image):
            image = replace(image, pull=image.pull or pull_references(session, local))
            if image != made.recipe.image:
                records.amend(saved.path, image=image)
            keep_image(session, image, local, folder)
    except (ReproError, OSError) as error:
        session.observer.note(
            f"The image was not saved, and is only on its engine: {error}\n"
            f"  To share the record:  repro pack {saved.path} -o bug.zip"
        )
    except KeyboardInterrupt:
        session.observer.note(
            f"{saved.path} is complete, but its image may be only on this engine."
        )
        raise
    return replace(saved, recipe=replace(saved.recipe, image=image))
