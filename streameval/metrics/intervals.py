"""Confidence intervals of one model, whose rows are independent."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, cast

import numpy as np

from streameval.cached import cached
from streameval.errors import ApproximationWarning
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.metrics import auc_intervals, curves, names
from streameval.metrics.confusion import TWO_BY_TWO, Confusion
from streameval.metrics.distributions import clopper_pearson
from streameval.metrics.entries import Entries
from streameval.metrics.interval_method import NO_SQUARES, IntervalMethod
from streameval.metrics.label_sets import LabelSets
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.outcomes import Outcomes
from streameval.metrics.queries import Query
from streameval.metrics.sampler import Interval as Interval  # Pickles of release 1.0 look here.
from streameval.metrics.sampler import RowKinds, Sampler
from streameval.metrics.table import METRICS, UNANSWERED
from streameval.state.tables.table import Table
from streameval.state.tallies.label_sets import OUTCOMES, OVERLAPS
from streameval.state.tallies.tally import PAIRS

SMALL_CLASS = 10

_ONE_LABEL = Vocabulary.numbered(1)
_TWO_LABELS = Vocabulary.numbered(2)
_ROUNDING = 1e-12

# The weights of pseudo-rows, in rows. docs/uncertainty.md gives the coverage that they yield.
PSEUDO_ROWS_A_CLASS = 0.5
_PSEUDO_ROWS_IN_ALL = 2
_FEW_ERRORS = 3
_OTHER_CLASSES = 3


class IndependentIntervals(IntervalMethod):
    """Intervals of one model, which take its rows as independent."""

    def __init__(self, inputs: MetricInputs) -> None:
        self.inputs = inputs
        self._is_single_label = isinstance(inputs.predictions, Confusion)

    def estimate(self, query: Query) -> Any:
        return names.value(query, self.inputs)

    @property
    def lacks_squares(self) -> bool:
        return self._squares is None

    def refusal(self, query: Query) -> str:
        inputs = self.inputs
        if self.lacks_squares:
            return NO_SQUARES
        if query.metric.needs:
            return refusal_for_scores(query, inputs)
        if inputs.task == "spans" and (query.labels is not None or not query.metric.averages):
            return "the spans and tokens of a sentence depend on each other; use a micro average"
        if self._is_single_label or query.labels is not None:
            return ""
        return refusal_for_sets(query, inputs)

    def _interval_around(self, estimate: float, query: Query, sampler: Sampler) -> Interval:
        inputs = self.inputs
        if query.metric.needs:
            return _auc_interval(inputs, query.ids(inputs), sampler)
        if query.labels is not None:
            seen = self._against_the_rest(inputs.ids(query.labels))
            matrix = Confusion.of(TWO_BY_TWO, seen.rows * seen.weight, 2)
            inputs = MetricInputs("binary", _TWO_LABELS, inputs.counts, matrix, positive=1)
            query = query._replace(labels=None, average="binary")
            return _confusion_interval(query, inputs, seen, estimate, sampler)
        if self._is_single_label:
            return _confusion_interval(query, inputs, self._seen, estimate, sampler)
        return sampler.interval(
            estimate,
            self._seen,
            [pseudo_sets(self._seen, are_right) for are_right in (False, True)],
            lambda kinds, weights: query(inputs_from_overlaps(inputs, kinds, weights)),
        )

    @cached
    def _squares(self) -> Array | None:
        return self.inputs.counts.squares((PAIRS if self._is_single_label else OVERLAPS).name)

    @cached
    def _seen(self) -> RowKinds:
        """Return the kinds of row that were counted."""
        assert self._squares is not None
        inputs = self.inputs
        rows = inputs.confusion.pairs if self._is_single_label else inputs.sets.overlaps
        return RowKinds.of(rows.keys, rows.weight, self._squares[:, 0])

    def _against_the_rest(self, ids: Array) -> RowKinds:
        """Return the four kinds of row that one label has against all the others."""

        def cells(inputs: MetricInputs) -> Array:
            outcomes = inputs.outcomes_of(ids)
            return np.concatenate([outcomes.tn, outcomes.fp, outcomes.fn, outcomes.tp])

        return RowKinds.of(TWO_BY_TWO, cells(self.inputs), cells(self._squared))

    @cached
    def _squared(self) -> MetricInputs:
        """Return the metric inputs with each weight replaced by its square."""
        inputs = self.inputs
        counts = inputs.counts
        squares = self._squares
        if not counts.weighted:
            return inputs
        assert squares is not None
        if self._is_single_label:
            pairs = Confusion.of(self._seen.keys, squares[:, 0], inputs.confusion.size)
            return replace(inputs, predictions=pairs)
        tables = {
            name: Table(counts[name].keys, cast(Array, counts.squares(name)))
            for name in (OUTCOMES.name, OVERLAPS.name)
        }
        return replace(inputs, predictions=LabelSets.of(counts.holding(tables)))


def refusal_for_scores(query: Query, inputs: MetricInputs) -> str:
    """Return why a metric of scores has no interval, or "" if it has one."""
    if query.metric.name != "roc_auc" or query.average not in ("binary", None):
        return "of the score metrics, only one label's ROC AUC has one"
    return "curves keep no sums of squared weights" if inputs.counts.weighted else ""


def refusal_for_sets(query: Query, inputs: MetricInputs) -> str:
    """Return why a metric over all of a row's labels has no interval, or "" if it has one."""
    if query.average in ("macro", "weighted"):
        return "labels in one row depend on each other, and rows are not kept; use micro or samples"
    cells = inputs.total * len(inputs.labels)
    has_ignored = abs(inputs.outcomes.pooled().total - cells) > _ROUNDING * cells
    if not inputs.sets.has_rows or (has_ignored and query.metric.needs_negatives):
        return "the counts by row do not hold what it needs"
    return ""


def _confusion_interval(
    query: Query, inputs: MetricInputs, seen: RowKinds, estimate: float, sampler: Sampler
) -> Interval:
    """Return the interval of a metric of a confusion matrix."""
    confusion = inputs.confusion
    rows = inputs.counts.rows
    is_share_of_rows = is_accuracy(query, confusion) or query.metric is UNANSWERED
    if is_share_of_rows and not inputs.counts.weighted:
        return Interval(estimate, *clopper_pearson(round(estimate * rows), rows, sampler.level))
    classes = np.arange(2) if inputs.task == "binary" else inputs.averaged_ids
    weights = seen.weight_by(seen.keys[:, 0], confusion.size)
    masses = pseudo_masses(query, inputs, classes, confusion.outcomes.fn, weights)
    hits = RowKinds(np.column_stack([classes, classes]), masses, weights[classes])
    errors = pseudo_errors(classes, masses, weights)
    if query.metric is UNANSWERED:
        errors.keys[:, 1] = -1  # The errors that this metric counts predict no label.

    def measure(pairs: Array, drawn: Array) -> Array:
        return query(replace(inputs, predictions=Confusion.of(pairs, drawn, confusion.size)))

    return sampler.interval(estimate, seen, [errors, hits], measure)


def is_accuracy(query: Query, confusion: Confusion) -> bool:
    """Return whether the query is accuracy, or a micro average that equals it."""
    if query.metric is METRICS["accuracy"]:
        return True
    rates = (METRICS["precision"], METRICS["recall"], METRICS["f{}"])
    return query.average == "micro" and query.metric in rates and not confusion.missed


def pseudo_masses(
    query: Query, inputs: MetricInputs, classes: Array, errors: Array, weights: Array
) -> Array:
    """Return each class's pseudo-rows: half a row, or less where that only adds width."""
    if query.average != "macro" and query.metric is not METRICS["balanced_accuracy"]:
        return np.full(len(classes), min(PSEUDO_ROWS_A_CLASS, _PSEUDO_ROWS_IN_ALL / len(classes)))
    rows = inputs.outcomes.support / weights
    if len(classes) > 2 and np.median(rows[classes]) < SMALL_CLASS:
        ApproximationWarning.issue(
            f"most classes have under {SMALL_CLASS} rows, so macro averages are biased, "
            "and their intervals may miss more often than their level says"
        )
    wrong_rows = np.maximum((errors / weights)[classes], 1)
    return PSEUDO_ROWS_A_CLASS * np.minimum(1, _FEW_ERRORS / wrong_rows)


def pseudo_errors(classes: Array, masses: Array, weights: Array) -> RowKinds:
    """Return wrong pseudo-rows. Each class predicts only a few others, to stay sparse."""
    if len(classes) == 1:
        return RowKinds(np.array([[classes[0], -1]]), masses, weights[classes])
    shifts = np.unique(np.linspace(1, len(classes) - 1, _OTHER_CLASSES).astype(int))
    cells = np.concatenate(
        [np.column_stack([classes, np.roll(classes, shift)]) for shift in shifts]
    )
    return RowKinds(cells, np.tile(masses / len(shifts), len(shifts)), weights[cells[:, 0]])


def pseudo_sets(seen: RowKinds, are_right: bool) -> RowKinds:
    """Return a pseudo-row with the usual number of labels.

    Its labels are all found if `are_right`. Otherwise half of it misses them and half invents them.
    """
    size = max(round(np.average(seen.keys[:, 0], weights=seen.rows * seen.weight)), 1)
    kinds = np.array([[size] * 3] if are_right else [[size, 0, 0], [0, size, 0]])
    weight = seen.weight_by(np.zeros(len(seen.keys), np.int64), 1)
    return RowKinds(kinds, np.full(len(kinds), 1 / len(kinds)), weight.repeat(len(kinds)))


def inputs_from_overlaps(inputs: MetricInputs, kinds: Array, weights: Array) -> MetricInputs:
    """Return inputs that pool all labels, from rows by how many were true, predicted and both."""
    true, predicted, shared = kinds.T
    drawn = Entries(kinds, weights)
    tp = (weights @ shared)[:, None]
    fp = (weights @ (predicted - shared))[:, None]
    fn = (weights @ (true - shared))[:, None]
    pooled = Outcomes.out_of(drawn.sum()[:, None] * len(inputs.labels), tp, fp, fn)
    return replace(inputs, labels=_ONE_LABEL, predictions=LabelSets(pooled, drawn))


def _auc_interval(inputs: MetricInputs, ids: Array | None, sampler: Sampler) -> Interval:
    """Return the interval of one ROC AUC, widened by what the sketch leaves uncertain."""
    area, least, most = inputs.area(curves.roc_auc, None, ids)[:, 0].tolist()
    steps = inputs.steps(ids)
    variance = auc_intervals.variance(steps, area)
    if sampler.method == "delong":
        margin = auc_intervals.normal_margin(variance, sampler.level)
        return Interval(area, max(least - margin, 0.0), min(most + margin, 1.0))
    positives = float(steps.tp[-1])
    negatives = float(steps.fp[-1])
    low, high = auc_intervals.corrected(area, variance, positives, negatives, sampler.level)
    return Interval(area, max(low + least - area, 0.0), min(high + most - area, 1.0))
