"""Sums of fractions as two whole numbers, so that no order of adding changes them."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array
from streameval.state.tables.table import Table
from streameval.state.tallies.tally import Tally

_LIMB_BITS = 40
LIMB = 2.0**_LIMB_BITS
"""How many steps of a sum's second column, its limb, make one unit of its first."""

ROUNDING_SLACK = 1e-9
"""The share by which rounding may take a sum past its true bound."""


class FixedPointSums(Tally):
    """A tally whose values are some plain counts, and then two columns for each sum.

    The first of the two counts whole `unit`s, and the second counts steps of `unit / LIMB`. With
    weights the columns are floats, and the second is 0.
    """

    plain_columns: ClassVar[int]
    unit: ClassVar[float]

    def fold(self, table: Table) -> Table:
        """Carry whole units out of the limbs, and return the same table.

        Doing so in place changes no sum, and only a table that has just been made has any to carry.
        """
        if table.values.dtype == np.int64 and table.values.flags.writeable:
            kernels.calibration.carry(table.values, self.plain_columns + 1, _LIMB_BITS)
        return table

    def magnitude(self, table: Table) -> float:
        """Return the total of the counts and units. A limb is always under one unit."""
        counts = table.values[:, : self.plain_columns]
        units = table.values[:, self.plain_columns :: 2]
        return float(counts.sum(dtype=float) + units.sum(dtype=float))

    def is_possible(self, table: Table) -> bool:
        limbs = table.values[:, self.plain_columns + 1 :: 2]
        return bool(table.values[:, 0].all() and (limbs.dtype == np.float64 or limbs.max() < LIMB))

    @classmethod
    def sums(cls, table: Table) -> Array:
        """Return a row of floats for each count and then each sum, with a column for each entry."""
        counts, parts = np.split(table.values.T, [cls.plain_columns])
        return np.concatenate([counts, (parts[::2] + parts[1::2] / LIMB) * cls.unit])
