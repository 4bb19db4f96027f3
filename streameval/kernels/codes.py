"""Making and translating dictionary codes."""

from __future__ import annotations

import numpy as np

from streameval.kernels import simd
from streameval.kernels.jit import In, Kernel, Out

_SLOT_BITS = 14
_MIXER = np.uint64(0x9E3779B97F4A7C15)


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
def encode_text(offsets: In, text: In, codes: Out, firsts: Out) -> int:
    """Give equal codes to equal strings, and note each code's first row. Returns how many codes.

    Returns -1 if `firsts` is too short, or the offsets do not lie within `text`.
    """
    slots = np.full(1 << _SLOT_BITS, -1, np.int32)
    hashes = np.zeros(len(firsts), np.uint64)
    found = 0
    for row in range(len(codes)):
        start, stop = int(offsets[row]), int(offsets[row + 1])
        if not 0 <= start <= stop <= len(text):
            return -1
        hashed, at = np.uint64(stop - start), start
        while at < stop:
            piece = np.uint64(0)
            if at + 8 <= len(text):
                piece = simd.word(text, at) << np.uint64(64 - 8 * min(stop - at, 8))
            else:  # The same, without reading past the buffer's end.
                for byte in range(at, stop):
                    piece = piece >> np.uint64(8) | np.uint64(text[byte]) << np.uint64(56)
            hashed = (hashed ^ hashed >> np.uint64(32) ^ piece) * _MIXER
            at += 8
        slot = hashed >> np.uint64(64 - _SLOT_BITS)
        while True:
            code = slots[slot]
            if code < 0:
                if found == min(len(firsts), len(slots) // 4):
                    return -1
                slots[slot], firsts[found], hashes[found] = found, row, hashed
                found += 1
                continue
            first = np.uint32(firsts[np.uint32(code)])
            shift = offsets[first] - start
            same = hashes[np.uint32(code)] == hashed and offsets[first + 1] == stop + shift
            # Each step of the hash can be undone, so it vouches for the last piece.
            at = start
            while same and at + 8 < stop:
                same = simd.word(text, at) == simd.word(text, at + shift)
                at += 8
            if same:
                codes[row] = code
                break
            slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
    return found


@Kernel
def narrow_flags(numbers: In, out: Out) -> bool:
    """Copy numbers to bytes. False unless each is 0 or 1."""
    seen = np.int64(0)
    for row in range(len(out)):
        seen |= np.int64(numbers[row])
        out[row] = numbers[row]
    return bool(0 <= seen <= 1)
