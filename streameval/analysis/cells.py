"""The counts of each group, each window, or each group in each window. Any of these is a cell."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streameval.analysis.timeline import Timeline, windows_of
from streameval.analysis.values import compute_each
from streameval.cached import cached
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.metrics.metric import MetricOrName
from streameval.state.snapshot import Snapshot
from streameval.state.tables.table import Table
from streameval.state.tallies.strata import stratified
from streameval.state.tallies.tally import ROWS

KEY_NAMES = {"by": "group", "time": "window"}
"""What reports call the key of each argument of `update`."""


class Cells:
    """One cell for each combination of the keys of some `arguments` that has rows.

    `windows` marks the windows whose rows are used. By default all are.
    """

    def __init__(
        self, snapshot: Snapshot, arguments: Sequence[str], windows: Array | None = None
    ) -> None:
        self._source = snapshot.without_slices()
        self._windows = windows
        counts = self._source.counts
        self._depths = [self._source.depth(argument) for argument in arguments]
        self._sizes = [len(counts.keys[depth]) for depth in self._depths]
        self._used = np.unique(self._cell_numbers(self._chosen(counts[ROWS.name])))
        self._outer_keys = len(snapshot.spec.required_columns)

        keys = (Vocabulary(np.arange(len(self._used))), *counts.keys[self._outer_keys :])
        cell_counts = replace(counts, keys=keys, source=self._table, margins=None)
        self.stack = snapshot.holding(cell_counts, snapshot.spec.overall)
        """With a part for each cell."""

        places = [self._used] * len(arguments)
        if len(self._used) and arguments:
            places = list(np.unravel_index(self._used, self._sizes))
        self.places = dict(zip(arguments, places, strict=True))
        """For each argument, the place of every cell's key among all the keys."""

    def __len__(self) -> int:
        return len(self._used)

    @cached
    def rows(self) -> Array:
        return self.stack.counts.rows_by_key()

    @cached
    def keys(self) -> list[dict[str, Any]]:
        """Each cell's "group" and "window", as reports show them."""
        found: list[dict[str, Any]] = [{} for _ in range(len(self))]
        for argument, places in self.places.items():
            keys = self._source.keys(argument)
            shown = keys.tolist()
            if argument == "time":
                shown = windows_of(self._source).starts_as_text(keys.values)
            for cell, place in zip(found, places.tolist(), strict=True):
                cell[KEY_NAMES[argument]] = shown[place]
        return found

    def values(self, metrics: Sequence[MetricOrName]) -> list[dict[str, float]]:
        """Return each cell's metrics, with NaN where one is undefined."""
        return compute_each(self.stack, metrics)

    def column(self, metric: MetricOrName) -> Array:
        """Return one metric of each cell, with NaN where it is undefined."""
        return np.array([each[str(metric)] for each in self.values([metric])])

    def pooled(self, pools: Sequence[Array]) -> Snapshot:
        """Return a stack with a part for each list of cells. No cell may be in two lists."""
        counts = self.stack.counts
        pool_of_cell = np.full(len(self), -1)
        pool_of_cell[np.concatenate(pools)] = np.repeat(range(len(pools)), list(map(len, pools)))

        def source(name: str) -> Table | None:
            table = counts[name]
            table = table[np.flatnonzero(pool_of_cell[table.keys[:, 0]] >= 0)]
            if not len(table):
                return None
            keys = np.column_stack([pool_of_cell[table.keys[:, 0]], table.keys[:, 1:]])
            return counts.tallies[name].fold(Table.of(keys, table.values))

        keys = (Vocabulary(np.arange(len(pools))), *counts.keys[1:])
        return self.stack.holding(replace(counts, keys=keys, source=source, margins=None))

    def _table(self, name: str) -> Table | None:
        counts = self._source.counts
        table = self._chosen(counts[name])
        if not len(table):
            return None
        if counts.tallies[name].keeps_strata:
            for depth in range(self._outer_keys):
                table = stratified(table, depth, counts.keys[depth])
        cells = self._used.searchsorted(self._cell_numbers(table))
        keys = np.column_stack([cells, table.keys[:, self._outer_keys :]])
        if len(self._depths) == self._outer_keys:
            # Nothing is summed, and each cell's entries are already in order.
            entries = Table(keys, table.values)
            is_in_order = self._depths == sorted(self._depths)
            return entries if is_in_order else entries[np.argsort(cells, kind="stable")]
        return counts.tallies[name].fold(Table.of(keys, table.values))

    def _chosen(self, table: Table) -> Table:
        if self._windows is None:
            return table
        is_chosen = self._windows[table.keys[:, self._source.depth("time")]]
        return table[np.flatnonzero(is_chosen)]

    def _cell_numbers(self, table: Table) -> Array:
        if not len(table) or not self._depths:
            return np.zeros(len(table), np.int64)
        return np.ravel_multi_index(tuple(table.keys[:, self._depths].T), self._sizes)


def groups_by_window(snapshot: Snapshot, last: int | None = None) -> Cells:
    """Return a cell for each group in each kept window, or in the `last` few that do not wait."""
    timeline = Timeline(snapshot)
    windows = ~timeline.is_folded
    if last is not None:
        windows = timeline.newest(last, windows & ~timeline.is_waiting)
    return Cells(snapshot, ["by", "time"], windows)
