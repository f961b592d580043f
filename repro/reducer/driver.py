"""A shrink from start to end: search, check against a control, confirm, store."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from repro.errors import EngineError, ReplayError, ShrinkError
from repro.execution.executor import Executor
from repro.execution.recording import store
from repro.execution.replaying import replay_recipe
from repro.model import Edits, File, Origin, Record, ShrinkSummary
from repro.recipes.originals import as_original
from repro.records.manifest import PATCH
from repro.records.stored import OpenedRecord
from repro.reducer.control import Control
from repro.reducer.luck import LENIENT, STRICT, Claim, Evidence
from repro.reducer.parts.draws import with_draws_made
from repro.reducer.probes import RecipeProblem, why_stopped
from repro.reducer.results import Shrunk
from repro.reducer.search import LimitReached, Result
from repro.reducer.stages import PassingSide, reduce_all, start_alone
from repro.reducer.state import ShrinkOptions, ShrinkState
from repro.runner import RunOptions
from repro.session import Session
from repro.worktree.diffs import make_patch
from repro.worktree.patch import MAX_PATCHED_FILE

_TOO_MANY_VALUES = "there were too many random values to lower each one"
_AVOIDS_ANOTHER_BUG = "a smaller test that was found meets another bug as well"
_SLOW_RUN_SECONDS = 5
_FEW_REPEATS = (
    "Few runs were repeated, as they are slow. If the failure is flaky, each part has up to 1 "
    f"chance in {1 / LENIENT:.0f} of being kept by luck. To be surer, shrink with --repeat 2."
)
_SLIPPED = (
    "A first result had the same message but another cause, as the control showed. It was "
    "discarded, and from then on each probe was checked."
)


def shrink_record(
    session: Session, opened: OpenedRecord, options: ShrinkOptions, executor: Executor, folder: Path
) -> Shrunk:
    """Find what the failure needs, and store a record of no more than that in the folder.

    A limit, Ctrl-C or an engine error ends the search, and the best result so far is stored.
    """
    shrink = _Shrink(ShrinkState(session, opened, options, executor))
    with session.observer.step("Shrinking"):
        shrink.search()
        shrink.check()
        shrunk = shrink.confirmed_record()
    if shrunk:
        name = opened.stored.name.removesuffix("-shrunk") + "-shrunk" if opened.stored else None
        shrunk = store(session, shrunk, folder, name)
    if isinstance(error := shrink.stop, EngineError | ReplayError):
        stored = [f"The best result so far is stored in {shrunk.path}"] if shrunk else []
        raise type(error)(str(error), *stored)
    return shrink.result(shrunk)


class _Shrink:
    """The steps of a shrink. After a limit the later ones use its reserve; other stops end all."""

    def __init__(self, state: ShrinkState) -> None:
        self.stop: BaseException | None = None  # the latest
        self._state, self._problem, self._control = state, state.problem, Control(state)
        self._passing: PassingSide | None = None
        self._still_fails = False
        self._searched = False  # to its end
        self._search_stop: BaseException | None = None
        self._checked_on: str | None = None
        self._luck_may_remain = False
        self._check_runs: int | None = None

    def search(self) -> None:
        state, options = self._state, self._state.options
        is_limited = options.max_runs is not None or options.max_seconds is not None
        state.awaits_control = is_limited and not options.good and self._control.may_exist
        with self._until_stopped():
            if options.against:
                self._passing = PassingSide(state, options.against)
                self._still_fails = not self._passing.start()
            else:
                start_alone(state)
            if options.good and not self._still_fails:
                self._control.use_named()
        if not self._problem.has_started:
            if isinstance(self.stop, LimitReached):
                raise ShrinkError(
                    f"{self.stop} before the failure was reproduced",
                    "Raise --max-runs or --max-time.",
                )
            assert self.stop
            raise self.stop
        self._start, self._opening_notes = self._problem.best, list(state.notes)
        self._search_stop = self.stop
        if not (self.stop or self._still_fails):
            self._reduce()

    def check(self) -> None:
        state, problem = self._state, self._problem
        if not self._has_result:
            return
        state.awaits_control = False
        state.note_best()
        runs = problem.budget.runs - state.check_runs
        self._check_on_control()
        self._luck_may_remain = True
        if self._searched and self.stop is None:
            with self._until_stopped():
                self._rule_out_luck()
                self._luck_may_remain = False
        self._check_runs = None if problem.passes_control else problem.budget.runs - runs

    def _check_on_control(self) -> None:
        """The result must pass on the control. If not, search again and check each probe."""
        state, control, problem = self._state, self._control, self._problem
        if control.design is None and self._passing and self._passing.is_the_control:
            self._checked_on = self._passing.revision
            if self._checked_on is None:
                state.notes.append(
                    "Not checked on an earlier design; the passing run is the control."
                )
            return
        if self._may_go_on:
            with self._until_stopped():
                self._check_and_mend()
        if not self._has_result:  # it slipped, and was stopped before it could be mended
            return
        if control.design and control.has_passed(problem.best):
            self._checked_on = control.design.revision
        if self._checked_on is None:
            why = control.why_none or why_stopped(self.stop) or "it fails on the control too"
            state.notes.append(
                f"Not checked: that this passes on a correct design, as {why}. "
                "To check it, shrink with --good REV."
            )
        elif control.design and control.design.with_bench and problem.best.changes_stimulus:
            state.notes.append(
                "The control has its own version of the bench too, which may check less."
            )

    def confirmed_record(self) -> Record | None:
        """Replay exactly what will be stored, reusing nothing from the probes."""
        if not self._has_result:
            return None
        state, base = self._state, self._passing or self._state
        shrunk = _as_record(state, base.record.origin, base.committed)
        if self._may_go_on:
            with self._until_stopped():
                shrunk = _confirmed(state, shrunk)
        needed, runs = self._problem.best.describe(), self._problem.budget.runs
        findings = ShrinkSummary(needed, self._is_minimal, runs, self._checked_on)
        return replace(shrunk, findings=findings)

    def result(self, shrunk: Record | None) -> Shrunk:
        state, problem, passing = self._state, self._problem, self._passing
        return Shrunk(
            record=shrunk,
            before=state.record.outcome,
            parts=problem.best.stage.part_count,
            against=passing is not None,
            runs=problem.budget.runs,
            check_runs=self._check_runs,
            seconds=problem.budget.seconds,
            needed=() if self._still_fails else problem.best.describe(),
            minimal=self._is_minimal,
            control=self._checked_on,
            still_fails=self._still_fails,
            stuck=tuple(passing.not_swapped) if passing else (),
            stopped=self._why_not_minimal if self._searched else why_stopped(self._search_stop),
            interrupted=isinstance(self.stop, KeyboardInterrupt),
            notes=tuple(state.notes),
        )

    def _reduce(self) -> None:
        self.stop, self._searched = None, False
        with self._until_stopped():
            reduce_all(self._state)
            self._searched = True
        self._search_stop = self.stop

    def _check_and_mend(self) -> None:
        control, problem = self._control, self._problem
        if control.design is None:
            control.find(nearest=control.may_be_another_bug)
        if control.design and not control.holds_for(problem.best):
            self._search_again()
            if self._may_go_on:
                control.holds_for(problem.best)

    def _search_again(self) -> None:
        """From the last result with the recorded stimulus, if that has not slipped too."""
        state, control, problem = self._state, self._control, self._problem
        faithful, start = state.faithful, self._start
        slipped = problem.best
        try:
            has_slipped = Claim(1, lambda: not control.holds_for(slipped))
            Evidence(state, slipped).rule_out_luck([has_slipped], LENIENT, control.failures)
            if not state.options.good:
                control.find(nearest=True)
                Evidence(state, faithful).rule_out_luck([control.claim()], STRICT, control.failures)
            if control.holds_for(faithful):
                start = faithful.stage.previous or faithful
        except BaseException as error:
            self._search_stop = error
            raise
        finally:  # whatever happens, the result that slipped is not stored
            problem.restart_from(start)
            self._searched = False
            state.notes[:] = [*self._opening_notes, _SLIPPED]
        state.note_best()
        problem.passes_control = control.passes
        self._reduce()

    def _rule_out_luck(self) -> None:
        state, control, best = self._state, self._control, self._problem.best
        result = Evidence(state, best)
        claims = [*result.needed_parts()]
        is_slow = state.record.outcome.seconds > _SLOW_RUN_SECONDS and state.options.repeat == 1
        # The run that confirms the result is still to come, and must fail too.
        result.rule_out_luck(claims, LENIENT if is_slow else STRICT, control.failures + 1)
        state.notes += [_FEW_REPEATS] if claims and is_slow else []
        if control.may_be_another_bug:
            self._rule_out_a_slip_by_luck()

    def _rule_out_a_slip_by_luck(self) -> None:
        """The result's failures may be another bug's, and that one may be the steadier."""
        state, control, best = self._state, self._control, self._problem.best
        original = Evidence(state, state.faithful, on_recorded_stimulus=True)
        claims = [control.claim()] if control.design and not self._problem.passes_control else []
        # An edit that was kept by luck may have a bug of its own, and have replaced the culprit.
        if best.recipe().edits != state.faithful.recipe().edits:
            claims += original.needed_parts()
        original.rule_out_luck(claims, LENIENT, control.failures)

    @property
    def _has_result(self) -> bool:
        """Whether a part was removed, or a whole search has shown that each one is needed."""
        best = self._problem.best
        all_are_needed = self._searched and best.stage.part_count > 0
        return not self._still_fails and (best.has_shrunk or all_are_needed)

    @property
    def _is_minimal(self) -> bool:
        return self._searched and not self._why_not_minimal

    @property
    def _why_not_minimal(self) -> str | None:
        """After a whole search."""
        best = self._problem.best
        if not all(kind.is_minimal for kind, _ in best.all_parts):
            return _TOO_MANY_VALUES
        if self._control.has_refused_less_than(best):
            return _AVOIDS_ANOTHER_BUG
        if self._luck_may_remain:
            return f"{why_stopped(self.stop)} before flakiness was ruled out"
        return None

    @property
    def _may_go_on(self) -> bool:
        return self.stop is None or isinstance(self.stop, LimitReached)

    @contextmanager
    def _until_stopped(self) -> Iterator[None]:
        try:
            yield
        except (LimitReached, KeyboardInterrupt, EngineError, ReplayError) as error:
            self.stop = error


def _confirmed(state: ShrinkState, shrunk: Record) -> Record:
    search, recipe = state.problem, replay_recipe(shrunk)
    search.budget.reserve(0, 0)
    sameness = search.sameness.for_shrunk(shrunk.outcome)
    replay = RecipeProblem(search.executor, search.budget, sameness, repeat=state.options.repeat)
    run = replay.check(recipe, RunOptions(fresh=True))
    if run.result is not Result.SAME:
        raise replay.flaky_error(recipe, [run], "the shrunk failure")
    verified = run.outcome.signature == shrunk.outcome.signature
    return replace(shrunk, outcome=run.outcome, verified=verified)


def _as_record(state: ShrinkState, origin: Origin, committed: Edits) -> Record:
    """The best result so far, as a record that stands alone.

    `committed` are the edits that lead from the failing worktree to the origin's commit.
    """
    best, outcome = state.problem.best, state.problem.best_outcome
    folder = state.session.new_folder()
    recipe = with_draws_made(
        state.instrumenter.instrumented(best.recipe()), outcome, state.instrumenter
    )
    edits, overlay = dict(recipe.edits), dict(recipe.overlay)
    for path, file in state.tree.read([path for path in state.lines if path in overlay]).items():
        edits[path] = replace(file or File(b""), data=overlay.pop(path))
    tree = state.tree.edited(edits, folder)

    inputs = {*origin.untracked} - {*committed}
    changed = {*committed, *edits} - inputs
    old, new = state.tree.read(changed) | committed, tree.read(changed)
    patch = _write_patch(old, new, folder) if origin.commit else None
    untracked = inputs | {path for path in changed if new[path] and not old[path]}
    return Record(
        recipe=replace(
            recipe,
            worktree=tree.worktree,
            edits={},
            overlay=overlay,
            timeout=state.record.recipe.timeout,
            stimulus=tuple(dict.fromkeys([*recipe.stimulus, *state.lines])),
        ),
        outcome=outcome,
        origin=replace(
            origin,
            time=state.record.origin.time,
            dirty=patch is not None,
            untracked=tuple(sorted(untracked)),
        ),
        patch=patch,
        original=as_original(state.session, state.record, tree),
    )


def _write_patch(old: Edits, new: Edits, folder: Path) -> Path | None:
    small = [
        path
        for path in old
        if all(len(file.data) <= MAX_PATCHED_FILE for file in (old[path], new[path]) if file)
    ]
    text = make_patch({path: old[path] for path in small}, {p: new[p] for p in small}, folder)
    if not text:
        return None
    (folder / PATCH).write_bytes(text)
    return folder / PATCH
