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


def without_each(counts: Counts) -> Counts:
    """Their one key is the bucket. In the result it is that of the buckets with rows left out."""
    used = np.unique(counts[ROWS.name].keys[:, 0] % HASH_BUCKETS)

    def owners(table: Table) -> Array:
        return np.searchsorted(used, table.keys[:, 0] % HASH_BUCKETS)

    def source(name: str) -> Table | None:
        table = counts[name]
        if isinstance(counts.tallies[name], Sketch):
            table = _in_shared_bins(counts, name + COARSE)
        return _others(table, owners(table), len(used)) if len(table) else None

    @cache
    def margins() -> Array:
        """Most metrics need no more, and many classes have far more pairs."""
        table, shape = counts[PAIRS.name], (len(used), len(counts.labels))
        own = margins_of(owners(table), table.keys[:, 1:], table.values.T, shape)
        return np.maximum(own.sum(axis=1, keepdims=True) - own, 0)

    has_margins = counts.tallies.get(PAIRS.name) == PAIRS
    keys = (Vocabulary(used),)
    return replace(counts, keys=keys, source=source, margins=margins if has_margins else None)


def _others(table: Table, owners: Array, buckets: int) -> Table:
    """An entry that only one bucket has is absent without it, and so is a label."""
    keys, places = places_of(list(table.keys.T[1:]))
    own = np.zeros((buckets, len(keys), 1 + table.values.shape[1]), table.values.dtype)
    np.add.at(own, (owners, places), np.column_stack([np.ones(len(table), int), table.values]))
    others = np.maximum(np.subtract(own.sum(axis=0), own, out=own), 0, out=own)
    left_out, places = others[..., 0].nonzero()
    return Table(np.column_stack([left_out, keys[places]]), others[left_out, places, 1:])


def _in_shared_bins(counts: Counts, name: str) -> Table:
    """Each bucket's sketch with the scores of a bin as ties. Only such counts can be subtracted."""
    sketch, table = counts.tallies[name], counts[name]
    assert isinstance(sketch, Sketch)
    keys, values = table.keys.copy(), np.zeros_like(table.values)
    if len(table):
        levels = sketch.levels_by_label(table.without(0))[keys[:, 1] if keys.shape[1] > 2 else 0]
        keys[:, -1] = keys[:, -1] >> levels << levels
        values[:, :2] = table.values[:, :2] + table.values[:, 2:]
    return Table(keys, values)
