"""Giving equal codes to equal strings."""

from __future__ import annotations

import numpy as np

from streameval.kernels import simd
from streameval.kernels.jit import In, Out, allocating_kernel

_SLOT_BITS = 14
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_ONE, _EIGHT = np.uint64(1), np.uint64(8)


@allocating_kernel
def encode(text: In, starts: In, stops: In, codes: Out, firsts: Out) -> int:
    """Code each span of `text`, and note each code's first row. Returns how many codes there are.

    Returns -1 if `firsts` is too short, or a span does not lie within `text`.
    """
    slots = np.full(1 << _SLOT_BITS, -1, np.int16)
    known = np.empty((len(firsts), 4), np.uint64)
    found, size = 0, np.uint64(len(text))
    for row in range(len(codes)):
        start, stop = np.uint64(np.int64(starts[row])), np.uint64(np.int64(stops[row]))
        if not start <= stop <= size:
            return -1
        # A string of up to 16 bytes is known by its length and its first and last eight.
        length, head, tail = stop - start, np.uint64(0), np.uint64(0)
        if start + _EIGHT <= size and length:
            head = simd.word(text, start) << _EIGHT * (_EIGHT - min(length, _EIGHT))
            tail = simd.word(text, max(stop, start + _EIGHT) - _EIGHT) * np.uint64(length > _EIGHT)
        else:  # The same, without reading past the buffer's end.
            for byte in range(start, stop):
                head = head >> _EIGHT | np.uint64(text[byte]) << np.uint64(56)
        hashed, at = (head + length) * _MIXER, start + _EIGHT
        while at + _EIGHT < stop:
            hashed = (hashed ^ hashed >> np.uint64(32) ^ simd.word(text, at)) * _MIXER
            at += _EIGHT
        slot = (hashed ^ hashed >> np.uint64(32) ^ tail) * _MIXER >> np.uint64(64 - _SLOT_BITS)
        while True:
            if slots[slot] < 0:
                if found == min(len(firsts), len(slots) // 4):
                    return -1
                slots[slot], firsts[found] = found, row
                known[found, 0], known[found, 1] = head, tail
                known[found, 2], known[found, 3] = length, start
                found += 1
            code = np.uint16(slots[slot])
            same = (known[code, 0] == head) & (known[code, 1] == tail) & (known[code, 2] == length)
            at = _EIGHT
            while same and at + _EIGHT < length:
                same = simd.word(text, start + at) == simd.word(text, known[code, 3] + at)
                at += _EIGHT
            if same:
                codes[row] = code
                break
            slot = (slot + _ONE) & np.uint64(len(slots) - 1)
    return found
