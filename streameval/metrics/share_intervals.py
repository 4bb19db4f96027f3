"""Intervals of a share of one label's outcomes, such as recall, for many labels at once.

They are what `Sampler` would give with endless draws: one gamma variable's share of a sum of two
has a beta distribution.
"""

from __future__ import annotations

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio
from streameval.metrics.distributions import beta_quantiles
from streameval.metrics.outcomes import Outcomes
from streameval.metrics.sampler import PSEUDO_ROWS_A_CLASS
from streameval.metrics.shares import OUTCOMES, Share


def share_ends(share: Share, sums: Outcomes, squares: Outcomes, level: float) -> Array:
    """Return the low ends and the high ends of a metric's intervals, with a column for each label.

    `sums` has the weight of each outcome, and `squares` the sum of its squared weights.
    """
    # The axes are the sum or the squares, the outcome, and the label.
    seen = np.array([[getattr(each, name) for name in OUTCOMES] for each in (sums, squares)], float)
    weight = _typical_weights(seen)
    padded = seen + PSEUDO_ROWS_A_CLASS * np.stack([weight, weight**2])
    is_counted = np.isin(OUTCOMES, share.counted)
    is_against = np.isin(OUTCOMES, share.out_of) & ~is_counted
    tail = (1 - level) / 2
    low = _quantiles(tail, seen[:, is_counted], padded[:, is_against])
    high = 1 - _quantiles(tail, seen[:, is_against], padded[:, is_counted])
    return share.to_values(np.stack([low, high]))


def _typical_weights(seen: Array) -> Array:
    """Return the weight of a pseudo-row of each outcome: that of the rows with the same truth."""
    tp, fp, fn, tn = seen.swapaxes(0, 1)
    positives = tp + fn
    negatives = fp + tn
    sums, squares = np.stack([positives, negatives, positives, negatives], axis=1)
    all_sums, all_squares = positives + negatives
    return np.where(sums > 0, ratio(squares, sums), ratio(all_squares, all_sums, 1.0))


def _quantiles(tail: float, part: Array, rest: Array) -> Array:
    """Return a quantile of some outcomes' share of themselves and the `rest`, for each label."""
    sums, squares = np.stack([part.sum(axis=1), rest.sum(axis=1)], axis=1)
    weights = ratio(squares, sums, 1.0)
    of_rows = beta_quantiles(tail, *(sums / weights))
    weighed = of_rows * weights[0]
    return weighed / (weighed + (1 - of_rows) * weights[1])
