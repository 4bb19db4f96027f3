"""Finding the values in lines of JSON that all have one layout.

A layout is fixed pieces of text with a scalar between each two. A line that has those pieces, and a
valid scalar in each gap, is valid JSON of the same structure, so nothing else needs parsing.
"""

from __future__ import annotations

import numpy as np

from streameval.kernels import simd
from streameval.kernels.jit import In, Out, helper, kernel

PADDING = simd.LANES
"""How far a read may pass the end of a piece or of the last line."""

_QUOTE, _BACKSLASH, _MINUS, _PLUS, _POINT, _ZERO, _NINE = b'"\\-+.09'
_E, _U, _A, _F = b"euaf"
_LOWER = 0x20
"""Setting this bit makes an ASCII letter lower case."""
_LAST_CONTROL = 0x1F
_ESCAPES = tuple(b'"\\/bfnrt')
_WORDS = tuple(
    (np.uint64(int.from_bytes(word, "little")), len(word)) for word in (b"true", b"false", b"null")
)
_LONGEST_NUMBER = 100


@helper
def _byte(text: In, at: int) -> int:
    return text[np.uint64(at)]


@helper
def _digits_end(text: In, at: int) -> int:
    """Return where the digits from `at` on end."""
    while _ZERO <= _byte(text, at) <= _NINE:
        at += 1
    return at


@helper
def _number_end(text: In, start: int) -> int:
    """Return where the JSON number at `start` ends, or -1 if there is none."""
    at = start + (_byte(text, start) == _MINUS)
    end = at + 1 if _byte(text, at) == _ZERO else _digits_end(text, at)
    if end > at and _byte(text, end) == _POINT:
        at = end + 1
        end = _digits_end(text, at)
    if end > at and _byte(text, end) | _LOWER == _E:
        at = end + 1 + (_byte(text, end + 1) in (_PLUS, _MINUS))
        end = _digits_end(text, at)
    return end if at < end <= start + _LONGEST_NUMBER else -1


@helper
def _bare_end(text: In, at: int) -> int:
    """Return where the number, true, false or null at `at` ends, or -1 if there is none."""
    for word, length in _WORDS:
        # The shift drops the bytes past the word's length.
        if not (simd.word(text, at) ^ word) << np.uint64(64 - 8 * length):
            return at + length
    return _number_end(text, at)


@helper
def _escape_end(text: In, at: int) -> int:
    """Return where the escape at `at` in a string ends, or -1 if there is no valid one."""
    if _byte(text, at) != _BACKSLASH:
        return -1
    if _byte(text, at + 1) != _U:
        return at + 2 if _byte(text, at + 1) in _ESCAPES else -1
    for digit in text[at + 2 : at + 6]:
        if not (_ZERO <= digit <= _NINE or _A <= digit | _LOWER <= _F):
            return -1
    return at + 6


@kernel
def find_values(text: In, pieces: In, ends: In, columns: In, starts: Out, stops: Out) -> bool:
    """Write where each line has its wanted values. Return False if one departs from the layout.

    `ends` cuts up `pieces`. `columns` gives each gap's row in `starts` and `stops`, or -1. Both
    texts end in PADDING zeros, which no piece or scalar can hold.
    """
    at = 0
    for line in range(starts.shape[1]):
        matched = 0
        for gap in range(len(ends)):
            while matched < ends[gap]:
                step = min(ends[gap] - matched, 8)
                differing = simd.word(text, at) ^ simd.word(pieces, matched)
                if differing << np.uint64(64 - 8 * step):
                    return False
                at += step
                matched += step
            if gap == len(columns):
                break
            start = at
            if _byte(text, at) == _QUOTE:
                at += 1
                while at >= 0:
                    special = (
                        simd.equal(text, at, _QUOTE)
                        | simd.equal(text, at, _BACKSLASH)
                        | simd.at_most(text, at, _LAST_CONTROL)
                    )
                    at += simd.first(special)
                    if special and _byte(text, at) == _QUOTE:
                        at += 1
                        break
                    if special:
                        at = _escape_end(text, at)
            else:
                at = _bare_end(text, at)
            if at < 0:
                return False
            if columns[gap] >= 0:
                starts[np.uint64(columns[gap]), line] = start
                stops[np.uint64(columns[gap]), line] = at
    return at == len(text) - PADDING
