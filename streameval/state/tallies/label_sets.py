"""The tallies of rows that have several labels or spans."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

import numpy as np

from streameval import kernels
from streameval.state.tables.buffer import (
    OVERLAP,
    PREDICTED,
    RIGHT_TOKENS,
    TRUE,
    WRONG_TOKENS,
    BufferedRows,
)
from streameval.state.tables.grid import IdGrid, places_of
from streameval.state.tables.table import Table
from streameval.state.tallies.tally import SIZES, Ids, Tally

UNKNOWN_SIZE = -1

_OUTCOME_COUNT = 4

_LANES = 64
"""The labels that the kernel adds at once, as `kernels.simd.LANES`."""

_MAX_PADDED_SLOTS = 256


class _Outcomes(Tally):
    def count(self, rows: BufferedRows) -> Table:
        return self._of_indicators(rows) if "truth" in rows.arrays else self._of_items(rows)

    def fold(self, table: Table) -> Table:
        return table.nonzero()

    def _of_indicators(self, rows: BufferedRows) -> Table:
        """Return the table of rows whose labels came as indicator matrices."""
        truth = rows.arrays["truth"]
        weights = rows.weights
        slots, places = places_of([rows.slots], rows.slots)
        width = truth.shape[1]
        if len(slots) < _MAX_PADDED_SLOTS:
            # Vectors that do not overlap are quicker, but too large for many groups.
            width += -width % _LANES
        # Narrow integers are added fastest. These have at least 16 bits, and cannot overflow.
        dtype = np.min_scalar_type(max(len(truth), 256)) if weights is None else np.float64
        shape = len(slots), _OUTCOME_COUNT, width
        sums = np.zeros(prod(shape) + _LANES, dtype)[:-_LANES].reshape(shape)
        kernels.multilabel.count_indicators(truth, rows.arrays["predicted"], places, weights, sums)
        places, labels = np.nonzero(sums.any(axis=1))
        by = [slots[places, 0]] if rows.has_dimensions else []
        values = sums[places, :, labels].astype(np.int64 if weights is None else np.float64)
        return Table(np.column_stack([*by, labels]), values)

    def _of_items(self, rows: BufferedRows) -> Table:
        """Return the table of rows whose labels came as lists."""
        item_rows, labels, outcomes = rows.items
        if not len(item_rows):
            return self.empty(rows.has_dimensions)
        weights = None if rows.weights is None else rows.weights[item_rows]
        keys, places = places_of([*(column[item_rows] for column in rows.by), labels])
        grid = IdGrid([range(len(keys)), range(_OUTCOME_COUNT)])
        _, sums = grid.count([places, outcomes], places, weights)
        return Table(keys, sums.reshape(-1, _OUTCOME_COUNT))


class _Overlaps(Tally):
    """A tally whose last keys are the sizes of two sets, and then of their overlap."""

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

    def count(self, rows: BufferedRows) -> Table:
        if "hits" in rows.arrays:  # Sparse scores come with these already counted.
            hits_by_k = list(rows.arrays["hits"].T)
        else:
            best = rows.arrays["best"]
            is_hit = (np.take_along_axis(rows.arrays["truth"], best, axis=1) == 1) & (best >= 0)
            hits_by_k = [is_hit[:, :k].sum(axis=1) for k in self.top_k]
        tables = []
        for k, hits in zip(self.top_k, hits_by_k, strict=True):
            columns = np.full(len(hits), k), rows.ids[TRUE], hits
            tables.append(Table.count([*rows.by, *columns], rows.slots, rows.weights))
        return Table.sum(tables)


class _Tokens(Tally):
    def count(self, rows: BufferedRows) -> Table:
        # Each sentence is counted twice, weighted by its wrong tokens and then by its right ones.
        tokens = rows.ids[WRONG_TOKENS : RIGHT_TOKENS + 1].ravel()
        is_right = np.arange(2).repeat(len(rows.slots))
        slots = np.where(tokens > 0, np.tile(rows.slots, 2), -1)
        sentence_weights = 1.0 if rows.weights is None else np.tile(rows.weights, 2)
        by = [slots] if rows.has_dimensions else []
        table = Table.count([*by, is_right], slots, tokens * sentence_weights)
        dtype = np.int64 if rows.weights is None else np.float64
        return Table(table.keys, table.values.astype(dtype))


OUTCOMES = _Outcomes("tallies", (Ids.LABEL,), width=_OUTCOME_COUNT)
"""For each label: ignored cells, false positives, false negatives, true positives."""

OVERLAPS = _Overlaps(
    "overlaps", (range(UNKNOWN_SIZE, SIZES.stop),) * 3, reads=(TRUE, PREDICTED, OVERLAP)
)
"""Rows by how many labels were true, predicted, and both. Unknown once a threshold has moved."""

JOINT_OVERLAPS = Tally("joint_overlaps", (SIZES,) * 5, reads=(1, 2, 3, 4, 5))
"""Rows by how many labels were true, and then for each of two models, predicted and both."""

TOKENS = _Tokens("tokens", (range(2),))
"""Tokens with the wrong tag, and with the right one."""
