"""Two models on the same rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.metrics import intervals, names
from streameval.metrics.arithmetic import sum_by
from streameval.metrics.confusion import Confusion
from streameval.metrics.distributions import sign_test
from streameval.metrics.evidence import Evidence
from streameval.metrics.intervals import Interval, Sampler
from streameval.metrics.queries import Query
from streameval.metrics.table import METRICS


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


@dataclass(frozen=True)
class Paired:
    a: Evidence
    b: Evidence
    triples: Array
    """The true id, A's and B's."""
    weight: Array

    def changes(self) -> tuple[Array, Array]:
        """Rows fixed and rows broken, by true label."""
        true, a, b = self.triples.T
        kinds = (a != true) & (b == true), (a == true) & (b != true)
        fixed, broken = (
            sum_by(true[each], self.weight[each], len(self.a.labels)) for each in kinds
        )
        return fixed, broken

    def estimate(self, query: Query) -> float:
        return float(names.value(query, self.b) - names.value(query, self.a))

    def mcnemar(self) -> McNemar:
        self._refuse_weights("McNemar's test")
        fixed, broken = (int(each.sum()) for each in self.changes())
        return McNemar(fixed, broken, sign_test(fixed, broken))

    def difference(self, query: Query, sampler: Sampler) -> Interval:
        """One end is taken with some pseudo-rows broken, and the other with some fixed."""
        self._refuse_weights("a paired interval")
        if np.isnan(estimate := self.estimate(query)):
            return Interval(estimate, estimate, estimate)
        fixed, broken = self.changes()
        if query.metric is METRICS["accuracy"]:
            gains = np.array([[1], [-1], [0]])
            rows = np.array(
                [fixed.sum(), broken.sum(), self.a.counts.rows - fixed.sum() - broken.sum()]
            )
            one_each = [(gains[[kind]], np.array([0.5])) for kind in (0, 1)]
            return sampler.interval(
                estimate, (gains, rows), one_each, lambda k, w: w @ k[:, 0] / w.sum(axis=1)
            )

        def measure(triples: Array, weights: Array) -> Array:
            a, b = (
                Confusion.of(triples[:, [0, side]], weights, len(self.a.labels)) for side in (1, 2)
            )
            return names.value(query, replace(self.b, predictions=b)) - names.value(
                query, replace(self.a, predictions=a)
            )

        either = np.union1d(self.a.averaged_ids, self.b.averaged_ids)
        classes = np.arange(2) if self.a.task == "binary" else either
        masses = intervals.pseudo_masses(query, self.a, classes, fixed + broken)
        if query.labels is not None:
            masses = np.maximum(masses, 0.5 * (classes == self.a.ids(query.labels)))
        errors, masses = intervals.pseudo_errors(classes, masses)
        pseudo = [(errors[:, columns], masses) for columns in ([0, 0, 1], [0, 1, 0])]
        return sampler.interval(estimate, (self.triples, self.weight), pseudo, measure)

    def _refuse_weights(self, what: str) -> None:
        if self.a.counts.weighted:
            raise InputError(f"{what} needs whole rows, and these counts are weighted or decayed")
