"""A whole state, and the few things done to one: add, slice, and check."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from streameval.counts.pieces import ROWS, Ids, Piece
from streameval.counts.table import Table
from streameval.inputs.batch import Chunk
from streameval.inputs.blocks import Array
from streameval.inputs.labels import MISS
from streameval.inputs.vocabulary import Vocabulary, packed, unite, unite_labels


@dataclass(frozen=True)
class Counts:
    """Tables, and the vocabularies that their ids refer to. Never changed once made."""

    labels: Vocabulary
    keys: tuple[Vocabulary, ...]
    """One for each leading key column: groups or time buckets."""
    tables: Mapping[Piece, Table]
    """None of them is empty."""

    @classmethod
    def of(
        cls, labels: Vocabulary, keys: Sequence[Vocabulary], tables: Mapping[Piece, Table]
    ) -> Counts:
        folded = {piece: piece.fold(table) for piece, table in tables.items() if len(table)}
        return cls(labels, tuple(keys), {piece: t for piece, t in folded.items() if len(t)})

    @classmethod
    def of_chunk(cls, chunk: Chunk, labels: Vocabulary, tables: Mapping[Piece, Table]) -> Counts:
        """The tables counted from `chunk`, together with its row count."""
        scored = int("y_score" in chunk)
        if chunk.by:
            whole = next((t for piece, t in tables.items() if piece.counts_rows), None)
            rows = (
                whole.totals(len(chunk.by))
                if whole and chunk.weights is None
                else Table.count(chunk.by)
            )
            rows = Table(np.column_stack([rows.keys, np.full(len(rows), scored)]), rows.values)
        else:
            rows = rows_table(len(chunk), scored)
        return cls.of(labels, [keys for keys, _ in chunk.keys], {ROWS: rows, **tables})

    @classmethod
    def sum(cls, parts: Sequence[Counts]) -> Counts:
        if len(parts) == 1:
            return parts[0]
        labels = unite_labels([part.labels for part in parts])
        keys = [unite(column) for column in zip(*(part.keys for part in parts), strict=True)]
        tables = defaultdict(list)
        for part in parts:
            for piece, table in part.renumbered(labels, keys).tables.items():
                tables[piece].append(table)
        return cls.of(labels, keys, {piece: Table.sum(each) for piece, each in tables.items()})

    def __getitem__(self, piece: Piece) -> Table:
        if piece in self.tables:
            return self.tables[piece]
        columns = len(self.keys) + len(piece.columns)
        return Table(np.empty((0, columns), np.int64), np.empty((0, piece.width), np.int64))

    @property
    def rows(self) -> int:
        return int(self[ROWS].values.sum())

    def rows_by_key(self) -> Array:
        rows = self[ROWS]
        return np.bincount(rows.keys[:, 0], rows.values[:, 0], len(self.keys[0]))

    @property
    def weighted(self) -> bool:
        return any(table.values.dtype == np.float64 for table in self.tables.values())

    @cached_property
    def nbytes(self) -> int:
        return sum(table.nbytes for table in self.tables.values())

    def renumbered(self, labels: Vocabulary, keys: Sequence[Vocabulary]) -> Counts:
        """With ids in other vocabularies, which hold the values in use in the same order."""
        if self.labels == labels and not keys:
            return self
        key_maps = [_id_map(old, new) for old, new in zip(self.keys, keys, strict=True)]
        label_map = _id_map(self.labels, labels)
        tables = {}
        for piece, table in self.tables.items():
            maps = key_maps + [label_map if isinstance(c, Ids) else None for c in piece.columns]
            if any(each is not None for each in maps):
                table = Table(table.keys.copy(), table.values)
                for column, id_map in zip(table.keys.T, maps, strict=True):
                    if id_map is not None:
                        column[:] = id_map[column]
            tables[piece] = table
        return Counts(labels, tuple(keys), tables)

    def relabelled(self, values: Sequence[Any]) -> Counts:
        """With each found label replaced by one of `values`, which may sort differently."""
        renamed = Counts(Vocabulary(packed(values)), self.keys, self.tables)
        return renamed._resorted(Vocabulary.found(values), self.keys)

    def rekeyed(self, values: Array) -> Counts:
        """With each first key replaced by one of `values`. Those that become equal are added."""
        renamed = Counts(self.labels, (Vocabulary(values), *self.keys[1:]), self.tables)
        return renamed._resorted(self.labels, (Vocabulary.found(values), *self.keys[1:]))

    def _resorted(self, labels: Vocabulary, keys: Sequence[Vocabulary]) -> Counts:
        """Like `renumbered`, where the order of ids may change."""
        moved = self.renumbered(labels, keys).tables
        return Counts.of(labels, keys, {p: Table.of(t.keys, t.values) for p, t in moved.items()})

    def within(self, key: int) -> Counts:
        """The counts under one id of the first key."""
        tables = {piece: table.within(key) for piece, table in self.tables.items()}
        return Counts(self.labels, self.keys[1:], {p: t for p, t in tables.items() if len(t)})

    def pooled(self, factors: Array) -> Counts:
        """Summed over the first key, each id's counts multiplied by its factor. 0 leaves it out."""
        tables = {}
        for piece, table in self.tables.items():
            table = table[np.flatnonzero(factors[table.keys[:, 0]])]
            values = table.values if piece == ROWS else table.values * factors[table.keys[:, :1]]
            tables[piece] = Table.of(table.keys[:, 1:], values)
        return Counts.of(self.labels, self.keys[1:], tables)

    def pruned(self, labels_too: bool) -> Counts:
        """Without the keys, and perhaps the found labels, that no entry refers to."""
        keys = [_used(each, [self[ROWS].keys[:, depth]]) for depth, each in enumerate(self.keys)]
        prune = labels_too and not self.labels.fixed
        labels = _used(self.labels, list(self._label_columns())) if prune else self.labels
        return self.renumbered(labels, keys)

    def fault(self) -> str:
        """Why counting could not have made these tables, or nothing if it could."""
        for piece, table in self.tables.items():
            spans = [range(len(each)) for each in self.keys] + list(map(self._span, piece.columns))
            if not len(table) or table.keys.shape != (len(table.values), len(spans)):
                return f"the keys of {piece.name} have the wrong shape"
            if table.values.shape[1] != piece.width or table.keys.dtype != np.int64:
                return f"the values of {piece.name} have the wrong shape"
            for column, span in zip(table.keys.T, spans, strict=True):
                if int(column.min()) not in span or int(column.max()) not in span:
                    return f"a key of {piece.name} is out of range"
            limit = 1e200 if table.values.dtype == np.float64 and piece != ROWS else 2.0**62
            if not (table.values.min() >= 0 and table.values.max() < limit):
                return f"a count in {piece.name} is impossible"
            if not (table.is_sorted() and table.values.sum(dtype=float) < limit):
                return f"the entries of {piece.name} are out of order or too large"
            if not piece.is_possible(table) or piece.fold(table) != table:
                return f"the entries of {piece.name} contradict each other"
        return ""

    def miscount(self, piece: Piece) -> str:
        """Like `fault`, for a piece that counts each row once."""
        values = self[piece].values
        adds_up = values.dtype == np.float64 or values.sum() == self.rows
        return (
            ""
            if adds_up and bool(len(values)) == bool(self.rows)
            else "its counts do not add up to its rows"
        )

    def _span(self, column: Ids | range) -> range:
        if isinstance(column, range):
            return column
        return range(MISS if column is Ids.LABEL_OR_MISS else 0, len(self.labels))

    def _label_columns(self) -> Iterator[Array]:
        for piece, table in self.tables.items():
            for place, column in enumerate(piece.columns, len(self.keys)):
                if isinstance(column, Ids):
                    yield table.keys[:, place]


def rows_table(rows: int, scored: int = 0) -> Table:
    return Table(np.array([[scored]], np.int64), np.array([[rows]], np.int64))


def _id_map(old: Vocabulary, new: Vocabulary) -> Array | None:
    """The new id at each old one, and MISS at MISS. None if nothing changes."""
    return None if old == new else np.append(new.find(old.values), MISS)


def _used(vocabulary: Vocabulary, columns: list[Array]) -> Vocabulary:
    return Vocabulary.found(*(vocabulary.values[np.unique(ids[ids >= 0])] for ids in columns))
