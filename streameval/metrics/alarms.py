"""Noticing that a rate has fallen, with a bound on false alarms over a whole run.

docs/alarms.md gives the method.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from math import log, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array
from streameval.metrics.distributions import clopper_pearson

FEWEST_WINDOWS = 5

_ODDS = np.array([1.1, 1.25, 1.5, 2, 3, 6])
_FIFTH = NormalDist().inv_cdf(0.2)


class Fall(NamedTuple):
    """Places among a series' windows."""

    since: int
    raised: int
    until: int | None
    """None while it lasts."""


@dataclass(frozen=True)
class Detector:
    reference: int
    horizon: int
    chance: float
    """Of any false alarm within the horizon, in one series."""

    def floor_of(self, hits: Array, trials: Array) -> float:
        """The least that the reference windows' true rate may be."""
        hits, trials = hits[: self.reference], trials[: self.reference]
        spread, size = _dispersions(hits, trials)[-1], trials.mean()
        spread = 1 + (spread - 1) * max((trials**2).mean() / size**2, 1)
        return clopper_pearson(hits.sum() / spread, trials.sum() / spread, 1 - 2 * self.chance)[0]

    def drifts(self, hits: Array, trials: Array) -> bool:
        """Whether neighbouring reference windows are alike, beyond chance."""
        hits, trials = hits[: self.reference], trials[: self.reference]
        residuals = (hits - trials * hits.sum() / trials.sum()) / np.sqrt(trials)
        if not (total := residuals @ residuals):
            return False
        z = (residuals[1:] @ residuals[:-1] / total + 1 / len(hits)) * sqrt(len(hits))
        return bool(z > NormalDist().inv_cdf(1 - self.chance / 2))

    def falls(self, hits: Array, trials: Array, floor: float, start: int) -> Iterator[Fall]:
        """In the windows from `start` on, of which none is without trials."""
        ratios, sums = np.empty((len(hits), len(_ODDS))), np.empty(len(_ODDS))
        lower = floor / (floor + (1 - floor) * _ODDS)
        kernels.alarms.evidence(
            hits, trials, self._correlations(hits, trials), floor, lower, ratios
        )
        threshold = self.horizon / self.chance
        while (found := kernels.alarms.first_alarm(ratios[start:], threshold, sums)) >= 0:
            raised = start + found
            since = raised - int(ratios[start : raised + 1][::-1].cumsum(0).max(1).argmax())
            # It is over once the evidence has ebbed by as much as would seldom happen by chance.
            totals = ratios[since:].cumsum(0)[raised - since :]
            own = totals[:, totals[0].argmax()]
            is_over = np.maximum.accumulate(totals.max(1)) - totals.max(1) > log(self.horizon)
            is_over &= np.maximum.accumulate(own) - own > log(self.horizon)
            if not is_over.any():
                yield Fall(since, raised, None)
                return
            until = raised + int(own[: is_over.argmax()].argmax())
            yield Fall(since, raised, until)
            start = until + 1

    def _correlations(self, hits: Array, trials: Array) -> Array:
        """A window is judged by the reference windows before it, which a fall cannot inflate."""
        known = np.arange(len(hits)).clip(FEWEST_WINDOWS, min(self.reference, len(hits))) - 1
        spread = _dispersions(hits, trials)[known]
        size = np.minimum(trials, trials.cumsum()[known] / (known + 1))
        return np.minimum((spread - 1) / np.maximum(size - 1, 1), 0.99)


def _dispersions(hits: Array, trials: Array) -> Array:
    """An 80% upper bound on the variance over the binomial's, from each start of the windows."""
    rate, degrees = hits.cumsum() / trials.cumsum(), np.arange(len(hits)).clip(1)
    squares = (hits**2 / trials).cumsum() - rate * hits.cumsum()
    pearson = squares / np.maximum(rate * (1 - rate), 1e-12) * (rate * (1 - rate) > 0)
    fifth = degrees * (1 - 2 / (9 * degrees) + _FIFTH * np.sqrt(2 / (9 * degrees))) ** 3
    return np.maximum(pearson / fifth, 1)
