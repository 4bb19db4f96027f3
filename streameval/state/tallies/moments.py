"""The sums behind a mean and its interval, as whole numbers that no order of adding changes."""

from __future__ import annotations

import numpy as np

from streameval import kernels
from streameval.state.tables.buffer import BufferedRows
from streameval.state.tables.table import Table
from streameval.state.tallies.tally import Tally

POWERS = 4
"""Term `POWERS * a + b` is the sum of weight**a * value**b. Rows of weight 1 have only a = 0."""
NOT_ZERO_OR_ONE = POWERS * POWERS
"""The term that counts the rows with some weight whose value is neither 0 nor 1."""
DIGIT_BITS = 24
UNIT_DIGIT = 280
"""The place of the digit that counts ones. Those below it reach the sixth power of any float."""

_PARTS = 2 * (NOT_ZERO_OR_ONE + 1)
_PLACES = 460
_CARRIED_FROM = 2.0**56
"""It takes billions of rows to make a digit this large."""
_MOST_DIGITS_A_ROW = 9 * 2 * 4 + 1
"""A weighted row adds to nine terms, with two floats of four digits each, and to one count."""


class Moments(Tally):
    """Sums of powers of weights and values, in fixed point.

    The keys are a part and a digit's place. Part `2 * term` adds to a term, and the next part
    subtracts from it. Adding carries no digits, so tables add as any others do.
    """

    def count(self, rows: BufferedRows) -> Table:
        order = np.flatnonzero(rows.slots >= 0)
        slot_count = 1
        if rows.has_dimensions:
            order = order[rows.slots[order].argsort()]
            slot_count += int(np.count_nonzero(np.diff(rows.slots[order])))
        room = min(len(order) * _MOST_DIGITS_A_ROW, slot_count * _PARTS * _PLACES)
        keys = np.empty((room, 3), np.int64)
        digits = np.empty((room, 1), np.int64)
        sums = np.zeros((_PARTS, _PLACES), np.int64)
        size = kernels.moments.count(
            order, rows.slots, rows.arrays["values"], rows.weights, sums, keys, digits
        )
        first_key = 0 if rows.has_dimensions else 1
        return Table(keys[:size, first_key:].copy(), digits[:size].copy())

    def doubled(self, table: Table) -> Table:
        """Return twice the table, with its digits carried if they come near to overflowing."""
        table = super().doubled(table)
        if self.magnitude(table) < _CARRIED_FROM:
            return table
        carries, digits = np.divmod(table.values, 1 << DIGIT_BITS)
        next_places = table.keys.copy()
        next_places[:, -1] += 1
        return Table.sum([Table(table.keys, digits), Table(next_places, carries)]).nonzero()

    def magnitude(self, table: Table) -> float:
        """Return the largest total of one digit, since different digits are never added."""
        digits = table.keys[:, -2] * _PLACES + table.keys[:, -1]
        return float(np.bincount(digits, table.values[:, 0]).max(initial=0))

    def is_possible(self, table: Table) -> bool:
        terms, is_negative = np.divmod(table.keys[:, -2], 2)
        is_a_count = (terms == 0) | (terms == POWERS) | (terms == NOT_ZERO_OR_ONE)
        return not (is_a_count & (is_negative == 1)).any()


MOMENTS = Moments("moments", (range(_PARTS), range(_PLACES)))
