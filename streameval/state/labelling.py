"""How many of the predictions have their labels, in all and in each window."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import nan
from typing import Any

import numpy as np

from streameval.inputs.clocks import Clock
from streameval.inputs.values import Array

_WINDOW_COUNTS = "predictions", "labelled", "corrected", "assumed", "unlabelled"
_OVERALL_COUNTS = (
    "labels_without_prediction",
    "repeated_labels",
    "repeated_predictions",
    "overdue_predictions",
)

_SURPRISING_ABSENCE = 10
"""If so many labels are expected, the chance of none is under 1 in 20,000."""


@dataclass
class Labelling:
    """Counts of what became of predictions whose labels come later."""

    counts: Counter[tuple[int | None, str]] = field(default_factory=Counter)
    """The keys are a window's first instant, or None for no window, and what is counted."""

    @classmethod
    def from_saved(cls, saved: Any) -> Labelling:
        """Return the record that `saved` gave as lists."""
        counts = {(start and int(start), str(name)): int(count) for start, name, count in saved}
        return cls(Counter(counts))

    @classmethod
    def sum(cls, parts: Iterable[Labelling | None]) -> Labelling | None:
        """Return the sum of the records that are not None, or None if there are none."""
        given = [part.counts for part in parts if part is not None]
        return cls(sum(given, Counter())) if given else None

    def __sub__(self, other: Labelling) -> Labelling:
        """Return the change since `other`, whose counts may be negative."""
        counts = self.counts.copy()
        counts.subtract(other.counts)
        return Labelling(counts)

    def saved(self) -> list[list[Any]]:
        """Return the counts as lists for JSON, in a fixed order."""
        return sorted(([*key, count] for key, count in self.counts.items() if count), key=str)

    def total(self, name: str) -> int:
        """Return one count, summed over the windows."""
        return sum(count for (_, counted), count in self.counts.items() if counted == name)

    def in_windows_of(self, clock: Clock, keep: int) -> Labelling:
        """Return the counts in the windows of another clock.

        Windows before the newest `keep` that have labels are joined under None, unless some of
        their predictions still wait.
        """
        old_starts = np.array(
            sorted({start for start, _ in self.counts if start is not None}), np.int64
        )
        new_starts = clock.starts(clock.numbers(old_starts)) if len(old_starts) else old_starts
        starts = new_starts.tolist()
        moved = self._rekeyed(dict(zip(old_starts.tolist(), starts, strict=True)))
        with_labels = [
            start
            for start, entry in moved.windows().items()
            if entry["labelled"] + entry["assumed"]
        ]
        oldest = with_labels[-keep] if len(with_labels) > keep else min(starts, default=0)
        waiting = set(moved.waiting())
        return moved._rekeyed(
            {start: start for start in starts if start >= oldest or start in waiting}
        )

    def overall(self) -> dict[str, Any]:
        """Return the totals as a report shows them."""
        counts = Counter({name: self.total(name) for name in _WINDOW_COUNTS})
        return _entry(counts) | {name: self.total(name) for name in _OVERALL_COUNTS}

    def windows(self) -> dict[int, dict[str, Any]]:
        """Return each window's counts as a report shows them, by its first instant, in order."""
        by_start = defaultdict[int, Counter[str]](Counter)
        for (start, name), count in self.counts.items():
            if start is not None:
                by_start[start][name] = count
        return {start: _entry(by_start[start]) for start in sorted(by_start)}

    def waiting(self) -> Array:
        """Return the first instants of the windows in which some prediction still waits."""
        return np.array(
            [start for start, entry in self.windows().items() if entry["waiting"]], np.int64
        )

    def predictions_since_labels_stopped(self) -> int:
        """Return the predictions of the newest closed windows, if none of them got a label.

        It is 0 unless the share that was labelled before makes that too unlikely to be chance.
        """
        closed = [entry for entry in self.windows().values() if not entry["waiting"]]
        predictions = 0
        while closed and not closed[-1]["labelled"] + closed[-1]["assumed"]:
            predictions += closed.pop()["predictions"]
        earlier = sum(entry["predictions"] for entry in closed)
        labelled = sum(entry["labelled"] for entry in closed)
        expected_labels = predictions * labelled / earlier if earlier else 0
        return predictions if expected_labels >= _SURPRISING_ABSENCE else 0

    def by_window(self) -> dict[int | None, Labelling]:
        """Return each window's own record, by its first instant."""
        parts = defaultdict[int | None, Labelling](Labelling)
        for (start, name), count in self.counts.items():
            parts[start].counts[start, name] = count
        return dict(parts)

    def _rekeyed(self, starts: Mapping[Any, int]) -> Labelling:
        """Return the counts under new first instants, or under None where `starts` has none."""
        counts = Counter[tuple[int | None, str]]()
        for (start, name), count in self.counts.items():
            counts[starts.get(start), name] += count
        return Labelling(counts)


def _entry(counts: Counter[str]) -> dict[str, Any]:
    """Return one window's counts, with how many predictions wait and the share labelled."""
    predictions = counts["predictions"]
    labelled = counts["labelled"]
    return {name: counts[name] for name in _WINDOW_COUNTS} | {
        "waiting": predictions - labelled - counts["assumed"] - counts["unlabelled"],
        "share_labelled": labelled / predictions if predictions else nan,
    }
