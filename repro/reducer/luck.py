"""Ruling out that a shrink's claims rest on runs of a flaky failure that passed by luck.

A part is called needed because a probe without it passed. The search has run most of what it takes
to trust that pass: the probes that had all of the result show how steadily the failure comes, and
a part is often tried more than once. Only what is still lacking is run here.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from repro.execution.executor import discard
from repro.reducer.parts.base import Candidate
from repro.reducer.search import Result
from repro.reducer.search.confidence import fewest_repeats
from repro.reducer.state import ShrinkState
from repro.runner import RunOptions

# The chance that luck is allowed for each claim, at the rate of failure that is worst for it.
STRICT, LENIENT = 1 / 1000, 1 / 50
# The search settles on whichever part its lucky passes have in common, so more would prove little.
_MAX_PASSES_IN_SEARCH = 2
_MAX_SURPRISES = 8  # if so many pass again, then more parts can hide the failure

_Lacks = frozenset[Hashable]


class Claim(NamedTuple):
    """That some test does not have the failure."""

    passes: int  # how many runs have shown so
    holds_again: Callable[[], bool]


class Evidence:
    """What the probes so far show about one candidate that has the failure."""

    def __init__(
        self, state: ShrinkState, failing: Candidate, on_recorded_stimulus: bool = False
    ) -> None:
        self._state, self._problem, self._failing = state, state.problem, failing
        whole = dict(failing.all_parts)
        self._probes: list[tuple[Candidate, _Lacks]] = []
        for probe in state.problem.asked:
            is_of_a_lost_stage = any(kind not in whole for kind, _ in probe.all_parts)
            if not (is_of_a_lost_stage or (on_recorded_stimulus and probe.changes_stimulus)):
                lacks = (
                    (kind, part)
                    for kind, kept in probe.all_parts
                    for part in kind.lacking(kept, whole[kind])
                )
                self._probes.append((probe, frozenset(lacks)))

    def needed_parts(self) -> Iterator[Claim]:
        """For each of its parts, the claim that the failure is lost without it."""
        rejected: defaultdict[_Lacks, list[Candidate]] = defaultdict(list)
        for probe, lacks in self._probes:
            if lacks and not self._failed(probe):
                rejected[lacks].append(probe)
        claimed: set[Hashable] = set()
        # A part may be several lines. A probe that lacks several parts says nothing about any one.
        for part in sorted(rejected, key=len):
            if claimed.isdisjoint(part):
                claimed |= part
                latest = rejected[part][-1]
                if not self._problem.rejection_of(latest).is_final:
                    passes = min(len(rejected[part]), _MAX_PASSES_IN_SEARCH)
                    passes += sum(self._problem.repeats[probe] for probe in rejected[part])
                    yield Claim(passes, partial(self._problem.rejects_again, latest))

    def rule_out_luck(self, claims: Sequence[Claim], doubt: float, other_failures: int = 0) -> None:
        """Raises if the failure proves flaky. `other_failures` are of runs that are no probes."""
        problem = self._problem
        failures = self._state.opening_repeats + other_failures
        failures += sum(self._failed(probe) for probe, lacks in self._probes if not lacks)
        more_failures, passes = fewest_repeats(failures, [each.passes for each in claims], doubt)
        recipe = replace(self._failing.recipe(), evidence_only=True)

        def fails_again() -> bool:
            run = problem.check(recipe, RunOptions())
            discard(run.outcome)
            return run.result is Result.SAME

        repeats: list[Callable[[], bool]] = [
            partial(problem.rejects_again, probe) for probe in self._surprises()
        ]
        repeats += [each.holds_again for each in claims for _ in range(passes - each.passes)]
        if not all(repeat() for repeat in (*repeats, *[fails_again] * more_failures)):
            raise problem.flaky_error(recipe, [problem.run_of(self._failing)], misses=1)

    def _surprises(self) -> list[Candidate]:
        """Probes that had all of its parts and yet not the failure, for good reason or by luck."""
        rejected = (probe for probe, lacks in self._probes if not (lacks or self._failed(probe)))
        seen = {probe: self._problem.rejection_of(probe) for probe in rejected}
        unexplained = [p for p in seen if not (seen[p].has_failure or seen[p].is_final)]
        return [p for p in unexplained[-_MAX_SURPRISES:] if not self._problem.repeats[p]]

    def _failed(self, probe: Candidate) -> bool:
        return self._problem.known_result(probe) is Result.SAME
