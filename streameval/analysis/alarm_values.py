"""What an alarm reads from each cell's counts: hits in trials, or else a value and its size."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from streameval.analysis.alarm_readings import Counted, Measured
from streameval.analysis.cells import Cells
from streameval.analysis.models import metric_inputs
from streameval.analysis.values import compute_each
from streameval.analysis.watched import Watched
from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio
from streameval.metrics.interval_method import NO_SQUARES
from streameval.metrics.metric import Metric, MetricOrName
from streameval.metrics.qualified import Qualified
from streameval.metrics.wildcards import escaped
from streameval.state.counting.counts import Counts
from streameval.state.counting.reference_windows import REFERENCE_WINDOWS
from streameval.state.snapshot import Snapshot
from streameval.state.tables.table import Table
from streameval.state.tallies.squares import SQUARES_SUFFIX
from streameval.state.tallies.strata import LABELLED_ROWS


class CountedCells:
    """A share of unweighted rows in each cell."""

    def __init__(self, watched: Watched, cells: Cells) -> None:
        self.sizes = self._hits = np.zeros(len(cells))
        """Each cell's trials. They are 0 where the metric is undefined."""
        if _has_label(watched, cells):
            self.sizes = cells.rows.astype(float)
            if watched.trials is not None:
                self.sizes = cells.column(watched.trials)
            self._hits = np.round(watched.rate(cells.column(watched.metric)) * self.sizes)

    def series(self, each_usable: Sequence[Array], reference: int) -> list[Counted]:
        """Return the series of each list of cells, without those where the metric is undefined."""
        each_used = [usable[self.sizes[usable] > 0] for usable in each_usable]
        return [Counted(self._hits[used], self.sizes[used]) for used in each_used]


class MeasuredCells:
    """Any other metric in each cell. It has the methods of `CountedCells`."""

    def __init__(self, watched: Watched, cells: Cells) -> None:
        self._metric = watched.metric
        self._cells = cells
        self.sizes = self.values = np.zeros(len(cells))
        self._ends: tuple[Array, Array] | None = None
        if not _has_label(watched, cells):
            return
        names: list[MetricOrName] = [watched.metric]
        if watched.has_ends:
            names += [Qualified(watched.metric, end=end) for end in ("low", "high")]
        self.values, *ends = _columns(cells.stack, names)
        if not len(cells):
            return
        is_defined = np.isfinite(self.values)
        self.sizes = np.where(is_defined, _sizes(watched, cells), 0.0)
        if cells.stack.spec.is_partly_labelled:
            self.sizes *= _labelled_shares(cells)
        if ends and (ends[0] < ends[1]).any():
            self._ends = ends[0], ends[1]

    def series(self, each_usable: Sequence[Array], reference: int) -> list[Measured]:
        each_used = [usable[self.sizes[usable] > 0] for usable in each_usable]
        pairs = list(zip(each_usable, each_used, strict=True))
        # Nearly every series needs these two spans, so they are pooled for all at once.
        known: list[dict[tuple[int, int], float]] = [{} for _ in pairs]
        firsts = [(0, min(reference, len(used))) for used in each_used]
        newest = [(max(len(used) - REFERENCE_WINDOWS, 0), len(used)) for used in each_used]
        for spans in (firsts, newest):
            places = [place for place, used in enumerate(each_used) if len(used)]
            pools = [_between(*pairs[place], *spans[place]) for place in places]
            for place, value in zip(places, self._pooled(pools), strict=True):
                known[place][spans[place]] = value

        found = []
        for (usable, used), own_known in zip(pairs, known, strict=True):
            ends = None if self._ends is None else (self._ends[0][used], self._ends[1][used])
            pooled = partial(self._pooled_span, usable, used, own_known)
            found.append(Measured(self.values[used], self.sizes[used], pooled, ends))
        return found

    def _pooled_span(
        self, usable: Array, used: Array, known: dict[tuple[int, int], float], start: int, stop: int
    ) -> float:
        if (start, stop) not in known:
            (known[start, stop],) = self._pooled([_between(usable, used, start, stop)])
        return known[start, stop]

    def _pooled(self, pools: Sequence[Array]) -> list[float]:
        if not pools:
            return []
        return list(_columns(self._cells.pooled(pools), [self._metric])[0].tolist())


def _between(usable: Array, used: Array, start: int, stop: int) -> Array:
    """Return some of the `used` cells, with those among them in which the metric is undefined."""
    return usable[(usable >= used[start]) & (usable <= used[stop - 1])]


def _has_label(watched: Watched, cells: Cells) -> bool:
    label = watched.label
    return label is None or label in map(escaped, cells.stack.counts.labels.tolist())


def _columns(stack: Snapshot, metrics: Sequence[MetricOrName]) -> list[Array]:
    parts = compute_each(stack, metrics)
    return [np.array([part[str(metric)] for part in parts], float) for metric in metrics]


def _sizes(watched: Watched, cells: Cells) -> Array:
    """Return how many rows of equal weight the metric rests on in each cell."""
    stack = cells.stack.without("cluster")
    if stack.spec.task.name == "mean":
        return np.asarray(metric_inputs(stack).means.effective_rows)
    squared = _squared(stack) if stack.counts.weighted else None

    def effective(rows: Metric | None) -> Array:
        if squared is None:
            return cells.rows.astype(float) if rows is None else _columns(stack, [rows])[0]
        weights, squares = (
            metric_inputs(each).total if rows is None else _columns(each, [rows])[0]
            for each in (stack, squared)
        )
        return np.asarray(ratio(weights**2, squares, 0.0))

    if watched.sides is None:
        return effective(watched.trials)
    # This is near the size of the rarer side, and at least 1/2 where the metric is defined.
    positives, negatives = (np.maximum(effective(side), 1) for side in watched.sides)
    return np.asarray(positives * negatives / (positives + negatives))


def _labelled_shares(cells: Cells) -> Array:
    """Return the share of each cell's rows that have a true label."""
    table = cells.stack.counts[LABELLED_ROWS.name]
    return np.asarray(np.bincount(table.keys[:, 0], table.values[:, 0], len(cells)) / cells.rows)


def known_squares(counts: Counts, name: str) -> Array:
    """Return the sums of squared weights behind a table's values, or raise InputError."""
    squares = counts.squares(name) if len(counts[name]) else counts[name].values
    if squares is None:
        raise InputError(f"an alarm cannot be judged here: {NO_SQUARES}")
    return squares


def _squared(stack: Snapshot) -> Snapshot:
    """Return the outcomes that the same rows would have if their weights were squared."""
    counts = stack.counts

    def source(name: str) -> Table:
        table = counts[name]
        if name + SQUARES_SUFFIX not in counts.tallies:
            return table
        return Table(table.keys, known_squares(counts, name))

    return stack.holding(replace(counts, source=source, margins=None))
