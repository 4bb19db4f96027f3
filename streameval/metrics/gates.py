"""Conditions on metrics, such as "precision>=0.9"."""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from streameval.errors import InputError, brief

if TYPE_CHECKING:
    from streameval.metrics.metric import Named

FEW_ROWS = 30
"""A group, window or cell with fewer says little."""

TOO_SMALL, UNDEFINED, EMPTY, THIN = "too small", "undefined", "no rows", "passes on few rows"
"""Why a gate has not vouched for a cell."""

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_GATE = re.compile(r"(.+)(>=|<=|>|<) *([-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?)")


@dataclass(frozen=True)
class Gate:
    name: str
    comparison: str
    bound: float
    metric: Named
    end: str = ""
    """Is "low" or "high" if it tests an end of the metric's interval."""

    @classmethod
    def parse(cls, text: str | Gate, metrics: Sequence[Named] = ()) -> Gate:
        """The text may name one of a user's own `metrics`."""
        if isinstance(text, Gate):
            return text
        parts = _GATE.fullmatch(text.strip()) if isinstance(text, str) else None
        if parts is None:
            raise InputError(f'{brief(text)} is not a condition; write one like "recall>=0.8"')
        stem, end = split_end(name := parts[1].strip())
        metric = next((each for each in metrics if str(each) == stem), stem)
        return cls(name, parts[2], float(parts[3]), metric, end)

    def __bool__(self) -> bool:
        raise InputError(f"{self} is a condition for require; give a range as two conditions")

    def __str__(self) -> str:
        return f"{self.name}{self.comparison}{self.bound:g}"

    def failure(self, value: float) -> str:
        return f"{self}, but it is {value:.6g}" + " (undefined on these rows)" * (value != value)

    def passes(self, values: Any) -> Any:
        """NaN never does. A value within rounding of the bound is taken to equal it."""
        gap = values - self.bound
        return _COMPARISONS[self.comparison](gap * (abs(gap) > 1e-14 * abs(self.bound)), 0)


def split_end(name: str) -> tuple[str, str]:
    stem, _, end = name.rpartition(".")
    return (stem, end) if end in ("low", "high") else (name, "")


def split_label(name: str) -> tuple[str, str | None]:
    """As "recall[cat]" has one."""
    stem, mark, label = name.partition("[")
    return (stem, label[:-1]) if mark and label.endswith("]") else (name, None)
