"""The values that a training adapter logs, and names for them that every logger accepts."""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from streameval.accumulators.base import overall_values
from streameval.errors import InputError, brief
from streameval.metrics.metric import Metric, MetricOrName

MetricFunction: TypeAlias = Callable[[Any], Any]
"""A function from an accumulator to one number."""

LoggedMetric: TypeAlias = MetricOrName | MetricFunction | Mapping[str, MetricFunction]

_LONGEST_NAME = 200
"""MLflow takes 250 characters, and a framework may add a prefix."""

_SPELLED_SIGNS = str.maketrans(
    {"+": " plus ", "#": " hash ", "<": " lt ", ">": " gt ", "=": " eq "}
)
"""Signs that are often all that tells two labels apart, as in "C++" and "C#"."""


def metric_values(acc: Any, metrics: Sequence[LoggedMetric] = ()) -> dict[str, float]:
    """Return each metric's value by its own name, or with no metrics, the usual ones.

    Named metrics cover all groups and windows together. A function is given `acc` as it is.
    """
    named, functions = split_metrics(metrics)
    values = overall_values(acc, named) if named or not functions else {}
    for name, function in functions.items():
        if name in values:
            raise _repeated_name(name)
        values[name] = _as_number(name, function(acc))
    return values


def split_metrics(
    metrics: Sequence[LoggedMetric],
) -> tuple[list[MetricOrName], dict[str, MetricFunction]]:
    """Return the metrics that `compute` takes, and the functions by name. None is called."""
    named: list[Any] = []
    functions: dict[str, MetricFunction] = {}
    for metric in metrics:
        if isinstance(metric, Mapping):
            pairs = list(metric.items())
        elif callable(metric) and not isinstance(metric, Metric):
            pairs = [(_name_of(metric), metric)]
        else:
            named.append(metric)
            continue
        for name, function in pairs:
            if not isinstance(name, str) or not callable(function) or isinstance(function, Metric):
                raise InputError(
                    "a dict of metrics must map names to functions of the accumulator, not "
                    f"{brief(name)} to {brief(function)}"
                )
            if name in functions:
                raise _repeated_name(name)
            functions[name] = function
    return named, functions


def logger_name(name: str) -> str:
    """Return a name in a form that MLflow, TensorBoard and Weights & Biases all accept.

    It has only letters, digits, underscores, and slashes between sections. So "recall[3]" becomes
    "recall_3", and "intent/recall[-1]" becomes "intent/recall_minus_1". Different names may have
    one form, which `logger_names` refuses.
    """
    start, bracket, rest = name.partition("[")
    if bracket:
        label, _, end = rest.rpartition("]") if "]" in rest else (rest, "", "")
        label = re.sub(r"^-", "minus ", label).replace("/", " ")
        name = f"{start} {label} {end.lstrip('_')}"
    sections = []
    for section in name.translate(_SPELLED_SIGNS).split("/"):
        words = re.findall(r"\w+", section)
        if words:
            sections.append("_".join(words))
    valid = "/".join(sections)
    if not valid or valid[0].isdigit():
        valid = "_" + valid
    if len(valid) > _LONGEST_NAME:
        ending = f"_{zlib.crc32(valid.encode()):08x}"
        valid = valid[: _LONGEST_NAME - len(ending)] + ending
    return valid


def logger_names(names: Iterable[str]) -> dict[str, str]:
    """Return the `logger_name` of each name, or raise if two would be logged as one."""
    owners: dict[str, str] = {}
    for name in names:
        valid = logger_name(name)
        if owners.setdefault(valid, name) != name:
            raise InputError(
                f"{brief(owners[valid])} and {brief(name)} would both be logged as {brief(valid)}; "
                "rename one of them, or pass it as a function under another name, as in "
                '{"other_name": lambda acc: ...}'
            )
    return {name: valid for valid, name in owners.items()}


def _name_of(function: MetricFunction) -> str:
    name = getattr(function, "__name__", "<lambda>")
    if name == "<lambda>":
        raise InputError('a metric function has no name; pass it in a dict, as {"dice": function}')
    return name


def _as_number(name: str, value: Any) -> float:
    if not hasattr(value, "__float__") or getattr(value, "ndim", 0) > 0:
        raise InputError(f"the metric {brief(name)} must return one number, not {brief(value)}")
    return float(value)


def _repeated_name(name: str) -> InputError:
    return InputError(
        f'two metrics are named {brief(name)}; pass one in a dict, as {{"other_name": function}}'
    )
