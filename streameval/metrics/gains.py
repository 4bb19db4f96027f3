"""Gains, lift and detection error tradeoff curves, and the gains table, from a curve's steps."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio
from streameval.metrics.curves import CurveSteps

_ROUNDING = 1e-12


def gains_curve(steps: CurveSteps) -> tuple[Array, Array, Array]:
    """Return the share of rows and the share of positives that reach each threshold, and those."""
    rows = steps.tp + steps.fp
    return ratio(rows, rows[-1]), ratio(steps.tp, steps.tp[-1]), steps.cuts


def lift_curve(steps: CurveSteps) -> tuple[Array, Array, Array]:
    """Return the share of rows that reach each threshold, their lift, and the thresholds."""
    shares, recalls, _ = gains_curve(steps)
    return shares[1:], ratio(recalls[1:], shares[1:]), steps.thresholds


def det_curve(steps: CurveSteps, drop_intermediate: bool) -> tuple[Array, Array, Array]:
    """Return false positive rates, false negative rates and thresholds, as scikit-learn does."""
    fp = steps.fp
    tp = steps.tp
    thresholds = steps.cuts
    if drop_intermediate and len(fp) > 2:
        changes_recall = (np.diff(tp[:-1]) != 0) | (np.diff(tp[1:]) != 0)
        kept = np.concatenate([[True], changes_recall, [True]])
        fp = fp[kept]
        tp = tp[kept]
        thresholds = thresholds[kept]
    last_without_fp = np.searchsorted(fp, 0, side="right") - 1
    first_without_fn = np.searchsorted(tp, tp[-1])
    points = np.arange(first_without_fn, last_without_fp - 1, -1)
    return ratio(fp[points], fp[-1]), ratio(tp[-1] - tp[points], tp[-1]), thresholds[points]


def gains_table(steps: CurveSteps, bins: int) -> list[dict[str, Any]]:
    """Return a line for each of `bins` equal parts of the rows, most positive scores first."""
    if not len(steps.thresholds):
        return []
    rows = (steps.tp + steps.fp).astype(float)
    total = rows[-1]
    numbers = np.arange(1, bins + 1)
    edges = np.append(0, total * numbers / bins)
    found = np.interp(edges, rows, steps.tp)
    positives = np.diff(found)
    recalls = ratio(found[1:], steps.tp[-1])

    # An edge that misses the end of a step only by rounding must not take in the next step.
    slack = _ROUNDING * total
    first_steps = np.searchsorted(rows, edges[:-1] + slack, side="right") - 1
    last_steps = np.searchsorted(rows, edges[1:] - slack) - 1
    # The scores of a mixed step lie between its threshold and that of the step before it.
    first_scores = steps.thresholds[first_steps - steps.mixed[first_steps]]
    last_scores = steps.thresholds[last_steps]
    columns = {
        "bin": numbers,
        "rows": np.full(bins, total / bins),
        "positives": positives,
        "rate": positives / (total / bins),
        "lift": ratio(positives * bins, steps.tp[-1]),
        "cumulative_recall": recalls,
        "cumulative_lift": recalls * bins / numbers,
        "min_score": np.minimum(first_scores, last_scores),
        "max_score": np.maximum(first_scores, last_scores),
    }
    lines = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, line, strict=True)) for line in lines]
