"""One series of windows as the detector reads it: in real trials, or in pseudo-trials."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from math import isfinite, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from streameval.analysis.watched import Watched
from streameval.inputs.values import Array
from streameval.metrics.alarms import Detector
from streameval.metrics.distributions import sign_test
from streameval.metrics.pseudo_trials import PseudoTrials

# The binomial's tails are lighter than a metric's may be, so no window's evidence is fully trusted.
_WINDOWS_TO_RAISE = 3.5
_WINDOWS_TO_RAISE_IF_UNBOUNDED = 4.5
_FEWEST_FOR_A_SPREAD = 4


class Counted(NamedTuple):
    """A share of unweighted rows, by window."""

    hits: Array
    trials: Array


class Measured(NamedTuple):
    """Any other metric, by window."""

    values: Array
    sizes: Array
    """How many rows of equal weight each value rests on."""
    pooled: Callable[[int, int], float]
    """Returns the metric of all the rows from one window up to, and not including, another."""
    ends: tuple[Array, Array] | None = None
    """The least and the greatest that the values may be, if a sketch leaves them in doubt."""


class ShareReading:
    """Hits in real trials."""

    def __init__(self, counted: Counted, watched: Watched, detector: Detector) -> None:
        self.hits, self.trials = counted
        self.detector = detector
        self._watched = watched
        if watched.bound is not None:
            self.floor = watched.rate(watched.bound)
        else:
            self.floor = detector.floor_of(*counted) if len(self.hits) else 0.0

    @property
    def bound(self) -> float:
        """The metric's value at the floor."""
        return self._watched.value(self.floor)

    def value(self, start: int, stop: int) -> float:
        """Return the metric of some windows together."""
        return self._watched.value(self.hits[start:stop].sum() / self.trials[start:stop].sum())

    def is_under(self, total: Reading | None) -> bool:
        """Return whether a few windows are clearly too low. `total` gives a bare name its floor."""
        floor = self.floor
        if self._watched.bound is None:
            floor = total.floor if total else 0.0
        return self.detector.is_under(self.hits, self.trials, floor)

    def is_far_under(self, start: int) -> bool:
        """Return whether the windows from `start` on are together far too low."""
        return self.detector.is_far_under(self.hits[start:], self.trials[start:], self.floor)

    def may_hide_a_fall(self, start: int) -> bool:
        """Return whether an alarm might last if the values were known exactly."""
        return False

    def collapsed(self, start: int) -> int:
        """Return how many newest windows from `start` on are far too low, yet too few to be sure.

        There are none in real trials, where one window is enough for an alarm.
        """
        return 0


class MeasuredReading:
    """Hits in pseudo-trials. It has the methods of `ShareReading`, and needs a window."""

    def __init__(self, measured: Measured, watched: Watched, detector: Detector) -> None:
        self._measured = measured
        self._watched = watched
        values = measured.values
        known = min(detector.reference, len(values))
        self._pseudo = pseudo = PseudoTrials(
            values,
            measured.sizes,
            detector.reference,
            measured.pooled(0, known),
            watched.limits,
            watched.is_higher_better,
            watched.bound,
        )
        fewest = _WINDOWS_TO_RAISE if pseudo.is_bounded else _WINDOWS_TO_RAISE_IF_UNBOUNDED
        self.detector = replace(detector, has_pseudo_trials=True, windows_to_raise=fewest)
        self.trials = pseudo.trials
        self.hits = self._hits(known, is_hopeful=True)
        self.floor = pseudo.floor or self.detector.floor_of(self.hits, self.trials)
        self._least_hits = None if measured.ends is None else self._hits(known, is_hopeful=False)

    @property
    def bound(self) -> float:
        if self._watched.bound is not None:
            return self._watched.bound
        low, high = self._watched.limits
        return min(max(self._pseudo.scale.value(self.floor - self._pseudo.bias), low), high)

    def value(self, start: int, stop: int) -> float:
        measured = self._measured
        pooled = measured.pooled(start, stop)
        if isfinite(pooled):
            return pooled
        return float(np.average(measured.values[start:stop], weights=measured.sizes[start:stop]))

    def is_under(self, total: Reading | None) -> bool:
        """A few windows do not show their spread, so they are judged by the total's."""
        if not isinstance(total, MeasuredReading):
            return False
        sizes = total._measured.sizes
        trials_per_row = total.trials[-1] / min(sizes[-1], sizes[: total.detector.reference].mean())
        trials = np.minimum(trials_per_row * self._measured.sizes, total.trials.max()).sum()
        return total._is_far_under(self.value(0, len(self.trials)), trials)

    def is_far_under(self, start: int) -> bool:
        windows = len(self.trials) - start
        if windows <= 0:
            return False
        value = self.value(start, len(self.trials))
        if self._watched.meets(value, self.bound):
            return False
        under = int((self.hits[start:] < self.floor * self.trials[start:]).sum())
        is_mostly_under = 2 * under > windows
        # This test needs no spread, so a wild window in the reference cannot blind it.
        if is_mostly_under and sign_test(under, windows - under) < self._rare:
            return True
        # One wild window can move an unbounded metric any distance.
        if not (is_mostly_under or self._pseudo.is_bounded):
            return False
        return self._is_far_under(value, self.trials[start:].sum())

    def may_hide_a_fall(self, start: int) -> bool:
        hits = self._least_hits
        if hits is None:
            return False
        floor = self._pseudo.floor or self.detector.floor_of(hits, self.trials)
        falls = self.detector.falls(hits, self.trials, floor, start) if floor else ()
        return any(fall.until is None for fall in falls)

    def collapsed(self, start: int) -> int:
        stop = len(self.trials)
        if start >= stop or not self.floor:
            return 0
        # A collapse within the reference inflates the spread, so try the windows before it too.
        met = np.flatnonzero(self.hits >= self.floor * self.trials)
        first = max(start, int(met.max(initial=-1)) + 1, _FEWEST_FOR_A_SPREAD)
        for since in range(first, min(stop, self.detector.reference)):
            detector = self.detector.with_reference(since)
            with_shorter_reference = MeasuredReading(self._measured, self._watched, detector)
            if windows := with_shorter_reference._collapsed(since):
                return windows
        return self._collapsed(start)

    def _collapsed(self, start: int) -> int:
        stop = len(self.trials)
        windows, is_strong = self.detector.withheld(self.hits, self.trials, self.floor, start)
        if self._pseudo.is_bounded:
            return windows if is_strong else 0
        # Clipping hides how far an unbounded metric went, so its own value is judged.
        windows = max(windows, 1)
        value = self.value(stop - windows, stop)
        return windows if self._is_far_under(value, self.trials[-windows:].sum()) else 0

    @property
    def _rare(self) -> float:
        """The chance of a false doubt at one window."""
        return self.detector.chance / self.detector.horizon

    def _is_far_under(self, value: float, trials: float) -> bool:
        """Return whether a value misses the bound by twice what chance could explain."""
        scale = self._pseudo.scale
        error = sqrt(self.floor * (1 - self.floor) / trials)
        margin = -2 * NormalDist().inv_cdf(self._rare) * error
        return bool(scale.rate(value) < scale.rate(self.bound) - margin)

    def _hits(self, known: int, is_hopeful: bool) -> Array:
        """Return the hits that speak least for a fall, or most, within a sketch's bounds."""
        measured = self._measured
        if measured.ends is None:
            return self._pseudo.hits()
        low, high = measured.ends
        takes_high = np.full(len(low), is_hopeful == self._watched.is_higher_better)
        if self._watched.bound is None:
            takes_high[:known] ^= True
        return self._pseudo.hits(np.where(takes_high, high, low) - measured.values)


Reading = ShareReading | MeasuredReading


def reading_of(data: Counted | Measured, watched: Watched, detector: Detector) -> Reading:
    if isinstance(data, Counted):
        return ShareReading(data, watched, detector)
    return MeasuredReading(data, watched, detector)
