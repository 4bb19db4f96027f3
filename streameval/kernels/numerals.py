"""Reading plain decimals and ISO 8601 times from spans of text. Anything else is declined."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval.kernels import simd
from streameval.kernels.jit import In, Out, helper, kernel

NAIVE, ZONED = 1, 2

_ZERO, _POINT, _MINUS, _PLUS, _COLON, _SPACE, _T, _Z, _E = b"0.-+: TZe"
_POWERS = np.array([float(10**power) for power in range(23)])
_WHOLE_POWERS = 10 ** np.arange(9)
_EACH = np.uint64(0x0101010101010101)
_MONTH_DAYS = np.array([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])


@helper
def _digits(text: In, at: Any, stop: Any, value: Any) -> tuple[Any, Any]:
    """`value` with the digits from `at` on appended, and where they end."""
    if at + 8 <= len(text):  # Eight at once, since a loop's end could not be predicted.
        word = simd.word(text, np.uint64(at)) ^ _EACH * np.uint64(_ZERO)
        others = (word | word + _EACH * np.uint64(0x76)) & _EACH * np.uint64(0x80)
        count = min(simd.first(others) >> 3, stop - at)
        word = (word << np.uint64(32 - 4 * count)) << np.uint64(32 - 4 * count)
        word = (word * np.uint64(2561) >> np.uint64(8)) & np.uint64(0x00FF00FF00FF00FF)
        word = (word * np.uint64(6553601) >> np.uint64(16)) & np.uint64(0x0000FFFF0000FFFF)
        word = word * np.uint64(42949672960001) >> np.uint64(32)
        value, at = value * _WHOLE_POWERS[np.uint64(count)] + np.int64(word), at + count
    while at < stop:
        digit = np.int64(text[np.uint64(at)]) - _ZERO
        if np.uint64(digit) > np.uint64(9):
            break
        value, at = value * 10 + digit, at + 1
    return value, at


@helper
def _two(text: In, at: Any) -> Any:
    """Two digits, or a number too large for any part of a time."""
    tens, ones = np.int64(text[np.uint64(at)]) - _ZERO, np.int64(text[np.uint64(at + 1)]) - _ZERO
    return 10 * tens + ones if max(np.uint64(tens), np.uint64(ones)) < np.uint64(10) else 10**6


@kernel
def decimals(text: In, starts: In, stops: In, out: Out) -> bool:
    """False unless each is a whole number under 2**53 times or over an exact power of ten.

    One such operation rounds correctly.
    """
    for row in range(len(out)):
        start, stop = np.int64(starts[row]), np.int64(stops[row])
        is_negative = start < stop and text[np.uint64(start)] == _MINUS
        at = start + is_negative
        if at + 1 < stop and text[np.uint64(at + 1)] == _POINT:  # The fraction need not wait.
            value, at = np.int64(text[np.uint64(at)]) - _ZERO, at + 1
            if np.uint64(value) > np.uint64(9):
                return False
        else:
            value, at = _digits(text, at, stop, 0)
        count, power = at - start - is_negative, 0
        if at < stop and text[np.uint64(at)] == _POINT:
            value, end = _digits(text, at + 1, stop, value)
            count, power, at = count + end - at - 1, at + 1 - end, end
        if (
            2 < stop - at < 5
            and text[at] == _E
            and (text[at + 1] == _MINUS or text[at + 1] == _PLUS)
        ):
            exponent, end = _digits(text, at + 2, stop, 0)
            power, at = power + (-exponent if text[at + 1] == _MINUS else exponent), end
        if at != stop or not 0 < count <= 18 or value >= 2**53 or abs(power) >= len(_POWERS):
            return False
        size = (
            value * _POWERS[np.uint64(power)] if power > 0 else value / _POWERS[np.uint64(-power)]
        )
        out[row] = -size if is_negative else size
    return True


@helper
def _day(text: In, at: Any) -> int:
    """Since 0000-03-01, or -1."""
    year = 100 * _two(text, at) + _two(text, at + 2)
    month, day = _two(text, at + 5), _two(text, at + 8)
    if (
        text[at + 4] != _MINUS
        or text[at + 7] != _MINUS
        or not (0 < year < 10**4 and 0 < month < 13)
    ):
        return -1
    is_leap_day = month == 2 and year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    if not 0 < day <= _MONTH_DAYS[month] + is_leap_day:
        return -1
    year, month = (year, month - 3) if month > 2 else (year - 1, month + 9)
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 1


@kernel
def times(text: In, starts: In, stops: In, out: Out) -> int:
    """Microseconds of times with seconds. NAIVE or ZONED if they all are one or the other."""
    kinds, day, last_date = 0, -1, (np.uint64(0), np.uint64(0))
    for row in range(len(out)):
        start, stop = np.int64(starts[row]), np.int64(stops[row])
        if stop - start < 19:
            return 0
        date = simd.word(text, np.uint64(start)), simd.word(text, np.uint64(start + 2))
        if date != last_date:  # Neighbours mostly share it.
            day, last_date = _day(text, start), date
        if day < 0:
            return 0
        hour, minute, second = (
            _two(text, start + 11),
            _two(text, start + 14),
            _two(text, start + 17),
        )
        is_marked = (text[start + 13] == _COLON) & (text[start + 16] == _COLON)
        is_marked &= (text[start + 10] == _T) | (text[start + 10] == _SPACE)
        if not is_marked or hour > 23 or max(minute, second) > 59:
            return 0
        at, fraction = start + 19, np.int64(0)
        if stop - at > 1 and text[at] == _POINT:
            fraction, end = _digits(text, at + 1, min(stop, at + 7), 0)
            if end == at + 1:
                return 0
            fraction, at = (
                fraction * _WHOLE_POWERS[at + 7 - end],
                _digits(text, end, stop, 0)[1],
            )
        kinds |= NAIVE if at == stop else ZONED
        if stop - at == 6 and (text[at] == _PLUS or text[at] == _MINUS) and text[at + 3] == _COLON:
            hours, minutes = _two(text, at + 1), _two(text, at + 4)
            if hours > 23 or minutes > 59:
                return 0
            minute -= (60 * hours + minutes) * (1 if text[at] == _PLUS else -1)
        elif at != stop and (stop - at != 1 or text[at] != _Z):
            return 0
        out[row] = ((((day - 719_468) * 24 + hour) * 60 + minute) * 60 + second) * 10**6 + fraction
    return kinds if kinds != NAIVE | ZONED else 0
