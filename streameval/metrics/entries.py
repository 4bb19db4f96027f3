"""A table as formulas read it. Whatever they work out from one has its leading axis."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from streameval.counts.counts import Counts
from streameval.counts.table import Table
from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio, sum_by


@dataclass
class Entries:
    """Draws and thresholds weigh the same entries differently. Groups each have their own."""

    keys: Array
    weight: Array
    """Entries are the last axis."""
    owners: Array | None = None
    """Each entry's group."""
    groups: int = 0

    @classmethod
    def of(cls, counts: Counts, table: Table, weight: Array | None = None) -> Self:
        """From one of the counts' tables, weighed by default by its first column of values."""
        weight = table.values[:, 0] if weight is None else weight
        if not counts.keys:
            return cls(table.keys, weight)
        return cls(table.keys[:, 1:], weight, table.keys[:, 0], len(counts.keys[0]))

    def sum(self, factors: Array | None = None) -> Any:
        """Of the weights, each multiplied by its factor."""
        weight = self.weight if factors is None else self.weight * factors
        return weight.sum(-1) if self.owners is None else sum_by(self.owners, weight, self.groups)

    def mean(self, values: Array) -> Any:
        """Of a value for each entry, leaving out NaN."""
        defined = values == values
        return ratio(self.sum(np.where(defined, values, 0)), self.sum(defined))

    def pick(self, by_label: Array, ids: Array) -> Array:
        """For each entry, its label's value in its own group."""
        return by_label[..., ids] if self.owners is None else by_label[self.owners, ids]

    def dense(self, size: int, otherwise: Any = 0) -> Array:
        """The weights by the first key, which no two of a group's entries share."""
        owners, groups = ((), ()) if self.owners is None else ((self.owners,), (self.groups,))
        out = np.full((*self.weight.shape[:-1], *groups, size), otherwise, self.weight.dtype)
        out[..., *owners, self.keys[:, 0]] = self.weight
        return out
