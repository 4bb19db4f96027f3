"""Conditions on metrics, such as "precision>=0.9"."""

from __future__ import annotations

import operator
import re
from dataclasses import dataclass
from typing import Any

from streameval.errors import InputError, brief

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_GATE = re.compile(r"(.+)(>=|<=|>|<) *([-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?)")


@dataclass(frozen=True)
class Gate:
    name: str
    comparison: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> Gate:
        parts = _GATE.fullmatch(text.strip()) if isinstance(text, str) else None
        if parts is None:
            raise InputError(f'{brief(text)} is not a condition; write one like "recall>=0.8"')
        return cls(parts[1].strip(), parts[2], float(parts[3]))

    def __str__(self) -> str:
        return f"{self.name}{self.comparison}{self.bound:g}"

    def passes(self, values: Any) -> Any:
        """NaN never does. A value within rounding of the bound is taken to equal it."""
        gap = values - self.bound
        return _COMPARISONS[self.comparison](gap * (abs(gap) > 1e-14 * abs(self.bound)), 0)
