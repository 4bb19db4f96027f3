"""Round edges that cut a column of numbers into about ten equal ranges."""

from __future__ import annotations

from collections.abc import Mapping
from math import floor, log10

import numpy as np

from streameval.errors import RowError
from streameval.files.cells.typed import numbers_of
from streameval.files.rows import Cells
from streameval.inputs.values import Array, as_numbers

RANGES, FEW_NUMBERS = 10, 12
"""A column with no more numbers than that keeps them as its levels."""

_LEEWAY = 0.025


def edges_for(columns: Mapping[str, Cells]) -> dict[str, list[float]]:
    """For those that are numeric."""
    found = {}
    for name, cells in columns.items():
        try:
            as_numbers(name, numbers_of(cells[:100]))  # Text is slow to refuse.
            numbers = as_numbers(name, numbers_of(cells))
        except RowError:
            continue
        numbers = np.sort(numbers[np.isfinite(numbers)])
        if np.count_nonzero(np.diff(numbers)) >= FEW_NUMBERS:
            edges = {_edge(numbers, at / RANGES) for at in range(1, RANGES)}
            # Where most rows have the least value, it gets a range of its own.
            second = float(numbers[numbers.searchsorted(numbers[0], "right")])
            found[name] = sorted(
                {
                    each if each > numbers[0] else _roundest(numbers[0], second, second)
                    for each in edges
                }
            )
    return found


def _edge(numbers: Array, share: float) -> float:
    low, middle, high = (
        float(numbers[int((share + by) * len(numbers))]) for by in (-_LEEWAY, 0, _LEEWAY)
    )
    return middle if low == high else _roundest(low, middle, high)


def _roundest(low: float, near: float, high: float) -> float:
    """The number above `low`, and up to `high`, that has the fewest digits."""
    first = floor(log10(max(abs(low), abs(high)))) + 1
    for power in range(first, first - 17, -1):
        for step in (10.0**power, 10.0**power / 2):
            nearest = (round((round(near / step) + by) * step, 1 - power) for by in (0, 1, -1))
            if (found := next((each for each in nearest if low < each <= high), None)) is not None:
                return found + 0.0
    return high
