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
from streameval.state.tables.buffer import PREDICTED, PREDICTED_B, RANK, TRUE, BufferedRows
from streameval.state.tables.grid import order_of
from streameval.state.tables.table import Table, size_of

SIZES = range(MAX_LABELS + 1)
"""The values of a key column that holds a number of labels."""

HASH_BUCKETS = 64
BUCKETS = 2 * HASH_BUCKETS
"""The jackknife's buckets: a set for rows with a cluster's id, and then one for those without."""

_MAX_PILE_TABLES = 32
_SMALL_TABLE_ENTRIES = 1 << 12

_INTEGER_LIMIT = 2.0**62
_FLOAT_LIMIT = 1e200


class Ids(Enum):
    """Key columns that hold label ids, and so change from one axis to another."""

    LABEL = auto()
    LABEL_OR_MISS = auto()


@dataclass(frozen=True)
class Tally:
    """One kind of table, with the code that counts rows into it. It holds no counts itself.

    As it stands, a tally counts rows by the ids that `reads` names. For anything else, subclass it
    and override `count`. This one counts rows by whether their highest score is over a half:

        class Confident(Tally):
            def count(self, rows: BufferedRows) -> Table:
                is_confident = rows.arrays["scores"].max(axis=1) > 0.5
                columns = [*rows.by, is_confident.astype(np.int32)]
                return Table.count(columns, rows.slots, rows.weights)

        CONFIDENT = Confident("confident", columns=(range(2),), needs_scores=True)

    Tables are merged by adding the values of equal keys, so the values must be sums that are never
    negative. The same rows must give the same total however they are split. For sums of fractions,
    `FixedPointSums` sees to that. A subclass with settings is a frozen dataclass, like this one.

    "Adding to it" in docs/architecture.md says how to give a new tally an option and a metric.
    """

    name: str
    """The table's name in `Counts` and in saved states, so it can never change."""
    columns: tuple[Ids | range, ...]
    """What each key column holds: label ids, or numbers in a range. There is at least one.

    Groups, windows and clusters put more key columns in front, which are not listed here.
    """
    reads: tuple[int, ...] = ()
    """The position in `BufferedRows.ids` of each key column, unless `count` is overridden."""
    width: int = 1
    """The number of value columns."""
    needs_scores: bool = False
    """Whether it counts only the rows that came with scores."""
    merges_slowly: bool = False
    """Whether its tables are large, so that it should be given many rows at a time."""
    side: str = field(default="", kw_only=True)
    """In a comparison, the model whose buffers it reads."""
    joins_buckets: bool = field(default=False, kw_only=True)
    """Whether the jackknife keeps all its rows in the first bucket."""
    is_overall: bool = field(default=False, kw_only=True)
    """Whether it is of all rows, with no key columns for groups and windows."""
    needs_labels: bool = field(default=False, kw_only=True)
    """Whether it leaves out the rows of a partly labelled task that have no true label."""
    keeps_strata: bool = field(default=False, kw_only=True)
    """Whether a sum over groups or windows keeps them apart, as strata."""

    def of_side(self, side: str) -> Self:
        """Return this tally for model "a" or "b" in a comparison."""
        return replace(self, name=f"{side}.{self.name}", side=side)

    def in_buckets(self) -> list[Self]:
        """Return the tallies that the jackknife keeps in place of this one."""
        return [self]

    def count(self, rows: BufferedRows) -> Table:
        """Return a table of some buffered rows. It must not raise, as they are already committed.

        The keys are `rows.by` and then `columns`. There are `width` values, which are float64 if
        the rows have weights and otherwise int64. Rows with a negative slot must be left out. If
        that leaves none, `self.empty(len(rows.by))` is the table.
        """
        columns = [rows.ids[position] for position in self.reads]
        return Table.count([*rows.by, *columns], rows.slots, rows.weights)

    def fold(self, table: Table) -> Table:
        """Return the one form that all tables of the same rows take, however they were summed.

        It is called after counting and after adding tables. A sketch coarsens its bins here.
        """
        return table

    def folded_count(self, rows: BufferedRows) -> Table:
        """Return the folded table of some rows. Override it if `count` leaves nothing to fold."""
        return self.fold(self.count(rows))

    def doubled(self, table: Table) -> Table:
        """Return the folded table of twice a folded table's rows."""
        values = table.values.astype(np.result_type(table.values, np.int64), copy=False)
        return self.fold(Table(table.keys, 2 * values))

    def bytes_when_full(self, slots: int, width: int) -> int:
        """Return the size that the table may reach, given rows of `width` scores in so many slots.

        Rows are left in their buffer while they take less than that. It is 0 for a tally whose
        table is much smaller than its rows.
        """
        return 0

    def is_possible(self, table: Table) -> bool:
        """Return whether counting could have made a loaded table, whose keys are in range."""
        return True

    def magnitude(self, table: Table) -> float:
        """Return a number that no sum over a table's entries can exceed."""
        return float(table.values.sum(dtype=float))

    def limit(self, table: Table) -> float:
        """Return the magnitude from which sums over a table's entries might overflow."""
        is_weighted = table.values.dtype == np.float64 and self is not ROWS
        return _FLOAT_LIMIT if is_weighted else _INTEGER_LIMIT

    def empty(self, leading_columns: int) -> Table:
        """Return a table with no entries, and this many key columns in front of the tally's own."""
        key_columns = len(self.columns)
        if not self.is_overall:
            key_columns += leading_columns
        return Table(np.empty((0, key_columns), np.int64), np.empty((0, self.width), np.int64))

    def piled(self, pile: Sequence[Table], *more: Table) -> tuple[Table, ...]:
        """Return a pile of tables with more added, summing some if it has grown too large.

        Adding each table to one large one would cost its size every time. So they pile up, and
        are summed with others of a like size: the work for each entry stays logarithmic, and the
        pile stays within half again of its largest table.
        """
        tables = sorted(filter(size_of, [*pile, *more]), key=size_of)
        if not tables:
            return ()
        sizes = [len(table.keys) for table in tables]
        allowance = max(_SMALL_TABLE_ENTRIES, sizes[-1] // 2)
        if len(tables) <= _MAX_PILE_TABLES and sum(sizes[:-1]) <= allowance:
            return tuple(tables)
        # A table joins the smaller ones when together they are at least half its size.
        last_joining = max(
            position
            for position in range(1, len(sizes))
            if sizes[position] <= 2 * sum(sizes[:position]) + _SMALL_TABLE_ENTRIES
        )
        joined = self.fold(Table.sum(tables[: last_joining + 1]))
        return (joined, *tables[last_joining + 1 :])

    def renumbered(
        self, table: Table, leading: Sequence[Array] | None, labels: Array | None
    ) -> Table:
        """Return a table with other `leading` key columns, and label ids looked up in `labels`.

        None leaves either as it is. No two keys may become equal.
        """
        if not len(table):
            return table if leading is None else self.empty(len(leading))
        own_count = len(self.columns)
        label_columns = [index for index, kind in enumerate(self.columns) if isinstance(kind, Ids)]
        if leading is None and (labels is None or not label_columns):
            return table

        leading_columns = table.keys.T[:-own_count] if leading is None else leading
        columns = [*leading_columns, *table.keys.T[-own_count:]]
        # The columns after the last one that changes are still in order.
        columns_to_sort = len(leading_columns)
        if labels is not None:
            for index in label_columns:
                position = len(leading_columns) + index
                # MISS is -1, so it looks up the MISS at the end.
                columns[position] = np.append(labels, MISS)[columns[position]]
                columns_to_sort = position + 1
        table = Table(np.stack(columns, axis=1), table.values)
        if table.is_sorted():
            return table
        return table[order_of(columns[:columns_to_sort], nearly_sorted=True)]


class _RowTally(Tally):
    def count(self, rows: BufferedRows) -> Table:
        if not rows.has_dimensions:
            return rows_table(np.array([np.count_nonzero(rows.slots >= 0)]), rows.scored)
        by_slot = Table.count([rows.slots], rows.slots, None)
        return rows_table(by_slot.values[:, 0], rows.scored, by_slot.keys[:, 0])


def rows_table(rows: Array, scored: bool, slots: Array | None = None) -> Table:
    """Return a table for ROWS, from the number of rows in each of `slots`, or in all."""
    keys = np.full((len(rows), 1 if slots is None else 2), int(scored))
    if slots is not None:
        keys[:, 0] = slots
    table = Table(keys, rows[:, None])
    return table if np.count_nonzero(rows) == len(rows) else table.nonzero()


ROWS = _RowTally("rows", (range(2),))
"""Rows without scores, and with. Never weighted."""

PAIRS = Tally("pairs", (Ids.LABEL, Ids.LABEL_OR_MISS), reads=(TRUE, PREDICTED))
"""Rows by true and predicted label."""

BINARY_PAIRS = Tally("pairs", (range(2), range(MISS, 2)), reads=(TRUE, PREDICTED))
"""Rows by true and predicted label, as 1 or 0, since the negative label may not be known yet."""

RANKS = Tally("ranks", (SIZES,), reads=(RANK,), needs_scores=True)
"""Rows by how many classes outscore the true one, up to the largest k."""


TRIPLES = "triples"


def triples(pairs: Tally) -> Tally:
    """Return the tally of rows by their true label and the labels that two models predict."""
    return Tally(TRIPLES, (*pairs.columns, pairs.columns[1]), reads=(TRUE, PREDICTED, PREDICTED_B))
