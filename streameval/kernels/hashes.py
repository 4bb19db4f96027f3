"""From clusters' ids to 64 buckets. Saved states depend on every step, so none may change."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval.kernels.jit import In, Out, helper, kernel

_ZERO, _MINUS = b"0-"


@helper
def _bucket(bits: Any) -> Any:
    """The top six bits of SplitMix64's output for this state."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(58))


@kernel
def of_numbers(numbers: In, out: Out) -> None:
    for row in range(len(out)):
        out[row] = _bucket(np.uint64(numbers[row]))


@kernel
def of_texts(text: In, ends: In, out: Out) -> None:
    """A whole number as Python prints it stands for itself, and other text for its FNV-1a."""
    start = 0
    for row in range(len(out)):
        stop = ends[row]
        first = start + (start < stop and text[start] == _MINUS)
        is_number = 0 < stop - first <= 20 and (text[first] != _ZERO or stop - start == 1)
        number, hashed = np.uint64(0), np.uint64(0xCBF29CE484222325)
        for at in range(start, stop):
            hashed = (hashed ^ np.uint64(text[at])) * np.uint64(0x100000001B3)
            if at >= first:
                digit = np.uint64(np.int64(text[at]) - _ZERO)
                is_number &= digit < np.uint64(10)
                number = number * np.uint64(10) + digit
        number = np.uint64(0) - number if first > start else number
        out[row], start = _bucket(number if is_number else hashed), stop
