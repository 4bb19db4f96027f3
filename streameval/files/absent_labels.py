"""Reading rows whose true label may be absent, and even its whole column."""

from __future__ import annotations

import json
import mmap
import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pyarrow as pa

from streameval.files.cells import roles, selection, spelling
from streameval.files.cells.markers import is_number
from streameval.files.cells.roles import Roles
from streameval.files.cells.typed import cell_values
from streameval.files.rows import Cells, Part, Rows, as_pylist
from streameval.inputs.values import Array, Coded, as_list, is_numeric
from streameval.inputs.vocabulary import Vocabulary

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


def blank_labels(rows: Rows, declared: Vocabulary) -> Array:
    """Return a mask of the rows whose true label is empty, null, or NA among numbers."""
    columns = [rows.columns[name] for name in rows.roles["y_true"]]
    return np.asarray(np.all([_are_blank(cells, declared) for cells in columns], axis=0))


def _has_values(cells: Cells) -> bool:
    if isinstance(cells, pa.Array | pa.ChunkedArray) and cells.null_count == len(cells):
        return False
    return any(cell is not None for cell in as_pylist(cells))


def _are_blank(cells: Cells, declared: Vocabulary) -> Array:
    values = cell_values(cells)
    if is_numeric(values):
        return np.asarray(np.isnan(values))
    items = values.values if isinstance(values, Coded) else as_list(values)
    is_blank = np.array(list(map(_is_blank, items)), bool)
    is_marker = np.array(list(map(spelling.may_mean_missing, items)), bool)
    if declared.is_text:
        classes = declared.tolist()
        is_blank &= np.array([item not in classes for item in items], bool)
    elif is_marker.any():
        others = list(compress(items, ~(is_blank | is_marker)))
        if len(declared) or (others and all(is_number(str(other)) for other in others)):
            is_blank |= is_marker
    if isinstance(values, Coded):
        return np.asarray(values.spread(is_blank.tolist()) > 0)
    return is_blank


def _is_blank(cell: object) -> bool:
    if isinstance(cell, str):
        return not cell.strip() or spelling.is_null(cell)
    return cell is None or (isinstance(cell, float) and bool(np.isnan(cell)))
