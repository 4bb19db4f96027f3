"""The tallies of rows with several labels or spans. kernels/multilabel.py describes their ids."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

import numpy as np

from streameval import kernels
from streameval.state.tables.buffer import Rows
from streameval.state.tables.grid import Grid, places_of
from streameval.state.tables.table import Table
from streameval.state.tallies.tally import SIZES, Ids, Tally

UNKNOWN_SIZE = -1

_LANES = 64


class _Outcomes(Tally):
    def count(self, rows: Rows) -> Table:
        return self._of_indicators(rows) if "truth" in rows.arrays else self._of_items(rows)

    def fold(self, table: Table) -> Table:
        return table.nonzero()

    def _of_indicators(self, rows: Rows) -> Table:
        truth, weights = rows.arrays["truth"], rows.weights
        slots, places = places_of([rows.slots], rows.slots)
        width = truth.shape[1]
        dtype = np.min_scalar_type(max(len(truth), 256)) if weights is None else np.float64
        # Vectors that do not overlap are quicker, but for many groups would take too much memory.
        shape = len(slots), 4, width + (-width % _LANES if len(slots) < 256 else 0)
        sums = np.zeros(prod(shape) + _LANES, dtype)[:-_LANES].reshape(shape)
        kernels.multilabel.count_indicators(truth, rows.arrays["predicted"], places, weights, sums)
        places, labels = np.nonzero(sums.any(axis=1))
        keys = np.column_stack([slots[places, 0]] * rows.has_dimensions + [labels])
        return Table(keys, sums[places, :, labels].astype("i8" if weights is None else "f8"))

    def _of_items(self, rows: Rows) -> Table:
        owners, labels, outcomes = rows.items
        if not len(owners):
            return self.empty(rows.has_dimensions)
        weights = None if rows.weights is None else rows.weights[owners]
        keys, places = places_of([*(each[owners] for each in rows.by), labels])
        grid = Grid([range(len(keys)), range(4)])
        return Table(keys, grid.count([places, outcomes], places, weights)[1].reshape(-1, 4))


class _Overlaps(Tally):
    def is_possible(self, table: Table) -> bool:
        true, predicted, overlap = table.keys[:, -3:].T
        return bool(((overlap <= true) & (overlap <= predicted)).all())


@dataclass(frozen=True)
class HitsAtK(_Overlaps):
    """Rows by k, how many labels were true, and how many of those are in the top k."""

    name: str = "hits_at_k"
    columns: tuple[Ids | range, ...] = (SIZES, SIZES, SIZES)
    needs_scores: bool = True
    top_k: tuple[int, ...] = ()

    def count(self, rows: Rows) -> Table:
        best = rows.arrays["best"]
        hits = (np.take_along_axis(rows.arrays["truth"], best, axis=1) == 1) & (best >= 0)
        tables = []
        for k in self.top_k:
            columns = np.full(len(best), k), rows.ids[1], hits[:, :k].sum(axis=1)
            tables.append(Table.count([*rows.by, *columns], rows.slots, rows.weights))
        return Table.sum(tables)


class _Tokens(Tally):
    def count(self, rows: Rows) -> Table:
        tokens = rows.ids[5:7].ravel()
        slots = np.where(tokens > 0, np.tile(rows.slots, 2), -1)
        right = np.arange(2).repeat(len(rows.slots))
        weights = tokens * (1.0 if rows.weights is None else np.tile(rows.weights, 2))
        table = Table.count([slots] * rows.has_dimensions + [right], slots, weights)
        return Table(table.keys, table.values.astype("i8" if rows.weights is None else "f8"))


OUTCOMES = _Outcomes("tallies", (Ids.LABEL,), width=4)
"""For each label: ignored cells, false positives, false negatives, true positives."""

OVERLAPS = _Overlaps("overlaps", (range(UNKNOWN_SIZE, SIZES.stop),) * 3, reads=(1, 2, 3))
"""Rows by how many labels were true, predicted, and both. Unknown once a threshold has moved."""

JOINT_OVERLAPS = Tally("joint_overlaps", (SIZES,) * 5, reads=(1, 2, 3, 4, 5))
"""Rows by how many labels were true, and then for each of two models, predicted and both."""

TOKENS = _Tokens("tokens", (range(2),))
"""Tokens with the wrong tag, and with the right one."""
