"""Whether a test's pass shows that its bug is fixed.

It does if a control fails as recorded: a run that differs only in what may have mended the bug.
"""

import re
from collections.abc import Iterable, Iterator
from math import comb

from msgspec.structs import replace

from repro import wording
from repro.execution.executor import discard
from repro.model import Edits, File, Outcome, Recipe, Verdict
from repro.records.kept import Check, Tally
from repro.regression import checks
from repro.regression.changes import Changes
from repro.regression.feeding import FedRun, Feeder
from repro.regression.statements import is_hdl, words_of
from repro.regression.trees import StaleTest, TestCase
from repro.regression.vacuity import is_assertion, tied_off_by, with_false_assertions

# How unlikely it must be that luck alone put the passes on the current tree.
_CHANCE, _CHANCE_IF_FLAKY = 1 / 50, 1 / 2000
_SECONDS_FOR_REPEATS = 5  # of a test that was never seen to be flaky
_MOST_RUNS = 200
_TRIES, _TRIES_IF_FLAKY = 8, 40  # for the control to fail once
_RANDOM_CALL = re.compile(r"\$u?random|\$dist_|(.*\.)?randomize|randcase|uniform")
_ASSERTIONS_OFF = re.compile(r"\$assert(off|kill|control|failoff)")
_NOTHING_CHANGED = (
    "it did not fail this time, but nothing that could mend it has changed: "
    "the failure is flaky, or depends on something outside the tree"
)
_ONLY_THE_IMAGE = "it did not fail this time, but nothing has changed except the image"


class FailedAgain(Exception):
    """The test passed on the current tree, and then failed on it."""

    def __init__(self, outcome: Outcome, passes: int) -> None:
        self.outcome, self.passes = outcome, passes


class FixCheck:
    """Checks one test that has passed once on the current tree."""

    def __init__(self, case: TestCase, feeder: Feeder, passed: FedRun) -> None:
        self._case, self._feeder, self._missing = case, feeder, passed.missing
        self._manifest = case.test.manifest
        self._tally = self._manifest.reproduced or Tally(0, 0)
        self._required: dict[Check, list[checks.Located]] = {}  # where each one stands now
        self._seconds = passed.outcome.seconds
        # Another version of a simulator may draw other numbers from the same seed.
        now, then = case.recipe.image.tools, self._manifest.image.tools
        self._other_simulator = any(now.get(tool) != version for tool, version in then.items())

    def confirm(self) -> list[str]:
        """What the pass rests on, where that needs saying. Raises `StaleTest` or `FailedAgain`."""
        changes = self._case.changes
        if changes is None:
            return self._without_recorded_design(self._case.why_unavailable)
        if not changes.before:
            is_same = self._case.recipe.image.identity == self._manifest.image.identity
            raise StaleTest(_NOTHING_CHANGED if is_same else _ONLY_THE_IMAGE)
        self._require_checks(changes)
        self._require_the_same_stream(changes)
        if changes.in_bench:
            control, notes = self._control_with_current_bench(changes)
        else:
            control, notes = self._case.recorded_recipe, []
            outcome = self._until_it_fails(control, 1 if self._other_simulator else _TRIES)
            if outcome.verdict is Verdict.ERROR and not self._case.fails_as_recorded(outcome):
                # Git lacks a design that was generated, or brought in with --input.
                return self._without_recorded_design(f"it does not build: {outcome.signature}")
            self._require_failure(outcome, "the simulator" if self._other_simulator else "")
            notes += [_still_found("the simulator")] if self._other_simulator else []
        if not self._case.roles.design and changes.to_recorded_design:
            notes.append(f"taken to be the design: {_listed(changes.to_recorded_design)}")
        return notes + self._require_assertions_to_be_reached() + self._rule_out_luck(control)

    def _without_recorded_design(self, why: str) -> list[str]:
        """If only the design differs, the recorded run was itself the control."""
        case, then = self._case, self._manifest.bench
        now = case.roles.hashes(case.files, case.test.stimulus)
        if then is None or then.sha256 != now.sha256 or self._other_simulator:
            changed = "the simulator" if self._other_simulator else "the bench"
            raise StaleTest(
                f"{changed} may have changed, and the recorded design is not available: {why}"
            )
        if then.design_sha256 == now.design_sha256:
            raise StaleTest(_NOTHING_CHANGED)
        if self._missing:
            raise StaleTest(f"the recorded random calls no longer exist: {self._missing}")
        for check in self._manifest.checks or ():
            self._require(check, check.path)
        if self._manifest.checks is None:
            return [
                "not checked: that the design has changed, and still has the check that fired, "
                f"as the recorded design is not available: {why}"
            ]
        return self._require_assertions_to_be_reached() + self._rule_out_luck(None)

    def _require_checks(self, changes: Changes) -> None:
        """Those that a control would bring back."""
        for check in self._checks(changes):
            path = changes.renames.get(check.path, check.path)
            # The design may have dropped its instance of a checker whose own file is as it was.
            if path in changes.to_recorded_design or path not in changes.before:
                self._require(check, path)
                self._require_not_tied_off(check, changes)
        if self._count(changes, _ASSERTIONS_OFF) > 0:
            raise StaleTest("the design now turns assertions off")

    def _checks(self, changes: Changes) -> tuple[Check, ...]:
        manifest = self._manifest
        if manifest.checks is not None:
            return manifest.checks
        return checks.checks_behind(changes.recorded.sources, manifest.verdict, manifest.signature)

    def _require(self, check: Check, path: str) -> None:
        if path in self._case.test.stimulus:  # the test brings its own copy
            return
        may_differ = self._case.roles.is_at_fault(path)
        if fate := checks.what_became_of(check, path, self._case.files.sources, may_differ):
            raise _stale_check(check, fate)
        if not may_differ:
            self._required[check] = checks.found_again(check, path, self._case.files.sources)

    def _require_not_tied_off(self, check: Check, changes: Changes) -> None:
        recorded = changes.recorded.sources
        for now, statement in self._required.get(check, ()):
            old = recorded.get(changes.old_path(now), b"")
            if name := tied_off_by(statement, now, old, self._case.files.sources[now]):
                raise _stale_check(check, f"can no longer fire, as {name} is now a constant")

    def _require_assertions_to_be_reached(self) -> list[str]:
        """The design may hold one in reset, or never enable it. Made false, it must fire."""
        case = self._case
        assertions = {
            check: [*filter(is_assertion, found)] for check, found in self._required.items()
        }
        located = [each for found in assertions.values() for each in found]
        if not located:
            return []
        texts = with_false_assertions(located, case.files.sources)
        files = case.files.read(texts)
        edits = {path: replace(files[path] or File(b""), data=texts[path]) for path in texts}
        recipe = replace(case.recipe, edits=case.recipe.edits | edits)
        for _ in range(_TRIES_IF_FLAKY if self._is_flaky else 1):
            outcome = self._run(recipe)
            if outcome.verdict is Verdict.ERROR:
                return ["not checked: that the test still reaches the assertion that fired"]
            if outcome.verdict.failed:
                return []
        check = next(check for check, found in assertions.items() if found)
        raise _stale_check(check, "is no longer reached: the test passes even if it asserts false")

    def _require_the_same_stream(self, changes: Changes) -> None:
        """A random call in the design takes numbers from the bench's calls that are not fed."""
        if not self._count(changes, _RANDOM_CALL):
            return
        calls = self._feeder.instrumenter.instrumentation(changes.recorded.edits)
        unfed = [*calls.unsupported, *(calls.sites.values() if not self._case.recipe.feed else ())]
        if unfed:
            places = wording.some_of((f"{each.path}:{each.line}" for each in unfed), most=3)
            raise StaleTest(
                "the design's random calls have changed, which shifts the numbers of those "
                f"whose draws are not stored: {places}"
            )

    @staticmethod
    def _count(changes: Changes, word: re.Pattern[str]) -> int:
        """How many more such words the design has now."""

        def count(files: Edits) -> int:
            texts = ((path, files[path]) for path in changes.to_recorded_design if is_hdl(path))
            words = (each for path, file in texts if file for each in words_of(path, file.data))
            return sum(1 for each in words if word.match(each))

        return count(changes.after) - count(changes.to_recorded_design)

    def _control_with_current_bench(self, changes: Changes) -> tuple[Recipe, list[str]]:
        case = self._case
        for control in self._with_recorded_design(changes):
            outcome = self._until_it_fails(control, 1)
            if outcome.verdict is not Verdict.ERROR or case.fails_as_recorded(outcome):
                break
        else:
            return self._control_with_recorded_bench(changes, outcome)
        self._require_failure(outcome, f"the bench ({_listed(changes.in_bench)})")
        return control, [_still_found("the bench")]

    def _with_recorded_design(self, changes: Changes) -> Iterator[Recipe]:
        """Then with the design's new files too, which a current list of files may name."""
        recipe, edits = self._case.recipe, changes.to_recorded_design
        yield replace(recipe, edits=recipe.edits | edits)
        moved = [old for old, new in changes.renames.items() if changes.is_design(new)]
        more = changes.recorded.read(moved) | {path: file for path, file in edits.items() if file}
        if more != edits:
            yield replace(recipe, edits=recipe.edits | more)

    def _control_with_recorded_bench(
        self, changes: Changes, unbuilt: Outcome
    ) -> tuple[Recipe, list[str]]:
        """For a bench that needs the new design, as for a new port: use the old bench on both."""
        recorded = self._case.recorded_recipe
        design = {
            changes.old_path(path): changes.after[path] for path in changes.to_recorded_design
        }
        is_separate = all(map(changes.is_design, changes.to_recorded_design))
        mended = replace(recorded, edits=recorded.edits | design)
        if design and is_separate and not self._run(mended).verdict.failed:
            self._require_failure(self._until_it_fails(recorded, 1), "the bench")
            for check in self._checks(changes):
                self._require(check, changes.renames.get(check.path, check.path))
            return recorded, ["the bench has changed, and the recorded bench passes too"]
        raise StaleTest(
            "the bench has changed, and does not build with the recorded design: "
            f"{unbuilt.signature}"
        )

    def _require_failure(self, outcome: Outcome, changed: str) -> None:
        if self._case.fails_as_recorded(outcome):
            return
        since = f"{changed} has changed, and " if changed else ""
        if outcome.verdict.failed:  # another failure says nothing about this bug
            raise StaleTest(
                f"{since}the recorded design now fails differently: {outcome.signature}"
            )
        if self._missing:
            raise StaleTest(f"the recorded random calls no longer exist: {self._missing}")
        raise StaleTest(f"{since}the test now passes on the recorded design too")

    def _until_it_fails(self, control: Recipe, tries: int) -> Outcome:
        for _ in range(_TRIES_IF_FLAKY if self._is_flaky else tries):
            outcome = self._run(control)
            if self._case.fails_as_recorded(outcome) or not outcome.verdict.failed:
                self._tally = self._tally.plus(outcome.verdict.failed)
            if outcome.verdict.failed:
                break
        return outcome

    def _rule_out_luck(self, control: Recipe | None) -> list[str]:
        """Repeat both sides until Fisher's exact test tells them apart."""
        passes = 1
        while _chance(self._tally, passes) > (_CHANCE_IF_FLAKY if self._is_flaky else _CHANCE):
            if not self._is_flaky and (
                self._seconds > _SECONDS_FOR_REPEATS or not self._tally.runs
            ):
                break
            if self._tally.runs + passes > _MOST_RUNS:
                raise StaleTest(f"it is too flaky to tell: {self._evidence(passes)}")
            if control and self._tally.runs < passes:
                self._tally = self._tally.plus(self._case.fails_as_recorded(self._run(control)))
            elif (outcome := self._run(self._case.recipe)).verdict.failed:
                raise FailedAgain(outcome, passes)
            else:
                passes += 1
        return [f"it was flaky: {self._evidence(passes)}"] if self._is_flaky else []

    def _evidence(self, passes: int) -> str:
        return (
            f"the recorded design failed {self._tally.failures} of {self._tally.runs} runs, "
            f"and the current one none of {passes}"
        )

    @property
    def _is_flaky(self) -> bool:
        return self._tally.failures < self._tally.runs

    def _run(self, recipe: Recipe) -> Outcome:
        feeder = self._feeder.for_verdicts if recipe is self._case.recipe else self._feeder
        outcome = feeder.run(recipe, self._case.may_end_early).outcome
        self._seconds += outcome.seconds
        discard(outcome)
        return outcome


def _chance(control: Tally, passes: int) -> float:
    """That all the failures would fall on the control, were it no worse than the current tree."""
    return comb(control.runs, control.failures) / comb(control.runs + passes, control.failures)


def _stale_check(check: Check, fate: str) -> StaleTest:
    return StaleTest(f"the check that fired, at {check.path}:{check.line}, {fate}")


def _still_found(changed: str) -> str:
    return f"{changed} has changed, and the test still finds the recorded bug"


def _listed(paths: Iterable[str]) -> str:
    return wording.some_of(map(wording.as_text, paths), most=3)
