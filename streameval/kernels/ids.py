"""Turning numbers into ids, and rows into slots."""

from __future__ import annotations

import numpy as np

from streameval.kernels import MISS, UNKNOWN, simd
from streameval.kernels.jit import In, Out, helper, kernel

_MIXER = np.uint64(0x9E3779B97F4A7C15)
"""2**64 over the golden ratio, as in Fibonacci hashing."""

_WEIGHT_LIMIT = 1e100


@helper
def _place(table: In, number: int) -> np.uint64:
    """Return where `number` is, or would go, in a hash table of (number, id).

    A free place has the id UNKNOWN.
    """
    mask = np.uint64(len(table) - 1)
    bits = simd.bit_length(len(table) - 1)
    # Only high bits are mixed, so that neighbouring numbers share lines of the cache.
    offset = ((np.uint64(number) >> bits) * _MIXER) >> np.uint64(32)
    place = (np.uint64(number) + offset) & mask
    while (table[place, 0] != number) & (table[place, 1] != UNKNOWN):
        odd_step = ((np.uint64(number) * _MIXER) >> np.uint64(32)) | np.uint64(1)
        place = (place + odd_step) & mask
    return place


@kernel
def insert(numbers: In, ids: In, table: Out) -> None:
    """Put numbers and their ids in a hash table whose length is a power of two. It never fills."""
    for item in range(len(numbers)):
        place = _place(table, numbers[item])
        table[place, 0], table[place, 1] = numbers[item], ids[item]


@kernel
def look_up(numbers: In, table: In, out: Out) -> None:
    """Write each number's id in a hash table, or UNKNOWN."""
    for row in range(len(out)):
        simd.prefetch(numbers, row)
        out[row] = table[_place(table, numbers[row]), 1]


@kernel
def translate(codes: In, ids: In, out: Out) -> None:
    """Write each code's entry in `ids`, whose last entry is for codes that are out of range."""
    last = np.uint64(len(ids) - 1)
    for row in range(len(out)):
        out[row] = ids[min(np.uint64(np.int64(codes[row])), last)]


@kernel
def whole(floats: In, out: Out) -> bool:
    """Copy floats to integers, and return whether they all are whole."""
    all_whole = True
    for row in range(len(out)):
        value = floats[row] if abs(floats[row]) < 2.0**63 else 0.5
        out[row] = np.int64(value)
        all_whole &= out[row] == value
    return all_whole


@kernel
def mark(
    slots: In | None,
    mask: In | None,
    weights: In | None,
    buffered_weights: Out | None,
    end: int,
    out: Out,
) -> None:
    """Write each row's slot: MISS if it is masked, or else UNKNOWN if its weight is bad.

    The weights are copied to `buffered_weights`, from `end` on.
    """
    for row in range(len(out)):
        slot = 0 if slots is None else slots[row]
        if weights is not None and buffered_weights is not None:
            buffered_weights[np.uint64(end + row)] = weights[row] + 0.0  # This makes -0.0 into 0.0.
            slot = slot if (weights[row] >= 0) & (weights[row] < _WEIGHT_LIMIT) else UNKNOWN
        if mask is not None:
            slot = slot if mask[row] else MISS
        out[row] = slot
