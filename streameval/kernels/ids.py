"""Turning numbers into ids, and rows into slots."""

from __future__ import annotations

import numpy as np

from streameval.kernels import MISS, UNKNOWN, simd
from streameval.kernels.jit import In, Out, helper, kernel

_MIXER = np.uint64(0x9E3779B97F4A7C15)


@helper
def _place(table: In, number: int) -> np.uint64:
    """Where `number` is, or would go, in a hash table of (number, id). Free places are UNKNOWN."""
    last, bits = np.uint64(len(table) - 1), simd.bit_length(len(table) - 1)
    # Only high bits are mixed, so that neighbouring numbers share lines of the cache.
    place = np.uint64(number) + ((np.uint64(number) >> bits) * _MIXER >> np.uint64(32)) & last
    while (table[place, 0] != number) & (table[place, 1] != UNKNOWN):
        place = place + (np.uint64(number) * _MIXER >> np.uint64(32) | np.uint64(1)) & last
    return place


@kernel
def insert(numbers: In, ids: In, table: Out) -> None:
    """The table's length is a power of two, and it is never full."""
    for item in range(len(numbers)):
        place = _place(table, numbers[item])
        table[place, 0], table[place, 1] = numbers[item], ids[item]


@kernel
def look_up(numbers: In, table: In, out: Out) -> None:
    for row in range(len(out)):
        simd.prefetch(numbers, row)
        out[row] = table[_place(table, numbers[row]), 1]


@kernel
def translate(codes: In, ids: In, out: Out) -> None:
    """Look each code up in `ids`, whose last is for the codes that are out of range."""
    last = np.uint64(len(ids) - 1)
    for row in range(len(out)):
        out[row] = ids[min(np.uint64(np.int64(codes[row])), last)]


@kernel
def whole(floats: In, out: Out) -> bool:
    """Copy floats to integers. False unless they all are whole."""
    fit = True
    for row in range(len(out)):
        value = floats[row] if abs(floats[row]) < 2.0**63 else 0.5
        out[row] = np.int64(value)
        fit &= out[row] == value
    return fit


@kernel
def mark(
    slots: In | None, mask: In | None, weights: In | None, kept: Out | None, end: int, out: Out
) -> None:
    """Each row's slot: MISS if it is masked, else UNKNOWN for a bad weight.

    The weights are copied to `kept`, from `end` on.
    """
    for row in range(len(out)):
        slot = 0 if slots is None else slots[row]
        if weights is not None and kept is not None:
            kept[np.uint64(end + row)] = weights[row] + 0.0  # Which has no -0.0.
            slot = slot if (weights[row] >= 0) & (weights[row] < 1e100) else UNKNOWN
        if mask is not None:
            slot = slot if mask[row] else MISS
        out[row] = slot
