"""How far groups differ in who is selected, found, and wrongly accused."""

from __future__ import annotations

from statistics import NormalDist
from typing import Any

import numpy as np

from streameval.counts.counts import Counts
from streameval.counts.tally import BUCKETS, PAIRS
from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio, sum_by
from streameval.metrics.doubt import NO_SQUARES
from streameval.metrics.gates import TOO_SMALL, UNDEFINED

RATES = {"selection_rate": (0, 1), "tpr": (1,), "fpr": (0,)}
"""Each is the share predicted positive, among the rows of these true labels."""
NAMES = [f"{rate}_{kind}" for rate in RATES for kind in ("difference", "ratio")]

_EXTREMES = 100
"""Of many groups, only those with the lowest and highest rates and ends are paired."""


class Rates:
    """One rate in each group. The counts' keys are the group, and perhaps a jackknife's bucket."""

    def __init__(self, counts: Counts, among: tuple[int, ...], is_large: Array) -> None:
        pairs, squares, groups = counts[PAIRS.name], counts.squares(PAIRS.name), len(is_large)
        if squares is None:
            raise InputError(f"gaps have no intervals here: {NO_SQUARES}")
        counted, weights = np.isin(pairs.keys[:, -2], among), pairs.values[:, 0]
        sums = np.stack([weights * (pairs.keys[:, -1] == 1), weights, squares[:, 0]]) * counted
        hits, total, squared = sum_by(pairs.keys[:, 0], sums.astype(float), groups)
        self.values = np.where(is_large, ratio(hits, total), np.nan)
        self._rows = ratio(total**2, squared)
        if counts.keys[1:]:  # Clusters count as fewer rows.
            cells = pairs.keys[:, 0] * BUCKETS + pairs.keys[:, 1]
            own = sum_by(cells, sums[:2].astype(float), groups * BUCKETS).reshape(
                2, groups, BUCKETS
            )
            used, rates = np.count_nonzero(own[1], axis=1), self.values
            spread = ((own[0] - rates[:, None] * own[1]) ** 2).sum(axis=1) * ratio(used, used - 1)
            rows = ratio(rates * (1 - rates) * total**2, spread)
            self._rows = np.fmin(self._rows, np.where(np.isnan(rows), used, rows))

    def against(self, ours: Array, theirs: Array, level: float) -> dict[str, Array]:
        """The differences and ratios of some groups' rates and others', each with its two ends.

        Both come from each rate's Wilson interval, by recovering variances from its ends.
        """
        (a, a_low, a_high), (b, b_low, b_high) = (
            self.wilson(each, level) for each in (ours, theirs)
        )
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
        """The largest difference and smallest ratio, of any two groups or any and the reference.

        Their ends hold for all those pairs at once, so picking the widest does not flatter them.
        """
        defined = np.flatnonzero(~np.isnan(self.values))
        pairs = len(defined) * (len(defined) - 1) // 2 if reference is None else len(defined) - 1
        if pairs < 1 or (reference is not None and reference not in defined):
            return dict.fromkeys(("difference", "ratio"), (np.nan,) * 3)
        level = 1 - 0.05 / pairs
        if reference is None:
            orders = defined[self.wilson(defined, level).argsort(axis=1)]
            chosen = np.unique([orders[:, :_EXTREMES], orders[:, -_EXTREMES:]])
            ours, theirs = chosen[np.stack(np.triu_indices(len(chosen), 1))]
        else:
            ours, theirs = defined[defined != reference], np.full(pairs, reference)
        found = self.against(np.append(ours, theirs), np.append(theirs, ours), level)
        differences, ratios = (
            found["difference"].max(axis=1),
            np.fmin.reduce(found["ratio"], axis=1),
        )
        return {
            "difference": tuple(differences.clip(0, 1).tolist()),
            "ratio": tuple(ratios.clip(0, 1).tolist()),
        }

    def wilson(self, groups: Array, level: float) -> Array:
        rate, pull = (
            self.values[groups],
            NormalDist().inv_cdf((1 + level) / 2) ** 2 / self._rows[groups],
        )
        margin = np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
        return np.stack(
            [rate, *((rate + pull / 2 + sign * margin) / (1 + pull) for sign in (-1, 1))]
        )


def _least_ratio(a: Array, a_low: Array, b: Array, b_high: Array) -> Array:
    own = np.maximum(a_low * (2 * a - a_low), 0)
    return np.where(
        own > 0, own / (a * b + np.sqrt((a * b) ** 2 - own * b_high * (2 * b - b_high))), 0 * a * b
    )


def gaps_of(
    counts: Counts, keys: list[Any], reference: int | None, min_rows: int
) -> dict[str, Any]:
    rows, everyone = counts.rows_by_key(), np.arange(len(keys))
    groups = [
        {"key": key, "rows": n, "metrics": {}, "intervals": {}}
        for key, n in zip(keys, rows.tolist(), strict=True)
    ]
    overall: dict[str, Any] = {"metrics": {}, "intervals": {}, "left_out": {}}

    def note(entry: dict[str, Any], name: str, found: Any) -> None:
        entry["metrics"][name], entry["intervals"][name] = found[0], tuple(found[1:])

    for name, among in RATES.items():
        rates = Rates(counts, among, rows >= min_rows)
        overall["left_out"][name] = [
            {
                "group": keys[at],
                "rows": int(rows[at]),
                "reason": UNDEFINED if rows[at] >= min_rows else TOO_SMALL,
            }
            for at in np.flatnonzero(np.isnan(rates.values))
        ]
        for kind, found in rates.widest(reference).items():
            note(overall, f"{name}_{kind}", found)
        columns = {name: rates.wilson(everyone, 0.95)}
        if reference is not None:
            versus = rates.against(everyone, np.full(len(keys), reference), 0.95)
            for each in versus.values():
                each[1:, reference] = each[0, reference]
            columns |= {f"{name}_{kind}": each for kind, each in versus.items()}
        for column, values in columns.items():
            for group, found in zip(groups, values.T.tolist(), strict=True):
                note(group, column, found)
    listed = [group for group in groups if group["rows"] >= min_rows]
    return {
        **overall,
        "groups": listed,
        **({} if reference is None else {"reference": keys[reference]}),
    }
