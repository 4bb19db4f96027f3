"""Top-k lists, which are `y_score` with `score_ids`, read as the rows of a sparse matrix."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np

from streameval.errors import InputError
from streameval.inputs.columns import (
    Column,
    LazyColumn,
    classes_last,
    column,
    flat_rows,
    of_array,
    values_of,
    whole_array,
)
from streameval.inputs.device import on_device
from streameval.inputs.values import Ragged, Values, as_integers, as_numbers, offsets_of

PADDING = -1
"""The id that fills a list for which there were too few results."""


def read_score_lists(y_score: Any, score_ids: Any, labels: int, class_axis: int) -> Column:
    """Return top-k lists as a column that is `labels` wide.

    The ids and scores are not checked here, since a row that is left out may hold anything.
    """
    scores = whole_array("y_score", classes_last("y_score", column("y_score", y_score), class_axis))
    given_ids = classes_last("score_ids", column("score_ids", score_ids), class_axis)
    ids = whole_array("score_ids", given_ids)
    if tuple(ids.shape) != tuple(scores.shape) or not ids.ndim:
        raise InputError(
            f"score_ids has shape {tuple(ids.shape)}, and y_score has shape {tuple(scores.shape)}; "
            "they must be the same, with a list for each row"
        )
    if ids.shape[0] == 0:
        return np.empty((0, labels))
    shape = (*ids.shape[:-1], labels)
    length = ids.shape[-1]
    if ids.ndim == 1:
        ids = ids[None]
        scores = scores[None]

    def read(start: int, stop: int) -> Values:
        items = as_integers(_entries(ids, start, stop))
        if items is None:
            raise InputError(
                "score_ids must hold whole numbers, which are the labels' positions from 0; "
                "the scores go in y_score="
            )
        rows = Ragged(np.arange(stop - start + 1) * length, items)
        with rows.locating_errors():
            cells = as_numbers("y_score", _entries(scores, start, stop))
        is_listed = items != PADDING
        if is_listed.all():
            return Ragged(rows.offsets, items, cells)
        lengths = is_listed.reshape(stop - start, length).sum(axis=1)
        return Ragged(offsets_of(lengths), items[is_listed], cells[is_listed])

    lists = LazyColumn(shape, read, stored_cells=prod(ids.shape), is_flat=True, list_length=length)
    lists.is_python = on_device(ids) or on_device(scores)  # Threads would only wait for a GPU.
    return lists


def _entries(lists: Any, start: int, stop: int) -> Values:
    """Return the entries in some rows of an array or tensor, one row after another."""
    entries = flat_rows(lists, lists.ndim - 1, start, stop).reshape(-1)
    values = values_of(of_array(entries))
    if isinstance(values, np.ndarray) and values.dtype == object:
        return list(values)
    return values
