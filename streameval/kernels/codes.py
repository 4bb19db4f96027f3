"""Checking and translating dictionary codes."""

from __future__ import annotations

import numpy as np

from streameval.kernels.jit import In, Kernel, Out


@Kernel
def mark(codes: In, used: Out) -> bool:
    """Set `used` at every code. False if a code lies outside it."""
    for row in range(len(codes)):
        code = np.uint64(np.int64(codes[row]))
        if code >= np.uint64(len(used)):
            return False
        used[code] = True
    return True


@Kernel
def translate(codes: In, table: In, out: Out) -> None:
    """Look each code up in `table`, which is not empty."""
    last = np.uint64(len(table) - 1)
    for row in range(len(codes)):
        out[row] = table[min(np.uint64(np.int64(codes[row])), last)]


@Kernel
def narrow_flags(numbers: In, out: Out) -> bool:
    """Copy numbers to bytes. False unless each is 0 or 1."""
    seen = np.int64(0)
    for row in range(len(out)):
        seen |= np.int64(numbers[row])
        out[row] = numbers[row]
    return bool(0 <= seen <= 1)
