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
        sample_weight: Any = None,
        mask: Any = None,
        flatten: bool = False,
        class_axis: int = -1,
    ) -> Self:
        """Count a batch. If any of it is refused, none of it is counted.

        Without `y_pred`, predictions come from `y_score`. Rows where `mask` is false are dropped.
        `flatten=True` takes every cell of `y_true` as a row, as for tokens or pixels. Classes are
        the last axis of `y_score`, unless `class_axis=1`. `y_true` holds the true labels, and
        `sample_weight` a weight for each row.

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
            and mask is None
        ):
            with ledger.lock:
                if writer.write_row(ledger, y_true, y_pred, y_score):
                    return self
        ledger.add(writer.read(y_true, y_pred, y_score, sample_weight, mask, flatten, class_axis))
        return self
