"""A test of whether rows are labelled at the same rate in every group and window.

It is Pearson's test of homogeneity, except that a row is never compared with itself. That gives the
statistic three known moments for cells of any size, and its tail is read from a gamma distribution.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio

_DAMPING = 2.0
"""Added to each part's variance, so that a label or two in a tiny one is weak evidence."""


@dataclass
class Deviations:
    """How far each column's labelled rows are from what the rate of its pool would give.

    A pool is the columns that should have the same rate. Weighted rows count by their effective
    number.
    """

    rows: Array
    rate: Array
    share_of_pool: Array
    deviation: Array
    square_by_chance: Array
    """What single rows add to the squared deviation. On average, chance adds nothing else."""

    @classmethod
    def of(cls, pools: Array, weights: Array, squares: Array) -> Deviations:
        """Take each column's pool, and two rows of sums: of its labelled rows and of the rest."""

        def in_pool(values: Array) -> Array:
            return np.bincount(pools, values)[pools]

        unit = ratio(squares.sum(axis=0), weights.sum(axis=0), 1.0)
        labelled, unlabelled = weights / unit
        labelled_squares, unlabelled_squares = squares / unit / unit
        rows = labelled + unlabelled
        all_rows = in_pool(rows)
        rate = ratio(in_pool(labelled), all_rows, 0.0)
        share = ratio(rows, all_rows, 1.0)
        own = labelled_squares * (1 - rate) ** 2 + unlabelled_squares * rate**2
        of_single_rows = (1 - share) ** 2 * own + share**2 * (in_pool(own) - own)
        by_chance = of_single_rows * all_rows / np.maximum(all_rows - 1, 1)
        return cls(rows, rate, share, labelled - rows * rate, by_chance)

    def spread(self, parts: Array, owners: Array, size: int) -> Array:
        """Return, as a normal deviate, the evidence that each owner's rates are unequal.

        `parts` and `owners` number the columns. The deviations of a part's columns are added up.
        """
        part_owners = np.zeros(parts.max() + 1, np.int64)
        part_owners[parts] = owners

        def over_rows(values: Array) -> Array:
            return np.bincount(parts, self.rows * values)

        def by_owner(values: Array) -> Array:
            return np.bincount(part_owners, values, size)

        excess = np.bincount(parts, self.deviation) ** 2 - np.bincount(parts, self.square_by_chance)

        # The excess is a sum over pairs of rows, whose moments come from each row's own.
        second = self.rate * (1 - self.rate) * (self.share_of_pool < 1)
        third = second * (1 - 2 * self.rate)
        total = over_rows(second)
        pairs = total**2 - over_rows(second**2)
        triples = total**3 - 3 * total * over_rows(second**2) + 2 * over_rows(second**3)
        skewed_pairs = over_rows(third) ** 2 - over_rows(third**2)
        # The rates are estimated, which takes away a part's share of its pools.
        free = 1 - ratio(over_rows(second * self.share_of_pool), total, 1.0)
        scale = 1 / (total + _DAMPING)
        return _normal_deviate(
            by_owner(excess * scale),
            by_owner(2 * np.maximum(pairs, 0) * free * scale**2),
            by_owner(np.maximum(4 * skewed_pairs + 8 * triples, 0) * free * scale**3),
        )


def _normal_deviate(excess: Array, variance: Array, third_moment: Array) -> Array:
    """Return the deviate of an excess over the mean of a gamma distribution, or 0 if there is none.

    This is the saddlepoint approximation, which holds however skewed the distribution is.
    """
    standardised = ratio(np.maximum(excess, 0), np.sqrt(variance), 0.0)
    half_skew = np.maximum(ratio(third_moment, 2 * variance**1.5, 0.0), 1e-3)
    over_mean = standardised * half_skew
    root = np.sqrt(2 * (over_mean - np.log1p(over_mean))) / half_skew
    deviate = root + ratio(np.log(ratio(standardised, root, 1.0)), root, 0.0)
    return np.asarray(np.minimum(deviate, standardised))  # A great skew is no evidence by itself.
