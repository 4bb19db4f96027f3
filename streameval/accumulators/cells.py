"""The counts of each group, each window, or each group in each window. Any of these is a cell."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from streameval.accumulators.handle import Handle
from streameval.cached import cached
from streameval.counts.counts import Counts
from streameval.counts.table import Table
from streameval.counts.tally import ROWS
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.metrics.metric import Named
from streameval.metrics.sampler import Interval

if TYPE_CHECKING:
    from streameval.accumulators.wrapper import Wrapper

KEY_NAMES = {"by": "group", "time": "window"}
"""What reports call the key of each argument of `update`."""


class Cells:
    """One cell for each combination of the keys of `roles` that has rows.

    `windows` marks the windows whose rows are used. By default all are.
    """

    def __init__(
        self, acc: Wrapper[Any], counts: Counts, roles: Sequence[str], windows: Array | None = None
    ) -> None:
        self._acc = acc
        self._handle = Handle(acc)
        self._leaf = self._handle.leaf
        self._source = counts
        self._windows = windows
        self._depths = [self._handle.depth(role) for role in roles]
        self._sizes = [len(counts.keys[depth]) for depth in self._depths]
        self._used = np.unique(self._cell_numbers(self._chosen(counts[ROWS.name])))
        self._outer_keys = len(counts.keys) - len(self._leaf._ledger.dimensions)

        keys = (Vocabulary(np.arange(len(self._used))), *counts.keys[self._outer_keys :])
        self.counts: Counts = replace(counts, keys=keys, source=self._table, margins=None)
        """With the cell as its first key."""

        places = [self._used] * len(roles)
        if len(self._used):
            places = list(np.unravel_index(self._used, self._sizes))
        self.places = dict(zip(roles, places, strict=True))
        """For each role, the place of every cell's key among all the keys."""

    def __len__(self) -> int:
        return len(self._used)

    @cached
    def rows(self) -> Array:
        return self.counts.rows_by_key()

    @cached
    def keys(self) -> list[dict[str, Any]]:
        """Each cell's "group" and "window", as reports show them."""
        found: list[dict[str, Any]] = [{} for _ in range(len(self))]
        for role, places in self.places.items():
            keys = self._source.keys[self._handle.depth(role)]
            shown = keys.tolist() if role == "by" else self._handle.starts(keys.values)
            for cell, place in zip(found, places.tolist(), strict=True):
                cell[KEY_NAMES[role]] = shown[place]
        return found

    def values(self, metrics: Sequence[Named]) -> list[dict[str, float]]:
        """Return each cell's metrics, with NaN where one is undefined."""
        return self._acc._by_key(self.counts, metrics)

    def column(self, metric: Named) -> Array:
        """Return one metric of each cell, with NaN where it is undefined."""
        return np.array([each[str(metric)] for each in self.values([metric])])

    def interval(self, metric: Named, cell: int) -> Interval:
        own = self._leaf._holding(self.counts.within(cell).pruned())
        return own._interval(metric)

    def _table(self, name: str) -> Table | None:
        table = self._chosen(self._source[name])
        if not len(table):
            return None
        cells = self._used.searchsorted(self._cell_numbers(table))
        keys = np.column_stack([cells, table.keys[:, self._outer_keys :]])
        return self._source.tallies[name].fold(Table.of(keys, table.values))

    def _chosen(self, table: Table) -> Table:
        if self._windows is None:
            return table
        is_chosen = self._windows[table.keys[:, self._handle.depth("time")]]
        return table[np.flatnonzero(is_chosen)]

    def _cell_numbers(self, table: Table) -> Array:
        if not len(table):
            return table.keys[:, 0]
        return np.ravel_multi_index(tuple(table.keys[:, self._depths].T), self._sizes)
