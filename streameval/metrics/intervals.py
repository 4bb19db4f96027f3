"""Confidence intervals of one model, whose rows are independent."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, cast

import numpy as np

from streameval.cached import cached
from streameval.counts.label_sets import OUTCOMES, OVERLAPS
from streameval.counts.table import Table
from streameval.counts.tally import PAIRS
from streameval.errors import ApproximationWarning
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.metrics import auc_intervals, curves, names
from streameval.metrics.confusion import TWO_BY_TWO, Confusion
from streameval.metrics.distributions import clopper_pearson
from streameval.metrics.doubt import NO_SQUARES, Doubt
from streameval.metrics.entries import Entries
from streameval.metrics.evidence import Evidence
from streameval.metrics.label_sets import LabelSets
from streameval.metrics.outcomes import Outcomes
from streameval.metrics.queries import Query
from streameval.metrics.sampler import Interval as Interval  # Pickles of release 1.0 look here.
from streameval.metrics.sampler import Kinds, Sampler
from streameval.metrics.table import METRICS, UNANSWERED

SMALL_CLASS = 10

_ONE, _TWO = Vocabulary.numbered(1), Vocabulary.numbered(2)


class Independent(Doubt):
    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self._is_single_label = evidence, isinstance(evidence.predictions, Confusion)

    def estimate(self, query: Query) -> Any:
        return names.value(query, self.evidence)

    @property
    def lacks_squares(self) -> bool:
        return self._squares is None

    def refusal(self, query: Query) -> str:
        evidence = self.evidence
        if self.lacks_squares:
            return NO_SQUARES
        if query.metric.needs:
            return refusal_for_scores(query, evidence)
        if evidence.task == "spans" and (query.labels is not None or not query.metric.averages):
            return "the spans and tokens of a sentence depend on each other; use a micro average"
        if self._is_single_label or query.labels is not None:
            return ""
        return refusal_for_sets(query, evidence)

    def _around(self, estimate: float, query: Query, sampler: Sampler) -> Interval:
        evidence = self.evidence
        if query.metric.needs:
            return _of_an_area(evidence, query.ids(evidence), sampler)
        if query.labels is not None:
            seen = self._against_the_rest(evidence.ids(query.labels))
            matrix = Confusion.of(TWO_BY_TWO, seen.rows * seen.weight, 2)
            evidence = Evidence("binary", _TWO, evidence.counts, matrix, positive=1)
            query = query._replace(labels=None, average="binary")
            return _of_pairs(query, evidence, seen, estimate, sampler)
        if self._is_single_label:
            return _of_pairs(query, evidence, self._seen, estimate, sampler)
        return sampler.interval(
            estimate,
            self._seen,
            [pseudo_sets(self._seen, are_right) for are_right in (False, True)],
            lambda kinds, weights: query(of_overlaps(evidence, kinds, weights)),
        )

    @cached
    def _squares(self) -> Array | None:
        return self.evidence.counts.squares((PAIRS if self._is_single_label else OVERLAPS).name)

    @cached
    def _seen(self) -> Kinds:
        evidence, squares = self.evidence, self._squares
        assert squares is not None
        rows = evidence.confusion.pairs if self._is_single_label else evidence.sets.overlaps
        return Kinds.of(rows.keys, rows.weight, squares[:, 0])

    def _against_the_rest(self, ids: Array) -> Kinds:
        both = (each.outcomes_of(ids) for each in (self.evidence, self._squared))
        return Kinds.of(TWO_BY_TWO, *(np.concatenate([t.tn, t.fp, t.fn, t.tp]) for t in both))

    @cached
    def _squared(self) -> Evidence:
        """With each weight's square in its place."""
        evidence, counts, squares = self.evidence, self.evidence.counts, self._squares
        if not counts.weighted:
            return evidence
        assert squares is not None
        if self._is_single_label:
            pairs = Confusion.of(self._seen.keys, squares[:, 0], evidence.confusion.size)
            return replace(evidence, predictions=pairs)
        tables = {
            name: Table(counts[name].keys, cast(Array, counts.squares(name)))
            for name in (OUTCOMES.name, OVERLAPS.name)
        }
        return replace(evidence, predictions=LabelSets.of(counts.holding(tables)))


def refusal_for_scores(query: Query, evidence: Evidence) -> str:
    if query.metric.name != "roc_auc" or query.average not in ("binary", None):
        return "of the score metrics, only one label's ROC AUC has one"
    return "curves keep no sums of squared weights" if evidence.counts.weighted else ""


def refusal_for_sets(query: Query, evidence: Evidence) -> str:
    if query.average in ("macro", "weighted"):
        return "labels in one row depend on each other, and rows are not kept; use micro or samples"
    cells = evidence.total * len(evidence.labels)
    has_ignored = abs(evidence.outcomes.pooled().total - cells) > 1e-12 * cells
    if not evidence.sets.has_rows or (has_ignored and query.metric.needs_negatives):
        return "the counts by row do not hold what it needs"
    return ""


def _of_pairs(
    query: Query, evidence: Evidence, seen: Kinds, estimate: float, sampler: Sampler
) -> Interval:
    confusion, rows = evidence.confusion, evidence.counts.rows
    is_share_of_rows = is_accuracy(query, confusion) or query.metric is UNANSWERED
    if is_share_of_rows and not evidence.counts.weighted:
        return Interval(estimate, *clopper_pearson(round(estimate * rows), rows, sampler.level))
    classes = np.arange(2) if evidence.task == "binary" else evidence.averaged_ids
    weights = seen.weight_by(seen.keys[:, 0], confusion.size)
    masses = pseudo_masses(query, evidence, classes, confusion.outcomes.fn, weights)
    hits = Kinds(np.column_stack([classes, classes]), masses, weights[classes])
    errors = pseudo_errors(classes, masses, weights)
    if query.metric is UNANSWERED:
        errors.keys[:, 1] = -1
    return sampler.interval(
        estimate,
        seen,
        [errors, hits],
        lambda pairs, drawn: query(
            replace(evidence, predictions=Confusion.of(pairs, drawn, confusion.size))
        ),
    )


def is_accuracy(query: Query, confusion: Confusion) -> bool:
    same = query.average == "micro" and query.metric in map(
        METRICS.get, ("precision", "recall", "f{}")
    )
    return query.metric is METRICS["accuracy"] or (same and not confusion.missed)


def pseudo_masses(
    query: Query, evidence: Evidence, classes: Array, errors: Array, weights: Array
) -> Array:
    """Half a row a class, less where more would only widen the interval."""
    if query.average != "macro" and query.metric is not METRICS["balanced_accuracy"]:
        return np.full(len(classes), min(0.5, 2 / len(classes)))
    rows = evidence.outcomes.support / weights
    if len(classes) > 2 and np.median(rows[classes]) < SMALL_CLASS:
        ApproximationWarning.issue(
            f"most classes have under {SMALL_CLASS} rows, so macro averages are biased, "
            "and their intervals may miss more often than their level says"
        )
    return 0.5 * np.minimum(1, 3 / np.maximum((errors / weights)[classes], 1))


def pseudo_errors(classes: Array, masses: Array, weights: Array) -> Kinds:
    """Each class's mass is spread over a few other classes, so that many classes stay sparse."""
    if len(classes) == 1:
        return Kinds(np.array([[classes[0], -1]]), masses, weights[classes])
    shifts = np.unique(np.linspace(1, len(classes) - 1, 3).astype(int))
    cells = np.concatenate([np.column_stack([classes, np.roll(classes, n)]) for n in shifts])
    return Kinds(cells, np.tile(masses / len(shifts), len(shifts)), weights[cells[:, 0]])


def pseudo_sets(seen: Kinds, are_right: bool) -> Kinds:
    """A row with the usual number of labels: all found, or half missed and half made up."""
    size = max(round(np.average(seen.keys[:, 0], weights=seen.rows * seen.weight)), 1)
    kinds = np.array([[size] * 3] if are_right else [[size, 0, 0], [0, size, 0]])
    weight = seen.weight_by(np.zeros(len(seen.keys), np.int64), 1)
    return Kinds(kinds, np.full(len(kinds), 1 / len(kinds)), weight.repeat(len(kinds)))


def of_overlaps(evidence: Evidence, kinds: Array, weights: Array) -> Evidence:
    """All labels as one, from rows by how many were true, predicted, and both."""
    (true, predicted, shared), drawn = kinds.T, Entries(kinds, weights)
    tp, fp, fn = ((weights @ each)[:, None] for each in (shared, predicted - shared, true - shared))
    pooled = Outcomes.out_of(drawn.sum()[:, None] * len(evidence.labels), tp, fp, fn)
    return replace(evidence, labels=_ONE, predictions=LabelSets(pooled, drawn))


def _of_an_area(evidence: Evidence, ids: Array | None, sampler: Sampler) -> Interval:
    """Each end is moved out by what the sketch leaves unsure."""
    area, least, most = evidence.area(curves.roc_auc, None, ids)[:, 0].tolist()
    variance = auc_intervals.variance(steps := evidence.steps(ids), area)
    if sampler.method == "delong":
        margin = auc_intervals.normal_margin(variance, sampler.level)
        return Interval(area, max(least - margin, 0.0), min(most + margin, 1.0))
    sizes = float(steps.tp[-1]), float(steps.fp[-1])
    low, high = auc_intervals.corrected(area, variance, *sizes, sampler.level)
    return Interval(area, max(low + least - area, 0.0), min(high + most - area, 1.0))
