"""Making rows ready to be paired by id. The bad ones are skipped or refused here."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.errors import MissingError, RowError
from streameval.files.absent_labels import blank_labels
from streameval.files.cells.feeder import Feeder
from streameval.files.joins import ids
from streameval.files.rows import PARSED, Cells, Rows
from streameval.inputs.clocks import Clock, TimeClock
from streameval.inputs.values import Array, take


def of_labels(rows: Rows, feeder: Feeder) -> Rows:
    """Return the well-formed rows of a batch of labels, with their ids spelled.

    Where labels may be absent, a row with an empty one gives none, and is left out.
    """
    keep = feeder.well_formed_rows(rows)
    if feeder.is_partly_labelled:
        keep &= ~blank_labels(rows, feeder.declared)
    rows = _with_spelled_ids(rows, keep, feeder)
    assert rows.kept is not None
    if rows.kept.all():
        return rows
    places = np.flatnonzero(rows.kept)
    columns = {name: taken(cells, places) for name, cells in rows.columns.items()}
    return replace(rows, columns=columns, kept=None)


def of_predictions(rows: Rows, feeder: Feeder) -> Rows:
    """Return a batch of predictions with their ids spelled and their times parsed.

    Rows that are not `kept` stay in it, so that their labels do not seem to lack a prediction.
    """
    rows = _with_spelled_ids(rows, feeder.wanted_rows(rows), feeder)
    clock = feeder.clock
    if clock is None:
        return rows
    assert rows.kept is not None
    column = rows.roles["time"][0]
    times = feeder.times.values(rows.columns[column])
    instants = np.zeros(len(rows), np.int64)
    while rows.kept.any():  # Each attempt that fails drops the rows with one kind of bad time.
        places = np.flatnonzero(rows.kept)
        try:
            kept_times = times if len(places) == len(rows) else take(times, places)
            instants[places] = clock.instants(kept_times)
            break
        except RowError as error:
            feeder.drop(error.at(places[error.rows]), rows, [column])
            rows.kept[places[error.rows]] = False
    return _with_parsed(rows, "time", as_times(instants, clock))


def as_times(instants: Cells, clock: Clock) -> pa.Array:
    """Return a clock's instants as a column of times in UTC, or of steps."""
    dtype = pa.timestamp("us", "UTC") if isinstance(clock, TimeClock) else pa.int64()
    return pa.array(instants).cast(dtype)


def ids_in(rows: Rows) -> pa.Array:
    """Return the spelled ids of rows that have been made ready."""
    return rows.columns[rows.roles["id"][0]]


def instants_in(rows: Rows) -> Array:
    """Return the parsed times of predictions that have been made ready, as the clock's instants."""
    return rows.columns[rows.roles["time"][0]].cast("int64").to_numpy()


def taken(cells: Cells, places: Array) -> Cells:
    """Return the cells at these places."""
    if isinstance(cells, list):
        return [cells[place] for place in places.tolist()]
    if cells.type == "string_view":  # Arrow cannot take from views of strings.
        cells = cells.cast("string")
    return cells.take(places)


def _with_spelled_ids(rows: Rows, keep: Array | None, feeder: Feeder) -> Rows:
    """Return the rows with their ids spelled, and `kept` if they are in `keep` and have an id."""
    if keep is None:
        keep = np.ones(len(rows), bool)
    column = rows.roles["id"][0]
    spelled = ids.spelled(rows.columns[column])
    is_empty = pc.binary_length(spelled).to_numpy() == 0
    missing = np.flatnonzero(keep & is_empty)
    if len(missing):
        feeder.drop(MissingError("id", missing, "the id is missing"), rows, [column])
        keep[missing] = False
    return _with_parsed(replace(rows, kept=keep, malformed={}), "id", spelled)


def _with_parsed(rows: Rows, role: str, cells: Cells) -> Rows:
    """Return the rows with a new column for a role. The old one stays if another role uses it."""
    new_name = PARSED + rows.roles[role][0]
    roles = rows.roles | {role: [new_name]}
    columns = rows.columns | {new_name: cells}
    used = {name: columns[name] for names in roles.values() for name in names}
    return replace(rows, columns=used, roles=roles)
