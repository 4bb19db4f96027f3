"""Cutting time into numbered buckets: of steps, of a fixed length, or of calendar months."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from datetime import UTC, timedelta, timezone, tzinfo
from typing import Any

import numpy as np

from streameval.errors import InputError, brief
from streameval.inputs import times, zones
from streameval.inputs.values import Array, Values

_HOUR, _DAY = 3_600_000_000, 86_400_000_000
_DAYS = {"hour": "1h", "day": "1d", "week": "7d"}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_IN_MONTHS = re.compile(r"(?:([1-9][0-9]{0,2}) ?)?(month|quarter|year)s?")
_A_MONDAY = -3 * _DAY
_A_RECENT_TIME = np.array([1_735_689_600_000_000])


class Clock(ABC):
    """An instant is a step, or microseconds in UTC."""

    every: str | int
    """As it is saved."""
    size: int
    """Of a bucket, in the units of `length`."""
    limit: int
    """No bucket's number is further from 0."""

    @abstractmethod
    def instants(self, values: Values) -> Array: ...

    @abstractmethod
    def length(self, name: str, span: Any) -> int: ...

    @abstractmethod
    def numbers(self, instants: Array) -> Array:
        """Of the buckets that they fall in."""

    @abstractmethod
    def starts(self, numbers: Array) -> Array:
        """Each bucket's first instant."""

    @abstractmethod
    def shown(self, instant: int) -> Any: ...


class Steps(Clock):
    def __init__(self, every: Any) -> None:
        self.every = self.size = self.length("every", every)
        self.limit = 2**63 // self.size

    def instants(self, values: Values) -> Array:
        return times.steps(values)

    def length(self, name: str, span: Any) -> int:
        if isinstance(span, bool) or not isinstance(span, int | np.integer) or not 0 < span < 2**62:
            raise InputError(f"{name}={brief(span)} must be a whole number of at least 1")
        return int(span)

    def numbers(self, instants: Array) -> Array:
        return instants // self.size

    def starts(self, numbers: Array) -> Array:
        return numbers * self.size

    def shown(self, instant: int) -> int:
        return int(instant)


class Timed(Clock):
    def __init__(self, unit: str, zone: tzinfo) -> None:
        self.unit, self.zone = unit, zone

    def instants(self, values: Values) -> Array:
        return times.microseconds(values, self.unit, self.zone)

    def shown(self, instant: int) -> Any:
        """With a fixed offset, since in its zone a repeated hour would equal the first."""
        local = times.instant(instant).astimezone(self.zone)
        return local.astimezone(timezone(local.utcoffset() or timedelta()))


class Durations(Timed):
    """Long buckets follow the zone's clocks, so a day may have 23 or 25 hours.

    Those of up to an hour are of elapsed time, so an hour that is repeated makes two.
    """

    def __init__(self, every: Any, unit: str, zone: tzinfo) -> None:
        super().__init__(unit, zone)
        self.size = self.length("every", every)
        self.every = "week" if every == "week" else times.spelled(self.size)
        self.limit = 2 * times.PLAUSIBLE.stop // self.size
        self._origin, self._followed = _A_MONDAY if every == "week" else 0, zone
        if self.size <= _HOUR:
            ahead = int((zones.on_the_wall(_A_RECENT_TIME, zone) - _A_RECENT_TIME)[0])
            self._origin, self._followed = -ahead % self.size, UTC

    def length(self, name: str, span: Any) -> int:
        return times.duration(name, _DAYS.get(span, span) if isinstance(span, str) else span)

    def numbers(self, instants: Array) -> Array:
        shown = zones.on_the_wall(instants, self._followed)
        return (shown - self._origin if self._origin else shown) // self.size

    def starts(self, numbers: Array) -> Array:
        return zones.from_the_wall(numbers * self.size + self._origin, self._followed)


class Months(Timed):
    def __init__(self, every: str, unit: str, zone: tzinfo) -> None:
        super().__init__(unit, zone)
        self.size = self.length("every", every)
        names = {size: name for name, size in _MONTHS.items()}
        self.every = names.get(self.size, f"{self.size} months")
        self.limit = 12 * 600 // self.size + 1

    def length(self, name: str, span: Any) -> int:
        if not (parts := isinstance(span, str) and _IN_MONTHS.fullmatch(span)):
            raise InputError(f"{name}={brief(span)} must be whole months, such as '3 months'")
        return int(parts[1] or 1) * _MONTHS[parts[2]]

    def numbers(self, instants: Array) -> Array:
        if not len(days := zones.on_the_wall(instants, self.zone) // _DAY):
            return days
        # NumPy's calendar is slow, so it is asked once for each day and not for each row.
        first = days.min()
        months = np.arange(first, days.max() + 1).view("M8[D]").astype("M8[M]").view(np.int64)
        return (months // self.size)[days - first]

    def starts(self, numbers: Array) -> Array:
        shown = (numbers * self.size).view("M8[M]").astype("M8[us]").view(np.int64)
        return zones.from_the_wall(shown, self.zone)


def clock_for(every: Any, unit: str, zone_name: Any) -> Clock:
    zone = UTC if zone_name in (None, "UTC", UTC) else zones.zone_named(zone_name)
    if isinstance(every, int | np.integer) and not isinstance(every, np.timedelta64):
        if zone is not UTC:
            raise InputError(f"timezone= applies to times, and every={every} counts steps")
        return Steps(every)
    in_months = isinstance(every, str) and _IN_MONTHS.fullmatch(every)
    return (Months if in_months else Durations)(every, unit, zone)
