"""Group keys: one column or several, in which a missing value is a key like any other."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date
from math import isfinite
from typing import Any

import numpy as np

from streameval.errors import InputError, brief
from streameval.inputs.batch import Batch
from streameval.inputs.blocks import Array, is_missing, is_row, python_scalar
from streameval.inputs.columns import column
from streameval.inputs.labels import Distinct, distinct
from streameval.inputs.libraries import frame_columns, is_a
from streameval.inputs.vocabulary import Vocabulary, label_of


def key_of(value: Any) -> Any:
    """An int, float, str or None. Dates become ISO text."""
    if is_missing(value := python_scalar(value)):
        return None
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float) and isfinite(value) and value % 1:
        return value
    try:
        return label_of(value)
    except ValueError:
        raise ValueError(
            f"{brief(value)} is not a key: use text, finite numbers or dates"
        ) from None


def key_names(by: Any) -> tuple[str, ...]:
    """Of the columns in a frame or a dict."""
    names = by if isinstance(by, Mapping) else [name for name, _ in frame_columns(by) or ()]
    return tuple(str(name).strip().casefold() for name in names)


def agreed_names(*each: tuple[str, ...]) -> tuple[str, ...]:
    """Key columns are taken by position, so the same names in another order are a mistake."""
    first = next(filter(None, each), ())
    for other in each:
        if other != first and set(other) == set(first):
            raise InputError(
                f"by= has its columns in the order {brief(other)}, and had {brief(first)}"
            )
    return first


def lists_columns(by: Any) -> bool:
    """Whether it is a list or tuple of columns. Tuples inside one are rows' keys."""
    first = by[0] if isinstance(by, list | tuple) and by else None
    return _is_column(first) and not isinstance(first, tuple)


def key_columns(by: Any, batch: Batch) -> list[Any]:
    """Several are given as a frame, a dict, a tuple or list of columns, or a tuple per row."""
    if (named := frame_columns(by)) is not None:
        return [values for _, values in named]
    if isinstance(by, Mapping):
        return list(by.values())
    if lists_columns(by) and len(batch.shape) == 1:
        return list(by)
    given = column("by", by)
    if len(batch.shape) == 1 and len(given.shape) == 2 and given.shape[0] == batch.rows:
        return list(given.whole().T)
    return list(by) if isinstance(by, tuple) and by and _is_column(by[0]) else [given]


def found(values: Distinct) -> tuple[Vocabulary, Array]:
    """The sorted keys, and each row's id among them."""
    keys = Vocabulary.found(values.values)
    return keys, values.spread(
        keys.find(values.values).astype(
            values.codes.dtype if values.codes.dtype == np.int64 else np.int32
        )
    )


def combined(columns: Sequence[tuple[Vocabulary, Array]]) -> tuple[Vocabulary, Array]:
    """Several columns' keys as tuples, which sort as the ids do."""
    keys, ids = columns[0]
    if len(columns) == 1:
        return keys, ids
    tuples = [(key,) for key in keys.tolist()]
    for more, more_ids in columns[1:]:
        used, ids = found(distinct("by", ids.astype(np.int64) * len(more) + more_ids))
        last = more.tolist()
        tuples = [(*tuples[pair // len(more)], last[pair % len(more)]) for pair in used.tolist()]
    return Vocabulary(np.fromiter(tuples, object, len(tuples))), ids


def _is_column(value: Any) -> bool:
    is_foreign = is_a(value, "polars", "Series") or is_a(value, "pyarrow", "Array", "ChunkedArray")
    return is_row(value) or is_foreign
