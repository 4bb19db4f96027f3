"""Differences between two models on the same rows, with their intervals and McNemar's test."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from streameval.cached import cached
from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.metrics import auc_intervals, intervals, names, point_intervals, rare_classes
from streameval.metrics.arithmetic import sum_by
from streameval.metrics.confusion import Confusion
from streameval.metrics.distributions import clopper_pearson, sign_test
from streameval.metrics.interval_method import NO_SQUARES, IntervalMethod
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.queries import Query
from streameval.metrics.sampler import PSEUDO_ROWS_A_CLASS, Interval, RowKinds, Sampler
from streameval.metrics.table import METRICS, UNANSWERED
from streameval.state.counting.counts import Counts

_Model = TypeVar("_Model")

_OPPOSITE = {"estimate": "estimate", "low": "high", "high": "low"}


class McNemar(NamedTuple):
    """The result of McNemar's test of two models, as a named tuple.

    Attributes:
        fixed: The number of rows that model A gets wrong and model B gets right.
        broken: The number of rows that model A gets right and model B gets wrong.
        pvalue: The probability of a split at least this uneven, if the models were equally good.

    Example:
        >>> import streameval as se
        >>> acc = se.Comparison(se.Binary()).update([1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 0, 0])
        >>> acc.mcnemar().fixed
        2
    """

    fixed: int
    """Rows that A got wrong and B got right."""
    broken: int
    """Rows that A got right and B got wrong."""
    pvalue: float


class PairedIntervals(IntervalMethod):
    """Intervals of two models on the same independent rows. Its values are B's less A's."""

    def __init__(
        self,
        a: MetricInputs,
        b: MetricInputs,
        counts: Counts,
        joint: str,
        shown: Callable[[Array], Array],
    ) -> None:
        """`joint` names the table of what both did, and `shown` gives its keys the labels' ids."""
        self.inputs = a
        self.a = a
        self.b = b
        self._counts = counts
        self._joint = joint
        self._shown = shown
        self.is_single_label = isinstance(a.predictions, Confusion)

    def estimate(self, query: Query) -> Any:
        if query.model in ("a", "b"):
            return self._one_model(query).estimate(query)
        return names.one_number(query, self.difference(query))

    def difference(self, query: Query) -> Any:
        """Return B's value less A's, or A's less B's for a gain where lower is better."""
        opposite = query._replace(end=_OPPOSITE[query.end])
        first, second = (self.a, self.b) if _is_a_less_b(query) else (self.b, self.a)
        of_first, of_second = query(first), opposite(second)
        with np.errstate(invalid="ignore"):  # Two infinite ratios have no known difference.
            return of_first - of_second

    def is_difference(self, query: Query) -> bool:
        return query.model not in ("a", "b")

    def _one_model(self, query: Query) -> IntervalMethod:
        return intervals.IndependentIntervals(self.a if query.model == "a" else self.b)

    def changes(self) -> tuple[Array, Array]:
        """Return the rows that B fixed and broke: by true label, or for label sets in all."""
        weight = self._counts[self._joint].values[:, 0]
        if self.is_single_label:
            true = self._keys[:, 0]
            size = len(self.a.labels)
        else:
            true = np.zeros_like(self._keys[:, 0])
            size = 1
        is_fixed, is_broken = self._changed
        fixed = sum_by(true[is_fixed], weight[is_fixed], size)
        broken = sum_by(true[is_broken], weight[is_broken], size)
        return fixed, broken

    def mcnemar(self) -> McNemar:
        """Return McNemar's exact test. Raise if the rows are weighted."""
        if self._counts.weighted:
            raise InputError(
                "McNemar's test needs unweighted rows, and these are weighted or decayed"
            )
        fixed, broken = (int(rows.sum()) for rows in self.changes())
        return McNemar(fixed, broken, sign_test(fixed, broken))

    @property
    def lacks_squares(self) -> bool:
        return self._seen is None

    def refusal(self, query: Query) -> str:
        if not self.is_difference(query):
            return self._one_model(query).refusal(query)
        if self.lacks_squares:
            return NO_SQUARES
        if query.metric.needs:
            is_binary = self.a.task == "binary" and intervals.has_built_in_interval(query)
            reason = (
                "of the score metrics, only a binary task's ROC AUC and operating points have a "
                "built-in paired interval"
            )
            return intervals.refusal_for_scores(query, self.a) if is_binary else reason
        if self.is_single_label:
            return ""
        if query.labels is not None or query.metric is METRICS["token_accuracy"]:
            return "the per-row counts that it needs are not kept"
        return intervals.refusal_for_sets(query, self.a)

    def _interval_around(self, estimate: float, query: Query, sampler: Sampler) -> Interval:
        """Return an interval with pseudo-rows that B broke at one end, and fixed at the other."""
        if not self.is_difference(query):
            return self._one_model(query).interval(query, sampler)
        if query.metric.point is not None:
            models = self.a, self.b
            a, b = point_intervals.of_two_models(
                query, models, self._counts["joint"], sampler.level
            )
            return point_intervals.difference(*in_order(query, a, b), query.metric.limits(self.a))
        if _is_a_less_b(query):
            b_less_a = self._interval_around(-estimate, query._replace(model="diff"), sampler)
            return Interval(estimate, -b_less_a.high, -b_less_a.low)
        seen = self._seen
        assert seen is not None
        if query.metric.needs:
            return self._auc_interval(estimate, query, sampler)
        if query.metric in (METRICS["accuracy"], METRICS["subset_accuracy"]):
            return self._accuracy_interval(estimate, seen, sampler)

        def measure(keys: Array, drawn: Array) -> Array:
            a = names.value(query, self._drawn(0, keys, drawn))
            b = names.value(query, self._drawn(1, keys, drawn))
            return b - a

        interval = sampler.interval(estimate, seen, self._pseudo_rows(query, seen), measure)
        unseen = max(
            intervals.IndependentIntervals(model).unseen_share(query) for model in (self.a, self.b)
        )
        least, most = query.metric.limits(self.a)
        return rare_classes.with_unseen(interval, unseen, (least - most, most - least))

    def _auc_interval(self, estimate: float, query: Query, sampler: Sampler) -> Interval:
        """Return DeLong's paired interval, widened by what the sketches leave uncertain."""
        variance = auc_intervals.paired_variance(self._counts["joint"])
        if variance < auc_intervals.NO_SPREAD:
            # Every row moved alike, which a few rows do by chance.
            rarer_class = self.a.outcomes.support.min()
            margin = 2 * clopper_pearson(0, rarer_class, sampler.level)[1]
        else:
            margin = auc_intervals.normal_margin(variance, sampler.level)
        low = float(self.estimate(query._replace(end="low")))
        high = float(self.estimate(query._replace(end="high")))
        return Interval(estimate, max(low - margin, -1.0), min(high + margin, 1.0))

    def _accuracy_interval(self, estimate: float, seen: RowKinds, sampler: Sampler) -> Interval:
        """Return the interval of a gain in accuracy, from rows fixed, broken and unchanged."""
        gains = np.array([[1], [-1], [0]])
        index_of_gain = np.select(self._changed, [0, 1], default=2)
        weight = seen.weight_by(np.zeros_like(seen.keys[:, 0]), 1)
        mass = np.array([PSEUDO_ROWS_A_CLASS])
        pseudo = [RowKinds(gains[:1], mass, weight), RowKinds(gains[1:2], mass, weight)]

        def mean_gain(kinds: Array, drawn: Array) -> Array:
            return drawn @ kinds[:, 0] / drawn.sum(axis=1)

        return sampler.interval(estimate, seen.pooled(index_of_gain, gains), pseudo, mean_gain)

    def _drawn(self, side: int, keys: Array, drawn: Array) -> MetricInputs:
        """Return the inputs of model A (`side` 0) or B (1), with drawn weights for the keys."""
        inputs = self.b if side else self.a
        if not self.is_single_label:
            return intervals.inputs_from_overlaps(
                inputs, keys[:, [0, 1 + 2 * side, 2 + 2 * side]], drawn
            )
        pairs = Confusion.of(keys[:, [0, 1 + side]], drawn, len(inputs.labels))
        return replace(inputs, predictions=pairs)

    def _pseudo_rows(self, query: Query, seen: RowKinds) -> list[RowKinds]:
        """Return two sets of pseudo-rows: wrong for B alone, and wrong for A alone."""
        if not self.is_single_label:
            wrong = intervals.pseudo_sets(seen, are_right=False)
            orders = [0, 0, 0, 1, 2], [0, 1, 2, 0, 0]
            return [
                RowKinds(wrong.keys[:, order], wrong.rows / 2, wrong.weight) for order in orders
            ]
        either = np.union1d(self.a.averaged_ids, self.b.averaged_ids)
        classes = np.arange(2) if self.a.task == "binary" else either
        weights = seen.weight_by(seen.keys[:, 0], len(self.a.labels))
        masses = intervals.pseudo_masses(query, classes, np.add(*self.changes()), weights)
        if query.labels is not None:
            is_asked_for = classes == self.a.ids(query.labels)
            masses = np.maximum(masses, np.where(is_asked_for, PSEUDO_ROWS_A_CLASS, 0))
        errors = intervals.pseudo_errors(classes, masses, weights)
        if query.metric is UNANSWERED:
            errors.keys[:, 1] = -1
        return [errors._replace(keys=errors.keys[:, order]) for order in ([0, 0, 1], [0, 1, 0])]

    @cached
    def _keys(self) -> Array:
        """Return the joint table's keys: the truth, then A's columns, then as many of B's."""
        return self._shown(self._counts[self._joint].keys)

    @cached
    def _changed(self) -> tuple[Array, Array]:
        """Return masks of the entries that only B has wholly right, and that only A has."""
        true, by_a, by_b = np.split(self._keys, [1, 1 + self._keys.shape[1] // 2], axis=1)
        a_is_right = (by_a == true).all(axis=1)
        b_is_right = (by_b == true).all(axis=1)
        return b_is_right & ~a_is_right, a_is_right & ~b_is_right

    @cached
    def _seen(self) -> RowKinds | None:
        """Return the kinds of row that were counted, or None if squared weights were not kept."""
        squares = self._counts.squares(self._joint)
        if squares is None:
            return None
        return RowKinds.of(self._keys, self._counts[self._joint].values[:, 0], squares[:, 0])


def in_order(query: Query, a: _Model, b: _Model) -> tuple[_Model, _Model]:
    """Return what was found of the two models, with the one that is subtracted last."""
    return (a, b) if _is_a_less_b(query) else (b, a)


def _is_a_less_b(query: Query) -> bool:
    return query.model == "gain" and not query.metric.higher_is_better
