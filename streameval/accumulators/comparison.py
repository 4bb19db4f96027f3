"""Whether model B really beats model A on the same rows."""

from __future__ import annotations

from typing import Any, Generic, Self, TypeVar, cast

from streameval.accumulators.base import Accumulator, accumulator_of, snapshot_of, spec_of_template
from streameval.accumulators.score_metrics import ScoreMetrics
from streameval.analysis.models import paired_models
from streameval.inputs.values import Array
from streameval.metrics.metric import MetricOrName
from streameval.metrics.paired import McNemar
from streameval.metrics.sampler import Interval

T = TypeVar("T", bound=Accumulator)


class Comparison(ScoreMetrics[float, Array], Generic[T], kind="Comparison"):
    """Counts two models' predictions or scores together. `template` is any of the four tasks.

    Its metrics are model B's value less model A's. In `compute`, a name such as "b.recall" is one
    model's own value, and "gain.fpr" is positive if B is better, whichever way the metric points.

    >>> import streameval as se
    >>> acc = se.Comparison(se.Binary()).update([1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 0, 0])
    >>> acc.a.accuracy(), acc.b.accuracy()
    (0.5, 1.0)
    """

    def __init__(self, template: T) -> None:
        super().__init__(spec_of_template(template).compared())

    def update(
        self,
        y_true: Any,
        pred_a: Any = None,
        pred_b: Any = None,
        *,
        score_a: Any = None,
        score_b: Any = None,
        sample_weight: Any = None,
        mask: Any = None,
        flatten: bool = False,
        ids: bool = False,
        class_axis: int = -1,
    ) -> Self:
        """Count a batch of true labels in `y_true`, and the models' in `pred_a` and `pred_b`.

        `score_a` and `score_b` are each one's `y_score`. `sample_weight`, `mask`, `flatten`, `ids`
        and `class_axis` are as in the template's update.

        >>> import streameval as se
        >>> acc = se.Comparison(se.Binary()).update([1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 0, 0])
        >>> acc.rows
        4
        """
        batch = self._ledger.task.read(
            y_true,
            pred_a,
            pred_b,
            score_a=score_a,
            score_b=score_b,
            sample_weight=sample_weight,
            mask=mask,
            flatten=flatten,
            ids=ids,
            class_axis=class_axis,
        )
        self._ledger.add(batch)
        return self

    @property
    def a(self) -> T:
        """An ordinary accumulator of model A's predictions."""
        return self._model("a")

    @property
    def b(self) -> T:
        """An ordinary accumulator of model B's predictions."""
        return self._model("b")

    def difference(self, metric: MetricOrName, level: float = 0.95, seed: int = 0) -> Interval:
        """B's value less A's, with a paired interval.

        `metric` is a name or a Metric, `level` the confidence, and `seed` fixes the random draws.

        >>> import streameval as se
        >>> acc = se.Comparison(se.Binary()).update([1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 0, 0])
        >>> acc.difference("accuracy").estimate
        0.5
        """
        return cast(Interval, self.interval(metric, level, seed))

    def mcnemar(self) -> McNemar:
        """The exact test of whether rows fixed and rows broken are equally likely.

        >>> import streameval as se
        >>> acc = se.Comparison(se.Binary()).update([1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 0, 0])
        >>> fixed, broken, pvalue = acc.mcnemar()
        >>> fixed, broken, round(pvalue, 3)
        (2, 0, 0.5)
        """
        with self._ledger.lock:
            return paired_models(self._view()).mcnemar()

    def _model(self, side: str) -> T:
        model = snapshot_of(self).model(side)
        return cast(T, accumulator_of(model.holding(model.counts.pruned())))
