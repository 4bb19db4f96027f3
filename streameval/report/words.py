"""Values as a report spells them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any


def number(value: float) -> str:
    return "n/a" if math.isnan(value) else f"{value:.4f}"


def amount(value: float) -> str:
    """A count of rows, which weights may have made fractional."""
    return f"{value:,.0f}" if value >= 1000 or value == int(value) else f"{value:.4g}"


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def rounded(value: float, bound: float = math.nan) -> str:
    """Return a value to four digits, or to as many more as tell it apart from `bound`."""
    if math.isnan(value):
        return "undefined"
    digits = 4
    while digits < 15 and value != bound and float(f"{value:.{digits}g}") == bound:
        digits += 1
    return f"{value:,.0f}" if abs(value) >= 10**digits else f"{value:.{digits}g}"


def some_of(names: Sequence[str], most: int = 5, separator: str = ", ") -> str:
    """Join the first few names, and say how many more there are."""
    text = separator.join(names[:most])
    if len(names) > most:
        text += f" and {len(names) - most:,} more"
    return text


def key_text(key: Any) -> str:
    if isinstance(key, tuple | list):
        return " / ".join(map(key_text, key))
    return "(missing)" if key is None else str(key)


def start_text(start: str | int) -> str:
    """A window's, without the parts that say nothing."""
    if isinstance(start, int):
        return f"step {start}"
    return re.sub(r"T00:00:00[-+][0-9:]+$|:00\+00:00$", "", start).replace("T", " ")


def period_of(windows: Sequence[Mapping[str, Any]]) -> str:
    first, last = (start_text(windows[at]["start"]) for at in (0, -1))
    return f"the window from {last}" if first == last else f"{first} through the window from {last}"


def cell_text(cell: Mapping[str, Any]) -> str:
    parts = (("group", key_text), ("window", start_text))
    return " at ".join(spelled(cell[name]) for name, spelled in parts if name in cell)


def where_text(where: Mapping[str, Any]) -> str:
    return " and ".join(_condition(name, level) for name, level in where.items())


def _condition(name: str, level: Any) -> str:
    if not isinstance(level, list):
        return f"{name} is missing" if level is None else f"{name} = {level}"
    low, high = (None if each is None else f"{each:.15g}" for each in level)
    if low and high:
        return f"{low} ≤ {name} < {high}"
    return f"{name} ≥ {low}" if low else f"{name} < {high}" if high else f"{name} is given"
