"""Running kept tests and records on the current tree."""

import difflib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from repro import machine, wording
from repro.config import Config
from repro.errors import RecordError, UsageError
from repro.execution.executor import Executor, discard, run_in_parallel
from repro.execution.replaying import check_runnable
from repro.judge.project import ProjectRules
from repro.judge.rulebook import Rulebook
from repro.model import Grants, Image, Outcome, Verdict, Worktree
from repro.recipes.originals import original_of
from repro.recipes.revisions import design_filter
from repro.records import kept
from repro.records.finding import find_kept_tests, find_records, records_at
from repro.records.kept import KeptTest
from repro.records.manifest import EXPECTED, KEPT_TEST, ORIGINAL
from repro.regression.controls import FailedAgain, FixCheck
from repro.regression.feeding import FedRun, Feeder
from repro.regression.keeping import as_test, comparable_output
from repro.regression.results import TestResult, TestRun, TestStatus
from repro.regression.roles import Roles
from repro.regression.trees import CurrentTree, RecordedTree, StaleTest, TestCase
from repro.session import Session

_MAX_DIFF_LINES = 30
_TRIES_FOR_DRAWS = 2
_INCONCLUSIVE = "inconclusive: it does not fail, but nothing in its output says that it passed"
_ENDED_EARLY = "it was ended soon after its stored random draws were used"
_MAY_BE_ANOTHER_BUG = (
    "The run went on past its stored draws, and the values differ from the recorded ones, so this "
    "may be another bug with the same message."
)
_MAY_NEED_TIME = "If the test runs much longer once it passes, give --timeout SECONDS."


class SuiteOptions(NamedTuple):
    grants: Grants = Grants()
    update: bool = False  # store the new output of a recorded pass, and `fixed_in`
    fixed_in: tuple[str, ...] = ()  # globs of files outside the design that were at fault


def run_suite(
    session: Session,
    paths: Sequence[Path],
    config: Config,
    executor: Executor,
    image_for: Callable[[Image], Image],
    options: SuiteOptions,
) -> TestRun:
    """A recorded failure must now pass, and a recorded pass must print the same."""
    started = time.monotonic()
    worktrees: dict[Path, Worktree] = {}
    tests = {test.path: test for path in paths for test in _load(session, path, config, worktrees)}
    current = CurrentTree(session, config, options.grants.secrets)
    _check_can_run(list(tests.values()), current, config, options)
    for each in (each for test in tests.values() for each in test.with_original()):
        executor.add_image(image_for(each.manifest.image))

    runner = TestRunner(
        executor, current, RecordedTree(session, worktrees), image_for, config, options
    )
    results = {}
    with (
        session.observer.count(
            f"Running {wording.plural(len(tests), 'test')}", len(tests)
        ) as advance,
        closing(run_in_parallel(runner.run, tests.values(), executor.jobs)) as finished,
    ):
        for result in finished:
            results[result.path] = result
            advance(1)
    return TestRun(tuple(results[path] for path in tests), time.monotonic() - started)


def _load(
    session: Session, path: Path, config: Config, worktrees: dict[Path, Worktree]
) -> Iterator[KeptTest]:
    """The kept tests at a path, and each record there as a test. It adds the records' worktrees."""
    folders = find_kept_tests(path)
    yield from map(kept.read, folders)
    if path.name == KEPT_TEST and folders:
        return
    find = records_at if folders else find_records  # the second raises if there is none
    for stored in find(path, session.scratch, session.limits):
        record = session.open(stored).record
        test, updated = as_test(session, record, config.design), stored.path / EXPECTED
        worktrees[test.path] = record.recipe.worktree
        if updated.is_file() and not updated.is_symlink():
            test = replace(test, expected=updated.read_bytes())
        if original := original_of(session, record):
            original = replace(original, path=test.path / ORIGINAL)
            worktrees[test.path / ORIGINAL] = original.recipe.worktree
            test = replace(test, original=as_test(session, original, config.design))
        yield test


def _design_of(test: KeptTest, config: Config) -> tuple[str, ...]:
    """The project's, or else the one that the test was kept with."""
    return config.design or (test.manifest.bench.design if test.manifest.bench else ())


def _check_can_run(
    tests: list[KeptTest], current: CurrentTree, config: Config, options: SuiteOptions
) -> None:
    for test in tests:
        for each in test.with_original():
            check_runnable(each.manifest.run, options.grants)
            current.view(each)
        if test.patch and not _design_of(test, config):
            raise UsageError(
                f"{test.path} was recorded with uncommitted edits, and repro cannot tell "
                "which of them are the bug and which are the test",
                'Name the design\'s files with --design "rtl/*", or with `design` in repro.toml.',
            )
    for kind, globs in (("design", config.design), ("--fixed-in", options.fixed_in)):
        for glob in globs:
            matches = design_filter([glob], tests[0].manifest.repository)
            if not any(map(matches, current.view(tests[0]).files.digests)):
                raise UsageError(
                    f"the {kind} pattern {glob!r} matches no file in the current tree",
                    "Patterns in options and in repro.toml start at the top of the repository.",
                )


@dataclass(frozen=True)
class TestRunner:
    __test__ = False  # for pytest, which collects any class with such a name

    executor: Executor
    current: CurrentTree
    recorded: RecordedTree
    image_for: Callable[[Image], Image]
    config: Config
    options: SuiteOptions

    def run(self, test: KeptTest, cancelled: threading.Event) -> TestResult:
        """A shrunk test passes only if its original does too."""
        fixed_in = tuple(dict.fromkeys([*test.manifest.fixed_in, *self.options.fixed_in]))
        roles = Roles(_design_of(test, self.config), test.manifest.repository, fixed_in)
        result = self._run_one(test, roles, cancelled)
        if result.standing is TestStatus.PASSED and test.original:
            original = self._run_one(test.original, roles, cancelled, shrunk=test)
            if original.standing is not TestStatus.PASSED:
                detail = f"the shrunk test passes, but not its original:\n{original.detail}"
                result = replace(original, path=test.path, detail=detail)
            result = replace(result, seconds=result.seconds + original.seconds)
        is_new = fixed_in != test.manifest.fixed_in and test.manifest.verdict.failed
        if result.standing is TestStatus.PASSED and self.options.update and is_new:
            kept.amend(test, fixed_in=fixed_in)
        return result

    def _run_one(
        self,
        test: KeptTest,
        roles: Roles,
        cancelled: threading.Event,
        shrunk: KeptTest | None = None,
    ) -> TestResult:
        seconds = 0.0
        try:
            case = self._case(test, roles, shrunk)
            feeder = Feeder(self.executor, case.instrumenter, cancelled)
            case = _with_draws(case, feeder)
            run = feeder.for_verdicts.run(case.recipe, case.may_end_early)
            seconds = run.outcome.seconds
            try:
                status, detail = self._status(case, feeder, run)
            finally:
                discard(run.outcome)
        except StaleTest as stale:
            status, detail = TestStatus.STALE, str(stale)
        return TestResult(test.path, status, detail, seconds)

    def _case(self, test: KeptTest, roles: Roles, shrunk: KeptTest | None) -> TestCase:
        image = self.image_for(test.manifest.image)
        if shrunk and test.patch:
            # The edits that the shrink dropped are often long gone, and it showed them needless.
            if roles.design:
                with suppress(StaleTest):
                    return self.current.case(test, roles, image, self.recorded)
            return self.current.case(test, roles, image, self.recorded, patch=shrunk.patch)
        return self.current.case(test, roles, image, self.recorded)

    def _status(self, case: TestCase, feeder: Feeder, run: FedRun) -> tuple[TestStatus, str]:
        """The status and its detail. Raises `StaleTest`."""
        outcome = run.outcome
        if outcome.verdict.failed:
            status, detail = _status_of_failure(case, outcome)
            is_new = run.ran_out and outcome.signature != case.test.manifest.signature
            may_be_other = is_new and status is TestStatus.STILL_FAILS
            return status, f"{detail}\n{_MAY_BE_ANOTHER_BUG}" if may_be_other else detail
        if case.test.manifest.verdict.failed:
            try:
                status, notes = TestStatus.PASSED, FixCheck(case, feeder, run).confirm()
            except FailedAgain as again:
                status, detail = _status_of_failure(case, again.outcome)
                passes = wording.plural(again.passes, "run")
                return status, f"{detail}\nIt is flaky: it passed {passes} first."
        else:
            status, diff = self._compare_output(case.test, comparable_output(outcome, case.recipe))
            notes = [diff] if diff else []
        if status is TestStatus.PASSED and outcome.verdict is Verdict.INCONCLUSIVE:
            notes.insert(0, _ENDED_EARLY if run.ended_early else _INCONCLUSIVE)
        return status, "\n".join(notes)

    def _compare_output(self, test: KeptTest, output: bytes) -> tuple[TestStatus, str]:
        book = ProjectRules(test.manifest.run.rules).book
        expected, actual = _lines_to_compare(test.expected, book), _lines_to_compare(output, book)
        if expected == actual:
            return TestStatus.PASSED, ""
        if not self.options.update:
            diff = difflib.unified_diff(expected, actual, "recorded", "current", lineterm="", n=1)
            return TestStatus.OUTPUT_DIFFERS, "\n".join(islice(diff, _MAX_DIFF_LINES))
        if not test.path.is_dir():
            raise RecordError(
                f"{test.path} is inside a zip, so --update cannot change it",
                f"Make it a test first:  repro keep {test.path} DIR",
            )
        with machine.atomic_write(test.path / EXPECTED) as file:
            file.write(output)
        return TestStatus.PASSED, "its expected output was updated"


def _with_draws(case: TestCase, feeder: Feeder) -> TestCase:
    """A record, or a test that `keep` did not run, gets its draws from the recorded files."""
    manifest, recorded = case.test.manifest, case.recorded_recipe
    lacks_them = recorded.feed is None and manifest.reproduced is None
    if not (lacks_them and case.changes and feeder.has_random_calls(recorded)):
        return case
    fed = feeder.with_own_draws(recorded, case.fails_as_recorded, _TRIES_FOR_DRAWS)
    return case.fed_like(fed) if fed else case


def _status_of_failure(case: TestCase, outcome: Outcome) -> tuple[TestStatus, str]:
    if outcome.verdict is Verdict.ERROR:
        return TestStatus.DID_NOT_RUN, outcome.signature
    if case.fails_as_recorded(outcome):
        return TestStatus.STILL_FAILS, outcome.signature
    hint = f"\n{_MAY_NEED_TIME}" if outcome.ending.timed_out and outcome.cause_unknown else ""
    return TestStatus.FAILS_DIFFERENTLY, outcome.signature + hint


def _lines_to_compare(output: bytes, book: Rulebook) -> list[str]:
    """Ignores a byte order mark, line endings, and what the current rules count as noise."""
    lines = output.decode("utf-8-sig", "replace").splitlines()
    return list(filter(None, (book.steady(line.encode()).decode() for line in lines)))
