"""Between instants and what a zone's clocks show, both as microseconds since 1970."""

from __future__ import annotations

from bisect import bisect_left
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Any

import numpy as np

from streameval.errors import InputError, brief
from streameval.inputs.values import Array

_DAY = 86_400
_ERA = 1024 * _DAY
"""The seconds that are searched for changes of offset at a time."""


def zone_named(name: Any) -> tzinfo:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        return ZoneInfo(getattr(name, "key", name))
    except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):
        raise InputError(
            f"timezone={brief(name)} is not the name of a time zone, such as 'Europe/Berlin'"
        ) from None


def on_the_wall(instants: Array, zone: tzinfo) -> Array:
    if zone is UTC or not len(instants):
        return instants
    changes, offsets = _changes_around(instants, zone)
    return instants + offsets[changes.searchsorted(instants, "right")]


def from_the_wall(shown: Array, zone: tzinfo) -> Array:
    """As in Python, a time that is repeated or skipped takes the offset before the change."""
    if zone is UTC or not len(shown):
        return shown
    changes, offsets = _changes_around(shown, zone)
    changes = changes + np.maximum(offsets[:-1], offsets[1:])
    return shown - offsets[changes.searchsorted(shown, "right")]


def _changes_around(times: Array, zone: tzinfo) -> tuple[Array, Array]:
    """When the offset changes, and the offsets before, between and after."""
    first, last = int(times.min()) // 10**6 - _DAY, int(times.max()) // 10**6 + _DAY
    return _changes_between(first // _ERA, last // _ERA, zone)


@lru_cache(maxsize=64)
def _changes_between(first: int, last: int, zone: tzinfo) -> tuple[Array, Array]:
    changes = [each for era in range(first, last + 1) for each in _changes_in(era, zone)]
    offsets = [_offset(second, zone) for second in (first * _ERA, *changes)]
    return np.array(changes, np.int64) * 10**6, np.array(offsets, np.int64) * 10**6


@lru_cache(maxsize=1024)
def _changes_in(era: int, zone: tzinfo) -> list[int]:
    def change_after(day: int) -> int:
        before = _offset(day, zone)
        return day + bisect_left(
            range(day, day + _DAY), True, key=lambda s: _offset(s, zone) != before
        )

    days = range(era * _ERA, (era + 1) * _ERA + 1, _DAY)
    offsets = np.array([_offset(day, zone) for day in days])
    return [change_after(days[at]) for at in np.flatnonzero(np.diff(offsets))]


def _offset(second: int, zone: tzinfo) -> int:
    instant = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=second)
    return int((instant.astimezone(zone).utcoffset() or timedelta()).total_seconds())
