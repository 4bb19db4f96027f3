"""How far a stream's own time has come, though some of its rows are dated wrongly."""

from __future__ import annotations

import time
from bisect import bisect
from dataclasses import dataclass, field

import numpy as np

from streameval.inputs.clocks import Clock, Timed
from streameval.inputs.values import Array

DAY = 86_400_000_000

_FEWEST, _MOST, _ONE_IN = 3, 1000, 10_000


@dataclass
class Present:
    """The latest time that a few rows have reached, or that lies within `leeway` of such a one.

    It depends on the set of times and not on their order, so a replay finds the same.
    """

    clock: Clock
    leeway: int
    rows: int = 0
    latest: list[int] = field(default_factory=list)
    checks_the_date: bool = True
    """Whether times are doubted for lying after the machine's own. Reading a state never is."""

    @classmethod
    def of_windows(cls, clock: Clock, numbers: Array, rows: Array) -> int | None:
        """The number of the window that it falls in."""
        if not len(numbers):
            return None
        starts = clock.starts(numbers)
        longest = int((clock.starts(numbers + 1) - starts).max())
        present = cls(
            clock, max(longest, DAY if isinstance(clock, Timed) else 0), checks_the_date=False
        )
        present.add(starts.repeat(np.minimum(rows, _MOST)))
        now = present.now
        return int(numbers[-1] if now is None else numbers[starts.searchsorted(now)])

    @property
    def _has_dates_to_check(self) -> bool:
        return self.checks_the_date and isinstance(self.clock, Timed)

    def add(self, instants: Array) -> None:
        if self._has_dates_to_check:  # However many rows say so, it is not next year yet.
            instants = instants[instants < time.time() * 1e6 + 366 * DAY]
        self.rows += len(instants)
        every = np.append(np.array(self.latest, np.int64), instants)
        every = np.partition(every, -_MOST)[-_MOST:] if len(every) > _MOST else every
        self.latest = sorted(every.tolist())

    @property
    def now(self) -> int | None:
        if not self.latest:
            return None
        latest = self.latest
        if self._has_dates_to_check:  # It takes many rows to outvote the machine's clock.
            by_tomorrow = bisect(latest, time.time() * 1e6 + DAY)
            if len(latest) - by_tomorrow < min(self.rows // 10, _MOST):
                latest = latest[:by_tomorrow]
        now, *doubtful = latest[-max(self.rows // _ONE_IN, _FEWEST) :]
        for each in doubtful:
            now = each if each - now <= self.leeway else now
        return now
