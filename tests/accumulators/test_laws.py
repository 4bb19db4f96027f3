"""The laws, over every kind of accumulator."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streameval as se
from tests.kinds import (
    KINDS,
    close,
    every_kind,
    every_weighable_kind,
    flat,
    part,
    without_row_counts,
)
from tests.memory import memory_held

ROWS = 60
splits = st.lists(st.integers(0, ROWS), max_size=6).map(sorted)
seeds = st.integers(0, 999)


def shards_of(kind, batch, cuts, seed):
    order = np.random.default_rng(seed).permutation(ROWS)
    return [kind.make().update(**part(batch, rows)) for rows in np.split(order, cuts)]


@every_kind
@given(cuts=splits, seed=seeds)
def test_sharding_cannot_change_the_state(kind, cuts, seed):
    batch = kind.sample(ROWS, seed)
    whole, shards = kind.make().update(**batch), shards_of(kind, batch, cuts, seed)
    assert sum(shards) == sum(reversed(shards)) == kind.make().merge(*shards) == whole
    assert sum(shards).to_bytes() == whole.to_bytes()


@every_kind
@given(cuts=splits, seed=seeds)
def test_batching_cannot_change_the_state(kind, cuts, seed):
    batch, stream = kind.sample(ROWS, seed), kind.make()
    for rows in np.split(np.arange(ROWS), cuts):
        stream.update(**part(batch, rows))
    assert stream == kind.make().update(**batch)


@every_weighable_kind
@given(cuts=splits, seed=seeds)
def test_weighted_shards_agree_to_rounding(kind, cuts, seed):
    batch = kind.sample(ROWS, seed)
    batch["sample_weight"] = np.random.default_rng(seed).choice([0, 0.1, 1 / 3, 7.7], ROWS)
    merged = sum(shards_of(kind, batch, cuts, seed))
    assert flat(merged.compute()) == close(flat(kind.make().update(**batch).compute()))
    assert se.from_bytes(merged.to_bytes()) == merged


@every_kind
def test_chunks_and_threads_cannot_change_the_state(kind, request):
    whole = kind.filled(200)
    request.getfixturevalue("tiny_chunks")
    assert kind.filled(200) == whole


@every_weighable_kind
def test_a_whole_weight_is_a_repeated_row(kind):
    batch, weights = kind.sample(ROWS), np.arange(ROWS) % 3 + 1
    repeated = kind.make().update(**part(batch, np.repeat(np.arange(ROWS), weights)))
    weighted = kind.make().update(**batch, sample_weight=weights)
    found = without_row_counts(flat(weighted.compute()))
    assert found == close(without_row_counts(flat(repeated.compute())))


@every_weighable_kind
def test_a_mask_drops_rows_before_they_are_checked(kind):
    batch, keep = kind.sample(ROWS), np.arange(ROWS) % 3 > 0
    masked = kind.make().update(**batch, mask=keep, sample_weight=np.where(keep, 1.0, np.nan))
    assert masked == kind.make().update(**part(batch, keep), sample_weight=1.0)


@every_weighable_kind
@pytest.mark.usefixtures("tiny_chunks")
def test_a_refused_batch_leaves_no_trace(kind):
    acc = kind.filled(3)
    before, weights = acc.to_bytes(), np.where(np.arange(ROWS) < 50, 1.0, -1.0)
    with pytest.raises(se.InputError, match=r"sample_weight, row 5\d: -1.0"):
        acc.update(**kind.sample(ROWS, 1), sample_weight=weights)
    assert acc.to_bytes() == before


@every_kind
def test_a_refused_merge_leaves_no_trace(kind):
    acc = kind.filled()
    with pytest.raises(se.MergeError):
        acc.merge(kind.filled(seed=1), se.Binary("other"))
    assert acc == kind.filled()


@every_kind
def test_an_empty_accumulator_is_nothing(kind):
    acc, empty = kind.filled(), kind.make()
    assert acc + empty == empty + acc == acc != empty
    assert empty == acc.empty_like() == acc.copy().reset() == kind.filled(0)
    assert empty.rows == 0
    assert np.isnan(list(flat(empty.compute()).values())).all()
    assert ": 0 " in str(empty.report())


@every_kind
def test_reading_is_pure_and_never_stale(kind):
    acc, shard = kind.filled(), kind.filled(seed=1)
    first = flat(acc.compute()), str(acc.report()), repr(acc)
    assert acc == kind.filled()
    assert flat(acc.merge(shard).compute()) == close(flat((kind.filled() + shard).compute()))
    assert flat(acc.compute()) != close(first[0])
    assert shard == kind.filled(seed=1)


@every_kind
@pytest.mark.parametrize(
    "duplicate",
    [copy.copy, copy.deepcopy, lambda acc: pickle.loads(pickle.dumps(acc)), lambda acc: sum([acc])],
)
def test_a_copy_is_equal_and_independent(kind, duplicate):
    acc = kind.filled().update(**kind.sample(5))
    twin = duplicate(acc)
    assert twin == acc
    assert twin.update(**kind.sample(9)) != acc == kind.filled().update(**kind.sample(5))


@every_kind
def test_merging_with_itself_doubles(kind):
    acc = kind.filled()
    assert acc.merge(acc) == kind.filled() + kind.filled()


@every_kind
def test_threads_share_an_accumulator_and_lose_nothing(kind):
    acc, batches = kind.make(), [kind.sample(20, seed) for seed in range(8)]

    def work(batch):
        for step in range(20):
            acc.update(**batch)
            if step % 7 == 0:
                acc.compute()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, batches))
    assert acc == sum(kind.make().update(**batch) for batch in batches * 20)


@every_kind
def test_memory_does_not_grow_with_repeated_rows(kind):
    batch = kind.sample(2_000)

    def most_held_over(updates):
        # No read in between, since a read may tidy the state.
        return max(held() for _ in range(updates) if acc.update(**batch) is acc)

    # Loads the kernels, whose code is no part of the state.
    acc = kind.make()
    for _ in range(40):
        acc.update(**batch)
    with memory_held() as held:
        acc = kind.make()
        early, late = most_held_over(40), most_held_over(120)
    assert late < 1.25 * early + 20_000
    assert len(acc.to_bytes()) < 3 * len(kind.filled(2_000).to_bytes())


def test_every_public_accumulator_is_under_the_laws():
    public = [getattr(se, name) for name in se.__all__]
    classes = {
        each for each in public if isinstance(each, type) and issubclass(each, se.Accumulator)
    }
    assert {type(kind.make()) for kind in KINDS.values()} == classes - {se.Accumulator}
