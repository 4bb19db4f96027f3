"""Group keys: one column or several, in which a missing value is a key like any other."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import date
from math import isfinite
from typing import Any

import numpy as np

from streameval.errors import InputError, brief
from streameval.inputs.batch import Batch
from streameval.inputs.columns import column, whole_array
from streameval.inputs.libraries import frame_columns, is_a
from streameval.inputs.values import is_missing, is_row, python_scalar
from streameval.inputs.vocabulary import label_of


def key_of(value: Any) -> Any:
    """Return the int, float, str or None that a value stands for as a key, or raise ValueError.

    Dates, and pandas' intervals and periods, become text.
    """
    if type(value) is str or (type(value) is int and -(2**63) <= value < 2**63):
        return value
    value = python_scalar(value)
    if is_missing(value):
        return None
    if isinstance(value, date):
        return value.isoformat()
    if is_a(value, "pandas", "Interval", "Period"):
        return str(value)
    if isinstance(value, float) and isfinite(value) and value % 1:
        return value
    try:
        return label_of(value)
    except ValueError:
        raise ValueError(
            f"{brief(value)} is not a key for a group: use text, finite numbers or dates"
        ) from None


def key_names(names: Iterable[Any]) -> tuple[str, ...]:
    """Return the names of key columns in the form in which they are compared and saved."""
    return tuple([str(name).strip().casefold() for name in names])


def lists_columns(by: Any) -> bool:
    """Return whether `by` is a list or tuple of columns. A tuple inside one is a row's key."""
    first = by[0] if isinstance(by, list | tuple) and by else None
    return _is_column(first) and not isinstance(first, tuple)


def add_group_keys(batch: Batch, by: Any) -> None:
    """Add each column of `by` to a batch.

    Several columns come as a frame, a dict, a tuple or list of columns, or a tuple for each row.
    """
    if by is None:
        raise InputError("Grouped needs each row's group; pass it in by=")
    is_vector = type(by) is np.ndarray and by.ndim == 1
    columns = (by,) if is_vector else _key_columns(by, batch)
    if not columns:
        raise InputError("by= has no columns")
    if len(columns) == 1:
        batch.add("by", columns[0], stretch=True)
        return
    batch.key_columns = [f"by[{place}]" for place in range(len(columns))]
    for name, values in zip(batch.key_columns, columns, strict=True):
        batch.add(name, values, stretch=True)


def _key_columns(by: Any, batch: Batch) -> list[Any]:
    """Return the columns that `by` holds, and note any names of theirs in the batch."""
    named = list(by.items()) if isinstance(by, Mapping) else frame_columns(by)
    if named is not None:
        batch.key_names = key_names(name for name, _ in named)
        return [values for _, values in named]
    has_flat_rows = len(batch.shape) == 1
    if lists_columns(by) and has_flat_rows:
        return list(by)
    given = column("by", by)
    if has_flat_rows and len(given.shape) == 2 and given.shape[0] == batch.rows:
        return list(whole_array("by", given).T)  # Each row has several keys.
    if isinstance(by, tuple) and by and _is_column(by[0]):
        return list(by)
    return [given]


def _is_column(value: Any) -> bool:
    """Return whether a value holds many keys. Polars' and Arrow's columns have no `ndim`."""
    return (
        is_row(value)
        or is_a(value, "polars", "Series")
        or is_a(value, "pyarrow", "Array", "ChunkedArray")
    )
