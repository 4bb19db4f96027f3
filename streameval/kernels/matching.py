"""Numbering rows' ids, of which there may be many millions, by 96-bit digests."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval.kernels import simd
from streameval.kernels.jit import In, Out, helper, kernel

_HALF, _LOW = np.uint64(32), np.uint64(2**32 - 1)
_HIGH_BITS = np.uint64(0x8080808080808080)
_SPACE, _MINUS, _POINT, _COMMA, _ZERO, _NINE, _T, _F, _E = b" -.,09tfe"
_AHEAD = 128


@helper
def _mixed(bits: Any, factor: int) -> Any:
    bits = (bits ^ bits >> np.uint64(31)) * np.uint64(factor)
    bits = (bits ^ bits >> np.uint64(29)) * np.uint64(0x2545F4914F6CDD1D)
    return bits ^ bits >> _HALF


@helper
def _word(text: Any, at: Any, stop: Any) -> Any:
    """Up to eight bytes, none from past `stop`."""
    if at + 8 <= len(text):
        return simd.word(text, at) << np.uint64(8 * max(at + 8 - stop, 0))
    word = np.uint64(0)
    for byte in range(at, stop):
        word = word >> np.uint64(8) | np.uint64(text[byte]) << np.uint64(56)
    return word


@kernel
def mark_odd(text: In, offsets: In, out: Out) -> None:
    """Those that may be another id's spelling: not ASCII, padded, a fraction, -0, or a truth."""
    for row in range(len(out)):
        start, stop = np.int64(offsets[row]), np.int64(offsets[row + 1])
        is_odd = start == stop
        if not is_odd:
            first, last, bits = text[start], text[stop - 1], np.uint64(0)
            for at in range(start, stop, 8):
                bits |= _word(text, at, stop)
            is_odd = min(first, last) <= _SPACE or bits & _HIGH_BITS != 0
            is_odd |= 4 <= stop - start <= 5 and first | 32 in (_T, _F) and last | 32 == _E
            is_odd |= first == _MINUS and last == _ZERO and stop - start == 2
            if first == _MINUS or _ZERO <= first <= _NINE:
                end = start + 1
                while end < stop and _ZERO <= text[end] <= _NINE:
                    end += 1
                is_odd |= end < stop and (text[end] == _POINT or text[end] == _COMMA)
        out[row] = is_odd


@kernel
def digest(text: In, offsets: In, out: Out) -> None:
    """Two words a row. The low half of the second is left for its number."""
    for row in range(len(out)):
        start, stop = np.int64(offsets[row]), np.int64(offsets[row + 1])
        one = other = np.uint64(stop - start) * np.uint64(0x9E3779B97F4A7C15)
        for at in range(start, stop, 8):
            word = _word(text, at, stop)
            one = _mixed(one ^ word, 0x7FB5D329728EA185)
            other = _mixed(other + word, 0x3C79AC492BA7B653)
        out[row, 0], out[row, 1] = one, other & ~_LOW


@helper
def _home(word: Any, slots: Any) -> Any:
    return (word >> _HALF) * np.uint64(len(slots)) >> _HALF


@helper
def _slot(one: Any, other: Any, slots: Any) -> Any:
    """Where this digest is, or else where it would go."""
    at = _home(one, slots)
    while slots[at, 1] and (slots[at, 0] != one or slots[at, 1] & ~_LOW != other):
        at = at + np.uint64(1) if at + np.uint64(1) < np.uint64(len(slots)) else np.uint64(0)
    return at


@kernel
def number(digests: In, slots: Out, size: int, out: Out) -> int:
    """In the order in which they first come. Returns how many there are then."""
    for start in range(0, len(out), _AHEAD):
        stop = min(start + _AHEAD, len(out))
        for row in range(start, stop):  # These loads do not wait for each other.
            out[row] = slots[_home(digests[row, 0], slots), 1]
        for row in range(start, stop):
            at = _slot(digests[row, 0], digests[row, 1], slots)
            if not slots[at, 1]:
                size += 1
                slots[at, 0], slots[at, 1] = digests[row, 0], digests[row, 1] | np.uint64(size)
            out[row] = np.int64(slots[at, 1] & _LOW) - 1
    return size


@kernel
def move(old: In, slots: Out) -> None:
    for row in range(len(old)):
        if old[row, 1]:
            at = _slot(old[row, 0], old[row, 1] & ~_LOW, slots)
            slots[at, 0], slots[at, 1] = old[row, 0], old[row, 1]


@kernel
def claim(numbers: In, taken: Out, is_first: Out) -> None:
    """Of the rows marked in `is_first`, only the first with each number stays so."""
    for row in range(len(numbers)):
        if is_first[row]:
            is_first[row], taken[numbers[row]] = not taken[numbers[row]], True
