"""Folding old windows while sparing the first few, which alarms use as their reference."""

from __future__ import annotations

import numpy as np

from streameval.inputs.axis import Undo
from streameval.inputs.clocks import Clock
from streameval.inputs.values import Array
from streameval.state.counting.counts import Counts
from streameval.state.counting.slots import WindowKeys
from streameval.state.tallies.tally import ROWS

REFERENCE_WINDOWS = 30
_LEAST_KEEP_FOR_ALARMS = 7


def spared_windows(keep: int) -> int:
    """Return how many reference windows are spared when `keep` newer ones are kept."""
    return min(REFERENCE_WINDOWS, keep - 1) if keep >= _LEAST_KEEP_FOR_ALARMS else 0


class WindowKeysWithReference(WindowKeys):
    """Keeps the newest `keep` buckets apart, and also the first few from the number `start` on.

    The first buckets of merged shards are among each shard's own, so merging stays exact.
    """

    def __init__(self, clock: Clock, keep: int, start: int | None, undo: Undo) -> None:
        super().__init__(clock, keep, undo)
        self._start = start
        self._spared = spared_windows(keep)

    @property
    def overflows(self) -> bool:
        surely_spared = self._spared if self._start is None else 0
        return self.size > self._keep + 1 + surely_spared

    def folded(self, counts: Counts, depth: int) -> Counts:
        """Fold the buckets before the reference into one, and those after it into another.

        Inside Grouped, each group is folded on its own.
        """
        numbers = counts.keys[depth].values

        def cells_of(keys: Array) -> Array:
            groups = keys[:, 0] if depth else 0
            return groups * len(numbers) + keys[:, depth]

        cells = np.unique(cells_of(counts[ROWS.name].keys))
        groups, buckets = np.divmod(cells, len(numbers))
        first_bucket = 0 if self._start is None else numbers.searchsorted(self._start)

        # Each of these is a place in `cells`, within the same group.
        places = np.arange(len(cells))
        reference_start = cells.searchsorted(groups * len(numbers) + first_bucket)
        newest_old = groups.searchsorted(groups, "right") - 1 - self._keep
        is_early = places < reference_start
        is_reference = ~is_early & (places < reference_start + self._spared)
        is_kept = is_reference | (places > newest_old)
        targets = newest_old.copy()
        targets[is_early] = np.minimum(reference_start - 1, newest_old)[is_early]
        targets[is_kept] = places[is_kept]

        def new_buckets(keys: Array) -> Array:
            return buckets[targets[cells.searchsorted(cells_of(keys))]]

        folded = counts.rekeyed(depth, counts.keys[depth], new_buckets)
        return folded.pruned(labels_too=False)
