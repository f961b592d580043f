import pytest

from repro.reducer.search.confidence import (
    MAX_RUNS,
    chance_of_luck,
    fewest_repeats,
    is_confirmed,
    runs_to_see,
)


def chance_of_confirming(bad_rate, good_rate, doubt, attempt=1):
    """Exactly, for sides that take turns until the good one fails or the runs are used up."""
    confirmed, going_on = 0, {0: 1.0}  # the chance of each number of failures so far
    for runs in range(1, MAX_RUNS + 1):
        going_on = {
            failures: (1 - good_rate)
            * (
                going_on.get(failures, 0) * (1 - bad_rate)
                + going_on.get(failures - 1, 0) * bad_rate
            )
            for failures in range(max(going_on, default=0) + 2)
        }
        for failures in [n for n in going_on if is_confirmed(n, runs, runs, doubt, attempt)]:
            confirmed += going_on.pop(failures)
    return confirmed


@pytest.mark.parametrize("doubt", [0.5, 0.001])
@pytest.mark.parametrize("rate", [0.05, 0.3, 0.5, 0.75])
def test_sides_that_fail_equally_often_are_told_apart_no_more_than_the_doubt_allows(rate, doubt):
    assert 0 < chance_of_confirming(rate, rate, doubt) <= doubt / 2
    assert chance_of_confirming(rate, rate, doubt, attempt=3) <= doubt / 12


@pytest.mark.parametrize("rate", [0.1, 0.75, 1])
def test_a_true_boundary_is_confirmed(rate):
    assert chance_of_confirming(rate, 0, 0.001) > 0.99


@pytest.mark.parametrize(("doubt", "runs"), [(0.1, 3), (0.01, 5), (0.001, 6)])
def test_a_failure_that_always_comes_takes_the_documented_runs(doubt, runs):
    assert [is_confirmed(n, n, n, doubt) for n in (runs - 1, runs)] == [False, True]


def test_a_rarer_failure_gets_more_runs():
    assert [runs_to_see(failures, 19, 0.001) for failures in (15, 10, 2)] == [5, 10, 66]


@pytest.mark.parametrize(("failures", "passes"), [(1, 1), (3, 1), (10, 3)])
def test_no_rate_of_failure_makes_luck_likelier_than_is_said(failures, passes):
    worst = max((n / 1000) ** failures * (1 - n / 1000) ** passes for n in range(1001))
    assert chance_of_luck(failures, passes) == pytest.approx(worst, rel=1e-4)


@pytest.mark.parametrize(
    ("failures", "passes", "plan"),
    [(18, [1, 1], (0, 1)), (5, [1, 2], (0, 2)), (3, [1], (0, 3)), (5, [1] * 20, (13, 1))],
)
def test_whichever_side_takes_fewer_runs_is_repeated(failures, passes, plan):
    assert fewest_repeats(failures, passes, 1 / 50) == plan
