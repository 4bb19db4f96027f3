"""Metrics of all rows, when only some of them have a true label."""

from __future__ import annotations

from typing import Any, Generic, Self, TypeVar, cast

from streameval.accumulators.base import accumulator_of, snapshot_of, spec_of_template
from streameval.accumulators.score_metrics import ScoreMetrics
from streameval.accumulators.single_label import SingleLabel
from streameval.inputs.values import Array

T = TypeVar("T", bound=SingleLabel)


class PartlyLabelled(ScoreMetrics[float, Array], Generic[T], kind="PartlyLabelled"):
    """Estimate the metrics of all rows, when every row has a prediction and only some a true label.

    It assumes that among the rows with the same predicted label, the labelled ones are a random
    sample. Each column of their confusion matrix is scaled to all the rows with that prediction.
    A value that depends on a column with no labelled row is NaN.

    For groups or windows, put it inside the wrapper, as in `Grouped(PartlyLabelled(...))`.

    Args:
        template: A `Binary` or `Multiclass`, whose settings are used.
        pooled: Whether a total of groups or windows always pools their labelled rows. By default it
            does so unless they were labelled at different rates, and then adds up their estimates.

    Raises:
        InputError: If `template` is not a `Binary` or `Multiclass`, or has `nan="miss"`.

    Example:
        >>> import streameval as se
        >>> acc = se.PartlyLabelled(se.Binary()).update([1, 1, 1, 0], [1, 1, 0, 0])
        >>> acc.update(y_pred=[0, 0, 0, 0]).compute("recall", "prevalence")
        {'recall': 0.4, 'prevalence': 0.625}
    """

    def __init__(self, template: T, *, pooled: bool = False) -> None:
        super().__init__(spec_of_template(template).partly_labelled(pooled))

    @property
    def labelled(self) -> T:
        """A new accumulator like the template, of the labelled rows alone."""
        return cast(T, accumulator_of(snapshot_of(self).labelled()))

    def update(
        self,
        y_true: Any = None,
        y_pred: Any = None,
        *,
        y_score: Any = None,
        score_ids: Any = None,
        sample_weight: Any = None,
        count: Any = None,
        mask: Any = None,
        flatten: bool = False,
        class_axis: int = -1,
    ) -> Self:
        """Count a batch of rows, with or without their true labels. Give each row only once.

        Args:
            y_true: The true label of each row, or None, NaN or a null where it has none. By default
                no row has one.
            y_pred: The predicted label of each row. By default it is derived from `y_score`.
            y_score: The model's scores, as the template takes them.
            score_ids: For top-k lists, the position among the declared labels that each score in
                `y_score` is for.
            sample_weight: A weight for each row, labelled or not. It says how much the row matters,
                and not how likely it was to be labelled. By default each row counts once.
            count: How many equal rows each row stands for. By default each is one row.
            mask: A boolean for each row. Rows where it is false are dropped. By default all are
                kept.
            flatten: Whether to take every cell of many-dimensional labels as a row.
            class_axis: The axis of the scores that holds the classes, which is -1 or 1.

        Returns:
            This accumulator, so that calls can be chained.

        Raises:
            InputError: If any part of the batch is refused. None of it is then counted.

        Example:
            >>> import streameval as se
            >>> acc = se.PartlyLabelled(se.Multiclass()).update(["cat", None], ["cat", "dog"])
            >>> acc.rows, acc.labelled.rows
            (2, 1)
        """
        batch = self._ledger.task.read(
            y_true, y_pred, y_score, sample_weight, mask, flatten, class_axis, score_ids
        )
        if count is not None:
            given = {"y_true": y_true, "y_pred": y_pred, "y_score": y_score}
            batch.add_count(count, given[batch.first_argument])
        self._ledger.add(batch)
        return self
