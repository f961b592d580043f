from random import Random

import pytest

from repro.reducer.search import Kept


def test_kept_behaves_as_a_sorted_set():
    for seed in range(200):
        rng = Random(seed)
        size = rng.randrange(30)
        kept, model = Kept.all(size), list(range(size))
        for _ in range(6):
            start = rng.randrange(32)
            stop = start + rng.randint(1, 5)
            kept, model = kept.without(start, stop), [i for i in model if not start <= i < stop]
            assert list(kept) == [kept[rank] for rank in range(len(kept))] == model
            assert [i for i in range(-1, 40) if i in kept] == model
            assert list(kept.first(start)) == model[:start]
            other = rng.sample(range(32), rng.randrange(32))
            assert kept - Kept.of(other) == Kept.of({*model} - {*other})
            assert {kept} == {Kept.of(reversed(model * 2))}


def test_ranges_are_slices():
    assert list(Kept.all(10**6).without(5, 9).ranges()) == [(0, 5), (9, 10**6)]
    assert list(Kept.all(0).ranges()) == []


@pytest.mark.parametrize("rank", [-1, 3])
def test_a_rank_outside_the_set_is_refused(rank):
    with pytest.raises(IndexError):
        Kept.all(3)[rank]
