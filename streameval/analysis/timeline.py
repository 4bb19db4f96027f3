"""Which of a state's windows are folded, which wait for labels, and which is the present one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streameval.cached import cached
from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.inputs.watermark import Watermark
from streameval.state.counting.counts import Counts
from streameval.state.counting.reference_windows import spared_windows
from streameval.state.dimension_specs import WindowSpec
from streameval.state.provenance import Waiting
from streameval.state.snapshot import Snapshot
from streameval.state.tables.table import Table
from streameval.state.tallies.tally import ROWS


def windows_of(snapshot: Snapshot) -> WindowSpec:
    """Return the settings of a snapshot's windows, or raise InputError if it has none."""
    if snapshot.spec.windows is None:
        raise InputError("there are no windows; split the rows into time windows with time=")
    return snapshot.spec.windows


def closed_windows(snapshot: Snapshot) -> Snapshot:
    """Return the rows without the windows in which some prediction waits for its label."""
    snapshot = snapshot.without_slices()
    timeline = Timeline(snapshot)
    provenance = replace(snapshot.provenance, waiting=Waiting.ACCEPTED)
    return snapshot.holding(timeline.only(~timeline.is_waiting)).with_provenance(provenance)


class Timeline:
    """The windows of a snapshot, oldest first. Each array has an element for each window."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._windows = windows_of(snapshot)
        self._clock = self._windows.clock
        self._counts = snapshot.counts
        self._labelling = snapshot.provenance.labelling
        self._depth = snapshot.depth("time")
        self.numbers = snapshot.keys("time").values

    @cached
    def rows(self) -> Array:
        table = self._counts[ROWS.name]
        rows = np.zeros(len(self.numbers), np.int64)
        np.add.at(rows, table.keys[:, self._depth], table.values[:, 0])
        return rows

    @cached
    def present(self) -> int | None:
        """The number of the newest window, unless that has only a few rows dated far ahead."""
        return Watermark.of_windows(self._clock, self.numbers, self.rows)

    @cached
    def is_folded(self) -> Array:
        """Marks the windows that are older than the kept ones, and which reports do not list."""
        keep = self._windows.most_kept
        first_kept = max(len(self.numbers) - keep, 0)
        if self._depth and first_kept:
            # Inside Grouped, each group keeps its own newest windows.
            cells = np.unique(self._counts[ROWS.name].keys[:, [0, self._depth]], axis=0)
            groups, windows = cells.T
            newer = groups.searchsorted(groups, "right") - 1 - np.arange(len(groups))
            first_kept = int(windows[newer >= keep].max(initial=-1)) + 1
        return np.arange(len(self.numbers)) < first_kept

    @cached
    def is_waiting(self) -> Array:
        """Marks the windows in which some prediction still waits for its label."""
        labelling = self._labelling
        if labelling is None or not len(labelling.waiting()):
            return np.zeros(len(self.numbers), bool)
        waiting = self._clock.numbers(labelling.waiting())
        is_waiting = np.isin(self.numbers, waiting)
        folded = self.numbers[self.is_folded]
        if len(folded) and waiting.min() <= folded[-1]:
            is_waiting |= self.is_folded
        return is_waiting

    @cached
    def is_closed(self) -> Array:
        """Marks the windows that are over and have all their labels. Alarms read only those."""
        return (self.numbers < (self.present or 0)) & ~self.is_waiting

    @cached
    def is_before_reference(self) -> Array:
        start = self._windows.reference_start
        return np.zeros(len(self.numbers), bool) if start is None else self.numbers < start

    @cached
    def is_spared(self) -> Array:
        """Marks the first windows of the reference, which are never folded into others."""
        counted = np.cumsum(~self.is_before_reference)
        return ~self.is_before_reference & (counted <= spared_windows(self._windows.most_kept))

    @cached
    def is_apart(self) -> Array:
        """Marks the windows that still have counts of their own."""
        return self.is_spared | ~self.is_folded

    @cached
    def is_lost(self) -> Array:
        """Marks the windows from the reference on that were folded into others."""
        return ~self.is_apart & ~self.is_before_reference

    def holding(self, times: Sequence[Any]) -> Array:
        """Mark the windows in which some of these times fall."""
        if not times:
            return np.zeros(len(self.numbers), bool)
        return np.isin(self.numbers, self._clock.numbers(self._clock.instants(list(times))))

    def newest(self, how_many: int, among: Array) -> Array:
        """Mark the newest windows `among` some. Those dated after the present one come free."""
        is_reached = among & (self.numbers <= (self.present or 0))
        older = np.flatnonzero(is_reached)[:-how_many]
        chosen = among.copy()
        chosen[older] = False
        return chosen

    def only(self, windows: Array) -> Counts:
        """Return the counts of the marked windows."""
        if windows.all():
            return self._counts

        def source(name: str) -> Table:
            table = self._counts[name]
            return table[np.flatnonzero(windows[table.keys[:, self._depth]])]

        return replace(self._counts, source=source, margins=None).pruned()
