"""The score sketch: positives and negatives by score, exact until the scores outgrow `max_bins`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array
from streameval.kernels.threads import COST_OF_SORTING, over_spans
from streameval.state.tables.buffer import BufferedRows
from streameval.state.tables.grid import places_of
from streameval.state.tables.table import Table
from streameval.state.tallies.score_runs import ScoreRuns, sorted_runs
from streameval.state.tallies.tally import BUCKETS, Ids, Tally

UNLIMITED = 1 << 60
COARSE = "_coarse"
"""The end of the name of the sketch that the jackknife keeps for each bucket."""

_COARSE_BINS = 256
_WIDTH = 4

_BIN_BYTES = 64
"""A full sketch takes about this much for each of `max_bins`. A bin has one or two entries."""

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
    lower_is_positive: bool = False
    """Whether the keys' bits are inverted, so that a greater key is still more positive."""

    @classmethod
    def of(
        cls,
        labelled: bool,
        max_bins: int | None,
        mirrored: bool,
        takes_softmax: bool,
        lower_is_positive: bool = False,
    ) -> Self:
        """Return the tally. If `labelled`, each label has a sketch of its own."""
        if mirrored:
            keys = range(2 * _KEY_OF_HALF + 1)
        else:
            keys = range(-_KEY_OF_INFINITY, _KEY_OF_INFINITY + 1)
        if lower_is_positive:
            keys = range(~keys[-1], ~keys[0] + 1)
        return cls(
            "sketch",
            (Ids.LABEL, keys) if labelled else (keys,),
            width=_WIDTH,
            needs_scores=True,
            merges_slowly=True,
            max_bins=min(max_bins or UNLIMITED, UNLIMITED),
            mirrored=mirrored,
            takes_softmax=takes_softmax,
            lower_is_positive=lower_is_positive,
        )

    def in_buckets(self) -> list[Self]:
        """Return a fine sketch for the estimate, and a coarse one by bucket for its variance."""
        coarse = replace(self, name=self.name + COARSE, max_bins=min(self.max_bins, _COARSE_BINS))
        return [replace(self, joins_buckets=True), coarse]

    def bytes_when_full(self, slots: int, width: int) -> int:
        if self.joins_buckets:
            slots = max(slots // BUCKETS, 1)
        return _BIN_BYTES * self.max_bins * slots * width

    def folded_count(self, rows: BufferedRows) -> Table:
        return self.count(rows)

    def count(self, rows: BufferedRows) -> Table:
        if self.takes_softmax:
            rows = rows.kept()
        if not len(rows.slots):
            return self.empty(rows.has_dimensions)
        if rows.has_dimensions:
            leading_keys, places = places_of(rows.by, rows.slots)
        else:
            leading_keys = _NO_KEYS
            places = rows.slots
        slot_count = len(leading_keys)
        runs = sorted_runs(rows, places, slot_count, not self.mirrored, self.takes_softmax)

        if len(self.columns) > 1:
            labels = np.arange(rows.arrays["scores"].shape[1])
            slot_keys = np.repeat(leading_keys, len(labels), axis=0)
            leading_keys = np.column_stack([slot_keys, np.tile(labels, slot_count)])
        table = self._of_runs(runs, leading_keys)
        return _inverted(table) if self.lower_is_positive else table

    def _of_runs(self, runs: ScoreRuns, leading_keys: Array) -> Table:
        """Return a sketch of each pair of runs, whose slot and label are in `leading_keys`."""
        codes, weights, starts, lengths = runs
        shapes = np.empty((len(leading_keys), 2), np.int64)
        sizes = shapes[:, 1]
        splits = np.empty(len(codes), np.uint8)
        work = COST_OF_SORTING * len(codes)

        def count_entries(first: int, stop: int) -> int:
            scratch = np.empty((2, kernels.sketch.BIT_LENGTHS), np.int64)
            span = codes, starts[2 * first :], lengths[2 * first :], self.mirrored
            return kernels.sketch.find_shapes(
                *span, self.max_bins, scratch, splits, shapes[first:stop]
            )

        size = sum(over_spans(count_entries, len(shapes), work))
        keys, values = _room_for(size, leading_keys.shape[1] + 1, weights is not None)

        def fill(first: int, stop: int) -> None:
            entry = sizes[:first].sum() if first else 0
            span = codes, weights, splits, starts[2 * first :], lengths[2 * first :], self.mirrored
            scratch = np.empty(min(self.max_bins, size) + 1, np.uint64)
            sketches = shapes[first:stop], leading_keys[first:], scratch
            kernels.sketch.fill(*span, *sketches, keys[entry:], values[entry:])

        over_spans(fill, len(shapes), work)
        return Table(keys, values)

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
        """Return the sketches' levels, with an axis for each label column. There are no groups."""
        starts = sketch_starts(table)
        labels = table.keys[starts[:-1], :-1]
        levels = np.zeros(labels.max(axis=0) + 1, np.int64)
        levels[..., *labels.T] = self._levels(table, starts)
        return levels

    def scores_of(self, keys: Array) -> Array:
        """Return the scores that keys stand for."""
        if self.lower_is_positive:
            keys = ~keys
        is_mirrored = keys > _KEY_OF_HALF if self.mirrored else np.zeros(len(keys), bool)
        sizes = np.where(is_mirrored, 2 * _KEY_OF_HALF - keys, np.abs(keys)).view(np.float64)
        signed = np.where(keys < 0, -sizes, sizes)
        return np.where(is_mirrored, 1 - sizes, signed)

    def bins_of(self, table: Table, keys: Array) -> tuple[Array, Array]:
        """Return the first and last key of the bin that holds each of `keys`.

        `keys` has a row for each value of the table's first key. An exact bin is a single key.
        """
        starts = sketch_starts(table)
        levels = np.zeros(len(keys), np.int64)
        levels[table.keys[starts[:-1], 0]] = self._levels(table, starts)
        low_bits = ~(-1 << levels[:, None])
        return keys & ~low_bits, keys | low_bits

    def _levels(self, table: Table, starts: Array) -> Array:
        """Return how many low bits each sketch's keys must lose to fit in `max_bins` bins."""
        levels = np.zeros(len(starts) - 1, np.int64)
        kernels.sketch.find_levels(table.keys, starts, self.max_bins, levels)
        return levels


def sketch_starts(table: Table) -> Array:
    """Return where each sketch's entries begin in a table, and then where the last ends."""
    starts = np.empty(len(table) + 1, np.int64)
    count = kernels.sketch.find_starts(table.keys, table.key_width, starts)
    return starts[: count + 1]


def _inverted(table: Table) -> Table:
    """Return each sketch in the opposite order.

    Inverting the keys' bits loses nothing, as 1 - score would, and leaves the bins as they are.
    """
    starts = sketch_starts(table)
    order = np.repeat(starts[:-1] + starts[1:] - 1, np.diff(starts)) - np.arange(len(table))
    keys = table.keys[order]
    keys[:, -1] = ~keys[:, -1]
    values = table.values[order]
    # The rows between two keys go with the other key. Any sketch's last entry has no such rows.
    values[:, 2:] = table.values[order - 1, 2:]
    return Table(keys, values)


def _room_for(entries: int, key_columns: int, is_weighted: bool) -> tuple[Array, Array]:
    """Return the keys and values of a table, not yet written.

    They share one block, since glibc keeps freed memory in proportion to the largest block. With
    two, every table's pages were faulted in afresh, which took longer than the sort.
    """
    block = np.empty(entries * (key_columns + _WIDTH), np.int64)
    keys = block[: entries * key_columns].reshape(entries, key_columns)
    values = block[entries * key_columns :].reshape(entries, _WIDTH)
    return keys, values.view(np.float64) if is_weighted else values


def _coarsened(table: Table, starts: Array, levels: Array) -> Table:
    """Return a table with each sketch coarsened to its level."""
    if not levels.any():
        return table
    return Table.written(kernels.sketch.coarsen, [table], starts, levels, table.key_width)
