"""Which of many models beat which, from their values without each bucket of the same rows.

docs/reference/leaderboards.md has the method, and how often it errs.
"""

from __future__ import annotations

from math import inf
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.distributions import student_pvalues, variances_and_degrees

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
    intervals: Array
    """The low and high ends of each model's own interval."""
    level: float
    """The confidence level of `intervals`."""


def pvalues_of_pairs(evidence: Evidence, better: Array, worse: Array) -> Array:
    """Return the two-sided p-value of each pair, where `better` has the higher value."""
    pvalues = np.ones(len(better))
    unseen = _unseen_variances(evidence)
    for start in range(0, len(better), _PAIRS_A_BLOCK):
        block = slice(start, start + _PAIRS_A_BLOCK)
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            pvalues[block] = _pvalues(evidence, unseen, better[block], worse[block])
    return pvalues


def _pvalues(evidence: Evidence, unseen: Array, better: Array, worse: Array) -> Array:
    values = evidence.values
    differences = evidence.without_each[better] - evidence.without_each[worse]
    variances, degrees = variances_and_degrees(differences)
    variances = variances + unseen[better, 0] + unseen[worse, 1]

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


def _unseen_variances(evidence: Evidence) -> Array:
    """Return the variances, downwards and upwards, of the models whose buckets all agree.

    A precision of 2 in 2 does not move when a bucket is left out, and yet it is far from sure.
    """
    z = NormalDist().inv_cdf((1 + evidence.level) / 2)
    has_no_spread = variances_and_degrees(evidence.without_each)[0] == 0
    with np.errstate(invalid="ignore", over="ignore"):
        variances = ((evidence.intervals - evidence.values[:, None]) / z) ** 2
    return np.where(has_no_spread[:, None], variances, 0.0)
