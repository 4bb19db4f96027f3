"""Finding some failing rows of each weak slice, by a second read, since a state holds no rows."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.accumulators.base import (
    Accumulator,
    accumulator_of,
    counted_labels,
    empty_accumulator,
    snapshot_of,
)
from streameval.accumulators.grouped import Grouped
from streameval.analysis.slices import slices_of
from streameval.errors import RowError
from streameval.files.cells.feeder import Feeder
from streameval.files.cells.typed import keys_of, numbers_of
from streameval.files.job import Job
from streameval.files.locations.stores import File
from streameval.files.rows import Cells, Rows, as_pylist, unprefixed_name
from streameval.inputs.distinct import coded
from streameval.inputs.keys import key_of
from streameval.inputs.values import Array, is_numeric
from streameval.metrics.metric import Metric
from streameval.metrics.names import look_up
from streameval.state.slice_spec import SliceSpec

_ROWS_AT_A_TIME = 4096
_ROW_NUMBER = "\3place"
"""The column that makes each row a group of its own. No file's column has such a name."""
_ERRORS = Metric("errors", lambda counts: counts.fp + counts.fn, average="micro")


def examples_of(
    job: Job,
    files: Sequence[File],
    acc: Accumulator,
    slices: Sequence[Mapping[str, Any]],
    most: int,
) -> list[list[dict[str, Any]]]:
    """Return up to `most` failing rows of each slice: where each is "at", and its "cells"."""
    search = slices_of(acc.spec)
    # With each row as a group of its own, a row fails where its metric is as bad as can be.
    by_row = Grouped(empty_accumulator(acc.spec.plain))
    feeder = replace(job, template=by_row, uncut=()).feeder(is_shard=True)
    examples_by_slice: list[list[dict[str, Any]]] = [[] for _ in slices]
    for rows in chain.from_iterable(job.parts(files, job.feeder())):
        for examples, weak_slice in zip(examples_by_slice, slices, strict=True):
            inside = np.flatnonzero(_is_in_slice(rows, weak_slice["where"], search))
            failing = _failing_examples(rows, inside, weak_slice["metric"], feeder)
            examples += islice(failing, most - len(examples))
        if all(len(examples) == most for examples in examples_by_slice):
            break
    return examples_by_slice


def _failing_examples(
    rows: Rows, inside: Array, metric: str, feeder: Feeder
) -> Iterator[dict[str, Any]]:
    """Yield each of the rows at the places `inside` that fails, counting only a few ahead."""
    for start in range(0, len(inside), _ROWS_AT_A_TIME):
        places = inside[start : start + _ROWS_AT_A_TIME]
        span = rows[places[0] : places[-1] + 1]
        is_inside = np.zeros(len(span), bool)
        is_inside[places - places[0]] = True
        feeder.add(_grouped_by_row(span), is_inside)
        for row in _failing_rows(feeder.take().acc, metric):
            yield _example(span, row)


def _is_in_slice(rows: Rows, levels: Mapping[str, Any], search: SliceSpec) -> Array:
    """Return a mask of the rows that have all these levels, which are given by column."""
    column_of = dict(zip(search.over, rows.roles["over"], strict=True))
    masks = [
        _has_level(rows.columns[column_of[name]], level, is_binned=name in search.bins)
        for name, level in levels.items()
    ]
    return np.logical_and.reduce([np.ones(len(rows), bool), *masks])


def _has_level(cells: Cells, level: Any, is_binned: bool) -> Array:
    """Return a mask of the cells at a level: a key, a range as [low, high], or None for empty."""
    values = numbers_of(cells) if is_binned else keys_of(cells)
    low, high = level if isinstance(level, list) else (None, None)
    if low is None:
        low = -np.inf
    if high is None:
        high = np.inf
    if is_binned and is_numeric(values):
        return np.isnan(values) if level is None else (low <= values) & (values < high)

    def matches(cell: Any) -> bool:
        if isinstance(level, list):
            return isinstance(cell, int | float) and low <= cell < high
        return not isinstance(cell, list | dict) and bool(key_of(cell) == level)

    try:
        distinct = coded("over", values)
    except RowError:  # Some cells are lists, in rows that were skipped.
        return np.array(list(map(matches, values)))  # type: ignore[arg-type]
    return distinct.spread(list(map(matches, distinct.values))) > 0


def _grouped_by_row(rows: Rows) -> Rows:
    """Return the rows with their own numbers as the only key."""
    other_keys = ("over", "time", "cluster")
    roles = {role: names for role, names in rows.roles.items() if role not in other_keys}
    roles["by"] = [_ROW_NUMBER]
    columns = rows.columns | {_ROW_NUMBER: pa.array(np.arange(len(rows)))}
    return replace(rows, columns=columns, roles=roles)


def _failing_rows(by_row: Accumulator, metric: str) -> list[int]:
    """Return the numbers of the rows that fail, given an accumulator with a group for each."""
    if by_row.spec.is_comparison:  # These are the rows that model B broke.
        a, b = (
            _failing_rows(accumulator_of(snapshot_of(by_row).model(side)), metric) for side in "ab"
        )
        return sorted(set(b) - set(a))
    if by_row.spec.task.name in ("multilabel", "spans"):
        errors = by_row.compute(_ERRORS)
        return [row for row, values in errors.items() if values[_ERRORS.name] > 0]
    entry = look_up(metric)
    assert entry is not None
    worst = 0 if entry[0].metric.higher_is_better else 1
    if "[" in metric:  # It is one label's, as in "recall[cat]".
        label = metric.partition("[")[2].removesuffix("]")
        if label not in map(str, counted_labels(by_row).tolist()):
            return []
    values_by_row = by_row.compute(metric, zero_division=np.nan)
    return [row for row, values in values_by_row.items() if values[metric] == worst]


def _example(rows: Rows, row: int) -> dict[str, Any]:
    """Return a row's place and its cells, as values that JSON can hold."""
    names = dict.fromkeys(chain(*rows.roles.values()))
    cells = {
        unprefixed_name(name): as_pylist(rows.columns[name][row : row + 1])[0] for name in names
    }
    return {"at": rows.locate(row, ""), "cells": json.loads(json.dumps(cells, default=str))}
