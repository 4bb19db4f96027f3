"""Each label's sums over the pairs, which are all that accuracy and F1 need."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array
from streameval.state.tables.buffer import PREDICTED, TRUE, Buffer
from streameval.state.tables.table import Table

_KINDS_OF_SUM = 5
"""True positives, false positives, false negatives, misses, and whether the label occurs."""


def margins_of(owners: Array | None, pairs: Array, weights: Array, shape: tuple[int, int]) -> Array:
    """Return the margins of some pairs of labels, by kind of sum, owner and label.

    An owner is a group or another part of the rows. `shape` is the number of owners and of labels.
    """
    margins = np.zeros((_KINDS_OF_SUM, *shape), weights.dtype)
    kernels.labels.add_margins(owners, pairs[:, 0], pairs[:, 1], weights, margins)
    return margins


class Margins:
    """A ledger's running margins.

    They follow the buffers with cursors of their own, so a read costs only the rows since the last.
    """

    def __init__(self, pile: Iterable[Table], cursors: dict[Buffer, int], labels: int) -> None:
        tables = list(pile)
        self.is_weighted = any(table.values.dtype == np.float64 for table in tables)
        dtype = np.float64 if self.is_weighted else np.int64
        self.sums = np.zeros((_KINDS_OF_SUM, 1, labels), dtype)
        for table in tables:
            kernels.labels.add_margins(
                None, table.keys[:, 0], table.keys[:, 1], table.values.T, self.sums
            )
        self._cursors = cursors

    def follow(self, buffers: Iterable[Buffer], labels: int) -> bool:
        """Add the buffers' new rows. Return False if they are weighted, and these sums are not."""
        new_labels = labels - self.sums.shape[2]
        if new_labels > 0:
            self.sums = np.pad(self.sums, [(0, 0), (0, 0), (0, new_labels)])
        for buffer in buffers:
            start = self._cursors.get(buffer, 0)
            stop = buffer.end
            if start >= stop:
                continue
            weights = None
            if buffer.form.weighted:
                if not self.is_weighted:
                    return False
                weights = buffer.arrays["weights"][None, start:stop]
            true = buffer.ids[TRUE, start:stop]
            predicted = buffer.ids[PREDICTED, start:stop]
            kernels.labels.add_margins(None, true, predicted, weights, self.sums)
            self._cursors[buffer] = stop
        return True
