"""Running versions of a record, as often as it takes to tell whether they have its failure.

A run that fails proves that its version is bad. A run that passes only suggests that it is good.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Generic, NamedTuple, TypeVar

from msgspec.structs import replace

from repro import wording
from repro.errors import Cancelled, ShrinkError
from repro.execution.executor import Executor, discard
from repro.judge.recurrence import fail_alike
from repro.model import Recipe, Verdict
from repro.recipes.instrumenting import Instrumenter
from repro.records.stored import OpenedRecord
from repro.reducer.bisect.undecided import Undecided
from repro.reducer.bisection import CONFIDENCE, Confirmation
from repro.reducer.probes import JudgedRun, RecipeProblem
from repro.reducer.sameness import Sameness
from repro.reducer.search import Budget, Observation, ReductionProblem, Result
from repro.reducer.search.confidence import MAX_RUNS, chance_of_luck, is_confirmed, runs_to_see
from repro.reducer.search.questions import Question, Step
from repro.runner import Confirm, RunOptions
from repro.worktree.tree import Tree

C = TypeVar("C", bound=Hashable)
V = TypeVar("V", bound=Hashable)
T = TypeVar("T")
_Probe = Callable[[C, threading.Event], Result]

_MISS_IN_SEARCH = 0.1  # a miss there only costs runs: confirming the boundary shows it
_CONTROL_RUNS = 3  # at least, for a pass that a claim rests on
_RUNS_TO_REPRODUCE = 20
_FAILURES_TO_REPRODUCE = 3
_SIGNATURES_OF_RANDOM_VALUES = 5


class Seen(IntEnum):
    """How a run ended. A version counts as the highest that any run of it showed."""

    OTHER = 0  # it could not be tested, or it failed another check
    PASS = 1
    ALIKE = 2  # the recorded check failed, at another time or with other values
    EXACT = 3

    def as_result(self, level: "Seen") -> Result:
        """For a search in which `level` and above are bad."""
        if self is Seen.OTHER:
            return Result.OTHER
        return Result.SAME if self >= level else Result.PASS


class Run(NamedTuple):
    seen: Seen
    signature: str = ""  # as `Sameness.signature` gives it
    reason: str = ""  # for OTHER
    is_final: bool = False  # running it again would not help


class Untestable(Exception):
    """A version has no recipe. The message says why."""


class _Refuted(Exception):
    """An answer that the search was given may be wrong, so it must go back."""


@dataclass
class Tally:
    runs: list[Run] = field(default_factory=list)

    @property
    def seen(self) -> Seen:
        return max((run.seen for run in self.runs), default=Seen.OTHER)

    @property
    def signatures(self) -> set[str]:
        """Of the runs that came closest to the recorded failure."""
        return {run.signature for run in self.runs if run.seen is self.seen}

    def count(self, level: Seen) -> int:
        return sum(run.seen >= level for run in self.runs)


class Predicate(ReductionProblem[C]):
    """A search whose probe is a function."""

    def __init__(
        self, probe: _Probe[C], budget: Budget, jobs: int, on_progress: Callable[[], None]
    ) -> None:
        super().__init__(budget, jobs, on_progress)
        self._probe = probe

    def probe(self, candidate: C, cancelled: threading.Event) -> Observation:
        return Observation(self._probe(candidate, cancelled))


class TrialOptions(NamedTuple):
    match: str | None = None
    repeat: int = 1
    confidence: float = CONFIDENCE


class Trials(Generic[V]):
    """All the runs of one bisection. `recipe_of` may raise `Untestable`."""

    def __init__(
        self,
        opened: OpenedRecord,
        tree: Tree,
        recipe_of: Callable[[V], Recipe],
        executor: Executor,
        budget: Budget,
        options: TrialOptions,
    ) -> None:
        record = opened.record
        if not record.outcome.verdict.failed:
            raise ShrinkError("this record passed, so there is no failure to bisect")
        self.budget, self.jobs = budget, executor.jobs
        self.values_vary = False  # from run to run, so that only the check tells failures apart
        self._recipe_of, self._repeat = recipe_of, options.repeat
        self._confidence, self._doubt = options.confidence, 1 - options.confidence / 100
        self._instrumenter = Instrumenter(tree, record.recipe.generators)
        sameness = Sameness(record.outcome, tree.select, options.match)
        instrument = self._instrumenter.instrumented
        self._recipes = RecipeProblem(executor, budget, sameness, instrument=instrument)
        self._tallies: defaultdict[V, Tally] = defaultdict(Tally)
        self._confirmed: dict[tuple[V, ...], Confirmation | None] = {}
        self._attempts = 0
        self._is_refuted = False
        executor.add_image(record.recipe.image, opened.stored)

    def tally(self, version: V) -> Tally:
        return self._tallies[version]

    def skipped(self) -> dict[V, str]:
        tallies = self._tallies.copy().items()
        return {v: t.runs[0].reason for v, t in tallies if t.runs and t.seen is Seen.OTHER}

    def search(self, recorded: V, find: Callable[[], T]) -> T:
        """Call `find` until no answer that it was given has changed by its end.

        Each call retraces the last one from the runs so far, up to the answer that was wrong.
        """
        self._reproduce(recorded)
        while True:
            self._is_refuted = False
            try:
                found = find()
            except (_Refuted, Undecided):
                if not self._is_refuted:
                    raise
            else:
                if not self._is_refuted:
                    return found

    def _add(self, version: V, run: Run, was_answered: bool) -> None:
        tally = self.tally(version)
        if was_answered and run.seen > max(tally.seen, Seen.PASS):
            self._is_refuted = True
        tally.runs.append(run)

    def _reproduce(self, recorded: V) -> None:
        """See the recorded failure again. If it does not come at once, learn how often it does."""
        tally = self.tally(recorded)
        recipe = self._recipe_of(recorded)
        while len(tally.runs) < _RUNS_TO_REPRODUCE * self._repeat and not self.values_vary:
            tally.runs.append(self.run(recipe))
            if tally.count(Seen.EXACT) in (len(tally.runs), _FAILURES_TO_REPRODUCE):
                return
            others = {run.signature for run in tally.runs if run.seen is Seen.ALIKE}
            self.values_vary = len(others) >= _SIGNATURES_OF_RANDOM_VALUES
        if tally.seen < Seen.ALIKE:
            now = tally.runs[0].reason or "it passes"
            raise ShrinkError(
                f"the failure was reproduced in 0 of {len(tally.runs)} runs: {now}",
                f"If it is that rare, try more often:  --repeat {5 * self._repeat}",
            )
        self.values_vary |= tally.seen is Seen.ALIKE
        if self.values_vary:
            alike = (run.seen is Seen.ALIKE for run in tally.runs)
            tally.runs = [
                run._replace(seen=Seen.EXACT) if is_alike else run
                for run, is_alike in zip(tally.runs, alike, strict=True)
            ]

    def require_steady(self, recorded: V) -> None:
        """Run the record until a control's runs are enough to show that it lacks the exact failure.

        If that proves flaky, `search` starts over, and then gives each version more runs.
        """
        tally, recipe = self.tally(recorded), self._recipe_of(recorded)
        if tally.count(Seen.EXACT) < len(tally.runs):
            return
        while chance_of_luck(len(tally.runs), _CONTROL_RUNS) > self._doubt:
            tally.runs.append(run := self.run(recipe))
            if run.seen is not Seen.EXACT:
                self._is_refuted = True
                raise _Refuted

    def test(
        self,
        version: V,
        level: Seen,
        cancelled: threading.Event | None = None,
        *,
        is_control: bool = False,
    ) -> Seen:
        """Run a version until it reaches `level`, or has had enough runs. Earlier runs count."""
        tally, recipe = self.tally(version), None
        was_answered = bool(tally.runs)
        tries = max(self.tries(level), _CONTROL_RUNS) if is_control else self._search_tries(level)
        while tally.seen < level and len(tally.runs) < tries:
            if tally.runs and tally.runs[-1].is_final:
                break
            try:
                recipe = recipe or self._recipe_of(version)
            except Untestable as error:
                self.budget.charge()  # so that --max-runs also bounds the commits that are tried
                reason = " ".join(str(error).split())
                tally.runs.append(Run(Seen.OTHER, reason=reason, is_final=True))
            else:
                self._add(version, self.run(recipe, cancelled), was_answered)
        return tally.seen

    def tries(self, level: Seen = Seen.ALIKE, miss: float | None = None) -> int:
        """After how many runs without a failure there is likely to be none."""
        tallies = self._tallies.copy().values()
        flaky = [each for each in tallies if 0 < each.count(level) < len(each.runs)]
        if not flaky:
            return self._repeat
        failures, runs = sum(t.count(level) for t in flaky), sum(len(t.runs) for t in flaky)
        return max(self._repeat, runs_to_see(failures, runs, miss or self._doubt))

    def _search_tries(self, level: Seen) -> int:
        return self.tries(level, _MISS_IN_SEARCH)

    def predicate(
        self, probe: _Probe[C], on_progress: Callable[[], None] = lambda: None
    ) -> Predicate[C]:
        return Predicate(probe, self.budget, self.jobs, on_progress)

    def in_order(
        self, work: Callable[[T, threading.Event], object], items: Sequence[T]
    ) -> Generator[T, None, None]:
        """Yield each item once it is worked on. Idle workers go ahead until this is closed."""

        def probe(index: int, cancelled: threading.Event) -> Result:
            work(items[index], cancelled)
            return Result.SAME

        def step(index: int) -> Step[int]:
            return Question(index, lambda _: step(index + 1), 1) if index < len(items) else index

        with self.predicate(probe) as problem:
            question = step(0)
            while isinstance(question, Question):
                result = problem.ask(question, lambda index: index)
                yield items[question.subject]
                question = question.after(result)

    def first_good(self, versions: Sequence[V], level: Seen) -> V | None:
        """The first that can be tested and stays below `level`."""
        with closing(self.in_order(lambda v, stop: self.test(v, level, stop), versions)) as tested:
            return next((v for v in tested if Seen.OTHER < self.tally(v).seen < level), None)

    def confirm(self, bad: V, good: Sequence[V]) -> Confirmation | None:
        """Run both sides of a boundary until chance is ruled out. None if it cannot be.

        The runs that led the search here do not count, as they were picked for how they ended.
        If a good side fails, `search` starts over.
        """
        if self._is_refuted:
            raise _Refuted
        sides = (bad, *good)
        if sides not in self._confirmed:
            self._attempts += 1
            self._confirmed[sides] = self._confirm(sides)
        return self._confirmed[sides]

    def _confirm(self, sides: tuple[V, ...]) -> Confirmation | None:
        recipes = {side: self._recipe_of(side) for side in sides}
        fresh = {side: Tally() for side in sides}
        bad, *good = fresh.values()

        def is_confirmed_after(more: int) -> bool:
            passes = min(each.count(Seen.PASS) for each in good) + more
            failures, runs = bad.count(Seen.ALIKE) + more, len(bad.runs) + more
            return is_confirmed(failures, runs, passes, self._doubt, self._attempts)

        while not is_confirmed_after(0):
            # As many rounds at once as are needed even if each goes as expected.
            rounds = next(filter(is_confirmed_after, range(1, MAX_RUNS - len(bad.runs) + 1)), 0)
            if not rounds:
                return None
            with closing(self._rounds(recipes, rounds, is_first=not bad.runs)) as runs:
                for side, run in runs:
                    fresh[side].runs.append(run)
                    self._add(side, run, was_answered=True)
                    if side != sides[0] and run.seen >= Seen.ALIKE:
                        raise _Refuted
        passes = min(each.count(Seen.PASS) for each in good)
        return Confirmation(self._confidence, bad.count(Seen.ALIKE), len(bad.runs), passes)

    def _rounds(
        self, recipes: dict[V, Recipe], rounds: int, is_first: bool
    ) -> Generator[tuple[V, Run], None, None]:
        """The sides take turns, so that whatever drifts on the machine meets them all alike."""
        turns = list(enumerate(list(recipes) * rounds))
        runs: dict[int, Run] = {}

        def work(turn: tuple[int, V], cancelled: threading.Event) -> None:
            number, side = turn
            confirm = Confirm.ALWAYS if is_first and number < len(recipes) else Confirm.NEVER
            runs[number] = self.run(recipes[side], cancelled, confirm)

        with closing(self.in_order(work, turns)) as done:
            yield from ((side, runs[number]) for number, side in done)

    def run(
        self,
        recipe: Recipe,
        cancelled: threading.Event | None = None,
        confirm: Confirm = Confirm.NEVER,
    ) -> Run:
        options = RunOptions(cancelled=cancelled, confirm=confirm)
        judged = self._recipes.check(replace(recipe, evidence_only=True), options)
        try:
            if cancelled and cancelled.is_set():
                raise Cancelled
            return self._classify(recipe, judged)
        finally:
            discard(judged.outcome)

    def _classify(self, recipe: Recipe, judged: JudgedRun) -> Run:
        result, outcome, signature = judged.result, judged.outcome, judged.signature
        sameness, recorded = self._recipes.sameness, self._recipes.sameness.recorded
        if result is Result.PASS:
            fed = () if recipe.feed is None else recipe.sites
            if fed and (missing := self._instrumenter.missing(fed, recipe.edits, outcome)):
                reason = f"the recorded random calls do not exist there: {missing}"
                return Run(Seen.OTHER, reason=reason, is_final=True)
            return Run(Seen.PASS)
        if result is Result.SAME:
            is_exact = self.values_vary or signature == sameness.signature(recorded, {})
            return Run(Seen.EXACT if is_exact else Seen.ALIKE, signature)
        # The line of the check may have been edited since.
        if fail_alike(outcome, recorded) and sameness.matches(outcome):
            return Run(Seen.ALIKE, signature)
        line = wording.shortened(outcome.signature.partition("\n")[0], 120)
        is_error = outcome.verdict is Verdict.ERROR
        how = "did not build" if is_error else "fails differently"
        return Run(Seen.OTHER, reason=f"it {how}: {line}", is_final=is_error)
