"""A stream's watermark: how far its own time has come, though some rows are dated wrongly."""

from __future__ import annotations

import time
from bisect import bisect
from dataclasses import dataclass, field

import numpy as np

from streameval.inputs.clocks import Clock, TimeClock
from streameval.inputs.times import DAY, SECOND
from streameval.inputs.values import Array

# A time is trusted once one row in `_ROWS_PER_WITNESS` has reached it, within these bounds.
_MIN_WITNESSES = 3
_MAX_WITNESSES = 1000
_ROWS_PER_WITNESS = 10_000

_ROWS_PER_FUTURE_WITNESS = 10
"""A time after the machine's tomorrow needs one row in this many, up to `_MAX_WITNESSES`."""
_MAX_AHEAD = 366 * DAY
"""A time further ahead of the machine's is never trusted, however many rows have it."""


@dataclass
class Watermark:
    """The latest time that a few rows have reached, or that lies within `leeway` of such a one.

    It depends on the set of times and not on their order, so a replay finds the same.
    """

    clock: Clock
    leeway: int
    rows: int = 0
    """How many rows have been added."""
    latest: list[int] = field(default_factory=list)
    """The latest instants among those rows, in order."""
    checks_the_date: bool = True
    """Whether times after the machine's own are doubted. For a saved state, they never are."""

    @classmethod
    def of_windows(cls, clock: Clock, numbers: Array, rows: Array) -> int | None:
        """Return the number of the window that holds the watermark, or None if there are none.

        `numbers` are those of the windows, in order, and `rows` says how many each has.
        """
        if not len(numbers):
            return None
        starts = clock.starts(numbers)
        leeway = int((clock.starts(numbers + 1) - starts).max())  # The longest window.
        if isinstance(clock, TimeClock):
            leeway = max(leeway, DAY)
        watermark = cls(clock, leeway, checks_the_date=False)
        watermark.add(starts.repeat(np.minimum(rows, _MAX_WITNESSES)))
        now = watermark.now
        return int(numbers[-1] if now is None else numbers[starts.searchsorted(now)])

    @property
    def _has_dates_to_check(self) -> bool:
        return self.checks_the_date and isinstance(self.clock, TimeClock)

    def add(self, instants: Array) -> None:
        """Take note of some rows' times."""
        if self._has_dates_to_check:
            instants = instants[instants < time.time() * SECOND + _MAX_AHEAD]
        self.rows += len(instants)
        latest = np.append(np.array(self.latest, np.int64), instants)
        if len(latest) > _MAX_WITNESSES:
            latest = np.partition(latest, -_MAX_WITNESSES)[-_MAX_WITNESSES:]
        self.latest = sorted(latest.tolist())

    @property
    def now(self) -> int | None:
        """The watermark, or None before the first row."""
        if not self.latest:
            return None
        latest = self.latest
        if self._has_dates_to_check:
            rows_by_tomorrow = bisect(latest, time.time() * SECOND + DAY)
            future_rows = len(latest) - rows_by_tomorrow
            if future_rows < min(self.rows // _ROWS_PER_FUTURE_WITNESS, _MAX_WITNESSES):
                latest = latest[:rows_by_tomorrow]
        witnesses = max(self.rows // _ROWS_PER_WITNESS, _MIN_WITNESSES)
        now, *later = latest[-witnesses:]
        for instant in later:
            if instant - now <= self.leeway:
                now = instant
        return now
