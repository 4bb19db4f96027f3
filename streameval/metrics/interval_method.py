"""The interface of interval methods: of one model, of two, or the jackknife of either."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from streameval.errors import InputError
from streameval.metrics.gini import interval_from_auc
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.queries import Query
from streameval.metrics.sampler import DEFAULT_SAMPLER, Interval, Sampler
from streameval.metrics.table import METRICS

REMEDY = "for an interval on any metric, use se.Jackknife"
NO_SQUARES = (
    "these counts are weighted or decayed, and lack the sums of squared weights that give their "
    "effective sample size, as in a state saved by release 1.0; count the rows again"
)


class IntervalMethod(ABC):
    """A way to give estimates and confidence intervals from some counts."""

    inputs: MetricInputs
    """The inputs that metrics' names are parsed against."""

    def is_difference(self, query: Query) -> bool:
        """Return whether the query's value is one model's less another's."""
        return False

    @property
    def whole(self) -> IntervalMethod:
        """Return the method for the same rows that takes them as independent."""
        return self

    @property
    def unit(self) -> str:
        """Return the plural noun for what is taken as independent."""
        return "sentences" if self.inputs.task == "spans" else "rows"

    @property
    def note(self) -> str:
        """Return a report's note on the intervals that `for_report` has given."""
        return (
            f"Intervals are 95% confidence intervals, and assume that {self.unit} are independent."
        )

    @abstractmethod
    def estimate(self, query: Query) -> Any:
        """Return the query's value, with a leading axis if the counts have a key."""

    @abstractmethod
    def refusal(self, query: Query) -> str:
        """Return why no honest interval can be given, or "" if one can."""

    @abstractmethod
    def _interval_around(self, estimate: float, query: Query, sampler: Sampler) -> Interval:
        """Return the interval around a defined estimate, for a query that is not refused."""

    @property
    def lacks_squares(self) -> bool:
        """Whether the counts are weighted but lack the sums of squared weights."""
        return False

    def interval(self, query: Query, sampler: Sampler) -> Interval:
        """Return the query's estimate and interval. Raise if it can have no interval."""
        if sampler.method and query.metric.name not in ("roc_auc", "gini"):
            raise InputError(f'method="{sampler.method}" applies to ROC AUC, not to {query.name}')
        estimate = float(self.estimate(query))
        reason = self.refusal(query)
        if reason:
            raise InputError(f"{query.name} has no interval here: {reason}; {REMEDY}")
        if np.isnan(estimate):
            return Interval(estimate, estimate, estimate)
        if query.metric is METRICS["gini"]:
            auc = self.interval(query._replace(metric=METRICS["roc_auc"]), sampler)
            return interval_from_auc(estimate, auc, self.whole.is_difference(query))
        return self._interval_around(estimate, query, sampler)

    def for_report(self, queries: Mapping[str, Query]) -> dict[str, tuple[float, float]]:
        """Return the ends of the 95% interval of each query that has one, by name."""
        if self.lacks_squares:
            raise InputError(f"there are no intervals here: {NO_SQUARES}; {REMEDY}")
        return {
            name: self.interval(query, DEFAULT_SAMPLER)[1:]
            for name, query in queries.items()
            if not self.refusal(query)
        }
