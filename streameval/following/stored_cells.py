"""Cells as the pending store keeps them.

A log's field may change its type from row to row, so each field has a column of every kind.
"""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.files.rows import Cells, as_pylist, typed
from streameval.inputs.arrow import TEXT_TYPES, without_dictionary

SQL_TYPES = {"text": "varchar", "whole": "bigint", "real": "double", "json": "varchar"}
"""The type of each kind of column. The kinds are part of the saved columns' names."""


def to_stored(cells: Cells) -> tuple[str, pa.Array]:
    """Return the kind of column that these cells go in, and their values for it."""
    cells = typed(cells)
    if not isinstance(cells, list):
        cells = without_dictionary(cells)
        if cells.type in TEXT_TYPES:
            return "text", cells.cast("string")
        if pa.types.is_floating(cells.type):
            return "real", cells
        if pa.types.is_integer(cells.type) or pa.types.is_boolean(cells.type):
            return "whole", cells.cast("int64")
    texts = [None if cell is None else json.dumps(cell, default=str) for cell in as_pylist(cells)]
    return "json", pa.array(texts, pa.string())


def from_stored(columns: dict[str, pa.Array]) -> Cells:
    """Return a field's cells, given its column of each kind."""
    used = {kind: column for kind, column in columns.items() if column.null_count < len(column)}
    if len(used) == 1 and "json" not in used:
        return next(iter(used.values()))
    cells: list[Any] = [None] * len(columns["text"])
    for kind, column in used.items():
        values = column.drop_null().to_pylist()
        if kind == "json":
            values = json.loads(f"[{','.join(values)}]")
        rows = np.flatnonzero(column.is_valid().to_numpy(zero_copy_only=False)).tolist()
        for row, value in zip(rows, values, strict=True):
            cells[row] = value
    return cells
