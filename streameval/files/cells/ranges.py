"""Round edges that cut a column of numbers into about ten equal ranges."""

from __future__ import annotations

from collections.abc import Mapping
from math import floor, log10

import numpy as np

from streameval.errors import RowError
from streameval.files.cells.typed import numbers_of
from streameval.files.rows import Cells
from streameval.inputs.values import Array, as_numbers

_RANGES = 10
_FEW_NUMBERS = 12
"""A column with no more distinct numbers than this keeps them as its levels."""
_LEEWAY = 0.025
"""The share of the rows by which an edge may move, so as to be round."""
_TRIAL_ROWS = 100
_FLOAT_DIGITS = 17


def edges_for(columns: Mapping[str, Cells], counts: Array | None = None) -> dict[str, list[float]]:
    """Return the edges for each of the columns that holds many distinct numbers.

    `counts` says how many rows each cell stands for.
    """
    edges = {}
    for name, cells in columns.items():
        try:
            as_numbers(name, numbers_of(cells[:_TRIAL_ROWS]))  # Text is slow to refuse.
            numbers = as_numbers(name, numbers_of(cells))
        except RowError:
            continue
        repeats = np.ones(len(numbers)) if counts is None else counts
        kept = np.flatnonzero(np.isfinite(numbers) & (repeats > 0))
        order = kept[numbers[kept].argsort()]
        numbers = numbers[order]
        if np.count_nonzero(np.diff(numbers)) >= _FEW_NUMBERS:
            edges[name] = _edges_of_sorted(numbers, repeats[order].cumsum(dtype=float))
    return edges


def _edges_of_sorted(numbers: Array, ends: Array) -> list[float]:
    """`ends` has, for each number, the rows up to and including its own."""
    least = numbers[0]
    second_least = float(numbers[numbers.searchsorted(least, "right")])
    edges = set()
    for place in range(1, _RANGES):
        edge = _edge(numbers, ends, place / _RANGES)
        if edge <= least:  # Many rows have the least value, so it gets a range of its own.
            edge = _roundest(least, second_least, second_least)
        edges.add(edge)
    return sorted(edges)


def _edge(numbers: Array, ends: Array, share: float) -> float:
    """Return a round number that about this share of the sorted numbers are below."""
    shares = np.array([share - _LEEWAY, share, share + _LEEWAY])
    low, middle, high = map(float, numbers[ends.searchsorted(shares * ends[-1], "right")])
    return middle if low == high else _roundest(low, middle, high)


def _roundest(low: float, near: float, high: float) -> float:
    """Return the number above `low`, and up to `high`, that has the fewest digits."""
    highest_power = floor(log10(max(abs(low), abs(high)))) + 1
    for power in range(highest_power, highest_power - _FLOAT_DIGITS, -1):
        for step in (10.0**power, 10.0**power / 2):
            for shift in (0, 1, -1):
                candidate = round((round(near / step) + shift) * step, 1 - power)
                if low < candidate <= high:
                    return candidate + 0.0  # This turns -0.0 into 0.0.
    return high
