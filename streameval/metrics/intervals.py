"""Confidence intervals from counts. docs/uncertainty.md gives the method and its coverage."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from streameval.errors import ApproximationWarning, InputError
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.metrics import curves, names
from streameval.metrics.confusion import TWO_BY_TWO, Confusion
from streameval.metrics.distributions import clopper_pearson
from streameval.metrics.entries import Entries
from streameval.metrics.evidence import Evidence
from streameval.metrics.label_sets import LabelSets
from streameval.metrics.metric import Named
from streameval.metrics.outcomes import Outcomes
from streameval.metrics.queries import Query
from streameval.metrics.table import METRICS, PER_LABEL, UNANSWERED

DRAWS, FEWEST_DRAWS = 2000, 400
SMALL_CLASS = 10

_CELLS_TO_DRAW = 500_000
_CELLS_A_BLOCK = 1 << 21
_WEIGHTED = "weighted or decayed counts do not say how many rows stand behind them"
_ONE, _TWO = Vocabulary.numbered(1), Vocabulary.numbered(2)


class Interval(NamedTuple):
    """A metric's `estimate`, and the `low` and `high` ends of its confidence interval.

    >>> import streameval as se
    >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).interval("accuracy").estimate
    0.75
    """

    estimate: float
    low: float
    high: float


Kinds = tuple[Array, Array]
"""Kinds of row, and how many there are of each."""


@dataclass(frozen=True)
class Sampler:
    level: float
    seed: int

    def interval(
        self,
        estimate: float,
        seen: Kinds,
        pseudo: Sequence[Kinds],
        measure: Callable[[Array, Array], Array],
    ) -> Interval:
        """Draws each count from a gamma distribution, once with each kind of `pseudo` rows added.

        `measure` takes kinds of row, and weights with a leading axis of draws.
        """
        rng = np.random.default_rng(self.seed)
        cells = len(seen[1]) + max(len(counts) for _, counts in pseudo)
        draws = min(max(_CELLS_TO_DRAW // cells, FEWEST_DRAWS), DRAWS)
        values: list[list[Array]] = [[] for _ in pseudo]
        for done in range(0, draws, step := max(_CELLS_A_BLOCK // cells, 1)):
            size = min(step, draws - done)
            drawn = rng.standard_gamma(seen[1][:, None], (len(seen[1]), size))
            for results, (kinds, counts) in zip(values, pseudo, strict=True):
                extra = rng.standard_gamma(counts[:, None], (len(counts), size))
                results.append(
                    measure(np.concatenate([seen[0], kinds]), np.concatenate([drawn, extra]).T)
                )
        ends, tail = [estimate], (1 - self.level) / 2
        for each in map(np.concatenate, values):
            if len(defined := each[~np.isnan(each)]):
                ends += np.quantile(defined, [tail, 1 - tail], method="weibull").tolist()
        return Interval(estimate, min(ends), max(ends))


def refusal(query: Query, evidence: Evidence) -> str:
    """Why no honest interval can be given, or nothing if one can."""
    if evidence.counts.weighted:
        return _WEIGHTED
    if query.metric.needs:
        alone = query.metric.name == "roc_auc" and query.average in ("binary", None)
        return "" if alone else "of the score metrics, only one label's ROC AUC has one"
    if evidence.task == "spans" and (query.labels is not None or not query.metric.averages):
        return "the spans and tokens of a sentence depend on each other; use a micro average"
    if isinstance(evidence.predictions, Confusion) or query.labels is not None:
        return ""
    if query.average in ("macro", "weighted"):
        return "labels in one row depend on each other, and rows are not kept; use micro or samples"
    t = evidence.outcomes.pooled()
    has_ignored = t.total != evidence.counts.rows * len(evidence.labels)
    if not evidence.sets.has_rows or (has_ignored and query.metric.needs_negatives):
        return "the counts by row do not hold what it needs"
    return ""


def interval(query: Query, evidence: Evidence, sampler: Sampler) -> Interval:
    if reason := refusal(query, evidence):
        raise InputError(f"{query.name} has no interval here: {reason}")
    estimate = float(names.value(query, evidence))
    if np.isnan(estimate):
        return Interval(estimate, estimate, estimate)
    if query.metric.needs:
        return _delong(evidence, query.ids(evidence), sampler.level)
    if query.labels is not None:
        t = evidence.outcomes_of(evidence.ids(query.labels))
        matrix = Confusion.of(TWO_BY_TWO, np.concatenate([t.tn, t.fp, t.fn, t.tp]), 2)
        evidence = Evidence("binary", _TWO, evidence.counts, matrix, positive=1)
        query = query._replace(labels=None, average="binary")
    if isinstance(evidence.predictions, LabelSets):
        return _of_rows(query, evidence, estimate, sampler)
    confusion = evidence.confusion
    if is_accuracy(query, confusion) or query.metric is UNANSWERED:
        rows = evidence.counts.rows
        return Interval(estimate, *clopper_pearson(round(estimate * rows), rows, sampler.level))
    classes = np.arange(2) if evidence.task == "binary" else evidence.averaged_ids
    masses = pseudo_masses(query, evidence, classes, confusion.outcomes.fn)
    hits = np.column_stack([classes, classes]), masses
    return sampler.interval(
        estimate,
        (confusion.pairs.keys, confusion.pairs.weight),
        [pseudo_errors(classes, masses), hits],
        lambda pairs, weights: query(
            replace(evidence, predictions=Confusion.of(pairs, weights, confusion.size))
        ),
    )


def is_accuracy(query: Query, confusion: Confusion) -> bool:
    same = query.average == "micro" and query.metric in map(
        METRICS.get, ("precision", "recall", "f{}")
    )
    return query.metric is METRICS["accuracy"] or (same and not confusion.missed)


def pseudo_masses(query: Query, evidence: Evidence, classes: Array, errors: Array) -> Array:
    """Half a row a class, less where more would only widen the interval."""
    if query.average != "macro" and query.metric is not METRICS["balanced_accuracy"]:
        return np.full(len(classes), min(0.5, 2 / len(classes)))
    if len(classes) > 2 and np.median(evidence.outcomes.support[classes]) < SMALL_CLASS:
        ApproximationWarning.issue(
            f"most classes have under {SMALL_CLASS} rows, so macro averages are biased, "
            "and their intervals may miss more often than their level says"
        )
    return 0.5 * np.minimum(1, 3 / np.maximum(errors[classes], 1))


def pseudo_errors(classes: Array, masses: Array) -> Kinds:
    """Each class's mass is spread over a few other classes, so that many classes stay sparse."""
    if len(classes) == 1:
        return np.array([[classes[0], -1]]), masses
    shifts = np.unique(np.linspace(1, len(classes) - 1, 3).astype(int))
    cells = [np.column_stack([classes, np.roll(classes, shift)]) for shift in shifts]
    return np.concatenate(cells), np.tile(masses / len(shifts), len(shifts))


def for_report(
    evidence: Evidence, per_label: bool, more: Sequence[Named] = ()
) -> dict[str, tuple[float, float]]:
    """95% intervals of the listed metrics, and of any `more`, that have one, by name."""

    def queries() -> Iterator[tuple[str, Query]]:
        yield from ((query.name, query) for query in names.listed(evidence))
        for named in more:
            with suppress(InputError):  # A group may lack a label that the name has.
                yield str(named), names.parse(named, evidence)
        for label in evidence.labels.values[evidence.averaged_ids].tolist() if per_label else ():
            for name, query in PER_LABEL.items():
                yield f"{name}[{label}]", query._replace(labels=[label])

    if evidence.counts.weighted:
        raise InputError(f"there are no intervals here: {_WEIGHTED}")
    return {
        name: interval(query, evidence, Sampler(0.95, 0))[1:]
        for name, query in queries()
        if not refusal(query, evidence)
    }


def _of_rows(query: Query, evidence: Evidence, estimate: float, sampler: Sampler) -> Interval:
    def measure(kinds: Array, weights: Array) -> Array:
        true, predicted, shared = kinds.T
        drawn = Entries(kinds, weights)
        tp, fp, fn = (
            (weights @ each)[:, None] for each in (shared, predicted - shared, true - shared)
        )
        pooled = Outcomes.out_of(drawn.sum()[:, None] * len(evidence.labels), tp, fp, fn)
        return query(replace(evidence, labels=_ONE, predictions=LabelSets(pooled, drawn)))

    rows = evidence.sets.overlaps
    size = max(round(rows.weight @ rows.keys[:, 0] / evidence.counts.rows), 1)
    wrong, right = np.array([[size, 0, 0], [0, size, 0]]), np.array([[size, size, size]])
    seen = rows.keys, rows.weight
    return sampler.interval(
        estimate, seen, [(wrong, np.full(2, 0.5)), (right, np.ones(1))], measure
    )


def _delong(evidence: Evidence, ids: Array | None, level: float) -> Interval:
    area = Interval(*evidence.area(curves.roc_auc, None, ids)[:, 0].tolist())
    steps, variance = evidence.steps(ids), 0.0
    # Each row's share of the other class that it outranks, or that outranks it.
    sides = (
        (steps.positives, steps.fp, 1 - area.estimate),
        (steps.negatives, steps.tp, area.estimate),
    )
    for rows, others, mean in sides:
        shares, total = (others[:-1] + others[1:]) / (2 * others[-1]), float(rows.sum())
        variance += rows @ (shares - mean) ** 2 / (total * (total - 1)) if total > 1 else np.inf
    if variance == 0:
        ApproximationWarning.issue(
            "the scores show no spread, so DeLong's interval has no width; it understates the doubt"
        )
    margin = NormalDist().inv_cdf((1 + level) / 2) * float(np.sqrt(variance))
    return Interval(area.estimate, max(area.low - margin, 0.0), min(area.high + margin, 1.0))
