"""The shrink driver, on an executor that is a plain function."""

from itertools import count
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from repro.errors import EngineError, ShrinkError, UsageError
from repro.model import Readings, StepReadings
from repro.records import folder as records
from repro.views.searches import of_shrunk
from tests.reducer.function_executor import (
    PASSED,
    TRACE,
    Simulated,
    failed,
    fails_if,
    needed,
    text_of,
)


def bug_and_mode(recipe):
    return fails_if("BUG" in text_of(recipe, "a.v") and "+mode" in recipe.command)


def arm_and_fire(recipe):
    return fails_if({"arm", "fire"} <= set(text_of(recipe, "run.trace").split()))


@pytest.fixture
def edited(repo):
    """A record that needs one of three hunks and one of two plusargs."""
    repo.bench = bug_and_mode
    repo.write("a.v", "uno\n\nBUG\n\ntres\n")
    return repo.record("+idle", "+mode")


@pytest.fixture
def traced(repo):
    """A record that needs two of the 40 lines of run.trace."""
    repo.bench = arm_and_fire
    repo.write("run.trace", TRACE)
    repo.commit()
    return repo.record()


class TestAlone:
    @pytest.mark.parametrize("jobs", [1, 3])
    def test_the_stored_record_holds_only_what_the_failure_needs(self, repo, edited, jobs):
        shrunk = repo.shrink(edited, jobs)
        assert needed(shrunk) == ["a.v:3  two -> BUG", "+mode"]
        assert (shrunk.parts, shrunk.runs) == (5, len(repo.executor.runs))
        stored = repo.session.open(shrunk.record.path).record
        assert stored.path.name == f"{edited.record.path.name}-shrunk"
        assert text_of(stored.recipe, "a.v") == "one\n\nBUG\n\nthree\n"
        assert stored.recipe.command == ("./test", "+mode")
        assert (stored.findings.minimal, stored.verified) == (True, True)

    def test_a_different_failure_is_not_accepted(self, repo):
        repo.bench = lambda recipe: failed("sum" if "+mode" in recipe.command else "parity")
        assert needed(repo.shrink(repo.record("+idle", "+mode"))) == ["+mode"]

    def test_a_candidate_must_pass_on_the_good_design(self, repo, traced):
        def bench(recipe):
            lines = text_of(recipe, "run.trace").splitlines()
            is_illegal = "op 7" not in lines
            return fails_if(is_illegal or ("BUG" in text_of(recipe, "a.v") and "fire" in lines))

        repo.bench = bench
        repo.write("a.v", "BUG\n")
        repo.commit()
        record = repo.record()
        shrunk = repo.shrink(record, lines=["run.trace"], good="HEAD~")
        assert needed(shrunk) == ["run.trace:8  + op 7", "run.trace:31  + fire"]
        assert shrunk.runs == len(repo.executor.runs)
        with pytest.raises(ShrinkError, match="does not pass on the design of HEAD"):
            repo.shrink(record, good="HEAD")

    def test_a_record_with_no_parts_says_what_to_try(self, repo):
        repo.bench = lambda _: failed()
        record = repo.record()
        text = of_shrunk(repo.shrink(record))
        assert repo.records() == [record.record.path]
        assert text.startswith("Nothing to shrink: ")
        assert "Try --lines FILE." in text


class TestAgainst:
    def test_only_the_differences_from_the_passing_record_are_parts(self, repo, edited):
        repo.write("a.v", "uno\n\ntwo\n\nthree\n")
        shrunk = repo.shrink(edited, against=repo.record("+mode"))
        assert (needed(shrunk), shrunk.parts) == (["a.v:3  two -> BUG"], 3)
        assert text_of(shrunk.record.recipe, "a.v") == "uno\n\nBUG\n\nthree\n"

    def test_a_revision_is_run_with_the_failing_settings(self, repo, edited):
        shrunk = repo.shrink(edited, against="HEAD")
        assert (needed(shrunk), shrunk.parts) == (["a.v:3  two -> BUG"], 3)
        assert shrunk.record.recipe.command == edited.record.recipe.command

    def test_a_passing_side_that_fails_is_refused(self, repo, edited):
        repo.commit()
        with pytest.raises(ShrinkError, match="does not pass at HEAD"):
            repo.shrink(edited, against="HEAD")
        with pytest.raises(ShrinkError, match="needs a record that passed"):
            repo.shrink(edited, against=edited)

    def test_no_record_is_stored_if_it_fails_with_everything_swapped(self, repo):
        repo.bench = lambda _: PASSED
        passing = repo.record()
        repo.bench = lambda _: failed()
        repo.commit()
        shrunk = repo.shrink(repo.record("+idle"), against=passing)
        assert shrunk.record is None
        assert [each.kind for each in shrunk.stuck] == ["commit"]

    @pytest.mark.parametrize(("is_read", "text"), [(True, "clock and entropy: "), (False, "flaky")])
    def test_it_is_not_called_flaky_if_entropy_makes_the_difference(self, repo, is_read, text):
        def with_entropy(opened, digit):
            readings = Readings(command=StepReadings(digit * 16))
            record = replace(opened.record, recipe=replace(opened.record.recipe, readings=readings))
            return repo.session.open(records.save(record, repo / "failures").path)

        repo.bench = lambda _: PASSED
        passing = with_entropy(repo.record(), "0")
        repo.bench = lambda _: failed()
        failing = with_entropy(repo.record(), "1")
        repo.bench = lambda r: fails_if(not is_read or "1" in r.readings.command.entropy)
        assert text in of_shrunk(repo.shrink(failing, against=passing))


class TestLimits:
    @pytest.mark.parametrize(("limit", "jobs"), [(5, 1), (6, 1), (6, 3)])
    def test_max_runs_counts_every_run_and_the_result_still_fails(self, repo, traced, limit, jobs):
        shrunk = repo.shrink(traced, jobs, lines=["run.trace"], max_runs=limit)
        assert len(repo.executor.runs) == shrunk.runs <= limit
        assert shrunk.stopped.startswith(f"the limit of {limit} run")
        assert not shrunk.record.findings.minimal
        assert arm_and_fire(shrunk.record.recipe) == failed()
        assert shrunk.record.verified

    @pytest.mark.parametrize("limit", [1, 2, 3])
    def test_no_record_is_written_if_a_limit_lets_nothing_shrink(self, repo, traced, limit):
        shrunk = repo.shrink(traced, lines=["run.trace"], max_runs=limit)
        assert (shrunk.record, shrunk.minimal, repo.records()) == (
            None,
            False,
            [traced.record.path],
        )
        assert of_shrunk(shrunk).startswith("Nothing was shrunk")

    def test_the_time_is_used_even_if_the_first_run_took_long(self, repo, traced, monkeypatch):
        """A run takes 5 s for each line, and the clock moves only with the runs."""
        clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
        monkeypatch.setattr("repro.reducer.search.problem.time", clock)
        repo.write("run.trace", TRACE.replace("op ", "op"))  # so that no one probe drops them all

        def bench(recipe):
            seconds = 5 * len(text_of(recipe, "run.trace").splitlines())
            clock.now += seconds
            return arm_and_fire(recipe)._replace(seconds=seconds)

        repo.bench = bench
        record, clock.now = repo.record(), 0
        shrunk = repo.shrink(record, lines=["run.trace"], max_seconds=1100)
        assert shrunk.stopped == "the limit of 1100 s left only enough to check the result"
        assert 1000 < shrunk.seconds <= 1100
        assert shrunk.record.verified

    def test_repeats_count_against_the_limit(self, repo, traced):
        shrunk = repo.shrink(traced, lines=["run.trace"], repeat=3, max_runs=8)
        assert len(repo.executor.runs) == shrunk.runs == 8

    def test_a_limit_that_allows_no_run_is_an_error(self, repo, edited):
        with pytest.raises(ShrinkError, match="0 s was reached before the failure was reproduced"):
            repo.shrink(edited, max_seconds=0)
        assert repo.executor.runs == []

    @staticmethod
    def raising(error):
        """The bench, until it has failed on a shorter trace."""
        shorter = []

        def bench(recipe):
            if shorter:
                raise error
            result = arm_and_fire(recipe)
            if result != PASSED and text_of(recipe, "run.trace") != TRACE:
                shorter.append(text_of(recipe, "run.trace"))
            return result

        return bench, shorter

    def test_ctrl_c_stores_the_best_so_far_unconfirmed(self, repo, traced):
        repo.bench, shorter = self.raising(KeyboardInterrupt())
        shrunk = repo.shrink(traced, lines=["run.trace"])
        stored = repo.session.open(shrunk.record.path).record
        assert [text_of(stored.recipe, "run.trace")] == shorter
        assert (shrunk.interrupted, stored.findings.minimal, stored.verified) == (True, False, None)

    def test_an_engine_error_is_raised_once_the_best_so_far_is_stored(self, repo, traced):
        repo.bench, shorter = self.raising(EngineError("it is gone"))
        with pytest.raises(EngineError, match="best result so far is stored in"):
            repo.shrink(traced, lines=["run.trace"])
        stored = repo.session.open(f"{traced.record.path}-shrunk").record
        assert [text_of(stored.recipe, "run.trace")] == shorter

    def test_an_engine_error_in_the_last_run_loses_nothing(self, repo, edited):
        def bench(recipe):
            if repo.executor.runs[-1][1].fresh:
                raise EngineError("it is gone")
            return bug_and_mode(recipe)

        repo.bench = bench
        with pytest.raises(EngineError, match="best result so far is stored in"):
            repo.shrink(edited)
        stored = repo.session.open(f"{edited.record.path}-shrunk").record
        assert [each.text for each in stored.findings.needed] == ["a.v:3  two -> BUG", "+mode"]
        assert (stored.findings.minimal, stored.verified) == (True, None)


class TestRefusals:
    def test_a_flaky_failure_is_counted_and_can_be_shrunk_with_repeats(self, repo, edited):
        runs = count()
        repo.bench = lambda recipe: PASSED if next(runs) % 2 else bug_and_mode(recipe)
        with pytest.raises(ShrinkError, match=r"(?s)flaky: .* 5 of 10 runs.*--repeat 10"):
            repo.shrink(edited)
        assert needed(repo.shrink(edited, repeat=2)) == ["a.v:3  two -> BUG", "+mode"]

    @pytest.mark.parametrize(("now", "text"), [(PASSED, "passes"), (failed("new"), "differently")])
    def test_a_failure_that_is_not_reproduced_is_refused(self, repo, edited, now, text):
        repo.bench = lambda _: now
        with pytest.raises(ShrinkError, match=rf"(?s)reproduced in 0 of 10 runs.*{text}"):
            repo.shrink(edited)

    def test_the_result_is_confirmed_by_a_fresh_run_of_what_is_stored(self, repo, edited):
        shrunk = repo.shrink(edited)
        recipe, options = repo.executor.runs[-1]
        assert options.fresh
        assert (recipe.worktree.sha256, recipe.edits) == (shrunk.record.recipe.worktree.sha256, {})

    def test_a_result_that_is_not_confirmed_is_not_stored(self, repo, edited):
        original = edited.record.recipe.worktree
        repo.bench = lambda recipe: bug_and_mode(recipe) if recipe.worktree == original else PASSED
        with pytest.raises(ShrinkError, match="the shrunk failure was reproduced in 0 of 10"):
            repo.shrink(edited)
        assert repo.records() == [edited.record.path]

    @pytest.mark.parametrize(
        ("result", "options", "error", "text"),
        [
            (PASSED, {}, ShrinkError, "this record passed"),
            (Simulated("", 137, timed_out=True), {}, ShrinkError, "a hang or a missing line"),
            (failed(), {"match": "absent"}, UsageError, "matches no line"),
            (failed(), {"stop": r"(\d+)"}, UsageError, "--lines FILE"),
            (failed(), {"stop": "after", "lines": ["a.v"]}, UsageError, "must capture"),
            (failed(), {"lower": ["N"]}, UsageError, "no setting N"),
        ],
    )
    def test_what_cannot_work_is_refused_before_any_run(self, repo, result, options, error, text):
        repo.bench = lambda _: result
        with pytest.raises(error, match=text):
            repo.shrink(repo.record(), **options)
        assert repo.executor.runs == []
