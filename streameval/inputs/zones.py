"""Converting between UTC and a zone's local time, both as microseconds since 1970."""

from __future__ import annotations

from bisect import bisect_left
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Any

import numpy as np

from streameval.errors import InputError, brief
from streameval.inputs.values import Array, extremes

_MICROSECONDS_PER_SECOND = 10**6
_DAY_SECONDS = 86_400
_BLOCK_SECONDS = 1024 * _DAY_SECONDS
"""Time is searched for changes of offset in numbered blocks of this length, which are cached."""


def zone_named(name: Any) -> tzinfo:
    """Return the time zone of a name such as "Europe/Berlin", or of a ZoneInfo."""
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        return ZoneInfo(getattr(name, "key", name))
    except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):
        raise InputError(
            f"timezone={brief(name)} is not the name of a time zone, such as 'Europe/Berlin'"
        ) from None


def to_local(instants: Array, zone: tzinfo) -> Array:
    """Return what a zone's clocks show at some instants in UTC."""
    if zone is UTC or not len(instants):
        return instants
    changes, offsets = _changes_around(instants, zone)
    return instants + offsets[changes.searchsorted(instants, "right")]


def to_utc(local_times: Array, zone: tzinfo) -> Array:
    """Return the instants in UTC at which a zone's clocks show some times.

    As in Python, a time that is repeated or skipped takes the offset from before the change.
    """
    if zone is UTC or not len(local_times):
        return local_times
    changes, offsets = _changes_around(local_times, zone)
    local_changes = changes + np.maximum(offsets[:-1], offsets[1:])
    return local_times - offsets[local_changes.searchsorted(local_times, "right")]


def _changes_around(times: Array, zone: tzinfo) -> tuple[Array, Array]:
    """Return when a zone's offset changes near some times, and the offsets around the changes."""
    # The times may be local, and so up to a day from UTC.
    first, last = extremes(times)
    first_second = first // _MICROSECONDS_PER_SECOND - _DAY_SECONDS
    last_second = last // _MICROSECONDS_PER_SECOND + _DAY_SECONDS
    return _changes_in_blocks(first_second // _BLOCK_SECONDS, last_second // _BLOCK_SECONDS, zone)


@lru_cache(maxsize=64)
def _changes_in_blocks(first_block: int, last_block: int, zone: tzinfo) -> tuple[Array, Array]:
    """Return when the offset changes, and the offsets before, between and after the changes."""
    changes = []
    for block in range(first_block, last_block + 1):
        changes += _changes_in_block(block, zone)
    offsets = [_offset_at(second, zone) for second in (first_block * _BLOCK_SECONDS, *changes)]
    return (
        np.array(changes, np.int64) * _MICROSECONDS_PER_SECOND,
        np.array(offsets, np.int64) * _MICROSECONDS_PER_SECOND,
    )


@lru_cache(maxsize=1024)
def _changes_in_block(block: int, zone: tzinfo) -> list[int]:
    """Return the seconds at which the offset changes. Python's zones do not list them."""
    start = block * _BLOCK_SECONDS
    midnights = range(start, start + _BLOCK_SECONDS + 1, _DAY_SECONDS)
    offsets = np.array([_offset_at(midnight, zone) for midnight in midnights])
    return [_change_after(midnights[day], zone) for day in np.flatnonzero(np.diff(offsets))]


def _change_after(midnight: int, zone: tzinfo) -> int:
    """Return the first second of a day that has another offset than the day's start."""
    before = _offset_at(midnight, zone)
    seconds = range(midnight, midnight + _DAY_SECONDS)
    return midnight + bisect_left(
        seconds, True, key=lambda second: _offset_at(second, zone) != before
    )


def _offset_at(second: int, zone: tzinfo) -> int:
    """Return how many seconds a zone is ahead of UTC, at a second since 1970."""
    instant = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=second)
    return int((instant.astimezone(zone).utcoffset() or timedelta()).total_seconds())
