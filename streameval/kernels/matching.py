"""Numbering rows' ids, of which there may be many millions, by 96-bit digests.

`slots` is a hash table with two words for each id: its digest, and in the low half of the second
word its number plus one. A free slot is zeros.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval.kernels import simd
from streameval.kernels.jit import In, Out, helper, kernel

_HALF = np.uint64(32)
_LOW = np.uint64(2**32 - 1)
_HIGH_BITS = np.uint64(0x8080808080808080)
_SPACE, _MINUS, _POINT, _COMMA, _ZERO, _NINE, _T, _F, _E = b" -.,09tfe"
_PLUS = ord("+")
_LOWER = 0x20
"""Setting this bit makes an ASCII letter lower case."""
_AHEAD = 128
"""How many rows' slots are fetched into the cache before any of them is used."""


@helper
def _mixed(bits: Any, factor: int) -> Any:
    """Return a word with its bits mixed, so that each affects all the others."""
    bits = (bits ^ bits >> np.uint64(31)) * np.uint64(factor)
    bits = (bits ^ bits >> np.uint64(29)) * np.uint64(0x2545F4914F6CDD1D)
    return bits ^ bits >> _HALF


@helper
def _word(text: Any, at: Any, stop: Any) -> Any:
    """Return up to eight bytes from `at` on as one word, with none from past `stop`."""
    if at + 8 <= len(text):
        return simd.word(text, at) << np.uint64(8 * max(at + 8 - stop, 0))
    word = np.uint64(0)
    for byte in range(at, stop):
        word = word >> np.uint64(8) | np.uint64(text[byte]) << np.uint64(56)
    return word


@kernel
def flag_other_spellings(text: In, offsets: In, out: Out) -> None:
    """Flag the ids that may be another spelling of some id.

    Those are empty, padded or not ASCII, or look like a fraction, 1e+05, -0, true or false.
    """
    for row in range(len(out)):
        start = np.int64(offsets[row])
        stop = np.int64(offsets[row + 1])
        is_odd = start == stop
        if not is_odd:
            first = text[start]
            last = text[stop - 1]
            bits = np.uint64(0)
            for at in range(start, stop, 8):
                bits |= _word(text, at, stop)
            is_odd = min(first, last) <= _SPACE or bits & _HIGH_BITS != 0
            is_odd |= (
                4 <= stop - start <= 5 and (first | _LOWER) in (_T, _F) and (last | _LOWER) == _E
            )
            is_odd |= first == _MINUS and last == _ZERO and stop - start == 2
            if first == _MINUS or _ZERO <= first <= _NINE:
                end = start + 1
                while end < stop and _ZERO <= text[end] <= _NINE:
                    end += 1
                is_odd |= end < stop and (text[end] == _POINT or text[end] == _COMMA)
                is_odd |= end + 1 < stop and text[end + 1] == _PLUS
        out[row] = is_odd


@kernel
def digest(text: In, offsets: In, out: Out) -> None:
    """Write two words for each id. The low half of the second is left for its number."""
    for row in range(len(out)):
        start = np.int64(offsets[row])
        stop = np.int64(offsets[row + 1])
        first = second = np.uint64(stop - start) * np.uint64(0x9E3779B97F4A7C15)
        for at in range(start, stop, 8):
            word = _word(text, at, stop)
            first = _mixed(first ^ word, 0x7FB5D329728EA185)
            second = _mixed(second + word, 0x3C79AC492BA7B653)
        out[row, 0], out[row, 1] = first, second & ~_LOW


@helper
def _home(word: Any, slots: Any) -> Any:
    """Return the slot at which the search for a digest starts, from its first word."""
    return (word >> _HALF) * np.uint64(len(slots)) >> _HALF


@helper
def _slot(first: Any, second: Any, slots: Any) -> Any:
    """Return the slot that has this digest, or else the one where it would go."""
    at = _home(first, slots)
    while slots[at, 1] and (slots[at, 0] != first or slots[at, 1] & ~_LOW != second):
        at = at + np.uint64(1) if at + np.uint64(1) < np.uint64(len(slots)) else np.uint64(0)
    return at


@kernel
def number(digests: In, slots: Out, size: int, out: Out) -> int:
    """Write each digest's number, giving the next one to each new digest.

    `size` is how many numbers have been given before. Return how many have been afterwards.
    """
    for start in range(0, len(out), _AHEAD):
        stop = min(start + _AHEAD, len(out))
        for row in range(start, stop):  # These loads only warm the cache, and can overlap.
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
    """Put the entries of a hash table into a larger one."""
    for row in range(len(old)):
        if old[row, 1]:
            at = _slot(old[row, 0], old[row, 1] & ~_LOW, slots)
            slots[at, 0], slots[at, 1] = old[row, 0], old[row, 1]


@kernel
def claim(numbers: In, taken: Out, is_first: Out) -> None:
    """Clear `is_first` for each row whose number is `taken`, and take the others' numbers."""
    for row in range(len(numbers)):
        if is_first[row]:
            is_first[row] = not taken[numbers[row]]
            taken[numbers[row]] = True
