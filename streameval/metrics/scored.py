"""What formulas may read about scores, and the errors for asking what was not kept."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from streameval.counts.calibration import BINS, Calibration
from streameval.counts.counts import Counts
from streameval.counts.pieces import HITS_AT_K, RANKS, ROWS
from streameval.counts.table import Table
from streameval.counts.tracking import Tracking
from streameval.errors import InputError, brief
from streameval.inputs.blocks import Array
from streameval.metrics.curves import Steps
from streameval.metrics.tallies import mean, ratio, sum_by

Option: TypeAlias = Literal["curves", "calibration", "losses", "top_k"]

WIDE = 1e-3
"""Bounds further apart than this are shown and warned of."""

_HOW_TO_TRACK = {
    "curves": "curves=True",
    "calibration": 'calibration=True, and scores="probability" or "logit"',
    "losses": 'calibration=True, and scores="probability" or "logit"',
    "top_k": "that k in top_k=",
}


@dataclass(frozen=True)
class Scored:
    counts: Counts
    tracking: Tracking
    columns: Array
    """The score column of each label."""
    on_wide_bounds: Callable[[], None]

    def lacks(self, option: Option, k: float | None = None) -> str:
        """Why metrics that need this option cannot be given, or nothing if they can."""
        tracking = self.tracking
        tracked = {
            "curves": tracking.sketch,
            "calibration": tracking.calibration,
            "losses": tracking.has_losses,
            "top_k": k in tracking.top_k,
        }
        if not tracked[option]:
            return f"was not tracked; make the accumulator with {_HOW_TO_TRACK[option]}"
        rows = self.counts[ROWS]
        if unscored := rows.values[rows.keys[:, 0] == 0].sum():
            return f"needs y_score for every row, and {unscored:,} were counted without it"
        return ""

    def require(self, option: Option, what: str) -> None:
        if reason := self.lacks(option):
            raise InputError(f"{what} {reason}")

    @property
    def exact(self) -> bool:
        sketch = self.tracking.sketch
        return sketch is None or sketch.is_exact(self.counts[sketch])

    def steps(self, ids: Array | None) -> Steps:
        """Of one label, or of the cells of several together. Binary has None."""
        sketch = self.tracking.sketch
        assert sketch is not None
        table = self.counts[sketch]
        if ids is not None and len(ids) == 1:
            table = table.within(self.columns[ids[0]])
        elif ids is not None:
            table = sketch.pooled(self._of_labels(table, ids))
        return Steps.of(sketch.scores_of(table.keys[:, -1]), table.values)

    def log_loss(self, ids: Array | None) -> Array:
        rows, _, _, loss, _ = Calibration.sums(self._calibration(ids)).sum(axis=1)
        return ratio(loss, rows)

    def brier(self, ids: Array | None) -> Array:
        rows, _, _, _, error = Calibration.sums(self._calibration(ids)).sum(axis=1)
        return ratio(error, rows)

    def ece(self, ids: Array | None, bins: float) -> Array:
        """Each label is binned apart, so that their errors cannot cancel."""
        table = self._calibration(ids)
        labels = table.keys[:, 0] if table.keys.shape[1] > 1 else 0
        used, places = np.unique(labels * BINS + _rebinned(table, bins), return_inverse=True)
        rows, hits, forecast = sum_by(places, Calibration.sums(table)[:3], len(used))
        return ratio(np.abs(hits - forecast).sum(), rows.sum())

    def reliability(self, ids: Array | None, bins: int) -> tuple[Array, Array, Array]:
        """For each bin that has rows: the share of hits, the mean probability, and the rows."""
        table = self._calibration(ids)
        sums = sum_by(_rebinned(table, bins), Calibration.sums(table)[:3], int(bins))
        rows, hits, forecast = sums[:, sums[0] > 0]
        return hits / rows, forecast / rows, rows

    def top_k_accuracy(self, k: float) -> Array:
        ranks = self.counts[RANKS]
        return ratio(ranks.values[ranks.keys[:, 0] < k].sum(), ranks.values.sum())

    def hit_rate(self, k: float, of_true: bool, undefined: float) -> Array:
        """The mean over rows of their hits in the top k, out of k or out of their true labels."""
        rows = self.counts[HITS_AT_K].within(int(k)).nonzero()
        true, hits = rows.keys.T
        return mean(ratio(hits, true if of_true else k, undefined), rows.values[:, 0])

    def _calibration(self, ids: Array | None) -> Table:
        assert self.tracking.calibration is not None
        table = self.counts[self.tracking.calibration]
        if ids is not None and table.keys.shape[1] == 1:
            raise InputError("only Multilabel keeps calibration for each label")
        return table if ids is None else self._of_labels(table, ids)

    def _of_labels(self, table: Table, ids: Array) -> Table:
        return table[np.flatnonzero(np.isin(table.keys[:, 0], self.columns[ids]))]


def _rebinned(table: Table, bins: float) -> Array:
    if bins not in range(1, BINS + 1) or BINS % bins:
        raise InputError(f"bins={brief(bins)} must divide {BINS}, as 10, 15, 20, 50 and 100 do")
    return table.keys[:, -1] // (BINS // int(bins))
