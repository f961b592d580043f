"""Shrinking the differences between a failing run and a passing one."""

from typing import Any

from msgspec.structs import replace

from repro import wording
from repro.errors import ShrinkError
from repro.model import Difference, Edits, Outcome, Recipe, Record, Verdict
from repro.runner import Manner
from repro.shrink.draws import DrawSwaps, answers_of
from repro.shrink.search import Kept, Observation, Result
from repro.shrink.shrinker import Parts, Shrinker
from repro.shrink.swaps import Swaps
from repro.workflows.diff import PASSING_RUN, file_parts, unswappable
from repro.workflows.replay import patient_recipe
from repro.workflows.revisions import Revisions
from repro.workflows.show import Opened
from repro.workflows.shrink.alone import LEGALITY_UNCHECKED, changed_by_taps, tell_of_untapped
from repro.workflows.shrink.search import Search
from repro.worktree.diffs import committed_files
from repro.worktree.tree import Tree


class StillFails(Exception):
    """With all of the passing side swapped in."""


class Against:
    """The passing side: a record, or a revision with the failing run's settings."""

    def __init__(self, search: Search, committed: Edits) -> None:
        self._search, self._committed = search, committed
        self._passed: Observation | None = None
        goal, session = search.goal, search.session
        if isinstance(goal.against, Opened):
            self.record = goal.against.record
            if self.record.outcome.verdict is not Verdict.PASS:
                raise ShrinkError(f"{self.record.path} is no pass:", self.record.outcome.signature)
            search.probes.farm.add_image(self.record.recipe.image, goal.against.stored)
            other = Tree(self.record.recipe.worktree, session.limits)
            self.edits = search.tree.edits_to(other)
            self.committed = self.edits | committed_files(other, self.record.patch, session.scratch)
        else:
            self._take_revision(str(goal.against))
        self.stuck = list(unswappable(search.record, self.record))

    def shrink(self) -> None:
        search = self._search
        files = file_parts(
            self.edits, search.tree.read(self.edits), search.lines, search.session.scratch
        )
        self.stuck += [Difference("source", f"{path}  a file or a folder") for path in files.stuck]
        swaps = Swaps(search.record.recipe, self.record.recipe, PASSING_RUN)
        kinds: list[Parts[Any]] = [files.source, *files.stimulus, swaps]
        first = search.open(kinds)
        if draws := self._draws(swaps):
            draw_swaps, first = draws
            assert isinstance(first.detail, Outcome)
            base = replace(search.record.recipe, timeout=search.recipe.timeout)
            search.stages, search.parts = [], 0
            kinds.append(draw_swaps)
            search.add_stage(base, kinds, first.detail)
        stage = search.stages[-1]
        nothing = tuple(() if kind is swaps else Kept() for kind in kinds)
        stage.know(nothing, self._passed or self._all_swapped(stage, nothing))
        search.run_stage(first)

    def _take_revision(self, name: str) -> None:
        """Untracked files go too, unless the revision cannot run without them."""
        search, record = self._search, self._search.record
        revisions = Revisions(search.session, record, search.tree, search.cwd)
        commit = revisions.resolve(name)
        untracked = {*record.origin.untracked}
        inputs = {path for path in untracked if path not in self._committed}
        words = " ".join([*record.recipe.command, *record.recipe.env.values()])
        named = {
            path for path in untracked if path in search.lines or path.rpartition("/")[2] in words
        }
        for keep in dict.fromkeys(map(frozenset, (inputs | named, untracked))):
            self.edits = revisions.checkout(commit, keep=keep).edits
            recipe = replace(patient_recipe(record), edits=self.edits)
            outcome = search.probes.run(recipe, Manner(keep=False))
            if outcome.verdict is not Verdict.ERROR:
                break
        if outcome.verdict is not Verdict.PASS:
            raise ShrinkError(f"the test does not pass at {name} either:", outcome.signature)
        self.committed = self.edits | dict.fromkeys(keep - inputs)
        origin = replace(record.origin, commit=commit, branch=None, untracked=tuple(sorted(keep)))
        self.record = Record(recipe=record.recipe, outcome=outcome, origin=origin)
        self._passed = Observation(Result.PASS)

    def _all_swapped(self, stage: Shrinker, nothing: tuple[Any, ...]) -> Observation:
        recipe = replace(stage.recipe_of(nothing), timeout=self._timeout())
        seen = self._search.probes.check(recipe, Manner(keep=False))
        if seen.result is Result.SAME:
            raise StillFails
        return seen

    def _timeout(self) -> float | None:
        """A run that passes may take much longer than one that fails."""
        records = (self._search.record, self.record)
        timed_out = records[0].outcome.ending.timed_out
        return patient_recipe(records[0] if timed_out else max(records, key=_seconds)).timeout

    def _draws(self, swaps: Swaps) -> tuple[DrawSwaps, Observation] | None:
        """Two seeds differ only in their answers, so those are swapped in the seed's place."""
        search, ours, theirs = self._search, self._search.record.recipe, self.record.recipe
        seeds = swaps.seeds()
        if not (search.goal.answers and (seeds or ours.feed != theirs.feed)):
            return None
        if not search.tapper.taps({}).files:
            tell_of_untapped(search, {}, ())
            return None
        first = search.probes.check(replace(search.recipe, feed=ours.feed or b""), Manner())
        failing = first.detail
        assert isinstance(failing, Outcome)
        passing = search.probes.run(self._passing_recipe(swaps), Manner(keep=False))
        if (
            failing.signature != search.record.outcome.signature
            or passing.verdict is not Verdict.PASS
        ):
            changed = failing if passing.verdict is Verdict.PASS else passing
            search.notes.append(changed_by_taps(changed))
            return None
        sites = search.tapper.sites(self.edits, [passing]) | search.tapper.sites({}, [failing])
        draws = DrawSwaps(
            answers_of(failing, sites), answers_of(passing, sites), sites, PASSING_RUN
        )
        tell_of_untapped(search, {}, answers_of(failing, sites))
        if not draws.start:
            return None
        swaps.fix(seeds)
        self.stuck = [each for each in self.stuck if each.kind != "answer"]
        if draws.only_ours:
            calls = wording.plural(draws.only_ours, "call")
            search.notes.append(f"Only the failing run made {calls}, which could not be swapped.")
        if search.goal.good is None:
            search.notes.append(LEGALITY_UNCHECKED)
        return draws, first

    def _passing_recipe(self, swaps: Swaps) -> Recipe:
        recipe = swaps.apply(self._search.record.recipe, ())
        feed = self.record.recipe.feed or b""
        return replace(recipe, edits=self.edits, feed=feed, timeout=self._timeout())


def _seconds(record: Record) -> float:
    return record.outcome.seconds
