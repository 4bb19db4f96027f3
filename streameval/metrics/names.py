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
from streameval.metrics import confusion, curves, overlaps
from streameval.metrics.curves import Bounded, Steps
from streameval.metrics.evidence import Average, Evidence, Task
from streameval.metrics.scored import WIDE, Option, Scored
from streameval.metrics.tallies import RATES, Rate, fbeta, ratio

SINGLE: tuple[Task, ...] = ("binary", "multiclass")
MULTILABEL: tuple[Task, ...] = ("multilabel",)
ROW_TASKS = SINGLE + MULTILABEL
ALL: tuple[Task, ...] = (*ROW_TASKS, "spans")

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
    listed: bool = True
    """Whether `compute()` gives it unasked."""
    listed_averages: tuple[Average, ...] = OVER_ROWS_TOO
    numbers: Callable[[Evidence], tuple[float | None, ...]] = lambda evidence: (None,)
    """The numbers with which it is listed."""
    higher_is_better: bool = True
    needs_negatives: bool = False
    """Whether it counts true negatives, which spans do not have."""
    needs: Option | None = None
    """The option that tracks it. None for a count metric."""

    def averages_for(self, task: Task) -> list[Average]:
        if task == "binary" and self.needs == "curves":
            return ["binary"]
        return [each for each in self.averages if _ONLY_FOR.get(each, task) == task]


@dataclass(frozen=True)
class Query:
    """A metric with its arguments."""

    metric: Metric
    average: Average = None
    labels: Any = None
    number: float | None = None
    zero_division: float = 0.0
    end: str = "estimate"
    """Or "low" or "high", for the bounds of a curve's area."""

    @property
    def name(self) -> str:
        name = self.metric.name.format(f"{self.number or 0:g}")
        return name if self.average in (None, "binary") else f"{name}_{self.average}"

    def ids(self, evidence: Evidence) -> Array | None:
        return None if self.labels is None else evidence.ids(self.labels)

    def __call__(self, evidence: Evidence) -> Array:
        self.check(evidence.task)
        if reason := self.lacks(evidence):
            raise InputError(f"{self.name} {reason}")
        values = self.metric.formula(evidence, self)
        counted = evidence.total > 0
        return np.where(
            counted if counted.ndim == values.ndim else counted[..., None], values, np.nan
        )

    def lacks(self, evidence: Evidence) -> str:
        """Why this state cannot answer, or nothing if it can."""
        if self.metric.needs:
            scored = evidence.scored
            return scored.lacks(self.metric.needs, self.number) if scored else "needs scores"
        by_row = self.average == "samples" or self.metric.name == "subset_accuracy"
        if by_row and evidence.overlaps and not evidence.overlaps.known:
            return "needs each row's predictions, which at_threshold cannot recover"
        return ""

    def check(self, task: Task) -> None:
        if task not in self.metric.tasks:
            raise InputError(f"{self.name} is not a metric of {task} tasks")
        allowed = [*self.metric.averages_for(task), None]
        if self.average not in allowed:
            raise InputError(
                f"average={brief(self.average)} does not apply to "
                f"{replace(self, average=None).name} in a {task} task; use one of {allowed}"
            )
        if self.average == "samples" and self.labels is not None:
            raise InputError('average="samples" cannot be limited by labels=: rows are not kept')
        if not (self.zero_division in (0, 1) or self.zero_division != self.zero_division):
            raise InputError(f"zero_division is 0, 1 or NaN, not {brief(self.zero_division)}")


def _rate(name: str, bounded: bool = True, **options: Any) -> Metric:
    def formula(evidence: Evidence, query: Query) -> Array:
        rate: Rate = RATES[name] if query.number is None else fbeta(query.number)
        undefined = query.zero_division if bounded else np.nan
        return evidence.rate(rate, query.average, query.ids(evidence), undefined)

    if options.get("needs_negatives"):
        return Metric(name, ROW_TASKS, formula, OVER_LABELS, **options)
    return Metric(name, ALL, formula, OVER_ROWS_TOO, **options)


def _diagnostic(name: str, **options: Any) -> Metric:
    return _rate(name, needs_negatives=True, listed_averages=("binary",), **options)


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


def _token_accuracy(evidence: Evidence, query: Query) -> Array:
    assert evidence.tokens is not None
    return ratio(evidence.tokens[1], evidence.tokens.sum())


def _area(name: str, area: Callable[[Steps, Query], Bounded]) -> Metric:
    def formula(evidence: Evidence, query: Query) -> Array:
        ends = evidence.area(lambda steps: area(steps, query), query.average, query.ids(evidence))
        if query.end == "estimate" and (ends[2] - ends[1] > WIDE).any():
            evidence.scores.on_wide_bounds()
        return ends[Bounded._fields.index(query.end), ...]

    return Metric(name, ROW_TASKS, formula, OVER_LABELS, needs="curves")


def _loss(
    name: str, formula: Callable[[Evidence, Query], Array], needs: Option = "losses"
) -> Metric:
    return Metric(name, ROW_TASKS, formula, higher_is_better=False, needs=needs)


def _brier(evidence: Evidence, query: Query) -> Array:
    # As in scikit-learn, two classes are scored as one probability.
    halved = evidence.task == "multiclass" and len(evidence.scores.counts.labels) == 2
    return evidence.scores.brier(query.ids(evidence)) / (2 if halved else 1)


def _at_k(name: str, task: Task, formula: Callable[[Scored, float, float], Array]) -> Metric:
    return Metric(
        name,
        (task,),
        lambda e, q: formula(e.scores, q.number or 0, q.zero_division),
        numbers=lambda evidence: evidence.scores.tracking.top_k,
        needs="top_k",
    )


_TABLE = [
    Metric("accuracy", SINGLE, lambda e, q: confusion.accuracy(e.confusion)),
    Metric("balanced_accuracy", SINGLE, lambda e, q: confusion.balanced_accuracy(e.confusion)),
    Metric("mcc", SINGLE, lambda e, q: confusion.mcc(e.confusion)),
    Metric("cohen_kappa", SINGLE, lambda e, q: confusion.cohen_kappa(e.confusion)),
    Metric("cohen_kappa_linear", SINGLE, _weighted_kappa(1), listed=False),
    Metric("cohen_kappa_quadratic", SINGLE, _weighted_kappa(2), listed=False),
    Metric("subset_accuracy", MULTILABEL, _subset_accuracy),
    Metric(
        "hamming_loss",
        MULTILABEL,
        lambda e, q: overlaps.hamming_loss(e.tallies),
        needs_negatives=True,
        higher_is_better=False,
    ),
    Metric("token_accuracy", ("spans",), _token_accuracy),
    _rate("precision"),
    _rate("recall"),
    _rate("f{}", numbers=lambda evidence: (1,)),
    _rate("jaccard"),
    _diagnostic("specificity"),
    _diagnostic("npv"),
    _diagnostic("fpr", higher_is_better=False),
    _diagnostic("fnr", higher_is_better=False),
    _diagnostic("positive_likelihood_ratio", bounded=False),
    _diagnostic("negative_likelihood_ratio", bounded=False, higher_is_better=False),
    _area("roc_auc", lambda steps, query: curves.roc_auc(steps, query.number)),
    _area("average_precision", lambda steps, query: curves.average_precision(steps)),
    _loss("log_loss", lambda e, q: e.scores.log_loss(q.ids(e))),
    _loss("brier", _brier),
    _loss("ece", lambda e, q: e.scores.ece(q.ids(e), q.number or 15), "calibration"),
    _at_k("top_{}_accuracy", "multiclass", lambda s, k, _: s.top_k_accuracy(k)),
    _at_k("precision_at_{}", "multilabel", lambda s, k, zero: s.hit_rate(k, False, zero)),
    _at_k("recall_at_{}", "multilabel", lambda s, k, zero: s.hit_rate(k, True, zero)),
]
METRICS = {metric.name: metric for metric in _TABLE}
PER_LABEL = {
    "precision": Query(METRICS["precision"]),
    "recall": Query(METRICS["recall"]),
    "f1": Query(METRICS["f{}"], number=1),
}

_NAME = re.compile(r"(.*?)(?:_(macro|micro|weighted|samples)|\[(.*)\])?", re.DOTALL)
_NUMBER = re.compile(r"[0-9]{1,9}(?:\.[0-9]{1,9})?")


def listed(evidence: Evidence) -> Iterator[Query]:
    """What `compute()` gives when no name is asked for."""
    for metric in _TABLE:
        if evidence.task in metric.tasks and metric.listed:
            averages = [
                a for a in metric.averages_for(evidence.task) if a in metric.listed_averages
            ]
            for number in metric.numbers(evidence):
                for average in averages if metric.averages else [None]:
                    if not (query := Query(metric, average, number=number)).lacks(evidence):
                        yield query


def parse(name: str, evidence: Evidence) -> Query:
    """The query that a name such as "f2_macro" or "recall[spam]" stands for."""
    if not isinstance(name, str):
        raise InputError(f"{brief(name)} is not a metric's name; to ask for a list, use *names")
    query, label = _parsed(name)
    if query is None:
        close = difflib.get_close_matches(name[:100], [each.name for each in listed(evidence)], 3)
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
    return values[..., 0] if query.metric.averages and query.average is None else values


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
    if metric is None or "{" in stem or (average and not metric.averages):
        return None, None
    if label is not None and not (metric.averages or metric.needs in ("calibration", "losses")):
        return None, None
    return Query(metric, average, number=float(number[0]) if number else None), label


def _label_named(text: str, evidence: Evidence) -> Label:
    if not evidence.labels.is_text:
        text = {"True": "1", "False": "0"}.get(text, text)
    numeric = not evidence.labels.is_text and re.fullmatch(r"-?[0-9]{1,18}", text)
    label: Label = int(text) if numeric else text
    if evidence.rows and evidence.labels.find([label])[0] < 0:
        raise evidence.unknown(label)
    return label
