"""Some failing rows of each weak slice, from a second read, since a state holds no rows."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.accumulators.base import Accumulator, counted_labels, empty_accumulator
from streameval.accumulators.grouped import Grouped
from streameval.analysis.slices import slices_of
from streameval.errors import RowError
from streameval.files.cells.typed import keys_of, numbers_of
from streameval.files.job import Job
from streameval.files.locations.stores import File
from streameval.files.rows import Cells, Rows, as_pylist, own_name
from streameval.inputs.distinct import coded
from streameval.inputs.keys import key_of
from streameval.inputs.values import Array, is_numeric
from streameval.metrics.metric import Metric
from streameval.metrics.names import look_up
from streameval.state.slice_spec import SliceSpec
from streameval.state.spec import Spec

_AT_A_TIME = 4096
_PLACE = "\3place"
_ERRORS = Metric("errors", lambda c: c.fp + c.fn, average="micro")


def examples_of(
    job: Job,
    files: Sequence[File],
    acc: Accumulator,
    slices: Sequence[Mapping[str, Any]],
    most: int,
) -> list[list[dict[str, Any]]]:
    """Each has where it is "at", and the "cells" that were read."""
    found: list[list[dict[str, Any]]] = [[] for _ in slices]
    search = slices_of(acc.spec)
    # With each row as a group of its own, a row fails where its metric is as bad as can be.
    feeder = replace(
        job, template=Grouped(empty_accumulator(Spec(acc.spec.task))), uncut=()
    ).feeder(is_shard=True)
    for rows in chain.from_iterable(job.parts(files, job.feeder())):
        for own, slice in zip(found, slices, strict=True):
            inside = np.flatnonzero(_inside(rows, slice["where"], search))
            for start in range(0, len(inside), _AT_A_TIME):
                if len(own) < most:
                    places = inside[start : start + _AT_A_TIME]
                    some = rows[places[0] : places[-1] + 1]
                    feeder.add(_numbered(some), np.isin(np.arange(len(some)), places - places[0]))
                    failing = _failing(feeder.take().acc, slice["metric"])
                    own += [_shown(some, row) for row in failing[: most - len(own)]]
        if all(len(own) == most for own in found):
            break
    return found


def _inside(rows: Rows, where: Mapping[str, Any], search: SliceSpec) -> Array:
    columns = dict(zip(search.over, rows.roles["over"], strict=True))
    marks = (_has(rows.columns[columns[n]], level, n in search.bins) for n, level in where.items())
    return np.logical_and.reduce(list(marks))


def _has(cells: Cells, level: Any, is_cut: bool) -> Array:
    values = numbers_of(cells) if is_cut else keys_of(cells)
    low, high = [*level] if isinstance(level, list) else (None, None)
    low, high = -np.inf if low is None else low, np.inf if high is None else high
    if is_cut and is_numeric(values):
        return values != values if level is None else (low <= values) & (values < high)

    def matches(cell: Any) -> bool:
        if isinstance(level, list):
            return isinstance(cell, int | float) and low <= cell < high
        return not isinstance(cell, list | dict) and bool(key_of(cell) == level)

    try:
        found = coded("over", values)
    except RowError:  # Some are lists, in rows that were skipped.
        return np.array(list(map(matches, values)))  # type: ignore[arg-type]
    return found.spread(list(map(matches, found.values))) > 0


def _numbered(rows: Rows) -> Rows:
    kept = {r: names for r, names in rows.roles.items() if r not in ("over", "time", "cluster")}
    columns = rows.columns | {_PLACE: pa.array(np.arange(len(rows)))}
    return replace(rows, columns=columns, roles=kept | {"by": [_PLACE]})


def _failing(each_row: Accumulator, metric: str) -> list[int]:
    stem, kind = metric.partition("[")[0], each_row.spec.task.name
    if kind in ("multilabel", "spans"):
        errors = each_row.compute(_ERRORS)
        return [row for row, values in errors.items() if values[_ERRORS.name] > 0]
    found = look_up(metric)
    assert found is not None
    worst = 0 if found[0].metric.higher_is_better else 1
    if "[" in metric and metric[len(stem) + 1 : -1] not in map(
        str, counted_labels(each_row).tolist()
    ):
        return []
    values = each_row.compute(metric, zero_division=np.nan)
    return [row for row, each in values.items() if each[metric] == worst]


def _shown(rows: Rows, row: int) -> dict[str, Any]:
    names = dict.fromkeys(chain(*rows.roles.values()))
    cells = {own_name(name): as_pylist(rows.columns[name][row : row + 1])[0] for name in names}
    plain = json.loads(json.dumps(cells, default=str))
    return {"at": rows.locate(row, ""), "cells": plain}
