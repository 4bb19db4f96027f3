"""The values that a training adapter logs, and names for them that every logger accepts."""

from __future__ import annotations

import math
import re
import warnings
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

from streameval.accumulators.base import overall_values
from streameval.errors import InputError, brief
from streameval.integrations._members import members_of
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

_PLAIN_LABEL = re.compile(r"\w+|-[0-9]+")
"""The labels that a logged name spells in full."""

_NAN_REFUSAL = "has no worst case for the rows with NaN scores"
"""What the error says when NaN scores are all that keeps a metric from having a value."""


def metric_values(acc: Any, metrics: Sequence[LoggedMetric] = ()) -> dict[str, float]:
    """Return each metric's value by its own name, or with no metrics, the usual ones.

    Named metrics cover all groups and windows together. A function is given `acc` as it is.
    A metric that has no value because of rows with NaN scores is NaN, with a warning.
    """
    named, functions = split_metrics(metrics)
    values: dict[str, float] = {}
    if named:
        values = _named_values(acc, named)
    elif not functions:
        values = _usual_values(acc)
    for name, function in functions.items():
        if name in values:
            raise _repeated_name(name)
        try:
            values[name] = _as_number(name, function(acc))
        except InputError as error:
            _excuse_nan_scores(error)
            values[name] = math.nan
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
    "recall_3", and "intent/recall[-1]" becomes "intent/recall_minus_1". A label with any other
    character is followed by its checksum, which keeps "PRP$" apart from "PRP". Two metrics may
    still have one form, as "f0.5" and "f0_5" do, which `logger_names` refuses.
    """
    start, bracket, rest = name.partition("[")
    if bracket:
        label, _, end = rest.rpartition("]") if "]" in rest else (rest, "", "")
        if not _PLAIN_LABEL.fullmatch(label):
            label += f" {_checksum(label)}"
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
        ending = f"_{_checksum(valid)}"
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


def _checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='surrogatepass')):08x}"


def _named_values(acc: Any, named: Sequence[MetricOrName]) -> dict[str, float]:
    """Return the named metrics, with NaN for those that NaN scores leave without a value."""
    try:
        return overall_values(acc, named)
    except InputError as error:
        if len(named) == 1:
            _excuse_nan_scores(error)
            return dict.fromkeys(_expanded(acc, str(named[0])), math.nan)
        if _NAN_REFUSAL not in str(error):
            raise
    values: dict[str, float] = {}
    for metric in named:
        values |= _named_values(acc, [metric])
    return values


def _usual_values(acc: Any) -> dict[str, float]:
    """Return the usual metrics, also those that `compute` leaves out because of NaN scores."""
    values = overall_values(acc)
    trackings = [member.spec.task.tracking for member in members_of(acc).values()]
    if any(tracking is not None and tracking.counts_nan for tracking in trackings):
        for name in overall_values(acc.empty_like()):
            if name not in values:
                with suppress(InputError):  # It was left out for another reason.
                    values |= _named_values(acc, [name])
    return values


def _expanded(acc: Any, name: str) -> list[str]:
    """Return the names that one such as "roc_auc[*]" stands for, without computing its values."""
    if not name.endswith("[*]"):
        return [name]
    stem = name.removesuffix("[*]")
    member, slash, _ = stem.rpartition("/")
    recall = f"{member}{slash}recall"
    return [stem + each.removeprefix(recall) for each in overall_values(acc, [f"{recall}[*]"])]


def _excuse_nan_scores(error: InputError) -> None:
    """Warn if a metric was refused only because of NaN scores. Raise any other error."""
    if _NAN_REFUSAL not in str(error):
        raise error
    # With one text and one place, Python shows this once however many metrics and epochs have it.
    warnings.warn(
        "some rows had NaN scores, so metrics with no worst case for them, such as roc_auc_macro "
        "and ece, are logged as NaN; nan_rows counts those rows",
        stacklevel=1,
    )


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
