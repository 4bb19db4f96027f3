"""Sums of powers of weights and values, in fixed point that is wide enough for any float."""

from __future__ import annotations

from math import frexp, isfinite

from streameval.kernels import MISS
from streameval.kernels.jit import In, Out, helper, kernel

# As in state/tallies/moments.py.
_POWERS = 4
_NOT_ZERO_OR_ONE = 16
_DIGIT_BITS = 24
_UNIT_DIGIT = 280

_DIGIT_MASK = (1 << _DIGIT_BITS) - 1
_SPLITTER = 2.0**27 + 1
# A product of six mantissas is at least 2**-6, so these scales make its two floats whole numbers.
_HIGH_BITS = 60
_LOW_BITS = 114
_HIGH_SCALE = 2.0**_HIGH_BITS
_LOW_SCALE = 2.0**_LOW_BITS


@kernel
def write(slots: In | None, values: In, ids: Out, end: int) -> bool:
    """Write each row's slot, and return whether all rows that count are known and finite."""
    is_valid = True
    for row in range(len(values)):
        slot = 0 if slots is None else slots[row]
        is_valid &= (slot == MISS) | ((slot >= 0) & isfinite(values[row]))
        ids[0, end + row] = slot
        ids[1, end + row] = ids[2, end + row] = 0  # There is no true or predicted label.
    return is_valid


@helper
def _times(high: float, low: float, factor: float) -> tuple[float, float]:
    """Return (high + low) * factor as the sum of two floats, by Dekker's exact product."""
    product = high * factor
    high_head = _SPLITTER * high - (_SPLITTER * high - high)
    factor_head = _SPLITTER * factor - (_SPLITTER * factor - factor)
    high_tail = high - high_head
    factor_tail = factor - factor_head
    error = high_head * factor_head - product + high_head * factor_tail + high_tail * factor_head
    error = error + high_tail * factor_tail + low * factor
    total = product + error
    return total, error - (total - product)


@helper
def _add(sums: Out, term: int, whole: int, exponent: int) -> None:
    """Add whole * 2**exponent to the digits of a term's positive or negative part."""
    if whole == 0:
        return
    part = 2 * term + (whole < 0)
    digit, shift = divmod(exponent + _UNIT_DIGIT * _DIGIT_BITS, _DIGIT_BITS)
    size = abs(whole)
    rest = size >> (_DIGIT_BITS - shift)
    sums[part, digit] += ((size & _DIGIT_MASK) << shift) & _DIGIT_MASK
    sums[part, digit + 1] += rest & _DIGIT_MASK
    sums[part, digit + 2] += (rest >> _DIGIT_BITS) & _DIGIT_MASK
    sums[part, digit + 3] += rest >> (2 * _DIGIT_BITS)


@helper
def _add_powers(
    sums: Out, first: int, powers: int, high: float, low: float, exponent: int, value: float
) -> None:
    """Add (high + low) * 2**exponent times each power of a value, to the terms from `first`."""
    mantissa, value_exponent = frexp(value)
    for term in range(first, first + powers):
        _add(sums, term, int(high * _HIGH_SCALE), exponent - _HIGH_BITS)
        _add(sums, term, int(low * _LOW_SCALE), exponent - _LOW_BITS)
        high, low = _times(high, low, mantissa)
        exponent += value_exponent


@kernel
def count(
    order: In, slots: In, values: In, weights: In | None, sums: Out, keys: Out, digits: Out
) -> int:
    """Write the slot, part, place and size of each digit that is not 0, and return how many.

    `order` lists the rows that count, by slot. `sums` is scratch space that holds zeros.
    """
    size = 0
    for position in range(len(order)):
        row = order[position]
        value = values[row]
        weight = 1.0 if weights is None else weights[row]
        if weight == 1:
            _add_powers(sums, 0, _POWERS, 1.0, 0.0, 0, value)
        else:
            mantissa, exponent = frexp(weight)
            high = 1.0
            low = 0.0
            for power in range(1, _POWERS):
                high, low = _times(high, low, mantissa)
                _add_powers(sums, power * _POWERS, power + 1, high, low, power * exponent, value)
        sums[2 * _NOT_ZERO_OR_ONE, _UNIT_DIGIT] += (weight > 0) & (value != 0) & (value != 1)

        if position + 1 < len(order) and slots[order[position + 1]] == slots[row]:
            continue
        for part in range(sums.shape[0]):
            any_bits = 0
            for digit in range(sums.shape[1]):
                any_bits |= sums[part, digit]
            for digit in range(sums.shape[1] if any_bits else 0):
                if sums[part, digit]:
                    keys[size, 0] = slots[row]
                    keys[size, 1] = part
                    keys[size, 2] = digit
                    digits[size, 0] = sums[part, digit]
                    sums[part, digit] = 0
                    size += 1
    return size
