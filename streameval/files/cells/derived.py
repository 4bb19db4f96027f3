"""Columns that a file does not have by name: partition keys, list elements and Spark's vectors."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.files.cells import roles, spelling
from streameval.files.cells.roles import Columns, Roles
from streameval.files.rows import Cells, Rows, as_pylist, in_one_piece
from streameval.inputs.arrow import is_list
from streameval.inputs.values import offsets_of

_VECTOR_FIELDS = ("type", "values", "size", "indices")
"""The fields of the struct in which Spark stores a vector."""
_SPARSE = 0
"""The `type` of a sparse vector."""
_PAST_ANY_LIST = 2**31


class DerivedColumn(NamedTuple):
    """How to make a column that a file does not have by name."""

    needs: list[str]
    """The file's columns that it is made from."""
    make: Callable[[Rows], Cells]


def derived_columns(
    wanted: Roles, columns: Sequence[str], keys: Sequence[str]
) -> dict[str, DerivedColumn]:
    """Return the wanted columns that the file lacks, but that can be made, by name."""
    derived = {}
    in_file = Columns(columns)
    with_keys = Columns([*columns, *keys])
    for role, given in wanted.items():
        if in_file.fit({role: given}):
            continue
        names = [name for joined in given for name in with_keys.split(joined)]
        for name in names or roles.DEFAULT_COLUMNS[role]:
            if in_file.like(name):
                continue
            if column := _derived_column(name, in_file, keys):
                derived[name] = column
    return derived


def _derived_column(name: str, columns: Columns, keys: Sequence[str]) -> DerivedColumn | None:
    """Return how to make the column of a name, or None if it cannot be made."""
    if in_file := columns.like(name):
        return DerivedColumn(in_file[:1], lambda rows: rows.columns[in_file[0]])
    fields = {}
    for field in _VECTOR_FIELDS:
        if matches := columns.like(f"{name}.{field}"):
            fields[field] = matches[0]
    if "type" in fields and "values" in fields:
        return DerivedColumn(list(fields.values()), lambda rows: _vectors(rows, fields))
    if matching_keys := roles.like(name, keys):
        return DerivedColumn([], partial(_partition_column, matching_keys[0]))
    steps = name.split(".")
    for place in range(1, len(steps)):
        if not steps[place].isdecimal():
            continue
        if lists := _derived_column(".".join(steps[:place]), columns, ()):
            return DerivedColumn(lists.needs, partial(_nested_elements, lists, steps[place:]))
    return None


def _partition_column(name: str, rows: Rows) -> pa.Array:
    """Return the value of a partition key for each row. The rows may be of several files."""
    values = pa.array([keys.get(name) for keys, _ in rows.keys])
    if pa.types.is_null(values.type):
        values = values.cast(pa.string())
    lengths = [length for _, length in rows.keys]
    file_of_row = np.arange(len(values), dtype=np.int32).repeat(lengths)
    if values.type == "string":
        values = values.dictionary_encode()
    return values.take(file_of_row)


def _nested_elements(outer: DerivedColumn, steps: list[str], rows: Rows) -> Cells:
    cells = outer.make(rows)
    for step in steps:
        cells = element(cells, step)
    return cells


def element(cells: Cells, step: str) -> Cells:
    """Return an element of each list, or a field of each record. It is empty where none is."""
    if not isinstance(cells, list):
        array = in_one_piece(cells)
        if is_list(array) and step.isdecimal():
            lengths = array.value_lengths().fill_null(0).to_numpy()
            place = min(int(step), _PAST_ANY_LIST)
            places = pa.array(offsets_of(lengths)[:-1] + place, mask=lengths <= np.int64(place))
            return array.flatten().take(places)
        if pa.types.is_struct(cells.type) and cells.type.get_field_index(step) >= 0:
            return pc.struct_field(cells, step)
    return [_element(cell, step) for cell in as_pylist(cells)]


def _element(cell: Any, step: str) -> Any:
    if isinstance(cell, str):
        cell = spelling.nested(cell)
    if isinstance(cell, dict):
        return cell.get(step)
    is_there = isinstance(cell, list) and step.isdecimal() and int(step) < len(cell)
    return cell[int(step)] if is_there else None


def _vectors(rows: Rows, fields: Mapping[str, str]) -> Cells:
    """Return Spark's vectors as lists. `fields` has the file's column for each of their fields."""
    kinds = rows.columns[fields["type"]]
    if isinstance(kinds, list):
        has_sparse = _SPARSE in kinds
    else:
        has_sparse = pc.any(pc.equal(kinds, _SPARSE)).as_py()
    if not has_sparse:
        return rows.columns[fields["values"]]
    columns = [
        as_pylist(rows.columns[fields[field]]) if field in fields else [None] * len(rows)
        for field in _VECTOR_FIELDS
    ]
    return [
        values if is_dense else _dense(values, size, indices)
        for is_dense, values, size, indices in zip(*columns, strict=True)
    ]


def _dense(values: Any, size: Any, indices: Any) -> list[Any] | None:
    """Return a sparse vector with its zeros filled in, or None if it is damaged or too long."""
    try:
        stored = dict(zip(indices, values, strict=True))
        is_sound = size <= spelling.MAX_LABELS_IN_A_CELL and all(
            0 <= index < size for index in stored
        )
        return [stored.get(index, 0.0) for index in range(size)] if is_sound else None
    except (TypeError, ValueError):
        return None
