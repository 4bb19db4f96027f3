"""ROC and precision-recall curves from a sketch, and their areas with bounds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streameval.inputs.blocks import Array
from streameval.metrics.tallies import ratio


class Bounded(NamedTuple):
    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Steps:
    """Rows in groups, from the highest scores down. A group's scores reach its threshold."""

    thresholds: Array
    negatives: Array
    positives: Array
    mixed: Array
    """Marks the groups whose order within is unknown. The others are true ties."""

    @classmethod
    def of(cls, scores: Array, entries: Array) -> Steps:
        """From a sketch's ascending scores, and its values for them."""
        # What lies between a score and the next is exactly what is above it and not yet counted.
        thresholds = np.column_stack([scores, np.nextafter(scores, np.inf)]).reshape(-1)[::-1]
        negatives, positives = entries.reshape(-1, 2)[::-1].T
        kept = np.flatnonzero(negatives + positives)
        return cls(thresholds[kept], negatives[kept], positives[kept], kept % 2 == 0)

    @cached_property
    def fp(self) -> Array:
        """False positives before the first group, and then after each."""
        return _running(self.negatives)

    @cached_property
    def tp(self) -> Array:
        return _running(self.positives)

    def snapped(self, threshold: float) -> tuple[float, int]:
        """The nearest threshold whose counts are known, and how many groups reach it."""
        reached = int(np.count_nonzero(self.thresholds >= threshold))
        if reached == len(self.mixed) or not self.mixed[reached]:
            return threshold, reached
        above, below = self.thresholds[reached - 1 : reached + 1].tolist()
        if threshold == above or above - threshold <= threshold - below:
            return above, reached
        return below, reached + 1


def roc_curve(steps: Steps, drop_intermediate: bool) -> tuple[Array, Array, Array]:
    fp, tp, thresholds = steps.fp, steps.tp, np.append(np.inf, steps.thresholds)
    if drop_intermediate and len(fp) > 3:
        bends = (np.diff(fp[1:], 2) != 0) | (np.diff(tp[1:], 2) != 0)
        kept = np.concatenate([[True, True], bends, [True]])
        fp, tp, thresholds = fp[kept], tp[kept], thresholds[kept]
    return ratio(fp, fp[-1]), ratio(tp, tp[-1]), thresholds


def precision_recall_curve(steps: Steps, drop_intermediate: bool) -> tuple[Array, Array, Array]:
    fp, tp, thresholds = steps.fp[1:], steps.tp[1:], steps.thresholds
    if drop_intermediate and len(fp) > 2:
        kept = np.concatenate([[True], (np.diff(tp[:-1]) != 0) | (np.diff(tp[1:]) != 0), [True]])
        fp, tp, thresholds = fp[kept], tp[kept], thresholds[kept]
    precision, recall = ratio(tp, tp + fp), ratio(tp, steps.tp[-1], 1.0)
    return np.append(precision[::-1], 1), np.append(recall[::-1], 0), thresholds[::-1]


def roc_auc(steps: Steps, max_fpr: float | None = None) -> Bounded:
    """A mixed group crosses its box in the curve somewhere between the bottom and the top."""
    if not (steps.fp[-1] and steps.tp[-1]):
        return Bounded(np.nan, np.nan, np.nan)
    limit = 1.0 if max_fpr is None else max_fpr
    width, height = steps.negatives / steps.fp[-1], steps.positives / steps.tp[-1]
    inside = np.clip(limit - steps.fp[:-1] / steps.fp[-1], 0, width)
    beneath, box = inside @ (steps.tp[:-1] / steps.tp[-1]), inside * height
    diagonal = box * ratio(inside, width, 0.0) / 2
    certain = beneath + diagonal[~steps.mixed].sum()
    areas = certain + np.array([diagonal[steps.mixed].sum(), 0, box[steps.mixed].sum()])
    chance = limit**2 / 2  # McClish's correction, as in scikit-learn. It does nothing at 1.
    areas = areas if limit == 1 else (1 + (areas - chance) / (limit - chance)) / 2
    return Bounded(*np.minimum(areas, 1).tolist())


def average_precision(steps: Steps) -> Bounded:
    """A mixed group adds most with its positives tied on top, and least with them spread below."""
    if not steps.tp[-1]:
        return Bounded(0.0, 0.0, 0.0)
    p, tp, fp = steps.positives.astype(np.float64), steps.tp, steps.fp
    tied = p * tp[1:] / (tp[1:] + fp[1:])
    most = p * ratio(tp[1:], tp[1:] + fp[:-1], 0.0)
    least = p - fp[1:] * np.log1p(ratio(p, tp[:-1] + fp[1:], 0.0))
    ends = (np.where(steps.mixed, end, tied) for end in (tied, np.minimum(least, tied), most))
    return Bounded(*(float(end.sum() / tp[-1]) for end in ends))


def _running(counts: Array) -> Array:
    return np.concatenate([np.zeros(1, counts.dtype), np.cumsum(counts)])
