"""Watching whether some rows of a counted file turn up again in the files counted after it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from streameval.following.row_hashes import HashIndex
from streameval.following.row_prints import HashedRows
from streameval.inputs.values import Array

_TRACED_ROWS = 16
LEAST_TRACED_ROWS = 8
"""Fewer rows could all recur by chance."""
_DROPPED_BITS = np.uint64(16)
"""Shorter hashes keep the state small."""
_OFTEN = 2


@dataclass(eq=False)
class Trace:
    """A sample of the rows that occur only once in a file, and how often each has recurred."""

    identifiers: str
    """The columns of ids or times that were hashed along with those in use."""
    hashes: list[int]
    sightings: list[int]
    """For each hash, 0, 1, or 2 for any more."""

    @classmethod
    def of(cls, hashed: HashedRows) -> Trace:
        """Return the trace of a file that has just been read."""
        distinct, counts = np.unique(hashed.identified >> _DROPPED_BITS, return_counts=True)
        hashes = distinct[counts == 1][:_TRACED_ROWS].tolist()
        return cls(hashed.identifiers, hashes, [0] * len(hashes))

    def is_found_in(self, hashed: HashedRows) -> bool:
        """Return whether a file has all these rows, and they are enough to tell."""
        is_found = np.isin(np.array(self.hashes, np.uint64), hashed.identified >> _DROPPED_BITS)
        return len(self.hashes) >= LEAST_TRACED_ROWS and bool(is_found.all())

    @property
    def has_recurred_once(self) -> bool:
        """Whether each row was seen exactly once more, as it is after a compaction."""
        return set(self.sightings) == {1}

    @property
    def is_mostly_unseen(self) -> bool:
        """Whether most rows are in no later file that has the same identifiers."""
        return 2 * self.sightings.count(0) > len(self.sightings)


class Traces:
    """The traces of many files, which are updated together."""

    def __init__(self, traces: Iterable[Trace]) -> None:
        self._index = HashIndex[tuple[Trace, int]]()
        for trace in traces:
            self.add(trace)

    def add(self, trace: Trace) -> None:
        """Watch for the rows of one more file."""
        for place, value in enumerate(trace.hashes):
            if trace.sightings[place] < _OFTEN:
                self._index.add((trace, place), [value])

    def note(self, identified: Array) -> None:
        """Count the sightings among some newly counted rows."""
        distinct, counts = np.unique(identified >> _DROPPED_BITS, return_counts=True)
        for value, watchers in self._index.find(distinct):
            count = int(counts[distinct.searchsorted(np.uint64(value))])
            for trace, place in watchers:
                trace.sightings[place] = min(trace.sightings[place] + count, _OFTEN)
            watchers[:] = [
                (trace, place) for trace, place in watchers if trace.sightings[place] < _OFTEN
            ]
