"""The detector of falls, run in both directions on each of several shares of a series' rows."""

from __future__ import annotations

from collections.abc import Iterator
from math import log
from typing import NamedTuple

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.alarms import ODDS, Detector, Fall
from streameval.metrics.distributions import beta_quantiles
from streameval.state.counting.reference_windows import REFERENCE_WINDOWS


class Move(NamedTuple):
    """A share that left its limits. Its `fall` may be a rise."""

    column: int
    bound: float
    fall: Fall | None
    """None if the newest windows are far past the bound, but vary too much to be certain."""


def moves(weights: Array, detector: Detector) -> Iterator[Move]:
    """Yield the moves of the shares, given rows by window and share. Every window has rows."""
    trials = weights.sum(axis=1)
    start = detector.reference
    for is_rise in (False, True):
        # A rise of a share is a fall of all the rest.
        all_hits = trials[:, None] - weights if is_rise else weights
        for column in _candidates(all_hits, trials, detector).tolist():
            hits = all_hits[:, column].copy()
            floor = detector.floor_of(hits, trials)
            if not 0 < floor < 1:
                continue
            bound = 1 - floor if is_rise else floor
            falls = list(detector.falls(hits, trials, floor, start))
            yield from (Move(column, bound, fall) for fall in falls)
            ends = [len(hits) if fall.until is None else fall.until + 1 for fall in falls]
            first = max(start, len(hits) - REFERENCE_WINDOWS, *ends)
            if detector.is_far_under(hits[first:], trials[first:], floor):
                yield Move(column, bound, None)


def common_shares(weights: Array, reference: int) -> Iterator[tuple[int, Array]]:
    """Yield each column with a row or more in an average reference window, and its hits there."""
    for column in np.flatnonzero(weights[:reference].mean(axis=0) >= 1).tolist():
        yield column, weights[:reference, column].copy()


def _candidates(hits: Array, trials: Array, detector: Detector) -> Array:
    """Return the columns that could raise an alarm if their windows varied only by chance.

    That is the keenest that the detector gets, and it is much quicker to work out.
    """
    start = detector.reference
    usual = hits[:start].sum(axis=0)
    (columns,) = (usual > 0).nonzero()
    misses = np.maximum(trials[:start].sum() - usual[columns], 0)
    floors = beta_quantiles(detector.chance, usual[columns], misses + 1)
    later_trials = trials[start:, None]
    later_misses = later_trials - hits[start:, columns]
    # The detector's sum over the windows is at most their number times its greatest term.
    needed = log(detector.horizon / detector.chance / len(later_trials))
    is_candidate = np.zeros(len(columns), bool)
    for odds in ODDS.tolist():
        ratios = later_misses * log(odds) - later_trials * np.log(floors + (1 - floors) * odds)
        sums = ratios.cumsum(axis=0)
        lowest = np.minimum(np.minimum.accumulate(sums, axis=0), 0)
        is_candidate |= (sums - lowest).max(axis=0) >= needed
    return columns[is_candidate]
