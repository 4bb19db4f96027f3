"""The Gini coefficient, which is ROC AUC rescaled so that guessing gives 0."""

from __future__ import annotations

from typing import Any

from streameval.metrics import formulas
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.queries import Query
from streameval.metrics.sampler import Interval


def gini(inputs: MetricInputs, query: Query) -> Any:
    return 2 * formulas.roc_auc(inputs, query) - 1


def interval_from_auc(estimate: float, auc: Interval, is_difference: bool) -> Interval:
    """Return the interval around a Gini coefficient, or a difference of two, from ROC AUC's."""
    shift = 0 if is_difference else 1
    low = min(2 * auc.low - shift, estimate)
    high = max(2 * auc.high - shift, estimate)
    return Interval(estimate, low, high)
