"""Whether model B really beats model A on the same rows."""

from __future__ import annotations

from collections.abc import Sequence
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
    """Compare two models, A and B, on the same rows.

    Every metric is model B's value minus model A's. In `compute`, a name such as "b.recall" is one
    model's own value, and "gain.fpr" is positive if B is better, whichever way the metric points.

    Args:
        template: A `Binary`, `Multiclass`, `Multilabel` or `Spans`, whose settings both models use.
        names: What reports and plots call models A and B. By default `evaluate` names them after
            their files or columns. Accumulators with different names can still be merged.
        thresholds: For `Binary` or `Multilabel`, model A's threshold and model B's, each as the
            template takes `threshold`. By default both have the template's.

    Raises:
        InputError: If `template` is not one of those tasks, or `names` or `thresholds` is not a
            valid pair.

    Example:
        >>> import streameval as se
        >>> acc = se.Comparison(se.Binary()).update([1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 0, 0])
        >>> acc.a.accuracy(), acc.b.accuracy()
        (0.5, 1.0)
        >>> acc = se.Comparison(se.Binary(), names=("old", "new"), thresholds=(0.5, 0.3))
        >>> acc.update([1, 0], score_a=[0.4, 0.1], score_b=[0.4, 0.1]).recall()
        1.0
    """

    def __init__(
        self,
        template: T,
        *,
        names: Sequence[str] | None = None,
        thresholds: Sequence[Any] | None = None,
    ) -> None:
        super().__init__(spec_of_template(template).compared(names, thresholds))

    def update(
        self,
        y_true: Any,
        pred_a: Any = None,
        pred_b: Any = None,
        *,
        score_a: Any = None,
        score_b: Any = None,
        score_ids_a: Any = None,
        score_ids_b: Any = None,
        sample_weight: Any = None,
        count: Any = None,
        mask: Any = None,
        flatten: bool = False,
        ids: bool = False,
        class_axis: int = -1,
    ) -> Self:
        """Count a batch of rows with both models' predictions.

        Args:
            y_true: The true label of each row, as a list, array, series or tensor.
            pred_a: Model A's predicted labels. By default they are derived from `score_a`.
            pred_b: Model B's predicted labels. By default they are derived from `score_b`.
            score_a: Model A's scores, as the template takes `y_score`.
            score_b: Model B's scores, as the template takes `y_score`.
            score_ids_a: If `score_a` holds top-k lists, the label that each score is for.
            score_ids_b: If `score_b` holds top-k lists, the label that each score is for.
            sample_weight: A weight for each row, which may not be negative. By default each row
                counts once.
            count: How many equal rows each row stands for, as SQL's GROUP BY gives it. The result
                is that of repeating the rows. By default each is one row.
            mask: A boolean for each row. Rows where it is false are dropped. By default all are
                kept.
            flatten: Whether to take every cell of a many-dimensional `y_true` as a row, as for
                tokens or pixels.
            ids: For `Multilabel`, whether rows of numbers list labels instead of 0/1 indicators.
            class_axis: The axis of the scores that holds the classes. It is -1 for the last, or 1
                for shapes such as (batch, classes, height, width).

        Returns:
            This accumulator, so that calls can be chained.

        Raises:
            InputError: If any part of the batch is refused. None of it is then counted.

        Example:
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
            score_ids_a=score_ids_a,
            score_ids_b=score_ids_b,
            sample_weight=sample_weight,
            mask=mask,
            flatten=flatten,
            ids=ids,
            class_axis=class_axis,
        )
        if count is not None:
            batch.add_count(count, y_true)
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
        """Compute model B's value minus model A's, with a paired confidence interval.

        Args:
            metric: A metric's name, such as "f1_macro" or "recall[spam]", or a `Metric` of your
                own.
            level: The confidence level, from 0.5 to 0.995.
            seed: The seed of any random draws. The same seed gives the same interval.

        Returns:
            An `Interval` of the difference. If it excludes 0, the models are shown to differ.

        Raises:
            InputError: If the metric is unknown, or has no paired interval with these settings.

        Example:
            >>> import streameval as se
            >>> acc = se.Comparison(se.Binary()).update([1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 0, 0])
            >>> acc.difference("accuracy").estimate
            0.5
        """
        return cast(Interval, self.interval(metric, level, seed))

    def mcnemar(self) -> McNemar:
        """Run McNemar's exact test of whether the two models are right equally often.

        Returns:
            A `McNemar` of the rows that model B fixed, the rows that it broke, and the p-value.

        Raises:
            InputError: If the test does not apply to these counts.

        Example:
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
