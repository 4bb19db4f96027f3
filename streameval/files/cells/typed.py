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


def cell_values(cells: Cells) -> Values:
    return cells if isinstance(cells, list) else from_arrow(cells)


def mapped(values: Values, convert: Callable[[Any], Any]) -> Values:
    """Arrays that have a type of their own are left as they are."""
    if isinstance(values, Coded):
        return Coded(values.codes, list(map(convert, values.values)))
    if isinstance(values, np.ndarray) and values.dtype != object:
        return values
    return [convert(value) for value in as_list(values)]


def numbers_of(cells: Cells, may_be_large: bool = False) -> Values:
    if not isinstance(cells, list):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return cell_values(cells.cast(pa.float64()))

    def read(cell: Any) -> Any:
        number = spelling.number(cell, may_be_large)
        return None if spelling.is_no_number(number) else number

    return mapped(cell_values(cells), read)


def keys_of(cells: Cells) -> Values:
    values = cell_values(cells)
    if isinstance(values, np.ndarray) and values.dtype == np.float32:  # As text has them: 0.1.
        found = distinct("", values)
        return Coded(found.codes, [float(str(np.float32(each))) for each in found.values])
    return mapped(values, spelling.key)


def ids_of(cells: Cells) -> Values:
    """Like keys, but there are many, so plain text is passed quickly."""

    def spelled(cell: Any) -> Any:
        is_plain = type(cell) is str and cell.isascii() and cell[5:] and "." not in cell
        is_plain = is_plain and cell[0] != "#"  # It may be a spreadsheet's error.
        return cell.strip() or None if is_plain else spelling.key(cell)

    return mapped(cell_values(cells), spelled)


def has_lists(cells: Cells) -> bool:
    if isinstance(cells, list):
        return any(isinstance(cell, list) for cell in cells)
    return bool(pa.types.is_nested(cells.type))
