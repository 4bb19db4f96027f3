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
from streameval.state.tallies.squares import SQUARES_SUFFIX, Squares, squares_of
from streameval.state.tallies.strata import LABELLED_ROWS, stratified
from streameval.state.tallies.tally import ROWS, Ids, Tally


@dataclass(eq=False)
class Counts:
    """A table for each tally, with the sorted labels and keys that its ids stand for.

    `counts[name]` is a tally's table. Each is worked out from `source` when it is first asked for,
    so a metric pays only for its own. Methods that return other counts are as lazy.
    """

    labels: Vocabulary
    keys: tuple[Vocabulary, ...]
    """The keys of each dimension, such as groups or windows, in the order of the key columns."""
    tallies: Mapping[str, Tally]
    source: Callable[[str], Table | None]
    key_names: tuple[str, ...] = ()
    """The first names that the columns of `by` had. They only guard their order."""
    margins: Callable[[], Array] | None = None
    """Returns what `margins_of` would give for the pairs, if there is a quicker way to it."""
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
        """Return the tables that are not empty, by name."""
        tables = {}
        for name in self.tallies:
            table = self[name]
            if len(table):
                tables[name] = table
        return tables

    @property
    def _compared(self) -> dict[str, Table]:
        """Return the tables that equality depends on. A state of release 1.0 has no squares."""
        return {
            name: table for name, table in self.tables.items() if not name.endswith(SQUARES_SUFFIX)
        }

    @property
    def rows(self) -> int:
        return int(self[ROWS.name].values.sum())

    def rows_by_key(self, unscored_only: bool = False) -> Array:
        """Return how many rows each id of the first key has, or how many without scores."""
        table = self[ROWS.name]
        rows = table.values[:, 0]
        if unscored_only:
            rows = np.where(table.keys[:, -1], 0, rows)
        sums = np.zeros(len(self.keys[0]), np.int64)
        np.add.at(sums, table.keys[:, 0], rows)
        return sums

    @cached
    def labels_by_key(self) -> Array:
        """Return a mask with a row for each id of the first key, of the labels that it has."""
        # The extra column is the one that MISS, being -1, indexes.
        marks = np.zeros((len(self.keys[0]), len(self.labels) + 1), bool)
        for table, ids in self.label_columns():
            marks[table.keys[:, 0], ids] = True
        return marks[:, :MISS]

    @property
    def weighted(self) -> bool:
        """Return whether any row had a weight."""
        names = [name for name in self.tallies if not name.endswith(SQUARES_SUFFIX)]
        # ROWS is first, and never weighted. Of the next two, one has an entry for every row.
        return any(self[name].values.dtype == np.float64 for name in names[1:3])

    def squares(self, name: str) -> Array | None:
        """Return the sums of squared weights behind a table's values, or None if not known."""
        table = self[name]
        return squares_of(table, self[name + SQUARES_SUFFIX]) if self.weighted else table.values

    def lacking_squares(self) -> Counts:
        """Return these counts with their sums of squared weights marked as unknown.

        This is for weighted counts that were not made by adding up rows' weights.
        """
        tables = self.tables
        if self.weighted:
            for name, tally in self.tallies.items():
                if isinstance(tally, Squares):
                    tables[name] = tally.unknown(self[name.removesuffix(SQUARES_SUFFIX)])
        return replace(self, source=tables.get, margins=None)

    def holding(self, tables: Mapping[str, Table]) -> Counts:
        """Return counts with these labels and keys, but other tables."""
        folded = {name: self.tallies[name].fold(table) for name, table in tables.items()}
        return replace(self, source=folded.get, margins=None)

    def settled(self) -> Counts:
        """Return these counts with every table worked out, so they no longer need their source."""
        return replace(self, source=self.tables.get, margins=None)

    def within(self, key: int) -> Counts:
        """Return the counts under one id of the first key, without that key."""

        def cut(tally: Tally, table: Table) -> Table:
            table = table.between(key, key + 1)
            return Table(table.keys[:, 1:], table.values)

        return self._mapped(cut, keys=self.keys[1:])

    def among(self, chosen: Array) -> Counts:
        """Return the counts under some ids of the first key, which must ascend."""
        if len(chosen) == len(self.keys[0]):
            return self
        new_ids = np.full(len(self.keys[0]), -1)
        new_ids[chosen] = np.arange(len(chosen))

        def cut(tally: Tally, table: Table) -> Table:
            table = table.between(chosen[0], chosen[-1] + 1)
            table = table[np.flatnonzero(new_ids[table.keys[:, 0]] >= 0)]
            table.keys[:, 0] = new_ids[table.keys[:, 0]]
            return table

        return self._mapped(cut, keys=(Vocabulary(self.keys[0].values[chosen]), *self.keys[1:]))

    def pooled(self, depth: int = 0, factors: Array | None = None) -> Counts:
        """Return the sum over the key at `depth`.

        Each id's counts are multiplied by its entry in `factors`, and a factor of 0 leaves it out.
        """

        def pool(tally: Tally, table: Table) -> Table:
            if factors is not None:
                table = table[np.flatnonzero(factors[table.keys[:, depth]])]
                if tally is not ROWS and tally is not LABELLED_ROWS:
                    table = Table(table.keys, table.values * factors[table.keys[:, depth, None]])
            if tally.keeps_strata:
                table = stratified(table, depth, self.keys[depth])
            return tally.fold(table.without(depth))

        return self._mapped(pool, keys=self.keys[:depth] + self.keys[depth + 1 :])

    def rekeyed(self, depth: int, keys: Vocabulary, move: Callable[[Array], Array]) -> Counts:
        """Return counts with other `keys` at `depth`, adding up entries that become equal.

        `move` takes a table's keys, and returns each entry's new id.
        """

        def moved(tally: Tally, table: Table) -> Table:
            ids = table.keys.copy()
            ids[:, depth] = move(table.keys)
            return tally.fold(Table.of(ids, table.values))

        return self._mapped(moved, keys=(*self.keys[:depth], keys, *self.keys[depth + 1 :]))

    def relabelled(self, values: Sequence[Any]) -> Counts:
        """Return counts with each label replaced by one of `values`, which may sort differently."""
        labels = Vocabulary.found(values)
        ids = labels.find(values)
        return self._mapped(lambda tally, table: tally.renumbered(table, None, ids), labels=labels)

    def pruned(self, labels_too: bool = True) -> Counts:
        """Return counts without the keys, and perhaps undeclared labels, that no entry has."""
        labels = self.labels
        label_ids = None
        if labels_too and not labels.fixed:
            columns = [column for _, column in self.label_columns()]
            if columns:
                labels, label_ids = _used(labels, columns)

        kept_keys = []
        key_ids = []
        for depth, keys in enumerate(self.keys):
            if keys.fixed:
                kept = keys
                new_ids = keys.values
            else:
                kept, new_ids = _used(keys, [self[ROWS.name].keys[:, depth]])
            kept_keys.append(kept)
            key_ids.append(new_ids)
        keeps_every_key = list(map(len, kept_keys)) == list(map(len, key_ids))

        def renumbered(tally: Tally, table: Table) -> Table:
            if keeps_every_key:
                return tally.renumbered(table, None, label_ids)
            leading = [ids[column] for ids, column in zip(key_ids, table.keys.T, strict=False)]
            return tally.renumbered(table, leading, label_ids)

        return self._mapped(renumbered, labels=labels, keys=tuple(kept_keys))

    def label_columns(self) -> Iterator[tuple[Table, Array]]:
        """Yield each key column that holds label ids, after the table that has it."""
        for name, tally in self.tallies.items():
            for place, column in enumerate(tally.columns, len(self.keys)):
                if isinstance(column, Ids) and not isinstance(tally, Squares):
                    yield self[name], self[name].keys[:, place]

    def fault(self) -> str:
        """Return why counting could not have made these tables, or "" if it could."""
        for name, table in self.tables.items():
            tally = self.tallies[name]
            ranges = [range(len(keys)) for keys in self.keys if not tally.is_overall]
            ranges += map(self._span, tally.columns)
            if table.keys.shape != (len(table.values), len(ranges)):
                return f"the keys of {name} have the wrong shape"
            if table.values.shape[1] != tally.width or table.keys.dtype != np.int64:
                return f"the values of {name} have the wrong shape"
            for column, allowed in zip(table.keys.T, ranges, strict=True):
                if int(column.min()) not in allowed or int(column.max()) not in allowed:
                    return f"a key of {name} is out of range"
            limit = tally.limit(table)
            if not (table.values.min() >= 0 and table.values.max() < limit):
                return f"a count in {name} is impossible"
            if not (table.is_sorted() and tally.magnitude(table) < limit):
                return f"the entries of {name} are out of order or too large"
            if not tally.is_possible(table) or tally.fold(table) != table:
                return f"the entries of {name} contradict each other"
        return ""

    def row_count_fault(self, name: str) -> str:
        """Return why a tally that counts each row once disagrees with the rows, or ""."""
        values = self[name].values
        adds_up = values.dtype == np.float64 or values.sum() == self.rows
        if adds_up and bool(len(values)) == bool(self.rows):
            return ""
        return "its counts do not add up to its rows"

    def _mapped(self, change: Callable[[Tally, Table], Table], **fields: Any) -> Counts:
        """Return counts with other `fields`, whose tables `change` makes from these when asked."""

        def source(name: str) -> Table | None:
            table = self[name]
            tally = self.tallies[name]
            if not len(table):
                return None
            return table if tally.is_overall else change(tally, table)

        return replace(self, source=source, margins=None, **fields)

    def _span(self, column: Ids | range) -> range:
        """Return the values that a tally's key column may hold."""
        if isinstance(column, range):
            return column
        return range(MISS if column is Ids.LABEL_OR_MISS else 0, len(self.labels))


def _used(vocabulary: Vocabulary, columns: list[Array]) -> tuple[Vocabulary, Array]:
    """Return the values whose ids are in some column, and the new id for each old one."""
    used = np.zeros(len(vocabulary) + 1, bool)
    for ids in columns:
        used[ids] = True
    return Vocabulary.found(vocabulary.values[used[:MISS]]), used[:MISS].cumsum() - 1
