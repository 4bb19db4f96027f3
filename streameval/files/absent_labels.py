"""Reading rows for a partly labelled accumulator, where a true label or its column may be absent."""

from __future__ import annotations

import json
import mmap
import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from streameval.files.cells import roles, selection, spelling
from streameval.files.cells.roles import Roles
from streameval.files.cells.typed import cell_values
from streameval.files.rows import Cells, Part, Rows, as_pylist
from streameval.inputs.values import Array, Coded, as_list, is_numeric

LATER_FIELDS = "later_fields"
"""The role of the JSON fields that may hold true labels, although the first records lack them."""


def without_truth(wanted: Roles) -> Roles:
    """Return the roles, without that of the true labels."""
    return {role: names for role, names in wanted.items() if role != "y_true"}


def lacks_usual_column(wanted: Roles, keys: Sequence[str], columns: Sequence[str]) -> bool:
    """Return whether true labels are sought by their usual names, and no column has one."""
    return wanted.get("y_true") == [] and not selection.fits({"y_true": []}, keys, columns)


def with_later_labels(part: Part) -> Part:
    """Yield the rows with true labels from whichever of their LATER_FIELDS has any."""
    for rows in part:
        chosen = dict(rows.roles)
        filled = [name for name in chosen.pop(LATER_FIELDS) if _has_values(rows.columns[name])]
        if filled:
            known = roles.Columns(filled)
            chosen |= roles.resolve({"y_true": []}, known)
        yield replace(rows, roles=chosen)


def mentions_field(path: str, name: str) -> bool:
    """Return whether a plain JSON file on this machine has the last key of a field anywhere."""
    if not os.path.isfile(path) or not os.path.getsize(path):
        return False
    key = name.rpartition(".")[2]
    spellings = {json.dumps(key, ensure_ascii=is_ascii)[1:] for is_ascii in (True, False)}
    endings = [(start + each).encode() for each in spellings for start in '".']
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        return any(text.find(ending) >= 0 for ending in endings)


def blank_labels(rows: Rows) -> Array:
    """Return a mask of the rows whose true label is empty or null."""
    columns = [rows.columns[name] for name in rows.roles["y_true"]]
    return np.asarray(np.all([_are_blank(cells) for cells in columns], axis=0))


def _has_values(cells: Cells) -> bool:
    if isinstance(cells, pa.Array | pa.ChunkedArray) and cells.null_count == len(cells):
        return False
    return any(cell is not None for cell in as_pylist(cells))


def _are_blank(cells: Cells) -> Array:
    values = cell_values(cells)
    if is_numeric(values):
        return np.asarray(np.isnan(values))
    if isinstance(values, Coded):
        return np.asarray(values.spread(list(map(_is_blank, values.values))) > 0)
    return np.array(list(map(_is_blank, as_list(values))), bool)


def _is_blank(cell: object) -> bool:
    if isinstance(cell, str):
        return not cell.strip() or spelling.is_null(cell)
    return cell is None or (isinstance(cell, float) and bool(np.isnan(cell)))
