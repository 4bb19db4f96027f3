"""A mean and its spread, worked out from exact sums with no rounding until the end."""

from __future__ import annotations

from collections import Counter
from fractions import Fraction
from math import inf, isqrt, nan
from typing import Any, NamedTuple, NoReturn

import numpy as np

from streameval.cached import cached
from streameval.errors import InputError
from streameval.metrics.entries import Entries
from streameval.state.counting.counts import Counts
from streameval.state.tables.table import Table
from streameval.state.tallies.moments import (
    DIGIT_BITS,
    MOMENTS,
    NOT_ZERO_OR_ONE,
    POWERS,
    UNIT_DIGIT,
)
from streameval.state.tallies.nan_rows import NAN_VALUES

NO_LABELS = 'a Mean has no labels or predictions; its one metric is "mean"'


class Spread(NamedTuple):
    """How uncertain a weighted mean of independent rows is."""

    effective_rows: float
    """The number of rows of equal weight that would be as informative."""
    error: float
    """The standard error, with no correction for a small sample."""
    skewness: float
    """The skewness of the mean, which is from -1 to 1."""
    is_share: bool
    """Whether every value is 0 or 1."""


class Means:
    """The numbers of one accumulator, or of each of its groups, as formulas read them."""

    def __init__(self, counts: Counts) -> None:
        self._counts = counts

    @property
    def outcomes(self) -> NoReturn:
        raise InputError(NO_LABELS)

    @property
    def is_decayed(self) -> bool:
        """Whether the sums were scaled, so that the squares no longer go with the weights."""
        return bool(self._counts[MOMENTS.name].values.dtype == np.float64)

    @property
    def total(self) -> Any:
        """The weight of all rows."""
        return self._shaped([_as_float(weight) for weight, _ in self._weights_and_sums])

    @property
    def mean(self) -> Any:
        pairs = self._weights_and_sums
        means = [_as_float(sum_ / weight) if weight else nan for weight, sum_ in pairs]
        if self.counts_nan:
            means = np.where(self.nan_rows > 0, nan, means).tolist()
        return self._shaped(means)

    @property
    def effective_rows(self) -> Any:
        """The number of rows of equal weight that would be as informative."""
        sums = [(_sum(terms, 1, 0), _sum(terms, 2, 0)) for terms in self._terms_of_parts(2)]
        return self._shaped([_as_float(one**2 / two) if two else 0.0 for one, two in sums])

    @property
    def counts_nan(self) -> bool:
        """Whether values that are not finite are counted, and not refused."""
        return NAN_VALUES.name in self._counts.tallies

    @property
    def nan_rows(self) -> Any:
        """How many rows had a value that was not finite."""
        return Entries.of(self._counts, self._counts[NAN_VALUES.name]).sum()

    def spread(self) -> Spread:
        """Return the spread of counts that have some weight, and no key."""
        terms = _terms(self._counts[MOMENTS.name])
        weight = _sum(terms, 1, 0)
        mean = _sum(terms, 1, 1) / weight
        w2, w2x, w2x2 = (_sum(terms, 2, power) for power in range(3))
        w3, w3x, w3x2, w3x3 = (_sum(terms, 3, power) for power in range(4))
        second = max(w2x2 - 2 * mean * w2x + mean**2 * w2, Fraction(0))
        third = w3x3 - 3 * mean * w3x2 + 3 * mean**2 * w3x - mean**3 * w3
        root = Fraction(isqrt(second.numerator * second.denominator << 128), second.denominator)
        root /= 1 << 64
        skewness = min(max(_as_float(third / root**3), -1.0), 1.0) if root else 0.0
        effective_rows = _as_float(weight**2 / w2) if w2 > 0 else 1.0
        is_share = not terms[NOT_ZERO_OR_ONE]
        return Spread(effective_rows, _as_float(root / weight), skewness, is_share)

    @cached
    def _weights_and_sums(self) -> list[tuple[Fraction, Fraction]]:
        return [(_sum(terms, 1, 0), _sum(terms, 1, 1)) for terms in self._terms_of_parts(1)]

    def _terms_of_parts(self, weight_power: int) -> list[Counter[int]]:
        """Return each part's terms up to a power of the weight, and the value's first power."""
        table = self._counts[MOMENTS.name]
        needed = [POWERS * power + each for power in range(weight_power + 1) for each in (0, 1)]
        is_needed = np.isin(table.keys[:, -2] // 2, needed)
        table = table[np.flatnonzero(is_needed)]
        parts = [table]
        if self._counts.keys:
            parts = [table.between(key, key + 1) for key in range(len(self._counts.keys[0]))]
        return list(map(_terms, parts))

    def _shaped(self, values: list[float]) -> Any:
        return np.array(values) if self._counts.keys else np.float64(values[0])


def _terms(table: Table) -> Counter[int]:
    """Return each term's sum, in units of the lowest digit."""
    terms: Any = Counter()
    for (part, place), (digit,) in zip(
        table.keys[:, -2:].tolist(), table.values.tolist(), strict=True
    ):
        numerator, denominator = digit.as_integer_ratio()  # Decayed digits are floats.
        size = (numerator << place * DIGIT_BITS) // denominator
        terms[part // 2] += -size if part % 2 else size
    return Counter(terms)


def _sum(terms: Counter[int], weight_power: int, value_power: int) -> Fraction:
    """Return the sum over all rows of a power of the weight times a power of the value."""
    total = terms[value_power] + terms[POWERS * weight_power + value_power]
    return Fraction(total, 1 << UNIT_DIGIT * DIGIT_BITS)


def _as_float(number: Fraction) -> float:
    try:
        return float(number)
    except OverflowError:
        return inf if number > 0 else -inf
