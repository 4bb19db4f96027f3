"""Rows by the bins of two models' scores, for the variance of a difference in ROC AUC."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array
from streameval.state.tables.buffer import TRUE, BufferedRows
from streameval.state.tables.table import Table
from streameval.state.tallies.sketch import Sketch, sketch_starts
from streameval.state.tallies.tally import Tally

BINS = 1024
"""The most bins for each model. With 256, the standard error of like models was a quarter off."""

_LEVELS = range(64)
_SCORE_KEYS = range(-(2**63), 2**63)

# The tally's own key columns, counted from the end because groups and windows come in front.
_LEVEL_A = -5
_LEVEL_B = -4
_BIN_A = -3
_BIN_B = -2
_CLASS = -1


@dataclass(frozen=True)
class JointSketch(Tally):
    """Rows by the bin of model A's score, the bin of model B's, and the true class.

    A bin is a score's key without its lowest bits, and the level is the number of those. As in the
    sketch, each model's level is the least that leaves few enough bins, whatever the rows' order.
    """

    mirrored: bool = False
    lower_is_positive: bool = False

    @classmethod
    def of(cls, sketch: Sketch) -> JointSketch:
        """Return the joint sketch for two models that each have this sketch."""
        columns = _LEVELS, _LEVELS, _SCORE_KEYS, _SCORE_KEYS, range(2)
        return cls(
            "joint",
            columns,
            needs_scores=True,
            merges_slowly=True,
            mirrored=sketch.mirrored,
            lower_is_positive=sketch.lower_is_positive,
        )

    def in_buckets(self) -> list[Self]:
        return [replace(self, joins_buckets=True)]

    def count(self, rows: BufferedRows) -> Table:
        rows = rows.kept()
        leading = int(rows.has_dimensions)
        if not len(rows.slots):
            return self.empty(leading)
        keys = np.zeros((len(rows.slots), leading + len(self.columns)), np.int64)
        keys[:, :leading] = rows.slots[:, None]
        keys[:, _CLASS] = rows.ids[TRUE]
        for column, name in ((_BIN_A, "score_a"), (_BIN_B, "score_b")):
            score_keys = np.empty(len(keys), int)
            kernels.sketch.keys_of(rows.arrays[name], self.mirrored, score_keys)
            keys[:, column] = ~score_keys if self.lower_is_positive else score_keys
        weights = np.ones(len(keys), np.int64) if rows.weights is None else rows.weights
        return Table.of(_coarsened(keys), weights[:, None])

    def fold(self, table: Table) -> Table:
        keys = _coarsened(table.keys.copy()) if len(table) else table.keys
        return table if np.array_equal(keys, table.keys) else Table.of(keys, table.values)


def _coarsened(keys: Array) -> Array:
    """Coarsen keys in place until each group has few enough bins, and return them."""
    leading = keys[:, :_LEVEL_A]
    starts_group = (leading[1:] != leading[:-1]).any(axis=1)
    groups = leading[:, 0] if leading.shape[1] == 1 else np.append(0, starts_group.cumsum())
    for level_column, bin_column in ((_LEVEL_A, _BIN_A), (_LEVEL_B, _BIN_B)):
        levels = keys[:, level_column]
        bins = keys[:, bin_column]

        # Tables that were added may differ in level, so each group first takes its coarsest.
        group_levels = np.zeros(groups.max() + 1, np.int64)
        np.maximum.at(group_levels, groups, levels)
        bins >>= group_levels[groups] - levels

        sorted_bins = _sorted_bins(groups, bins, is_one_group=not starts_group.any())
        starts = sketch_starts(sorted_bins)
        needed = np.zeros_like(starts[1:])
        kernels.sketch.find_levels(sorted_bins.keys, starts, BINS, needed)
        extra_levels = np.zeros_like(group_levels)
        extra_levels[sorted_bins.keys[starts[:-1], 0]] = needed
        bins >>= extra_levels[groups]
        levels[:] = (group_levels + extra_levels)[groups]
    return keys


def _sorted_bins(groups: Array, bins: Array, is_one_group: bool) -> Table:
    """Return a table whose keys are the groups and bins in order. They may repeat."""
    ones = np.ones((len(bins), 1), np.int64)
    if is_one_group:  # One column sorts many times faster than two.
        return Table(np.column_stack([groups, np.sort(bins)]), ones)
    return Table.of(np.column_stack([groups, bins]), ones)
