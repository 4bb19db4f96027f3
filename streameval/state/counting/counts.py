"""A state as it is saved, compared and read: sorted tables, and what their ids stand for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from streameval.cached import cached
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.kernels import MISS
from streameval.state.tables.table import Table
from streameval.state.tallies.levels import SortedLevels
from streameval.state.tallies.squares import SUFFIX, Squares, squares_of
from streameval.state.tallies.tally import ROWS, Ids, Tally


@dataclass(eq=False)
class Counts:
    """Each table is worked out when it is first asked for, so a metric pays only for its own."""

    labels: Vocabulary
    keys: tuple[Vocabulary, ...]
    """One for each leading key column: groups or time buckets."""
    tallies: Mapping[str, Tally]
    source: Callable[[str], Table | None]
    key_names: tuple[str, ...] = ()
    """The first names that the columns of `by` had. They only guard their order."""
    margins: Callable[[], Array] | None = None
    """A quicker way to what `margins_of` the pairs would give."""
    levels: SortedLevels = ()
    _tables: dict[str, Table] = field(default_factory=dict, init=False)

    def __getitem__(self, name: str) -> Table:
        if name not in self._tables:
            table = self.source(name)
            self._tables[name] = table if table else self.tallies[name].empty(len(self.keys))
        return self._tables[name]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Counts) and (
            (self.labels, self.keys, self.levels) == (other.labels, other.keys, other.levels)
            and self._compared == other._compared
        )

    @property
    def tables(self) -> dict[str, Table]:
        """Those that are not empty."""
        return {name: table for name in self.tallies if len(table := self[name])}

    @property
    def _compared(self) -> dict[str, Table]:
        """A state of release 1.0 has no squares, and still equals one of the same rows."""
        return {name: table for name, table in self.tables.items() if not name.endswith(SUFFIX)}

    @property
    def rows(self) -> int:
        return int(self[ROWS.name].values.sum())

    def rows_by_key(self, unscored_only: bool = False) -> Array:
        rows, sums = self[ROWS.name], np.zeros(len(self.keys[0]), np.int64)
        np.add.at(sums, rows.keys[:, 0], rows.values[:, 0] * (1 - unscored_only * rows.keys[:, -1]))
        return sums

    @cached
    def labels_by_key(self) -> Array:
        """Marks, for each id of the first key, the labels that its entries refer to."""
        marks = np.zeros((len(self.keys[0]), len(self.labels) + 1), bool)
        for table, ids in self.label_columns():
            marks[table.keys[:, 0], ids] = True
        return marks[:, :MISS]

    @property
    def weighted(self) -> bool:
        """The tally after the rows' has every row. The outcomes' may be empty, so look at two."""
        names = [name for name in self.tallies if not name.endswith(SUFFIX)]
        return any(self[name].values.dtype == np.float64 for name in names[1:3])

    def squares(self, name: str) -> Array | None:
        """The sums of squared weights behind a table's values. None if they are not known."""
        table = self[name]
        return squares_of(table, self[name + SUFFIX]) if self.weighted else table.values

    def lacking_squares(self) -> Counts:
        """For weighted counts that were not made by adding up rows' weights."""
        tables = self.tables
        for name, tally in self.tallies.items() if self.weighted else ():
            if isinstance(tally, Squares):
                tables[name] = tally.unknown(self[name.removesuffix(SUFFIX)])
        return replace(self, source=tables.get, margins=None)

    def holding(self, tables: Mapping[str, Table]) -> Counts:
        """With these tables in place of its own."""
        folded = {name: self.tallies[name].fold(table) for name, table in tables.items()}
        return replace(self, source=folded.get, margins=None)

    def settled(self) -> Counts:
        """With every table worked out, so that what happens to their source no longer matters."""
        return replace(self, source=self.tables.get, margins=None)

    def within(self, key: int) -> Counts:
        """The counts under one id of the first key."""

        def cut(tally: Tally, table: Table) -> Table:
            table = table.between(key, key + 1)
            return Table(table.keys[:, 1:], table.values)

        return self._mapped(cut, keys=self.keys[1:])

    def among(self, chosen: Array) -> Counts:
        """The counts under some ids of the first key, which ascend."""
        if len(chosen) == len(self.keys[0]):
            return self
        places = np.full(len(self.keys[0]), -1)
        places[chosen] = np.arange(len(chosen))

        def cut(tally: Tally, table: Table) -> Table:
            table = table.between(chosen[0], chosen[-1] + 1)
            table = table[np.flatnonzero(places[table.keys[:, 0]] >= 0)]
            table.keys[:, 0] = places[table.keys[:, 0]]
            return table

        return self._mapped(cut, keys=(Vocabulary(self.keys[0].values[chosen]), *self.keys[1:]))

    def pooled(self, depth: int = 0, factors: Array | None = None) -> Counts:
        """Summed over one key. Each id's counts are multiplied by its factor: 0 leaves it out."""

        def pool(tally: Tally, table: Table) -> Table:
            if factors is not None:
                table = table[np.flatnonzero(factors[table.keys[:, depth]])]
                if tally is not ROWS:
                    table = Table(table.keys, table.values * factors[table.keys[:, depth, None]])
            return tally.fold(table.without(depth))

        return self._mapped(pool, keys=self.keys[:depth] + self.keys[depth + 1 :])

    def rekeyed(self, depth: int, keys: Vocabulary, move: Callable[[Array], Array]) -> Counts:
        """With the ids that `move` gives for a table's keys. Equal entries are added."""

        def moved(tally: Tally, table: Table) -> Table:
            ids = table.keys.copy()
            ids[:, depth] = move(table.keys)
            return tally.fold(Table.of(ids, table.values))

        return self._mapped(moved, keys=(*self.keys[:depth], keys, *self.keys[depth + 1 :]))

    def relabelled(self, values: Sequence[Any]) -> Counts:
        """With each found label replaced by one of `values`, which may sort differently."""
        ids = (labels := Vocabulary.found(values)).find(values)
        return self._mapped(lambda tally, table: tally.renumbered(table, None, ids), labels=labels)

    def pruned(self, labels_too: bool = True) -> Counts:
        """Without the keys, and perhaps the found labels, that no entry refers to."""
        labels, label_ids = self.labels, None
        if labels_too and not labels.fixed and (columns := [c for _, c in self.label_columns()]):
            labels, label_ids = _used(labels, columns)
        used = [
            (each, each.values) if each.fixed else _used(each, [self[ROWS.name].keys[:, depth]])
            for depth, each in enumerate(self.keys)
        ]

        is_same = all(len(new) == len(ids) for new, ids in used)

        def renumbered(tally: Tally, table: Table) -> Table:
            pairs = zip(() if is_same else used, table.keys.T, strict=False)
            leading = [ids[column] for (_, ids), column in pairs]
            return tally.renumbered(table, leading or None, label_ids)

        return self._mapped(renumbered, labels=labels, keys=tuple(keys for keys, _ in used))

    def label_columns(self) -> Iterator[tuple[Table, Array]]:
        for name, tally in self.tallies.items():
            for place, column in enumerate(tally.columns, len(self.keys)):
                if isinstance(column, Ids) and not isinstance(tally, Squares):
                    yield self[name], self[name].keys[:, place]

    def fault(self) -> str:
        """Why counting could not have made these tables, or nothing if it could."""
        for name, table in self.tables.items():
            tally = self.tallies[name]
            spans = [range(len(each)) for each in self.keys if not tally.is_overall]
            spans += map(self._span, tally.columns)
            if table.keys.shape != (len(table.values), len(spans)):
                return f"the keys of {name} have the wrong shape"
            if table.values.shape[1] != tally.width or table.keys.dtype != np.int64:
                return f"the values of {name} have the wrong shape"
            for column, span in zip(table.keys.T, spans, strict=True):
                if int(column.min()) not in span or int(column.max()) not in span:
                    return f"a key of {name} is out of range"
            limit = tally.limit(table)
            if not (table.values.min() >= 0 and table.values.max() < limit):
                return f"a count in {name} is impossible"
            if not (table.is_sorted() and tally.magnitude(table) < limit):
                return f"the entries of {name} are out of order or too large"
            if not tally.is_possible(table) or tally.fold(table) != table:
                return f"the entries of {name} contradict each other"
        return ""

    def miscount(self, name: str) -> str:
        """Like `fault`, for a tally that counts each row once."""
        values = self[name].values
        adds_up = values.dtype == np.float64 or values.sum() == self.rows
        if adds_up and bool(len(values)) == bool(self.rows):
            return ""
        return "its counts do not add up to its rows"

    def _mapped(self, change: Callable[[Tally, Table], Table], **fields: Any) -> Counts:
        def source(name: str) -> Table | None:
            table, tally = self[name], self.tallies[name]
            return change(tally, table) if len(table) and not tally.is_overall else table or None

        return replace(self, source=source, margins=None, **fields)

    def _span(self, column: Ids | range) -> range:
        if isinstance(column, range):
            return column
        return range(MISS if column is Ids.LABEL_OR_MISS else 0, len(self.labels))


def _used(vocabulary: Vocabulary, columns: list[Array]) -> tuple[Vocabulary, Array]:
    """The values whose ids are in some column, and the new id at each old one."""
    used = np.zeros(len(vocabulary) + 1, bool)
    for ids in columns:
        used[ids] = True
    return Vocabulary.found(vocabulary.values[used[:MISS]]), used[:MISS].cumsum() - 1
