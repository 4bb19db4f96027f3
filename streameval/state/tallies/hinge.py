"""The sum of multiclass rows' hinge losses, by Crammer and Singer's rule."""

from __future__ import annotations

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array
from streameval.state.tables.buffer import TRUE, BufferedRows
from streameval.state.tables.grid import places_of
from streameval.state.tables.table import Table
from streameval.state.tallies.fixed_point import LIMB, FixedPointSums

_INFINITE = 1025
"""The key of an infinite loss. It is past the exponent of every float."""


class Hinge(FixedPointSums):
    """Rows, and the sum of their losses, by a power of two that each loss is divided by.

    A loss has no bound, so only that division lets it be summed in fixed point.
    """

    plain_columns = 1
    unit = 2.0**-10

    def count(self, rows: BufferedRows) -> Table:
        rows = rows.kept()
        if not len(rows.slots):
            return self.empty(rows.has_dimensions)
        losses = _losses(rows.arrays["scores"], rows.ids[TRUE])
        if "is_nan" in rows.arrays:
            losses[rows.arrays["is_nan"]] = np.inf
        is_infinite = np.isinf(losses)
        powers = np.where(is_infinite, _INFINITE, np.maximum(np.frexp(losses)[1], 0))
        fractions = np.where(is_infinite, 1.0, np.ldexp(losses, -powers))

        keys, places = places_of([*rows.by, powers])
        sums = np.zeros((len(keys), 1, self.width), np.int64 if rows.weights is None else float)
        kernels.ranking.add_up(places, fractions[:, None], rows.weights, self.unit, LIMB, sums)
        has_weight = sums[:, 0, 0] > 0
        return Table(keys[has_weight], sums[has_weight, 0])


def _losses(scores: Array, true: Array) -> Array:
    """Return by how much each row's true class falls short of leading all others by 1."""
    cells = np.arange(len(true)), true
    own = scores[cells].astype(np.float64)
    others = scores.copy()
    others[cells] = -np.inf
    best_other = others.max(axis=1)
    with np.errstate(invalid="ignore", over="ignore"):
        margins = np.where(own == best_other, 0, own - best_other)  # Equal infinities tie.
    return np.maximum(1 - margins, 0)


HINGE = Hinge("hinge", (range(_INFINITE + 1),), width=3, needs_scores=True)
