"""Making rows ready to be paired by id. The bad ones are skipped or refused here."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.errors import MissingError, RowError
from streameval.files.cells.feeder import Feeder
from streameval.files.joins import ids
from streameval.files.rows import TIDIED, Cells, Rows
from streameval.inputs.clocks import Clock, Timed
from streameval.inputs.values import Array, take


def of_labels(rows: Rows, feeder: Feeder) -> Rows:
    """Only those that are sound."""
    rows = _with_ids(rows, feeder.sound_rows(rows), feeder)
    assert rows.kept is not None
    if rows.kept.all():
        return rows
    places = np.flatnonzero(rows.kept)
    columns = {name: taken(cells, places) for name, cells in rows.columns.items()}
    return replace(rows, columns=columns, kept=None)


def of_predictions(rows: Rows, feeder: Feeder) -> Rows:
    """Those that are not `kept` stay, since their labels are then no strays."""
    rows = _with_ids(rows, feeder.wanted_rows(rows), feeder)
    if (clock := feeder.clock) is None:
        return rows
    assert rows.kept is not None
    column, instants = rows.roles["time"][0], np.zeros(len(rows), np.int64)
    values = feeder.times.values(rows.columns[column])
    while len(places := np.flatnonzero(rows.kept)):
        try:
            some = values if len(places) == len(rows) else take(values, places)
            instants[places] = clock.instants(some)
            break
        except RowError as error:
            feeder.drop(error.at(places[error.rows]), rows, [column])
            rows.kept[places[error.rows]] = False
    return _with(rows, "time", as_times(instants, clock))


def as_times(instants: Cells, clock: Clock) -> pa.Array:
    return pa.array(instants).cast(
        pa.timestamp("us", "UTC") if isinstance(clock, Timed) else "int64"
    )


def ids_in(rows: Rows) -> pa.Array:
    return rows.columns[rows.roles["id"][0]]


def instants_in(rows: Rows) -> Array:
    return rows.columns[rows.roles["time"][0]].cast("int64").to_numpy()


def taken(cells: Cells, places: Array) -> Cells:
    if isinstance(cells, list):
        return [cells[at] for at in places.tolist()]
    return (cells.cast("string") if cells.type == "string_view" else cells).take(places)


def _with_ids(rows: Rows, keep: Array | None, feeder: Feeder) -> Rows:
    keep = np.ones(len(rows), bool) if keep is None else keep
    spelled = ids.spelled(rows.columns[column := rows.roles["id"][0]])
    if len(missing := np.flatnonzero(keep & (pc.binary_length(spelled).to_numpy() == 0))):
        feeder.drop(MissingError("id", missing, "the id is missing"), rows, [column])
        keep[missing] = False
    return _with(replace(rows, kept=keep, malformed={}), "id", spelled)


def _with(rows: Rows, role: str, cells: Cells) -> Rows:
    """Under a name of its own, since another role may want the column as it was."""
    roles = rows.roles | {role: [name := TIDIED + rows.roles[role][0]]}
    columns = rows.columns | {name: cells}
    used = {name: columns[name] for names in roles.values() for name in names}
    return replace(rows, columns=used, roles=roles)
