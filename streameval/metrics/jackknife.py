"""An interval for any metric, from how it moves when each bucket of clusters is left out."""

from __future__ import annotations

from collections.abc import Mapping
from math import exp, inf, sqrt
from statistics import NormalDist
from typing import Any

import numpy as np

from streameval.errors import ApproximationWarning
from streameval.inputs.values import Array
from streameval.metrics import auc_intervals, point_intervals, rare_classes
from streameval.metrics.distributions import clopper_pearson, student, variance_and_degrees
from streameval.metrics.gini import interval_from_auc
from streameval.metrics.interval_method import IntervalMethod
from streameval.metrics.intervals import IndependentIntervals
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.paired import PairedIntervals, in_order
from streameval.metrics.queries import Query
from streameval.metrics.sampler import DEFAULT_SAMPLER, Interval, Sampler
from streameval.metrics.table import METRICS
from streameval.state.tallies.tally import HASH_BUCKETS
from streameval.words import some_of

FEW_DEGREES = 20
"""With fewer degrees of freedom, a few clusters decide an interval, and the user is told."""

_MOST_ROWS = 1e12
"""Past so many rows, the gamma function has too few digits."""
_LARGEST_EXPONENT = 700
"""`exp` overflows a little above this."""


class JackknifeIntervals(IntervalMethod):
    """Intervals by the delete-a-group jackknife, for one model or for two."""

    def __init__(
        self, whole: IntervalMethod, without_each: IntervalMethod, has_clusters: bool
    ) -> None:
        """`without_each` has a leading axis, along which each bucket in turn is left out."""
        self.inputs = whole.inputs
        self._whole = whole
        self.without_each = without_each
        self.has_clusters = has_clusters
        self._doubtful: list[str] = []

    @property
    def whole(self) -> IntervalMethod:
        return self._whole

    @property
    def note(self) -> str:
        unit = "clusters" if self.has_clusters else self.unit
        note = (
            f"Intervals are 95% jackknife confidence intervals, and assume that {unit} are "
            "independent."
        )
        if self._doubtful:
            names = some_of(self._doubtful)
            note += f" A few {unit} dominate these intervals, which may be too narrow: {names}."
        return note

    def estimate(self, query: Query) -> Any:
        return self.whole.estimate(query)

    def refusal(self, query: Query) -> str:
        return ""

    def for_report(self, queries: Mapping[str, Query]) -> dict[str, tuple[float, float]]:
        """Return the ends of each 95% interval. Doubtful ones go in `note`, and do not warn."""
        ends = {}
        doubtful = []
        for name, query in queries.items():
            interval, degrees = self.interval_and_degrees(query, DEFAULT_SAMPLER)
            ends[name] = (interval.low, interval.high)
            if degrees < FEW_DEGREES:
                doubtful.append(name)
        self._doubtful = doubtful
        return ends

    def _interval_around(self, estimate: float, query: Query, sampler: Sampler) -> Interval:
        interval, degrees = self.interval_and_degrees(query, sampler)
        if degrees < FEW_DEGREES:
            ApproximationWarning.issue(
                f"a few clusters dominate the interval of {query.name}, so it may be too narrow "
                "for its confidence level"
            )
        return interval

    def interval_and_degrees(self, query: Query, sampler: Sampler) -> tuple[Interval, float]:
        """Return the query's interval, and the degrees of freedom that it rests on."""
        estimate = float(self.estimate(query))
        if np.isnan(estimate):
            return Interval(estimate, estimate, estimate), inf
        if query.metric is METRICS["gini"]:
            auc, degrees = self.interval_and_degrees(
                query._replace(metric=METRICS["roc_auc"]), sampler
            )
            return interval_from_auc(estimate, auc, self.whole.is_difference(query)), degrees
        if query.metric.point is not None:
            return self._of_point(query, sampler.level)
        values = self.without_each.estimate(query)
        least, most = query.metric.limits(self.inputs)
        # A mean may be so large or so small that a float cannot hold its square.
        scale = (float(abs(values).max()) or 1.0) if self.inputs.task == "mean" else 1.0
        variance, degrees = variance_and_degrees(values / scale)
        if self.whole.is_difference(query):
            width = most - least
            least = -width
            most = width
        limits = (least, most)

        if not variance:
            low, high = self._with_no_spread(estimate, query, len(values), limits, sampler.level)
        elif variance < inf:
            low, high = self._ends(estimate / scale, variance, degrees, limits, sampler.level)
            low *= scale
            high *= scale
        else:
            low, high = limits
        if query.metric.needs == "curves":  # Widen it by what the sketch leaves uncertain.
            low = low + float(self.estimate(query._replace(end="low"))) - estimate
            high = high + float(self.estimate(query._replace(end="high"))) - estimate
        if rare_classes.can_bias(query, self.inputs):
            plain = Interval(estimate, low, high)
            _, low, high = self._with_rare_classes(plain, query, values, limits)
        if self._is_difference_of_few_errors(query):
            below, above = self._margins_from_each_model(query, sampler)
            low = min(low, estimate - below)
            high = max(high, estimate + above)
        if not self.whole.refusal(query):  # It is never narrower than for independent rows.
            independent = self.whole.interval(query, sampler)
            low = min(low, independent.low)
            high = max(high, independent.high)
        low = min(max(low, least), estimate)
        high = max(min(high, most), estimate)
        return Interval(estimate, low, high), degrees

    def _models(self, query: Query) -> list[tuple[MetricInputs, MetricInputs]]:
        """Return the inputs of all the rows and without each bucket, of the query's models.

        Of two models, the one that is subtracted is last.
        """
        whole = self._whole
        without_each = self.without_each
        if not isinstance(whole, PairedIntervals) or query.model == "a":
            return [(whole.inputs, without_each.inputs)]
        assert isinstance(without_each, PairedIntervals)
        b = (whole.b, without_each.b)
        return [b] if query.model == "b" else list(in_order(query, (whole.a, without_each.a), b))

    def _with_rare_classes(
        self, interval: Interval, query: Query, values: Array, limits: tuple[float, float]
    ) -> Interval:
        """Return a macro average's interval, widened for the bias that rare classes give it."""
        margins = []
        unseen = 0.0
        for inputs, left_out in self._models(query):
            sightings = rare_classes.buckets_by_class(query, inputs, left_out)
            margins.append(rare_classes.undefined_margins(query, inputs, sightings))
            unseen = max(unseen, rare_classes.unseen_share(query, inputs, sightings))
        below, above = margins[0] if len(margins) == 1 else margins[0] + margins[1][::-1]
        bias = (len(values) - 1) * (float(np.nan_to_num(values).mean()) - interval.estimate)
        if rare_classes.matters(bias, sqrt(variance_and_degrees(values)[0])):
            # Quenouille's estimate shows only a part of the bias of a class with a row or two.
            below = max(below, 2 * bias)
            above = max(above, -2 * bias)
        low = float(interval.low - below)
        high = float(interval.high + above)
        return rare_classes.with_unseen(Interval(interval.estimate, low, high), unseen, limits)

    def _is_difference_of_few_errors(self, query: Query) -> bool:
        """Return whether it is a difference in one curve's ROC AUC, with few errors in either."""
        if query.metric.name != "roc_auc" or not self.whole.is_difference(query):
            return False
        if query.average in ("macro", "weighted"):
            return False
        rows = _rows_behind(query, self.inputs)
        areas = (float(self.estimate(query._replace(model=side))) for side in "ab")
        return any(auc_intervals.has_few_errors(area, rows) for area in areas)

    def _margins_from_each_model(self, query: Query, sampler: Sampler) -> tuple[float, float]:
        """Return a difference's margins below and above, by Zou and Donner's method (MOVER).

        Each model's own interval allows for larger errors than the sample has.
        """
        sides = in_order(query, query._replace(model="a"), query._replace(model="b"))
        first, second = (self.interval_and_degrees(side, sampler)[0] for side in sides)
        values = [self.without_each.estimate(side) for side in sides]
        has_spread = all(0 < variance_and_degrees(each)[0] < inf for each in values)
        correlation = float(np.corrcoef(values)[0, 1]) if has_spread else 0.0

        def margin(one: float, other: float) -> float:
            return sqrt(max(one**2 + other**2 - 2 * correlation * one * other, 0))

        below = margin(first.estimate - first.low, second.high - second.estimate)
        above = margin(first.high - first.estimate, second.estimate - second.low)
        return below, above

    def _of_point(self, query: Query, level: float) -> tuple[Interval, float]:
        """Return an operating point's interval. Leaving buckets out moves it only in jumps."""

        def found(inputs: MetricInputs, left_out: MetricInputs) -> point_intervals.Found:
            plain = IndependentIntervals(inputs)
            squared = None if plain.lacks_squares else plain.squared
            buckets = point_intervals.Buckets(inputs, squared, left_out, self.has_clusters)
            return buckets.found(query, level)

        first, *others = (found(*model) for model in self._models(query))
        if not others:
            return first.interval, first.degrees
        interval = point_intervals.difference(first, others[0], query.metric.limits(self.inputs))
        return interval, min(first.degrees, others[0].degrees)

    def _with_no_spread(
        self, estimate: float, query: Query, buckets: int, limits: tuple[float, float], level: float
    ) -> tuple[float, float]:
        """Return the ends where the buckets all agree, as when no error was seen.

        Then only the number of rows behind the metric says how sure it is.
        """
        rows = _rows_behind(query, self.inputs)
        if self.has_clusters and buckets < HASH_BUCKETS:  # So there are about as many clusters.
            rows = min(rows, buckets)
        if limits == (0, 1):
            share = min(max(estimate, 0), 1)
            return clopper_pearson(share * rows, rows, level)
        reach = limits[1] - limits[0] if limits[1] < inf else abs(estimate)
        margin = reach * clopper_pearson(0, rows, level)[1]
        return estimate - margin, estimate + margin

    def _ends(
        self,
        estimate: float,
        variance: float,
        degrees: float,
        limits: tuple[float, float],
        level: float,
    ) -> tuple[float, float]:
        """Return the ends of a t interval, in a form that suits the metric's limits."""
        t = student(degrees, level)
        if limits == (0, 1):
            share = min(max(estimate, 0), 1)
            rows = share * (1 - share) / variance
            rows = min(rows, _MOST_ROWS) * (NormalDist().inv_cdf((1 + level) / 2) / t) ** 2
            return clopper_pearson(share * rows, rows, level)
        margin = t * sqrt(variance)
        if limits == (0, inf) and estimate > 0:
            factor = exp(min(margin / estimate, _LARGEST_EXPONENT))
            return estimate / factor, estimate * factor
        return estimate - margin, estimate + margin


def _rows_behind(query: Query, inputs: MetricInputs) -> float:
    """Return how many rows a value rests on: a label's own, or for macro the rarest label's."""
    if not query.metric.averages or query.average == "samples":
        return min(inputs.counts.rows, _MOST_ROWS)
    ids = query.ids(inputs)
    if ids is None:
        ids = np.array([inputs.positive]) if query.average == "binary" else inputs.averaged_ids
    outcomes = inputs.outcomes_of(ids)
    sizes = outcomes.support
    if query.metric.needs_negatives or query.metric.name == "roc_auc":
        sizes = np.minimum(sizes, outcomes.tn + outcomes.fp)
    is_pooled = query.average in ("micro", "weighted") or not sizes.any()
    weight = sizes.sum() if is_pooled else sizes[sizes > 0].min()
    return float(min(weight / inputs.total, 1) * min(inputs.counts.rows, _MOST_ROWS))
