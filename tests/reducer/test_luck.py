"""No claim of a shrink may rest on a flaky failure's lucky pass."""

import random
from contextlib import suppress
from itertools import count

import pytest

from repro.errors import ShrinkError
from repro.views.searches import of_shrunk
from tests.reducer.function_executor import PASSED, TRACE, failed, needed, text_of

NEEDED = ["run.trace:11  + arm", "run.trace:31  + fire", "a.v:3  two -> BUG"]


def steady(recipe):
    is_met = {"arm", "fire"} <= set(text_of(recipe, "run.trace").split())
    return failed() if is_met and "BUG" in text_of(recipe, "a.v") else PASSED


@pytest.fixture
def record(repo):
    repo.bench = steady
    repo.write("run.trace", TRACE)
    repo.commit()
    repo.write("a.v", "uno\n\nBUG\n\nthree\n")
    return repo.record("+idle")


def shrink(repo, record, **options):
    return repo.shrink(record, lines=["run.trace"], **options)


def test_a_needless_part_is_not_kept_for_passing_twice_without_it(repo, record):
    luck = count()

    def bench(recipe):
        is_bare = text_of(recipe, "run.trace").split() == ["arm", "fire"]
        return PASSED if steady(recipe) == PASSED or (is_bare and next(luck) < 2) else failed()

    repo.bench = bench
    with pytest.raises(ShrinkError, match=r"(?s)flaky: .* 9 of 10 runs.*--repeat 5"):
        shrink(repo, record)
    assert repo.records() == [record.record.path]


@pytest.mark.parametrize("rate", [0.75, 0.9])
def test_a_failure_that_comes_in_most_runs_is_refused_or_shrunk_rightly(repo, record, rate):
    draw, results = random.Random(1), []
    repo.bench = lambda recipe: steady(recipe) if draw.random() < rate else PASSED
    for _ in range(25):
        with suppress(ShrinkError):
            results.append(needed(shrink(repo, record)))
    assert results and results == [NEEDED] * len(results)


def test_a_part_that_hides_the_failure_is_not_taken_for_flakiness(repo, record):
    def bench(recipe):
        lines = set(text_of(recipe, "run.trace").splitlines())
        return PASSED if ("op 3" in lines) != ("op 35" in lines) else steady(recipe)

    repo.bench = bench
    repo.write("run.trace", TRACE.replace("op 1", "op1").replace("op 2", "op2") + "op\n")
    shrunk = shrink(repo, repo.record())
    assert (needed(shrunk), shrunk.minimal) == (NEEDED, True)


def test_a_design_that_passed_by_luck_does_not_let_a_newer_bug_through(repo):
    """The recorded bug is the older one, and only it is flaky."""
    luck = count()

    def bench(recipe):
        design, ops = text_of(recipe, "d.v"), text_of(recipe, "run.trace").split()
        if "NEW" in design and ops[-1:] == ["fire"]:
            return failed()
        is_met = "OLD" in design and "arm" in ops
        return failed() if is_met and ("NEW" in design or next(luck)) else PASSED

    repo.bench = bench
    repo.write("run.trace", "fire\nop\narm\nop\n")
    for design in ("", "OLD", "OLD NEW"):
        repo.write("d.v", f"module {design}\n")
        repo.commit()
    with pytest.raises(ShrinkError, match="flaky"):
        shrink(repo, repo.record())


def test_a_limit_that_cuts_the_repeats_short_leaves_the_result_not_minimal(repo, record):
    whole = shrink(repo, record)
    shrunk = shrink(repo, record, max_runs=whole.runs - 1)
    assert (whole.minimal, shrunk.minimal, needed(shrunk)) == (True, False, NEEDED)
    assert "before flakiness was ruled out" in of_shrunk(shrunk)


def test_slow_runs_are_repeated_less_and_the_result_says_so(repo, record):
    quick = shrink(repo, record)
    repo.bench = lambda recipe: steady(recipe)._replace(seconds=60)
    slow = shrink(repo, repo.record("+idle"))
    assert slow.check_runs < quick.check_runs
    assert ["1 chance in 50" in of_shrunk(each) for each in (quick, slow)] == [False, True]
