"""Two models on the same rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from streameval.cached import cached
from streameval.counts.counts import Counts
from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.metrics import auc_intervals, intervals, names
from streameval.metrics.arithmetic import sum_by
from streameval.metrics.confusion import Confusion
from streameval.metrics.distributions import clopper_pearson, sign_test
from streameval.metrics.doubt import NO_SQUARES, Doubt
from streameval.metrics.evidence import Evidence
from streameval.metrics.queries import Query
from streameval.metrics.sampler import Interval, Kinds, Sampler
from streameval.metrics.table import METRICS, UNANSWERED

_OPPOSITE = {"estimate": "estimate", "low": "high", "high": "low"}


class McNemar(NamedTuple):
    """The rows that model B `fixed`, those `broken`, and the `pvalue` of so uneven a split.

    >>> import streameval as se
    >>> acc = se.Comparison(se.Binary()).update([1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 0, 0])
    >>> acc.mcnemar().fixed
    2
    """

    fixed: int
    """Rows that A got wrong and B got right."""
    broken: int
    pvalue: float


class Paired(Doubt):
    """Its values are B's less A's."""

    def __init__(
        self, a: Evidence, b: Evidence, counts: Counts, joint: str, shown: Callable[[Array], Array]
    ) -> None:
        """`joint` names the table of what both did, and `shown` gives its keys the labels' ids."""
        self.evidence = self.a = a
        self.b, self._counts, self._joint, self._shown = b, counts, joint, shown
        self.is_single_label = isinstance(a.predictions, Confusion)

    def estimate(self, query: Query) -> Any:
        if query.model in ("a", "b"):
            return self._one_model(query).estimate(query)
        opposite = query._replace(end=_OPPOSITE[query.end])
        if _is_a_less_b(query):
            return names.value(query, self.a) - names.value(opposite, self.b)
        return names.value(query, self.b) - names.value(opposite, self.a)

    def is_difference(self, query: Query) -> bool:
        return query.model not in ("a", "b")

    def _one_model(self, query: Query) -> Doubt:
        return intervals.Independent(self.a if query.model == "a" else self.b)

    def changes(self) -> tuple[Array, Array]:
        """Rows fixed and rows broken: by true label, or where a row has several, in all."""
        keys, weight = self._keys, self._counts[self._joint].values[:, 0]
        true, size = (
            (keys[:, 0], len(self.a.labels)) if self.is_single_label else (0 * keys[:, 0], 1)
        )
        fixed, broken = (sum_by(true[each], weight[each], size) for each in self._changed)
        return fixed, broken

    def mcnemar(self) -> McNemar:
        if self._counts.weighted:
            raise InputError("McNemar's test needs whole rows, and these are weighted or decayed")
        fixed, broken = (int(each.sum()) for each in self.changes())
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
            is_binary = self.a.task == "binary" and query.metric.name == "roc_auc"
            reason = "of the score metrics, only a binary task's ROC AUC has a paired one"
            return intervals.refusal_for_scores(query, self.a) if is_binary else reason
        if self.is_single_label:
            return ""
        if query.labels is not None or query.metric is METRICS["token_accuracy"]:
            return "the counts by row do not hold what it needs"
        return intervals.refusal_for_sets(query, self.a)

    def _around(self, estimate: float, query: Query, sampler: Sampler) -> Interval:
        """One end is taken with some pseudo-rows broken, and the other with some fixed."""
        if not self.is_difference(query):
            return self._one_model(query).interval(query, sampler)
        if _is_a_less_b(query):
            b_less_a = self._around(-estimate, query._replace(model="diff"), sampler)
            return Interval(estimate, -b_less_a.high, -b_less_a.low)
        seen = self._seen
        assert seen is not None
        if query.metric.needs:
            variance = auc_intervals.paired_variance(self._counts["joint"])
            if variance < auc_intervals.NO_SPREAD:
                # Every row moved alike, which a few rows do by chance.
                rarer_class = self.a.outcomes.support.min()
                margin = 2 * clopper_pearson(0, rarer_class, sampler.level)[1]
            else:
                margin = auc_intervals.normal_margin(variance, sampler.level)
            low, high = (float(self.estimate(query._replace(end=end))) for end in ("low", "high"))
            return Interval(estimate, max(low - margin, -1.0), min(high + margin, 1.0))
        if query.metric in (METRICS["accuracy"], METRICS["subset_accuracy"]):
            gains, (fixed, broken) = np.array([[1], [-1], [0]]), self._changed
            weight = seen.weight_by(0 * seen.keys[:, 0], 1)
            return sampler.interval(
                estimate,
                seen.pooled(2 - 2 * fixed - broken, gains),
                [Kinds(gains[[kind]], np.array([0.5]), weight) for kind in (0, 1)],
                lambda kinds, drawn: drawn @ kinds[:, 0] / drawn.sum(axis=1),
            )

        def measure(keys: Array, drawn: Array) -> Array:
            a, b = (names.value(query, self._drawn(side, keys, drawn)) for side in (0, 1))
            return b - a

        return sampler.interval(estimate, seen, self._pseudo(query, seen), measure)

    def _drawn(self, side: int, keys: Array, drawn: Array) -> Evidence:
        evidence = self.b if side else self.a
        if not self.is_single_label:
            return intervals.of_overlaps(evidence, keys[:, [0, 1 + 2 * side, 2 + 2 * side]], drawn)
        pairs = Confusion.of(keys[:, [0, 1 + side]], drawn, len(evidence.labels))
        return replace(evidence, predictions=pairs)

    def _pseudo(self, query: Query, seen: Kinds) -> list[Kinds]:
        if not self.is_single_label:
            wrong = intervals.pseudo_sets(seen, are_right=False)
            orders = [0, 0, 0, 1, 2], [0, 1, 2, 0, 0]
            return [Kinds(wrong.keys[:, each], wrong.rows / 2, wrong.weight) for each in orders]
        either = np.union1d(self.a.averaged_ids, self.b.averaged_ids)
        classes = np.arange(2) if self.a.task == "binary" else either
        weights = seen.weight_by(seen.keys[:, 0], len(self.a.labels))
        masses = intervals.pseudo_masses(query, self.a, classes, np.add(*self.changes()), weights)
        if query.labels is not None:
            masses = np.maximum(masses, 0.5 * (classes == self.a.ids(query.labels)))
        errors = intervals.pseudo_errors(classes, masses, weights)
        if query.metric is UNANSWERED:
            errors.keys[:, 1] = -1
        return [errors._replace(keys=errors.keys[:, each]) for each in ([0, 0, 1], [0, 1, 0])]

    @cached
    def _keys(self) -> Array:
        return self._shown(self._counts[self._joint].keys)

    @cached
    def _changed(self) -> tuple[Array, Array]:
        """Marks the entries that only B has wholly right, and those that only A has."""
        true, *own = np.split(self._keys, [1, 1 + self._keys.shape[1] // 2], axis=1)
        a, b = ((each == true).all(axis=1) for each in own)
        return b & ~a, a & ~b

    @cached
    def _seen(self) -> Kinds | None:
        squares, table = self._counts.squares(self._joint), self._counts[self._joint]
        return None if squares is None else Kinds.of(self._keys, table.values[:, 0], squares[:, 0])


def _is_a_less_b(query: Query) -> bool:
    return query.model == "gain" and not query.metric.higher_is_better
