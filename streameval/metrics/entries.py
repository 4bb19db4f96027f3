"""A sparse table of counts as formulas read it, perhaps with a leading axis."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.arithmetic import ratio, sum_by
from streameval.state.counting.counts import Counts
from streameval.state.tables.table import Table


@dataclass
class Entries:
    """Keys with their weights. Results have a leading axis of draws, thresholds or groups.

    Draws and thresholds give the same entries different weights, along the first axis of `weight`.
    Groups each have their own entries, which `owners` assigns.
    """

    keys: Array
    weight: Array
    """Entries are the last axis."""
    owners: Array | None = None
    """Each entry's group."""
    groups: int = 0

    @classmethod
    def of(cls, counts: Counts, table: Table, weight: Array | None = None) -> Self:
        """Return the entries of one of the tables, by default weighed by its first column."""
        weight = table.values[:, 0] if weight is None else weight
        if not counts.keys:
            return cls(table.keys, weight)
        return cls(table.keys[:, 1:], weight, table.keys[:, 0], len(counts.keys[0]))

    def sum(self, factors: Array | None = None) -> Any:
        """Return the sum of the weights, each multiplied by its factor."""
        weight = self.weight if factors is None else self.weight * factors
        return weight.sum(-1) if self.owners is None else sum_by(self.owners, weight, self.groups)

    def mean(self, values: Array) -> Any:
        """Return the weighted mean of one value for each entry, leaving out NaN."""
        defined = values == values
        return ratio(self.sum(np.where(defined, values, 0)), self.sum(defined))

    def pick(self, by_label: Array, ids: Array) -> Array:
        """Return, for each entry, the value that its label has in its group."""
        return by_label[..., ids] if self.owners is None else by_label[self.owners, ids]

    def dense(self, size: int, otherwise: Any = 0) -> Array:
        """Return the weights indexed by the first key, which must be unique within a group."""
        owners = () if self.owners is None else (self.owners,)
        groups = () if self.owners is None else (self.groups,)
        out = np.full((*self.weight.shape[:-1], *groups, size), otherwise, self.weight.dtype)
        out[..., *owners, self.keys[:, 0]] = self.weight
        return out
