"""The rows that wait for a partner or a correction, in a DuckDB file."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from streameval.errors import InputError, brief
from streameval.files.cells.roles import Roles
from streameval.files.joins.ids import as_given
from streameval.files.joins.intake import as_times, ids_in, instants_in
from streameval.files.rows import BATCH_ROWS, PARSED, Rows
from streameval.following.stored_cells import SQL_TYPES, from_stored, to_stored
from streameval.inputs.clocks import Clock
from streameval.kernels.threads import get_num_threads

PREDICTIONS = "predictions"
LABELS = "labels"
SIDES = (PREDICTIONS, LABELS)
"""The two sides of the join, which are also the names of their tables."""

_ID = f"{PARSED}id"
_TIME = f"{PARSED}time"
_IDS_A_SHARE = 2_000_000
_MAX_THREADS = 4
_BASE_MEGABYTES = 256
_MEGABYTES_A_CELL = 8
"""The database buffers each column apart, so wide rows need more memory."""
_CELLS_A_BATCH = 16 * BATCH_ROWS
# A row's `place` is its number in the order of reading. `arrivals` says which time the predictions
# had reached when the rows before a place had been read.
_TABLES = """
    create table if not exists predictions (place bigint, id varchar, kept boolean, time bigint);
    create table if not exists labels (place bigint, id varchar);
    create table if not exists arrivals (place bigint, present bigint);
    create table if not exists notes (name varchar, value varchar);
"""
_TOUCHED = """
    select id from predictions where place >= $since
    union select id from labels where place >= $since
"""
_NEW_PREDICTIONS = """
    place >= {since} and place in (
        select min(place) from predictions
        where kept and id in (select id from predictions where place >= {since}) group by id
    )
"""
# An id's wait is its first prediction's. One with none waits from when it was read.
_OVERDUE = """
    with read_by as (select max(place) as place from arrivals where present <= $horizon),
    old as (
        select id from predictions where kept and time <= $horizon
        union select id from predictions where not kept and place < (from read_by)
        union select id from labels where place < (from read_by)
    )
    from old anti join (
        select id from predictions where kept and id in (from old)
        group by id having arg_min(time, place) > $horizon
    ) using (id)
"""


class PendingStore:
    """Keeps predictions and labels until their wait ends.

    All changes up to each `commit` are one transaction. Some methods work on the chosen ids, which
    are those of the latest call of `choose_touched` or `choose_overdue`.
    """

    def __init__(self, path: str, sources: Sequence[str], clock: Clock | None) -> None:
        self._path = path
        self._clock = clock
        self.sources = dict(zip(SIDES, sources, strict=True))
        """The name of each side's log or topic, for messages."""
        settings: Any = {
            "threads": min(get_num_threads(), _MAX_THREADS),
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
        }
        with self._explaining_errors():
            self._database = duckdb.connect(path, config=settings)
        self._run(f"set enable_progress_bar = false; {_TABLES} begin")
        saved = self._run("select name, value from notes")
        self.notes: dict[str, Any] = {"end": 0} | {name: json.loads(text) for name, text in saved}
        """Values committed with the rows. "end" is the next place, and each side has its roles."""
        self._limit_memory()

    def close(self) -> None:
        """Close the database, dropping whatever was not committed."""
        with suppress(duckdb.Error):  # What was committed is in its write-ahead log.
            self._database.close()

    def commit(self) -> None:
        """Make the rows and the notes durable, and begin the next transaction."""
        self._run("delete from notes")
        for name, value in self.notes.items():
            self._run("insert into notes values (?, ?)", [name, json.dumps(value)])
        self._run("commit; begin")

    def add(self, side: str, batches: Sequence[Rows]) -> None:
        """Store batches of one side's rows. Many at once let the database use its threads."""
        tables = [self._table(side, rows) for rows in batches]
        whole = pa.concat_tables(tables, promote_options="default")
        # What is registered is held until the commit, and a reader lets go of what it has given.
        reader = pa.RecordBatchReader.from_batches(whole.schema, iter(whole.to_batches()))
        self._database.register("new", reader)
        self._run(f"insert into {side} by name from new")
        self._database.unregister("new")

    def size(self, since: int = 0) -> int:
        """Return how many rows of both sides are stored, from the place `since` on."""
        counts = (f"(select count(*) from {side} where place >= $since)" for side in SIDES)
        return int(self._run(f"select {' + '.join(counts)}", {"since": since})[0][0])

    def new_predictions(self, since: int) -> Iterator[Rows]:
        """Yield the predictions from the place `since` on that are the first of their ids."""
        return self._rows(PREDICTIONS, _NEW_PREDICTIONS.format(since=since))

    def choose_touched(self, since: int) -> int:
        """Choose the ids of the rows from the place `since` on, and return how many there are."""
        return self._choose(_TOUCHED, {"since": since})

    def choose_overdue(self, now: int, wait: int) -> int:
        """Choose the ids whose wait has ended by the time `now`, and return how many there are."""
        horizon = {"horizon": now - wait}
        self._run("insert into arrivals values (?, ?)", [self.notes["end"], now])
        chosen = self._choose(_OVERDUE, horizon)
        self._run("delete from arrivals where present <= $horizon", horizon)
        return chosen

    def remove_chosen(self) -> None:
        """Delete both sides' rows of the chosen ids."""
        for side in SIDES:
            self._run(f"delete from {side} where id in (from chosen)")

    def shares(
        self, only_chosen: bool, before: int | None = None
    ) -> Iterator[list[Iterator[Rows]]]:
        """Yield the predictions and the labels of one share of the ids after another.

        Each share fits in memory. `before` leaves out the rows from that place on.
        """
        tables = ["chosen"] if only_chosen else SIDES
        ids = max(self._run(f"select count(*) from {table}")[0][0] for table in tables)
        shares = ids // _IDS_A_SHARE + 1
        for share in range(shares):
            in_share = f"hash(id) % {shares} = {share}" if shares > 1 else "true"
            conditions = [in_share]
            if only_chosen:
                conditions.append(f"id in (from chosen where {in_share})")
            if before is not None:
                conditions.append(f"place < {before}")
            yield [self._rows(side, " and ".join(conditions)) for side in SIDES]

    def _choose(self, query: str, values: dict[str, int]) -> int:
        self._run("create or replace temporary table chosen (id varchar)")
        return int(self._run(f"insert into chosen {query}", values)[0][0])

    def _cells_a_row(self, side: str) -> int:
        return sum(map(len, self.notes.get(side, {}).values()))

    def _limit_memory(self) -> None:
        cells = sum(map(self._cells_a_row, SIDES))
        self._run(f"set memory_limit = '{_BASE_MEGABYTES + _MEGABYTES_A_CELL * cells}MB'")

    def _table(self, side: str, rows: Rows) -> pa.Table:
        """Return the rows as they are stored, having given them the next places."""
        start = self.notes["end"]
        self.notes["end"] += len(rows)
        table = {"place": np.arange(start, start + len(rows)), "id": ids_in(rows)}
        if side == PREDICTIONS:
            table["kept"] = np.asarray(rows.kept)
            if self._clock:
                table["time"] = instants_in(rows)
        for field, name in enumerate(chain(*self._stored_roles(side, rows).values())):
            kind, cells = to_stored(rows.columns[name])
            table[f"{kind}{field}"] = cells
        return pa.table(table)

    def _stored_roles(self, side: str, rows: Rows) -> Roles:
        """Return the roles whose cells are stored. A side's first rows decide their order."""
        roles = {
            role: names for role, names in rows.roles.items() if role not in ("id", "time", "where")
        }
        if side not in self.notes:
            self.notes[side] = roles
            self._limit_memory()
            for field in range(self._cells_a_row(side)):
                for kind, sql_type in SQL_TYPES.items():
                    self._run(f"alter table {side} add column {kind}{field} {sql_type}")
        first_roles = self.notes[side]
        if any(len(roles.get(role, ())) != len(names) for role, names in first_roles.items()):
            raise InputError(f"{rows.locate(0, '')}: its columns are not those of earlier rows")
        return {role: roles[role] for role in first_roles}

    def _rows(self, side: str, where: str) -> Iterator[Rows]:
        if side not in self.notes:
            return
        query = f"select * exclude (place) from {side} where {where} order by place"
        batch_rows = min(BATCH_ROWS, _CELLS_A_BATCH // max(self._cells_a_row(side), 1))
        with self._explaining_errors():
            for batch in self._database.sql(query).to_arrow_reader(batch_rows):
                yield self._restored(side, batch)

    def _restored(self, side: str, batch: Any) -> Rows:
        ids = batch["id"].cast("string")

        def locate(row: int, column: str) -> str:
            return f"{self.sources[side]}, id {brief(as_given(ids[row].as_py()))}"

        roles = self.notes[side] | {"id": [_ID]}
        columns = {
            name: from_stored({kind: batch[f"{kind}{field}"] for kind in SQL_TYPES})
            for field, name in enumerate(chain(*self.notes[side].values()))
        }
        columns[_ID] = ids
        rows = Rows(columns, locate, roles=roles)
        if side == PREDICTIONS:
            rows.kept = batch["kept"].to_numpy(zero_copy_only=False)
            if self._clock:
                roles["time"] = [_TIME]
                columns[_TIME] = as_times(batch["time"], self._clock)
        return rows

    def _run(self, query: str, values: Any = None) -> Any:
        with self._explaining_errors():
            return self._database.execute(query, values).fetchall()

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.OperationalError, duckdb.FatalException, OSError) as error:
            cause = str(error).splitlines()[0]
            # A commit that runs out of memory raises a TransactionException.
            lacks_memory = isinstance(error, duckdb.OutOfMemoryException) or "allocate" in cause
            remedy = "they need more memory, so use fewer columns" if lacks_memory else "make room"
            raise InputError(
                f"cannot keep the waiting rows in {self._path}: {cause}; the last checkpoint is "
                f"intact, so nothing is lost: {remedy}, and start again"
            ) from None
