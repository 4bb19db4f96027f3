"""Packing integers into as few bits as they need. docs/reference/saved-format.md has the layout."""

from __future__ import annotations

import numpy as np

from streameval.kernels import simd
from streameval.kernels.jit import In, Out, helper, kernel

_ZERO = np.uint64(0)
_ONE = np.uint64(1)
_WORD_BITS = np.uint64(64)
_BYTE_BITS = np.uint64(8)
_BYTE_MASK = np.uint64(255)


@helper
def _number(matrix: In, row: np.uint64, column: int, is_difference: bool) -> np.int64:
    """Return a cell, or its difference from the one above, which wraps around on overflow."""
    above = matrix[row - _ONE, column] if is_difference and row else 0
    return np.int64(np.uint64(matrix[row, column]) - np.uint64(above))


@kernel
def pack(matrix: In, as_differences: bool, block: Out, words: Out) -> int:
    """Write a matrix as packed words, and return their number.

    `block` is scratch room, as long as a block. `words` has room for every cell, and for two more
    words for each block of each column.
    """
    end = _ZERO
    for first in range(0, len(matrix), len(block)):
        rows = np.uint64(min(len(block), len(matrix) - first))
        for column in range(matrix.shape[1]):
            least = _number(matrix, np.uint64(first), column, as_differences)
            for row in range(rows):
                number = _number(matrix, np.uint64(first) + row, column, as_differences)
                least = min(least, number)
                block[row] = number
            used_bits = _ZERO
            for row in range(rows):
                block[row] -= np.uint64(least)
                used_bits |= block[row]
            lowest_bit = used_bits & (_ZERO - used_bits)
            shift = simd.bit_length(lowest_bit >> _ONE)
            width = simd.bit_length(used_bits >> shift)
            words[end] = shift << _BYTE_BITS | width
            words[end + _ONE] = least
            end += _ONE + _ONE

            word = filled = _ZERO
            for row in range(rows if width else _ZERO):
                bits = block[row] >> shift
                word |= bits << filled
                filled += width
                if filled >= _WORD_BITS:
                    words[end] = word
                    end += _ONE
                    filled -= _WORD_BITS
                    word = bits >> (width - filled) if filled else _ZERO
            if filled:
                words[end] = word
                end += _ONE
    return int(np.int64(end))


@kernel
def unpack(words: In, as_differences: bool, block_rows: int, matrix: Out) -> bool:
    """Fill a matrix from packed words, and return whether they fit its shape exactly."""
    at = _ZERO
    end = np.uint64(len(words))
    for first in range(0, len(matrix), block_rows):
        rows = np.uint64(min(block_rows, len(matrix) - first))
        for column in range(matrix.shape[1]):
            if at + _ONE >= end:
                return False
            width = words[at] & _BYTE_MASK
            shift = words[at] >> _BYTE_BITS
            least = words[at + _ONE]
            at += _ONE + _ONE
            length = (rows * width + _WORD_BITS - _ONE) // _WORD_BITS
            if shift >= _WORD_BITS or width + shift > _WORD_BITS or at + length > end:
                return False

            mask = ~_ZERO >> (_WORD_BITS - width) if width else _ZERO
            above = np.uint64(matrix[first - 1, column]) if as_differences and first else _ZERO
            last_word = at + length - _ONE
            for row in range(rows):
                word, skipped = divmod(row * width, _WORD_BITS)
                low = words[min(at + word, last_word)] >> skipped
                high = words[min(at + word + _ONE, last_word)] << _ONE << (~skipped & np.uint64(63))
                number = above + least + (((low | high) & mask) << shift)
                matrix[np.uint64(first) + row, column] = np.int64(number)
                above = number if as_differences else _ZERO
            at += length
    return bool(at == end)
