"""Giving equal codes to equal strings."""

from __future__ import annotations

import numpy as np

from streameval.kernels import simd
from streameval.kernels.jit import In, Out, allocating_kernel

_SLOT_BITS = 14
_MIXER = np.uint64(0x9E3779B97F4A7C15)
# Arithmetic on a uint64 stays unsigned only with unsigned constants.
_ONE = np.uint64(1)
_EIGHT = np.uint64(8)

# What is kept of each distinct string.
_HEAD, _TAIL, _LENGTH, _START = range(4)


@allocating_kernel
def encode(text: In, starts: In, stops: In, codes: Out, firsts: Out) -> int:
    """Write a code for each span of `text`, and each code's first row. Return the number of codes.

    Return -1 if `firsts` is too short, or a span does not lie within `text`.
    """
    slots = np.full(1 << _SLOT_BITS, -1, np.int16)
    known = np.empty((len(firsts), 4), np.uint64)
    code_count = 0
    size = np.uint64(len(text))
    for row in range(len(codes)):
        start = np.uint64(np.int64(starts[row]))
        stop = np.uint64(np.int64(stops[row]))
        if not start <= stop <= size:
            return -1
        # A string of up to 16 bytes is known by its length and its first and last eight.
        length = stop - start
        head = np.uint64(0)
        tail = np.uint64(0)
        if start + _EIGHT <= size and length:
            head = simd.word(text, start) << _EIGHT * (_EIGHT - min(length, _EIGHT))
            tail = simd.word(text, max(stop, start + _EIGHT) - _EIGHT) * np.uint64(length > _EIGHT)
        else:  # Near the end of the text, a whole word cannot be read.
            for byte in range(start, stop):
                head = head >> _EIGHT | np.uint64(text[byte]) << np.uint64(56)
        hashed = (head + length) * _MIXER
        at = start + _EIGHT
        while at + _EIGHT < stop:
            hashed = (hashed ^ hashed >> np.uint64(32) ^ simd.word(text, at)) * _MIXER
            at += _EIGHT
        slot = (hashed ^ hashed >> np.uint64(32) ^ tail) * _MIXER >> np.uint64(64 - _SLOT_BITS)
        while True:
            if slots[slot] < 0:
                if code_count == min(len(firsts), len(slots) // 4):
                    return -1
                slots[slot] = code_count
                firsts[code_count] = row
                known[code_count, _HEAD] = head
                known[code_count, _TAIL] = tail
                known[code_count, _LENGTH] = length
                known[code_count, _START] = start
                code_count += 1
            code = np.uint16(slots[slot])
            same = (known[code, _HEAD] == head) & (known[code, _TAIL] == tail)
            same &= known[code, _LENGTH] == length
            at = _EIGHT
            while same and at + _EIGHT < length:
                same = simd.word(text, start + at) == simd.word(text, known[code, _START] + at)
                at += _EIGHT
            if same:
                codes[row] = code
                break
            slot = (slot + _ONE) & np.uint64(len(slots) - 1)
    return code_count
