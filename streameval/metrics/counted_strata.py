"""The strata of partly labelled rows, and which of them may be pooled."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from streameval.cached import cached
from streameval.inputs.values import Array
from streameval.kernels import MISS
from streameval.metrics.arithmetic import ratio, sum_by
from streameval.metrics.entries import Entries
from streameval.metrics.sampling_rates import Deviations
from streameval.state.tables.grid import order_of
from streameval.state.tallies.strata import without_cells

_MOST_SPREAD = 3.29
"""With equal rates, one of two normal deviates is over this about once in 1,000 times."""


class CountedStrata:
    """All rows by stratum, true id and predicted id. A missing true label is MISS.

    A stratum is a group or window of a total, or a predicted label that was merged into another.
    A column is the rows of one stratum that have the same prediction. A pool is the columns that
    would be one if there were no groups or windows.
    """

    def __init__(self, entries: Entries, squares: Callable[[], Array | None]) -> None:
        self.entries = entries
        self._squares = squares

    @cached
    def squares(self) -> Array | None:
        """The sum of squared weights behind each entry, or None if that is not known."""
        return self._squares()

    @cached
    def owners(self) -> Array:
        """Each entry's part of a stack, which is 0 if there is no stack."""
        owners = self.entries.owners
        return np.zeros(len(self.entries.keys), np.int64) if owners is None else owners

    @cached
    def is_labelled(self) -> Array:
        """A mask of the entries that have a true label."""
        return np.asarray(self.entries.keys[:, 1] != MISS)

    @cached
    def scales(self) -> Array:
        """For each entry, its column's weight over that of its labelled rows, or 0 with none."""
        return self._scales_within(self._columns, self.entries.weight)

    @cached
    def rates_differ(self) -> Array:
        """For each owner, whether its groups and windows cannot be taken as sampled alike."""
        size = max(self.entries.groups, 1)
        if self._pools is self._columns or self._pools.max() == self._columns.max():
            return np.zeros(size, bool)
        if self.squares is None:
            return np.ones(size, bool)

        def by_column(values: Array) -> Array:
            sides = self.is_labelled, ~self.is_labelled
            return np.array([np.bincount(self._columns, values * side) for side in sides])

        firsts = np.unique(self._columns, return_index=True)[1]
        sums = by_column(self.entries.weight), by_column(self.squares)
        deviations = Deviations.of(self._pools[firsts], *sums)
        owners = self.owners[firsts]
        strata = self.entries.keys[firsts, 0]
        # A rate that differs for every prediction at once shows sooner in a cell's sum.
        cells = _numbered(owners, strata - without_cells(strata))
        of_cells = deviations.spread(cells, owners, size)
        of_columns = deviations.spread(np.arange(len(owners)), owners, size)
        return np.asarray(np.maximum(of_cells, of_columns) > _MOST_SPREAD)

    def pooled(self) -> CountedStrata:
        """Return these rows with an owner's groups and windows joined, unless its rates differ."""
        keys = self.entries.keys
        is_alike = ~self.rates_differ[self.owners]
        strata = np.where(is_alike, without_cells(keys[:, 0]), keys[:, 0])
        if (strata == keys[:, 0]).all():
            return self
        places = _numbered(self.owners, strata, keys[:, 1], keys[:, 2])
        firsts = np.unique(places, return_index=True)[1]
        entries = replace(
            self.entries,
            keys=np.column_stack([strata, keys[:, 1:]])[firsts],
            weight=sum_by(places, self.entries.weight, len(firsts)),
            owners=None if self.entries.owners is None else self.owners[firsts],
        )
        return CountedStrata(entries, lambda: None)

    def scales_apart(self) -> tuple[Array, Array]:
        """Return scales that keep one owner's columns apart, and a mask of the unknown entries.

        If the rates are alike, columns with no labelled row are made up for by the others: each
        is divided by its chance of having one.
        """
        if self._pools is self._columns or self.rates_differ.any():
            return self.scales, self.scales == 0
        assert self.squares is not None
        weight = self.entries.weight
        pooled_scales = self._scales_within(self._pools, weight)
        weights = np.bincount(self._columns, weight)
        rows = ratio(weights**2, np.bincount(self._columns, self.squares), 0.0)[self._columns]
        rate = ratio(np.ones(len(weight)), pooled_scales, 0.0)
        scales = ratio(self.scales, 1 - np.maximum(1 - rate, 0) ** rows, 0.0)
        return scales * self._scales_within(self._pools, weight * scales), pooled_scales == 0

    @cached
    def _columns(self) -> Array:
        """The number of each entry's column."""
        keys = self.entries.keys
        return _numbered(self.owners, keys[:, 2], keys[:, 0])

    @cached
    def _pools(self) -> Array:
        """The number of each entry's pool. With no groups or windows, it is `_columns` itself."""
        keys = self.entries.keys
        strata = without_cells(keys[:, 0])
        if (strata == keys[:, 0]).all():
            return self._columns
        return _numbered(self.owners, keys[:, 2], strata)

    def _scales_within(self, parts: Array, weight: Array) -> Array:
        """Return what would scale labelled entries of this weight to all of their part's rows."""
        labelled = np.bincount(parts, weight * self.is_labelled)
        return np.asarray(ratio(np.bincount(parts, self.entries.weight), labelled, 0.0)[parts])


def _numbered(*keys: Array) -> Array:
    """Return the rank of each entry's combination of keys among the distinct ones."""
    order = order_of(keys)
    is_first = np.zeros(len(order), bool)
    for key in keys:
        is_first[1:] |= np.diff(key[order]) != 0
    numbers = np.empty(len(order), np.int64)
    numbers[order] = is_first.cumsum()
    return numbers
