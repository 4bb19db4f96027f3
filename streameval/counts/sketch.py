"""The score sketch: positives and negatives by score, exact until the scores outgrow `max_bins`."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from streameval import kernels
from streameval.counts.pieces import Ids, Piece
from streameval.counts.table import Table, slots_of
from streameval.inputs.batch import Axis
from streameval.inputs.blocks import Array

UNLIMITED = 1 << 60

_HALF = int(np.float64(0.5).view(np.int64))
_INFINITY = int(np.float64(np.inf).view(np.int64))


@dataclass(frozen=True)
class Sketch(Piece):
    """kernels/sketch.py describes the entries. The last key column is the score's key."""

    max_bins: int = UNLIMITED
    mirrored: bool = False
    """For probabilities, whose keys are then as fine near 1 as near 0."""

    @classmethod
    def of(cls, labelled: bool, max_bins: int | None, mirrored: bool) -> Sketch:
        keys = range(2 * _HALF + 1) if mirrored else range(-_INFINITY, _INFINITY + 1)
        columns = (Ids.LABEL, keys) if labelled else (keys,)
        return cls(
            "sketch", columns, 4, max_bins=min(max_bins or UNLIMITED, UNLIMITED), mirrored=mirrored
        )

    def count(self, truth: Array, scores: Array, by: list[Axis], weights: Array | None) -> Table:
        """From a matrix of indicators and one of checked scores."""
        groups, slots = slots_of(by, len(truth) if by else 0)
        each = np.empty(0, np.int64) if weights is None else weights
        width = truth.shape[1]
        ends = np.zeros(2 * len(groups) * width, np.int64)
        runs = np.empty(scores.size, scores.dtype)
        run_weights = np.empty(0 if weights is None else scores.size, each.dtype)
        if by or weights is not None or len(self.columns) > 1:
            kernels.sketch.lay_out(truth, scores, slots, each, ends, runs, run_weights)
        else:
            ends[:] = kernels.sketch.split_in_two(truth[:, 0], scores[:, 0], runs), len(runs)
        _sort_runs(runs, run_weights, ends)

        owners = np.repeat(groups, width, axis=0)
        if len(self.columns) > 1:
            owners = np.column_stack([owners, np.tile(np.arange(width), len(groups))])
        spans = np.column_stack([np.append(0, ends[:-1]), ends])
        sides = [self._of_runs(runs, run_weights, spans[side::2], side, owners) for side in (0, 1)]
        return Table.sum(sides)

    def _of_runs(
        self, runs: Array, weights: Array, spans: Array, side: int, owners: Array
    ) -> Table:
        """Of the negatives, or the positives. `owners` has each span's leading key columns."""
        room = np.minimum(spans[:, 1] - spans[:, 0], 2 * self.max_bins).sum() + 1
        keys, values = np.empty(room, np.int64), np.zeros((room, 4), weights.dtype)
        sizes = np.empty(len(spans), np.int64)
        kernels.sketch.from_runs(
            runs, weights, spans, side, self.mirrored, self.max_bins, keys, values, sizes
        )
        size = sizes.sum()
        values.resize((size, 4), refcheck=False)
        leading = [np.repeat(owners, sizes, axis=0)] if owners.size else []
        return Table(np.column_stack([*leading, keys[:size]]), values)

    def fold(self, table: Table) -> Table:
        if len(table) <= self.max_bins:
            return table
        starts = sketch_starts(table)
        return _coarsened(table, starts, self._levels(table, starts))

    def is_possible(self, table: Table) -> bool:
        between_last_and_nothing = table.values[sketch_starts(table)[1:] - 1, 2:]
        return bool(table.values[:, :2].any(axis=1).all() and not between_last_and_nothing.any())

    def is_exact(self, table: Table) -> bool:
        """A sketch that has been coarsened still has more entries than `max_bins`."""
        return bool(np.diff(sketch_starts(table)).max(initial=0) <= self.max_bins)

    def pooled(self, table: Table) -> Table:
        """One sketch of all the labels' cells, at the coarsest of their levels."""
        level = self._levels(table, sketch_starts(table)).max(initial=0, keepdims=True)
        pool = Table.of(table.keys[:, -1:], table.values)
        return _coarsened(pool, np.array([0, len(pool)]), level)

    def scores_of(self, keys: Array) -> Array:
        upper = keys > _HALF if self.mirrored else np.zeros(len(keys), bool)
        sizes = np.where(upper, 2 * _HALF - keys, np.abs(keys)).view(np.float64)
        return np.where(upper, 1 - sizes, np.where(keys < 0, -sizes, sizes))

    def _levels(self, table: Table, starts: Array) -> Array:
        levels = np.zeros(len(starts) - 1, np.int64)
        kernels.sketch.find_levels(table.keys, starts, self.max_bins, levels)
        return levels


def sketch_starts(table: Table) -> Array:
    """Where each group's and label's entries begin, and then where the last end."""
    changes = np.zeros(len(table) + 1, bool)
    changes[[0, -1]] = True
    for column in table.keys.T[:-1]:
        changes[1:-1] |= column[1:] != column[:-1]
    return np.flatnonzero(changes)


def _coarsened(table: Table, starts: Array, levels: Array) -> Table:
    if not levels.any():
        return table
    return Table.written(kernels.sketch.coarsen, [table], starts, levels, table.key_width)


def _sort_runs(runs: Array, weights: Array, ends: Array) -> None:
    """NumPy's vectorised sort is several times faster than one compiled by Numba."""
    lengths = np.diff(ends, prepend=0)
    for stop, length in zip(ends[lengths > 1].tolist(), lengths[lengths > 1].tolist(), strict=True):
        run = slice(stop - length, stop)
        if len(weights):
            order = runs[run].argsort()
            runs[run], weights[run] = runs[run][order], weights[run][order]
        else:
            runs[run].sort()
