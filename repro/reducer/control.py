"""The control of a shrink: a design on which the original test passes, and so must the result.

A shrink has slipped if its result fails there: the stimulus has become illegal, or it now meets
another bug that gives the same message.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from repro import wording
from repro.errors import ShrinkError
from repro.execution.executor import discard
from repro.execution.replaying import replay_recipe
from repro.model import Outcome, Recipe
from repro.reducer.designs import Design, Designs
from repro.reducer.luck import Claim
from repro.reducer.parts.base import Candidate
from repro.reducer.parts.draws import with_draws_made
from repro.reducer.probes import draw_count, draw_limit, drew_more_than
from repro.reducer.sameness import Likeness, lines_named_in, share_a_value
from repro.reducer.search import Result
from repro.reducer.state import ShrinkState
from repro.runner import Confirm, RunOptions

_MAX_TRIES = 3
_STRING = re.compile(rb'"((?:[^"\\\n]|\\.)*)"')
_PLACEHOLDER = re.compile(rb"%[-\d.]*[a-zA-Z]|\$?\{[^}]*\}|\$\w+|\\.")
_MIN_PHRASE = 4  # characters


class _Run(NamedTuple):
    """A run on an earlier design. Its files are gone."""

    result: Result
    outcome: Outcome
    signature: str  # as `Sameness.signature` gives it
    draws: int


class _Try(NamedTuple):
    design: Design
    recipe: Recipe
    run: _Run


class Control:
    """Finds the control, and checks candidates against it."""

    def __init__(self, state: ShrinkState) -> None:
        self._state, self._problem = state, state.problem
        self._designs = Designs(
            state.session, state.record, state.tree, state.committed, state.options.design,
            state.stimulus,
        )  # fmt: skip
        self.design: Design | None = None
        self.why_none: str | None = None  # once `find` has found none
        self._first_bad: Design | None = None  # the next newer one, if it has the recorded failure
        self._mended: Design | None = None  # today's, less the change between those two
        self._likeness = Likeness.FINGERPRINT  # of the original's failure there to today's
        self._original: Recipe | None = None
        self._tried: list[_Try] = []
        self._passed: set[Candidate] = set()
        self._mixed: set[Candidate] = set()  # they meet the recorded bug, and another one too
        good = state.options.good
        self._named = self._designs.at(good)[: 1 if state.options.design else None] if good else []

    @property
    def may_exist(self) -> bool:
        return any(self._distinct(self._designs.nearest_first(), self._state.record.recipe))

    def use_named(self) -> None:
        """Check every probe on the design that `--good` names."""
        for design in self._named:
            if self._try(design) is Result.PASS:
                self.design, self._problem.passes_control = design, self.passes
                self._passed.add(self._state.faithful)
                return
        hint = "If only some files are the design, name them with --design GLOB."
        raise ShrinkError(
            f"the original test does not pass on the design of {self._state.options.good}:",
            self._tried[0].run.outcome.signature,
            *([] if self._state.options.design else [hint]),
        )

    def find(self, nearest: bool) -> None:
        """Try the nearest designs and then the farthest, three in all.

        Bugs that came in since the control are not told apart. So if it must be the `nearest`,
        those before the farthest are then bisected, or each tried if the farthest fails.
        """
        designs = self._usable(nearest)
        # The check of the result costs a run too, unless the result is the original test.
        result = self._as_stored(self._problem.best, self._problem.best_outcome)
        tries = _MAX_TRIES if nearest or result == self._original_test() else _MAX_TRIES - 1
        seen: list[Design] = []
        for design in islice(designs, tries - 1):
            seen.append(design)
            if self._try(design) is Result.PASS or self._takes_too_long:
                break
        failing = len(seen) - 2
        if seen and self._try(seen[-1]) is not Result.PASS:
            failing = len(seen) - 1
            seen += [] if self._takes_too_long else designs
            if nearest and self._try(seen[-1]) is not Result.PASS:
                # The farthest may have a bug that was mended later, or lack what the bench needs.
                passes = (n for n, each in enumerate(seen) if self._passes_in_time(each))
                del seen[next(passes, len(seen)) + 1 :]
                failing = len(seen) - 2
        if not seen or self._try(seen[-1]) is not Result.PASS:
            self.why_none = None if self.design else self._what_was_tried()
            return
        passing = len(seen) - 1
        while nearest and passing - failing > 1:
            middle = (failing + passing) // 2
            if self._try(seen[middle]) is Result.PASS:
                passing = middle
            else:
                failing = middle
        self.design, self._first_bad, self._mended = seen[passing], None, None
        self._passed.clear()
        newer = [each for each in seen[:passing] if each.revision != self.design.revision]
        if nearest and newer and self._try(newer[-1]) is Result.SAME:
            self._blame_change(self.design, newer[-1])

    def _blame_change(self, control: Design, first_bad: Design) -> None:
        """The recorded bug came in between these two, and so must the result's."""
        self._first_bad, test = first_bad, self._original_test()
        before, after = (each.put_into(test).edits for each in (control, first_bad))
        self._mended = self._designs.without_change(before, after, test)
        if self._problem.is_steady:
            today = self._problem.run_of(self._state.faithful).signature
            then = self._original_on(first_bad).signature
            self._likeness = next(each for each in Likeness if each.holds(today, then))

    @property
    def may_be_another_bug(self) -> bool:
        """Whether the best so far has other stimulus, and no value in its signature vouches."""
        problem = self._problem
        original, best = problem.run_of(self._state.faithful), problem.run_of(problem.best)
        return problem.best.changes_stimulus and not share_a_value(
            original.signature, best.signature
        )

    @property
    def failures(self) -> int:
        """How often the original test had the recorded failure on earlier designs."""
        return sum(each.run.result is Result.SAME for each in self._tried)

    def claim(self) -> Claim:
        """That the original test passes on the control."""
        assert self.design
        recipe = self.design.put_into(self._original_test())
        # If the control lacks an edit that is needed, then a probe has passed without it too.
        dropped = self._state.faithful.recipe().edits.items()
        needed = (edit[0] for edit in self._state.committed.items() if edit not in dropped)
        passes = 2 if any(map(self.design.covers, needed)) else 1
        return Claim(passes, lambda: self._run(recipe, RunOptions()).result is Result.PASS)

    def has_refused_less_than(self, best: Candidate) -> bool:
        """Whether a smaller candidate has the bug too, so that not every part may be needed."""
        return any(each.stage is best.stage and each.size < best.size for each in self._mixed)

    def has_passed(self, candidate: Candidate) -> bool:
        return candidate in self._passed

    def holds_for(self, accepted: Candidate) -> bool:
        """As `passes`, for a result: its pass must be seen on the user's own engine."""
        outcome = self._problem.run_of(accepted).outcome
        return self.passes(accepted, outcome, RunOptions(confirm=Confirm.ALWAYS))

    def passes(self, candidate: Candidate, outcome: Outcome, options: RunOptions) -> bool:
        """Whether a candidate that failed passes on the control, and fails on the design after."""
        assert self.design
        recipe = self._as_stored(candidate, outcome)
        if recipe != self._original:
            if self._run(self.design.put_into(recipe), options).result is not Result.PASS:
                return False
            for design, likeness in self._must_fail_on(candidate, recipe):
                run = self._run(design.put_into(recipe), options._replace(confirm=Confirm.NEVER))
                if not self._fails_alike(run, likeness, recipe, outcome):
                    if run.result is Result.SAME:
                        self._mixed.add(candidate)
                    return False
            if self._fails_once_mended(recipe, options._replace(confirm=Confirm.NEVER)):
                self._mixed.add(candidate)
                return False
        self._passed.add(candidate)
        return True

    def _fails_once_mended(self, recipe: Recipe, options: RunOptions) -> bool:
        """A newer bug may give the very signature that the recorded one does."""
        mended = self._mended
        if mended is None or self._run(mended.put_into(recipe), options).result is not Result.SAME:
            return False
        return self._try(mended) is Result.PASS

    def _must_fail_on(
        self, candidate: Candidate, recipe: Recipe
    ) -> Iterator[tuple[Design, Likeness]]:
        """Each other design with the recorded bug, and how alike the original test fails there."""
        if self._first_bad:
            yield self._first_bad, self._likeness
        # A dropped edit may hold another bug, which new stimulus would meet in the user's tree.
        may_meet_it = candidate.changes_stimulus and not self._state.options.against
        if may_meet_it and (recorded := self._designs.as_recorded(recipe.edits)):
            yield recorded, Likeness.EXACT if self._problem.is_steady else Likeness.FINGERPRINT

    def _fails_alike(self, run: _Run, likeness: Likeness, recipe: Recipe, outcome: Outcome) -> bool:
        """Later changes must alter this failure no more than they alter the original one.

        Otherwise it may be of a newer bug, and meet the recorded one there only by chance.
        """
        today = self._problem.sameness.signature(outcome, recipe.edits)
        went_on = likeness is Likeness.EXACT and run.draws > draw_count(outcome)
        return run.result is Result.SAME and likeness.holds(today, run.signature) and not went_on

    def _what_was_tried(self) -> str:
        if not self._tried:
            return "no earlier design was found to run it on"
        tried = wording.some_of(dict.fromkeys(each.design.revision[:10] for each in self._tried))
        how = "time out or fail" if self._takes_too_long else "fail"
        return f"the earlier designs that were tried {how} too ({tried})"

    def _usable(self, bench_last: bool) -> Iterator[Design]:
        designs = self._designs.nearest_first()
        without_patch = list(islice(designs, 2))
        # With the recorded stimulus, the edits are the claim, and so they all go at once.
        ordered = (without_patch if bench_last else without_patch[::-1], designs)
        best = self._problem.best
        result = self._as_stored(best, self._problem.best_outcome)
        for design in self._distinct((d for some in ordered for d in some), self._original_test()):
            if not (best.changes_stimulus and self._cannot_fail(design.put_into(result), result)):
                yield design

    @staticmethod
    def _distinct(designs: Iterator[Design], recipe: Recipe) -> Iterator[Design]:
        seen = [recipe.edits]
        for design in designs:
            if (edits := design.put_into(recipe).edits) not in seen:
                seen.append(edits)
                yield design

    def _cannot_fail(self, earlier: Recipe, result: Recipe) -> bool:
        """Whether the check that fired, or a random call that is fed, is not there yet."""
        state, outcome = self._state, self._problem.best_outcome
        if result.sites and state.instrumenter.missing(result.sites, earlier.edits, outcome):
            return True
        recorded = state.tree.read({*earlier.edits, *result.edits})
        ours, theirs = recorded | result.edits, recorded | earlier.edits
        our_text, their_text = (
            b"\n".join(file.data for file in side.values() if file) for side in (ours, theirs)
        )
        lines = lines_named_in(outcome.signature, ours)
        phrases = _phrases_of(outcome.signature, our_text)
        return any(each not in their_text for each in phrases or lines)

    def _original_test(self) -> Recipe:
        """The recorded stimulus and settings, less the edits that the failure does not need."""
        if self._original is None:
            faithful, recorded = self._state.faithful, self._state.record.recipe
            self._original = replace(
                self._as_stored(faithful, self._problem.run_of(faithful).outcome),
                **{name: getattr(recorded, name) for name in ("command", "build", "env")},
            )
        return self._original

    def _as_stored(self, candidate: Candidate, outcome: Outcome) -> Recipe:
        recipe = with_draws_made(candidate.recipe(), outcome, self._state.instrumenter)
        # It runs on past the point of failure, so it needs more time than a probe.
        timeout, limit = replay_recipe(self._state.record).timeout, draw_limit(candidate, recipe)
        return replace(recipe, timeout=timeout, draw_limit=limit, evidence_only=True)

    def _try(self, design: Design) -> Result:
        return self._original_on(design).result

    def _passes_in_time(self, design: Design) -> bool:
        return not self._takes_too_long and self._try(design) is Result.PASS

    def _original_on(self, design: Design) -> _Run:
        """It is run only once on each design."""
        recipe = design.put_into(self._original_test())
        for each in self._tried:
            if each.recipe == recipe:
                return each.run
        # With the recorded stimulus, this may be the only run of the result on the control.
        confirm = Confirm.NEVER if self._problem.best.changes_stimulus else Confirm.ALWAYS
        self._tried.append(_Try(design, recipe, self._run(recipe, RunOptions(confirm=confirm))))
        return self._tried[-1].run

    @property
    def _takes_too_long(self) -> bool:
        """Then it would on the next design too, and each try costs the whole timeout."""
        timed_out = any(each.run.outcome.ending.timed_out for each in self._tried)
        return timed_out and not self._state.record.outcome.ending.timed_out

    def _run(self, recipe: Recipe, options: RunOptions) -> _Run:
        run = self._problem.check(recipe, options)
        result = Result.PASS if drew_more_than(recipe.draw_limit, run.outcome) else run.result
        draws = draw_count(run.outcome)
        discard(run.outcome)
        return _Run(result, run.outcome, run.signature, draws)


def _phrases_of(signature: str, source: bytes) -> set[bytes]:
    """The fixed words of the source's strings that the signature has too."""
    said = signature.encode()
    strings = {*_STRING.findall(source)}
    phrases = {phrase.strip(b" :,=[]()") for each in strings for phrase in _PLACEHOLDER.split(each)}
    return {phrase for phrase in phrases if len(phrase) >= _MIN_PHRASE and phrase in said}
