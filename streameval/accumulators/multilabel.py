"""Any number of true labels per row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, Self

from streameval.accumulators.base import snapshot_of
from streameval.accumulators.score_metrics import ScoreMetrics
from streameval.analysis import curves
from streameval.inputs.scores import Scale
from streameval.inputs.values import Array
from streameval.state.spec import Spec
from streameval.state.task_specs import MultilabelSpec


class Multilabel(ScoreMetrics[float, Array], kind="Multilabel"):
    """Evaluate a classifier that gives each row any number of labels.

    Args:
        labels: The number of labels, or the labels in the order of the columns. With a mapping from
            ids to names, rows may list either. By default the labels are found in the data.
        ignore: A value in `y_true` that marks cells to drop. By default no cell is dropped.
        threshold: The lowest score that predicts a label, when `y_pred` is not given. It is one
            number, or one for each label. The default is 0.5 for probabilities, and 0 for other
            scores.
        top_k: One k or several, for which to keep the metrics of each row's k best scores. By
            default none is kept.
        scores: What `y_score` holds. It is "probability", "logit", or "raw" for scores that only
            give an order.
        curves: Whether to keep what ROC and precision-recall curves, their areas and threshold
            searches need.
        calibration: Whether to keep what log loss, the Brier score and calibration need.
        max_bins: How many distinct scores a label's curves keep exactly. Beyond that, nearby scores
            share a bin. None stays exact, and memory then grows with the distinct scores.
        ranking: Whether to keep ranking metrics, such as MRR and NDCG. With "graded", `y_true`
            holds each label's relevance, a number from 0 up, which NDCG takes as its gain. For the
            other metrics, a label with a grade above 0 is true.
        nan: What to do with a score that is NaN. "error" refuses the batch. "miss" counts that
            label of the row as wrong, with the worst possible score. The metric "nan_rows" says how
            many rows had one.

    Raises:
        InputError: If a setting is invalid, or does not fit the others.

    Example:
        >>> import streameval as se
        >>> acc = se.Multilabel().update([{"a", "b"}, {"b"}], [{"a"}, {"b"}])
        >>> acc.precision("micro")
        1.0
    """

    def __init__(
        self,
        labels: Any = None,
        *,
        ignore: Any = None,
        threshold: Any = None,
        top_k: int | Sequence[int] = (),
        scores: Scale = "probability",
        curves: bool = False,
        calibration: bool = False,
        max_bins: int | None = 4_096,
        ranking: bool | Literal["graded"] = False,
        nan: Literal["error", "miss"] = "error",
    ) -> None:
        spec = Spec.of_task(
            MultilabelSpec,
            labels=labels,
            ignore=ignore,
            threshold=threshold,
            scores=scores,
            nan=nan,
            curves=curves,
            calibration=calibration,
            max_bins=max_bins,
            top_k=top_k,
            ranking=ranking,
        )
        super().__init__(spec)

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
        ids: bool = False,
        flatten: bool = False,
        class_axis: int = -1,
    ) -> Self:
        """Count a batch of rows.

        Args:
            y_true: The true labels of each row, as a set, a list of names, or 0/1 indicators with a
                column for each label.
            y_pred: The predicted labels, in any form that `y_true` takes. By default they are
                derived from `y_score`.
            y_score: The model's scores, with a column for each label.
            score_ids: For top-k lists, the position among the declared labels that each score in
                `y_score` is for, as `torch.topk` returns it. An id of -1 is padding, and a label
                that is not listed has no score.
            sample_weight: A weight for each row, which may not be negative. By default each row
                counts once.
            count: How many equal rows each row stands for, as SQL's GROUP BY gives it. The result
                is that of repeating the rows. By default each is one row.
            mask: A boolean for each row. Rows where it is false are dropped. By default all are
                kept.
            ids: Whether rows of numbers list a row's labels. By default they are 0/1 indicators,
                one for each label.
            flatten: Whether to allow more axes than rows and labels. Every position along the other
                axes is then a row.
            class_axis: The axis that holds the labels, with `flatten`. It is -1 for the last, or 1
                for shapes such as (batch, labels, height, width).

        Returns:
            This accumulator, so that calls can be chained.

        Raises:
            InputError: If any part of the batch is refused. None of it is then counted.

        Example:
            >>> import streameval as se
            >>> se.Multilabel().update([[1, 0], [1, 1]], y_score=[[0.9, 0.2], [0.3, 0.8]]).rows
            2
        """
        ledger = self._ledger
        batch = ledger.task.read(
            y_true, y_pred, y_score, sample_weight, mask, ids, flatten, class_axis, score_ids
        )
        if count is not None:
            batch.add_count(count, y_true)
        ledger.add(batch)
        return self

    @property
    def threshold(self) -> float | list[float]:
        """The lowest score that predicts a label, or a list with one for each label."""
        threshold = self.spec.task.settings["threshold"]
        return list(threshold) if isinstance(threshold, list) else threshold

    def at_threshold(self, threshold: Any) -> Self:
        """Predict the same rows again at other thresholds.

        A threshold that falls inside a bin of scores is moved to the bin's nearer edge, with a
        warning. The result's `threshold` is the one that was really used.

        Args:
            threshold: The lowest score that predicts a label. It is one number, or one for each
                label.

        Returns:
            A new accumulator. This one is not changed.

        Raises:
            InputError: If curves were not kept, or the threshold falls inside a bin that holds many
                rows.

        Example:
            >>> import streameval as se
            >>> acc = se.Multilabel(curves=True)
            >>> acc = acc.update([[1, 0], [1, 1]], y_score=[[0.9, 0.2], [0.3, 0.8]])
            >>> acc.at_threshold(0.3).recall("micro")
            1.0
        """
        return self._like(curves.at_threshold(snapshot_of(self), threshold))
