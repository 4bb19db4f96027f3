"""What formulas may read about scores, and the errors for asking what was not kept."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np

from streameval.cached import cached
from streameval.counts.calibration import BINS, Calibration
from streameval.counts.counts import Counts
from streameval.counts.sketch import Sketch, sketch_starts
from streameval.counts.table import Table
from streameval.counts.tally import ROWS, Tally
from streameval.counts.tracking import Tracking
from streameval.errors import InputError, brief
from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio, sum_by
from streameval.metrics.curves import Area, Steps
from streameval.metrics.entries import Entries

Option: TypeAlias = Literal["curves", "calibration", "losses", "top_k", "ranking"]

WIDE = 1e-3
"""Bounds further apart than this are shown and warned of."""

_HOW_TO_TRACK = {
    "curves": "curves=True",
    "calibration": 'calibration=True, and scores="probability" or "logit"',
    "losses": 'calibration=True, and scores="probability" or "logit"',
    "top_k": "that k in top_k=",
    "ranking": "ranking=True",
}


class Scores:
    def __init__(
        self,
        counts: Counts,
        tracking: Tracking,
        columns: Array | None,
        on_wide_bounds: Callable[[], None],
    ) -> None:
        """`columns` has each label's score column, unless that is its own id."""
        self.counts, self.tracking, self._columns = counts, tracking, columns
        self.on_wide_bounds = on_wide_bounds

    def lacks(self, option: Option, k: float | None = None) -> str:
        """Why metrics that need this option cannot be given, or nothing if they can."""
        tracking = self.tracking
        tracked = {
            "curves": tracking.sketch,
            "calibration": tracking.calibration,
            "losses": tracking.calibration and tracking.scale != "confidence",
            "top_k": k in tracking.top_k,
            "ranking": tracking.ranking,
        }
        option = "top_k" if tracked[option] and k is not None else option
        if not tracked[option]:
            return f"was not tracked; make the accumulator with {_HOW_TO_TRACK[option]}"
        if self._unscored:
            return f"needs y_score for every row, and {self._unscored:,} were counted without it"
        return ""

    def require(self, option: Option, what: str) -> None:
        if reason := self.lacks(option):
            raise InputError(f"{what} {reason}")

    @property
    def exact(self) -> bool:
        sketch = self.tracking.sketch
        return sketch is None or sketch.is_exact(self._table(sketch))

    def steps(self, ids: Array | None) -> Steps:
        """Of one label, or of the cells of several together. None stands for all."""
        table = self._pooled(ids)
        return Steps.of(self._sketch.scores_of(table.keys[:, -1]), table.values)

    def areas(self, area: Area, ids: Array | None, pooled: bool) -> Array:
        """The three ends, by group and by label. `pooled` labels count as one."""
        table = self._pooled(ids) if pooled else self._of_labels(self._sketch, ids)
        starts = sketch_starts(table)
        # After the sketches comes an empty one, for the labels that have none.
        found = area(table.values, np.append(starts, starts[-1])).T
        firsts = table[starts[:-1]]
        firsts.keys[:, -1] = 0
        ends = Entries.of(self.counts, firsts, found[:, :-1])
        missing = found[0, -1]
        if pooled:
            return ends.dense(1, missing)
        return ends.dense(len(self.counts.labels), missing)[..., self._columns_of(ids)]

    def loss(self, ids: Array | None, squared: bool) -> Any:
        """The log loss, or the Brier score."""
        table = self._calibration(ids)
        sums = Entries.of(self.counts, table, Calibration.sums(table)).sum()
        return ratio(sums[3 + squared], sums[0])

    def ece(self, ids: Array | None, bins: float) -> Any:
        """Each label is binned apart, so that their errors cannot cancel."""
        table = _rebinned(self._calibration(ids), bins)
        rows, hits, forecast = Calibration.sums(table)[:3]
        return ratio(*Entries.of(self.counts, table, np.stack([abs(hits - forecast), rows])).sum())

    def reliability(self, ids: Array | None, bins: int) -> tuple[Array, Array, Array]:
        """For each bin that has rows: the share of hits, the mean probability, and the rows."""
        table = _rebinned(self._calibration(ids), bins)
        sums = sum_by(table.keys[:, -1], Calibration.sums(table)[:3], int(bins))
        rows, hits, forecast = sums[:, sums[0] > 0]
        return hits / rows, forecast / rows, rows

    def top_k_accuracy(self, k: float) -> Any:
        ranks = Entries.of(self.counts, self._table(self.tracking.top))
        return ranks.mean(ranks.keys[:, 0] < k)

    def found_at(self, k: float, of_true: bool, undefined: float) -> Any:
        """The mean over rows of their hits in the top k, out of k or out of their true labels."""
        rows = Entries.of(self.counts, self._table(self.tracking.top))
        ks, true, hits = rows.keys.T
        return rows.mean(np.where(ks == k, ratio(hits, true if of_true else k, undefined), np.nan))

    def ranking(self, name: str, k: float | None) -> Any:
        ranking = self.tracking.ranking
        assert ranking is not None
        table = self._table(ranking)
        terms = Entries.of(self.counts, table, ranking.sums(table))
        rows, sums = terms.sum(terms.keys[:, 0] == ranking.term_of(name, k))
        return ratio(sums, rows)

    @cached
    def _unscored(self) -> int:
        rows = self._table(ROWS)
        return int(rows.values[rows.keys[:, -1] == 0].sum())

    @property
    def _sketch(self) -> Sketch:
        assert self.tracking.sketch is not None
        return self.tracking.sketch

    def _pooled(self, ids: Array | None) -> Table:
        if len(self._sketch.columns) == 1:
            return self._table(self._sketch)
        if ids is not None and len(ids) == 1:
            table = self._of_labels(self._sketch, ids)
            return Table(np.delete(table.keys, -2, axis=1), table.values)
        return (
            self._all_pooled
            if ids is None
            else self._sketch.pooled(self._of_labels(self._sketch, ids))
        )

    @cached
    def _all_pooled(self) -> Table:
        return self._sketch.pooled(self._of_labels(self._sketch, self._ids))

    @property
    def _ids(self) -> Array | None:
        """Of all the labels, if some column is not one's."""
        return None if self._columns is None else np.arange(len(self._columns))

    def _calibration(self, ids: Array | None) -> Table:
        assert self.tracking.calibration is not None
        if ids is not None and len(self.tracking.calibration.columns) == 1:
            raise InputError("only Multilabel keeps calibration for each label")
        return self._of_labels(self.tracking.calibration, ids)

    def _table(self, tally: Tally | None) -> Table:
        assert tally is not None
        return self.counts[tally.name]

    def _of_labels(self, tally: Tally, ids: Array | None) -> Table:
        table = self._table(tally)
        if ids is None:
            return table
        columns = np.asarray(self._columns_of(ids))
        if len(columns) == 1 and not self.counts.keys:
            return table.between(columns[0], columns[0] + 1)
        return table[np.flatnonzero(np.isin(table.keys[:, -2], columns))]

    def _columns_of(self, ids: Array | None) -> Array | slice:
        chosen = slice(None) if ids is None else ids
        return chosen if self._columns is None else self._columns[chosen]


def _rebinned(table: Table, bins: float) -> Table:
    if bins not in range(1, BINS + 1) or BINS % bins:
        raise InputError(f"bins={brief(bins)} must divide {BINS}, as 10, 15, 20, 50 and 100 do")
    keys = table.keys.copy()
    keys[:, -1] //= BINS // int(bins)
    return Table(keys, table.values).totals(keys.shape[1])
