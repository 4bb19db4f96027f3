"""Times as people write them. A spelling that could mean two times is refused."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo

from streameval.errors import InputError, brief
from streameval.inputs.zones import zone_named

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelled: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelled in (name, name[:3], name[:4], str(number), f"{number:02}")
}
"""Each month's number by its name, its first three or four letters, and its digits."""
_DATES = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
    r"(?P<day>\d\d?)(st|nd|rd|th|\.)?[-/ ](?P<month>[a-z]{3,9})[.,]?[-/ ](?P<year>\d{4})",
    r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?)(st|nd|rd|th)?,? (?P<year>\d{4})",
)
_WEEKDAY = r"((mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_CLOCK = (
    r"(([t_:]|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(:(?P<second>\d\d)([.,](?P<fraction>\d+))?)?"
    r" ?(?P<am_pm>[ap]m\b)?)?"
)
_ZONE = r" ?(?P<offset>z|(utc|gmt)?[-+]\d\d?(:?\d\d)?)? ?[\[(]?(?P<zone>[a-z][-+\w/]+)?[\])]?"
_SPELLINGS = [re.compile(_WEEKDAY + date + _CLOCK + _ZONE, re.I | re.ASCII) for date in _DATES]
_DAY_OR_MONTH_FIRST = re.compile(r"[0-9]{1,2}([-/])[0-9]{1,2}\1[0-9]{2}")

_FRACTION_DIGITS = 6

# Others, such as CST, IST and BST, are used in several parts of the world.
_HOURS_AHEAD = {
    "UTC": 0,
    "UT": 0,
    "GMT": 0,
    "WET": 0,
    "WEST": 1,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "JST": 9,
    "EST": -5,
    "EDT": -4,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
}


def parsed(given: str) -> datetime:
    """Return the time that some text spells, or raise a ValueError that says why there is none.

    The result is naive unless the text has an offset or a zone.
    """
    with suppress(ValueError):
        return datetime.fromisoformat(given.strip())
    text = " ".join(given.split())
    ambiguous = _DAY_OR_MONTH_FIRST.match(text)
    if ambiguous:
        separator = ambiguous[1]
        day_first = separator.join(["%d", "%m", "%Y"])
        month_first = separator.join(["%m", "%d", "%Y"])
        raise ValueError(
            f"{brief(given)} is not ISO 8601, and either its day or its month may be first; in a "
            f"file, say which with time_format='{day_first}' or '{month_first}', adding a pattern "
            "such as ' %H:%M' for the time of day"
        )
    for spelling in _SPELLINGS:
        parts = spelling.fullmatch(text)
        if parts:
            zone = _zone_in(parts, given)
            with suppress(ValueError, KeyError, OverflowError):
                return _datetime_of(parts, zone)
    raise ValueError(
        f"{brief(given)} is not an ISO 8601 time, such as 2024-05-31T09:30:00Z, or any other "
        "recognised format; in a file, describe it with time_format="
    )


def is_ambiguous(text: str) -> bool:
    """Return whether text starts with a date whose day or month may be first, as 01/02/2024."""
    return bool(_DAY_OR_MONTH_FIRST.match(text))


def _datetime_of(parts: re.Match[str], zone: tzinfo | None) -> datetime:
    """Return the time in a match of one of the spellings. Raise if there is no such time."""
    hour, minute, second = (int(parts[name] or 0) for name in ("hour", "minute", "second"))
    if parts["am_pm"]:
        if not 1 <= hour <= 12:
            raise ValueError("no such hour")
        hour %= 12
        if parts["am_pm"].lower() == "pm":
            hour += 12
    fraction = parts["fraction"] or ""
    microsecond = int(fraction[:_FRACTION_DIGITS].ljust(_FRACTION_DIGITS, "0"))
    if second == 60:  # A leap second belongs to the minute that it ends.
        second = 59
        microsecond = 999_999
    year = int(parts["year"])
    month = _MONTH_NUMBERS[parts["month"].lower()]
    day = int(parts["day"])
    return datetime(year, month, day, hour, minute, second, microsecond, zone)


def _zone_in(parts: re.Match[str], given: str) -> tzinfo | None:
    """Return the zone of a match's offset or name, or None if it has neither."""
    offset = parts["offset"]
    name = parts["zone"]
    if offset:
        digits = re.sub(r"\D", "", offset)
        if len(digits) > 2:
            ahead = timedelta(hours=int(digits[:-2]), minutes=int(digits[-2:]))
        else:
            ahead = timedelta(hours=int(digits or 0))  # "Z" has no digits.
        return timezone(-ahead if "-" in offset else ahead)
    if name is None:
        return None
    if name.upper() in _HOURS_AHEAD:
        return timezone(timedelta(hours=_HOURS_AHEAD[name.upper()]))
    with suppress(InputError):
        if "/" in name:
            return zone_named(name)
    raise ValueError(
        f"{brief(given)} does not name one time zone; use an offset or a name like Europe/Berlin"
    )
