"""ROC and precision-recall curves from a sketch, and their areas with bounds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from streameval import kernels
from streameval.cached import cached
from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.kernels.threads import over_spans
from streameval.metrics.arithmetic import ratio

Area: TypeAlias = Callable[[Array, Array], Array]
"""A function from a table's values, and where its sketches start, to each sketch's ENDS."""

ENDS = "estimate", "low", "high"

CROWDED = 0.01
"""A bin with more than this share of the rows is too coarse to put a threshold beside."""
_EVEN_SHARES = 32
"""A crowded step must also hold this many times the mean, as a small max_bins is a choice."""


@dataclass(frozen=True)
class CurveSteps:
    """The steps of a curve, from the most positive scores to the least.

    Every score in a step is at or above the step's threshold. With `lower_is_positive` it is at or
    below it, and the thresholds ascend. They are always on the scale of the user's scores.
    """

    thresholds: Array
    negatives: Array
    positives: Array
    mixed: Array
    """Marks the steps whose order within is unknown. The others are true ties."""
    lower_is_positive: bool = False

    @classmethod
    def of(cls, scores: Array, entries: Array, lower_is_positive: bool = False) -> CurveSteps:
        """Return the steps of a sketch, given its scores, least positive first, and its counts."""
        # What lies between a score and the next is exactly what is above it and not yet counted.
        with np.errstate(over="ignore", under="ignore"):
            just_above = np.nextafter(scores, -np.inf if lower_is_positive else np.inf)
        thresholds = np.column_stack([scores, just_above]).reshape(-1)[::-1]
        negatives, positives = entries.reshape(-1, 2)[::-1].T
        kept = np.flatnonzero(negatives + positives)
        return cls(
            thresholds[kept], negatives[kept], positives[kept], kept % 2 == 0, lower_is_positive
        )

    @property
    def sign(self) -> int:
        """The factor, 1 or -1, that makes a more positive score the greater."""
        return -1 if self.lower_is_positive else 1

    @cached
    def cuts(self) -> Array:
        """Return the threshold of each entry of `fp` and `tp`. The first is infinite."""
        return np.append(self.sign * np.inf, self.thresholds)

    @cached
    def fp(self) -> Array:
        """Return the false positives before the first step, and then after each step."""
        return _running_total(self.negatives)

    @cached
    def tp(self) -> Array:
        """Return the true positives before the first step, and then after each step."""
        return _running_total(self.positives)

    @cached
    def crowded(self) -> Array:
        """Return a mask of the steps of unknown order that a tight cluster of scores has filled."""
        rows = self.negatives + self.positives
        most = max(CROWDED, _EVEN_SHARES / len(rows)) * rows.sum()
        return self.mixed & (rows > most)

    def snapped(self, threshold: float) -> tuple[float, int]:
        """Return the nearest threshold whose counts are known, and how many steps reach it.

        Raise if moving there might change the predictions of many rows.
        """
        reached = int(np.count_nonzero(self.sign * self.thresholds >= self.sign * threshold))
        if reached == len(self.mixed) or not self.mixed[reached]:
            return threshold, reached
        above, below = self.thresholds[reached - 1 : reached + 1].tolist()
        if threshold != above and self.crowded[reached]:
            raise InputError(
                f"the counts at threshold {threshold!r} are not known, as over {CROWDED:.0%} of "
                f"the rows share its bin; they are known at {below!r} and at {above!r}, or count "
                "the rows again with max_bins=None"
            )
        if threshold == above or abs(above - threshold) <= abs(threshold - below):
            return above, reached
        return below, reached + 1


def roc_curve(steps: CurveSteps, drop_intermediate: bool) -> tuple[Array, Array, Array]:
    """Return false positive rates, true positive rates and thresholds, as scikit-learn does."""
    fp = steps.fp
    tp = steps.tp
    thresholds = steps.cuts
    if drop_intermediate and len(fp) > 3:
        bends = (np.diff(fp[1:], 2) != 0) | (np.diff(tp[1:], 2) != 0)
        kept = np.concatenate([[True, True], bends, [True]])
        fp = fp[kept]
        tp = tp[kept]
        thresholds = thresholds[kept]
    return ratio(fp, fp[-1]), ratio(tp, tp[-1]), thresholds


def precision_recall_curve(
    steps: CurveSteps, drop_intermediate: bool
) -> tuple[Array, Array, Array]:
    """Return precisions, recalls and thresholds, as scikit-learn does."""
    fp = steps.fp[1:]
    tp = steps.tp[1:]
    thresholds = steps.thresholds
    if drop_intermediate and len(fp) > 2:
        changes_recall = (np.diff(tp[:-1]) != 0) | (np.diff(tp[1:]) != 0)
        kept = np.concatenate([[True], changes_recall, [True]])
        fp = fp[kept]
        tp = tp[kept]
        thresholds = thresholds[kept]
    precision = ratio(tp, tp + fp)
    recall = ratio(tp, steps.tp[-1], 1.0)
    return np.append(precision[::-1], 1), np.append(recall[::-1], 0), thresholds[::-1]


def roc_auc(values: Array, starts: Array, max_fpr: float | None = None) -> Array:
    """Return the estimate and both bounds of each sketch's ROC AUC, up to `max_fpr`."""
    return _areas(kernels.areas.roc, values, starts, max_fpr or 1.0)


def average_precision(values: Array, starts: Array) -> Array:
    """Return the estimate and both bounds of each sketch's average precision."""
    return _areas(kernels.areas.precision, values, starts)


def _areas(kernel: Callable[..., None], values: Array, starts: Array, *settings: float) -> Array:
    """Return the ENDS that a kernel writes for each sketch."""
    ends = np.empty((len(starts) - 1, len(ENDS)))

    def write(first: int, stop: int) -> None:
        kernel(values, starts[first:], *settings, ends[first:stop])

    over_spans(write, len(ends), values.size)
    return ends


def _running_total(counts: Array) -> Array:
    return np.concatenate([np.zeros(1, counts.dtype), np.cumsum(counts)])
