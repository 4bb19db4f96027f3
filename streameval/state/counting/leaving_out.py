"""From counts by bucket to the counts without each bucket in turn."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

import numpy as np

from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.state.counting.counts import Counts
from streameval.state.counting.margins import margins_of
from streameval.state.tables.grid import places_of
from streameval.state.tables.table import Table
from streameval.state.tallies.sketch import COARSE, Sketch
from streameval.state.tallies.tally import HASH_BUCKETS, PAIRS, ROWS


def without_each_bucket(counts: Counts) -> Counts:
    """Return, for each bucket that has rows, the counts of all the other buckets.

    The only key of `counts` is the bucket. That of the result is the bucket that is left out.
    """
    used_buckets = np.unique(counts[ROWS.name].keys[:, 0] % HASH_BUCKETS)

    def bucket_positions(table: Table) -> Array:
        return np.searchsorted(used_buckets, table.keys[:, 0] % HASH_BUCKETS)

    def source(name: str) -> Table | None:
        table = counts[name]
        if isinstance(counts.tallies[name], Sketch):
            table = _in_shared_bins(counts, name + COARSE)
        return _others(table, bucket_positions(table), len(used_buckets)) if len(table) else None

    @cache
    def margins() -> Array:
        """Return only the margins, which most metrics make do with. The pairs may be many more."""
        table = counts[PAIRS.name]
        shape = (len(used_buckets), len(counts.labels))
        by_bucket = margins_of(bucket_positions(table), table.keys[:, 1:], table.values.T, shape)
        return np.maximum(by_bucket.sum(axis=1, keepdims=True) - by_bucket, 0)

    has_margins = counts.tallies.get(PAIRS.name) == PAIRS
    keys = (Vocabulary(used_buckets),)
    return replace(counts, keys=keys, source=source, margins=margins if has_margins else None)


def _others(table: Table, bucket_positions: Array, buckets: int) -> Table:
    """Return the sum of a table without each bucket in turn, which becomes its first key."""
    keys, places = places_of(list(table.keys.T[1:]))
    # A first column counts entries, so that a key that only one bucket has is absent without it.
    entries_and_values = np.column_stack([np.ones(len(table), int), table.values])
    sums = np.zeros((buckets, len(keys), entries_and_values.shape[1]), table.values.dtype)
    np.add.at(sums, (bucket_positions, places), entries_and_values)
    others = np.subtract(sums.sum(axis=0), sums, out=sums)
    np.maximum(others, 0, out=others)  # Rounding can take a weighted sum below 0.
    left_out, places = others[..., 0].nonzero()
    return Table(np.column_stack([left_out, keys[places]]), others[left_out, places, 1:])


def _in_shared_bins(counts: Counts, name: str) -> Table:
    """Return each bucket's sketch with the scores in a bin as ties, so they can be subtracted."""
    sketch = counts.tallies[name]
    table = counts[name]
    assert isinstance(sketch, Sketch)
    keys = table.keys.copy()
    values = np.zeros_like(table.values)
    if len(table):
        levels = sketch.levels_by_label(table.without(0))[..., *keys.T[1:-1]]
        keys[:, -1] = keys[:, -1] >> levels << levels
        values[:, :2] = table.values[:, :2] + table.values[:, 2:]
    return Table(keys, values)
