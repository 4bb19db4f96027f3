"""One positive label against one other."""

from __future__ import annotations

from typing import Any, Literal, Self

from streameval.accumulators.base import snapshot_of
from streameval.accumulators.single_label import SingleLabel
from streameval.analysis import confusion, curves
from streameval.errors import InputError, brief
from streameval.inputs.scores import Scale
from streameval.inputs.vocabulary import Label
from streameval.state.spec import Spec
from streameval.state.task_specs import BinarySpec


class Binary(SingleLabel, kind="Binary"):
    """Evaluates a classifier that says whether each row is `positive`.

    The other label is `negative`, or the first other one in the stream. Rows whose true label is
    `ignore` are dropped. Without `y_pred`, a row is predicted positive when its score is at least
    `threshold`: by default 0.5 if `scores` is "probability", and otherwise 0. `curves` keeps ROC
    and precision-recall curves, which are exact up to `max_bins` distinct scores. `calibration`
    keeps log loss, the Brier score and calibration. With `unknown="miss"`, a prediction that is
    missing or neither label counts as wrong.

    >>> import streameval as se
    >>> acc = se.Binary("spam").update(["spam", "ham", "spam"], y_score=[0.9, 0.2, 0.4])
    >>> acc.recall(), acc.roc_auc()
    (0.5, 1.0)
    """

    def __init__(
        self,
        positive: Label = 1,
        *,
        negative: Label | None = None,
        ignore: Any = None,
        threshold: float | None = None,
        scores: Scale = "probability",
        curves: bool = True,
        calibration: bool = True,
        max_bins: int | None = 65_536,
        unknown: Literal["error", "miss"] = "error",
    ) -> None:
        spec = Spec.of_task(
            BinarySpec,
            positive=positive,
            negative=negative,
            ignore=ignore,
            threshold=threshold,
            scores=scores,
            unknown=unknown,
            curves=curves,
            calibration=calibration,
            max_bins=max_bins,
        )
        super().__init__(spec)

    @classmethod
    def from_confusion_matrix(
        cls,
        matrix: Any,
        labels: Any = None,
        rows: Literal["true", "predicted"] = "true",
        **options: Any,
    ) -> Self:
        """An accumulator that holds the counts in `matrix`. `options` go to the constructor.

        `labels` names its two rows, which `rows` says are "true" or "predicted" labels. Unless 1 is
        among them, pass positive= too.

        >>> import streameval as se
        >>> se.Binary.from_confusion_matrix([[5, 1], [1, 3]]).recall()
        0.75
        """
        cells, names = confusion.read_matrix(matrix, labels, rows)
        empty = cls(**options)
        positive = empty.spec.task.settings["positive"]
        if len(names) != 2 or positive not in names.tolist():
            raise InputError(
                f"Binary needs two labels, one of them positive={brief(positive)}, but the labels "
                f"are {names}; say which is positive with positive="
            )
        return empty._like(confusion.snapshot_of_matrix(empty.spec, cells, names))

    @property
    def threshold(self) -> float:
        """The least score that predicts the positive label."""
        return float(self.spec.task.settings["threshold"])

    def at_threshold(self, threshold: Any) -> Self:
        """A new accumulator of the same rows, predicted at `threshold`.

        If that falls inside a bin, the bin's nearer edge is used, with a warning. The result's
        `threshold` is always the one really used. A bin that many rows crowd into is refused.

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> acc.at_threshold(0.3).recall()
        1.0
        """
        return self._like(curves.at_threshold(snapshot_of(self), threshold))
