"""How many runs it takes to be sure of a failure that may not come every time."""

from collections.abc import Sequence
from itertools import count
from math import ceil, exp, lgamma, log

MAX_RUNS = 300  # of one commit; enough for a failure that comes one time in ten


def runs_to_see(failures: int, runs: int, miss: float) -> int:
    """The runs after which a failure, seen so often before, is missed with the chance `miss`."""
    rate = failures / (runs + 1)  # on the low side, and never 1
    return min(ceil(log(miss) / log(1 - rate)), MAX_RUNS)


def chance_of_luck(failures: int, passes: int) -> float:
    """That one test fails so many runs and then passes so many, at the likeliest rate."""
    rate = failures / (failures + passes)
    return rate**failures * (1 - rate) ** passes


def fewest_repeats(failures: int, passes: Sequence[int], doubt: float) -> tuple[int, int]:
    """One test has always failed, and each of some others has passed so many times.

    Returns how many more failures of the first, and how many passes in all of each other one, leave
    at most `doubt` that it is the same flaky test. Of all such pairs, it takes the fewest runs.
    """

    def plan(wanted: int) -> tuple[int, int, int]:
        more = next(n for n in count() if chance_of_luck(failures + n, wanted) <= doubt)
        return more + sum(max(wanted - each, 0) for each in passes), more, wanted

    most = next(n for n in count(1) if chance_of_luck(failures, n) <= doubt)
    # In a tie the passes are repeated, as those are what luck would have falsified.
    _, more, wanted = min(map(plan, range(1, most + 1)))
    return more, wanted


def is_confirmed(failures: int, runs: int, passes: int, doubt: float, attempt: int = 1) -> bool:
    """Whether a commit that failed in `failures` of `runs` differs from one that only passed.

    If the two fail equally often, at whatever rate, the chance that this is ever true is at most
    `doubt`: however long one goes on running, and summed over all attempts, numbered from 1.

    The evidence is a likelihood ratio. Above the line, only the first commit fails: every time,
    or else at a uniformly drawn rate. Below it, both fail at the rate that fits best. The bound
    is Ville's inequality, and attempt n gets the share 1 / (n (n + 1)) of the doubt.
    """
    if not (failures and passes):
        return False
    misses = runs - failures
    at_some_rate = lgamma(failures + 1) + lgamma(misses + 1) - lgamma(runs + 2)
    differ = (at_some_rate if misses else log(1 + exp(at_some_rate))) - log(2)
    rate = failures / (runs + passes)
    agree = failures * log(rate) + (misses + passes) * log(1 - rate)
    return differ - agree >= log(attempt * (attempt + 1) / doubt)
