"""The one table of metric names, behind `compute`, the methods, reports and gates."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from streameval.cached import cached
from streameval.errors import InputError, brief
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Label
from streameval.metrics import confusion, curves, label_sets
from streameval.metrics.curves import ENDS, Area
from streameval.metrics.evidence import Average, Evidence, TaskName
from streameval.metrics.label_sets import LabelSets
from streameval.metrics.outcomes import RATES, Rate, fbeta
from streameval.metrics.scores import WIDE, Option, Scores

SINGLE: tuple[TaskName, ...] = ("binary", "multiclass")
MULTILABEL: tuple[TaskName, ...] = ("multilabel",)
ROW_TASKS = SINGLE + MULTILABEL
ALL: tuple[TaskName, ...] = (*ROW_TASKS, "spans")

OVER_LABELS: tuple[Average, ...] = ("binary", "macro", "micro", "weighted")
OVER_ROWS_TOO: tuple[Average, ...] = (*OVER_LABELS, "samples")
_ONLY_FOR: dict[Average, TaskName] = {"binary": "binary", "samples": "multilabel"}


@dataclass(frozen=True)
class Metric:
    name: str
    """With {} where a number goes."""
    tasks: tuple[TaskName, ...]
    formula: Callable[[Evidence, Query], Any]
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

    @cached
    def averages_for(self) -> dict[TaskName, list[Average]]:
        found = {task: [a for a in self.averages if _ONLY_FOR.get(a, task) == task] for task in ALL}
        return found | {"binary": ["binary"]} if self.needs == "curves" else found


class Query(NamedTuple):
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

    def __call__(self, evidence: Evidence) -> Any:
        self.check(evidence.task)
        if reason := self.lacks(evidence):
            raise InputError(f"{self.name} {reason}")
        values, total = self.metric.formula(evidence, self), evidence.total
        if total.ndim:
            return np.where(total > 0, values.T, np.nan).T
        return values if total else values * np.nan

    def lacks(self, evidence: Evidence) -> str:
        """Why this state cannot answer, or nothing if it can."""
        if self.metric.needs:
            scores = evidence.kept_scores
            return scores.lacks(self.metric.needs, self.number) if scores else "needs scores"
        by_row = self.average == "samples" or self.metric.name == "subset_accuracy"
        if by_row and isinstance(evidence.predictions, LabelSets) and not evidence.sets.has_rows:
            return "needs each row's predictions, which at_threshold cannot recover"
        return ""

    def check(self, task: TaskName) -> None:
        if task not in self.metric.tasks:
            raise InputError(f"{self.name} is not a metric of {task} tasks")
        if self.average is not None and self.average not in self.metric.averages_for[task]:
            allowed = [*self.metric.averages_for[task], None]
            raise InputError(
                f"average={brief(self.average)} does not apply to "
                f"{self._replace(average=None).name} in a {task} task; use one of {allowed}"
            )
        if self.average == "samples" and self.labels is not None:
            raise InputError('average="samples" cannot be limited by labels=: rows are not kept')
        if not (self.zero_division in (0, 1) or self.zero_division != self.zero_division):
            raise InputError(f"zero_division is 0, 1 or NaN, not {brief(self.zero_division)}")


def _rate(name: str, bounded: bool = True, **options: Any) -> Metric:
    def formula(evidence: Evidence, query: Query) -> Any:
        rate: Rate = RATES[name] if query.number is None else fbeta(query.number)
        undefined = query.zero_division if bounded else np.nan
        return evidence.rate(rate, query.average, query.ids(evidence), undefined)

    if options.get("needs_negatives"):
        return Metric(name, ROW_TASKS, formula, OVER_LABELS, **options)
    return Metric(name, ALL, formula, OVER_ROWS_TOO, **options)


def _diagnostic(name: str, **options: Any) -> Metric:
    return _rate(name, needs_negatives=True, listed_averages=("binary",), **options)


def _weighted_kappa(power: int) -> Callable[[Evidence, Query], Any]:
    def formula(evidence: Evidence, query: Query) -> Any:
        if evidence.labels.is_text and not evidence.labels.fixed:
            raise InputError("weighted kappa uses the labels' order: declare it with labels=")
        if evidence.confusion.missed.any():
            raise InputError("weighted kappa has no distance for predictions of the ignored value")
        return confusion.weighted_kappa(evidence.confusion, evidence.listed, power)

    return formula


def _area(name: str, area: Callable[[Query], Area]) -> Metric:
    def formula(evidence: Evidence, query: Query) -> Any:
        ends = evidence.area(area(query), query.average, query.ids(evidence))
        if query.end == "estimate" and (ends[2] - ends[1] > WIDE).any():
            evidence.scores.on_wide_bounds()
        return ends[ENDS.index(query.end)]

    return Metric(name, ROW_TASKS, formula, OVER_LABELS, needs="curves")


def _loss(name: str, formula: Callable[[Evidence, Query], Any], needs: Option = "losses") -> Metric:
    return Metric(name, ROW_TASKS, formula, higher_is_better=False, needs=needs)


def _brier(evidence: Evidence, query: Query) -> Any:
    # As in scikit-learn, two classes are scored as one probability.
    halved = evidence.task == "multiclass" and len(evidence.counts.labels) == 2
    return evidence.scores.loss(query.ids(evidence), squared=True) / (2 if halved else 1)


def _at_k(name: str, task: TaskName, formula: Callable[[Scores, float, float], Any]) -> Metric:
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
    Metric("subset_accuracy", MULTILABEL, lambda e, q: label_sets.subset_accuracy(e.sets)),
    Metric(
        "hamming_loss",
        MULTILABEL,
        lambda e, q: label_sets.hamming_loss(e.sets, e.listed),
        needs_negatives=True,
        higher_is_better=False,
    ),
    Metric("token_accuracy", ("spans",), lambda e, q: label_sets.token_accuracy(e.counts)),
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
    _area("roc_auc", lambda query: partial(curves.roc_auc, max_fpr=query.number)),
    _area("average_precision", lambda query: curves.average_precision),
    _loss("log_loss", lambda e, q: e.scores.loss(q.ids(e), squared=False)),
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
                a for a in metric.averages_for[evidence.task] if a in metric.listed_averages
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
        query = query._replace(labels=[_label_named(label, evidence)])
    elif query.metric.averages and query.average is None:
        averages = query.metric.averages_for[evidence.task]
        if "binary" not in averages and evidence.task in query.metric.tasks:
            choices = ", ".join(f"{name}_{average}" for average in averages)
            raise InputError(f"{name} needs an average or a label: {choices} or {name}[LABEL]")
        query = query._replace(average="binary")
    query.check(evidence.task)
    return query


def value(query: Query, evidence: Evidence) -> Any:
    """The one number that a parsed name stands for."""
    values = query(evidence)
    return values[..., 0] if query.metric.averages and query.average is None else values


def queries(
    names: Sequence[str], evidence: Evidence, zero_division: float = 0.0
) -> dict[str, Query]:
    """The named queries, or the listed ones if no name is given."""
    found = {name: parse(name, evidence) for name in names}
    found = found or {query.name: query for query in listed(evidence)}
    if zero_division == 0:
        return found
    return {name: query._replace(zero_division=zero_division) for name, query in found.items()}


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
    if evidence.labels.id_of(label) < 0 and evidence.counts.rows:
        raise evidence.unknown(label)
    return label
