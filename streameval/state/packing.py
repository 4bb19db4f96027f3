"""The arrays of large tables as they are saved, in as few bits as they need."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval import kernels, storage

LEAST_PACKED_ROWS = 1 << 12
"""A smaller array is saved as it is, which release 1 can read too."""

_BLOCK_ROWS = 256
_WORDS_BEFORE_BLOCK = 2


def packed(arrays: storage.Arrays) -> tuple[dict[str, Any], storage.Arrays]:
    """Return the header's description of the arrays that are packed, and all arrays as saved."""
    described = {}
    saved = dict(arrays)
    for name, array in arrays.items():
        if len(array) < LEAST_PACKED_ROWS:
            continue
        words = np.empty(array.size + _header_words(*array.shape), np.uint64)
        block = np.empty(_BLOCK_ROWS, np.uint64)
        bits = array.view(np.int64) if array.dtype == np.float64 else np.asarray(array, np.int64)
        count = kernels.packing.pack(bits, _ascends(name), block, words)
        saved[name] = words[:count].view(np.int64).reshape(-1, 1)
        described[name] = [f"<{array.dtype.kind}8", array.shape]
    return described, saved


def unpacked(described: dict[str, Any], saved: storage.Arrays) -> storage.Arrays:
    """Return the arrays that `packed` was given, or raise ValueError if the words do not fit."""
    arrays = dict(saved)
    for name, (dtype, (rows, columns)) in dict(described).items():
        words = saved[name].reshape(-1).view(np.uint64)
        # This also keeps a small file from asking for any amount of memory.
        fits = 0 < _header_words(rows, columns) <= len(words) and dtype in ("<i8", "<f8")
        if fits:
            matrix = np.empty((rows, columns), np.int64)
            fits = kernels.packing.unpack(words, _ascends(name), _BLOCK_ROWS, matrix)
        if not fits:
            raise ValueError(f"the packed words of {name} do not fit its shape")
        arrays[name] = matrix.view(np.float64 if dtype == "<f8" else np.int64)
    return arrays


def _ascends(name: str) -> bool:
    """Return whether an array is sorted, so that differences are smaller than its numbers."""
    return name.endswith(".keys")


def _header_words(rows: int, columns: int) -> int:
    """Return how many words describe the blocks of a matrix."""
    blocks = (rows + _BLOCK_ROWS - 1) // _BLOCK_ROWS
    return _WORDS_BEFORE_BLOCK * blocks * columns
