"""The score sketch: positives and negatives by score, exact until the scores outgrow `max_bins`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array
from streameval.state.tables.buffer import BufferedRows
from streameval.state.tables.grid import places_of, sort
from streameval.state.tables.table import Table
from streameval.state.tallies.forecasts import softmax, truth_of
from streameval.state.tallies.tally import Ids, Tally

UNLIMITED = 1 << 60
COARSE = "_coarse"
"""The end of the name of the sketch that the jackknife keeps for each bucket."""

_COARSE_BINS = 256
_WIDTH = 4

_KEY_OF_HALF = int(np.float64(0.5).view(np.int64))
_KEY_OF_INFINITY = int(np.float64(np.inf).view(np.int64))

_NO_KEYS = np.empty((1, 0), np.int64)
"""The leading keys of the only slot, where there are no dimensions."""


@dataclass(frozen=True)
class Sketch(Tally):
    """Negatives and positives by score, with one sketch for each slot and label.

    The last key column is the score's key, an integer in the scores' order. kernels/sketch.py
    describes the values.
    """

    max_bins: int = UNLIMITED
    mirrored: bool = False
    """Whether the scores are probabilities, whose keys are made as fine near 1 as near 0."""
    takes_softmax: bool = False
    """Whether the scores are classes' logits, which compare across rows only as probabilities."""

    @classmethod
    def of(
        cls, labelled: bool, max_bins: int | None, mirrored: bool, takes_softmax: bool
    ) -> Sketch:
        """Return the tally. If `labelled`, each label has a sketch of its own."""
        if mirrored:
            keys = range(2 * _KEY_OF_HALF + 1)
        else:
            keys = range(-_KEY_OF_INFINITY, _KEY_OF_INFINITY + 1)
        return cls(
            "sketch",
            (Ids.LABEL, keys) if labelled else (keys,),
            width=_WIDTH,
            needs_scores=True,
            merges_slowly=True,
            max_bins=min(max_bins or UNLIMITED, UNLIMITED),
            mirrored=mirrored,
            takes_softmax=takes_softmax,
        )

    def in_buckets(self) -> list[Self]:
        """Return a fine sketch for the estimate, and a coarse one by bucket for its variance."""
        coarse = replace(self, name=self.name + COARSE, max_bins=min(self.max_bins, _COARSE_BINS))
        return [replace(self, joins_buckets=True), coarse]

    def count(self, rows: BufferedRows) -> Table:
        if self.takes_softmax:
            rows = rows.kept()
        if not len(rows.slots):
            return self.empty(rows.has_dimensions)
        truth = truth_of(rows)
        scores = rows.arrays["scores"]
        weights = rows.weights
        if self.takes_softmax:
            scores = softmax(scores, rows.arrays["tops"])
        if rows.by:
            slots, places = places_of(rows.by, rows.slots)
        else:
            slots = _NO_KEYS
            places = rows.slots

        # Each slot and label has a sorted run of its negatives' scores, and then of its positives'.
        labels = truth.shape[1]
        ends = np.zeros(2 * len(slots) * labels, np.int64)
        runs = np.empty(scores.size, scores.dtype)
        run_weights = np.empty(0, np.int64) if weights is None else np.empty(scores.size)
        kernels.sketch.lay_out(truth, scores, places, weights, ends, runs, run_weights)
        sort(runs, run_weights, ends)

        leading_keys = np.repeat(slots, labels, axis=0)
        if len(self.columns) > 1:
            leading_keys = np.column_stack([leading_keys, np.tile(np.arange(labels), len(slots))])
        spans = np.column_stack([np.append(0, ends[:-1]), ends])
        negatives = self._of_runs(runs, run_weights, spans[0::2], 0, leading_keys)
        positives = self._of_runs(runs, run_weights, spans[1::2], 1, leading_keys)
        return Table.sum([negatives, positives])

    def _of_runs(
        self, runs: Array, weights: Array, spans: Array, side: int, leading_keys: Array
    ) -> Table:
        """Return the sketches of sorted runs of negatives (`side` 0) or positives (`side` 1).

        Each run has its start and stop in `spans`, and its slot and label in `leading_keys`.
        """
        room = np.minimum(spans[:, 1] - spans[:, 0], 2 * self.max_bins).sum() + 1
        keys = np.empty(room, np.int64)
        values = np.zeros((room, _WIDTH), weights.dtype)
        sizes = np.empty(len(spans), np.int64)
        kernels.sketch.from_runs(
            runs, weights, spans, side, self.mirrored, self.max_bins, keys, values, sizes
        )
        size = sizes.sum()
        values.resize((size, _WIDTH), refcheck=False)
        leading = [np.repeat(leading_keys, sizes, axis=0)] if leading_keys.size else []
        return Table(np.column_stack([*leading, keys[:size]]), values)

    def fold(self, table: Table) -> Table:
        if len(table) <= self.max_bins:
            return table
        starts = sketch_starts(table)
        return _coarsened(table, starts, self._levels(table, starts))

    def is_possible(self, table: Table) -> bool:
        after_last_key = table.values[sketch_starts(table)[1:] - 1, 2:]
        return bool(table.values[:, :2].any(axis=1).all() and not after_last_key.any())

    def is_exact(self, table: Table) -> bool:
        """Return whether no sketch was coarsened. One that was has over `max_bins` entries."""
        return bool(np.diff(sketch_starts(table)).max(initial=0) <= self.max_bins)

    def pooled(self, table: Table) -> Table:
        """Return one sketch of all labels in each group, at the coarsest of their levels."""
        starts = sketch_starts(table)
        first_entries = starts[:-1]
        without_labels = table.without(-2)
        sketches = Table(table.keys[first_entries, :-1], table.values[first_entries])
        group_starts = sketch_starts(sketches)[:-1]
        levels = self._levels(table, starts)
        coarsest = np.maximum.reduceat(levels, group_starts) if len(levels) else levels
        return _coarsened(without_labels, sketch_starts(without_labels), coarsest)

    def levels_by_label(self, table: Table) -> Array:
        """Return the level of each label's sketch in a table with no groups. Binary has one."""
        starts = sketch_starts(table)
        has_labels = len(self.columns) > 1
        labels = table.keys[starts[:-1], 0] if has_labels else np.zeros_like(starts[1:])
        levels = np.zeros(labels[-1] + 1, np.int64)
        levels[labels] = self._levels(table, starts)
        return levels

    def scores_of(self, keys: Array) -> Array:
        """Return the scores that keys stand for."""
        is_mirrored = keys > _KEY_OF_HALF if self.mirrored else np.zeros(len(keys), bool)
        sizes = np.where(is_mirrored, 2 * _KEY_OF_HALF - keys, np.abs(keys)).view(np.float64)
        signed = np.where(keys < 0, -sizes, sizes)
        return np.where(is_mirrored, 1 - sizes, signed)

    def _levels(self, table: Table, starts: Array) -> Array:
        """Return how many low bits each sketch's keys must lose to fit in `max_bins` bins."""
        levels = np.zeros(len(starts) - 1, np.int64)
        kernels.sketch.find_levels(table.keys, starts, self.max_bins, levels)
        return levels


def sketch_starts(table: Table) -> Array:
    """Return where each sketch's entries begin in a table, and then where the last ends."""
    changes = np.zeros(len(table) + 1, bool)
    changes[[0, -1]] = True
    for column in table.keys.T[:-1]:
        changes[1:-1] |= column[1:] != column[:-1]
    return np.flatnonzero(changes)


def _coarsened(table: Table, starts: Array, levels: Array) -> Table:
    """Return a table with each sketch coarsened to its level."""
    if not levels.any():
        return table
    return Table.written(kernels.sketch.coarsen, [table], starts, levels, table.key_width)
