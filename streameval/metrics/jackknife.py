"""An interval for any metric, from how it moves when each bucket of clusters is left out."""

from __future__ import annotations

from collections.abc import Mapping
from math import exp, inf, sqrt
from statistics import NormalDist
from typing import Any

import numpy as np

from streameval.counts.tally import HASH_BUCKETS
from streameval.errors import ApproximationWarning
from streameval.inputs.values import Array
from streameval.metrics.distributions import clopper_pearson, student
from streameval.metrics.doubt import Doubt
from streameval.metrics.evidence import Evidence
from streameval.metrics.queries import Query
from streameval.metrics.sampler import USUAL, Interval, Sampler

FEW_DEGREES = 20

_MOST_ROWS = 1e12
"""Past so many, the gamma function has too few digits."""


class Jackknifed(Doubt):
    def __init__(self, whole: Doubt, without_each: Doubt, has_clusters: bool) -> None:
        self._whole, self._without_each, self._has_clusters = whole, without_each, has_clusters
        self.evidence = whole.evidence
        self._doubtful: list[str] = []

    @property
    def whole(self) -> Doubt:
        return self._whole

    @property
    def note(self) -> str:
        names, unit = self._doubtful, "clusters" if self._has_clusters else self.unit
        some = ", ".join(names[:5]) + f" and {len(names) - 5:,} more" * (len(names) > 5)
        few = f" A few of them decide these, which may be too narrow: {some}." * bool(names)
        return f"Intervals are 95%, by the jackknife, and take {unit} as independent.{few}"

    def estimate(self, query: Query) -> Any:
        return self.whole.estimate(query)

    def refusal(self, query: Query) -> str:
        return ""

    def for_report(self, queries: Mapping[str, Query]) -> dict[str, tuple[float, float]]:
        """The doubtful ones get a note, and not a warning each."""
        found = {name: self._with_degrees(query, USUAL) for name, query in queries.items()}
        self._doubtful = [name for name, (_, degrees) in found.items() if degrees < FEW_DEGREES]
        return {name: interval[1:] for name, (interval, _) in found.items()}

    def _around(self, estimate: float, query: Query, sampler: Sampler) -> Interval:
        interval, degrees = self._with_degrees(query, sampler)
        if degrees < FEW_DEGREES:
            ApproximationWarning.issue(
                f"a few clusters decide the interval of {query.name}, so it may miss more often "
                "than its level says"
            )
        return interval

    def _with_degrees(self, query: Query, sampler: Sampler) -> tuple[Interval, float]:
        if np.isnan(estimate := float(self.estimate(query))):
            return Interval(estimate, estimate, estimate), inf
        variance, degrees = spread(values := self._without_each.estimate(query))
        least, most = query.metric.limits(self.evidence)
        if self.whole.is_difference(query):
            least, most = least - most, most - least
        low, high = least, most
        if not variance:
            low, high = self._with_no_spread(
                estimate, query, len(values), (least, most), sampler.level
            )
        elif variance < inf:
            low, high = self._ends(estimate, variance, degrees, (least, most), sampler.level)
        if query.metric.needs == "curves":  # Moved out by what the sketch leaves unsure.
            ends = (float(self.estimate(query._replace(end=end))) for end in ("low", "high"))
            low, high = (own + end - estimate for own, end in zip((low, high), ends, strict=True))
        if not self.whole.refusal(query):
            _, alone_low, alone_high = self.whole.interval(query, sampler)
            low, high = min(low, alone_low), max(high, alone_high)
        return Interval(
            estimate, min(max(low, least), estimate), max(min(high, most), estimate)
        ), degrees

    def _with_no_spread(
        self, estimate: float, query: Query, buckets: int, limits: tuple[float, float], level: float
    ) -> tuple[float, float]:
        """As where no error was seen. Then only the rows behind a metric say anything."""
        rows = _rows_behind(query, self.evidence)
        if self._has_clusters and buckets < HASH_BUCKETS:  # So there are about as many clusters.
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
        t = student(degrees, level)
        if limits == (0, 1):
            share = min(max(estimate, 0), 1)
            rows = share * (1 - share) / variance
            rows = min(rows, _MOST_ROWS) * (NormalDist().inv_cdf((1 + level) / 2) / t) ** 2
            return clopper_pearson(share * rows, rows, level)
        margin = t * sqrt(variance)
        if limits == (0, inf) and estimate > 0:
            factor = exp(min(margin / estimate, 700))
            return estimate / factor, estimate * factor
        return estimate - margin, estimate + margin


def _rows_behind(query: Query, evidence: Evidence) -> float:
    """Of a label's metric, its own rows; and of a macro average, those of the rarest label."""
    if not query.metric.averages or query.average == "samples":
        return min(evidence.counts.rows, _MOST_ROWS)
    ids = query.ids(evidence)
    if ids is None:
        ids = np.array([evidence.positive]) if query.average == "binary" else evidence.averaged_ids
    outcomes = evidence.outcomes_of(ids)
    sizes = outcomes.support
    if query.metric.needs_negatives or query.metric.name == "roc_auc":
        sizes = np.minimum(sizes, outcomes.tn + outcomes.fp)
    is_pooled = query.average in ("micro", "weighted") or not sizes.any()
    weight = sizes.sum() if is_pooled else sizes[sizes > 0].min()
    return float(min(weight / evidence.total, 1) * min(evidence.counts.rows, _MOST_ROWS))


def spread(values: Array) -> tuple[float, float]:
    """The variance, and its degrees of freedom, from a metric without each bucket.

    It is infinite where one bucket holds all that the metric needs.
    """
    buckets = len(values)
    if buckets < 2 or not np.isfinite(values).all():
        return inf, 0
    squares = (values - values.mean()) ** 2
    if (total := squares.sum()) <= 1e-28 * (values @ values):
        return 0.0, buckets - 1
    unevenness = ((squares / total) ** 2).sum() - 1 / buckets
    degrees = min(max(2 / max(unevenness, 1e-9), 1), buckets - 1)
    return float(total * (buckets - 1) / buckets), float(degrees)
