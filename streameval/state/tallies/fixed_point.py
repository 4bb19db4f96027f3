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


class FixedPointSums(Tally):
    """After some plain counts, each sum is two columns: `unit`s, and LIMBths of one.

    With weights the columns are floats, and the second of each two is 0.
    """

    plain_columns: ClassVar[int]
    unit: ClassVar[float]

    def fold(self, table: Table) -> Table:
        """In place, which changes no sum. Only a table that has just been made has any to carry."""
        if table.values.dtype == np.int64 and table.values.flags.writeable:
            kernels.calibration.carry(table.values, self.plain_columns + 1, _LIMB_BITS)
        return table

    def magnitude(self, table: Table) -> float:
        """Limbs are left out: each is under one unit, however many rows there are."""
        counts = table.values[:, : self.plain_columns]
        units = table.values[:, self.plain_columns :: 2]
        return float(counts.sum(dtype=float) + units.sum(dtype=float))

    def is_possible(self, table: Table) -> bool:
        limbs = table.values[:, self.plain_columns + 1 :: 2]
        return bool(table.values[:, 0].all() and (limbs.dtype == np.float64 or limbs.max() < LIMB))

    @classmethod
    def sums(cls, table: Table) -> Array:
        """The counts and then the sums, each by entry."""
        counts, parts = np.split(table.values.T, [cls.plain_columns])
        return np.concatenate([counts, (parts[::2] + parts[1::2] / LIMB) * cls.unit])
