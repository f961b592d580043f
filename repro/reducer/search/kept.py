"""A set of part indices that stays small however many parts there are."""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate, chain, starmap
from operator import sub
from typing import Final

_UNSIGNED: Final = "I"


class Kept:
    """An immutable set of indices, in order. It takes eight bytes for each unbroken range.

    The ranges are packed as strictly rising edges (start, stop, start, ...), so equal sets have
    equal bytes, and an index is in the set when an odd number of edges are at or below it.
    """

    def __init__(self, edges: Iterable[int] = ()) -> None:
        self._packed = array(_UNSIGNED, edges).tobytes()

    @classmethod
    def all(cls, count: int) -> Kept:
        return cls((0, count) if count else ())

    @classmethod
    def of(cls, indices: Iterable[int]) -> Kept:
        edges = array(_UNSIGNED)
        for index in sorted(indices):
            if edges and edges[-1] >= index:
                edges[-1] = index + 1
            else:
                edges.extend((index, index + 1))
        return cls(edges)

    def ranges(self) -> Iterator[tuple[int, int]]:
        """The (start, stop) of each unbroken range, as for a slice."""
        return zip(self._edges[::2], self._edges[1::2], strict=True)

    def without(self, start: int, stop: int) -> Kept:
        """This set less the indices in `range(start, stop)`, which must not be empty."""
        before, after = bisect_left(self._edges, start), bisect_right(self._edges, stop)
        edges = array(_UNSIGNED, self._packed)
        new_edges = (edge for edge, at in ((start, before), (stop, after)) if at % 2 == 1)
        edges[before:after] = array(_UNSIGNED, new_edges)
        return Kept(edges)

    def without_part(self, index: int) -> Kept:
        return self.without(index, index + 1)

    def first(self, count: int) -> Kept:
        """The lowest `count` indices, or all if there are no more."""
        return self.without(self[count], self._edges[-1]) if count < len(self) else self

    def __sub__(self, other: Kept) -> Kept:
        ours, theirs = set(self._edges), set(other._edges)
        edges: list[int] = []
        is_ours = is_theirs = False
        for edge in sorted(ours | theirs):
            is_ours, is_theirs = is_ours != (edge in ours), is_theirs != (edge in theirs)
            if (is_ours and not is_theirs) != (len(edges) % 2 == 1):
                edges.append(edge)
        return Kept(edges)

    def __getitem__(self, rank: int) -> int:
        """The index that has `rank` others below it."""
        if not 0 <= rank < len(self):
            raise IndexError(rank)
        at = bisect_right(self._ranks, rank) - 1
        return self._edges[2 * at] + rank - self._ranks[at]

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[int]:
        return chain.from_iterable(starmap(range, self.ranges()))

    def __contains__(self, index: int) -> bool:
        return bisect_right(self._edges, index) % 2 == 1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Kept) and self._packed == other._packed

    def __hash__(self) -> int:
        return hash(self._packed)

    def __repr__(self) -> str:
        return f"Kept({self._edges.tolist()})"

    @property
    def _edges(self) -> memoryview:
        return memoryview(self._packed).cast(_UNSIGNED)

    @cached_property
    def _count(self) -> int:
        return sum(self._edges[1::2]) - sum(self._edges[::2])

    @cached_property
    def _ranks(self) -> array[int]:
        """How many indices come before each range."""
        lengths = map(sub, self._edges[1::2], self._edges[::2])
        return array(_UNSIGNED, accumulate(lengths, initial=0))
