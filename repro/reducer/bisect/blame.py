"""Deciding which commit is the cause of today's failure.

A commit that fails while its parent passes is only a suspect: its bug may have been fixed since,
or may be another behind the same message. So its lines are undone in today's tree. If the failure
stays, the search goes on from that commit, with those lines undone everywhere.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from repro import wording
from repro.execution.executor import Executor
from repro.records.stored import OpenedRecord
from repro.reducer.bisect.boundaries import Boundaries, Boundary
from repro.reducer.bisect.history import History, Undo, Version
from repro.reducer.bisect.lines import Lines, narrow
from repro.reducer.bisect.trials import Seen, TrialOptions, Trials
from repro.reducer.bisect.undecided import Undecided, conclude
from repro.reducer.bisection import Bisection, Confirmation, OtherCause, Undoing
from repro.reducer.search import Budget
from repro.reducer.search.commits import spread_over
from repro.session import Session
from repro.worktree import revision

_MAX_LISTED = 100


def bisect_record(
    session: Session,
    opened: OpenedRecord,
    good: str | None,
    executor: Executor,
    budget: Budget,
    options: TrialOptions,
) -> Bisection:
    history = History(session, opened.record)
    good = history.revisions.resolve(good) if good is not None else None
    trials = Trials(opened, history.tree, history.recipe_at, executor, budget, options)
    return conclude(session, _Search(session, history, trials, good))


@dataclass(frozen=True)
class _Cause:
    """A commit that brought a failure of the recorded check, and what became of its lines."""

    undo: Undo
    lines: Lines
    confirmation: Confirmation
    is_exact: bool  # it failed exactly as recorded from the start
    is_in_tree: bool  # there is something of it to undo today
    is_intact: bool
    rewritten_by: tuple[str, ...]

    @property
    def commit(self) -> str:
        return self.undo.commit


class _Search:
    def __init__(
        self, session: Session, history: History, trials: Trials[Version], good: str | None
    ) -> None:
        self.suspects: tuple[str, ...] = ()
        self._observer, self._history, self._trials, self._good = (
            session.observer, history, trials, good,
        )  # fmt: skip
        self._boundaries = Boundaries(history, trials, self._set_suspects)
        self._today = history.today
        self._exact_since: str | None = None  # set if that commit's parent fails the same check
        self._lines: dict[Boundary, Lines] = {}

    def find(self) -> Bisection:
        return self._trials.search(Version(self._today), lambda: self._blame(self._find_causes()))

    def _find_causes(self) -> list[_Cause]:
        """One after another, until undoing them takes the recorded failure away."""
        causes: list[_Cause] = []
        boundary = self._first_boundary()
        while True:
            before = self._today_without(causes)
            causes.append(cause := self._examine(boundary, [each.undo for each in causes]))
            after = self._today_without(causes)
            if after < Seen.ALIKE or (cause.is_exact and after < before):
                return causes
            undone = [each.undo for each in causes]
            if (
                self._trials.test(self._history.version(cause.commit, undone), Seen.ALIKE)
                != Seen.PASS
            ):
                raise Undecided("the commit also fails with its changes undone", [cause.commit])
            good = cause.commit
            if until := cause.undo.until:
                passes = self._trials.tally(self._history.version(until, undone)).seen is Seen.PASS
                good = until if passes else good
            try:
                boundary = self._boundaries.between(good, self._today, Seen.ALIKE, undone)
            except Undecided as undecided:
                in_tree = (each.commit for each in causes if each.is_in_tree)
                undecided.suspects = tuple(dict.fromkeys((*in_tree, *undecided.suspects)))
                raise

    def _first_boundary(self) -> Boundary:
        """Where the exact failure starts or, if only its values change there, an earlier one."""
        boundaries, good = self._boundaries, self._good
        self._exact_since = None
        if good:
            boundaries.check_given(good)
        if good and self._trials.tally(Version(good)).seen is not Seen.EXACT:
            exact = boundaries.between(good, self._today, Seen.EXACT)
        else:
            exact = boundaries.before(self._today, Seen.EXACT, since=good)
        alike = (each for each in exact.parents if self._trials.tally(each).seen is Seen.ALIKE)
        if (parent := next(alike, None)) is None:
            return exact
        # A flaky bug that does not strike lets an older one show, as if the values had changed.
        self._trials.require_steady(Version(self._today))
        self._trials.test(parent, Seen.EXACT, is_control=True)
        self._exact_since = exact.bad.commit
        return boundaries.before(parent.commit, Seen.ALIKE, since=good)

    def _examine(self, boundary: Boundary, earlier: Sequence[Undo]) -> _Cause:
        history, trials, commit = self._history, self._trials, boundary.bad.commit
        self._show(f"confirming {commit[:10]}")
        if (confirmation := trials.confirm(boundary.bad, boundary.parents)) is None:
            raise Undecided("the failure is too rare to tell this commit from its parent", [commit])
        self._show(f"narrowing {commit[:10]} to lines")
        if boundary not in self._lines:
            self._lines[boundary] = narrow(history, trials, boundary)
        lines = self._lines[boundary]
        self._show(f"checking that the failure of {commit[:10]} lasts")
        undo = Undo(commit, lines.change)
        rewritten_by, reverted_by = self._fate_of(undo)
        later = revision.descendants(history.top, commit, self._today)
        checked = {*rewritten_by, *spread_over(later)}
        if reverted_by:
            checked = {each for each in later[later.index(reverted_by) :] if each in checked}
            checked.add(reverted_by)
        newest_first = [history.version(c, earlier) for c in reversed(later) if c in checked]
        passing = trials.first_good(newest_first, Seen.ALIKE)
        undo = replace(undo, until=passing.commit if passing else reverted_by)
        today = history.recipe_at(history.version(self._today, earlier))
        undone = history.undo_in(today, self._today, undo)
        return _Cause(
            undo,
            lines,
            confirmation,
            is_exact=trials.tally(boundary.bad).seen is Seen.EXACT,
            is_in_tree=undo.until is None and bool(undone.files),
            is_intact=undone.intact == 1,
            rewritten_by=rewritten_by,
        )

    def _fate_of(self, undo: Undo) -> tuple[tuple[str, ...], str | None]:
        """The later commits that rewrote some of a change, and the last that reverted it."""
        rewritten_by, reverted_by, intact = [], None, 1.0
        for commit in self._history.touching(undo):
            if not self._trials.budget.seconds_left:
                raise self._trials.budget.time_limit_error()
            files = self._history.committed_files(commit, undo)
            before, intact = intact, undo.change.undo(files).intact
            if intact < before and undo.change.is_reverted_in(files):
                reverted_by = commit
            elif intact < before:
                rewritten_by.append(commit)
        return tuple(rewritten_by), reverted_by

    def _without(self, causes: Sequence[_Cause]) -> Version:
        return Version(self._today, tuple(each.undo for each in causes if each.is_in_tree))

    def _today_without(self, causes: Sequence[_Cause]) -> Seen:
        return self._trials.test(self._without(causes), Seen.EXACT, is_control=True)

    def _blame(self, causes: list[_Cause]) -> Bisection:
        """The first cause that gives the exact failure alone, or else the last that adds to it."""
        in_tree = [each for each in causes if each.is_in_tree]
        alone = {c.commit: self._today_without([o for o in in_tree if o is not c]) for c in in_tree}
        culprit = next((each for each in in_tree if alone[each.commit] is Seen.EXACT), in_tree[-1])
        if self._today_without(causes) is Seen.OTHER:
            self._check_without_control(culprit, causes)
        culprit = self._origin_of(culprit, causes)
        control = self._trials.tally(self._without(causes))
        others = (each for each in causes if each is not culprit)
        return self._result(
            [culprit.commit],
            commit=self._history.describe(culprit.commit),
            confirmation=culprit.confirmation,
            needed=culprit.lines.needed,
            minimal=culprit.lines.minimal,
            lines=culprit.lines.changed,
            undone=Undoing(
                control.seen is Seen.PASS,
                len(control.runs),
                _how_it_fails(control.seen, control.runs[0].reason),
            ),
            others=tuple(
                OtherCause(self._history.describe(each.commit), each.is_in_tree) for each in others
            ),
        )

    def _check_without_control(self, culprit: _Cause, causes: list[_Cause]) -> None:
        """Today's tree does not run with the lines undone. Raises unless other evidence will do."""
        if not culprit.is_intact:
            raise Undecided(
                "the lines that first brought the failure were rewritten and cannot be undone",
                [culprit.commit, *culprit.rewritten_by],
            )
        if not culprit.is_exact and (since := self._exact_since):
            there = self._history.version(since, [each.undo for each in causes])
            if self._trials.test(there, Seen.ALIKE, is_control=True) is not Seen.PASS:
                raise Undecided(
                    "one commit made the check fail and another gave it today's values",
                    [culprit.commit, since],
                )

    def _origin_of(self, culprit: _Cause, causes: list[_Cause]) -> _Cause:
        """A commit that rewrote an earlier cause's lines may only have carried its bug along."""
        for earlier in reversed(causes[: causes.index(culprit)]):
            if culprit.commit not in earlier.rewritten_by or earlier.undo.until:
                continue
            if earlier.undo.change.is_moved_by(culprit.undo.change):
                return self._origin_of(earlier, causes)
            if culprit.commit != self._exact_since:
                raise Undecided(
                    "one commit brought the failure, and another rewrote its lines and fails too",
                    [earlier.commit, culprit.commit],
                )
        return culprit

    def without_culprit(self, undecided: Undecided) -> Bisection:
        fails_too = undecided.fails_too
        return self._result(
            undecided.suspects,
            undecided=str(undecided),
            advice=undecided.advice,
            fails_too=self._history.describe(fails_too) if fails_too else None,
            stopped=undecided.stopped,
            interrupted=undecided.interrupted,
        )

    def _result(self, suspects: Sequence[str], **rest: Any) -> Bisection:
        describe, budget = self._history.describe, self._trials.budget
        since = self._exact_since
        return Bisection(
            suspects=tuple(map(describe, suspects[-_MAX_LISTED:])),
            candidates=len(suspects),
            exact_since=describe(since) if since else None,
            skipped={
                version.commit: reason
                for version, reason in self._trials.skipped().items()
                if version.commit != self._today
            },
            runs=budget.runs,
            seconds=budget.seconds,
            **rest,
        )

    def _set_suspects(self, suspects: tuple[str, ...]) -> None:
        self.suspects = suspects
        self._show(f"{wording.plural(len(suspects), 'commit')} left")

    def _show(self, doing: str) -> None:
        budget = self._trials.budget
        self._observer.detail(
            f"{doing}, {wording.plural(budget.runs, 'run')}, {budget.seconds:.0f} s"
        )


def _how_it_fails(seen: Seen, reason: str) -> str:
    return "the same check fails with other values" if seen is Seen.ALIKE else reason
