"""The formulas in the table of metrics. Each takes the metric inputs and the query."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.metrics import confusion, curves, label_sets
from streameval.metrics.arithmetic import mean, ratio
from streameval.metrics.curves import ENDS, Area
from streameval.metrics.metric import over_labels
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.queries import Query
from streameval.metrics.scores import WIDE


def accuracy(inputs: MetricInputs, query: Query) -> Any:
    return confusion.accuracy(inputs.confusion)


def balanced_accuracy(inputs: MetricInputs, query: Query) -> Any:
    return confusion.balanced_accuracy(inputs.confusion)


def adjusted_balanced_accuracy(inputs: MetricInputs, query: Query) -> Any:
    return confusion.adjusted_balanced_accuracy(inputs.confusion)


def mcc(inputs: MetricInputs, query: Query) -> Any:
    return confusion.mcc(inputs.confusion, np.nan if query.is_strict else 0.0)


def unanswered(inputs: MetricInputs, query: Query) -> Any:
    """Return the share of rows whose prediction is no label."""
    return ratio(inputs.confusion.missed, inputs.total)


def nan_rows(inputs: MetricInputs, query: Query) -> Any:
    return inputs.means.nan_rows if inputs.task == "mean" else inputs.scores.nan_rows()


def cohen_kappa(inputs: MetricInputs, query: Query) -> Any:
    return confusion.cohen_kappa(inputs.confusion)


def linear_kappa(inputs: MetricInputs, query: Query) -> Any:
    return _weighted_kappa(inputs, power=1)


def quadratic_kappa(inputs: MetricInputs, query: Query) -> Any:
    return _weighted_kappa(inputs, power=2)


def subset_accuracy(inputs: MetricInputs, query: Query) -> Any:
    return label_sets.subset_accuracy(inputs.sets)


def hamming_loss(inputs: MetricInputs, query: Query) -> Any:
    return label_sets.hamming_loss(inputs.sets, inputs.listed)


def token_accuracy(inputs: MetricInputs, query: Query) -> Any:
    return label_sets.token_accuracy(inputs.counts)


def fbeta(inputs: MetricInputs, query: Query) -> Any:
    # In this form an infinite beta gives recall.
    beta: Any = query.number
    fp_share = 1 / (1 + beta * beta)
    return over_labels(
        lambda c: c.tp / (c.tp + fp_share * c.fp + (1 - fp_share) * c.fn), None, inputs, query
    )


def roc_auc(inputs: MetricInputs, query: Query) -> Any:
    ends = _area_ends(partial(curves.roc_auc, max_fpr=query.number), inputs, query)
    return ends[ENDS.index(query.end)]


def average_precision(inputs: MetricInputs, query: Query) -> Any:
    ends = _area_ends(curves.average_precision, inputs, query)
    if query.is_strict:
        ends = np.where(ends[0] == 0, np.nan, ends)  # It is 0 only if there is nothing to find.
    return ends[ENDS.index(query.end)]


def operating_point(inputs: MetricInputs, query: Query) -> Any:
    assert query.metric.point is not None
    with np.errstate(invalid="ignore"):  # A likelihood ratio may be infinite.
        return _area_ends(query.metric.point, inputs, query)[ENDS.index(query.end)]


def log_loss(inputs: MetricInputs, query: Query) -> Any:
    return inputs.scores.loss(query.ids(inputs), squared=False)


def perplexity(inputs: MetricInputs, query: Query) -> Any:
    return np.exp(inputs.scores.loss(query.ids(inputs), squared=False))


def normalized_entropy(inputs: MetricInputs, query: Query) -> Any:
    """Return the log loss divided by that of always forecasting each label's share of the rows."""
    ids = query.ids(inputs)
    loss = inputs.scores.loss(ids, squared=False)
    outcomes = inputs.outcomes if ids is None else inputs.outcomes_of(ids)
    if inputs.task == "multilabel":
        total = outcomes.total
        of_positives = _entropy_term(outcomes.support, total)
        of_negatives = _entropy_term(outcomes.tn + outcomes.fp, total)
        baseline = mean(of_positives + of_negatives, weights=total)
    else:
        baseline = _entropy_term(outcomes.support, inputs.total[..., None]).sum(-1)
    return ratio(loss, baseline)


def brier(inputs: MetricInputs, query: Query) -> Any:
    # As in scikit-learn, two classes are scored as one probability.
    is_halved = inputs.task == "multiclass" and len(inputs.counts.labels) == 2
    return inputs.scores.loss(query.ids(inputs), squared=True) / (2 if is_halved else 1)


def d2_log_loss(inputs: MetricInputs, query: Query) -> Any:
    return 1 - normalized_entropy(inputs, query)


def top_k_accuracy(inputs: MetricInputs, query: Query) -> Any:
    return inputs.scores.top_k_accuracy(query.number or 0)


def precision_at_k(inputs: MetricInputs, query: Query) -> Any:
    return inputs.scores.found_at(query.number or 0, of_true=False, undefined=query.undefined)


def recall_at_k(inputs: MetricInputs, query: Query) -> Any:
    return inputs.scores.found_at(query.number or 0, of_true=True, undefined=query.undefined)


def ranking(inputs: MetricInputs, query: Query) -> Any:
    """Return the measure that the ranking tally keeps under the name of the query's metric."""
    return inputs.scores.ranking(query.metric.name, query.number)


def lacks_grades(inputs: MetricInputs) -> str:
    """Return why the NDCG of the whole order was not kept, or "" if it was."""
    ranking = inputs.scores.tracking.ranking
    if ranking is None or not ranking.is_graded:
        return 'was not tracked; make the accumulator with ranking="graded"'
    return inputs.scores.lacks("ranking")


def _weighted_kappa(inputs: MetricInputs, power: int) -> Any:
    if inputs.labels.is_text and not inputs.labels.fixed:
        raise InputError("weighted kappa uses the labels' order: declare it with labels=")
    if inputs.confusion.missed.any():
        raise InputError(f"weighted kappa has no distance for predictions {inputs.misses_in_words}")
    return confusion.weighted_kappa(inputs.confusion, inputs.listed, power)


def _area_ends(area: Area, inputs: MetricInputs, query: Query) -> Array:
    """Return an area's estimate, low bound and high bound. Warn if the bounds are far apart."""
    ends = inputs.area(area, query.average, query.ids(inputs))
    if query.end == "estimate" and (ends[2] - ends[1] > WIDE).any():
        inputs.scores.warn_of_wide_bounds()
    return ends


def _entropy_term(rows: Any, total: Any) -> Any:
    """Return -p log p for the share p = rows / total, which is 0 where p is."""
    share = ratio(rows, total, 0.0)
    return -share * np.log(np.where(share > 0, share, 1))
