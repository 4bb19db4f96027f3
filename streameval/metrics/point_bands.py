"""The ends of an operating point's interval on one curve, from a band of curves around it.

Cells are arrays whose first axis is TP, FP, FN and TN. The square root of a count has a standard
error of a half whatever its size, so that is the scale on which curves are moved.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import cos, pi
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio
from streameval.metrics.curves import CurveSteps
from streameval.metrics.distributions import bisected

_DIRECTIONS = 16
_ANGLES = np.arange(_DIRECTIONS) * 2 * pi / _DIRECTIONS
_TURNS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_NUDGE = 1e-4
_NO_SLOPE = 1e-6
_FINEST_STEP = 0.2
"""Thresholds whose counts differ by less than this, in square roots, are as good as one."""

# docs/reference/intervals.md has the coverage that these give.
_PSEUDO_ROWS = 0.75
"""A count that moves up gets these first, so that a count of 0 is not taken as certain."""
_CHANCES_A_LENGTH = 0.35
_LONGEST_STEP = 1.0

_NORMAL = NormalDist()


@dataclass(frozen=True)
class Target:
    """An operating point, as functions of cells."""

    merit: Callable[[Array], Array]
    """The goal, with its sign changed if lower is better. It is NaN where undefined."""
    slack: Callable[[Array], Array]
    """How far the condition is exceeded. It is met from 0 up."""
    is_crossing: bool
    """Whether the point is where the slack rises through 0, and not the best that meets it."""


class End(NamedTuple):
    """One end of an interval, and the place in the band that it comes from."""

    merit: float
    """It is -inf if no threshold meets the condition."""
    angle: float
    selected: float
    """The share of the weight that is at or above the threshold."""


def cells_along(positives: Array, negatives: Array) -> Array:
    """Return the cells before the first step and after each. Steps are the last axis."""
    steps = np.stack([positives, negatives]).astype(float)
    selected = np.concatenate([np.zeros_like(steps[..., :1]), steps.cumsum(-1)], axis=-1)
    return np.concatenate([selected, selected[..., -1:] - selected])


class Band:
    """The curves that a sample does not rule out, in the directions that move one point."""

    def __init__(self, target: Target, steps: CurveSteps, sound: range, weights: Array) -> None:
        """`weights` has the weight of one independent positive row, and of one negative row."""
        self._target = target
        self._weights = np.tile(weights, 2)[:, None]
        cells = cells_along(steps.positives, steps.negatives)
        rows = _thinned(cells / self._weights)
        self.class_sizes = float(rows[0, -1]), float(rows[1, -1])
        # Each end is there twice: as the last threshold of the sample, past which the population
        # may have rows, and as the infinite one, past which it has none.
        self._rows = np.column_stack([rows[:, 0], rows, rows[:, -1]])
        self._is_possible = np.ones(self._rows.shape, bool)
        self._is_possible[:2, 0] = self._is_possible[2:, -1] = False
        self._is_sound = np.ones(self._rows.shape[1], bool)
        self._is_sound[:2] = 0 in sound
        self._is_sound[-2:] = len(steps.positives) in sound
        self._selected = ratio((self._rows * self._weights)[:2].sum(0), cells[:, 0].sum())

    def ends(self, level: float) -> tuple[End, End]:
        """Return the worse end and the better end."""
        of_goal, of_condition = self._slopes(self._rows)
        plane = _plane(of_goal, of_condition)
        directions = _TURNS @ np.stack(plane, axis=1)
        roots = np.sqrt(self._rows[:, None] + _PSEUDO_ROWS * np.maximum(directions, 0))
        z = _NORMAL.inv_cdf((1 + level) / 2)
        merits = self._merits(roots, directions, z)
        better = self._end(merits, int(merits.max(axis=1).argmax()))
        if not self._target.is_crossing:
            # Each threshold that might be the best is one more chance for the sample to flatter.
            hoped = merits.max(axis=0)
            might_be_best = (hoped > -np.inf) & (hoped >= merits.max(axis=1).min())
            lengths = np.maximum(self._lengths(of_goal), self._lengths(of_condition))
            length = lengths[might_be_best[1:] & might_be_best[:-1]].sum()
            merits = self._merits(roots, directions, _critical_value(length, level))
        return self._end(merits, int(merits.max(axis=1).argmin())), better

    def influence(self, cells: Array, angle: float) -> Array:
        """Return how many standard errors a unit of weight in each cell moves an end by."""
        rows = cells[:, None] / self._weights
        first, second = _plane(*self._slopes(rows))
        direction = np.cos(angle) * first + np.sin(angle) * second
        return np.asarray(direction / np.sqrt(rows + 0.5) / self._weights)[:, 0]

    def _end(self, merits: Array, direction: int) -> End:
        place = merits[direction].argmax()
        return End(float(merits[direction, place]), _ANGLES[direction], self._selected[place])

    def _merits(self, roots: Array, directions: Array, z: float) -> Array:
        """Return the merit by direction and threshold, which is -inf where the point is not."""
        radius = z / 2 / cos(pi / _DIRECTIONS)  # The polygon must enclose the circle.
        cells = radius * directions
        cells += roots
        np.maximum(cells, 0, out=cells)
        cells *= cells
        cells *= (self._weights * self._is_possible)[:, None]
        slack = self._target.slack(cells)
        if self._target.is_crossing:
            return self._merits_at_crossing(cells, slack)
        merits = self._target.merit(cells)
        return np.where((slack >= 0) & self._is_sound & ~np.isnan(merits), merits, -np.inf)

    def _merits_at_crossing(self, cells: Array, slack: Array) -> Array:
        """Return the merit where each curve's slack first reaches 0, in the step that it does."""
        curves = np.arange(len(slack))
        is_reached = slack >= 0
        is_reached[:, -1] = True
        after = is_reached.argmax(axis=1)
        before = np.maximum(after - 1, 0)
        rise = slack[curves, after] - slack[curves, before]
        part = np.clip(ratio(-slack[curves, before], rise, 1.0), 0, 1)
        crossing = (1 - part) * cells[:, curves, before] + part * cells[:, curves, after]
        merits = np.full(slack.shape, -np.inf)
        found = self._target.merit(crossing)
        merits[curves, after] = np.where(np.isnan(found), -np.inf, found)
        return merits

    def _slopes(self, rows: Array) -> tuple[Array, Array]:
        """Return the directions in which the merit and the slack rise fastest."""
        roots = np.sqrt(rows + 0.5)[:, None]
        nudges = _NUDGE * np.eye(4)[..., None]
        above = (roots + nudges) ** 2 * self._weights[:, None]
        below = (roots - nudges) ** 2 * self._weights[:, None]
        merit = self._target.merit
        slack = self._target.slack
        return _unit(merit(above) - merit(below)), _unit(slack(above) - slack(below))

    def _lengths(self, direction: Array) -> Array:
        """Return, for each step, about twice the correlation that a metric's error loses in it."""
        slopes = direction / np.sqrt(self._rows + 0.5)
        by_row = (slopes[:2] - slopes[2:]) ** 2
        lengths = (np.diff(self._rows[:2]) * (by_row[:, 1:] + by_row[:, :-1]) / 2).sum(axis=0)
        return np.asarray(np.minimum(lengths, _LONGEST_STEP))


def _thinned(rows: Array) -> Array:
    """Return the cells without the thresholds that are far less than a standard error apart."""
    roots = np.sqrt(rows)
    progress = roots[0] + roots[1] - roots[2] - roots[3]
    moves = np.diff(progress // _FINEST_STEP) != 0
    return rows[:, np.append(True, moves) | np.append(moves, True)]


def _unit(vectors: Array, least: float = 0.0) -> Array:
    """Return vectors of length 1 along the first axis, or of 0 if they are no more than `least`."""
    lengths = np.sqrt((vectors**2).sum(axis=0))
    is_long = lengths > least
    return np.where(is_long, vectors, 0) / np.where(is_long, lengths, 1)


def _plane(first: Array, second: Array) -> tuple[Array, Array]:
    """Return two directions at right angles that span the same plane as these."""
    return first, _unit(second - first * (first * second).sum(axis=0), _NO_SLOPE)


def _critical_value(length: float, level: float) -> float:
    """Return the standard errors that the luckiest threshold of a stretch rarely exceeds.

    This has the form of Miller and Siegmund's approximation for a maximally selected statistic.
    """

    def is_too_few(z: float) -> bool:
        chance = _NORMAL.cdf(-z) + _CHANCES_A_LENGTH * length * z * _NORMAL.pdf(z)
        return chance > (1 - level) / 2

    return bisected(is_too_few, _NORMAL.inv_cdf((1 + level) / 2), 10)
