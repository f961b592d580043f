"""Finding the release of a tool that brought a failure. The record's files stay as they are."""

import re
import threading
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from repro import wording
from repro.errors import ImageError, UsageError
from repro.execution.executor import Executor
from repro.execution.replaying import replay_recipe
from repro.model import Image, Recipe
from repro.records.stored import OpenedRecord
from repro.reducer.bisect.trials import Seen, TrialOptions, Trials, Untestable
from repro.reducer.bisect.undecided import Undecided, conclude
from repro.reducer.bisection import ReleaseBisection
from repro.reducer.search import Budget, Result, first_bad
from repro.reducer.search.commits import look_back
from repro.session import Session
from repro.worktree.tree import Tree

_RECORDED = "recorded"  # stands for the record's own image, which may hold another's build


def bisect_releases(
    session: Session,
    opened: OpenedRecord,
    tool: str,
    releases: Sequence[str],
    image_with: Callable[[str], Image],
    good: str | None,
    executor: Executor,
    budget: Budget,
    options: TrialOptions,
) -> ReleaseBisection:
    """`image_with` gives the record's image with one of the `releases` in it."""
    recipe = replay_recipe(opened.record)
    line = _releases_to_search(tool, recipe.image, releases, good)

    @cache
    def recipe_with(release: str) -> Recipe:
        if release == _RECORDED:
            return recipe
        try:
            image = image_with(release)
        except ImageError as error:
            raise Untestable(f"it cannot be installed: {error}") from None
        if _numbers(found := image.tools.get(tool, "")) != _numbers(release):
            raise Untestable(f"once installed, it reports {found or 'no version'}")
        executor.add_image(image)
        return replace(recipe, image=image)

    tree = Tree(recipe.worktree, session.limits)
    trials: Trials[str] = Trials(opened, tree, recipe_with, executor, budget, options)
    search = _ReleaseSearch(session, trials, tool, recipe.image.tools[tool], line, bool(good))
    return conclude(session, search)


def _releases_to_search(
    tool: str, image: Image, releases: Sequence[str], good: str | None
) -> list[str]:
    """Oldest first, from the good one up to the recorded version."""
    if tool not in image.tools:
        raise UsageError(
            f"the record's image has no {tool}", f"It has: {wording.versions(image.tools)}"
        )
    recorded = _numbers(image.tools[tool])
    line = sorted((each for each in releases if _numbers(each) <= recorded), key=_numbers)
    older = [each for each in line if _numbers(each) < recorded]
    if not older:
        raise UsageError(
            f"conda-forge has no release of {tool} before {image.tools[tool]}, the recorded one",
            f"To try a newer one:  repro replay RECORD --with {tool}=VERSION",
        )
    if good is None:
        return line
    if _numbers(good) not in map(_numbers, older):
        raise UsageError(
            f"{good} is not a release of {tool} before {image.tools[tool]}, the recorded one",
            f"Give --good one of: {', '.join(older)}",
        )
    return [each for each in line if _numbers(each) >= _numbers(good)]


def _numbers(version: str) -> tuple[int, ...]:
    """Equal for 13, 13.0 and 13_0."""
    numbers = [int(number) for number in re.findall(r"\d+", version)]
    while numbers and not numbers[-1]:
        numbers.pop()
    return tuple(numbers)


class _ReleaseSearch:
    """Only the check that fails counts, as releases differ in the random numbers that they draw.

    It tests one release at a time, since each costs a download and an image.
    """

    def __init__(
        self,
        session: Session,
        trials: Trials[str],
        tool: str,
        recorded: str,
        line: list[str],
        starts_at_good: bool,
    ) -> None:
        self.suspects: tuple[str, ...] = ()
        self._observer, self._trials = session.observer, trials
        self._tool, self._recorded = tool, recorded
        self._line, self._starts_at_good = [*line, _RECORDED], starts_at_good

    def find(self) -> ReleaseBisection:
        return self._trials.search(_RECORDED, self._confirmed_boundary)

    def _confirmed_boundary(self) -> ReleaseBisection:
        trials, line = self._trials, self._line
        good, bad = self._ends()
        between = line[line.index(good) : line.index(bad) + 1]
        parents = {newer: [older] for older, newer in pairwise(between)}

        def probe(release: str, cancelled: threading.Event) -> Result:
            return trials.test(release, Seen.ALIKE, cancelled).as_result(Seen.ALIKE)

        problem = trials.predicate(probe)
        problem.jobs = 1
        suspects = first_bad(problem, parents, bad, self._set_suspects)
        bad, good = suspects[-1], parents[suspects[0]][0]
        if (confirmation := trials.confirm(bad, [good])) is None:
            raise Undecided("the failure is too rare to tell releases apart", [good, *suspects])
        if len(suspects) > 1:
            raise Undecided("some releases cannot be tested", suspects)
        if _numbers(good) == _numbers(self._recorded):
            raise Undecided(
                f"conda-forge's build of {self._tool} {self._recorded} does not fail",
                advice="The cause may be in how the recorded one was built or patched.",
            )
        return self._result([bad], release=self._name(bad), good=good, confirmation=confirmation)

    def _ends(self) -> tuple[str, str]:
        """A release that passes, and the oldest after it that was seen to fail."""
        line, failing = self._line, [_RECORDED]
        for release in line[:1] if self._starts_at_good else look_back(line[-2::-1]):
            self._observer.detail(f"{self._tool} {release}")
            seen = self._trials.test(release, Seen.ALIKE)
            if seen is Seen.PASS:
                later = line[line.index(release) :]
                return release, next(each for each in later if each in failing)
            if seen is not Seen.OTHER:
                failing.append(release)
        oldest = min(failing, key=line.index)
        if self._starts_at_good:
            advice = "Give --good another release, or leave it out."
            raise Undecided("the good release does not pass", (), advice, oldest)
        raise Undecided("no release was found with which the test passes", fails_too=oldest)

    def without_culprit(self, undecided: Undecided) -> ReleaseBisection:
        return self._result(
            undecided.suspects,
            undecided=str(undecided),
            advice=undecided.advice,
            fails_too=undecided.fails_too and self._name(undecided.fails_too),
            stopped=undecided.stopped,
            interrupted=undecided.interrupted,
        )

    def _result(self, suspects: Sequence[str], **rest: Any) -> ReleaseBisection:
        return ReleaseBisection(
            tool=self._tool,
            suspects=tuple(dict.fromkeys(map(self._name, suspects))),
            skipped=self._trials.skipped(),
            runs=self._trials.budget.runs,
            seconds=self._trials.budget.seconds,
            **rest,
        )

    def _name(self, release: str) -> str:
        return self._recorded if release == _RECORDED else release

    def _set_suspects(self, suspects: tuple[str, ...]) -> None:
        self.suspects = suspects
        self._observer.detail(f"{wording.plural(len(suspects), 'release')} left")
