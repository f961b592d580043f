"""Running a test with its stored random draws, and getting those draws in the first place."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from repro import draws
from repro.errors import ReplayError
from repro.execution.executor import Executor, discard
from repro.execution.replaying import host_fault
from repro.judge.verdict import judge
from repro.model import File, Outcome, Recipe, Site, Verdict
from repro.recipes.instrumenting import Instrumenter
from repro.reducer.parts.draws import draws_of
from repro.runner import Confirm, RunOptions, replay_timeout

MOST_DRAWS = 1_000_000  # that a test stores
# Beyond twice the stored ones. A failure may take a while to show, and a watchdog to bark.
_SPARE_DRAWS = 5_000
_SPARE_DRAWS_IF_SLOW = 100
_KILLED = 137


class FedRun(NamedTuple):
    outcome: Outcome
    ended_early: bool = False  # it was ended after its draws, and had not failed by then
    missing: str = ""  # for a message, the stored draws' calls that the tree lacks
    ran_out: bool = False  # it failed, and one of those calls had drawn more than was stored


@dataclass(frozen=True)
class Feeder:
    """Runs recipes that are edits to one tree."""

    executor: Executor
    instrumenter: Instrumenter
    cancelled: threading.Event | None = None
    confirm: Confirm = Confirm.NEVER

    @property
    def for_verdicts(self) -> "Feeder":
        """For runs whose failure would be a test's result."""
        return Feeder(self.executor, self.instrumenter, self.cancelled, Confirm.IF_FAILED)

    def has_random_calls(self, recipe: Recipe) -> bool:
        return bool(self.instrumenter.instrumentation(recipe.edits).files)

    def with_own_draws(
        self, recipe: Recipe, is_wanted: Callable[[Outcome], bool], tries: int
    ) -> Recipe | None:
        """The recipe, set to be fed what it draws in a wanted run. None if there is no such run."""
        for _ in range(tries):
            outcome = self._run(replace(recipe, feed=b"", draw_limit=MOST_DRAWS))
            sites = self.instrumenter.sites(recipe.edits, [outcome])
            drawn, wanted = draws_of(outcome, sites), is_wanted(outcome)
            discard(outcome)
            if wanted or len(drawn) > MOST_DRAWS or outcome.verdict is Verdict.ERROR:
                break
        if not wanted or len(drawn) > MOST_DRAWS:
            return None
        timeout = recipe.timeout
        if not drawn:
            return recipe
        if timeout and not outcome.ending.timed_out:  # instrumenting slows a run down
            timeout = max(timeout, replay_timeout(outcome.seconds))
        used = tuple(sites[name] for name in dict.fromkeys(draw.site for draw in drawn))
        return replace(recipe, feed=draws.feed(drawn), sites=used, timeout=timeout)

    def run(self, recipe: Recipe, may_end_early: bool = False) -> FedRun:
        """A bench that failed early may have far to go once it passes, and none of that counts."""
        if recipe.feed is None:
            return FedRun(self._run(recipe))
        recipe = _following_calls(recipe, self.instrumenter.instrumentation(recipe.edits).sites)
        used_up = 2 * (recipe.feed or b"").count(b"\n")
        limit = used_up + _SPARE_DRAWS if may_end_early else None
        outcome, ended_early = self._run(replace(recipe, draw_limit=limit)), False
        ending = outcome.ending
        if limit and (
            ending.timed_out or (ending.exit_status == _KILLED and not ending.out_of_memory)
        ):
            sites = self.instrumenter.sites(recipe.edits, [outcome])
            drawn = draws_of(outcome, sites)
            enough = used_up + _SPARE_DRAWS_IF_SLOW if ending.timed_out else limit
            if len(drawn) > enough and not _has_stalled(drawn, recipe, sites):
                outcome = _judged_so_far(outcome, recipe)
                ended_early = not outcome.verdict.failed
            elif len(drawn) > limit:  # it may hang, with only a background process still drawing
                discard(outcome)
                outcome = self._run(recipe)
        missing = self.instrumenter.missing(recipe.sites, recipe.edits, outcome)
        stored = {site.name: site for site in recipe.sites}
        made = draws_of(outcome, stored) if outcome.verdict.failed else []
        ran_out = any(draw.site in stored and not draw.fed for draw in made)
        return FedRun(outcome, ended_early, missing, ran_out)

    def _run(self, recipe: Recipe) -> Outcome:
        outcome = self._execute(recipe)
        if outcome.verdict is Verdict.ERROR and recipe.build and recipe.overlay:
            discard(outcome)
            return self._execute(_with_stimulus_in_build(recipe))
        return outcome

    def _execute(self, recipe: Recipe) -> Outcome:
        recipe = self.instrumenter.instrumented(recipe)
        outcome = self.executor.run(
            recipe, RunOptions(cancelled=self.cancelled, confirm=self.confirm)
        )
        if outcome.licence_fault:
            raise ReplayError(*host_fault(None, outcome))
        return outcome


def _has_stalled(drawn: list[draws.Draw], recipe: Recipe, sites: Mapping[str, Site]) -> bool:
    """Whether the bench's main loop stopped drawing where the recorded one was still going."""
    last = drawn[draws.transactions(drawn, sites)[-1].start]
    if not last.fed:
        return False
    stored = [draw.site for draw in draws.read_feed(recipe.feed or b"")]
    calls = [at for at, name in enumerate(stored) if name == last.site]
    if sum(draw.site == last.site for draw in drawn) < len(calls):
        return True
    # A loop that only sets the test up ends in the recorded run too.
    gap = max((b - a for a, b in pairwise(calls)), default=0)
    beside = (sites.get(name) for name in stored[calls[0] : calls[-1]])
    took_time = any(site and site.background for site in beside)
    return took_time and len(stored) - 1 - calls[-1] <= 3 * gap


def _judged_so_far(outcome: Outcome, recipe: Recipe) -> Outcome:
    """By what it had printed when it was stopped, as a run that timed out is."""
    ending = replace(outcome.ending, timed_out=True)
    judged = judge(outcome.log, ending, recipe.rules, outcome.artifacts, outcome.log_start)
    if failure := judged.signature.rpartition("\nthen it ")[0]:
        return replace(outcome, verdict=Verdict.FAIL, signature=failure)
    return replace(outcome, verdict=Verdict.INCONCLUSIVE, signature="ended after its draws")


def _following_calls(recipe: Recipe, present: Mapping[str, Site]) -> Recipe:
    """Give the draws of a call whose name has changed to the one call that it can have become."""
    lost = [site for site in recipe.sites if site.name not in present]
    stored = {site.name for site in recipe.sites}
    new = [site for site in present.values() if site.name not in stored]
    became: dict[str, Site] = {}
    for trait in _LASTING_TRAITS:
        olds = _grouped((site for site in lost if site.name not in became), trait)
        news = _grouped((site for site in new if site not in became.values()), trait)
        for key in olds.keys() & news.keys():
            if len(olds[key]) == len(news[key]) == 1:
                became[olds[key][0].name] = news[key][0]
    if not became:
        return recipe
    fed = (
        replace(draw, site=became[draw.site].name) if draw.site in became else draw
        for draw in draws.read_feed(recipe.feed or b"")
    )
    sites = tuple(became.get(site.name, site) for site in recipe.sites)
    return replace(recipe, feed=draws.feed(fed), sites=sites)


# A name is FILE:SCOPE:PURPOSE=CALLEE, and then what tells it from others of that name.
_LASTING_TRAITS: tuple[Callable[[Site], object], ...] = (
    lambda site: site.name.partition(":")[2],  # its file was renamed
    lambda site: (site.path, site.name.rpartition(":")[2]),  # its scope was
    lambda site: (site.name.rpartition(":")[2], site.text),  # both were
    lambda site: (site.name.partition("~")[0], site.text),  # a call of the same name came or went
    lambda site: (site.name.rpartition(":")[0], site.text),  # its variable was renamed
)


def _grouped(sites: Iterable[Site], trait: Callable[[Site], object]) -> dict[object, list[Site]]:
    groups = defaultdict(list)
    for site in sites:
        groups[trait(site)].append(site)
    return groups


def _with_stimulus_in_build(recipe: Recipe) -> Recipe:
    """For a build step that reads the stimulus, which is otherwise put in place after it."""
    files = {path: File(data, executable=True) for path, data in recipe.overlay.items()}
    return replace(recipe, edits=recipe.edits | files, overlay={})
