"""The options and state of one shrink, and the checks that every shrink starts with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from repro import wording
from repro.errors import ShrinkError, UsageError
from repro.execution.executor import Executor
from repro.execution.replaying import replay_recipe
from repro.model import Recipe
from repro.recipes.instrumenting import Instrumenter
from repro.records.stored import OpenedRecord
from repro.reducer.parts.base import Candidate, Parts, Stage
from repro.reducer.parts.files import Stimulus
from repro.reducer.probes import JudgedRun, RecipeProblem, probe_timeout
from repro.reducer.sameness import Sameness, is_hang_or_missing_line
from repro.reducer.search import Budget, Result
from repro.runner import RunOptions
from repro.session import Session
from repro.tools.patterns import Pattern, compile_pattern
from repro.worktree.diffs import committed_files
from repro.worktree.tree import Tree, path_in_tree

_OPENING_RUNS = 2  # one alone would miss half of the failures that come every other time
_OPENING_RUNS_IF_SUSPECT = 5  # for a record that a replay has once failed to reproduce
_SECONDS_TO_STORE = 1.0
_MAX_SPARE_SECONDS = 30
_SLOWER_NEXT_TIME = 1.25
_CONTROL_RUNS = 3
_CONTROL_SHARE = 1 / 8  # the most of a limit that is held back for them


@dataclass(frozen=True)
class ShrinkOptions:
    against: OpenedRecord | str | None = None  # a passing record, or a revision
    lines: Sequence[str] = ()
    stop: str | None = None
    match: str | None = None
    good: str | None = None
    design: Sequence[str] = ()
    lower: Sequence[str] = ()
    draws: bool = True
    generators: Sequence[str] = ()
    repeat: int = 1
    max_runs: int | None = None
    max_seconds: float | None = None
    jobs: int | None = None  # by default, as many as the executor has


class ShrinkState:
    """What the stages of a shrink share. The best result so far is `problem.best`."""

    faithful: Candidate  # the last `best` that had the recorded stimulus

    def __init__(
        self, session: Session, opened: OpenedRecord, options: ShrinkOptions, executor: Executor
    ) -> None:
        self.session, self.options = session, options
        self.record = record = opened.record
        self.tree = tree = Tree(record.recipe.worktree, session.limits)
        self.instrumenter = Instrumenter(tree, [*options.generators, *record.recipe.generators])
        self.lines = [path_in_tree(n, record.recipe.folder, tree.digests) for n in options.lines]
        self.stimulus = {*self.lines, *record.recipe.stimulus}
        self.notes: list[str] = []
        self.check_runs = 0  # those that checks have made during the search
        self.opening_repeats = 0  # how often the record was run again after its first run
        self.awaits_control = False  # whether to hold back part of the limits for a control
        sameness = Sameness(record.outcome, tree.select, options.match)
        self._check_it_can_be_shrunk(sameness)
        stop = self._stop_pattern()
        executor.add_image(record.recipe.image, opened.stored)
        self.problem = RecipeProblem(
            executor,
            Budget(options.max_runs, options.max_seconds),
            sameness,
            jobs=options.jobs,
            repeat=options.repeat,
            stop=stop,
            instrument=self.instrumenter.instrumented,
            on_progress=self._on_progress,
        )
        self.committed = committed_files(tree, record.patch, session.scratch)  # undoes the patch

    def start_first_stage(self, kinds: Sequence[Parts[Any]]) -> None:
        """Check that the failure is reproduced when it is run just as the probes will be."""
        problem, recipe = self.problem, replay_recipe(self.record)
        first = problem.check(Stage(recipe, kinds).start.recipe(), RunOptions())
        build_lacked_stimulus = recipe.build and any(isinstance(kind, Stimulus) for kind in kinds)
        if first.result is not Result.SAME and build_lacked_stimulus:
            kinds = [
                each.visible_to_build() if isinstance(each, Stimulus) else each for each in kinds
            ]
            first = problem.check(recipe, RunOptions())
        if first.result is not Result.SAME:
            raise problem.flaky_error(recipe, [first])
        slower = max(first.outcome, self.record.outcome, key=lambda each: each.seconds)
        stage = Stage(replace(recipe, timeout=probe_timeout(recipe, slower)), kinds)
        self.start_from(stage.start, first)
        self._check_it_fails_each_time(stage.start.recipe(), first)

    def start_from(self, candidate: Candidate, run: JudgedRun) -> None:
        self.problem.start_from(candidate, run)
        self.note_best()

    def note_best(self) -> None:
        """Follow `best`, and hold back enough of the limits to check, confirm and store it."""
        problem = self.problem
        if not problem.best.changes_stimulus:
            self.faithful = problem.best
        if not problem.best.has_shrunk:  # an unconfirmed result would be better than none
            problem.budget.reserve(0, 0)
            return
        max_runs, max_seconds = self.options.max_runs or 0, self.options.max_seconds or 0
        # A long limit can spare more for starting a container and for storing.
        spare = _SECONDS_TO_STORE + min(max_seconds / 20, _MAX_SPARE_SECONDS)
        runs, seconds = 1, _SLOWER_NEXT_TIME * problem.best_outcome.seconds + spare
        if self.awaits_control:
            a_run = _SLOWER_NEXT_TIME * self.record.outcome.seconds + _SECONDS_TO_STORE
            runs += min(_CONTROL_RUNS, int(max_runs * _CONTROL_SHARE))
            seconds += min(_CONTROL_RUNS * a_run, max_seconds * _CONTROL_SHARE)
        problem.budget.reserve(runs, seconds)

    def _on_progress(self) -> None:
        self.note_best()
        budget, parts = self.problem.budget, wording.plural(self.problem.best.size, "part")
        runs = wording.plural(budget.runs, "run")
        self.session.observer.detail(f"{parts} left, {runs}, {budget.seconds:.0f} s")

    def _check_it_can_be_shrunk(self, sameness: Sameness) -> None:
        outcome, options = self.record.outcome, self.options
        if not outcome.verdict.failed:
            raise ShrinkError("this record passed, so there is no failure to shrink")
        if not sameness.matches(outcome):
            raise UsageError(f"--match {options.match!r} matches no line of the record's log")
        if options.stop and not options.lines:
            raise UsageError("--stop counts the lines of a stimulus file", "Name it: --lines FILE.")
        if is_hang_or_missing_line(outcome) and not (
            options.against or options.good or options.match
        ):
            raise ShrinkError(
                "this failure is a hang or a missing line, which an empty test would have too:",
                outcome.signature,
                "To tell the two apart, add --against PASSING, --good REV or --match RE.",
            )

    def _check_it_fails_each_time(self, recipe: Recipe, first: JudgedRun) -> None:
        problem, runs = self.problem, [first]
        wanted = _OPENING_RUNS_IF_SUSPECT if self.record.verified is False else _OPENING_RUNS
        while self.options.repeat == 1 and len(runs) < wanted:
            runs.append(problem.check(recipe, RunOptions()))
            if runs[-1].result is not Result.SAME:
                raise problem.flaky_error(recipe, runs)
        self.opening_repeats = len(runs) - 1
        recorded = problem.sameness.signature(self.record.outcome, {})
        others = {run.signature for run in runs[1:]} or {recorded}
        if others != {first.signature}:
            problem.is_steady = False
            self.notes.append(
                "The failure's time or values vary from run to run, so any failure of the same "
                "check was taken for this one."
            )

    def _stop_pattern(self) -> Pattern | None:
        if self.options.stop is None:
            return None
        pattern = compile_pattern("--stop", self.options.stop, capturing=True)
        if not pattern.groups:
            raise UsageError(
                "--stop must capture a number", r"For example:  --stop 'after (\d+) lines'"
            )
        return pattern
