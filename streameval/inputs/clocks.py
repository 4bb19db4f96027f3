"""Cutting time into numbered buckets: of steps, of a fixed length, or of calendar months."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from datetime import UTC, timedelta, timezone, tzinfo
from typing import Any

import numpy as np

from streameval.errors import InputError, brief
from streameval.inputs import times, zones
from streameval.inputs.times import DAY, HOUR
from streameval.inputs.values import Array, Values

_NAMED_DURATIONS = {"hour": "1h", "day": "1d", "week": "7d"}
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_IN_MONTHS = re.compile(r"(?:(?P<count>[1-9][0-9]{0,2}) ?)?(?P<unit>month|quarter|year)s?")
_MAX_MONTHS = 12 * 600
"""No plausible time is this far from 1970."""
_A_MONDAY = -3 * DAY
"""Weeks start on Mondays, and 1970 started on a Thursday."""
_START_OF_2025 = np.array([1_735_689_600_000_000])
"""Short buckets are lined up with the offset that a zone had then."""


class Clock(ABC):
    """Cuts time into numbered buckets. An instant is a step, or microseconds in UTC."""

    every: str | int
    """The length of a bucket, in the form in which it is saved."""
    size: int
    """The length of a bucket, in steps, microseconds or months."""
    limit: int
    """No bucket's number is further from 0."""

    @abstractmethod
    def instants(self, values: Values) -> Array:
        """Return each row's instant, or raise for the rows that have none."""

    @abstractmethod
    def length(self, name: str, span: Any) -> int:
        """Return the length of time that the option `name` gives, in the units of `size`."""

    @abstractmethod
    def numbers(self, instants: Array) -> Array:
        """Return the number of the bucket that each instant falls in."""

    @abstractmethod
    def starts(self, numbers: Array) -> Array:
        """Return each bucket's first instant."""

    @abstractmethod
    def shown(self, instant: int) -> Any:
        """Return an instant as users see it: a step, or a datetime."""


class StepClock(Clock):
    """Buckets of a fixed number of steps."""

    def __init__(self, every: Any) -> None:
        self.size = self.length("every", every)
        self.every = self.size
        self.limit = 2**63 // self.size

    def instants(self, values: Values) -> Array:
        return times.steps(values)

    def length(self, name: str, span: Any) -> int:
        is_whole = isinstance(span, int | np.integer) and not isinstance(span, bool)
        if not (is_whole and 0 < span < times.MAX_STEP):
            raise InputError(f"{name}={brief(span)} must be a whole number of at least 1")
        return int(span)

    def numbers(self, instants: Array) -> Array:
        return instants // self.size

    def starts(self, numbers: Array) -> Array:
        return numbers * self.size

    def shown(self, instant: int) -> int:
        return int(instant)


class TimeClock(Clock):
    """A clock of dates and times. `unit` is that of numbers, and `zone` that of local times."""

    def __init__(self, unit: str, zone: tzinfo) -> None:
        self.unit = unit
        self.zone = zone

    def instants(self, values: Values) -> Array:
        return times.microseconds(values, self.unit, self.zone)

    def shown(self, instant: int) -> Any:
        local = times.to_datetime(instant).astimezone(self.zone)
        # The offset is fixed, since within its zone a repeated hour would equal the first.
        return local.astimezone(timezone(local.utcoffset() or timedelta()))


class DurationClock(TimeClock):
    """Buckets of a fixed duration. Long ones follow local time, so a day may have 23 or 25 hours.

    Those of up to an hour are of elapsed time, so an hour that is repeated makes two.
    """

    def __init__(self, every: Any, unit: str, zone: tzinfo) -> None:
        super().__init__(unit, zone)
        self.size = self.length("every", every)
        self.every = "week" if every == "week" else times.duration_text(self.size)
        self.limit = 2 * times.PLAUSIBLE.stop // self.size
        # Bucket 0 starts at the origin, by the clocks of the buckets' zone.
        if self.size <= HOUR:
            offset = int((zones.to_local(_START_OF_2025, zone) - _START_OF_2025)[0])
            self._origin = -offset % self.size
            self._bucket_zone: tzinfo = UTC
        else:
            self._origin = _A_MONDAY if every == "week" else 0
            self._bucket_zone = zone

    def length(self, name: str, span: Any) -> int:
        if isinstance(span, str):
            span = _NAMED_DURATIONS.get(span, span)
        return times.duration(name, span)

    def numbers(self, instants: Array) -> Array:
        local_times = zones.to_local(instants, self._bucket_zone)
        if self._origin:
            local_times = local_times - self._origin
        return local_times // self.size

    def starts(self, numbers: Array) -> Array:
        return zones.to_utc(numbers * self.size + self._origin, self._bucket_zone)


class MonthClock(TimeClock):
    """Buckets of a fixed number of calendar months, in local time."""

    def __init__(self, every: str, unit: str, zone: tzinfo) -> None:
        super().__init__(unit, zone)
        self.size = self.length("every", every)
        names = {months: name for name, months in _MONTHS_IN.items()}
        self.every = names.get(self.size, f"{self.size} months")
        self.limit = _MAX_MONTHS // self.size + 1

    def length(self, name: str, span: Any) -> int:
        parts = _IN_MONTHS.fullmatch(span) if isinstance(span, str) else None
        if parts is None:
            raise InputError(f"{name}={brief(span)} must be whole months, such as '3 months'")
        return int(parts["count"] or 1) * _MONTHS_IN[parts["unit"]]

    def numbers(self, instants: Array) -> Array:
        days = zones.to_local(instants, self.zone) // DAY
        if not len(days):
            return days
        # NumPy's calendar is slow, so it is asked once for each day and not for each row.
        first_day = days.min()
        dates = np.arange(first_day, days.max() + 1).view("M8[D]")
        months = dates.astype("M8[M]").view(np.int64)
        return (months // self.size)[days - first_day]

    def starts(self, numbers: Array) -> Array:
        local_times = (numbers * self.size).view("M8[M]").astype("M8[us]").view(np.int64)
        return zones.to_utc(local_times, self.zone)


def clock_for(every: Any, unit: str, zone_name: Any) -> Clock:
    """Return the clock for the options `every`, `unit` and `timezone` of `Windowed`."""
    zone = UTC if zone_name in (None, "UTC", UTC) else zones.zone_named(zone_name)
    if isinstance(every, int | np.integer) and not isinstance(every, np.timedelta64):
        if zone is not UTC:
            raise InputError(f"timezone= applies to times, and every={every} counts steps")
        return StepClock(every)
    if isinstance(every, str) and _IN_MONTHS.fullmatch(every):
        return MonthClock(every, unit, zone)
    return DurationClock(every, unit, zone)
