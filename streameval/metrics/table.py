"""The one table of metrics, behind `compute`, the methods, reports and gates.

To add a metric, add an entry to TABLE: `_rate` for an expression in one label's outcomes, or a
`Definition` with any function of the metric inputs and the query. Reports keep the table's order.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from streameval.metrics import formulas, gini, hinge, one_against_one, point_names, risk_coverage
from streameval.metrics.calibration_table import CALIBRATION_METRICS
from streameval.metrics.metric import Metric
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.operating_points import EqualErrorRate, KolmogorovSmirnov
from streameval.metrics.outcomes import Rate
from streameval.metrics.queries import (
    ALL,
    MEAN,
    MULTILABEL,
    OVER_LABELS,
    OVER_ROWS_TOO,
    ROW_TASKS,
    SINGLE,
    Definition,
    Query,
)
from streameval.metrics.shares import F_SCORE, RIGHT_ROWS, SOME_ROWS

_UNIT = (0, 1)
_POSITIVE = (0, np.inf)
_SIGNED = (-1, 1)


def _rate(
    name: str,
    rate: Rate,
    listed: bool = True,
    span: tuple[float, float] = _UNIT,
    higher_is_better: bool = True,
    undefined: float | None = None,
) -> Definition:
    """Define a metric by a formula over each label's outcomes, as a user's Metric does."""
    metric = Metric(name, rate, higher_is_better, undefined=undefined)
    definition = replace(metric.definition, listed=listed, span=span)
    if definition.needs_negatives:
        return replace(definition, listed_averages=("binary",))
    return definition


def _loss(
    name: str,
    formula: Callable[[MetricInputs, Query], Any],
    listed: bool = True,
    span: tuple[float, float] = _POSITIVE,
) -> Definition:
    """Define a metric of probabilities, for which lower is better."""
    return Definition(
        name, ROW_TASKS, formula, listed=listed, higher_is_better=False, needs="losses", span=span
    )


def _ranking(name: str, **options: Any) -> Definition:
    """Define a metric that the ranking tally keeps under the same name."""
    return Definition(
        name, ("multiclass", "multilabel"), formulas.ranking, needs="ranking", **options
    )


UNANSWERED = Definition(
    "unanswered", SINGLE, formulas.unanswered, listed=False, higher_is_better=False, share=SOME_ROWS
)

TABLE = [
    # Metrics of a whole confusion matrix.
    Definition("accuracy", SINGLE, formulas.accuracy, share=RIGHT_ROWS),
    Definition("balanced_accuracy", SINGLE, formulas.balanced_accuracy),
    Definition(
        "balanced_accuracy_adjusted",
        SINGLE,
        formulas.adjusted_balanced_accuracy,
        listed=False,
        span=_SIGNED,
    ),
    Definition("mcc", SINGLE, formulas.mcc, span=_SIGNED),
    UNANSWERED,
    Definition("cohen_kappa", SINGLE, formulas.cohen_kappa, span=_SIGNED),
    Definition("cohen_kappa_linear", SINGLE, formulas.linear_kappa, listed=False, span=_SIGNED),
    Definition(
        "cohen_kappa_quadratic", SINGLE, formulas.quadratic_kappa, listed=False, span=_SIGNED
    ),
    # Metrics of rows with several labels or spans.
    Definition(
        "subset_accuracy", MULTILABEL, formulas.subset_accuracy, needs_rows=True, share=RIGHT_ROWS
    ),
    Definition(
        "hamming_loss",
        MULTILABEL,
        formulas.hamming_loss,
        needs_negatives=True,
        higher_is_better=False,
    ),
    Definition("token_accuracy", ("spans",), formulas.token_accuracy),
    # Rates that each label has.
    _rate("precision", lambda c: c.tp / c.predicted),
    _rate("recall", lambda c: c.tp / c.support),
    Definition("f{}", ALL, formulas.fbeta, OVER_ROWS_TOO, share=F_SCORE),
    _rate("jaccard", lambda c: c.tp / (c.support + c.fp)),
    _rate("specificity", lambda c: c.tn / (c.tn + c.fp)),
    _rate("npv", lambda c: c.tn / (c.tn + c.fn)),
    _rate("fpr", lambda c: c.fp / (c.tn + c.fp), higher_is_better=False),
    # FNR reads no true negatives, but is offered exactly where FPR is.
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
    _rate("prevalence", lambda c: c.support / c.total, listed=False),
    # Areas under curves.
    Definition("roc_auc", ROW_TASKS, formulas.roc_auc, OVER_LABELS, needs="curves"),
    Definition(
        "gini", ROW_TASKS, gini.gini, OVER_LABELS, listed=False, needs="curves", span=_SIGNED
    ),
    Definition(
        "aurc",
        SINGLE,
        risk_coverage.aurc,
        listed=False,
        higher_is_better=False,
        needs="curves",
        lacks=risk_coverage.lacks,
    ),
    Definition(
        "average_precision", ROW_TASKS, formulas.average_precision, OVER_LABELS, needs="curves"
    ),
    # Points on curves. Those with a number in their name are made by point_names.
    point_names.defined("ks", KolmogorovSmirnov()),
    point_names.defined("eer", EqualErrorRate(), higher_is_better=False),
    # Metrics of probabilities.
    _loss("log_loss", formulas.log_loss),
    _loss("perplexity", formulas.perplexity, listed=False),
    _loss("normalized_entropy", formulas.normalized_entropy, listed=False),
    _loss("brier", formulas.brier, span=_UNIT),
    *CALIBRATION_METRICS,
    Definition(
        "nan_rows",
        ROW_TASKS + MEAN,
        formulas.nan_rows,
        higher_is_better=False,
        needs="nan",
        span=_POSITIVE,
    ),
    # Metrics of pairs of classes, and of margins. Like areas, they may be known only by bounds.
    Definition(
        "roc_auc_ovo",
        ("multiclass",),
        one_against_one.roc_auc,
        ("macro", "weighted"),
        listed=False,
        needs="curves",
        lacks=one_against_one.lacks,
    ),
    Definition(
        "hinge_loss",
        SINGLE,
        hinge.hinge_loss,
        listed=False,
        higher_is_better=False,
        needs="curves",
        span=_POSITIVE,
        lacks=hinge.lacks,
    ),
    # Metrics of each row's k best scores.
    Definition(
        "top_{}_accuracy", ("multiclass",), formulas.top_k_accuracy, needs="top_k", share=SOME_ROWS
    ),
    Definition("precision_at_{}", MULTILABEL, formulas.precision_at_k, needs="top_k"),
    Definition("recall_at_{}", MULTILABEL, formulas.recall_at_k, needs="top_k"),
    # Metrics of each row's ranking of the labels.
    _ranking("lrap"),
    _ranking("coverage_error", higher_is_better=False, span=_POSITIVE),
    _ranking("ranking_loss", higher_is_better=False),
    _ranking("mrr"),
    replace(_ranking("ndcg", listed=False, lacks=formulas.lacks_grades), tasks=MULTILABEL),
    _ranking("ndcg_at_{}"),
    _ranking("map_at_{}"),
    _ranking("hit_rate_at_{}", share=SOME_ROWS),
    # The metric of a number for each row.
    Definition("mean", MEAN, lambda inputs, query: inputs.means.mean, span=(-np.inf, np.inf)),
]

METRICS = {metric.name: metric for metric in TABLE}

PER_LABEL = {
    "precision": Query(METRICS["precision"]),
    "recall": Query(METRICS["recall"]),
    "f1": Query(METRICS["f{}"], number=1),
}
"""The columns of a report's table of labels."""

ALIASES = {"dice": "f1", "iou": "jaccard", "auroc": "roc_auc", "map": "average_precision"}
"""Other libraries' names. As there, they need no average: it is macro, except for Binary."""
