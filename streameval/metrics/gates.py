"""Conditions on metrics, such as "precision>=0.9"."""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from streameval.errors import InputError, brief
from streameval.metrics.arithmetic import ROUNDING
from streameval.metrics.qualified import Qualified
from streameval.metrics.queries import MODELS

if TYPE_CHECKING:
    from streameval.metrics.metric import MetricOrName

FEW_ROWS = 30
"""A group or window with fewer rows is too small for a gate to vouch for."""

# The reasons why a gate leaves out a group or window.
TOO_SMALL = "too small"
UNDEFINED = "undefined"
EMPTY = "no rows"
THIN = "passes on few rows"

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_GATE = re.compile(r"(.+)(>=|<=|>|<) *([-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?)")


@dataclass(frozen=True)
class Gate:
    """A bound on a metric, or on one end of its 95% interval."""

    name: str
    comparison: str
    bound: float
    metric: MetricOrName
    end: str = ""
    """This is "low" or "high" if the gate tests an end of the metric's interval."""

    @classmethod
    def parse(cls, text: str | Gate, metrics: Sequence[MetricOrName] = ()) -> Gate:
        """Return the gate that `text` spells. It may name one of a user's own `metrics`."""

        if isinstance(text, Gate):
            return text
        parts = _GATE.fullmatch(text.strip()) if isinstance(text, str) else None
        if parts is None:
            raise InputError(f'{brief(text)} is not a condition; write one like "recall>=0.8"')
        name = parts[1].strip()
        stem, end = split_end(name)
        user_metrics = {str(metric): metric for metric in metrics}
        model, unprefixed = split_model(stem)
        metric = user_metrics.get(stem, stem)
        if model and unprefixed in user_metrics:
            metric = Qualified(user_metrics[unprefixed], model)
        return cls(name, parts[2], float(parts[3]), metric, end)

    def __bool__(self) -> bool:
        raise InputError(
            f"{self} is a condition for require, and is neither true nor false by itself; give a "
            "range as two conditions"
        )

    def __str__(self) -> str:
        bound = repr(self.bound).removesuffix(".0")
        return f"{self.name}{self.comparison}{bound}"

    @property
    def is_floor(self) -> bool:
        """Whether the value must be above the bound, and not below it."""
        return self.comparison.startswith(">")

    @property
    def tests_far_end(self) -> bool:
        """Whether it fails only when the whole interval is on the wrong side of the bound."""
        return self.end == ("high" if self.is_floor else "low")

    def passes(self, values: Any, rounding: float = ROUNDING) -> Any:
        """Return which values pass. NaN never does, and rounding error is ignored."""
        gap = values - self.bound
        is_apart = abs(gap) > rounding * abs(self.bound)
        # Multiplying works for a float and for an array, and leaves NaN as it is.
        return _COMPARISONS[self.comparison](gap * is_apart, 0)


def split_end(name: str) -> tuple[str, str]:
    """Split "recall.low" into "recall" and "low". A name with no such ending gives ""."""
    stem, _, end = name.rpartition(".")
    return (stem, end) if end in ("low", "high") else (name, "")


def split_label(name: str) -> tuple[str, str | None]:
    """Split "recall[cat]" into "recall" and "cat". A name with no label gives None."""
    stem, mark, label = name.partition("[")
    return (stem, label[:-1]) if mark and label.endswith("]") else (name, None)


def split_model(name: str) -> tuple[str, str]:
    """Split "b.recall" into "b" and "recall". A name with no such prefix gives ""."""
    model, mark, rest = name.partition(".")
    return (model, rest) if mark and model in MODELS else ("", name)
