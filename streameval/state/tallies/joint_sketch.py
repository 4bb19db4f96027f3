"""Rows by the bins of two models' scores, for the variance of a difference in ROC AUC."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array
from streameval.state.tables.buffer import Rows
from streameval.state.tables.table import Table
from streameval.state.tallies.sketch import Sketch, sketch_starts
from streameval.state.tallies.tally import Tally

BINS = 1024
"""On each axis. With 256, the standard error of models that are much alike was a quarter off."""

_LEVELS, _KEYS = range(64), range(-(2**63), 2**63)


@dataclass(frozen=True)
class JointSketch(Tally):
    """The keys are each axis's level, each score's key shifted down by its level, and the class.

    As in the sketch, a level is the least that leaves few enough bins, so it ignores row order.
    """

    mirrored: bool = False

    @classmethod
    def of(cls, sketch: Sketch) -> JointSketch:
        columns = _LEVELS, _LEVELS, _KEYS, _KEYS, range(2)
        return cls(
            "joint", columns, needs_scores=True, merges_slowly=True, mirrored=sketch.mirrored
        )

    def in_buckets(self) -> list[Self]:
        return [replace(self, joins_buckets=True)]

    def count(self, rows: Rows) -> Table:
        if not len((rows := rows.kept()).slots):
            return self.empty(rows.has_dimensions)
        keys = np.zeros((len(rows.slots), rows.has_dimensions + len(self.columns)), np.int64)
        keys[:, : rows.has_dimensions], keys[:, -1] = rows.slots[:, None], rows.ids[1]
        for axis, name in ((-3, "score_a"), (-2, "score_b")):
            kernels.sketch.keys_of(
                rows.arrays[name], self.mirrored, out := np.empty(len(keys), int)
            )
            keys[:, axis] = out
        weights = np.ones(len(keys), np.int64) if rows.weights is None else rows.weights
        return Table.of(_coarsened(keys), weights[:, None])

    def fold(self, table: Table) -> Table:
        keys = _coarsened(table.keys.copy()) if len(table) else table.keys
        return table if np.array_equal(keys, table.keys) else Table.of(keys, table.values)


def _coarsened(keys: Array) -> Array:
    """In place. Each group has levels of its own."""
    leading = keys[:, :-5]
    changes = (leading[1:] != leading[:-1]).any(axis=1)
    owners = leading[:, 0] if leading.shape[1] == 1 else np.append(0, changes.cumsum())
    for levels, bins in ((keys[:, -5], keys[:, -3]), (keys[:, -4], keys[:, -2])):
        new = np.zeros(owners.max() + 1, np.int64)
        np.maximum.at(new, owners, levels)
        bins >>= new[owners] - levels
        distinct = _distinct(owners, bins, is_one_group=not changes.any())
        starts, more = sketch_starts(distinct), np.zeros_like(new)
        kernels.sketch.find_levels(distinct.keys, starts, BINS, found := np.zeros_like(starts[1:]))
        more[distinct.keys[starts[:-1], 0]] = found
        bins >>= more[owners]
        levels[:] = (new + more)[owners]
    return keys


def _distinct(owners: Array, bins: Array, is_one_group: bool) -> Table:
    if is_one_group:  # One column sorts many times faster than two.
        bins = np.sort(bins)
        return Table(np.column_stack([owners, bins]), np.ones((len(bins), 1), np.int64))
    return Table.of(np.column_stack([owners, bins]), np.ones((len(bins), 1), np.int64))
