"""Each label's sums over the pairs, which are all that accuracy and F1 need."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array
from streameval.state.tables.buffer import Buffer
from streameval.state.tables.table import Table


def margins_of(owners: Array | None, pairs: Array, weights: Array, shape: tuple[int, int]) -> Array:
    """As `kernels.labels.add_margins` has them, for `shape` owners and labels."""
    margins = np.zeros((5, *shape), weights.dtype)
    kernels.labels.add_margins(owners, pairs[:, 0], pairs[:, 1], weights, margins)
    return margins


class Margins:
    """Follows the buffers with cursors of its own, so a read costs only the rows since the last."""

    def __init__(self, pile: Iterable[Table], cursors: dict[Buffer, int], labels: int) -> None:
        tables = list(pile)
        self.is_weighted = any(table.values.dtype == np.float64 for table in tables)
        self.sums = np.zeros((5, 1, labels), np.float64 if self.is_weighted else np.int64)
        for table in tables:
            kernels.labels.add_margins(
                None, table.keys[:, 0], table.keys[:, 1], table.values.T, self.sums
            )
        self._cursors = cursors

    def follow(self, buffers: Iterable[Buffer], labels: int) -> bool:
        """False if it cannot: weighted rows have come to whole counts."""
        if labels > self.sums.shape[2]:
            self.sums = np.pad(self.sums, [(0, 0), (0, 0), (0, labels - self.sums.shape[2])])
        for buffer in buffers:
            start, stop = self._cursors.get(buffer, 0), buffer.end
            if start < stop:
                weights = (
                    buffer.arrays["weights"][None, start:stop] if buffer.form.weighted else None
                )
                if weights is not None and not self.is_weighted:
                    return False
                ids = buffer.ids
                kernels.labels.add_margins(
                    None, ids[1, start:stop], ids[2, start:stop], weights, self.sums
                )
                self._cursors[buffer] = stop
        return True
