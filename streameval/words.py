"""Numbers, keys and windows, as reports and messages spell them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

_FEWEST_DIGITS = 4
_MOST_DIGITS = 15


def number(value: float) -> str:
    """Return a metric's value to four decimal places, or "n/a" for NaN."""
    if abs(value) >= 1e12:  # A mean may have hundreds of digits.
        return f"{value:.4e}"
    return "n/a" if math.isnan(value) else f"{value:.4f}"


def amount(value: float) -> str:
    """Return a count of rows as text. Weights may have made it fractional."""
    if math.isnan(value):  # An estimate may be unknown.
        return "n/a"
    return f"{value:,.0f}" if value >= 1000 or value == int(value) else f"{value:.4g}"


def counted(n: int, noun: str) -> str:
    """Return a count with its noun, such as "1 row" or "1,200 rows"."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def rounded(value: float, bound: float = math.nan) -> str:
    """Return a value to four digits, or to as many more as tell it apart from `bound`."""
    if math.isnan(value):
        return "undefined"
    digits = _FEWEST_DIGITS
    while digits < _MOST_DIGITS and value != bound and float(f"{value:.{digits}g}") == bound:
        digits += 1
    return f"{value:,.0f}" if abs(value) >= 10**digits else f"{value:.{digits}g}"


def some_of(names: Sequence[str], most: int = 5, separator: str = ", ") -> str:
    """Join the first few names, and say how many more there are."""
    text = separator.join(names[:most])
    if len(names) > most:
        text += f" and {len(names) - most:,} more"
    return text


def rank_text(rank: Sequence[int] | None) -> str:
    """Return a model's best and worst ranks as text, such as "1", "2 to 4" or "n/a"."""
    if rank is None:
        return "n/a"
    best, worst = rank
    return str(best) if best == worst else f"{best} to {worst}"


def key_text(key: Any) -> str:
    """Return a group's key as text, with slashes between the parts of a compound key."""
    if isinstance(key, tuple | list):
        return " / ".join(map(key_text, key))
    return "(missing)" if key is None else str(key)


def start_text(start: str | int) -> str:
    """Return a window's start as text, without the parts of a time that say nothing."""
    if isinstance(start, int):
        return f"step {start}"
    return re.sub(r"T00:00:00[-+][0-9:]+$|:00\+00:00$", "", start).replace("T", " ")


def period_of(windows: Sequence[Mapping[str, Any]]) -> str:
    """Return the period that a report's windows cover, in words."""
    first = start_text(windows[0]["start"])
    last = start_text(windows[-1]["start"])
    if first == last:
        return f"the window from {last}"
    return f"{first} through the window from {last}"


def cell_text(cell: Mapping[str, Any]) -> str:
    """Return the name of a group, a window or both, such as "north at step 3"."""
    parts = []
    if "group" in cell:
        parts.append(key_text(cell["group"]))
    if "window" in cell:
        parts.append(start_text(cell["window"]))
    return " at ".join(parts)


def where_text(where: Mapping[str, Any]) -> str:
    """Return the conditions of a slice, such as "plan = free and age < 30"."""
    return " and ".join(_condition(name, level) for name, level in where.items()) or "all rows"


def _condition(name: str, level: Any) -> str:
    """Return the condition that a column has a level, which may be a range [low, high]."""
    if level is None:
        return f"{name} is missing"
    if not isinstance(level, list):
        return f"{name} = {level}"
    low, high = level
    if low is not None and high is not None:
        return f"{low:.15g} ≤ {name} < {high:.15g}"
    if low is not None:
        return f"{name} ≥ {low:.15g}"
    if high is not None:
        return f"{name} < {high:.15g}"
    return f"{name} is given"
