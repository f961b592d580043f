"""What all kinds of part have in common, and the loop that shrinks a recipe by them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from repro.model import Difference, Outcome, Recipe
from repro.reducer.sameness import Likeness
from repro.reducer.search import Kept, ReductionProblem, drop_parts, lower_number

State = TypeVar("State", bound=Hashable)


class Parts(ABC, Generic[State]):
    """One kind of thing that a failure may not need. A state says which of them are left.

    While the stimulus is unchanged, so must the failure be. So dropping a unit keeps the whole
    signature, and `likeness` says how much of it `refine` keeps.
    """

    start: State  # as the failing run had them
    likeness = Likeness.EXACT
    is_minimal = True  # False if `refine` has left some parts untried

    @abstractmethod
    def apply(self, recipe: Recipe, state: State) -> Recipe:
        """The recipe with only the parts that are left."""

    @abstractmethod
    def describe(self, state: State) -> Iterable[Difference]:
        """The parts that are left, as the user is shown them."""

    @property
    def count(self) -> int:
        """How many there were at the start, as the user counts them."""
        return self.size(self.start)

    def size(self, state: State) -> int:
        return len(self.units(state))

    def units(self, state: State) -> Sequence[Any]:
        """The coarse parts that are left. Those of all kinds are searched together, first."""
        return ()

    def with_units(self, state: State, units: Sequence[Any]) -> State:
        """The state with only those of its units."""
        return state

    def lacking(self, state: State, of: State) -> Iterable[Hashable]:
        """The parts of another state that this one has dropped or lowered."""
        return {*self.units(of)} - {*self.units(state)}

    def refine(self, search: PartSearch[State]) -> None:
        """Shrink within the units, or shrink parts that need a search of their own."""

    def changes_stimulus(self, state: State) -> bool:
        return self.likeness is not Likeness.EXACT and state != self.start

    def accepts(self, state: State, outcome: Outcome) -> bool:
        """Return False to veto a probe even though it failed in the same way."""
        return True


class Stage:
    """A recipe, and the kinds of part that are removed from it together.

    `previous` is the result of the stage before, on which this one builds. With `limit_draws`, a
    run counts as a pass once it has made far more random draws than it was fed.
    """

    def __init__(
        self,
        recipe: Recipe,
        kinds: Sequence[Parts[Any]],
        previous: Candidate | None = None,
        limit_draws: bool = False,
    ) -> None:
        self.recipe, self.kinds = recipe, kinds
        self.previous, self.limit_draws = previous, limit_draws
        self.start = Candidate(self, tuple(kind.start for kind in kinds))

    @property
    def part_count(self) -> int:
        """At the start, earlier stages included."""
        own = sum(kind.count for kind in self.kinds)
        return own + (self.previous.stage.part_count if self.previous else 0)


@dataclass(frozen=True)
class Candidate:
    """A stage's recipe with some parts removed."""

    stage: Stage
    states: tuple[Any, ...]  # one for each of the stage's kinds
    likeness: Likeness = field(default=Likeness.EXACT, compare=False)  # to the best so far

    @property
    def parts(self) -> list[tuple[Parts[Any], Any]]:
        return list(zip(self.stage.kinds, self.states, strict=True))

    @property
    def size(self) -> int:
        return sum(kind.size(state) for kind, state in self.parts)

    @property
    def all_parts(self) -> list[tuple[Parts[Any], Any]]:
        """With those of earlier stages, which come first."""
        previous = self.stage.previous
        return [*(previous.all_parts if previous else ()), *self.parts]

    @property
    def has_shrunk(self) -> bool:
        return any(state != kind.start for kind, state in self.all_parts)

    @property
    def changes_stimulus(self) -> bool:
        return any(kind.changes_stimulus(state) for kind, state in self.all_parts)

    def recipe(self) -> Recipe:
        recipe = self.stage.recipe
        for kind, state in self.parts:
            recipe = kind.apply(recipe, state)
        return recipe

    def describe(self) -> tuple[Difference, ...]:
        return tuple(each for kind, state in self.all_parts for each in kind.describe(state))


class PartSearch(Generic[State]):
    """The search as one kind of part sees it: the other kinds stay as they are."""

    def __init__(self, problem: ReductionProblem[Candidate], index: int) -> None:
        self._problem, self._index = problem, index

    @property
    def state(self) -> State:
        state: State = self._problem.best.states[self._index]
        return state

    @property
    def questions(self) -> int:
        return self._problem.questions

    def forget_speculation(self) -> None:
        """Call this before changing what `accepts` returns."""
        self._problem.forget_speculation()

    def drop(self, kept: Kept, to_state: Callable[[Kept], State], **hints: Any) -> Kept:
        return drop_parts(self._problem, kept, self._to_candidate(to_state), **hints)

    def attempt(self, state: State) -> bool:
        """Move to a smaller state if it still fails."""
        before = self.state
        return not self.drop(Kept.all(1), lambda kept: before if kept else state)

    def lower(self, value: int, to_state: Callable[[int], State]) -> int:
        return lower_number(self._problem, value, self._to_candidate(to_state))

    def _to_candidate(self, to_state: Callable[[Any], State]) -> Callable[[Any], Candidate]:
        best = self._problem.best
        before, after = best.states[: self._index], best.states[self._index + 1 :]
        likeness = best.stage.kinds[self._index].likeness
        return lambda subject: Candidate(best.stage, (*before, to_state(subject), *after), likeness)


def reduce_stage(
    problem: ReductionProblem[Candidate], loosest: Likeness = Likeness.FINGERPRINT
) -> None:
    """Shrink `problem.best` until no single part of its stage can be dropped.

    Kinds that need a looser likeness than `loosest` are not refined.
    """
    # The strictest go first, so that edits are judged on the recorded stimulus.
    kinds = sorted(enumerate(problem.best.stage.kinds), key=lambda pair: pair[1].likeness)
    with problem:
        before = None
        while before != problem.best:
            before = problem.best
            _drop_units(problem)
            for index, kind in kinds:
                if kind.likeness <= loosest:
                    kind.refine(PartSearch(problem, index))


def _drop_units(problem: ReductionProblem[Candidate]) -> None:
    stage, parts = problem.best.stage, problem.best.parts
    units = [(n, unit) for n, (kind, state) in enumerate(parts) for unit in kind.units(state)]

    def rebuild(kept: Kept) -> Candidate:
        left = [units[index] for index in kept]
        states = (
            kind.with_units(state, [unit for owner, unit in left if owner == n])
            for n, (kind, state) in enumerate(parts)
        )
        return Candidate(stage, tuple(states))

    drop_parts(problem, Kept.all(len(units)), rebuild, few_needed=True)
