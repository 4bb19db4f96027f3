"""What gives intervals: one model, two on the same rows, or the jackknife of either."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from streameval.errors import InputError
from streameval.metrics.evidence import Evidence
from streameval.metrics.queries import Query
from streameval.metrics.sampler import USUAL, Interval, Sampler
from streameval.metrics.table import METRICS

REMEDY = "for any metric's, use se.Jackknife"
NO_SQUARES = (
    "these counts are weighted or decayed, and lack the sums of squared weights that say how many "
    "rows stand behind them, as in a state saved by release 1.0; count the rows again"
)


class Doubt(ABC):
    evidence: Evidence
    """What names are parsed against."""

    def is_difference(self, query: Query) -> bool:
        """Whether the query's value is one model's less another's."""
        return False

    @property
    def whole(self) -> Doubt:
        """That of the same rows, taken as independent."""
        return self

    @property
    def unit(self) -> str:
        return "sentences" if self.evidence.task == "spans" else "rows"

    @property
    def note(self) -> str:
        """On the intervals that `for_report` has given."""
        return f"Intervals are 95%, and take {self.unit} as independent."

    @abstractmethod
    def estimate(self, query: Query) -> Any:
        """With a leading axis, if the counts have a key."""

    @abstractmethod
    def refusal(self, query: Query) -> str:
        """Why no honest interval can be given, or nothing if one can."""

    @abstractmethod
    def _around(self, estimate: float, query: Query, sampler: Sampler) -> Interval: ...

    @property
    def lacks_squares(self) -> bool:
        return False

    def interval(self, query: Query, sampler: Sampler) -> Interval:
        if sampler.method and query.metric is not METRICS["roc_auc"]:
            raise InputError(f'method="{sampler.method}" applies to ROC AUC, not to {query.name}')
        estimate = float(self.estimate(query))
        if reason := self.refusal(query):
            raise InputError(f"{query.name} has no interval here: {reason}; {REMEDY}")
        if np.isnan(estimate):
            return Interval(estimate, estimate, estimate)
        return self._around(estimate, query, sampler)

    def for_report(self, queries: Mapping[str, Query]) -> dict[str, tuple[float, float]]:
        """95% intervals of those that have one."""
        if self.lacks_squares:
            raise InputError(f"there are no intervals here: {NO_SQUARES}; {REMEDY}")
        return {
            name: self.interval(query, USUAL)[1:]
            for name, query in queries.items()
            if not self.refusal(query)
        }
