"""Metrics as a tidy table, with a row for each combination of a group and a window."""

from __future__ import annotations

from collections.abc import Sequence
from math import nan
from typing import Any

import numpy as np

from streameval.analysis import values
from streameval.analysis.cells import KEY_NAMES, Cells
from streameval.analysis.every_label import expanded_metrics
from streameval.analysis.models import interval_method
from streameval.analysis.timeline import Timeline, windows_of
from streameval.errors import InputError
from streameval.metrics import names
from streameval.metrics.metric import MetricOrName
from streameval.metrics.queries import Query
from streameval.state.snapshot import Snapshot


def to_frame(snapshot: Snapshot, metrics: Sequence[MetricOrName], intervals: bool) -> Any:
    """Return the pandas frame that `Accumulator.to_frame` describes."""
    try:
        import pandas as pd
    except ImportError:
        raise InputError("to_frame needs its extra: pip install 'streameval[pandas]'") from None

    snapshot = snapshot.without_slices()
    method = interval_method(snapshot.overall())
    queries = names.queries(metrics or list(values.compute_overall(snapshot)), method.inputs)
    # An interval that was asked for by name is given or refused. Of the usual ones, some have none.
    with_intervals = {
        name: query
        for name, query in queries.items()
        if intervals and (metrics or not method.refusal(query))
    }
    asked = expanded_metrics(snapshot, metrics or list(queries))
    if snapshot.spec.required_columns:
        columns = _of_cells(snapshot, asked, with_intervals)
    else:
        columns = _of_all_rows(snapshot, asked, with_intervals)
    for name in set(queries) & set(columns.keys_and_rows):
        raise InputError(f"the frame already has a column {name!r}; rename the metric")

    frame = pd.DataFrame(columns.keys_and_rows)
    for name, keys in columns.keys_and_rows.items():
        if frame[name].dtype.kind == "f" and any(isinstance(key, int) for key in keys):
            frame[name] = pd.Series(keys, dtype=object)  # Floats would round long whole numbers.
    if "window" in frame:
        in_steps = isinstance(windows_of(snapshot).every, int)
        dtype = "Int64" if in_steps else pd.DatetimeTZDtype("us", windows_of(snapshot).timezone)
        frame["window"] = pd.array(columns.keys_and_rows["window"], dtype)
    return frame.join(pd.DataFrame(columns.values, dtype=float))


class _Columns:
    """The columns of the frame, which grow a row at a time."""

    def __init__(self, metrics: Sequence[MetricOrName], with_intervals: dict[str, Query]) -> None:
        self.keys_and_rows: dict[str, list[Any]] = {}
        self.values: dict[str, list[float]] = {}
        for name in map(str, metrics):
            self.values[name] = []
            if name in with_intervals:
                self.values[f"{name}.low"] = []
                self.values[f"{name}.high"] = []

    def add_values(self, found: dict[str, float]) -> None:
        for name, column in self.values.items():
            column.append(found.get(name, nan))


def _of_all_rows(
    snapshot: Snapshot, metrics: Sequence[MetricOrName], with_intervals: dict[str, Query]
) -> _Columns:
    columns = _Columns(metrics, with_intervals)
    columns.keys_and_rows["rows"] = [snapshot.rows]
    found = values.compute_overall(snapshot, metrics)
    for metric in metrics:
        if str(metric) in with_intervals:
            interval = values.overall_interval(snapshot, metric)
            found |= {f"{metric}.low": interval.low, f"{metric}.high": interval.high}
    columns.add_values(found)
    return columns


def _of_cells(
    snapshot: Snapshot, metrics: Sequence[MetricOrName], with_intervals: dict[str, Query]
) -> _Columns:
    spec = snapshot.spec
    arguments = [argument for argument in KEY_NAMES if argument in spec.key_arguments]
    if spec.windows is None:
        tables = [Cells(snapshot, arguments)]
    else:
        # Folded rows have no known window, so each group has one row for all of them.
        is_folded = Timeline(snapshot).is_folded
        tables = [
            Cells(snapshot, arguments[:-1], is_folded),
            Cells(snapshot, arguments, ~is_folded),
        ]

    columns = _Columns(metrics, with_intervals)
    if spec.groups is not None:
        columns.keys_and_rows |= _group_columns(snapshot, tables)
    if spec.windows is not None:
        columns.keys_and_rows |= _window_columns(snapshot, *tables)
    columns.keys_and_rows["rows"] = np.concatenate([cells.rows for cells in tables]).tolist()
    for cells in tables:
        for place, found in enumerate(cells.values(metrics)):
            part = cells.stack.part(place) if with_intervals else snapshot
            for name, query in with_intervals.items():
                interval = values.interval_of_part(part, query)
                found |= {f"{name}.low": interval.low, f"{name}.high": interval.high}
            columns.add_values(found)
    return columns


def _group_columns(snapshot: Snapshot, tables: Sequence[Cells]) -> dict[str, list[Any]]:
    """Return "group", or a column for each of several columns that were given in `by`."""
    places = np.concatenate([cells.places["by"] for cells in tables])
    keys = snapshot.keys("by").values[places].tolist()
    if not keys or not isinstance(keys[0], tuple):
        return {"group": keys}
    column_names = snapshot.counts.key_names
    reserved = {"window", "is_waiting", "rows"}
    if len(set(column_names) - reserved) != len(keys[0]):
        column_names = tuple(f"group_{place}" for place in range(len(keys[0])))
    return dict(zip(column_names, map(list, zip(*keys, strict=True)), strict=True))


def _window_columns(snapshot: Snapshot, folded: Cells, kept: Cells) -> dict[str, list[Any]]:
    """Return "window", and "is_waiting" if labels may come late."""
    timeline = Timeline(snapshot)
    places = kept.places["time"]
    starts = windows_of(snapshot).starts(timeline.numbers[places])
    columns = {"window": [None] * len(folded) + starts}
    if snapshot.provenance.labelling is not None:
        folded_rows_wait = bool(timeline.is_waiting[timeline.is_folded].any())
        columns["is_waiting"] = [folded_rows_wait] * len(folded)
        columns["is_waiting"] += timeline.is_waiting[places].tolist()
    return columns
