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
_DATES = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
    r"(?P<day>\d\d?)(st|nd|rd|th|\.)?[-/ ](?P<month>[a-z]{3,9})[.,]?[-/ ](?P<year>\d{4})",
    r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?)(st|nd|rd|th)?,? (?P<year>\d{4})",
)
_WEEKDAY = r"((mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_CLOCK = (
    r"(([t_:]|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(:(?P<second>\d\d)([.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[ap]m\b)?)?"
)
_ZONE = r" ?(?P<offset>z|(utc|gmt)?[-+]\d\d?(:?\d\d)?)? ?[\[(]?(?P<zone>[a-z][-+\w/]+)?[\])]?"
_SPELLINGS = [re.compile(_WEEKDAY + date + _CLOCK + _ZONE, re.I | re.ASCII) for date in _DATES]
_DAY_OR_MONTH_FIRST = re.compile(r"[0-9]{1,2}([-/])[0-9]{1,2}\1[0-9]{2}")

# Others, such as CST, IST and BST, are used in several parts of the world.
_HOURS_AHEAD = {"UTC": 0, "UT": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2}
_HOURS_AHEAD |= {"EEST": 3, "JST": 9, "EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8}
_HOURS_AHEAD |= {"PDT": -7}


def parsed(given: str) -> datetime:
    """Naive unless the text has an offset or a zone. Raises a ValueError that says why not."""
    with suppress(ValueError):
        return datetime.fromisoformat(given.strip())
    text = " ".join(given.split())
    if found := _DAY_OR_MONTH_FIRST.match(text):
        day_first, month_first = (found[1].join(each) for each in (["%d", "%m"], ["%m", "%d"]))
        raise ValueError(
            f"{brief(given)} is not ISO 8601, and its day or its month may be first; in a file, "
            f"say which with time_format='{day_first}{found[1]}%Y' or "
            f"'{month_first}{found[1]}%Y', and ' %H:%M' or the like for the rest"
        )
    for spelling in _SPELLINGS:
        if parts := spelling.fullmatch(text):
            zone = _zone_in(parts, given)
            with suppress(ValueError, KeyError, OverflowError):
                return _built(parts, zone)
    raise ValueError(
        f"{brief(given)} is not an ISO 8601 time, such as 2024-05-31T09:30:00Z, nor another "
        "usual spelling; in a file, describe it with time_format="
    )


def is_ambiguous(text: str) -> bool:
    return bool(_DAY_OR_MONTH_FIRST.match(text))


def _built(parts: re.Match[str], zone: tzinfo | None) -> datetime:
    hour, minute, second = (int(parts[name] or 0) for name in ("hour", "minute", "second"))
    if parts["half"]:
        if not 1 <= hour <= 12:
            raise ValueError("no such hour")
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    fraction = int((parts["fraction"] or "")[:6].ljust(6, "0"))
    if second == 60:  # A leap second belongs to the minute that it ends.
        second, fraction = 59, 999_999
    month = _MONTH_NUMBERS[parts["month"].lower()]
    return datetime(
        int(parts["year"]), month, int(parts["day"]), hour, minute, second, fraction, zone
    )


def _zone_in(parts: re.Match[str], given: str) -> tzinfo | None:
    offset, name = parts["offset"], parts["zone"]
    if offset:
        digits = re.sub(r"\D", "", offset)
        hours, minutes = (digits[:-2], digits[-2:]) if len(digits) > 2 else (digits or "0", "0")
        ahead = timedelta(hours=int(hours), minutes=int(minutes))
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
