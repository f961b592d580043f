"""Probes: runs of changed recipes, and the one gate that accepts or rejects a candidate."""

import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from repro.errors import ReplayError, ShrinkError
from repro.execution.executor import Executor, discard
from repro.execution.replaying import host_fault
from repro.model import Outcome, Recipe, Verdict
from repro.reducer.parts.base import Candidate
from repro.reducer.sameness import Sameness, log_tail
from repro.reducer.search import Budget, LimitReached, Observation, ReductionProblem, Result
from repro.runner import RunOptions
from repro.runner.layers import build_key
from repro.tools.patterns import Pattern

_RUNS_TO_MEASURE_FLAKINESS = 10
_MAX_UNFED_DRAWS = 1000
_LOG_TAIL_BYTES = 2**20
_LONG_RUN_SECONDS = 1


@dataclass(frozen=True, kw_only=True)
class JudgedRun(Observation):
    """A run's outcome, and whether it is the recorded failure."""

    outcome: Outcome
    signature: str  # as `Sameness.signature` gives it


@dataclass(frozen=True, kw_only=True)
class Rejection(Observation):
    """A probe that was not accepted."""

    compared_with: str  # the signature of the best at that time
    has_failure: bool = False  # it was rejected for some other reason
    is_final: bool = False  # it did not build, so running it again would not help


class RecipeProblem(ReductionProblem[Candidate]):
    """The search for a smaller recipe with the recorded failure. All its runs go through `run`.

    A recipe fails if any of `repeat` runs does. `stop` captures from the log how many lines of
    stimulus a run consumed. `instrument` is applied to each recipe just before it runs.
    """

    is_steady = True  # False if the signature varies from run to run, so that it cannot be kept
    passes_control: Callable[[Candidate, Outcome, RunOptions], bool] | None = None

    def __init__(
        self,
        executor: Executor,
        budget: Budget,
        sameness: Sameness,
        *,
        jobs: int | None = None,
        repeat: int = 1,
        stop: Pattern | None = None,
        instrument: Callable[[Recipe], Recipe] = lambda recipe: recipe,
        on_progress: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__(budget, jobs or executor.jobs, on_progress)
        self.executor, self.sameness = executor, sameness
        self.repeats: Counter[Candidate] = Counter()  # of probes that were rejected
        self._repeat, self._stop, self._instrument = repeat, stop, instrument
        self._builds: Counter[str] = Counter()
        self._ran_on = False  # whether a probe has taken long by running past its draws

    @property
    def best_outcome(self) -> Outcome:
        return self.run_of(self.best).outcome

    def run_of(self, accepted: Candidate) -> JudgedRun:
        run = self.observation_of(accepted)
        assert isinstance(run, JudgedRun)
        return run

    def rejection_of(self, rejected: Candidate) -> Rejection:
        rejection = self.observation_of(rejected)
        assert isinstance(rejection, Rejection)
        return rejection

    def probe(self, candidate: Candidate, cancelled: threading.Event) -> Observation:
        # `best` may move meanwhile, but only to candidates that have this likeness to it too.
        return self._probe(
            candidate, self.run_of(self.best).signature, RunOptions(cancelled=cancelled)
        )

    def rejects_again(self, candidate: Candidate) -> bool:
        self.repeats[candidate] += 1
        best = self.rejection_of(candidate).compared_with
        return self._probe(candidate, best, RunOptions()).result is not Result.SAME

    def _probe(self, candidate: Candidate, best: str, options: RunOptions) -> Observation:
        """Only an accepted candidate keeps its files."""
        recipe = candidate.recipe()
        limit = draw_limit(candidate, recipe)
        # Stopping a run at its limit changes no result. It costs a little, which a long run repays.
        is_long = self.best_outcome.seconds > _LONG_RUN_SECONDS or self._ran_on
        recipe = replace(recipe, evidence_only=True, draw_limit=limit if is_long else None)
        run = self.check(recipe, options)
        # A run that went past its limit did not fail within the draws that it was fed.
        ran_on = drew_more_than(limit, run.outcome)
        self._ran_on |= ran_on and run.outcome.seconds > _LONG_RUN_SECONDS
        result = Result.PASS if ran_on else self._gate(candidate, run, best, options)
        if result is Result.SAME:
            return run
        discard(run.outcome)
        verdict = run.outcome.verdict
        is_error = verdict is Verdict.ERROR and verdict is not self.sameness.recorded.verdict
        return Rejection(
            result, compared_with=best, has_failure=run.result is Result.SAME, is_final=is_error
        )

    def _gate(self, candidate: Candidate, run: JudgedRun, best: str, options: RunOptions) -> Result:
        """Every condition for accepting a candidate. SAME accepts it."""
        if run.result is not Result.SAME:
            return run.result
        if self.is_steady and not candidate.likeness.holds(best, run.signature):
            return Result.OTHER
        if not all(kind.accepts(state, run.outcome) for kind, state in candidate.parts):
            return Result.PASS
        if self.passes_control and not self.passes_control(candidate, run.outcome, options):
            return Result.OTHER
        return Result.SAME

    def run(self, recipe: Recipe, options: RunOptions) -> Outcome:
        recipe = self._instrument(recipe)
        if options.cancelled:
            # Most probes' builds are needed only once, so one is kept when it is needed again.
            key = build_key(recipe)
            self._builds[key] += 1
            options = options._replace(keep=self._builds[key] > 1)
        return self.run_counted(
            lambda cancelled: self.executor.run(recipe, options._replace(cancelled=cancelled)),
            options.cancelled,
        )

    def check(self, recipe: Recipe, options: RunOptions) -> JudgedRun:
        """Run a recipe until it has the recorded failure, up to `repeat` times."""
        for _ in range(self._repeat):
            run = self._judged_run(recipe, options)
            if run.result is Result.SAME:
                break
        return run

    def flaky_error(
        self, recipe: Recipe, runs: list[JudgedRun], subject: str = "the failure", misses: int = 0
    ) -> ShrinkError:
        """Measure how often the recipe fails, as far as the budget allows, for the message.

        `misses` are earlier runs that should have failed, and did not.
        """
        with suppress(LimitReached):
            while misses + len(runs) < _RUNS_TO_MEASURE_FLAKINESS * self._repeat:
                runs.append(self._judged_run(recipe, RunOptions()))
        count, total = sum(run.result is Result.SAME for run in runs), misses + len(runs)
        if count:
            repeat = max(5 * total // count, 2 * self._repeat)
            return ShrinkError(
                f"{subject} is flaky: it was reproduced in {count} of {total} runs",
                f"To search anyway, repeat each probe:  --repeat {repeat}",
            )
        outcome = runs[0].outcome
        now = f"fails differently: {outcome.signature}" if outcome.verdict.failed else "passes."
        return ShrinkError(
            f"{subject} was reproduced in 0 of {len(runs)} runs", f"The test now {now}"
        )

    def _judged_run(self, recipe: Recipe, options: RunOptions) -> JudgedRun:
        outcome, recorded = self.run(recipe, options), self.sameness.recorded
        if outcome.licence_fault and not recorded.licence_fault:
            raise ReplayError(*host_fault(recorded, outcome))
        result = self.sameness.result(outcome, recipe.edits)
        signature = self.sameness.signature(outcome, recipe.edits)
        return JudgedRun(
            result, self._lines_consumed(outcome), outcome=outcome, signature=signature
        )

    def _lines_consumed(self, outcome: Outcome) -> int | None:
        if self._stop is None:
            return None
        # The signature may be from a log that the run wrote.
        text = outcome.signature.encode() + b"\n" + log_tail(outcome, _LOG_TAIL_BYTES)
        counts = [match.group(1) or b"" for match in self._stop.finditer(text)]
        return int(counts[-1][:18]) if counts and counts[-1].isdigit() else None


def draw_limit(candidate: Candidate, recipe: Recipe) -> int | None:
    """How many random draws a run of the candidate may make before it counts as a pass."""
    fed = (recipe.feed or b"").count(b"\n")
    return fed + _MAX_UNFED_DRAWS if candidate.stage.limit_draws else None


def drew_more_than(limit: int | None, outcome: Outcome) -> bool:
    return limit is not None and draw_count(outcome) > limit


def draw_count(outcome: Outcome) -> int:
    return outcome.drawn.read_bytes().count(b"\n") if outcome.drawn else 0


def probe_timeout(recipe: Recipe, outcome: Outcome) -> float | None:
    """Shorter than a replay's: a probe that is cut off costs minimality, never correctness."""
    return recipe.timeout if outcome.ending.timed_out else 10 * outcome.seconds + 5


def why_stopped(error: BaseException | None) -> str | None:
    if isinstance(error, KeyboardInterrupt):
        return "it was interrupted"
    return str(error) if error else None
