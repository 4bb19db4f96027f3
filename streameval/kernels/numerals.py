"""Reading plain decimals and ISO 8601 times from spans of text. Anything else is declined."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval.kernels import simd
from streameval.kernels.jit import In, Out, helper, kernel

NAIVE = 1
ZONED = 2

_ZERO, _POINT, _MINUS, _PLUS, _COLON, _SPACE, _T, _Z, _E = b"0.-+: TZe"
_POWERS = np.array([float(10**power) for power in range(23)])
_WHOLE_POWERS = 10 ** np.arange(9)
_EACH = np.uint64(0x0101010101010101)
"""Multiplying a byte by this repeats it in all eight bytes of a word."""
_MAX_DIGITS = 18
_NOT_DIGITS = 10**6
_SECONDS_END = len("2000-01-01T00:00:00")
_DAYS_TO_1970 = 719_468
_MONTH_DAYS = np.array([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])


@helper
def _digits(text: In, at: Any, stop: Any, value: Any) -> tuple[Any, Any]:
    """Return `value` with the digits from `at` on appended, and where those end."""
    if at + 8 <= len(text):  # Eight at once, since a loop's end could not be predicted.
        word = simd.word(text, np.uint64(at)) ^ _EACH * np.uint64(_ZERO)
        # Adding 0x76 sets the top bit of any byte over 9.
        non_digits = (word | (word + _EACH * np.uint64(0x76))) & _EACH * np.uint64(0x80)
        count = min(simd.first(non_digits) >> 3, stop - at)
        # The bytes past the digits are dropped in two shifts, since one by 64 is undefined.
        word = (word << np.uint64(32 - 4 * count)) << np.uint64(32 - 4 * count)
        # Neighbouring digits are joined into pairs, then into fours, and then all eight.
        word = (word * np.uint64(2561) >> np.uint64(8)) & np.uint64(0x00FF00FF00FF00FF)
        word = (word * np.uint64(6553601) >> np.uint64(16)) & np.uint64(0x0000FFFF0000FFFF)
        word = word * np.uint64(42949672960001) >> np.uint64(32)
        value = value * _WHOLE_POWERS[np.uint64(count)] + np.int64(word)
        at += count
    while at < stop:
        digit = np.int64(text[np.uint64(at)]) - _ZERO
        if np.uint64(digit) > np.uint64(9):
            break
        value = value * 10 + digit
        at += 1
    return value, at


@helper
def _two(text: In, at: Any) -> Any:
    """Return the two digits at `at` as a number, or else one too large for any part of a time."""
    tens = np.int64(text[np.uint64(at)]) - _ZERO
    ones = np.int64(text[np.uint64(at + 1)]) - _ZERO
    return (
        10 * tens + ones if max(np.uint64(tens), np.uint64(ones)) < np.uint64(10) else _NOT_DIGITS
    )


@kernel
def decimals(text: In, starts: In, stops: In, out: Out) -> bool:
    """Write each span of text as a float, or return False if one is not a plain decimal.

    A plain one is a whole number under 2**53, times or over a power of ten that a float holds
    exactly. One such operation rounds correctly.
    """
    for row in range(len(out)):
        start = np.int64(starts[row])
        stop = np.int64(stops[row])
        is_negative = start < stop and text[np.uint64(start)] == _MINUS
        at = start + is_negative
        if at + 1 < stop and text[np.uint64(at + 1)] == _POINT:  # One digit, as in 0.25.
            value = np.int64(text[np.uint64(at)]) - _ZERO
            at += 1
            if np.uint64(value) > np.uint64(9):
                return False
        else:
            value, at = _digits(text, at, stop, 0)
        digits = at - start - is_negative
        power = 0
        if at < stop and text[np.uint64(at)] == _POINT:
            value, end = _digits(text, at + 1, stop, value)
            digits = digits + end - at - 1
            power = at + 1 - end
            at = end
        if (
            2 < stop - at < 5
            and text[at] == _E
            and (text[at + 1] == _MINUS or text[at + 1] == _PLUS)
        ):
            exponent, end = _digits(text, at + 2, stop, 0)
            power += -exponent if text[at + 1] == _MINUS else exponent
            at = end
        if (
            at != stop
            or not 0 < digits <= _MAX_DIGITS
            or value >= 2**53
            or abs(power) >= len(_POWERS)
        ):
            return False
        if power > 0:
            magnitude = value * _POWERS[np.uint64(power)]
        else:
            magnitude = value / _POWERS[np.uint64(-power)]
        out[row] = -magnitude if is_negative else magnitude
    return True


@helper
def _day(text: In, at: Any) -> int:
    """Return the days from 0000-03-01 to the date at `at`, or -1 if it is not a valid one."""
    year = 100 * _two(text, at) + _two(text, at + 2)
    month = _two(text, at + 5)
    day = _two(text, at + 8)
    if (
        text[at + 4] != _MINUS
        or text[at + 7] != _MINUS
        or not (0 < year < 10**4 and 0 < month < 13)
    ):
        return -1
    is_leap_day = month == 2 and year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    if not 0 < day <= _MONTH_DAYS[month] + is_leap_day:
        return -1
    # With years that start in March, a leap day comes last, and months' lengths follow a pattern.
    if month > 2:
        month -= 3
    else:
        year -= 1
        month += 9
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 1


@kernel
def times(text: In, starts: In, stops: In, out: Out) -> int:
    """Write each span of text, a time with seconds, as microseconds since 1970.

    Return NAIVE or ZONED if the times all are one or all the other, and otherwise 0.
    """
    kinds = 0
    day = -1
    last_date = (np.uint64(0), np.uint64(0))
    for row in range(len(out)):
        start = np.int64(starts[row])
        stop = np.int64(stops[row])
        if stop - start < _SECONDS_END:
            return 0
        date = simd.word(text, np.uint64(start)), simd.word(text, np.uint64(start + 2))
        if date != last_date:  # Neighbours mostly share it.
            day = _day(text, start)
            last_date = date
        if day < 0:
            return 0
        hour = _two(text, start + 11)
        minute = _two(text, start + 14)
        second = _two(text, start + 17)
        has_separators = (text[start + 13] == _COLON) & (text[start + 16] == _COLON)
        has_separators &= (text[start + 10] == _T) | (text[start + 10] == _SPACE)
        if not has_separators or hour > 23 or max(minute, second) > 59:
            return 0
        at = start + _SECONDS_END
        fraction = np.int64(0)
        if stop - at > 1 and text[at] == _POINT:
            fraction, end = _digits(text, at + 1, min(stop, at + 7), 0)
            if end == at + 1:
                return 0
            fraction = fraction * _WHOLE_POWERS[at + 7 - end]
            at = _digits(text, end, stop, 0)[1]  # Digits past the sixth are dropped.
        kinds |= NAIVE if at == stop else ZONED
        if stop - at == 6 and (text[at] == _PLUS or text[at] == _MINUS) and text[at + 3] == _COLON:
            hours = _two(text, at + 1)
            minutes = _two(text, at + 4)
            if hours > 23 or minutes > 59:
                return 0
            minute -= (60 * hours + minutes) * (1 if text[at] == _PLUS else -1)
        elif at != stop and (stop - at != 1 or text[at] != _Z):
            return 0
        seconds = (((day - _DAYS_TO_1970) * 24 + hour) * 60 + minute) * 60 + second
        out[row] = seconds * 10**6 + fraction
    return kinds if kinds != NAIVE | ZONED else 0
