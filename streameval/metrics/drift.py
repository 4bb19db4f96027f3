"""How far windows' predictions are from their reference. docs/reference/drift.md has the rules.

Each table here has two key columns. The first is a cell, which is a window of the total or of a
group. `series` says which of those each cell is of, and `is_reference` marks the reference cells.
"""

from __future__ import annotations

from itertools import pairwise
from math import nextafter
from typing import NamedTuple

import numpy as np

from streameval import kernels
from streameval.cached import cached
from streameval.inputs.values import Array
from streameval.state.tables.table import Table
from streameval.state.tallies.sketch import Sketch

DECILES = 10

_LEAST_SHARE = 1e-4
"""A smaller share counts as this in the PSI, which an empty bin would otherwise make infinite."""


def psi_terms(shares: Array | float, reference: Array | float) -> Array:
    """Return what each bin adds to the population stability index."""
    shares = np.maximum(shares, _LEAST_SHARE)
    reference = np.maximum(reference, _LEAST_SHARE)
    return np.asarray((shares - reference) * np.log(shares / reference))


class LabelDrift:
    """The shares of the predicted labels. It is sparse, since there may be thousands of them."""

    def __init__(self, table: Table, series: Array, is_reference: Array) -> None:
        self._table = table
        self._series = series
        self._is_reference = is_reference
        self.starts = _starts(table, len(series))
        """Where each cell's entries begin in `labels` and `shares`."""
        self.labels = table.keys[:, 1]
        self.shares, self._totals = _shares(table, len(series))

    def weights(self, cells: Array) -> tuple[Array, Array]:
        """Return the labels in some ascending cells, and their weights with a row for each cell."""
        table = self._table[self.starts[cells[0]] : self.starts[cells[-1] + 1]]
        table = table[np.flatnonzero(np.isin(table.keys[:, 0], cells))]
        labels, columns = np.unique(table.keys[:, 1], return_inverse=True)
        weights = np.zeros((len(cells), len(labels)))
        weights[cells.searchsorted(table.keys[:, 0]), columns] = table.values[:, 0]
        return labels, weights

    @cached
    def psi(self) -> Array:
        """Each cell's population stability index, or NaN if it has no reference."""
        series = self._series
        reference = _pooled(self._table, series, self._is_reference)
        if not len(reference):
            return np.full(len(series), np.nan)
        series_count = int(series[-1]) + 1
        usual, usual_totals = _shares(reference, series_count)

        cells = self._table.keys[:, 0]
        width = int(self.labels.max()) + 1
        known = reference.keys[:, 0] * width + reference.keys[:, 1]
        wanted = series[cells] * width + self.labels
        places = known.searchsorted(wanted).clip(max=len(known) - 1)
        expected = np.where(known[places] == wanted, usual[places], 0)

        # Start as if a cell had none of its reference's labels, and correct for those it has.
        if_absent = np.bincount(reference.keys[:, 0], psi_terms(0, usual), series_count)
        corrections = psi_terms(self.shares, expected) - psi_terms(0, expected)
        psi = if_absent[series] + np.bincount(cells, corrections, len(series))
        is_defined = (usual_totals[series] > 0) & (self._totals > 0)
        return np.where(is_defined, np.maximum(psi, 0), np.nan)


class End(NamedTuple):
    """Where two bins of scores meet."""

    score: float
    is_score_below: bool
    """Whether the score itself is in the bin of lower scores."""


class ScoreDrift:
    """The scores in the deciles of each series' reference."""

    def __init__(self, table: Table, sketch: Sketch, series: Array, is_reference: Array) -> None:
        self._table = _in_floats(table)
        self._sketch = sketch
        self._series = series
        self._starts = _starts(table, len(series))
        series_count = int(series[-1]) + 1
        reference = _in_floats(sketch.fold(_pooled(table, series, is_reference)))
        self._reference = reference
        self._reference_starts = _starts(reference, series_count)
        self._below = np.empty(len(reference))
        self.reference_totals = np.empty(series_count)
        deciles = np.zeros((series_count, DECILES - 1), np.int64)
        kernels.drift.describe(
            reference.keys,
            reference.values,
            self._reference_starts,
            self._below,
            self.reference_totals,
            deciles,
        )
        self._edges = _edges_at(deciles, reference, sketch)
        self.weights = self._in_bins(self._table, self._starts, series)
        """Each cell's weight in each bin. A bin between two equal edges is always empty."""

    @cached
    def edges(self) -> Array:
        """The scores that end each series' bins but the last, from the least positive on."""
        scores = self._sketch.scores_of(self._edges.ravel()).reshape(self._edges.shape)
        # In a coarse sketch, the bin of 0 reaches to a number too small to be worth showing.
        scores[np.abs(scores) <= np.finfo(float).tiny] = 0
        # Keys can be finer than floats, so an edge just before a tie may round to the tie.
        is_rounded = (self._edges[:, :-1] < self._edges[:, 1:]) & (scores[:, :-1] == scores[:, 1:])
        less_positive = np.inf if self._sketch.lower_is_positive else -np.inf
        scores[:, :-1][is_rounded] = np.nextafter(scores[:, :-1][is_rounded], less_positive)
        return scores

    def range_of(self, series: int, place: int) -> list[End | None]:
        """Return the low and high ends of a bin, with None for an end that is open."""
        scores = self.edges[series].tolist()
        is_reversed = self._sketch.lower_is_positive
        ends = []
        for score, following in pairwise([*scores, scores[-1]]):
            is_before_tie = score != following and nextafter(score, following) == following
            shown = following if is_before_tie else score
            ends.append(End(shown, is_score_below=is_before_tie == is_reversed))
        both = [None, *ends, None][place : place + 2]
        return both[::-1] if is_reversed else both

    @cached
    def shares(self) -> Array:
        """Each cell's share in each bin, or NaN if it or its reference has no scores."""
        shares = _row_shares(self.weights)
        shares[self.reference_totals[self._series] <= 0] = np.nan
        return shares

    @cached
    def psi(self) -> Array:
        each_series = np.arange(len(self.reference_totals))
        usual = _row_shares(self._in_bins(self._reference, self._reference_starts, each_series))
        return np.asarray(psi_terms(self.shares, usual[self._series]).sum(axis=1))

    @cached
    def ks(self) -> Array:
        distances = np.full(len(self._series), np.nan)
        kernels.drift.distances(
            self._table.keys,
            self._table.values,
            self._starts,
            self.weights.sum(axis=1),
            self._series,
            self._reference.keys,
            self._reference.values,
            self._reference_starts,
            self._below,
            self.reference_totals,
            distances,
        )
        return distances

    def _in_bins(self, table: Table, starts: Array, owners: Array) -> Array:
        weights = np.empty((len(owners), DECILES))
        kernels.drift.weigh_bins(table.keys, table.values, starts, self._edges, owners, weights)
        return weights


def _edges_at(deciles: Array, reference: Table, sketch: Sketch) -> Array:
    """Return the keys that end the bins, given those of each series' deciles."""
    # Rows within a bin of the sketch cannot be told apart, so an edge never cuts one.
    firsts, edges = sketch.bins_of(reference, deciles)
    is_repeated = edges[:, :-1] == edges[:, 1:]
    starts_a_tie = is_repeated.copy()
    starts_a_tie[:, 1:] &= ~is_repeated[:, :-1]
    # A score that spans two deciles gets a bin of its own, so that a move to either side shows.
    edges[:, :-1][starts_a_tie] = firsts[:, :-1][starts_a_tie] - 1
    possible = sketch.columns[-1]
    assert isinstance(possible, range)
    return np.asarray(edges.clip(possible[0], possible[-1]))


def _pooled(table: Table, series: Array, is_reference: Array) -> Table:
    """Return the sum of each series' reference cells."""
    chosen = table[np.flatnonzero(is_reference[table.keys[:, 0]])]
    if not len(chosen):
        return chosen
    keys = np.column_stack([series[chosen.keys[:, 0]], chosen.keys[:, 1]])
    return Table.of(keys, chosen.values)


def _in_floats(table: Table) -> Table:
    """Return a table as if it had weights, so that the kernels need only one variant."""
    return Table(table.keys, table.values.astype(float, copy=False))


def _starts(table: Table, count: int) -> Array:
    """Return where the entries of each of `count` first keys begin, and where the last end."""
    return table.keys[:, 0].searchsorted(np.arange(count + 1))


def _shares(table: Table, count: int) -> tuple[Array, Array]:
    """Return each entry's share of the weight under its first key, and those totals."""
    owners = table.keys[:, 0]
    totals = np.bincount(owners, table.values[:, 0], count)
    return table.values[:, 0] / np.where(totals > 0, totals, np.nan)[owners], totals


def _row_shares(weights: Array) -> Array:
    totals = weights.sum(axis=1, keepdims=True)
    return np.asarray(weights / np.where(totals > 0, totals, np.nan))
