"""A column of cells as values, numbers or keys."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.files.cells import spelling
from streameval.files.rows import Cells
from streameval.inputs.arrow import from_arrow
from streameval.inputs.distinct import distinct
from streameval.inputs.values import Coded, Values, as_list

EXACT_FLOAT_LIMIT = 2**53
"""From here up, a float64 cannot hold every whole number."""

_LONGEST_TRUTH_WORD = len("false")


def cell_values(cells: Cells) -> Values:
    """Return a column's cells as they are, in the form that `update` takes."""
    return cells if isinstance(cells, list) else from_arrow(cells)


def mapped(values: Values, convert: Callable[[Any], Any]) -> Values:
    """Return the values with `convert` applied to each. A typed array is left as it is."""
    if isinstance(values, Coded):
        return Coded(values.codes, list(map(convert, values.values)))
    if isinstance(values, np.ndarray) and values.dtype != object:
        return values
    return [convert(value) for value in as_list(values)]


def numbers_of(cells: Cells, may_be_large: bool = False) -> Values:
    """Return the cells as numbers. What is no number stays, for the accumulator to refuse.

    Where they `may_be_large`, as weights may, a comma can also mark thousands.
    """
    if not isinstance(cells, list):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return cell_values(cells.cast(pa.float64()))

    def read(cell: Any) -> Any:
        number = spelling.number(cell, may_be_large)
        return None if spelling.is_no_number(number) else number

    return mapped(cell_values(cells), read)


def keys_of(cells: Cells) -> Values:
    """Return the cells as keys of groups, which are the same from every file format."""
    values = cell_values(cells)
    if isinstance(values, np.ndarray) and values.dtype == np.float32:
        # A text file would have 0.1, and not 0.10000000149.
        coded = distinct("", values)
        return Coded(coded.codes, [float(str(np.float32(value))) for value in coded.values])
    return mapped(values, spelling.key)


def ids_of(cells: Cells) -> Values:
    """Return the cells as ids. There are many, so plain text skips the rules for keys."""

    def as_id(cell: Any) -> Any:
        is_plain_text = (
            type(cell) is str
            and cell.isascii()
            and cell[_LONGEST_TRUTH_WORD:]
            and "." not in cell
            and cell[0] not in "#-"  # It may be a spreadsheet's error, or -1e+05.
        )
        if is_plain_text:
            return cell.strip() or None
        return spelling.key(cell)

    return mapped(cell_values(cells), as_id)


def has_lists(cells: Cells) -> bool:
    """Return whether a column has a nested type, or any cell that is a list."""
    if isinstance(cells, list):
        return any(isinstance(cell, list) for cell in cells)
    return bool(pa.types.is_nested(cells.type))
