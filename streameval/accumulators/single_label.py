"""What Binary and Multiclass share: rows with one true and one predicted label."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from streameval.accumulators.score_metrics import ScoreMetrics
from streameval.inputs.columns import SCALARS
from streameval.inputs.values import Array

_ONE_LABEL = SCALARS | {type(None)}
_ONE_SCORE = {float, np.float64, np.float32, type(None)}


class SingleLabel(ScoreMetrics[float, Array]):
    """An accumulator whose `update` takes a batch, or one row as scalars."""

    def update(
        self,
        y_true: Any,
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
        """Count a batch of rows, or one row that is given as scalars.

        Args:
            y_true: The true label of each row, as a list, array, series or tensor.
            y_pred: The predicted label of each row. By default it is derived from `y_score`.
            y_score: The model's scores. `Binary` takes the positive label's score for each row, and
                `Multiclass` a column for each class.
            score_ids: For top-k lists, the position among the declared labels that each score in
                `y_score` is for, as `torch.topk` returns it. An id of -1 is padding, and a label
                that is not listed has no score. `Binary` does not take it.
            sample_weight: A weight for each row, which may not be negative. By default each row
                counts once.
            count: How many equal rows each row stands for, as SQL's GROUP BY gives it. The result
                is that of repeating the rows. By default each is one row.
            mask: A boolean for each row. Rows where it is false are dropped. By default all are
                kept.
            flatten: Whether to take every cell of a many-dimensional `y_true` as a row, as for
                tokens or pixels.
            class_axis: The axis of the scores that holds the classes. It is -1 for the last, or 1
                for shapes such as (batch, classes, height, width).

        Returns:
            This accumulator, so that calls can be chained.

        Raises:
            InputError: If any part of the batch is refused. None of it is then counted.

        Example:
            >>> import streameval as se
            >>> se.Multiclass().update([0, 1], y_score=[[2, 1], [3, 0]], mask=[True, False]).rows
            1
        """
        ledger = self._ledger
        writer: Any = ledger.task
        if (
            type(y_true) in SCALARS
            and type(y_pred) in _ONE_LABEL
            and type(y_score) in _ONE_SCORE
            and sample_weight is None
            and count is None
            and mask is None
            and score_ids is None
        ):
            with ledger.lock:
                if writer.write_row(ledger, y_true, y_pred, y_score):
                    return self
        batch = writer.read(
            y_true, y_pred, y_score, sample_weight, mask, flatten, class_axis, score_ids
        )
        if count is not None:
            batch.add_count(count, y_true)
        ledger.add(batch)
        return self
