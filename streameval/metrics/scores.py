"""What formulas may read about scores, and the errors for asking what was not kept."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from streameval.cached import cached
from streameval.errors import ApproximationWarning, InputError
from streameval.inputs.scores import limits_of
from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio, sum_by
from streameval.metrics.curves import CurveSteps
from streameval.metrics.entries import Entries
from streameval.metrics.sweeps import NanScores, SweptMetric
from streameval.state.counting.counts import Counts
from streameval.state.tables.table import Table
from streameval.state.tallies.calibration import Calibration
from streameval.state.tallies.fixed_point import FixedPointSums
from streameval.state.tallies.nan_rows import NAN_ROWS
from streameval.state.tallies.sketch import Sketch, sketch_starts
from streameval.state.tallies.tally import ROWS, Tally
from streameval.state.tallies.tracking import Tracking

WIDE = 1e-3
"""Bounds further apart than this are shown and warned of."""

# The places of the two losses in `Calibration.sums`, after the rows, hits and forecasts.
_LOG_LOSS = 3
_SQUARED_ERROR = 4

_HOW_TO_TRACK = {
    "calibration": 'calibration=True, and scores="probability" or "logit"',
    "losses": 'calibration=True, and scores="probability" or "logit"',
    "probabilities": 'scores="probability" or "logit"',
    "top_k": "that k in top_k=",
    "nan": 'nan="miss"',
    "pairwise": 'curves="pairwise"',
    "hinge": 'hinge=True, and scores="raw" or "logit"',
}

_AFTER_RELABEL = (
    " (if relabel merged classes, their scores are lost: count the rows again, with the sum of "
    "those classes' probabilities)"
)


class Scores:
    """The tallies of a model's scores: its sketches, calibration bins and ranks."""

    def __init__(
        self,
        counts: Counts,
        tracking: Tracking,
        columns: Array | None,
        warned: set[str],
    ) -> None:
        """`columns` has each label's score column, unless that is its own id.

        `warned` holds the warnings that the user has had about these counts.
        """
        self.counts = counts
        self.tracking = tracking
        self._columns = columns
        self._warned = warned
        self.rival_counts: Counts | None = None
        """The other model's counts, in a comparison."""
        self.unlabelled = 0
        """How many rows have no true label, and so are not in the tallies."""

    def warn_of_wide_bounds(self) -> None:
        """Say, once for each accumulator, that a metric of the curve is known only roughly."""
        message = (
            f"the scores outgrew max_bins={self.tracking.max_bins}, and a metric of the curve is "
            f"uncertain by more than {WIDE}; see bounds(), and raise max_bins or set it to None"
        )
        if message not in self._warned:
            self._warned.add(message)
            ApproximationWarning.issue(message)

    def lacks(self, option: str, k: float | None = None) -> str:
        """Return why the metrics that need this option cannot be given, or "" if they can."""
        tracking = self.tracking
        if option == "losses":  # A confidence alone does not give the true label's probability.
            is_tracked = tracking.calibration is not None and tracking.scale != "confidence"
        elif option == "probabilities":
            is_tracked = tracking.scale in ("probability", "logit")
        else:
            is_tracked = option in tracking.by_option
        if is_tracked and k is not None:
            option = "top_k"
            is_tracked = k in tracking.top_k
        if not is_tracked:
            how = _HOW_TO_TRACK.get(option, f"{option}=True")
            return f"was not tracked; make the accumulator with {how}"
        if option == "nan":
            return ""
        if self.unlabelled:
            return (
                f"needs a true label for every row, and {self.unlabelled:,} have none; for the "
                "labelled rows alone, which may not be like the rest, ask acc.labelled"
            )
        if self._unscored:
            after_relabel = _AFTER_RELABEL if tracking.task == "multiclass" else ""
            return (
                f"needs a score for every row, and {self._unscored:,} were counted without one; "
                f"pass the scores as y_score{after_relabel}"
            )
        # One wrong row can lower a calibration error, and cannot be worst for every class's curve.
        has_no_worst = option in ("calibration", "probabilities") or (
            option == "curves" and tracking.task == "multiclass"
        )
        if has_no_worst and self._has_nan:
            return (
                "has no worst case for the rows with NaN scores, which nan_rows counts; use "
                "log_loss, or leave those rows out with mask="
            )
        return ""

    def require(self, option: str, what: str) -> None:
        """Raise an error about `what` unless the option was tracked for every row."""
        reason = self.lacks(option)
        if reason:
            raise InputError(f"{what} {reason}")

    def entries(self, option: str) -> Entries:
        """Return the table of the optional tally that `option` turns on."""
        tally = self.tracking.by_option[option]
        table = self._table(tally)
        sums = tally.sums(table) if isinstance(tally, FixedPointSums) else None
        return Entries.of(self.counts, table, sums)

    @property
    def exact(self) -> bool:
        """Whether the sketch still holds every distinct score."""
        sketches = [tally for tally in self.tracking.tallies if isinstance(tally, Sketch)]
        return all(sketch.is_exact(self._table(sketch)) for sketch in sketches)

    def steps(self, ids: Array | None) -> CurveSteps:
        """Return the steps of one label's curve, or of several labels pooled. None means all."""
        table = self._pooled(ids)
        scores = self._sketch.scores_of(table.keys[:, -1])
        return CurveSteps.of(scores, table.values, self.tracking.lower_is_positive)

    def steps_by_key(self, ids: Array | None) -> Array:
        """Return the positives and the negatives by key and step. The keys share their steps.

        This is for the jackknife's coarse sketches, in which all the scores of a bin are tied.
        """
        table = self._of_labels(self._sketch, None if len(self._sketch.columns) == 1 else ids)
        scores, steps = np.unique(-table.keys[:, -1], return_inverse=True)
        shape = len(self.counts.keys[0]), len(scores)
        places = np.ravel_multi_index((table.keys[:, 0], steps), shape)
        return sum_by(places, table.values.T[[1, 0]], shape[0] * shape[1]).reshape(2, *shape)

    def pooled_sketch(self, ids: Array | None) -> tuple[Array, Array]:
        """Return the scores and the values of the chosen labels' one sketch. None means all."""
        table = self._pooled(ids)
        return self._sketch.scores_of(table.keys[:, -1]), table.values

    def areas(
        self,
        area: Callable[..., Array],
        ids: Array | None,
        pooled: bool,
        reads_scores: bool = False,
    ) -> Array:
        """Return an Area's estimate and bounds by group and label. `pooled` labels are one.

        An area that `reads_scores` is also given the score of each entry, as `scores=`.
        """
        table = self._pooled(ids) if pooled else self._of_labels(self._sketch, ids)
        if isinstance(area, SweptMetric) and self._has_nan:
            area = partial(area, nan=self._nan_scores(table))
        if reads_scores:
            area = partial(area, scores=self._sketch.scores_of(table.keys[:, -1]))
        if table.keys.shape[1] == 1:  # There is only one sketch.
            return area(table.values, np.array([0, len(table)])).T
        starts = sketch_starts(table)
        # After the sketches comes an empty one, for the labels that have none.
        areas = area(table.values, np.append(starts, starts[-1])).T
        firsts = table[starts[:-1]]
        firsts.keys[:, -1] = 0
        ends = Entries.of(self.counts, firsts, areas[:, :-1])
        missing = areas[0, -1]
        if pooled:
            return ends.dense(1, missing)
        return ends.dense(len(self.counts.labels), missing)[..., self._columns_of(ids)]

    def loss(self, ids: Array | None, squared: bool) -> Any:
        """Return the Brier score if `squared`, and otherwise the log loss."""
        table = self.calibration_table(ids)
        sums = Entries.of(self.counts, table, Calibration.sums(table)).sum()
        return ratio(sums[_SQUARED_ERROR if squared else _LOG_LOSS], sums[0])

    def top_k_accuracy(self, k: float) -> Any:
        ranks = self.entries("top_k")
        return ranks.mean(ranks.keys[:, 0] < k)

    def found_at(self, k: float, of_true: bool, undefined: float) -> Any:
        """Return the mean of each row's hits in its top k, out of its true labels or out of k."""
        rows = self.entries("top_k")
        ks, true, hits = rows.keys.T
        shares = ratio(hits, true if of_true else k, undefined)
        return rows.mean(np.where(ks == k, shares, np.nan))

    def ranking(self, name: str, k: float | None) -> Any:
        """Return the mean over rows of one of the ranking tally's measures."""
        ranking = self.tracking.ranking
        assert ranking is not None
        terms = self.entries("ranking")
        rows, sums = terms.sum(terms.keys[:, 0] == ranking.term_of(name, k))
        return ratio(sums, rows)

    def nan_rows(self) -> Any:
        """Return how many rows had a NaN score."""
        return self.entries("nan").sum()

    def sound_points(self, steps: CurveSteps) -> range:
        """Return the numbers of steps that a threshold may reach, with NaN scores still wrong.

        Those rows are kept at the two ends of the scale, where a threshold could make them right.
        """
        first = 0
        last = len(steps.thresholds)
        if last and self._has_nan:
            least, most = sorted(steps.sign * limit for limit in limits_of(self.tracking.scale))
            if steps.sign * steps.thresholds[0] >= most and steps.negatives[0]:
                first += 1
            if steps.sign * steps.thresholds[-1] <= least and steps.positives[-1]:
                last -= 1
        return range(first, last + 1)

    def _nan_scores(self, table: Table) -> NanScores:
        """Return what `sound_points` finds, for each sketch in a table and then an empty one."""
        starts = sketch_starts(table)
        bottoms = table[starts[:-1]]
        tops = table[starts[1:] - 1]
        models = [self.counts] if self.rival_counts is None else [self.counts, self.rival_counts]
        present = np.zeros(len(tops), bool)
        for counts in models:
            nan_rows = counts[NAN_ROWS.name]
            if counts.keys:
                present |= np.isin(tops.keys[:, 0], nan_rows.keys[:, 0])
            else:
                present |= len(nan_rows) > 0
        sign = -1 if self.tracking.lower_is_positive else 1
        least, most = sorted(sign * limit for limit in limits_of(self.tracking.scale))
        is_most = sign * self._sketch.scores_of(tops.keys[:, -1]) >= most
        is_least = sign * self._sketch.scores_of(bottoms.keys[:, -1]) <= least
        on_top = is_most & (tops.values[:, 0] > 0)
        at_bottom = is_least & (bottoms.values[:, 1] > 0)
        masks = present, present & on_top, present & at_bottom
        return NanScores(*(np.append(mask, False) for mask in masks))

    @property
    def _has_nan(self) -> bool:
        """Whether this model, or one that it is compared with, had a NaN score."""
        if not self.tracking.counts_nan:
            return False
        models = [self.counts] if self.rival_counts is None else [self.counts, self.rival_counts]
        return any(len(counts[NAN_ROWS.name]) for counts in models)

    @cached
    def _unscored(self) -> int:
        """Return how many rows were counted without a score."""
        rows = self._table(ROWS)
        return int(rows.values[rows.keys[:, -1] == 0].sum())

    @property
    def _sketch(self) -> Sketch:
        assert self.tracking.sketch is not None
        return self.tracking.sketch

    def _pooled(self, ids: Array | None) -> Table:
        """Return one sketch of the chosen labels' cells together. None means all labels."""
        if len(self._sketch.columns) == 1:
            return self._table(self._sketch)
        if ids is not None and len(ids) == 1:
            table = self._of_labels(self._sketch, ids)
            return Table(np.delete(table.keys, -2, axis=1), table.values)
        if ids is None:
            return self._all_pooled
        return self._sketch.pooled(self._of_labels(self._sketch, ids))

    @cached
    def _all_pooled(self) -> Table:
        return self._sketch.pooled(self._of_labels(self._sketch, self._ids))

    @property
    def _ids(self) -> Array | None:
        """Return all the labels' ids, or None if each label's column is its id."""
        return None if self._columns is None else np.arange(len(self._columns))

    def calibration_table(self, ids: Array | None) -> Table:
        """Return the sums by bin of probability of the chosen labels. None means all."""
        assert self.tracking.calibration is not None
        if ids is not None and len(self.tracking.calibration.columns) == 1:
            raise InputError("only Multilabel keeps this metric for each label")
        return self._of_labels(self.tracking.calibration, ids)

    def _table(self, tally: Tally | None) -> Table:
        assert tally is not None
        return self.counts[tally.name]

    def _of_labels(self, tally: Tally, ids: Array | None) -> Table:
        """Return the part of a tally's table that is about the chosen labels."""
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
