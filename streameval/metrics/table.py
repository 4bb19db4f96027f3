"""The one table of metrics, behind `compute`, the methods, reports and gates."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from streameval.counts.ranking import MEASURES, MEASURES_AT_K
from streameval.errors import InputError
from streameval.metrics import confusion, curves, label_sets
from streameval.metrics.arithmetic import mean, ratio
from streameval.metrics.curves import ENDS, Area
from streameval.metrics.evidence import Evidence, TaskName
from streameval.metrics.metric import Metric, over_labels
from streameval.metrics.outcomes import Rate
from streameval.metrics.queries import (
    ALL,
    MULTILABEL,
    OVER_LABELS,
    OVER_ROWS_TOO,
    ROW_TASKS,
    SINGLE,
    Definition,
    Query,
)
from streameval.metrics.scores import WIDE, Option, Scores

Span = tuple[float, float]
_POSITIVE, _SIGNED = (0, np.inf), (-1, 1)


def _rate(
    name: str, rate: Rate, listed: bool = True, span: Span = (0, 1), **options: Any
) -> Definition:
    definition = replace(Metric(name, rate, **options).definition, listed=listed, span=span)
    return (
        replace(definition, listed_averages=("binary",))
        if definition.needs_negatives
        else definition
    )


def _fbeta(evidence: Evidence, query: Query) -> Any:
    # In this form an infinite beta gives recall.
    beta: Any = query.number
    fp_share = 1 / (1 + beta * beta)
    return over_labels(
        lambda c: c.tp / (c.tp + fp_share * c.fp + (1 - fp_share) * c.fn), None, evidence, query
    )


def _mcc(evidence: Evidence, query: Query) -> Any:
    return confusion.mcc(evidence.confusion, np.nan if query.is_strict else 0.0)


def _weighted_kappa(power: int) -> Callable[[Evidence, Query], Any]:
    def formula(evidence: Evidence, query: Query) -> Any:
        if evidence.labels.is_text and not evidence.labels.fixed:
            raise InputError("weighted kappa uses the labels' order: declare it with labels=")
        if evidence.confusion.missed.any():
            which = "that are no label" if evidence.expects_misses else "of the ignored value"
            raise InputError(f"weighted kappa has no distance for predictions {which}")
        return confusion.weighted_kappa(evidence.confusion, evidence.listed, power)

    return formula


def _area(name: str, area: Callable[[Query], Area]) -> Definition:
    def formula(evidence: Evidence, query: Query) -> Any:
        ends = evidence.area(area(query), query.average, query.ids(evidence))
        if query.end == "estimate" and (ends[2] - ends[1] > WIDE).any():
            evidence.scores.on_wide_bounds()
        if name == "average_precision" and query.is_strict:
            ends = np.where(ends[0] == 0, np.nan, ends)  # It is 0 only if there is nothing to find.
        return ends[ENDS.index(query.end)]

    return Definition(name, ROW_TASKS, formula, OVER_LABELS, needs="curves")


def _loss(
    name: str,
    formula: Callable[[Evidence, Query], Any],
    needs: Option = "losses",
    listed: bool = True,
    span: Span = _POSITIVE,
) -> Definition:
    return Definition(
        name, ROW_TASKS, formula, listed=listed, higher_is_better=False, needs=needs, span=span
    )


def _brier(evidence: Evidence, query: Query) -> Any:
    # As in scikit-learn, two classes are scored as one probability.
    halved = evidence.task == "multiclass" and len(evidence.counts.labels) == 2
    return evidence.scores.loss(query.ids(evidence), squared=True) / (2 if halved else 1)


def _normalized_entropy(evidence: Evidence, query: Query) -> Any:
    """Log loss over that of always forecasting each label's share of the rows."""
    ids = query.ids(evidence)
    loss = evidence.scores.loss(ids, squared=False)
    c = evidence.outcomes if ids is None else evidence.outcomes_of(ids)
    if evidence.task == "multilabel":
        total = c.total
        prior = mean(_surprise(c.support, total) + _surprise(c.tn + c.fp, total), None, total)
    else:
        prior = _surprise(c.support, evidence.total[..., None]).sum(-1)
    return ratio(loss, prior)


def _surprise(rows: Any, total: Any) -> Any:
    share = ratio(rows, total, 0.0)
    return -share * np.log(np.where(share > 0, share, 1))


def _ranking(name: str) -> Definition:
    return Definition(
        name,
        ("multiclass", "multilabel"),
        lambda e, q: e.scores.ranking(name, q.number),
        higher_is_better=name not in ("coverage_error", "ranking_loss"),
        needs="ranking",
        span=_POSITIVE if name == "coverage_error" else (0, 1),
    )


def _at_k(name: str, task: TaskName, formula: Callable[[Scores, float, float], Any]) -> Definition:
    return Definition(
        name,
        (task,),
        lambda e, q: formula(e.scores, q.number or 0, q.undefined),
        needs="top_k",
    )


UNANSWERED = Definition(
    "unanswered",
    SINGLE,
    lambda e, q: ratio(e.confusion.missed, e.total),
    listed=False,
    higher_is_better=False,
)
TABLE = [
    Definition("accuracy", SINGLE, lambda e, q: confusion.accuracy(e.confusion)),
    Definition("balanced_accuracy", SINGLE, lambda e, q: confusion.balanced_accuracy(e.confusion)),
    Definition("mcc", SINGLE, _mcc, span=_SIGNED),
    UNANSWERED,
    Definition(
        "cohen_kappa", SINGLE, lambda e, q: confusion.cohen_kappa(e.confusion), span=_SIGNED
    ),
    Definition("cohen_kappa_linear", SINGLE, _weighted_kappa(1), listed=False, span=_SIGNED),
    Definition("cohen_kappa_quadratic", SINGLE, _weighted_kappa(2), listed=False, span=_SIGNED),
    Definition(
        "subset_accuracy",
        MULTILABEL,
        lambda e, q: label_sets.subset_accuracy(e.sets),
        needs_rows=True,
    ),
    Definition(
        "hamming_loss",
        MULTILABEL,
        lambda e, q: label_sets.hamming_loss(e.sets, e.listed),
        needs_negatives=True,
        higher_is_better=False,
    ),
    Definition("token_accuracy", ("spans",), lambda e, q: label_sets.token_accuracy(e.counts)),
    _rate("precision", lambda c: c.tp / c.predicted),
    _rate("recall", lambda c: c.tp / c.support),
    Definition("f{}", ALL, _fbeta, OVER_ROWS_TOO),
    _rate("jaccard", lambda c: c.tp / (c.support + c.fp)),
    _rate("specificity", lambda c: c.tn / (c.tn + c.fp)),
    _rate("npv", lambda c: c.tn / (c.tn + c.fn)),
    _rate("fpr", lambda c: c.fp / (c.tn + c.fp), higher_is_better=False),
    replace(
        _rate("fnr", lambda c: c.fn / c.support, higher_is_better=False),
        tasks=ROW_TASKS,
        averages=OVER_LABELS,
        listed_averages=("binary",),
        needs_negatives=True,
    ),
    _rate(
        "positive_likelihood_ratio",
        lambda c: (c.tp / c.support) / (c.fp / (c.tn + c.fp)),
        span=_POSITIVE,
        undefined=np.nan,
    ),
    _rate(
        "negative_likelihood_ratio",
        lambda c: (c.fn / c.support) / (c.tn / (c.tn + c.fp)),
        span=_POSITIVE,
        higher_is_better=False,
        undefined=np.nan,
    ),
    _rate("selection_rate", lambda c: c.predicted / c.total, listed=False),
    _area("roc_auc", lambda query: partial(curves.roc_auc, max_fpr=query.number)),
    _area("average_precision", lambda query: curves.average_precision),
    _loss("log_loss", lambda e, q: e.scores.loss(q.ids(e), squared=False)),
    _loss("perplexity", lambda e, q: np.exp(e.scores.loss(q.ids(e), squared=False)), listed=False),
    _loss("normalized_entropy", _normalized_entropy, listed=False),
    _loss("brier", _brier, span=(0, 1)),
    _loss("ece", lambda e, q: e.scores.ece(q.ids(e), q.number or 15), "calibration", span=(0, 1)),
    _at_k("top_{}_accuracy", "multiclass", lambda s, k, _: s.top_k_accuracy(k)),
    _at_k("precision_at_{}", "multilabel", lambda s, k, zero: s.found_at(k, False, zero)),
    _at_k("recall_at_{}", "multilabel", lambda s, k, zero: s.found_at(k, True, zero)),
    *map(_ranking, (*MEASURES, *MEASURES_AT_K)),
]
METRICS = {metric.name: metric for metric in TABLE}
PER_LABEL = {
    "precision": Query(METRICS["precision"]),
    "recall": Query(METRICS["recall"]),
    "f1": Query(METRICS["f{}"], number=1),
}


ALIASES = {"dice": "f1", "iou": "jaccard", "auroc": "roc_auc", "map": "average_precision"}
"""As in the libraries that they come from, these need no average: it is macro but for Binary."""
