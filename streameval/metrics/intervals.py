"""Confidence intervals of one model, whose rows are independent."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from math import ceil
from typing import Any, cast

import numpy as np

from streameval.cached import cached
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.metrics import (
    auc_intervals,
    calibration,
    curves,
    names,
    point_intervals,
    rare_classes,
    replicates,
)
from streameval.metrics.arithmetic import ratio
from streameval.metrics.calibration_table import CALIBRATION_RATIO
from streameval.metrics.confusion import TWO_BY_TWO, Confusion
from streameval.metrics.distributions import clopper_pearson
from streameval.metrics.entries import Entries
from streameval.metrics.interval_method import NO_SQUARES, IntervalMethod
from streameval.metrics.label_sets import LabelSets
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.outcomes import Outcomes
from streameval.metrics.queries import Query
from streameval.metrics.sampler import (
    DEFAULT_SAMPLER,
    PSEUDO_ROWS_A_CLASS,
    RowKinds,
    Sampler,
    draws_for,
)
from streameval.metrics.sampler import Interval as Interval  # Pickles of release 1.0 look here.
from streameval.metrics.share_intervals import share_ends
from streameval.metrics.table import METRICS, UNANSWERED
from streameval.state.tables.table import Table
from streameval.state.tallies.label_sets import OUTCOMES, OVERLAPS
from streameval.state.tallies.tally import PAIRS

SMALL_CLASS = 10

_SMALL_CLASSES_PER_ROOT_OF_ROWS = 4
"""Past this, simulated 95% intervals of weighted averages often held under 85% of truths."""

_ONE_LABEL = Vocabulary.numbered(1)
_TWO_LABELS = Vocabulary.numbered(2)
_ROUNDING = 1e-12

_MOST_CELLS_DRAWN = 5000
"""A larger confusion matrix, pseudo-rows included, gets its intervals from replicates."""

# The weights of pseudo-rows, in rows. docs/reference/intervals.md has the coverage they give.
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
        if query.metric is CALIBRATION_RATIO:
            return calibration.ratio_refusal(inputs, query)
        if query.metric.needs:
            return refusal_for_scores(query, inputs)
        if inputs.task == "spans" and (query.labels is not None or not query.metric.averages):
            return "the spans and tokens of a sentence depend on each other; use a micro average"
        if self._is_single_label and is_biased_by_weighting(query) and self._has_many_small_classes:
            return (
                f"so many classes have under {SMALL_CLASS} rows that a weighted average is biased "
                "by more than the interval can correct; count more rows, or use accuracy"
            )
        if self._is_single_label or query.labels is not None:
            return ""
        return refusal_for_sets(query, inputs)

    def for_report(self, queries: Mapping[str, Query]) -> dict[str, tuple[float, float]]:
        """Return the ends of each 95% interval, working out together those that are alike."""
        if self.lacks_squares or not self.inputs.total:
            return super().for_report(queries)
        queries = {name: query for name, query in queries.items() if not self.refusal(query)}
        names_by_share = defaultdict(list)
        drawn = {}
        others = {}
        for name, query in queries.items():
            if query.labels is not None and self._is_share_of_label(query):
                names_by_share[id(query.metric), query.zero_division].append(name)
            elif self._is_drawn_from_matrix(query) and not np.isnan(self.estimate(query)):
                drawn[name] = query
            else:
                others[name] = query

        ends = super().for_report(others)
        for alike in names_by_share.values():
            # Two names may mean the same, as "f1[a]" and "dice[a]" do.
            labels = list(dict.fromkeys(queries[name].labels[0] for name in alike))
            of_all = queries[alike[0]]._replace(labels=labels)
            low, high = self._share_ends(of_all, DEFAULT_SAMPLER).tolist()
            by_label = dict(zip(labels, zip(low, high, strict=True), strict=True))
            ends |= {name: by_label[queries[name].labels[0]] for name in alike}
        if drawn:
            estimates = [float(self.estimate(query)) for query in drawn.values()]
            intervals = self._from_matrix(list(drawn.values()), estimates, DEFAULT_SAMPLER)
            ends.update(zip(drawn, (interval[1:] for interval in intervals), strict=True))
        return {name: ends[name] for name in queries}

    def _interval_around(self, estimate: float, query: Query, sampler: Sampler) -> Interval:
        inputs = self.inputs
        if query.metric.point is not None:
            return point_intervals.of_one_model(query, inputs, sampler.level)
        if query.metric is CALIBRATION_RATIO:
            return Interval(estimate, *calibration.ratio_ends(inputs, query, sampler.level))
        if query.metric.needs:
            return _auc_interval(inputs, query.ids(inputs), sampler)
        if self._is_share_of_label(query):
            return Interval(estimate, *self._share_ends(query, sampler)[:, 0].tolist())
        if query.labels is not None:
            seen = self._against_the_rest(inputs.ids(query.labels))
            matrix = Confusion.of(TWO_BY_TWO, seen.rows * seen.weight, 2)
            inputs = MetricInputs("binary", _TWO_LABELS, inputs.counts, matrix, positive=1)
            query = query._replace(labels=None, average="binary")
            return _drawn_intervals([query], inputs, seen, [estimate], sampler)[0]
        if self._is_drawn_from_matrix(query):
            return self._from_matrix([query], [estimate], sampler)[0]
        if self._is_single_label:
            rows = inputs.counts.rows
            return Interval(estimate, *clopper_pearson(round(estimate * rows), rows, sampler.level))
        return sampler.interval(
            estimate,
            self.seen,
            [pseudo_sets(self.seen, are_right) for are_right in (False, True)],
            lambda kinds, weights: query(inputs_from_overlaps(inputs, kinds, weights)),
        )

    def _from_matrix(
        self, queries: Sequence[Query], estimates: Sequence[float], sampler: Sampler
    ) -> list[Interval]:
        """Return the intervals of metrics that need draws of the whole confusion matrix."""
        intervals = _drawn_intervals(queries, self.inputs, self.seen, estimates, sampler)
        return [
            rare_classes.with_unseen(
                interval, self.unseen_share(query), query.metric.limits(self.inputs)
            )
            for query, interval in zip(queries, intervals, strict=True)
        ]

    def unseen_share(self, query: Query) -> float:
        """Return the share of the population's classes that a macro average may lack."""
        if not rare_classes.can_bias(query, self.inputs):
            return 0.0
        rows = rare_classes.rows_by_class(query, self.inputs, self.squared)
        return rare_classes.unseen_share(query, self.inputs, rows)

    def _is_share_of_label(self, query: Query) -> bool:
        """Return whether the query is a share of one label's outcomes."""
        share = query.share
        return share is not None and share.is_of_one_label and query.average != "micro"

    def _is_drawn_from_matrix(self, query: Query) -> bool:
        """Return whether the query's interval needs draws of the whole confusion matrix."""
        if not self._is_single_label or query.metric.needs or query.labels is not None:
            return False
        is_share_of_rows = is_accuracy(query, self.inputs.confusion) or query.metric is UNANSWERED
        is_binomial = is_share_of_rows and not self.inputs.counts.weighted
        return not (is_binomial or self._is_share_of_label(query))

    def _share_ends(self, query: Query, sampler: Sampler) -> Array:
        """Return the low ends and the high ends, with a column for each of the query's labels."""
        assert query.share is not None
        inputs = self.inputs
        ids = np.array([inputs.positive]) if query.labels is None else inputs.ids(query.labels)
        outcomes = inputs.outcomes_of(ids)
        low, high = share_ends(query.share, outcomes, self.squared.outcomes_of(ids), sampler.level)
        estimates = query(inputs)
        return np.stack([np.minimum(low, estimates), np.maximum(high, estimates)])

    @cached
    def _has_many_small_classes(self) -> bool:
        """Return whether the bias from small classes is large beside the standard error."""
        support = self.inputs.outcomes.support
        squares = self.squared.outcomes.support
        occurs = support > 0
        # With weights, these are the effective numbers of rows.
        rows = support[occurs].astype(float) ** 2 / squares[occurs]
        small_classes = np.count_nonzero(rows < SMALL_CLASS)
        return bool(small_classes > _SMALL_CLASSES_PER_ROOT_OF_ROWS * np.sqrt(rows.sum()))

    @cached
    def _squares(self) -> Array | None:
        return self.inputs.counts.squares((PAIRS if self._is_single_label else OVERLAPS).name)

    @cached
    def seen(self) -> RowKinds:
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

        return RowKinds.of(TWO_BY_TWO, cells(self.inputs), cells(self.squared))

    @cached
    def squared(self) -> MetricInputs:
        """Return the metric inputs with each weight replaced by its square."""
        inputs = self.inputs
        counts = inputs.counts
        squares = self._squares
        if not counts.weighted:
            return inputs
        assert squares is not None
        if self._is_single_label:
            pairs = Confusion.of(self.seen.keys, squares[:, 0], inputs.confusion.size)
            return replace(inputs, predictions=pairs)
        tables = {
            name: Table(counts[name].keys, cast(Array, counts.squares(name)))
            for name in (OUTCOMES.name, OVERLAPS.name)
        }
        return replace(inputs, predictions=LabelSets.of(counts.holding(tables)))


def has_built_in_interval(query: Query) -> bool:
    """Return whether a metric of scores can have an interval without the jackknife."""
    return query.metric.name in ("roc_auc", "gini") or query.metric.point is not None


def refusal_for_scores(query: Query, inputs: MetricInputs) -> str:
    """Return why a metric of scores has no interval, or "" if it has one."""
    if not has_built_in_interval(query) or query.average not in ("binary", None):
        return (
            "of the score metrics, only the ROC AUC and the operating points of a single label "
            "have a built-in interval"
        )
    return (
        "the rows are weighted, and curves keep no sums of squared weights"
        if inputs.counts.weighted
        else ""
    )


def refusal_for_sets(query: Query, inputs: MetricInputs) -> str:
    """Return why a metric over all of a row's labels has no interval, or "" if it has one."""
    if query.average in ("macro", "weighted"):
        return (
            "labels in one row depend on each other, and rows are not kept; use the micro or "
            "samples average"
        )
    cells = inputs.total * len(inputs.labels)
    has_ignored = abs(inputs.outcomes.pooled().total - cells) > _ROUNDING * cells
    if not inputs.sets.has_rows or (has_ignored and query.metric.needs_negatives):
        return "the per-row counts that it needs are not kept"
    return ""


def _drawn_intervals(
    queries: Sequence[Query],
    inputs: MetricInputs,
    seen: RowKinds,
    estimates: Sequence[float],
    sampler: Sampler,
) -> list[Interval]:
    """Return the intervals of metrics of a confusion matrix, which is drawn once for them all."""
    size = inputs.confusion.size
    places_by_padding = defaultdict(list)
    for place, query in enumerate(queries):
        is_mean = rare_classes.is_mean_over_classes(query)
        places_by_padding[is_mean, query.metric is UNANSWERED].append(place)
    alike = list(places_by_padding.values())
    pseudo = [_pseudo_rows(queries[places[0]], inputs, seen) for places in alike]
    cells = len(seen.rows) + max(len(extra.rows) for extra in pseudo[0])
    is_large = cells > _MOST_CELLS_DRAWN

    def drawer(kinds: RowKinds) -> Callable[[np.random.Generator], Confusion]:
        if is_large:
            return replicates.Replicator(kinds, size)
        return lambda rng: Confusion.of(kinds.keys, kinds.drawn(rng, draws_for(cells)).T, size)

    draw_seen = drawer(seen)
    pseudo_drawers = [list(map(drawer, sets)) for sets in pseudo]

    def measure(drawn: Confusion, rng: np.random.Generator) -> Array:
        """Return the values of one block of draws, by query and set of pseudo-rows."""
        values: list[list[Array]] = [[] for _ in queries]
        for places, drawers in zip(alike, pseudo_drawers, strict=True):
            own_rng = deepcopy(rng)  # So that no interval depends on which others are asked for.
            for draw_pseudo in drawers:
                padded = replace(inputs, predictions=drawn.plus(draw_pseudo(own_rng)))
                for place in places:
                    values[place].append(queries[place](padded))
        return np.array(values)

    rng = np.random.default_rng(sampler.seed)
    if not is_large:
        intervals = []
        drawn = draw_seen(rng)
        for query, estimate, values in zip(queries, estimates, measure(drawn, rng), strict=True):
            interval = sampler.around(estimate, values)
            if is_biased_by_weighting(query):
                interval = widened_for_bias(interval, values, query.metric.limits(inputs))
            elif rare_classes.can_bias(query, inputs):
                # Every class has pseudo-rows here, and they would hide the bias.
                unpadded = query(replace(inputs, predictions=drawn))
                if rare_classes.matters(np.nanmean(unpadded) - estimate, np.nanstd(unpadded)):
                    interval = widened_for_bias(interval, unpadded, query.metric.limits(inputs))
            intervals.append(interval)
        return intervals
    blocks = [measure(draw_seen(own), own) for own in rng.spawn(replicates.BLOCKS)]
    by_query = np.stack(blocks, axis=2)
    return [
        replicates.interval(estimate, values, query.metric.limits(inputs), sampler.level)
        for query, estimate, values in zip(queries, estimates, by_query, strict=True)
    ]


def is_biased_by_weighting(query: Query) -> bool:
    """Return whether the query weighs labels by supports that share rows with their values.

    That biases the average by about one row for each label. Weighted recall is just accuracy.
    """
    return query.average == "weighted" and query.metric is not METRICS["recall"]


def widened_for_bias(interval: Interval, draws: Array, limits: tuple[float, float]) -> Interval:
    """Return an interval that also reaches as far as it would if the estimate had no bias."""
    # The draws are off from the estimate as that is from the truth, so they are twice as far off.
    shift = 2 * (float(np.nanmean(draws)) - interval.estimate)
    low = max(interval.low - max(shift, 0.0), limits[0])
    high = min(interval.high - min(shift, 0.0), limits[1])
    return Interval(interval.estimate, low, high)


def _pseudo_rows(query: Query, inputs: MetricInputs, seen: RowKinds) -> list[RowKinds]:
    """Return the wrong pseudo-rows and the right ones, for a metric of a confusion matrix."""
    confusion = inputs.confusion
    classes = np.arange(2) if inputs.task == "binary" else inputs.averaged_ids
    weights = seen.weight_by(seen.keys[:, 0], confusion.size)
    masses = pseudo_masses(query, classes, confusion.outcomes.fn, weights)
    hits = RowKinds(np.column_stack([classes, classes]), masses, weights[classes])
    errors = pseudo_errors(classes, masses, weights)
    if query.metric is UNANSWERED:
        errors.keys[:, 1] = -1  # The errors that this metric counts predict no label.
    return [errors, hits]


def is_accuracy(query: Query, confusion: Confusion) -> bool:
    """Return whether the query is accuracy, or a micro average that equals it."""
    if query.metric is METRICS["accuracy"]:
        return True
    rates = (METRICS["precision"], METRICS["recall"], METRICS["f{}"])
    return query.average == "micro" and query.metric in rates and not confusion.missed


def pseudo_masses(query: Query, classes: Array, errors: Array, weights: Array) -> Array:
    """Return each class's pseudo-rows: half a row, or less where that only adds width."""
    if not rare_classes.is_mean_over_classes(query):
        return np.full(len(classes), min(PSEUDO_ROWS_A_CLASS, _PSEUDO_ROWS_IN_ALL / len(classes)))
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
    Errors come several to a row, so it then has at least as many as the row of a typical error.
    """
    sums = seen.rows * seen.weight
    true = seen.keys[:, :1]
    size = max(round(np.average(true[:, 0], weights=sums)), 1)
    if not are_right:
        # The keys have a predicted and a shared column for each model.
        errors = true + seen.keys[:, 1::2] - 2.0 * seen.keys[:, 2::2]
        typical = ratio((sums @ errors**2).sum(), (sums @ errors).sum(), 0.0)
        size = max(size, ceil(typical - _ROUNDING))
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
