"""How far classes that a sample has barely seen, or has missed, can move a macro average.

docs/reference/intervals.md has the method, and the coverage that it gives.
"""

from __future__ import annotations

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.queries import Query
from streameval.metrics.sampler import Interval
from streameval.metrics.table import METRICS

_ROUNDING = 1e-9

_HARMLESS_BIAS = 0.2
"""A bias of so many standard errors costs a 95% interval half a point of coverage."""

_UNSEEN_PER_SINGLETON = 3
"""Chao's estimate is only a lower bound. If the classes' sizes have a Gamma distribution of shape
1/3, which is a very long tail, about this many are missed for each one that is seen once."""


def is_mean_over_classes(query: Query) -> bool:
    """Return whether every class counts the same in the query, however few rows it has."""
    return query.average == "macro" or _is_balanced_accuracy(query)


def can_bias(query: Query, inputs: MetricInputs) -> bool:
    """Return whether the query is a count metric's mean over more than two classes."""
    if query.metric.needs or not is_mean_over_classes(query):
        return False
    return len(inputs.averaged_ids if query.labels is None else query.labels) > 2


def matters(bias: float, standard_error: float) -> bool:
    """Return whether a bias is large enough to lower an interval's coverage."""
    return bool(abs(bias) > _HARMLESS_BIAS * standard_error)


def rows_by_class(query: Query, inputs: MetricInputs, squared: MetricInputs) -> Array:
    """Return the effective number of the rows that bring each class into the average."""
    return np.asarray(ratio(_weights(query, inputs) ** 2, _weights(query, squared), 0.0))


def buckets_by_class(query: Query, inputs: MetricInputs, without_each: MetricInputs) -> Array:
    """Return how many of a jackknife's buckets bring each class into the average."""
    is_in_bucket = _weights(query, without_each) < _weights(query, inputs) * (1 - _ROUNDING)
    return np.asarray(is_in_bucket.sum(axis=0))


def unseen_share(query: Query, inputs: MetricInputs, sightings: Array) -> float:
    """Return the share of the population's classes that the average may lack.

    `sightings` has the number of rows or buckets that each class was seen in.
    """
    if query.labels is not None:
        return 0.0
    is_balanced = _is_balanced_accuracy(query)
    averaged = int(np.count_nonzero(sightings)) if is_balanced else len(inputs.averaged_ids)
    unseen = _unseen_classes(sightings)
    if inputs.labels.fixed:
        unseen = min(unseen, len(inputs.labels) - averaged)
    return unseen / max(unseen + averaged, 1)


def with_unseen(interval: Interval, share: float, limits: tuple[float, float]) -> Interval:
    """Return the interval of an average that lacks a share of classes, whatever their values."""
    if not share:
        return interval
    low = (1 - share) * interval.low + share * limits[0]
    high = (1 - share) * interval.high + share * limits[1]
    return Interval(interval.estimate, min(low, interval.low), max(high, interval.high))


def undefined_margins(query: Query, inputs: MetricInputs, sightings: Array) -> Array:
    """Return how far down and up an average would move if its undefined classes had any value.

    The precision of a rare class counts as 0, for example, until the class is first predicted.
    """
    if _is_balanced_accuracy(query):
        return np.zeros(2)
    by_label = query._replace(average=None, zero_division=np.nan)(inputs)
    if query.labels is None:
        # A declared label may never occur at all, so only as many count as may have been missed.
        ids = inputs.averaged_ids
        absent = ids[sightings[ids] == 0]
        never = absent[int(_unseen_classes(sightings)) :]
        as_counted = query._replace(average=None)(inputs)[never]
        others = by_label[np.setdiff1d(ids, never)]
        by_label = np.concatenate([others, as_counted[~np.isnan(as_counted)]])
    is_undefined = np.isnan(by_label)
    if not is_undefined.any():
        return np.zeros(2)
    least, most = (
        np.where(is_undefined, limit, by_label).mean() for limit in query.metric.limits(inputs)
    )
    estimate = float(query(inputs))
    return np.fmax([estimate - least, most - estimate], 0)


def _unseen_classes(sightings: Array) -> float:
    """Return how many classes may have been missed, from those that were seen once and twice."""
    sightings = np.ceil(sightings - _ROUNDING)
    once = int(np.count_nonzero(sightings == 1))
    twice = int(np.count_nonzero(sightings == 2))
    by_chao = once / (2 * (twice + 1))
    return max(once - 1, 0) * max(by_chao, _UNSEEN_PER_SINGLETON)


def _is_balanced_accuracy(query: Query) -> bool:
    return query.metric in (METRICS["balanced_accuracy"], METRICS["balanced_accuracy_adjusted"])


def _weights(query: Query, inputs: MetricInputs) -> Array:
    """Return the weight of the rows that bring each class into the average."""
    outcomes = inputs.outcomes
    weights = outcomes.support if _is_balanced_accuracy(query) else outcomes.support + outcomes.fp
    return weights.astype(float)
