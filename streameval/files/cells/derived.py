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

_VECTOR = ("type", "values", "size", "indices")


class Derived(NamedTuple):
    needs: list[str]
    """Columns of the file."""
    make: Callable[[Rows], Cells]


def derived(wanted: Roles, columns: Sequence[str], keys: Sequence[str]) -> dict[str, Derived]:
    """The wanted columns that can be made. The file's own come first."""
    found = {}
    own, every = Columns(columns), Columns([*columns, *keys])
    for role, names in wanted.items():
        if not own.fit({role: names}):
            each = [n for name in names for n in every.split(name)]
            for name in each or roles.USUAL[role]:
                if not own.like(name) and (made := _derived(name, own, keys)):
                    found[name] = made
    return found


def _derived(name: str, columns: Columns, keys: Sequence[str]) -> Derived | None:
    if own := columns.like(name):
        return Derived(own[:1], lambda rows: rows.columns[own[0]])
    fields = {field: found[0] for field in _VECTOR if (found := columns.like(f"{name}.{field}"))}
    if "type" in fields and "values" in fields:
        return Derived(list(fields.values()), lambda rows: _vectors(rows, fields))
    if key := roles.like(name, keys):
        return Derived([], partial(_keys, key[0]))
    steps = name.split(".")
    for at in range(1, len(steps)):
        if steps[at].isdecimal() and (whole := _derived(".".join(steps[:at]), columns, ())):
            return Derived(whole.needs, partial(_inside, whole, steps[at:]))
    return None


def _keys(name: str, rows: Rows) -> pa.Array:
    values = pa.array([keys.get(name) for keys, _ in rows.keys])
    values = values.cast(pa.string()) if pa.types.is_null(values.type) else values
    places = np.arange(len(values), dtype=np.int32).repeat([length for _, length in rows.keys])
    return (values.dictionary_encode() if values.type == "string" else values).take(places)


def _inside(whole: Derived, steps: list[str], rows: Rows) -> Cells:
    cells = whole.make(rows)
    for step in steps:
        cells = element(cells, step)
    return cells


def element(cells: Cells, step: str) -> Cells:
    """An element of each list, or a field of each record. It is empty where there is none."""
    if not isinstance(cells, list):
        if is_list(array := in_one_piece(cells)) and step.isdecimal():
            lengths, place = array.value_lengths().fill_null(0).to_numpy(), min(int(step), 2**31)
            places = pa.array(offsets_of(lengths)[:-1] + place, mask=lengths <= np.int64(place))
            return array.flatten().take(places)
        if pa.types.is_struct(cells.type) and cells.type.get_field_index(step) >= 0:
            return pc.struct_field(cells, step)
    return [_element(cell, step) for cell in as_pylist(cells)]


def _element(cell: Any, step: str) -> Any:
    cell = spelling.nested(cell) if isinstance(cell, str) else cell
    if isinstance(cell, dict):
        return cell.get(step)
    is_there = isinstance(cell, list) and step.isdecimal() and int(step) < len(cell)
    return cell[int(step)] if is_there else None


def _vectors(rows: Rows, fields: Mapping[str, str]) -> Cells:
    """Those of type 0 are sparse."""
    kinds, values = (rows.columns[fields[each]] for each in ("type", "values"))
    if (0 not in kinds) if isinstance(kinds, list) else not pc.any(pc.equal(kinds, 0)).as_py():
        return values
    each = (
        as_pylist(rows.columns[fields[f]]) if f in fields else [None] * len(rows) for f in _VECTOR
    )
    return [row if kind else _dense(row, *sparse) for kind, row, *sparse in zip(*each, strict=True)]


def _dense(values: Any, size: Any, indices: Any) -> list[Any] | None:
    try:
        stored = dict(zip(indices, values, strict=True))
        is_sound = size <= spelling.MAX_LABELS_IN_A_CELL and all(0 <= at < size for at in stored)
        return [stored.get(at, 0.0) for at in range(size)] if is_sound else None
    except (TypeError, ValueError):
        return None
