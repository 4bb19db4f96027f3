"""Times and durations, as whole microseconds in UTC."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import partial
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
    extremes,
    is_missing,
    is_numeric,
    python_scalar,
    refuse,
)

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
"""The length of each unit that a numeric time may have."""
PLAUSIBLE = range(-9 * 10**15, 9 * 10**15)
"""The microseconds of about the years 1685 to 2255."""

MILLISECOND = 1000
SECOND = 1000 * MILLISECOND
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

MAX_STEP = 2**62
"""Steps lie strictly between this and its negative, so that sums of two fit 64 bits."""

_ONE_MICROSECOND = timedelta(microseconds=1)
_PLAUSIBLE_SECONDS = PLAUSIBLE.stop / SECOND
_MAX_NUMBER = 2**80
"""A larger number is no time in any unit, and arithmetic on it might overflow a float."""
_SAVED_UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": MILLISECOND}
"""The units in which a duration is written, from the largest."""
_DURATION_UNITS = {**_SAVED_UNITS, "min": MINUTE, "w": 7 * DAY}
_DURATION = re.compile(r"(?P<number>[0-9]{1,12}(?:\.[0-9]+)?) ?(?P<unit>ms|s|m|min|h|d|w)")


def duration(name: str, value: Any) -> int:
    """Return the microseconds in a timedelta, or in text such as "90s", "5m", "1h" or "2w"."""
    if isinstance(value, np.timedelta64):
        value = value.astype("m8[us]").item()
    span = 0
    if isinstance(value, timedelta):
        span = value // _ONE_MICROSECOND
    elif isinstance(value, str):
        parts = _DURATION.fullmatch(value)
        if parts:
            span = round(float(parts["number"]) * _DURATION_UNITS[parts["unit"]])
    if not 0 < span < PLAUSIBLE.stop or span % MILLISECOND:
        raise InputError(
            f"{name}={brief(value)} is not a duration in whole milliseconds, such as '30s', '5m', "
            f"'1h' or '7d', nor 'day', 'week' or 'month'"
        )
    return int(span)


def duration_text(span: int) -> str:
    """Return a duration in microseconds as text, in the largest unit that divides it."""
    return next(f"{span // size}{unit}" for unit, size in _SAVED_UNITS.items() if span % size == 0)


def to_datetime(microseconds: int) -> datetime:
    """Return an instant as a datetime in UTC."""
    return EPOCH + microseconds * _ONE_MICROSECOND


def microseconds(values: Values, unit: str, zone: tzinfo = UTC) -> Array:
    """Return each row's time in microseconds, or raise for the rows that have none.

    `unit` is that of numbers, and `zone` that of times which name none.
    """
    if isinstance(values, list):
        row_types = set(map(type, values))
        if row_types == {float}:
            values = np.array(values)
        elif row_types == {int}:
            integers = as_integers(values)
            values = values if integers is None else integers

    if is_numeric(values) and values.dtype != bool:
        nanoseconds = NANOSECONDS[unit]
        seconds_per_unit = nanoseconds / 1e9
        least, greatest = extremes(values) if len(values) else (0, 0)
        if not max(-least, greatest) * seconds_per_unit < _PLAUSIBLE_SECONDS:  # Or one is NaN.
            seconds = abs(values * np.float64(seconds_per_unit))
            refuse("time", values, np.isnan(seconds), "is a missing time", MissingError)
            refuse("time", values, seconds >= _PLAUSIBLE_SECONDS, _implausible(unit))
        if values.dtype.kind == "f":
            return np.floor(values * np.float64(nanoseconds / NANOSECONDS["us"])).astype(np.int64)
        integers = values.astype(np.int64, copy=False)
        if unit == "ns":
            return integers // NANOSECONDS["us"]
        return integers * (nanoseconds // NANOSECONDS["us"])

    if isinstance(values, np.ndarray) and values.dtype.kind == "M":
        refuse("time", values, np.isnat(values), "is a missing time", MissingError)
        times = np.asarray(values, "M8[us]").view(np.int64)
        _check_plausible(times)
        return times if isinstance(values, Instants) else zones.to_utc(times, zone)

    convert = partial(microseconds_of, unit=unit, zone=zone)
    rows = converted("time", distinct("time", values), convert)
    times = rows.spread(rows.values)
    _check_plausible(times)
    return times


def _check_plausible(times: Array) -> None:
    if len(times) and max(map(abs, extremes(times))) >= PLAUSIBLE.stop:
        is_implausible = abs(times) >= PLAUSIBLE.stop
        refuse("time", times.view("M8[us]"), is_implausible, "is not a plausible time")


def steps(values: Values) -> Array:
    """Return each row's step as int64, or raise for the rows that have none."""
    integers = as_integers(values)
    # One comparison checks both ends, since too large a step wraps round to a negative sum.
    if integers is not None and not np.count_nonzero(integers + MAX_STEP <= 0):
        return integers
    rows = converted("time", distinct("time", values), _step_of)
    return rows.spread(rows.values)


def _step_of(value: Any) -> int:
    if is_missing(value):
        raise NoValueError("the step is missing")
    value = python_scalar(value)
    if not isinstance(value, int | float) or not -MAX_STEP < value < MAX_STEP or value % 1:
        raise ValueError(
            f"{brief(value)} is not a step number; for times, give every= a duration such as '5m'"
        )
    return int(value)


def microseconds_of(value: Any, unit: str, zone: tzinfo) -> int:
    """Return one number, date, time or text in microseconds, or raise a ValueError."""
    if isinstance(value, ValueError):  # A file's cell that could not be read.
        raise value
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item()
    if is_missing(value):
        raise NoValueError("the time is missing")
    if isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool):
        number: Any = int(value) if isinstance(value, np.integer) else value
        if abs(number) < _MAX_NUMBER:
            instant = floor(number * NANOSECONDS[unit] // NANOSECONDS["us"])
            if instant in PLAUSIBLE:
                return int(instant)
        raise ValueError(f"{brief(value)} {_implausible(unit)}")
    if not isinstance(value, datetime):
        value = time_text.parsed(value.isoformat() if isinstance(value, date) else str(value))
    if value.tzinfo is None:
        value = datetime.combine(value.date(), value.time(), zone)
    return int((value - EPOCH) // _ONE_MICROSECOND)


def _implausible(unit: str) -> str:
    return f'is not a plausible time with unit="{unit}"; the units are {", ".join(NANOSECONDS)}'
