"""How far groups differ in their selection rates, true positive rates and false positive rates."""

from __future__ import annotations

from statistics import NormalDist
from typing import Any

import numpy as np

from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio, sum_by
from streameval.metrics.gates import TOO_SMALL, UNDEFINED
from streameval.metrics.interval_method import NO_SQUARES
from streameval.state.counting.counts import Counts
from streameval.state.tallies.tally import BUCKETS, PAIRS

RATES = {"selection_rate": (0, 1), "tpr": (1,), "fpr": (0,)}
"""Each is the share predicted positive, among the rows of these true labels."""
NAMES = [f"{rate}_{kind}" for rate in RATES for kind in ("difference", "ratio")]

_ALPHA = 0.05
_LEVEL = 0.95
_EXTREMES = 100
"""Of many groups, only those with the lowest and highest rates and ends are paired."""


class Rates:
    """One rate in each group. The counts' keys are the group, and perhaps a jackknife's bucket."""

    def __init__(self, counts: Counts, among: tuple[int, ...], is_large: Array) -> None:
        """`among` holds the true labels that the rate is of. Only `is_large` groups get a value."""
        pairs = counts[PAIRS.name]
        squares = counts.squares(PAIRS.name)
        if squares is None:
            raise InputError(f"gaps have no intervals here: {NO_SQUARES}")
        groups = len(is_large)
        is_counted = np.isin(pairs.keys[:, -2], among)
        weights = pairs.values[:, 0]
        selected = weights * (pairs.keys[:, -1] == 1)
        sums = (np.stack([selected, weights, squares[:, 0]]) * is_counted).astype(float)
        hits, total, squared = sum_by(pairs.keys[:, 0], sums, groups)
        rates = np.where(is_large, ratio(hits, total), np.nan)
        self.values = rates
        self._effective_rows = ratio(total**2, squared)

        if counts.keys[1:]:  # Rows in clusters count as fewer rows.
            cells = pairs.keys[:, 0] * BUCKETS + pairs.keys[:, 1]
            by_bucket = sum_by(cells, sums[:2], groups * BUCKETS)
            bucket_hits, bucket_totals = by_bucket.reshape(2, groups, BUCKETS)
            buckets = np.count_nonzero(bucket_totals, axis=1)
            residuals = bucket_hits - rates[:, None] * bucket_totals
            spread = (residuals**2).sum(axis=1) * ratio(buckets, buckets - 1)
            rows = ratio(rates * (1 - rates) * total**2, spread)
            rows = np.where(np.isnan(rows), buckets, rows)
            self._effective_rows = np.fmin(self._effective_rows, rows)

    def against(self, ours: Array, theirs: Array, level: float) -> dict[str, Array]:
        """Return the differences and ratios of some groups' rates to others', with intervals.

        Both come from each rate's Wilson interval, by recovering variances from its ends.
        """
        a, a_low, a_high = self.wilson(ours, level)
        b, b_low, b_high = self.wilson(theirs, level)
        gap = a - b
        difference = (
            gap,
            gap - np.hypot(a - a_low, b_high - b),
            gap + np.hypot(a_high - a, b - b_low),
        )
        with np.errstate(all="ignore"):
            quotient = (
                ratio(a, b),
                _least_ratio(a, a_low, b, b_high),
                1 / _least_ratio(b, b_low, a, a_high),
            )
        return {"difference": np.stack(difference), "ratio": np.stack(quotient)}

    def widest(self, reference: int | None) -> dict[str, tuple[float, float, float]]:
        """Return the largest difference and the smallest ratio, each with its interval.

        They are between any two groups, or between any group and the `reference`. The intervals
        hold for all those pairs at once, so picking the widest gap does not flatter them.
        """
        defined = np.flatnonzero(~np.isnan(self.values))
        pairs = len(defined) * (len(defined) - 1) // 2 if reference is None else len(defined) - 1
        if pairs < 1 or (reference is not None and reference not in defined):
            return dict.fromkeys(("difference", "ratio"), (np.nan,) * 3)
        level = 1 - _ALPHA / pairs
        if reference is None:
            orders = defined[self.wilson(defined, level).argsort(axis=1)]
            chosen = np.unique([orders[:, :_EXTREMES], orders[:, -_EXTREMES:]])
            ours, theirs = chosen[np.stack(np.triu_indices(len(chosen), 1))]
        else:
            ours = defined[defined != reference]
            theirs = np.full(pairs, reference)
        both_ways = self.against(np.append(ours, theirs), np.append(theirs, ours), level)
        largest_difference = both_ways["difference"].max(axis=1)
        smallest_ratio = np.fmin.reduce(both_ways["ratio"], axis=1)
        return {
            "difference": tuple(largest_difference.clip(0, 1).tolist()),
            "ratio": tuple(smallest_ratio.clip(0, 1).tolist()),
        }

    def wilson(self, groups: Array, level: float) -> Array:
        """Return three rows: the groups' rates, and the two ends of their Wilson intervals."""
        rate = self.values[groups]
        z = NormalDist().inv_cdf((1 + level) / 2)
        shrinkage = z**2 / self._effective_rows[groups]
        centre = rate + shrinkage / 2
        margin = np.sqrt(shrinkage * rate * (1 - rate) + shrinkage**2 / 4)
        low = (centre - margin) / (1 + shrinkage)
        high = (centre + margin) / (1 + shrinkage)
        return np.stack([rate, low, high])


def _least_ratio(a: Array, a_low: Array, b: Array, b_high: Array) -> Array:
    """Return the low end of the interval of a / b, from the ends of their own intervals."""
    numerator = np.maximum(a_low * (2 * a - a_low), 0)
    denominator = a * b + np.sqrt((a * b) ** 2 - numerator * b_high * (2 * b - b_high))
    zero_or_nan = 0 * a * b  # An undefined rate must leave the end undefined.
    return np.where(numerator > 0, numerator / denominator, zero_or_nan)


def gaps_of(
    counts: Counts, keys: list[Any], reference: int | None, min_rows: int
) -> dict[str, Any]:
    """Return the widest gaps, and the rates of each group that has at least `min_rows` rows.

    `reference` is the index in `keys` of the group to compare the others with, if there is one.
    """
    rows = counts.rows_by_key()
    is_large = rows >= min_rows
    everyone = np.arange(len(keys))
    groups = [
        {"key": key, "rows": size, "metrics": {}, "intervals": {}}
        for key, size in zip(keys, rows.tolist(), strict=True)
    ]
    gaps: dict[str, Any] = {"metrics": {}, "intervals": {}, "left_out": {}}

    for name, among in RATES.items():
        rates = Rates(counts, among, is_large)
        gaps["left_out"][name] = [
            {
                "group": keys[index],
                "rows": int(rows[index]),
                "reason": UNDEFINED if is_large[index] else TOO_SMALL,
            }
            for index in np.flatnonzero(np.isnan(rates.values))
        ]
        for kind, interval in rates.widest(reference).items():
            _record(gaps, f"{name}_{kind}", interval)
        columns = {name: rates.wilson(everyone, _LEVEL)}
        if reference is not None:
            versus = rates.against(everyone, np.full(len(keys), reference), _LEVEL)
            for kind, values in versus.items():
                values[1:, reference] = values[0, reference]  # Against itself it is certain.
                columns[f"{name}_{kind}"] = values
        for column, values in columns.items():
            for group, interval in zip(groups, values.T.tolist(), strict=True):
                _record(group, column, interval)

    gaps["groups"] = [group for group in groups if group["rows"] >= min_rows]
    if reference is not None:
        gaps["reference"] = keys[reference]
    return gaps


def _record(entry: dict[str, Any], name: str, interval: Any) -> None:
    """Put an (estimate, low, high) into an entry's metrics and intervals."""
    estimate, low, high = interval
    entry["metrics"][name] = estimate
    entry["intervals"][name] = (low, high)
