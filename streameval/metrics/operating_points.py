"""Metrics of one point on a curve, such as the best recall at a precision of 0.9, with bounds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ROUNDING, ROUNDING_OF_WEIGHTS
from streameval.metrics.binary_rates import RATES, BinaryRate
from streameval.metrics.outcomes import Outcomes
from streameval.metrics.sweeps import Sweep, SweptMetric, outcomes_of

_RECALL = RATES["recall"]
_FPR = RATES["fpr"]
_FNR = RATES["fnr"]
_SELECTION_RATE = RATES["selection_rate"]


@dataclass(frozen=True)
class BestAt(SweptMetric):
    """The best `goal` among the thresholds at which `condition` is no worse than `level`.

    If there is none, it is the goal's worst value. It is NaN if the data leave either undefined.
    """

    goal: BinaryRate
    condition: BinaryRate
    level: float

    def ends(self, sweep: Sweep) -> tuple[Array, Array, Array]:
        goal = self.goal
        merits = self.merits(sweep)
        # Every point is a true threshold, so the exact value is at least as good as their best.
        reached = hoped = goal.sign * sweep.greatest(merits)
        if len(sweep.mixed_ends):
            hoped = goal.sign * sweep.greatest_with(merits, self._merits_inside(sweep))
        halfway = sweep.halfway()
        is_defined = np.isfinite(goal(halfway)) & np.isfinite(self.condition(halfway))
        reached = np.where(is_defined, reached, np.nan)
        return reached, np.minimum(reached, hoped), np.maximum(reached, hoped)

    def merits(self, sweep: Sweep) -> Array:
        """Return the goal times its sign at each point, or its worst where that may not be used."""
        goal = self.goal
        values = goal(sweep.outcomes)
        values[~np.isfinite(values)] = goal.convention
        conditions = self.condition(sweep.outcomes)
        is_usable = self._is_met(conditions, sweep) & np.isfinite(conditions) & ~np.isnan(values)
        if sweep.nan is not None:
            is_usable[sweep.firsts[sweep.nan.on_top]] = False
            is_usable[sweep.lasts[sweep.nan.at_bottom]] = False
        return goal.sign * np.where(is_usable, values, goal.worst)

    def _merits_inside(self, sweep: Sweep) -> Array:
        """Return a merit that no threshold inside each mixed step can exceed."""
        goal = self.goal
        corner = sweep.corner(positives_first=True)
        start = outcomes_of(sweep.counts[:, sweep.mixed_ends - 1])

        def at_best(rate: BinaryRate) -> Array:
            values = rate(start if rate is _SELECTION_RATE else corner)
            return np.where(np.isnan(values), rate.best, values)

        may_be_met = self._is_met(at_best(self.condition), sweep)
        return goal.sign * np.where(may_be_met, at_best(goal), goal.worst)

    def _is_met(self, conditions: Array, sweep: Sweep) -> Array:
        rounding = ROUNDING_OF_WEIGHTS if sweep.is_weighted else ROUNDING
        # A metric that can be negative is a difference, whose error does not shrink with it.
        slack = rounding * (1 if self.condition.span[0] < 0 else self.level)
        if self.condition.higher_is_better:
            return conditions >= self.level - slack
        return conditions <= self.level + slack


@dataclass(frozen=True)
class AtTop(SweptMetric):
    """The `goal` when the best-scored `share` of the weight is predicted positive.

    The rows that are tied at the cut are each predicted positive in equal part.
    """

    goal: BinaryRate
    share: float

    def ends(self, sweep: Sweep) -> tuple[Array, Array, Array]:
        predicted = sweep.outcomes.predicted
        cut = self.share * predicted[sweep.lasts]
        slack = ROUNDING * cut
        before, after, is_mixed = sweep.crossing(predicted < sweep.by_point(cut - slack))
        positives, negatives = after[:2] - before[:2]
        rows = positives + negatives
        taken = cut - (before[0] + before[1])
        is_whole = taken >= rows - slack
        taken = np.where(is_whole, rows, taken)

        def goal_with(tp: Array, fp: Array) -> Array:
            """Return the goal when so many of the step's positives and negatives are taken."""
            fn = after[2] + (positives - tp)
            tn = after[3] + (negatives - fp)
            return self.goal(Outcomes(before[0] + tp, before[1] + fp, fn, lambda: tn))

        part = taken / rows
        estimate = goal_with(part * positives, part * negatives)
        most_tp = np.minimum(taken, positives)
        most_fp = np.minimum(taken, negatives)
        at_best = goal_with(most_tp, np.minimum(taken - most_tp, negatives))
        at_worst = goal_with(np.minimum(taken - most_fp, positives), most_fp)
        is_known = ~is_mixed | is_whole
        at_best = np.where(is_known, estimate, at_best)
        at_worst = np.where(is_known, estimate, at_worst)
        ends = np.stack([estimate, at_best, at_worst])
        return estimate, ends.min(axis=0), ends.max(axis=0)


@dataclass(frozen=True)
class KolmogorovSmirnov(SweptMetric):
    """The greatest gap between the true and the false positive rate, in either direction."""

    def ends(self, sweep: Sweep) -> tuple[Array, Array, Array]:
        gaps = _gap(sweep.outcomes)
        reversed_gaps = -gaps
        reversed_inside = -_gap(sweep.corner(positives_first=False))
        if sweep.nan is not None:
            # Rows with NaN scores are ranked the wrong way round, which must not count as a gap.
            has_nan = sweep.by_point(sweep.nan.present)
            reversed_gaps[has_nan] = 0
            reversed_inside[has_nan[sweep.mixed_ends]] = 0
        gaps = np.maximum(gaps, reversed_gaps)
        inside = np.maximum(_gap(sweep.corner(positives_first=True)), reversed_inside)
        reached = abs(sweep.greatest(gaps))  # It may be -0.0.
        return reached, reached, np.maximum(reached, sweep.greatest_with(gaps, inside))


@dataclass(frozen=True)
class EqualErrorRate(SweptMetric):
    """The false positive rate where the ROC curve, drawn in straight lines, has as high an FNR."""

    def ends(self, sweep: Sweep) -> tuple[Array, Array, Array]:
        before, after, is_mixed = sweep.crossing(_FPR(sweep.outcomes) < _FNR(sweep.outcomes))
        fpr_before = _FPR(outcomes_of(before))
        fnr_before = _FNR(outcomes_of(before))
        fpr_after = _FPR(outcomes_of(after))
        fnr_after = _FNR(outcomes_of(after))
        lead = fnr_before - fpr_before
        part = lead / (lead + (fpr_after - fnr_after))
        # In any order of the step's rows, the two rates meet where both of their ranges reach.
        low = np.maximum(fpr_before, fnr_after)
        high = np.minimum(fpr_after, fnr_before)
        estimate = np.clip(fpr_before + part * (fpr_after - fpr_before), low, high)
        return estimate, np.where(is_mixed, low, estimate), np.where(is_mixed, high, estimate)


def _gap(outcomes: Outcomes) -> Array:
    return _RECALL(outcomes) - _FPR(outcomes)
