"""Isotonic regression and Platt's sigmoid, fitted to the positives and negatives at each score."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streameval.errors import InputError
from streameval.inputs.values import Array

FAR = 1e300
"""What an infinite score is read as. JSON can hold it, and differences from it do not overflow."""

_TIE = 1e-15
"""scikit-learn's isotonic regression takes scores that are closer than this as one."""
_MAX_NEWTON_STEPS = 200


class ScoreCounts(NamedTuple):
    """The weight of each class by ascending score. Scores lie between -FAR and FAR.

    An entry's rows lie from `lows` to `highs`, which differ only for the inside of a bin.
    """

    lows: Array
    highs: Array
    negatives: Array
    positives: Array

    @property
    def middles(self) -> Array:
        return (self.lows + self.highs) / 2


class Isotonic(NamedTuple):
    """Straight lines between points, which are level before the first and after the last."""

    x: Array
    y: Array

    @classmethod
    def fitted(cls, counts: ScoreCounts, rises: bool) -> Isotonic:
        """Return the rising, or else falling, function with the least squared error."""
        ties = _starts_of_ties(counts.middles)
        positives = np.add.reduceat(counts.positives, ties)
        negatives = np.add.reduceat(counts.negatives, ties)
        weights = positives + negatives
        starts = _starts_of_rising_blocks(positives if rises else -positives, weights)
        rates = np.add.reduceat(positives, starts) / np.add.reduceat(weights, starts)

        lasts = np.append(starts[1:], len(ties)) - 1
        ends = np.column_stack([counts.lows[ties[starts]], counts.highs[ties[lasts]]])
        x, firsts = np.unique(ends, return_index=True)
        return cls(x, rates[firsts // 2])

    def __call__(self, scores: Array) -> Array:
        probabilities = np.interp(scores, self.x, self.y).clip(0, 1)
        # With only one point, np.interp does not pass NaN on.
        return np.where(np.isnan(scores), np.nan, probabilities)


class Sigmoid(NamedTuple):
    """The function 1 / (1 + exp(a * score + b))."""

    a: float
    b: float

    @classmethod
    def fitted(cls, counts: ScoreCounts) -> Sigmoid:
        """Return the sigmoid with the least log loss against Platt's targets."""
        scores = _without_infinities(counts.middles)
        # The targets stop short of 0 and 1, so the slope is finite even if the classes separate.
        positive_target = 1 - 1 / (counts.positives.sum() + 2)
        negative_target = 1 / (counts.negatives.sum() + 2)
        weights = counts.positives + counts.negatives
        hits = positive_target * counts.positives + negative_target * counts.negatives
        shares = weights / weights.sum()
        hits /= weights.sum()
        if scores[0] == scores[-1]:
            return cls(0.0, float(np.log((1 - hits.sum()) / hits.sum())))

        centre = shares @ scores
        spread = max(scores[-1] - centre, centre - scores[0])
        slope, intercept = _logistic_regression((scores - centre) / spread, hits, shares)
        return cls(float(-slope / spread), float(slope * (centre / spread) - intercept))

    def __call__(self, scores: Array) -> Array:
        with np.errstate(over="ignore"):
            return _expit(-(self.a * scores + self.b))


def _starts_of_ties(scores: Array) -> Array:
    """Return where each run of scores begins that lie within `_TIE` of the run's first."""
    is_start = np.append(True, np.diff(scores) >= _TIE)
    close = np.flatnonzero(~is_start)
    # Small gaps can add up to a large one, so these few scores are taken in turn.
    earlier = zip(is_start[close - 1].tolist(), scores[close - 1].tolist(), strict=True)
    first = 0.0
    for place, score, (follows_start, previous) in zip(
        close.tolist(), scores[close].tolist(), earlier, strict=True
    ):
        if follows_start:
            first = previous
        if score - first >= _TIE:
            is_start[place] = True
            first = score
    return np.flatnonzero(is_start)


def _starts_of_rising_blocks(sums: Array, weights: Array) -> Array:
    """Return where each block begins, once neighbours are pooled until the blocks' means rise."""
    starts = np.arange(len(sums))
    # Pooling every run that does not rise, all at once, leaves few blocks after a few passes.
    while True:
        means = sums / weights
        kept = np.flatnonzero(np.append(True, means[1:] > means[:-1]))
        if len(kept) > 0.9 * len(starts):
            break
        starts = starts[kept]
        sums = np.add.reduceat(sums, kept)
        weights = np.add.reduceat(weights, kept)

    # Such passes can take quadratic time to finish, and a stack cannot.
    blocks: list[tuple[int, float, float]] = []
    for start, total, weight in zip(starts.tolist(), sums.tolist(), weights.tolist(), strict=True):
        while blocks and blocks[-1][1] / blocks[-1][2] >= total / weight:
            start, earlier_total, earlier_weight = blocks.pop()
            total += earlier_total
            weight += earlier_weight
        blocks.append((start, total, weight))
    return np.array([start for start, _, _ in blocks])


def _without_infinities(scores: Array) -> Array:
    """Return ascending scores with each infinite one moved to the nearest that is finite."""
    finite = scores[np.abs(scores) < FAR]
    if len(finite) == len(scores):
        return scores
    if len(finite) < 2:
        raise InputError(
            "the scores are infinite, apart from one value at most, so a sigmoid has no slope "
            'to fit; use "isotonic"'
        )
    return scores.clip(finite[0], finite[-1])


def _logistic_regression(x: Array, hits: Array, shares: Array) -> tuple[float, float]:
    """Return the slope and intercept by Newton's method. `shares` are weights that add up to 1."""
    misses = shares - hits

    def loss_of(logits: Array) -> float:
        wrong_side = hits @ np.maximum(-logits, 0) + misses @ np.maximum(logits, 0)
        return float(wrong_side + shares @ np.log1p(np.exp(-np.abs(logits))))

    slope = 0.0
    intercept = float(np.log(hits.sum() / misses.sum()))
    logits = np.full(len(x), intercept)
    loss = loss_of(logits)
    for _ in range(_MAX_NEWTON_STEPS):
        predicted = _expit(logits)
        errors = hits - shares * predicted
        curvature = shares * predicted * (1 - predicted)
        # About this centre, the steps in slope and in level do not depend on each other.
        centre = curvature @ x / curvature.sum()
        offsets = x - centre
        variance = curvature @ offsets**2
        slope_step = errors @ offsets / variance if variance else 0.0
        level_step = errors.sum() / curvature.sum()
        change = slope_step * offsets + level_step
        expected_gain = errors @ change

        # The step is halved until the loss falls, or until rounding would hide the fall.
        size = 1.0
        unseen_gain = 1e-13 * loss
        while size * expected_gain > unseen_gain:
            new_loss = loss_of(logits + size * change)
            if new_loss <= loss - 0.1 * size * expected_gain:
                loss = new_loss
                break
            size /= 2
        slope += size * slope_step
        intercept += size * (level_step - slope_step * centre)
        logits += size * change
        if size * expected_gain <= unseen_gain:
            return slope, intercept
    raise InputError('the sigmoid does not converge on these scores; use "isotonic"')


def _expit(logits: Array) -> Array:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-logits))
