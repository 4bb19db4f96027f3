"""Intervals of a large confusion matrix, from copies in which each cell is nudged up or down.

A metric of thousands of cells is close to normal, so its variance and bias settle its interval.
A few hundred such replicates give both, at one random bit a cell. This is Fay's replication.
"""

from __future__ import annotations

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array
from streameval.metrics.confusion import Confusion
from streameval.metrics.distributions import student
from streameval.metrics.entries import Entries
from streameval.metrics.sampler import Interval, RowKinds

BLOCKS = 32
_COPIES = 8
"""The replicates in a block: one for each bit of a byte."""

_NUDGE = 1e-3
"""The share of its standard deviation by which a cell moves. It keeps the cells positive."""


class Replicator:
    """Makes blocks of replicates of the matrix of some kinds of row."""

    def __init__(self, kinds: RowKinds, size: int) -> None:
        self._matrix = Confusion.of(kinds.keys, kinds.rows * kinds.weight, size)
        self._steps = _NUDGE * np.sqrt(kinds.rows) * kinds.weight

    def __call__(self, rng: np.random.Generator) -> Confusion:
        """Return a stack: the matrix itself, the mirror image of the first replicate, and each."""
        matrix = self._matrix
        keys = matrix.pairs.keys
        signs = rng.integers(0, 1 << _COPIES, len(keys), np.uint8)

        def pairs() -> Entries:
            directions = 2.0 * np.unpackbits(signs[None], axis=0) - 1
            return Entries(keys, _stacked(matrix.pairs.weight, directions * self._steps))

        changes = np.zeros((matrix.size, len(matrix.margins), _COPIES))
        kernels.replicates.add_steps(keys, self._steps, signs, changes)
        margins = _stacked(matrix.margins, changes.transpose(1, 2, 0))
        return Confusion(matrix.size, pairs, lambda: margins)


def interval(estimate: float, values: Array, limits: tuple[float, float], level: float) -> Interval:
    """Return the interval from a metric's values, by set of pseudo-rows, block and matrix."""
    centre = values[:, 0, 0]
    changes = values[..., 1:] - centre[:, None, None]
    mirrored = changes[..., 0]
    replicates = changes[..., 1:]
    # A replicate and its mirror image cancel, but for the metric's curvature.
    bias = ((mirrored + replicates[..., 0]) / 2).mean(axis=1) / _NUDGE**2
    spread = np.sqrt((replicates**2).mean(axis=(1, 2))) / _NUDGE
    margin = student(BLOCKS * _COPIES, level) * spread
    ends = np.clip([centre - bias - margin, centre - bias + margin], *limits)
    ends = np.append(ends, estimate)
    return Interval(estimate, float(np.nanmin(ends)), float(np.nanmax(ends)))


def _stacked(counts: Array, changes: Array) -> Array:
    """Return the counts of a block's stack, given those changes that make its replicates."""
    stack = np.empty((*counts.shape[:-1], 2 + _COPIES, counts.shape[-1]))
    stack[..., 0, :] = counts
    np.subtract(counts, changes[..., 0, :], out=stack[..., 1, :])
    np.add(counts[..., None, :], changes, out=stack[..., 2:, :])
    return stack
