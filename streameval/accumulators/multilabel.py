"""Any number of true labels per row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from streameval.accumulators.base import snapshot_of
from streameval.accumulators.score_metrics import ScoreMetrics
from streameval.analysis import curves
from streameval.inputs.scores import Scale
from streameval.inputs.values import Array
from streameval.state.spec import Spec
from streameval.state.task_specs import MultilabelSpec


class Multilabel(ScoreMetrics[float, Array], kind="Multilabel"):
    """Evaluates a classifier that gives each row any number of labels.

    `labels` is a count, or the labels in the order of the columns, or None to find them in the
    stream. With a mapping from ids to names, rows may list either. True cells equal to `ignore` are
    dropped. Without `y_pred`, a label is predicted when its score is at least `threshold`, which is
    one number or one per label: by default 0.5 if `scores` is "probability", and otherwise 0.
    `curves` keeps ROC and precision-recall curves, which are exact up to `max_bins` distinct
    scores. `calibration` keeps log loss, the Brier score and calibration. `top_k` is one k or
    several, and `ranking` keeps MRR, NDCG and the like.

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
        ranking: bool = False,
    ) -> None:
        spec = Spec.of_task(
            MultilabelSpec,
            labels=labels,
            ignore=ignore,
            threshold=threshold,
            scores=scores,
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
        sample_weight: Any = None,
        mask: Any = None,
        ids: bool = False,
        flatten: bool = False,
        class_axis: int = -1,
    ) -> Self:
        """Count a batch. If any of it is refused, none of it is counted.

        Rows that are sets or hold text list labels. Numeric rows are 0/1 indicators, unless
        `ids=True` says that they list labels too. Rows where `mask` is false are dropped.
        `flatten=True` allows more axes before the labels' one, or after it with `class_axis=1`.
        `y_true` holds the true labels, and `sample_weight` a weight for each row. Predictions are
        in `y_pred`, or come from `y_score`.

        >>> import streameval as se
        >>> se.Multilabel().update([[1, 0], [1, 1]], y_score=[[0.9, 0.2], [0.3, 0.8]]).rows
        2
        """
        ledger = self._ledger
        ledger.add(
            ledger.task.read(y_true, y_pred, y_score, sample_weight, mask, ids, flatten, class_axis)
        )
        return self

    @property
    def threshold(self) -> float | list[float]:
        """The least score that predicts a label, or a list with one for each label."""
        threshold = self.spec.task.settings["threshold"]
        return list(threshold) if isinstance(threshold, list) else threshold

    def at_threshold(self, threshold: Any) -> Self:
        """A new accumulator of the same rows, predicted at `threshold`, or at one per label.

        If that falls inside a bin, the bin's nearer edge is used, with a warning. The result's
        `threshold` is always the one really used. A bin that many rows crowd into is refused.

        >>> import streameval as se
        >>> acc = se.Multilabel(curves=True)
        >>> acc = acc.update([[1, 0], [1, 1]], y_score=[[0.9, 0.2], [0.3, 0.8]])
        >>> acc.at_threshold(0.3).recall("micro")
        1.0
        """
        return self._like(curves.at_threshold(snapshot_of(self), threshold))
