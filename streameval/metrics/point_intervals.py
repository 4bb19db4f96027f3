"""Intervals of operating points: of one curve, of an average over labels, and of a difference.

docs/reference/intervals.md has the method, and the coverage that its constants give.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import inf, log, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio, sum_by
from streameval.metrics.binary_rates import RATES
from streameval.metrics.curves import CurveSteps
from streameval.metrics.distributions import student, variance_and_degrees
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.operating_points import AtTop, BestAt, EqualErrorRate, KolmogorovSmirnov
from streameval.metrics.point_bands import Band, End, Target, cells_along
from streameval.metrics.queries import Query
from streameval.metrics.sampler import Interval
from streameval.metrics.sweeps import SweptMetric, outcomes_of
from streameval.state.tables.table import Table

_MOST_CORRELATION = 0.5
"""Up to this, one model's margin cannot cancel the other's where a point jumps to another step."""
_SHARE_OF_BIAS = 0.5
"""This share of a label's margin may be bias, which averaging over labels does not shrink.

Where the point is the best among thresholds, all of the margin may be.
"""


class Found(NamedTuple):
    """A point's interval, with what it takes to combine it with another on the same rows."""

    interval: Interval
    errors: Array
    """How independent parts of the data move the point. It has length 1, or is all zeros."""
    degrees: float = inf


def of_one_model(query: Query, inputs: MetricInputs, level: float) -> Interval:
    """Return the interval of one label's point, for independent rows with no weights."""
    curve = _Curve(query, inputs, query.ids(inputs))
    return curve.interval(curve.band(np.ones(2)), level)[0]


def of_two_models(
    query: Query, models: Sequence[MetricInputs], joint: Table, level: float
) -> list[Found]:
    """Return each binary model's interval, with its errors by entry of their joint sketch."""
    rows = joint.values[:, 0]
    is_negative = joint.keys[:, -1] == 0
    found = []
    for inputs, bins in zip(models, joint.keys[:, -3:-1].T, strict=True):
        curve = _Curve(query, inputs, query.ids(inputs))
        band = curve.band(np.ones(2))
        interval, ends = curve.interval(band, level)
        distinct, steps = np.unique(-bins, return_inverse=True)
        by_class = np.stack([rows * ~is_negative, rows * is_negative])
        cells = cells_along(*sum_by(steps, by_class, len(distinct)))
        errors = np.zeros(len(rows))
        for sign, end in zip((-1, 1), ends, strict=True):
            for cut in _cuts_beside(end, cells):
                influence = band.influence(cells[:, cut], end.angle)
                errors += sign * influence[is_negative + 2 * (steps >= cut)]
        centred = errors - np.average(errors, weights=rows)
        found.append(Found(interval, _normalised(centred * np.sqrt(rows))))
    return found


class Buckets:
    """One model's rows in the jackknife's buckets."""

    def __init__(
        self,
        inputs: MetricInputs,
        squared: MetricInputs | None,
        without_each: MetricInputs,
        has_clusters: bool,
    ) -> None:
        """`squared` has each weight replaced by its square, if those were kept."""
        self._inputs = inputs
        self._squared = squared
        self._without_each = without_each
        self._is_independent = not (has_clusters or inputs.counts.weighted)

    def found(self, query: Query, level: float) -> Found:
        """Return the interval of a point whose value is defined."""
        ids = query.ids(self._inputs)
        if query.average in ("macro", "weighted"):
            return self._of_average(query, level)
        return self._of_curve(_Curve(query, self._inputs, ids), level)

    def _of_curve(self, curve: _Curve, level: float) -> Found:
        """Return the interval for as many independent rows as would vary as the buckets do."""
        weights = self._typical_weights(curve.ids)
        band = curve.band(weights)
        interval, ends = curve.interval(band, level)
        left_out = cells_along(*self._without_each.scores.steps_by_key(curve.ids))
        buckets = left_out.shape[1]
        if buckets < 2:
            return Found(_within(interval.estimate, -inf, inf, curve.limits), np.zeros(buckets), 0)
        cells = left_out.sum(axis=1) / (buckets - 1)

        errors = np.zeros(buckets)
        design_effect = 1.0
        fewest_degrees = inf
        z = NormalDist().inv_cdf((1 + level) / 2)
        for sign, end in zip((-1, 1), ends, strict=True):
            for cut in _cuts_beside(end, cells):
                values = band.influence(cells[:, cut], end.angle) @ left_out[:, :, cut]
                errors += sign * (values - values.mean())
                variance, degrees = variance_and_degrees(values)
                effect = variance * (student(degrees, level) / z) ** 2
                if effect > design_effect:
                    design_effect = effect
                    fewest_degrees = degrees
        if self._is_independent and curve.is_of_one_label:
            return Found(interval, _normalised(errors))
        wider = curve.interval(curve.band(weights * design_effect), level)[0]
        both = Interval(
            wider.estimate, min(wider.low, interval.low), max(wider.high, interval.high)
        )
        return Found(both, _normalised(errors), min(fewest_degrees, buckets - 1))

    def _of_average(self, query: Query, level: float) -> Found:
        """Return the interval of an average, in which the labels' errors may partly cancel."""
        inputs = self._inputs
        assert query.metric.point is not None
        ids = query.ids(inputs)
        estimate = float(query(inputs))
        values = inputs.area(query.metric.point, None, ids)[0]
        shares = inputs.shares_of_labels(values, query.average, ids)
        labels = (np.arange(len(values)) if ids is None else ids)[shares > 0]
        shares = shares[shares > 0] / shares.sum()
        by_label = [
            self._of_curve(_Curve(query, inputs, label), level) for label in labels[:, None]
        ]
        values, lows, highs = np.array([each.interval for each in by_label]).T
        errors = np.array([each.errors for each in by_label])

        from_shares = 0.0
        if query.average == "weighted":
            supports = self._without_each.outcomes.support[:, labels]
            variance, degrees = variance_and_degrees(ratio(supports @ values, supports.sum(axis=1)))
            from_shares = student(degrees, level) * sqrt(variance) if degrees else inf

        bias = _SHARE_OF_BIAS if isinstance(query.metric.point, AtTop | EqualErrorRate) else 1.0

        def margin(margins: Array) -> float:
            parts = shares * margins
            noise = max(np.linalg.norm(parts @ errors), np.linalg.norm(parts))
            of_labels = bias * parts.sum() + (1 - bias) * noise
            return float(np.hypot(of_labels, from_shares))

        with np.errstate(invalid="ignore"):  # A likelihood ratio may be infinite.
            low = estimate - margin(values - lows)
            high = estimate + margin(highs - values)
            overall = _normalised((shares * (highs - lows)) @ errors)
        interval = _within(estimate, low, high, query.metric.limits(inputs))
        return Found(interval, overall, float(np.median([each.degrees for each in by_label])))

    def _typical_weights(self, ids: Array | None) -> Array:
        """Return the weight of an independent positive row, and of a negative one."""
        inputs = self._inputs
        mean = float(inputs.total) / inputs.counts.rows
        if self._squared is None:
            return np.full(2, mean)
        if inputs.task == "binary":
            ids = np.array([inputs.positive])

        def by_class(inputs: MetricInputs) -> Array:
            outcomes = (inputs.outcomes if ids is None else inputs.outcomes_of(ids)).pooled()
            return np.array([outcomes.support, outcomes.fp + outcomes.tn])

        weights = ratio(by_class(self._squared), by_class(inputs), 0.0)
        return np.where(weights > 0, weights, mean)


def difference(first: Found, second: Found, limits: tuple[float, float]) -> Interval:
    """Return the interval of `first` less `second`, by Zou and Donner's method (MOVER)."""
    correlation = min(float(first.errors @ second.errors), _MOST_CORRELATION)

    def margin(one: float, other: float) -> float:
        return sqrt(one**2 + other**2 - 2 * correlation * one * other)

    a = first.interval
    b = second.interval
    estimate = a.estimate - b.estimate
    low = estimate - margin(a.estimate - a.low, b.high - b.estimate)
    high = estimate + margin(a.high - a.estimate, b.estimate - b.low)
    width = limits[1] - limits[0]
    return _within(estimate, low, high, (-width, width))


class _Curve:
    """A point on the curve of one label, or of several labels pooled."""

    def __init__(self, query: Query, inputs: MetricInputs, ids: Array | None) -> None:
        point = query.metric.point
        assert point is not None
        self.ids = ids
        self.is_of_one_label = query.average != "micro"
        self.limits = query.metric.limits(inputs)
        self._is_ks = isinstance(point, KolmogorovSmirnov)
        self._sign = 1 if query.metric.higher_is_better else -1
        self._bounds = inputs.area(point, "micro", ids).tolist()
        self._steps = inputs.steps(ids)
        self._sound = inputs.scores.sound_points(self._steps)
        self._target = _target(point, self._steps, self._bounds[0])

    def band(self, weights: Array) -> Band:
        return Band(self._target, self._steps, self._sound, weights)

    def interval(self, band: Band, level: float) -> tuple[Interval, tuple[End, End]]:
        """Return the interval, widened by what the sketch leaves uncertain, and the band's ends."""
        estimate, least, most = self._bounds
        ends = band.ends(level)
        low, high = sorted(self._sign * end.merit for end in ends)
        if self._is_ks and estimate <= _gap_by_chance(*band.class_sizes, level):
            low = 0.0
        if least < estimate:
            low = min(low, estimate) - (estimate - least)
        if most > estimate:
            high = max(high, estimate) + (most - estimate)
        return _within(estimate, low, high, self.limits), ends


def _target(point: SweptMetric, steps: CurveSteps, estimate: float) -> Target:
    """Return a point's goal and condition as functions of cells."""
    recall = _of_cells(RATES["recall"])
    fpr = _of_cells(RATES["fpr"])
    if isinstance(point, EqualErrorRate):
        return Target(lambda cells: -fpr(cells), lambda cells: fpr(cells) + recall(cells) - 1, True)
    if isinstance(point, KolmogorovSmirnov):
        gaps = steps.tp / steps.tp[-1] - steps.fp / steps.fp[-1]
        sign = 1 if np.isclose(gaps.max(), estimate) else -1
        return Target(
            lambda cells: sign * (recall(cells) - fpr(cells)), lambda cells: 0 * cells[0], False
        )
    assert isinstance(point, AtTop | BestAt)
    goal = _of_cells(point.goal)

    def merit(cells: Array) -> Array:
        return point.goal.sign * goal(cells)

    if isinstance(point, AtTop):
        selected = _of_cells(RATES["selection_rate"])
        return Target(merit, lambda cells: selected(cells) - point.share, True)
    condition = _of_cells(point.condition)
    return Target(
        merit, lambda cells: point.condition.sign * (condition(cells) - point.level), False
    )


def _of_cells(rate: Callable[..., Array]) -> Callable[[Array], Array]:
    return lambda cells: rate(outcomes_of(cells))


def _gap_by_chance(positives: float, negatives: float, level: float) -> float:
    """Return the critical value of the Kolmogorov-Smirnov test, for one tail of an interval."""
    return sqrt(-log((1 - level) / 4) / 2 * (1 / positives + 1 / negatives))


def _cuts_beside(end: End, cells: Array) -> list[int]:
    """Return the thresholds of a coarser curve that lie on either side of an end's own."""
    if end.merit == -inf:
        return []
    selected = cells[:2].sum(axis=0) / cells[:, 0].sum()
    after = min(max(int(np.searchsorted(selected, end.selected)), 1), len(selected) - 1)
    return [after - 1, after]


def _normalised(errors: Array) -> Array:
    length = np.linalg.norm(errors)
    return errors / length if 0 < length < inf else np.zeros_like(errors)


def _within(estimate: float, low: float, high: float, limits: tuple[float, float]) -> Interval:
    """Return an interval that holds its estimate. An end that is NaN or too far is the limit."""
    low = float(np.fmax(low, limits[0]))
    high = float(np.fmin(high, limits[1]))
    return Interval(estimate, min(low, estimate), max(high, estimate))
