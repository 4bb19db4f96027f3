r"""Names such as "recall[*]", which stand for a metric of every label.

A label that is really named "*" is written with a backslash, as in "recall[\*]".
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from streameval.errors import InputError
from streameval.inputs.vocabulary import Label
from streameval.metrics.gates import Gate
from streameval.metrics.metric import Metric, MetricOrName
from streameval.metrics.qualified import Qualified

WILDCARD = "*"

_WITH_WILDCARD = re.compile(r"[^\[]*\[\*\](?:\.low|\.high)?")
_STAR_AFTER_BACKSLASHES = re.compile(r"\\*\*")


def escaped(label: Label) -> str:
    """Return a label as it is written between the brackets of a name."""
    text = str(label)
    return "\\" + text if _STAR_AFTER_BACKSLASHES.fullmatch(text) else text


def unescaped(text: str) -> str:
    """Return the text of the label that is written so between the brackets of a name."""
    return text.removeprefix("\\") if _STAR_AFTER_BACKSLASHES.fullmatch(text) else text


def has_wildcard(metric: object) -> bool:
    """Return whether a metric stands for one of every label."""
    if isinstance(metric, str):
        return "[*]" in metric and _WITH_WILDCARD.fullmatch(metric) is not None
    if isinstance(metric, Qualified):
        return has_wildcard(metric.metric)
    return isinstance(metric, Metric) and metric.label == WILDCARD


def refuse_wildcard(metric: object) -> None:
    """Raise if a metric stands for several, where only one will do."""
    if has_wildcard(metric):
        raise InputError(
            f"{metric} stands for every label, and one metric is needed here; put a label in place "
            "of the *, or use an average (a label that is named * is written \\*)"
        )


def of_label(metric: MetricOrName, label: Label) -> MetricOrName:
    """Return a metric with a label in place of its wildcard."""
    if isinstance(metric, Qualified):
        return replace(metric, metric=of_label(metric.metric, label))
    if isinstance(metric, Metric):
        return metric[escaped(label)]
    return metric.replace("[*]", f"[{escaped(label)}]", 1)


def stand_in(metric: MetricOrName) -> MetricOrName:
    """Return one metric by which a wildcard's name can be checked before any label is known."""
    return of_label(metric, WILDCARD)


def expand(metrics: Sequence[MetricOrName], labels: Sequence[Label]) -> list[MetricOrName]:
    """Return the metrics, with one for each label in place of any that has a wildcard."""
    expanded: list[MetricOrName] = []
    for metric in metrics:
        if has_wildcard(metric):
            expanded += [of_label(metric, label) for label in labels]
        else:
            expanded.append(metric)
    return expanded


def expand_gate(gate: Gate, labels: Sequence[Label]) -> list[Gate]:
    """Return a gate for each label if this one has a wildcard, or else only this one.

    With no labels one gate remains, whose value is undefined, so that it cannot pass.
    """
    if not has_wildcard(gate.metric):
        return [gate]
    if not labels:
        return [replace(gate, metric=stand_in(gate.metric))]
    return [
        replace(gate, name=str(of_label(gate.name, label)), metric=of_label(gate.metric, label))
        for label in labels
    ]
