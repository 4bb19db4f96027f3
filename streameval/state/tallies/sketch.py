"""The score sketch: positives and negatives by score, exact until the scores outgrow `max_bins`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array
from streameval.state.tables.buffer import Rows
from streameval.state.tables.grid import places_of, sort
from streameval.state.tables.table import Table
from streameval.state.tallies.forecasts import softmax, truth_of
from streameval.state.tallies.tally import Ids, Tally

UNLIMITED = 1 << 60
COARSE, _COARSE_BINS = "_coarse", 256

_HALF = int(np.float64(0.5).view(np.int64))
_NO_KEYS = np.empty((1, 0), np.int64)
_INFINITY = int(np.float64(np.inf).view(np.int64))


@dataclass(frozen=True)
class Sketch(Tally):
    """kernels/sketch.py describes the entries. The last key column is the score's key."""

    max_bins: int = UNLIMITED
    mirrored: bool = False
    """For probabilities, whose keys are then as fine near 1 as near 0."""
    takes_softmax: bool = False
    """Whether the scores are classes' logits, which compare across rows only as probabilities."""

    @classmethod
    def of(
        cls, labelled: bool, max_bins: int | None, mirrored: bool, takes_softmax: bool
    ) -> Sketch:
        keys = range(2 * _HALF + 1) if mirrored else range(-_INFINITY, _INFINITY + 1)
        return cls(
            "sketch",
            (Ids.LABEL, keys) if labelled else (keys,),
            width=4,
            needs_scores=True,
            merges_slowly=True,
            max_bins=min(max_bins or UNLIMITED, UNLIMITED),
            mirrored=mirrored,
            takes_softmax=takes_softmax,
        )

    def in_buckets(self) -> list[Self]:
        """The estimate needs one fine sketch, and its variance only coarse ones."""
        coarse = replace(self, name=self.name + COARSE, max_bins=min(self.max_bins, _COARSE_BINS))
        return [replace(self, joins_buckets=True), coarse]

    def count(self, rows: Rows) -> Table:
        rows = rows.kept() if self.takes_softmax else rows
        if not len(rows.slots):
            return self.empty(rows.has_dimensions)
        truth, scores, weights = truth_of(rows), rows.arrays["scores"], rows.weights
        scores = softmax(scores, rows.arrays["tops"]) if self.takes_softmax else scores
        slots, places = places_of(rows.by, rows.slots) if rows.by else (_NO_KEYS, rows.slots)
        width = truth.shape[1]
        ends = np.zeros(2 * len(slots) * width, np.int64)
        runs = np.empty(scores.size, scores.dtype)
        run_weights = np.empty(0, np.int64) if weights is None else np.empty(scores.size)
        kernels.sketch.lay_out(truth, scores, places, weights, ends, runs, run_weights)
        sort(runs, run_weights, ends)

        owners = np.repeat(slots, width, axis=0)
        if len(self.columns) > 1:
            owners = np.column_stack([owners, np.tile(np.arange(width), len(slots))])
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
        """One sketch of all the labels' cells, in each group, at the coarsest of their levels."""
        starts, pool = sketch_starts(table), table.without(-2)
        groups = sketch_starts(Table(table.keys[starts[:-1], :-1], table.values[starts[:-1]]))
        levels = self._levels(table, starts)
        coarsest = np.maximum.reduceat(levels, groups[:-1]) if len(levels) else levels
        return _coarsened(pool, sketch_starts(pool), coarsest)

    def levels_by_label(self, table: Table) -> Array:
        """Of a table with no groups. Binary has one."""
        starts = sketch_starts(table)
        labels = table.keys[starts[:-1], 0] * (len(self.columns) > 1)
        levels = np.zeros(labels[-1] + 1, np.int64)
        levels[labels] = self._levels(table, starts)
        return levels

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
