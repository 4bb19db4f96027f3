"""What the two models of a comparison do not share: their names, and perhaps their thresholds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any

from streameval.errors import InputError, brief
from streameval.state.task_specs import TaskSpec


@dataclass(frozen=True)
class PairSpec:
    """The settings that tell model B from model A. The comparison's task is model A's."""

    names: tuple[str, str] | None = None
    """They only label results, so `==` and `merge` ignore them."""
    threshold_b: float | list[float] | None = None
    """None if the models have the same threshold."""

    @classmethod
    def of(cls, task: TaskSpec, names: Any, thresholds: Any) -> tuple[TaskSpec, PairSpec]:
        """Check the arguments of `Comparison`, and return model A's task with the pair."""
        names = None if names is None else checked_names(names)
        if thresholds is None:
            return task, cls(names)
        if "threshold" not in task.settings:
            raise InputError(f"thresholds= applies to Binary and Multilabel, not to {task.kind}")
        for_a, for_b = _one_for_each("thresholds", thresholds)
        if for_a is None or for_b is None:
            raise InputError("thresholds= needs a threshold for each model, and one is None")
        # A list of thresholds may fix the number of labels, which then holds for both models.
        task_b = at_threshold(at_threshold(task, for_a), for_b)
        task_a = at_threshold(task_b, for_a)
        threshold_b = task_b.settings["threshold"]
        is_shared = threshold_b == task_a.settings["threshold"]
        return task_a, cls(names, None if is_shared else threshold_b)


def at_threshold(task: TaskSpec, threshold: Any) -> TaskSpec:
    """Return the task with another threshold. None stands for its default."""
    return task.from_saved({**task.settings, "threshold": threshold}, task.hints)


def checked_names(names: Any) -> tuple[str, str]:
    """Return the names of models A and B, or raise InputError."""
    a, b = _one_for_each("names", names)
    if not all(isinstance(name, str) and name.strip() for name in (a, b)) or a == b:
        raise InputError(f"names={brief([a, b])} must be two different texts, and neither empty")
    return str(a), str(b)


def _one_for_each(argument: str, given: Any) -> list[Any]:
    is_ordered = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping | Set)
    is_scalar_array = getattr(given, "ndim", None) == 0
    values = list(given) if is_ordered and not is_scalar_array else []
    if len(values) != 2:
        raise InputError(f"{argument}={brief(given)} must be a pair: model A's, then model B's")
    return values
