"""Which of many models beat which, from their values without each bucket of the same rows.

docs/reference/leaderboards.md has the method, and how often it errs.
"""

from __future__ import annotations

from math import inf
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.calibration_table import ERROR_NAMES
from streameval.metrics.distributions import (
    student_pvalues,
    variance_and_degrees,
    variances_and_degrees,
)
from streameval.metrics.jackknife import JackknifeIntervals
from streameval.metrics.queries import Query
from streameval.metrics.sampler import Interval
from streameval.metrics.table import METRICS

_ROUNDING = 1e-12
"""A smaller difference, relative to the values, may come from the order of adding."""
_LEAST_CONTRIBUTION = 1e-6
"""A bucket that adds less to a difference, relative to the one that adds most, adds nothing."""
_PAIRS_A_BLOCK = 1 << 14


class Evidence(NamedTuple):
    """What is known of each model's metric, with a sign that makes higher better."""

    values: Array
    least: Array
    """The least value that a sketch of the scores allows, or else the value itself."""
    most: Array
    without_each: Array
    """The value without each bucket, with a row for each model."""
    weights: Array
    """The weight of the rows that remain without each bucket."""
    is_coarse: bool
    """Whether `without_each` is from coarser bins of scores than `values` is."""
    unseen: Array
    """Each model's `unseen_variances`, below and above its value."""


def is_smooth(query: Query) -> bool:
    """Return whether a metric suits a t test.

    An operating point moves in jumps. A calibration error has a corner at 0, so chance raises it.
    """
    stem = query.metric.name.removesuffix("_quantile")
    return query.metric.point is None and stem not in (*ERROR_NAMES.values(), "brier_reliability")


def pvalues_of_pairs(evidence: Evidence, better: Array, worse: Array) -> Array:
    """Return the two-sided p-value of each pair, where `better` has the higher value."""
    pvalues = np.ones(len(better))
    for start in range(0, len(better), _PAIRS_A_BLOCK):
        block = slice(start, start + _PAIRS_A_BLOCK)
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            pvalues[block] = _pvalues(evidence, better[block], worse[block])
    return pvalues


def _pvalues(evidence: Evidence, better: Array, worse: Array) -> Array:
    values = evidence.values
    differences = evidence.without_each[better] - evidence.without_each[worse]
    variances, degrees = variances_and_degrees(differences)
    variances = variances + evidence.unseen[better, 0] + evidence.unseen[worse, 1]

    weights = evidence.weights
    by_buckets = differences @ weights / weights.sum()
    leads = evidence.least[better] - evidence.most[worse]
    leads -= _ROUNDING * np.maximum(abs(values[better]), abs(values[worse]))
    if evidence.is_coarse:  # The variance says nothing of what the coarse bins hide.
        leads -= abs(values[better] - values[worse] - by_buckets)

    pvalues = np.ones(len(better))
    is_tested = (leads > 0) & (variances < inf)
    t = leads[is_tested] / np.sqrt(variances[is_tested])
    pvalues[is_tested] = student_pvalues(t, degrees[is_tested])

    # If k buckets tell two equal models apart, they all favour one with a chance of 2 in 2 ** k.
    total = weights.sum() / max(len(weights) - 1, 1)
    contributions = abs(total * by_buckets[:, None] - weights * differences)
    least = _LEAST_CONTRIBUTION * contributions.max(axis=1, keepdims=True, initial=0)
    telling = (contributions > least).sum(axis=1)
    return np.asarray(np.clip(pvalues, 0.5 ** np.maximum(telling - 1, 0), 1))


def unseen_variances(
    method: JackknifeIntervals, query: Query, without_each: Array, interval: Interval, level: float
) -> Array:
    """Return the variance, below and above a model's value, that leaving out buckets misses.

    A precision of 2 in 2 does not move when a bucket is left out, and yet it is far from sure.
    """
    z = NormalDist().inv_cdf((1 + level) / 2)
    if not variance_and_degrees(without_each)[0]:
        margins = np.array([[interval.low], [interval.high]]) - interval.estimate
    elif query.metric.name.startswith("balanced_accuracy"):
        margins = _margins_of_still_labels(method, query._replace(metric=METRICS["recall"]), level)
        if query.metric.name.endswith("adjusted"):  # Adjusting at most doubles the scale.
            margins *= 2
    elif query.average == "macro" and not query.metric.needs:
        margins = _margins_of_still_labels(method, query, level)
    else:
        return np.zeros(2)
    return np.asarray(((margins / z) ** 2).sum(axis=1))


def _margins_of_still_labels(method: JackknifeIntervals, query: Query, level: float) -> Array:
    """Return how far down and up a macro average may be moved by each label with no spread."""
    inputs = method.inputs
    ids = inputs.averaged_ids
    by_label = query._replace(average=None, zero_division=None)
    has_spread = variances_and_degrees(by_label(method.without_each.inputs).T[ids])[0] > 0
    sizes = inputs.outcomes.support
    if query.metric is METRICS["precision"]:
        sizes = np.where(inputs.outcomes.predicted > 0, inputs.outcomes.predicted, sizes)
    still = ids[~has_spread & (sizes[ids] > 0)]
    values = by_label(inputs)[still]
    rows = sizes[still] / inputs.total * inputs.counts.rows
    reach = np.array([values, 1 - values if query.metric.span == (0, 1) else values])
    # This is the exact upper bound on the share of an outcome that so many rows never had.
    share = 1 - ((1 - level) / 2) ** (1 / rows)
    return np.asarray(reach * share / len(ids))
