"""Times and durations, as whole microseconds in UTC."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, timedelta, tzinfo
from math import floor
from typing import Any

import numpy as np

from streameval.errors import InputError, MissingError, NoValueError, brief
from streameval.inputs import time_text, zones
from streameval.inputs.distinct import converted, distinct
from streameval.inputs.values import (
    Array,
    Instants,
    Values,
    as_integers,
    is_missing,
    is_numeric,
    python_scalar,
    refuse,
)

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
PLAUSIBLE = range(-9 * 10**15, 9 * 10**15)
"""About the years 1685 to 2255."""

_MICROSECOND = timedelta(microseconds=1)
_SPANS = {"d": 86_400_000_000, "h": 3_600_000_000, "m": 60_000_000, "s": 1_000_000, "ms": 1000}


def duration(name: str, value: Any) -> int:
    """From "90s", "5m", "1h", "7d", "2w" or a timedelta."""
    value = value.astype("m8[us]").item() if isinstance(value, np.timedelta64) else value
    span = value // _MICROSECOND if isinstance(value, timedelta) else 0
    if isinstance(value, str) and (
        parts := re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?) ?(ms|s|m|min|h|d|w)", value)
    ):
        size = {**_SPANS, "min": _SPANS["m"], "w": 7 * _SPANS["d"]}[parts[2]]
        span = round(float(parts[1]) * size)
    if not 0 < span < PLAUSIBLE.stop or span % 1000:
        raise InputError(
            f"{name}={brief(value)} is not a duration in whole milliseconds, such as '30s', '5m', "
            f"'1h' or '7d', nor 'day', 'week' or 'month'"
        )
    return int(span)


def spelled(span: int) -> str:
    return next(f"{span // size}{name}" for name, size in _SPANS.items() if span % size == 0)


def instant(microseconds: int) -> datetime:
    return EPOCH + microseconds * _MICROSECOND


def microseconds(values: Values, unit: str, zone: tzinfo = UTC) -> Array:
    """`unit` is that of numbers, and `zone` that of times that name none."""
    if isinstance(values, list) and (kinds := set(map(type, values))) in ({int}, {float}):
        numbers = as_integers(values) if int in kinds else np.array(values)
        values = values if numbers is None else numbers
    if is_numeric(values) and values.dtype != bool:
        seconds = abs(values * np.float64(NANOSECONDS[unit] / 1e9))
        if np.count_nonzero(seconds < PLAUSIBLE.stop / 1e6) < len(values):
            refuse("time", values, np.isnan(seconds), "is a missing time", MissingError)
            refuse("time", values, seconds >= PLAUSIBLE.stop / 1e6, _implausible(unit))
        if values.dtype.kind == "f":
            return np.floor(values * np.float64(NANOSECONDS[unit] / 1000)).astype(np.int64)
        whole = values.astype(np.int64, copy=False)
        return whole // 1000 if unit == "ns" else whole * (NANOSECONDS[unit] // 1000)
    if isinstance(values, np.ndarray) and values.dtype.kind == "M":
        refuse("time", values, np.isnat(values), "is a missing time", MissingError)
        times = _plausible(np.asarray(values, "M8[us]").view(np.int64))
        return times if isinstance(values, Instants) else zones.from_the_wall(times, zone)
    rows = converted(
        "time", distinct("time", values), lambda each: microseconds_of(each, unit, zone)
    )
    return _plausible(rows.spread(rows.values))


def _plausible(times: Array) -> Array:
    if len(times) and max(-times.min(), times.max()) >= PLAUSIBLE.stop:
        wrong = abs(times) >= PLAUSIBLE.stop
        refuse("time", times.view("M8[us]"), wrong, "is not a plausible time")
    return times


def steps(values: Values) -> Array:
    whole = as_integers(values)
    if whole is not None and not np.count_nonzero(whole + 2**62 <= 0):  # Too large a one wraps.
        return whole
    rows = converted("time", distinct("time", values), _step_of)
    return rows.spread(rows.values)


def _step_of(value: Any) -> int:
    if is_missing(value):
        raise NoValueError("the step is missing")
    value = python_scalar(value)
    if not isinstance(value, int | float) or not -(2**62) < value < 2**62 or value % 1:
        raise ValueError(
            f"{brief(value)} is not a step; for times, give every= a duration such as '5m'"
        )
    return int(value)


def microseconds_of(value: Any, unit: str, zone: tzinfo) -> int:
    if isinstance(value, ValueError):
        raise value
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item()
    if is_missing(value):
        raise NoValueError("the time is missing")
    if isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool):
        number: Any = int(value) if isinstance(value, np.integer) else value
        if (
            not abs(number) < 2**80
            or (whole := floor(number * NANOSECONDS[unit] // 1000)) not in PLAUSIBLE
        ):
            raise ValueError(f"{brief(value)} {_implausible(unit)}")
        return int(whole)
    if not isinstance(value, datetime):
        value = time_text.parsed(value.isoformat() if isinstance(value, date) else str(value))
    if value.tzinfo is None:
        value = datetime.combine(value.date(), value.time(), zone)
    return int((value - EPOCH) // _MICROSECOND)


def _implausible(unit: str) -> str:
    return f'is not a plausible time with unit="{unit}"; the units are {", ".join(NANOSECONDS)}'
