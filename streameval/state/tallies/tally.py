"""A tally is one kind of table: how rows are counted into it, and what makes a saved one valid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Self

import numpy as np

from streameval.inputs.values import Array
from streameval.inputs.vocabulary import MAX_LABELS
from streameval.kernels import MISS
from streameval.state.tables.buffer import Rows
from streameval.state.tables.grid import order_of
from streameval.state.tables.table import Table, size_of

SIZES = range(MAX_LABELS + 1)

HASH_BUCKETS = 64
BUCKETS = 2 * HASH_BUCKETS
"""The jackknife's: for rows with a cluster's id, and then for those without."""

_PILE_TABLES, _SMALL_ENTRIES = 32, 1 << 12


class Ids(Enum):
    """Key columns that hold label ids, and so change from one axis to another."""

    LABEL = auto()
    LABEL_OR_MISS = auto()


@dataclass(frozen=True)
class Tally:
    """This one counts rows by some of their ids. Groups and windows put key columns in front."""

    name: str
    columns: tuple[Ids | range, ...]
    reads: tuple[int, ...] = ()
    """Where a buffer has those ids."""
    width: int = 1
    needs_scores: bool = False
    merges_slowly: bool = False
    """Whether a large batch should be given to it in large buffers."""
    side: str = field(default="", kw_only=True)
    """In a comparison, the model whose buffers it reads."""
    joins_buckets: bool = field(default=False, kw_only=True)
    """Whether the jackknife keeps all its rows in the first bucket."""
    is_overall: bool = field(default=False, kw_only=True)
    """Whether it is of all rows, with no key columns for groups and windows."""

    def of_side(self, side: str) -> Self:
        return replace(self, name=f"{side}.{self.name}", side=side)

    def in_buckets(self) -> list[Self]:
        """What the jackknife keeps in its place."""
        return [self]

    def count(self, rows: Rows) -> Table:
        columns = [rows.ids[each] for each in self.reads]
        return Table.count([*rows.by, *columns], rows.slots, rows.weights)

    def fold(self, table: Table) -> Table:
        """The one form that all tables of the same rows take, however they were summed."""
        return table

    def is_possible(self, table: Table) -> bool:
        """Whether counting could have made these entries, whose keys are in range."""
        return True

    def magnitude(self, table: Table) -> float:
        """Return a number that no sum over a table's entries can exceed."""
        return float(table.values.sum(dtype=float))

    def limit(self, table: Table) -> float:
        """Return the magnitude from which sums over a table's entries might overflow."""
        return 1e200 if table.values.dtype == np.float64 and self is not ROWS else 2.0**62

    def empty(self, keys: int) -> Table:
        shapes = (0, keys * (not self.is_overall) + len(self.columns)), (0, self.width)
        return Table(*(np.empty(shape, np.int64) for shape in shapes))

    def piled(self, pile: Sequence[Table], *more: Table) -> tuple[Table, ...]:
        """Adding each table to one large one would cost its size every time. So they pile up, and
        are summed with others of a like size: the work for each entry stays logarithmic, and the
        pile stays within half again of its largest table.
        """
        tables = sorted(filter(size_of, [*pile, *more]), key=size_of)
        sizes = [len(table.keys) for table in tables]
        if len(tables) <= _PILE_TABLES and sum(sizes[:-1]) <= max(
            _SMALL_ENTRIES, sum(sizes[-1:]) // 2
        ):
            return tuple(tables)
        # A table joins the smaller ones when together they are at least half its size.
        joining = (
            n for n in range(1, len(sizes)) if sizes[n] <= 2 * sum(sizes[:n]) + _SMALL_ENTRIES
        )
        last = max(joining) + 1
        return (self.fold(Table.sum(tables[:last])), *tables[last:])

    def renumbered(
        self, table: Table, leading: Sequence[Array] | None, labels: Array | None
    ) -> Table:
        """With other key columns in front of its own, and each label's id looked up in `labels`.

        None leaves either as it is. No two keys may become equal.
        """
        own = len(self.columns)
        relabelled = [
            place - own for place, each in enumerate(self.columns) if isinstance(each, Ids)
        ]
        if not len(table) or (leading is None and (labels is None or not relabelled)):
            return table if len(table) or leading is None else self.empty(len(leading))
        columns = [*(table.keys.T[:-own] if leading is None else leading), *table.keys.T[-own:]]
        changed = len(columns) - own
        if labels is not None:
            for place in relabelled:
                columns[place] = np.append(labels, MISS)[columns[place]]
                changed = len(columns) + place + 1
        table = Table(np.stack(columns, axis=1), table.values)
        return (
            table if table.is_sorted() else table[order_of(columns[:changed], nearly_sorted=True)]
        )


class _RowTally(Tally):
    def count(self, rows: Rows) -> Table:
        counted = Table.count([rows.slots], rows.slots, None) if rows.is_sliced else None
        if counted is None:
            return rows_table(np.array([np.count_nonzero(rows.slots >= 0)]), rows.scored)
        return rows_table(counted.values[:, 0], rows.scored, counted.keys[:, 0])


def rows_table(rows: Array, scored: bool, slots: Array | None = None) -> Table:
    keys = np.full((len(rows), 1 if slots is None else 2), int(scored))
    if slots is not None:
        keys[:, 0] = slots
    table = Table(keys, rows[:, None])
    return table if np.count_nonzero(rows) == len(rows) else table.nonzero()


ROWS = _RowTally("rows", (range(2),))
"""Rows without scores, and with. Never weighted."""

PAIRS = Tally("pairs", (Ids.LABEL, Ids.LABEL_OR_MISS), reads=(1, 2))
"""Rows by true and predicted label."""

BINARY_PAIRS = Tally("pairs", (range(2), range(MISS, 2)), reads=(1, 2))
"""The same with 1 for the positive label, since the other may not have been met yet."""

RANKS = Tally("ranks", (SIZES,), reads=(3,), needs_scores=True)
"""Rows by how many classes outscore the true one, up to the largest k."""


TRIPLES = "triples"


def triples(pairs: Tally) -> Tally:
    """Rows by true label, and by the labels that two models predict."""
    return Tally(TRIPLES, (*pairs.columns, pairs.columns[1]), reads=(1, 2, 3))
