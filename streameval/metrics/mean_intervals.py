"""The confidence interval of a mean. docs/reference/intervals.md has the method."""

from __future__ import annotations

from math import hypot, inf, sqrt
from typing import Any

from streameval.metrics.distributions import clopper_pearson, student
from streameval.metrics.interval_method import NO_SQUARES, IntervalMethod
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.queries import Query
from streameval.metrics.sampler import Interval, Sampler

_FEWEST_ROWS = 1.5
"""With fewer effective rows, nothing is known about the spread."""
_MOST_ROWS = 1e12
"""Past so many rows, the gamma function has too few digits."""
_MOST_DEGREES = 1e6
"""Past this, Student's t no longer changes in its first five digits."""


class MeanIntervals(IntervalMethod):
    """The interval of a weighted mean, which takes its rows as independent."""

    def __init__(self, inputs: MetricInputs) -> None:
        self.inputs = inputs

    def estimate(self, query: Query) -> Any:
        return query(self.inputs)

    @property
    def lacks_squares(self) -> bool:
        return self.inputs.means.is_decayed

    def refusal(self, query: Query) -> str:
        if query.metric.needs == "nan":
            return "it is a count of rows"
        return NO_SQUARES if self.lacks_squares else ""

    def _interval_around(self, estimate: float, query: Query, sampler: Sampler) -> Interval:
        spread = self.inputs.means.spread()
        rows = min(spread.effective_rows, _MOST_ROWS)
        if spread.is_share and 0 <= estimate <= 1:
            if spread.error**2 > 0 and 0 < estimate < 1:  # Heavy rows may be the rare ones.
                rows = min(rows, estimate * (1 - estimate) / spread.error**2)
            return Interval(estimate, *clopper_pearson(estimate * rows, rows, sampler.level))
        if rows < _FEWEST_ROWS:
            return Interval(estimate, -inf, inf)
        if not spread.error:
            # So large a share of rows could differ, and yet not have been met.
            margin = abs(estimate) * clopper_pearson(0, rows, sampler.level)[1]
            return Interval(estimate, estimate - margin, estimate + margin)

        t = student(min(rows - 1, _MOST_DEGREES), sampler.level)
        error = spread.error * sqrt(rows / (rows - 1))
        # A sample that missed a long tail has too small a spread as well. So on that side the
        # variance grows with the distance from the estimate, as in Wilson's interval.
        shift = t * t * abs(spread.skewness) / 2
        long_side = error * (shift + hypot(shift, t))
        short_side = error * t
        if spread.skewness < 0:
            return Interval(estimate, estimate - long_side, estimate + short_side)
        return Interval(estimate, estimate - short_side, estimate + long_side)
