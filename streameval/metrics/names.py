"""The one table of metric names, behind `compute`, the methods, reports and gates."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from streameval.errors import InputError, brief
from streameval.inputs.blocks import Array
from streameval.inputs.vocabulary import Label
from streameval.metrics import confusion, overlaps
from streameval.metrics.evidence import Average, Evidence, Task
from streameval.metrics.tallies import RATES, Rate, fbeta

SINGLE: tuple[Task, ...] = ("binary", "multiclass")
MULTILABEL: tuple[Task, ...] = ("multilabel",)
ALL = SINGLE + MULTILABEL

OVER_LABELS: tuple[Average, ...] = ("binary", "macro", "micro", "weighted")
OVER_ROWS_TOO: tuple[Average, ...] = (*OVER_LABELS, "samples")
_ONLY_FOR: dict[Average, Task] = {"binary": "binary", "samples": "multilabel"}


@dataclass(frozen=True)
class Metric:
    name: str
    """With {} where a number goes."""
    tasks: tuple[Task, ...]
    formula: Callable[[Evidence, Query], Array]
    averages: tuple[Average, ...] = ()
    """Empty for a metric that is not worked out label by label."""
    listed: tuple[Task, ...] = ALL
    """The tasks for which `compute()` gives it unasked."""
    listed_averages: tuple[Average, ...] = OVER_ROWS_TOO
    numbers: Callable[[Evidence], tuple[float | None, ...]] = lambda evidence: (None,)
    """The numbers with which it is listed."""
    higher_is_better: bool = True

    def averages_for(self, task: Task) -> list[Average]:
        return [each for each in self.averages if _ONLY_FOR.get(each, task) == task]


@dataclass(frozen=True)
class Query:
    """A metric with its arguments."""

    metric: Metric
    average: Average = None
    labels: Any = None
    number: float | None = None
    zero_division: float = 0.0

    @property
    def name(self) -> str:
        name = self.metric.name.format(f"{self.number or 0:g}")
        return name if self.average in (None, "binary") else f"{name}_{self.average}"

    def ids(self, evidence: Evidence) -> Array | None:
        return None if self.labels is None else evidence.ids(self.labels)

    def __call__(self, evidence: Evidence) -> Array:
        self.check(evidence.task)
        values = self.metric.formula(evidence, self)
        counted = evidence.total > 0
        return np.where(
            counted if counted.ndim == values.ndim else counted[..., None], values, np.nan
        )

    def check(self, task: Task) -> None:
        if task not in self.metric.tasks:
            raise InputError(f"{self.name} is not a metric of {task} tasks")
        allowed = [*self.metric.averages_for(task), None]
        if self.average not in allowed:
            raise InputError(
                f"average={brief(self.average)} does not apply to {self.name.split('_')[0]} in a "
                f"{task} task; use one of {allowed}"
            )
        if self.average == "samples" and self.labels is not None:
            raise InputError('average="samples" cannot be limited by labels=: rows are not kept')
        if not (self.zero_division in (0, 1) or self.zero_division != self.zero_division):
            raise InputError(f"zero_division is 0, 1 or NaN, not {brief(self.zero_division)}")


def _rate(name: str, averages: tuple[Average, ...], **options: Any) -> Metric:
    def formula(evidence: Evidence, query: Query) -> Array:
        rate: Rate = RATES[name] if query.number is None else fbeta(query.number)
        undefined = np.nan if "likelihood" in name else query.zero_division
        return evidence.rate(rate, query.average, query.ids(evidence), undefined)

    return Metric(name, ALL, formula, averages, **options)


def _diagnostic(name: str, higher_is_better: bool = True) -> Metric:
    return _rate(name, OVER_LABELS, listed_averages=("binary",), higher_is_better=higher_is_better)


def _weighted_kappa(power: int) -> Callable[[Evidence, Query], Array]:
    def formula(evidence: Evidence, query: Query) -> Array:
        if evidence.labels.is_text and not evidence.labels.fixed:
            raise InputError("weighted kappa uses the labels' order: declare it with labels=")
        if evidence.confusion.missed.any():
            raise InputError("weighted kappa has no distance for predictions of the ignored value")
        return confusion.weighted_kappa(evidence.confusion, power)

    return formula


def _subset_accuracy(evidence: Evidence, query: Query) -> Array:
    assert evidence.overlaps is not None
    return overlaps.subset_accuracy(evidence.overlaps)


_TABLE = [
    Metric("accuracy", SINGLE, lambda e, q: confusion.accuracy(e.confusion)),
    Metric("balanced_accuracy", SINGLE, lambda e, q: confusion.balanced_accuracy(e.confusion)),
    Metric("mcc", SINGLE, lambda e, q: confusion.mcc(e.confusion)),
    Metric("cohen_kappa", SINGLE, lambda e, q: confusion.cohen_kappa(e.confusion)),
    Metric("cohen_kappa_linear", SINGLE, _weighted_kappa(1), listed=()),
    Metric("cohen_kappa_quadratic", SINGLE, _weighted_kappa(2), listed=()),
    Metric("subset_accuracy", MULTILABEL, _subset_accuracy),
    Metric(
        "hamming_loss",
        MULTILABEL,
        lambda e, q: overlaps.hamming_loss(e.tallies),
        higher_is_better=False,
    ),
    _rate("precision", OVER_ROWS_TOO),
    _rate("recall", OVER_ROWS_TOO),
    _rate("f{}", OVER_ROWS_TOO, numbers=lambda evidence: (1,)),
    _rate("jaccard", OVER_ROWS_TOO),
    _diagnostic("specificity"),
    _diagnostic("npv"),
    _diagnostic("fpr", higher_is_better=False),
    _diagnostic("fnr", higher_is_better=False),
    _diagnostic("positive_likelihood_ratio"),
    _diagnostic("negative_likelihood_ratio", higher_is_better=False),
]
METRICS = {metric.name: metric for metric in _TABLE}

_NAME = re.compile(r"(.*?)(?:_(macro|micro|weighted|samples)|\[(.*)\])?", re.DOTALL)
_NUMBER = re.compile(r"[0-9]{1,9}(?:\.[0-9]{1,9})?")


def listed(evidence: Evidence) -> Iterator[Query]:
    """What `compute()` gives when no name is asked for."""
    for metric in _TABLE:
        if evidence.task in metric.tasks and evidence.task in metric.listed:
            averages = [
                a for a in metric.averages_for(evidence.task) if a in metric.listed_averages
            ]
            for number in metric.numbers(evidence):
                for average in averages if metric.averages else [None]:
                    yield Query(metric, average, number=number)


def parse(name: str, evidence: Evidence) -> Query:
    """The query that a name such as "f2_macro" or "recall[spam]" stands for."""
    query, label = _parsed(name) if isinstance(name, str) else (None, None)
    if query is None:
        close = difflib.get_close_matches(str(name), [each.name for each in listed(evidence)], 3)
        hint = f"did you mean {' or '.join(close)}?" if close else "compute() lists the usual ones"
        raise InputError(f"there is no metric named {brief(name)}; {hint}")
    if label is not None:
        query = replace(query, labels=[_label_named(label, evidence)])
    elif query.metric.averages and query.average is None:
        averages = query.metric.averages_for(evidence.task)
        if "binary" not in averages and evidence.task in query.metric.tasks:
            choices = ", ".join(f"{name}_{average}" for average in averages)
            raise InputError(f"{name} needs an average or a label: {choices} or {name}[LABEL]")
        query = replace(query, average="binary")
    query.check(evidence.task)
    return query


def value(query: Query, evidence: Evidence) -> Array:
    """The one number that a parsed name stands for."""
    values = query(evidence)
    return values if query.labels is None else values[..., 0]


def queries(
    names: Sequence[str], evidence: Evidence, zero_division: float = 0.0
) -> dict[str, Query]:
    """The named queries, or the listed ones if no name is given."""
    found = {name: parse(name, evidence) for name in names}
    found = found or {query.name: query for query in listed(evidence)}
    return {name: replace(query, zero_division=zero_division) for name, query in found.items()}


def values(queries: Mapping[str, Query], evidence: Evidence) -> dict[str, float]:
    return {name: float(value(query, evidence)) for name, query in queries.items()}


@lru_cache(maxsize=1024)
def _parsed(name: str) -> tuple[Query | None, str | None]:
    parts: Any = _NAME.fullmatch(name)
    stem, average, label = parts.groups()
    number = _NUMBER.search(stem)
    metric = METRICS.get(_NUMBER.sub("{}", stem, 1))
    if metric is None or "{" in stem or not (metric.averages or (average, label) == (None, None)):
        return None, None
    return Query(metric, average, number=float(number[0]) if number else None), label


def _label_named(text: str, evidence: Evidence) -> Label:
    numeric = not evidence.labels.is_text and re.fullmatch(r"-?[0-9]{1,18}", text)
    label: Label = int(text) if numeric else text
    if evidence.rows and evidence.labels.find([label])[0] < 0:
        raise evidence.unknown(label)
    return label
