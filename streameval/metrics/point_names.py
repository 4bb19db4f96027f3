"""The names of operating points, such as "recall_at_precision_0.9" and "lift_at_top_0.1"."""

from __future__ import annotations

import difflib
import re

from streameval.errors import InputError
from streameval.metrics import formulas
from streameval.metrics.binary_rates import ALIASES, RATES, BinaryRate, rate_named
from streameval.metrics.operating_points import AtTop, BestAt
from streameval.metrics.queries import OVER_LABELS, ROW_TASKS, Definition
from streameval.metrics.sweeps import SweptMetric

_TOP = "top"
_LEVEL = r"(?:[0-9]{1,20}(?:\.[0-9]{1,30})?|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?"
_NAME = re.compile(rf"([a-z0-9_.]{{1,30}})_at_([a-z0-9_.]{{1,30}})_({_LEVEL})")
_NEARLY = re.compile(rf"(.+?)(?:_at_|@)(?:fixed_)?([a-z_]{{2,}}?|f[0-9.]+)[_=]?({_LEVEL})?(%?)")
_LIMITED_SHARES = (_TOP, "fpr", "fnr", "selection_rate")
"""The conditions whose level is an upper limit on a share."""


def defined(
    name: str,
    point: SweptMetric,
    higher_is_better: bool = True,
    span: tuple[float, float] = (0, 1),
    needs_negatives: bool = True,
) -> Definition:
    """Define a metric of one point on each label's curve."""
    return Definition(
        name,
        ROW_TASKS,
        formulas.operating_point,
        OVER_LABELS,
        listed=False,
        higher_is_better=higher_is_better,
        needs_negatives=needs_negatives,
        needs="curves",
        span=span,
        point=point,
    )


def look_up(name: str) -> Definition | None:
    """Return the operating point that a name with no average or label spells, if it spells one.

    Raise if its number is out of range.
    """
    parts = _NAME.fullmatch(name)
    goal = rate_named(parts[1]) if parts else None
    if parts is None or goal is None:
        return None
    level = float(parts[3])
    _refuse_bare_one(name, parts[2], parts[3])
    if parts[2] == _TOP:
        return _at_top(name, goal, level)
    condition = rate_named(parts[2])
    if condition is None:
        return None
    if level > condition.span[1]:
        raise InputError(
            f"{name} has a level that {parts[2]} cannot have, as it is at most "
            f"{condition.span[1]:g}; write 90% as 0.9"
        )
    needs_negatives = goal.needs_negatives or condition.needs_negatives
    point = BestAt(goal, condition, level)
    return defined(name, point, goal.higher_is_better, goal.span, needs_negatives)


def nearest(name: str) -> str | None:
    """Return the name of the operating point that a misspelt one may mean, if there is one."""
    parts = _NEARLY.fullmatch(name.lower())
    if parts is None:
        return None
    goal = _nearest_rate(parts[1])
    condition = _nearest_rate(parts[2], _TOP)
    if goal is None or condition is None:
        return None
    level = parts[3] or ("0.01" if condition in _LIMITED_SHARES else "0.9")
    if parts[4]:
        level = f"{float(level) / 100:g}"
        level = "1.0" if level == "1" else level
    return f"{goal}_at_{condition}_{level}"


def _refuse_bare_one(name: str, condition: str, level: str) -> None:
    """Raise for a limit of "1" on a share, which limits nothing and is likely meant as 1%."""
    if level == "1" and condition in _LIMITED_SHARES:
        stem = name.removesuffix(level)
        raise InputError(
            f"{name} would allow 100%; for 1% write {stem}0.01, and for 100% write {stem}1.0"
        )


def _at_top(name: str, goal: BinaryRate, share: float) -> Definition:
    if not 0 < share <= 1:
        raise InputError(
            f"{name} needs a share of the rows, above 0 and at most 1; write the top 5% as top_0.05"
        )
    span = (0, 1 / share) if goal.name == "lift" else goal.span
    return defined(name, AtTop(goal, share), goal.higher_is_better, span, goal.needs_negatives)


def _nearest_rate(word: str, *others: str) -> str | None:
    if rate_named(word):
        return word
    close = difflib.get_close_matches(word, [*RATES, *ALIASES, *others], 1)
    return close[0] if close else None
