"""`repro bisect`."""

import threading
from pathlib import Path

from msgspec.structs import replace

from repro import wording
from repro.errors import PatchError, ShrinkError
from repro.judge import check_rules
from repro.model import Edits, Outcome, Recipe, Verdict
from repro.runner import Manner
from repro.shrink.sameness import Sameness
from repro.shrink.search import Budget, Kept, LimitReached, Observation, Result, first_bad
from repro.shrink.shrinker import Shrinker
from repro.workflows.diff import file_parts
from repro.workflows.farm import Where, discard, open_farm
from repro.workflows.probing import Probes
from repro.workflows.replay import check_granted, patient_recipe
from repro.workflows.results import Bisection, Suspect
from repro.workflows.revisions import Revisions
from repro.workflows.session import Session
from repro.workflows.show import Opened
from repro.workflows.tapping import Tapper
from repro.worktree import revision
from repro.worktree.tree import Tree

_HERE = Where()


def bisect(
    session: Session,
    opened: Opened,
    good: str,
    where: Where = _HERE,
    *,
    budget: Budget | None = None,
    match: str | None = None,
    repeat: int = 1,
    cwd: Path | None = None,
) -> Bisection:
    """Find the first commit with the record's failure, and the hunks of it that matter."""
    history = _History(session, opened, cwd or Path.cwd())
    good = history.revisions.resolve(good)
    check_rules(opened.record.recipe.rules)
    check_granted(opened.record.recipe, where.grants)
    sameness = Sameness(opened.record.outcome, history.tree.select, match)
    farm, budget = open_farm(session, where), budget or Budget()
    farm.add_image(opened.record.recipe.image, opened.stored)
    probes = Probes(
        farm, budget, opened.record.outcome, sameness, repeat, finish=history.tapper.tapped
    )
    search, stop = _Search(session, history, probes), None
    with session.observer.step("Bisecting"):
        try:
            search.find_commit(good)
            search.find_hunks()
        except (LimitReached, KeyboardInterrupt) as error:
            stop = error
            if not search.suspects:
                raise ShrinkError(f"it stopped before the search began: {error}") from None
    top, interrupted = history.revisions.top, isinstance(stop, KeyboardInterrupt)
    return Bisection(
        suspects=tuple(
            Suspect(each, revision.subject(top, each)) for each in search.suspects[-100:]
        ),
        candidates=len(search.suspects),
        skipped=search.skipped,
        needed=tuple(search.hunks.needed) if search.hunks else (),
        hunks=search.hunk_count,
        runs=budget.runs,
        seconds=budget.seconds,
        stopped="it was interrupted" if interrupted else str(stop) if stop else None,
        interrupted=interrupted,
    )


class _History:
    """The record's recipe as it would have been at other commits."""

    def __init__(self, session: Session, opened: Opened, cwd: Path) -> None:
        self.record = record = opened.record
        if record.origin.commit is None or record.outcome.verdict is Verdict.PASS:
            raise ShrinkError("a bisection needs a record that failed, and that has a commit")
        self.tree = Tree(record.recipe.worktree, session.limits)
        self.tapper = Tapper(self.tree, record.recipe.generators)
        self.revisions = Revisions(session, record, self.tree, cwd)
        self.bad = self.revisions.resolve(record.origin.commit)
        self._patch = record.patch.read_bytes() if record.patch else b""
        # What the commit and the patch do not account for, such as inputs, goes along unchanged.
        self._own = set(self.revisions.checkout(self.bad, self._patch).edits)

    def at(self, commit: str) -> Recipe:
        """Raises `PatchError` if the record's patch does not apply there."""
        edits, git = self.revisions.checkout(commit, self._patch, keep=self._own)
        return replace(patient_recipe(self.record), edits=edits, git=git)


class _Search:
    def __init__(self, session: Session, history: _History, probes: Probes) -> None:
        self.suspects: tuple[str, ...] = ()
        self.skipped: dict[str, str] = {}
        self.hunks: Shrinker | None = None
        self.hunk_count = 0
        self._session, self._history, self._probes = session, history, probes
        self._parents: dict[str, list[str]] = {}

    def find_commit(self, good: str) -> None:
        history, probes = self._history, self._probes
        recipe = patient_recipe(history.record)
        seen = [probes.check(recipe, Manner(keep=not recipe.build)) for _ in range(2)]
        if any(each.result is not Result.SAME for each in seen):
            raise probes.refuse_as_fickle(recipe, seen, "the failure comes back")
        probes.budget.spend()
        at_good = self._probe(good, threading.Event())
        if at_good is Result.OTHER:
            raise ShrinkError(f"the good commit cannot be tested: {self.skipped[good]}")
        self._parents = revision.commits_between(history.revisions.top, good, history.bad)
        if at_good is Result.PASS and not self._parents:
            raise ShrinkError("the record's commit is an ancestor of the good one, not the reverse")
        if at_good is Result.PASS:
            jobs = probes.farm.jobs
            found = first_bad(
                self._parents, history.bad, self._probe, probes.budget, jobs, self._tell
            )
            self.suspects = found

    def find_hunks(self) -> None:
        if len(self.suspects) != 1 or not self._parents[self.suspects[0]]:
            return
        (commit,), history = self.suspects, self._history
        try:
            failing, passing = history.at(commit), history.at(self._parents[commit][0])
        except PatchError:  # a merge's first parent need not have been tested
            return
        recorded: Edits = history.tree.read({*failing.edits, *passing.edits})
        changes = file_parts(
            recorded | passing.edits, recorded | failing.edits, (), self._session.scratch
        )
        self.hunks = Shrinker(failing, [changes.source], self._probes.observe)
        self.hunk_count = self.hunks.count
        self.hunks.know((Kept(),), Observation(Result.PASS))
        self.hunks.run(
            Observation(Result.SAME), self._probes.budget, self._probes.farm.jobs, lambda: None
        )

    def _probe(self, commit: str, cancelled: threading.Event) -> Result:
        try:
            recipe = self._history.at(commit)
        except PatchError:
            self.skipped[commit] = "the record's patch does not apply"
            return Result.OTHER
        seen = self._probes.observe_in(Manner(cancelled=cancelled), recipe)
        outcome = seen.detail
        assert isinstance(outcome, Outcome)
        if seen.result is Result.OTHER:
            line = wording.shortened(outcome.signature.partition("\n")[0], 120)
            how = "it did not build" if outcome.verdict is Verdict.ERROR else "it fails otherwise"
            self.skipped[commit] = f"{how}: {line}"
        discard(outcome)
        return seen.result

    def _tell(self, suspects: tuple[str, ...]) -> None:
        self.suspects, budget = suspects, self._probes.budget
        left, runs = wording.plural(len(suspects), "commit"), wording.plural(budget.runs, "run")
        self._session.observer.detail(f"{left} left, {runs}, {budget.seconds:.0f} s")
