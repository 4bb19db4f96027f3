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
from streameval.files.rows import BATCH_ROWS, TIDIED, Cells, Rows, as_pylist, typed
from streameval.inputs.arrow import TEXT_TYPES, without_dictionary
from streameval.inputs.clocks import Clock
from streameval.kernels.threads import get_num_threads

PREDICTIONS, LABELS = SIDES = "predictions", "labels"

_ID, _TIME = f"{TIDIED}id", f"{TIDIED}time"
_IDS_A_SHARE = 2_000_000
_BASE_MEGABYTES = 256
_MEGABYTES_A_CELL = 8
"""The database buffers each column apart, so wide rows need more memory."""
_CELLS_A_BATCH = 16 * BATCH_ROWS
_KINDS = {"text": "varchar", "whole": "bigint", "real": "double", "json": "varchar"}
"""A cell goes in one of four columns, since a log's field may change its type."""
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


class WaitingRoom:
    """Everything is in one transaction, up to each `commit`. A row's place is its order."""

    def __init__(self, path: str, names: Sequence[str], clock: Clock | None) -> None:
        """`names` are those of the two sides' sources."""
        self._path, self.names = path, dict(zip(SIDES, names, strict=True))
        self._clock = clock
        settings: Any = {"threads": min(get_num_threads(), 4)}
        settings |= {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        with self._faults():
            self._database = duckdb.connect(path, config=settings)
        self._run(f"set enable_progress_bar = false; {_TABLES} begin")
        saved = self._run("select name, value from notes")
        self.notes: dict[str, Any] = {"end": 0} | {name: json.loads(text) for name, text in saved}
        """Committed with the rows. "end" is the next place, and each side has its roles."""
        self._limit_memory()

    def _cells_a_row(self, side: str) -> int:
        return sum(map(len, self.notes.get(side, {}).values()))

    def _limit_memory(self) -> None:
        cells = sum(map(self._cells_a_row, SIDES))
        self._run(f"set memory_limit = '{_BASE_MEGABYTES + _MEGABYTES_A_CELL * cells}MB'")

    def close(self) -> None:
        with suppress(duckdb.Error):  # What was committed is in its log.
            self._database.close()

    def commit(self) -> None:
        self._run("delete from notes")
        for name, value in self.notes.items():
            self._run("insert into notes values (?, ?)", [name, json.dumps(value)])
        self._run("commit; begin")

    def add(self, side: str, batches: Sequence[Rows]) -> None:
        """Many at once, which lets the database use its threads."""
        tables = [self._table(side, rows) for rows in batches]
        whole = pa.concat_tables(tables, promote_options="default")
        # What is registered is held until the commit, and a reader lets go of what it has given.
        reader = pa.RecordBatchReader.from_batches(whole.schema, iter(whole.to_batches()))
        self._database.register("new", reader)
        self._run(f"insert into {side} by name from new")
        self._database.unregister("new")

    def _table(self, side: str, rows: Rows) -> pa.Table:
        start, self.notes["end"] = self.notes["end"], self.notes["end"] + len(rows)
        table = {"place": np.arange(start, start + len(rows)), "id": ids_in(rows)}
        if side == PREDICTIONS:
            table["kept"] = np.asarray(rows.kept)
            table |= {"time": instants_in(rows)} if self._clock else {}
        for at, name in enumerate(chain(*self._roles(side, rows).values())):
            kind, cells = _stored(rows.columns[name])
            table[f"{kind}{at}"] = cells
        return pa.table(table)

    def size(self, since: int = 0) -> int:
        counts = (f"(select count(*) from {side} where place >= $since)" for side in SIDES)
        return int(self._run(f"select {' + '.join(counts)}", {"since": since})[0][0])

    def choose_touched(self, since: int) -> int:
        """The ids of the rows from that place on. Returns how many there are."""
        return self._choose(_TOUCHED, {"since": since})

    def choose_overdue(self, present: int, wait: int) -> int:
        self._run("insert into arrivals values (?, ?)", [self.notes["end"], present])
        found = self._choose(_OVERDUE, horizon := {"horizon": present - wait})
        self._run("delete from arrivals where present <= $horizon", horizon)
        return found

    def remove_chosen(self) -> None:
        for side in SIDES:
            self._run(f"delete from {side} where id in (from chosen)")

    def shares(self, are_chosen: bool, before: int | None = None) -> Iterator[list[Iterator[Rows]]]:
        """The predictions and labels of all ids, or the chosen, in shares that fit in memory."""
        tables = ["chosen"] if are_chosen else SIDES
        ids = max(self._run(f"select count(*) from {each}")[0][0] for each in tables)
        shares = ids // _IDS_A_SHARE + 1
        for share in range(shares):
            own = f"hash(id) % {shares} = {share}" if shares > 1 else "true"
            where = own + f" and id in (from chosen where {own})" * are_chosen
            where += "" if before is None else f" and place < {before}"
            yield [self._rows(side, where) for side in SIDES]

    def _choose(self, query: str, values: dict[str, int]) -> int:
        self._run("create or replace temporary table chosen (id varchar)")
        return int(self._run(f"insert into chosen {query}", values)[0][0])

    def _roles(self, side: str, rows: Rows) -> Roles:
        """Those whose cells are stored. The first rows give their names and columns."""
        roles = {r: names for r, names in rows.roles.items() if r not in ("id", "time", "where")}
        if side not in self.notes:
            self.notes[side] = roles
            self._limit_memory()
            for at, _ in enumerate(chain(*roles.values())):
                for kind, column in _KINDS.items():
                    self._run(f"alter table {side} add column {kind}{at} {column}")
        if [len(roles.get(r, ())) for r in self.notes[side]] != [
            *map(len, self.notes[side].values())
        ]:
            raise InputError(f"{rows.locate(0, '')}: its columns are not those of earlier rows")
        return {role: roles[role] for role in self.notes[side]}

    def _rows(self, side: str, where: str) -> Iterator[Rows]:
        if side in self.notes:
            with self._faults():
                query = f"select * exclude (place) from {side} where {where} order by place"
                size = min(BATCH_ROWS, _CELLS_A_BATCH // max(self._cells_a_row(side), 1))
                for batch in self._database.sql(query).to_arrow_reader(size):
                    yield self._restored(side, batch)

    def _restored(self, side: str, batch: Any) -> Rows:
        roles, ids = self.notes[side] | {"id": [_ID]}, batch["id"].cast("string")
        columns = {
            name: _cells({kind: batch[f"{kind}{at}"] for kind in _KINDS})
            for at, name in enumerate(chain(*self.notes[side].values()))
        } | {_ID: ids}
        rows = Rows(
            columns,
            lambda row, _: f"{self.names[side]}, id {brief(as_given(ids[row].as_py()))}",
            roles=roles,
        )
        if side == PREDICTIONS:
            rows.kept = batch["kept"].to_numpy(zero_copy_only=False)
            if self._clock:
                roles["time"], columns[_TIME] = [_TIME], as_times(batch["time"], self._clock)
        return rows

    def _run(self, query: str, values: Any = None) -> Any:
        with self._faults():
            return self._database.execute(query, values).fetchall()

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.OperationalError, duckdb.FatalException, OSError) as error:
            cause = str(error).splitlines()[0]
            # A commit that runs out of memory raises a TransactionException.
            lacks_memory = isinstance(error, duckdb.OutOfMemoryException) or "allocate" in cause
            remedy = "they need more memory, so use fewer columns" if lacks_memory else "make room"
            raise InputError(
                f"cannot keep the waiting rows in {self._path}: {cause}; the last checkpoint "
                f"stands, so nothing is lost: {remedy}, and start again"
            ) from None


def _stored(cells: Cells) -> tuple[str, pa.Array]:
    if not isinstance(cells := typed(cells), list):
        kind = (cells := without_dictionary(cells)).type
        if kind in TEXT_TYPES:
            return "text", cells.cast("string")
        if pa.types.is_floating(kind):
            return "real", cells
        if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
            return "whole", cells.cast("int64")
    texts = [None if cell is None else json.dumps(cell) for cell in as_pylist(cells)]
    return "json", pa.array(texts, pa.string())


def _cells(kinds: dict[str, pa.Array]) -> Cells:
    used = {kind: each for kind, each in kinds.items() if each.null_count < len(each)}
    if len(used) == 1 and "json" not in used:
        return next(iter(used.values()))
    cells: list[Any] = [None] * len(kinds["text"])
    for kind, each in used.items():
        values = each.drop_null().to_pylist()
        values = json.loads(f"[{','.join(values)}]") if kind == "json" else values
        places = np.flatnonzero(each.is_valid().to_numpy(zero_copy_only=False)).tolist()
        for at, value in zip(places, values, strict=True):
            cells[at] = value
    return cells
