"""From clusters' ids to 64 buckets. Saved states depend on every step, so none may change."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval.kernels.jit import In, Out, helper, kernel

_ZERO, _MINUS = b"0-"
_MAX_DIGITS = 20
_FNV_OFFSET = 0xCBF29CE484222325
_FNV_PRIME = 0x100000001B3


@helper
def _bucket(bits: Any) -> Any:
    """Return the top six bits of SplitMix64's output for this state."""
    bits += np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(58))


@kernel
def of_numbers(numbers: In, out: Out) -> None:
    """Write the bucket of each integer."""
    for row in range(len(out)):
        out[row] = _bucket(np.uint64(numbers[row]))


@kernel
def of_texts(text: In, ends: In, out: Out) -> None:
    """Write the bucket of each piece of `text`, which `ends` cuts up.

    A whole number, as Python prints it, has the bucket of that number. Other text has that of its
    FNV-1a hash.
    """
    start = 0
    for row in range(len(out)):
        stop = ends[row]
        first_digit = start + (start < stop and text[start] == _MINUS)
        is_number = 0 < stop - first_digit <= _MAX_DIGITS and (
            text[first_digit] != _ZERO or stop - start == 1
        )
        number = np.uint64(0)
        hashed = np.uint64(_FNV_OFFSET)
        for at in range(start, stop):
            hashed = (hashed ^ np.uint64(text[at])) * np.uint64(_FNV_PRIME)
            if at >= first_digit:
                digit = np.uint64(np.int64(text[at]) - _ZERO)
                is_number &= digit < np.uint64(10)
                number = number * np.uint64(10) + digit
        number = np.uint64(0) - number if first_digit > start else number
        out[row] = _bucket(number if is_number else hashed)
        start = stop
