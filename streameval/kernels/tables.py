"""Summing the entries of sparse tables."""

from __future__ import annotations

import numpy as np

from streameval.kernels.jit import Columns, In, Out, Strided, Width, helper, kernel


@kernel
def collapse(keys: In, values: In, order: In, out_keys: Out, out_values: Out) -> int:
    """Copy entries in sorted `order`, adding up those with equal keys. Return how many remain."""
    size = 0
    for entry in order:
        repeated = size > 0
        for column in range(keys.shape[1]):
            repeated = repeated and keys[entry, column] == out_keys[size - 1, column]
        if repeated:
            for column in range(values.shape[1]):
                out_values[size - 1, column] += values[entry, column]
        else:
            for column in range(keys.shape[1]):
                out_keys[size, column] = keys[entry, column]
            for column in range(values.shape[1]):
                out_values[size, column] = values[entry, column]
            size += 1
    return size


@kernel
def count(
    columns: Columns,
    starts: Width,
    lengths: Width,
    slots: In,
    weights: In | None,
    rows: Out,
    sums: Out,
) -> None:
    """Add each row to its cell of a grid, and its weight to `sums`.

    One more cell, the last, takes the rows whose slot is negative.
    """
    for row in range(len(slots)):
        cell = 0
        for axis in range(len(starts)):
            cell = cell * lengths[axis] + columns[axis][row] - starts[axis]
        at = np.uint64(cell if slots[row] >= 0 else len(rows) - 1)
        rows[at] += 1
        if weights is not None:
            sums[at] += weights[row]


@helper
def _write_key(cell: int, starts: Width, lengths: Width, keys: Out, entry: int) -> None:
    """Write the ids that a grid's cell stands for, as the key of one entry."""
    rest = np.uint64(cell)
    for axis in range(len(starts) - 1, 0, -1):
        keys[entry, axis] = np.int64(rest % np.uint64(lengths[axis])) + starts[axis]
        rest //= np.uint64(lengths[axis])
    keys[entry, 0] = np.int64(rest) + starts[0]


@kernel
def unravel(cells: In, starts: Width, lengths: Width, keys: Out) -> None:
    """Write the keys of some cells of a grid."""
    for entry in range(len(cells)):
        _write_key(cells[entry], starts, lengths, keys, entry)


@kernel
def list_cells(rows: In, sums: In, starts: Width, lengths: Width, keys: Out, values: Out) -> None:
    """Write the key and sum of each cell that has rows. The output needs one spare entry."""
    size = np.uint64(0)
    spare = len(keys) - 1
    last = len(starts) - 1
    for first in range(0, len(rows), lengths[last]):
        _write_key(first, starts, lengths, keys, spare)
        # Which cells have rows cannot be predicted. One that has none is written over.
        for step in range(lengths[last]):
            for axis in range(last):
                keys[size, axis] = keys[spare, axis]
            cell = np.uint64(first + step)
            keys[size, last], values[size, 0] = starts[last] + step, sums[cell]
            size += np.uint64(rows[cell] != 0)


@kernel
def fill_matrix(keys: Strided, values: Strided, places: In, matrix: Out) -> None:
    """Write entries of two keys. `places` gives each key's row and column, or -1 for none."""
    for entry in range(len(keys)):
        row = places[keys[entry, 0]]
        column = places[keys[entry, 1]]
        if row >= 0 and column >= 0:
            matrix[row, column] = values[entry]


@kernel
def merge(
    a_keys: In,
    a_values: In,
    b_keys: In,
    b_values: In,
    key_width: Width,
    width: Width,
    keys: Out,
    values: Out,
) -> int:
    """Write the sum of two sorted tables, and return how many entries it has."""
    a = b = size = np.uint64(0)
    a_size = np.uint64(len(a_keys))
    b_size = np.uint64(len(b_keys))
    one = np.uint64(1)
    while a < a_size and b < b_size:
        less = more = False
        for column in range(len(key_width)):
            less |= (a_keys[a, column] < b_keys[b, column]) & (not more)
            more |= (a_keys[a, column] > b_keys[b, column]) & (not less)
        # Which side is next cannot be predicted, so both are read and multiplied by 0 or 1.
        take_a = np.int64(not more)
        take_b = np.int64(not less)
        for column in range(len(key_width)):
            difference = a_keys[a, column] - b_keys[b, column]
            keys[size, column] = b_keys[b, column] + take_a * difference
        for column in range(len(width)):
            values[size, column] = a_values[a, column] * take_a + b_values[b, column] * take_b
        a += np.uint64(take_a)
        b += np.uint64(take_b)
        size += one
    rest_keys, rest_values = (
        (a_keys[a:], a_values[a:]) if a < a_size else (b_keys[b:], b_values[b:])
    )
    for entry in range(np.uint64(len(rest_keys))):
        for column in range(len(key_width)):
            keys[size + entry, column] = rest_keys[entry, column]
        for column in range(len(width)):
            values[size + entry, column] = rest_values[entry, column]
    return int(np.int64(size)) + len(rest_keys)
