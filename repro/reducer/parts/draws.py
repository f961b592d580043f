"""Random draws: drop transactions and simplify values, or swap in another run's draws."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from repro.analysis.times import time_in
from repro.draws import Draw, feed, read_drawn, show, transactions
from repro.model import Difference, Outcome, Recipe, Site
from repro.recipes.instrumenting import Instrumenter
from repro.reducer.parts.base import Parts, PartSearch
from repro.reducer.sameness import Likeness
from repro.reducer.search import Kept

DRAW = "answer"  # the kind of a draw, as records and JSON have it
_MAX_PROBES_FOR_LOWERING = 200  # after so many, values are no longer lowered one by one
_WIDEST_TO_LOWER = 2**8  # wider ones are addresses or data, of which one is as simple as another
_SPARE_DRAWS = 32  # a changed value may lead to a call, or a retry, that was not made before
_WINDOW_SIZES = (1, 2, 3, *range(4, 41, 2))  # in transactions
_FEW_TRANSACTIONS = 3  # not worth a run to see whether the bench always makes as many
_MAX_ROWS = 12  # of one transaction in the table


class DrawState(NamedTuple):
    transactions: Kept
    values: tuple[tuple[int, int], ...] = ()  # a draw's index and its new value
    simplest: Kept = Kept()  # the draws that are at their simplest
    padded: bool = False  # whether dropped transactions come back at the end, at their simplest


class _Extent(NamedTuple):
    unfed: int  # draws that came from the real generator
    time: float  # the simulated time of the failure, if its message gives one


class Draws(Parts[DrawState]):
    """The random draws of one run, grouped into transactions.

    A probe counts only if it fails within the transactions that it was fed: after those the real
    generator takes over, and may well find the same bug again. Some benches loop a fixed number
    of times, as they check afterwards or go on past an error. For those, `iterations` is that
    number, and dropped transactions come back at the end with their simplest values.
    """

    likeness = Likeness.FINGERPRINT

    def __init__(self, outcome: Outcome, sites: Mapping[str, Site], iterations: int) -> None:
        self._draws, self._sites = draws_of(outcome, sites), sites
        self._spans = transactions(self._draws, sites)
        self._loop_site = self._draws[self._spans[-1].start].site if len(self._spans) > 1 else None
        self._iterations = iterations
        self.start = DrawState(Kept.all(len(self._spans)))
        self._outcomes = {self.start: outcome}
        self._bounds = _Extent(_SPARE_DRAWS, _extent(outcome, ()).time if iterations else inf)
        self._lowering_probes = 0

    def size(self, state: DrawState) -> int:
        return len(state.transactions)

    def apply(self, recipe: Recipe, state: DrawState) -> Recipe:
        return replace(recipe, feed=feed(self._fed(state)))

    def lacking(self, state: DrawState, of: DrawState) -> Iterator[Hashable]:
        dropped = of.transactions - state.transactions
        yield from dropped
        if state.simplest or state.values:
            for index in self._not_simplest(of._replace(transactions=of.transactions - dropped)):
                if _distance(self._draw(index, state)) < _distance(self._draw(index, of)):
                    yield index, "value"

    def accepts(self, state: DrawState, outcome: Outcome) -> bool:
        """Whether the draws that were fed caused the failure, and no later than allowed."""
        drawn = draws_of(outcome, self._sites)
        extent = _extent(outcome, drawn)
        if state.padded:
            # Draws after the failure do not matter, and only its time shows which those are.
            within = extent.time < inf or len(drawn) <= len(self._draws) + _SPARE_DRAWS
        else:
            went_on = any(draw.site == self._loop_site and not draw.fed for draw in drawn)
            within = not went_on and extent.unfed <= self._bounds.unfed
        if not (within and extent.time <= self._bounds.time):
            return False
        self._outcomes[state] = outcome
        return True

    def refine(self, search: PartSearch[DrawState]) -> None:
        if self._iterations and search.state == self.start:
            self._try_windows(search)
        self._drop_transactions(search, search.state._replace(padded=self._iterations > 0))
        # A smaller value is not simpler if it makes the test longer.
        best = self._outcomes[search.state]
        fed = search.state != self.start
        search.forget_speculation()
        self._bounds = _extent(best, draws_of(best, self._sites) if fed else ())
        self._simplify(search)
        for index in self._not_simplest(search.state):
            self._lower(search, index)

    def describe(self, state: DrawState) -> Iterator[Difference]:
        """The draws that the run made. Once values change, that may be fewer than it was fed."""
        drawn = draws_of(self._outcomes[state], self._sites)
        starts = (index for index, draw in enumerate(drawn) if draw.site == self._loop_site)
        spans = list(pairwise(sorted({0, *starts, len(drawn)})))
        first_padding, last_shown = len(state.transactions) if state.padded else len(spans), 0

        def is_padding(number: int) -> bool:
            """Not if it holds a kept value, as a site that only a later loop calls does."""
            draws = drawn[slice(*spans[number])]
            return number >= first_padding and all(a.value == a.simplest for a in draws)

        for padding, numbers in groupby(range(len(spans)), is_padding):
            if padding:
                count = len(list(numbers))
                yield Difference(DRAW, f"then  {count:,} more, each at its simplest", last_shown)
                continue
            for number in numbers:
                last_shown = number + 1
                yield from _rows(drawn[slice(*spans[number])], self._sites, last_shown)

    def _try_windows(self, search: PartSearch[DrawState]) -> None:
        """Find the last transaction that matters, then try only the few before it.

        In a bench that draws in each cycle, every transaction affects the state, so few can be
        dropped alone. But a short window often reaches the same state as the whole run did.
        """
        count = len(self._spans)

        def first(stop: int) -> DrawState:
            return self.start if stop == count else DrawState(Kept.all(stop), padded=True)

        stop = search.lower(count, first)
        for length in _WINDOW_SIZES:
            window = Kept.of(range(max(stop - length, 0), stop))
            if length >= stop or search.attempt(DrawState(window, padded=True)):
                return

    def _drop_transactions(self, search: PartSearch[DrawState], template: DrawState) -> None:
        before = search.state

        def to_state(kept: Kept) -> DrawState:
            return before if kept == before.transactions else template._replace(transactions=kept)

        # A transaction's first draw gives its kind, if that draw has few distinct values.
        kinds = [self._draws[span.start].value for span in self._spans]
        search.drop(before.transactions, to_state, kinds=kinds if len(set(kinds)) <= 4 else None)

    def _simplify(self, search: PartSearch[DrawState]) -> None:
        before, indices = search.state, self._not_simplest(search.state)

        def to_state(kept: Kept) -> DrawState:
            return before._replace(simplest=Kept.of({*before.simplest, *indices} - {*kept}))

        sites = [draw.site for draw in self._draws]
        search.drop(Kept.of(indices), to_state, kinds=sites)

    def _lower(self, search: PartSearch[DrawState], index: int) -> None:
        before, draw = search.state, self._draw(index, search.state)
        sign, distance = (1 if draw.value > 0 else -1), _distance(draw)

        def at(new_distance: int) -> DrawState:
            if new_distance == distance:
                return before
            if new_distance == 0:  # as `_simplify` has it, so that it is not run again
                return before._replace(simplest=Kept.of([*before.simplest, index]))
            values = {**dict(before.values), index: draw.simplest + sign * new_distance}
            return before._replace(values=tuple(sorted(values.items())))

        if distance >= _WIDEST_TO_LOWER:
            return
        if self._lowering_probes >= _MAX_PROBES_FOR_LOWERING:
            self.is_minimal = False
            return
        asked = search.questions
        search.lower(distance, at)
        self._lowering_probes += search.questions - asked

    def _not_simplest(self, state: DrawState) -> list[int]:
        indices = (index for kept in state.transactions for index in self._spans[kept])
        return [i for i in indices if (draw := self._draw(i, state)).value != draw.simplest]

    def _draw(self, index: int, state: DrawState) -> Draw:
        draw = self._draws[index]
        if index in state.simplest:
            return _simplest(draw)
        return replace(draw, value=dict(state.values).get(index, draw.value))

    def _fed(self, state: DrawState) -> Iterator[Draw]:
        changed = {*state.simplest, *dict(state.values)}
        for start, stop in state.transactions.ranges():
            for index in range(self._spans[start].start, self._spans[stop - 1].stop):
                yield self._draw(index, state) if index in changed else self._draws[index]
        if state.padded:
            yield from self._padding(state.transactions)

    def _padding(self, kept: Kept) -> Iterator[Draw]:
        for number, span in enumerate(self._spans):
            if number not in kept:
                yield from map(_simplest, self._draws[span.start : span.stop])
        # A call that was made only now and then may be made in each of the simplest transactions.
        last = {draw.site: draw for draw in self._draws}
        for site, count in Counter(draw.site for draw in self._draws).items():
            yield from [_simplest(last[site])] * (self._iterations - count)


def draws_of(outcome: Outcome, sites: Mapping[str, Site]) -> list[Draw]:
    return read_drawn(outcome.drawn.read_bytes(), sites) if outcome.drawn else []


def with_draws_made(recipe: Recipe, outcome: Outcome, instrumenter: Instrumenter) -> Recipe:
    """Feed the recipe just the draws that its run made, whether or not they were fed before."""
    if recipe.feed is None:
        return recipe
    sites = instrumenter.sites(recipe.edits, [outcome])
    drawn = draws_of(outcome, sites)
    used = tuple(sites[name] for name in dict.fromkeys(draw.site for draw in drawn))
    return replace(recipe, feed=feed(drawn), sites=used)


def fixed_iterations(
    draws: Sequence[Draw], sites: Mapping[str, Site], run: Callable[[bytes], Outcome]
) -> int:
    """How many times the bench loops whatever it is fed, or 0 if that depends on the draws.

    The count is fixed if a run that is fed one transaction less still makes as many calls.
    """
    spans = transactions(draws, sites)
    if len(spans) <= _FEW_TRANSACTIONS:
        return 0
    start, stop = spans[1].start, spans[1].stop
    outcome = run(feed([*draws[:start], *draws[stop:]]))
    before = Counter(draw.site for draw in draws)
    after = Counter(draw.site for draw in draws_of(outcome, sites))
    dropped = [draw.site for draw in draws[start:stop]]
    loops = (dropped[0], max(dropped, key=before.__getitem__))
    return next((before[site] for site in loops if before[site] == after[site]), 0)


def _simplest(draw: Draw) -> Draw:
    return replace(draw, value=draw.simplest)


def _distance(draw: Draw) -> int:
    return abs(draw.value - draw.simplest)


def _rows(draws: Sequence[Draw], sites: Mapping[str, Site], number: int) -> Iterator[Difference]:
    """One transaction. In a long one, a site's calls that got its simplest value are one row."""
    foldable = draws if len(draws) > _MAX_ROWS else ()
    plain = Counter(draw.site for draw in foldable if draw.value == draw.simplest)
    unshown = set(plain)
    for draw in draws:
        value = show(draw, sites.get(draw.site))
        if draw.value == draw.simplest and plain[draw.site] > 1:
            if draw.site not in unshown:
                continue
            unshown.remove(draw.site)
            value += f", {plain[draw.site]:,} times"
        yield Difference(DRAW, f"{_describe_site(draw.site, sites)} = {value}", number)


def _extent(outcome: Outcome, drawn: Sequence[Draw]) -> _Extent:
    time = time_in(outcome.signature)
    return _Extent(sum(not draw.fed for draw in drawn), time.value if time else inf)


def _describe_site(name: str, sites: Mapping[str, Site]) -> str:
    site = sites.get(name)
    return f"{site.path}:{site.line}  {site.text}" if site else name


class DrawSwaps(Parts[Kept]):
    """The calls that two runs both made (same site, same occurrence) with different results."""

    likeness = Likeness.FINGERPRINT

    def __init__(
        self,
        ours: Sequence[Draw],
        theirs: Sequence[Draw],
        sites: Mapping[str, Site],
        their_name: str,
    ) -> None:
        self._ours, self._theirs = _by_call(ours), _by_call(theirs)
        self._sites, self._their_name = sites, their_name
        self._calls = [
            call
            for call, draw in self._ours.items()
            if self._theirs.get(call, draw).value != draw.value
        ]
        self.start = Kept.all(len(self._calls))

    @property
    def count_only_ours(self) -> int:
        return len(self._ours.keys() - self._theirs.keys())

    def sites_only_ours(self) -> list[str]:
        """The sites that the other run never reached, which are often next to the cause."""
        firsts = (call for call in self._ours if call[1] == 1 and call not in self._theirs)
        return [_describe_site(name, self._sites).replace("  ", " ", 1) for name, _ in firsts]

    def size(self, state: Kept) -> int:
        return len(state)

    def lacking(self, state: Kept, of: Kept) -> Kept:
        return of - state

    def apply(self, recipe: Recipe, state: Kept) -> Recipe:
        kept = {self._calls[index]: self._ours[self._calls[index]] for index in state}
        # A site's calls stay in order: those that only one run made are that site's last.
        return replace(recipe, feed=feed((self._ours | self._theirs | kept).values()))

    def refine(self, search: PartSearch[Kept]) -> None:
        search.drop(search.state, lambda kept: kept, kinds=[site for site, _ in self._calls])

    def describe(self, state: Kept) -> Iterator[Difference]:
        for call in map(self._calls.__getitem__, state):
            name, occurrence = call
            ours, theirs = (
                show(side[call], self._sites.get(name)) for side in (self._ours, self._theirs)
            )
            text = f"call {occurrence}: {ours}, where {self._their_name} got {theirs}"
            yield Difference(DRAW, f"{_describe_site(name, self._sites)}, {text}")


def _by_call(draws: Sequence[Draw]) -> dict[tuple[str, int], Draw]:
    counts: defaultdict[str, int] = defaultdict(int)
    calls = {}
    for draw in draws:
        counts[draw.site] += 1
        calls[draw.site, counts[draw.site]] = draw
    return calls
