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

_OF_WINDOWS = "predictions", "labelled", "corrected", "assumed", "unlabelled"
_OF_ALL = (
    "labels_without_prediction",
    "repeated_labels",
    "repeated_predictions",
    "overdue_predictions",
)


@dataclass
class Labelling:
    counts: Counter[tuple[int | None, str]] = field(default_factory=Counter)
    """By a window's first instant, or None if there is no window, and by what is counted."""

    @classmethod
    def from_saved(cls, saved: Any) -> Labelling:
        return cls(Counter({(at and int(at), str(name)): int(n) for at, name, n in saved}))

    @classmethod
    def sum(cls, parts: Iterable[Labelling | None]) -> Labelling | None:
        given = [each.counts for each in parts if each is not None]
        return cls(sum(given, Counter())) if given else None

    def __sub__(self, other: Labelling) -> Labelling:
        """Its counts may be negative, until it is added to those that they are taken from."""
        (counts := self.counts.copy()).subtract(other.counts)
        return Labelling(counts)

    def saved(self) -> list[list[Any]]:
        return sorted(([*key, n] for key, n in self.counts.items() if n), key=str)

    def total(self, name: str) -> int:
        return sum(n for (_, each), n in self.counts.items() if each == name)

    def in_windows_of(self, clock: Clock, keep: int) -> Labelling:
        """Those too old to be kept are joined, unless they still wait."""
        own = np.array(sorted({at for at, _ in self.counts if at is not None}), np.int64)
        starts = clock.starts(clock.numbers(own)) if len(own) else own
        new = dict(zip(own.tolist(), starts.tolist(), strict=True))
        moved = self._rekeyed(new)
        counted = [at for at, c in moved.windows().items() if c["labelled"] + c["assumed"]]
        oldest = counted[-keep] if len(counted) > keep else min(new.values(), default=0)
        waiting = set(moved.waiting())
        return moved._rekeyed({at: at for at in new.values() if at >= oldest or at in waiting})

    def overall(self) -> dict[str, Any]:
        counts = Counter({name: self.total(name) for name in _OF_WINDOWS})
        return _entry(counts) | {name: self.total(name) for name in _OF_ALL}

    def windows(self) -> dict[int, dict[str, Any]]:
        found = defaultdict[int, Counter[str]](Counter)
        for (at, name), n in self.counts.items():
            if at is not None:
                found[at][name] = n
        return {at: _entry(found[at]) for at in sorted(found)}

    def waiting(self) -> Array:
        """The first instants of the windows in which some prediction still waits."""
        return np.array([at for at, each in self.windows().items() if each["waiting"]], np.int64)

    def by_window(self) -> dict[int | None, Labelling]:
        """Return each window's own record, by its first instant."""
        parts = defaultdict[int | None, Labelling](Labelling)
        for (start, name), n in self.counts.items():
            parts[start].counts[start, name] = n
        return dict(parts)

    def _rekeyed(self, starts: Mapping[Any, int]) -> Labelling:
        counts = Counter[tuple[int | None, str]]()
        for (at, name), n in self.counts.items():
            counts[starts.get(at), name] += n
        return Labelling(counts)


def _entry(counts: Counter[str]) -> dict[str, Any]:
    predictions, labelled = counts["predictions"], counts["labelled"]
    return {name: counts[name] for name in _OF_WINDOWS} | {
        "waiting": predictions - labelled - counts["assumed"] - counts["unlabelled"],
        "share_labelled": labelled / predictions if predictions else nan,
    }
