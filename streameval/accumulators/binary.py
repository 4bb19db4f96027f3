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
    """Evaluate a classifier that decides between a positive label and one other.

    Args:
        positive: The label that counts as positive.
        negative: The other label. By default it is the first other label in the data.
        ignore: A true label whose rows are dropped, such as -100 for padding. By default no row is
            dropped.
        threshold: The lowest score that predicts the positive label, when `y_pred` is not given.
            The default is 0.5 for probabilities, and 0 for other scores.
        scores: What `y_score` holds. It is "probability", "logit", or "raw" for scores that only
            order the rows.
        curves: Whether to keep what ROC and precision-recall curves, their areas and threshold
            searches need.
        calibration: Whether to keep what log loss, the Brier score and calibration need.
        max_bins: How many distinct scores a label's curves keep exactly. Beyond that, nearby scores
            share a bin. None stays exact, and memory then grows with the distinct scores.
        unknown: What to do with a prediction that is missing or is not one of the labels. "error"
            refuses the batch, and "miss" counts the row as wrong.
        nan: What to do with a score that is NaN. "error" refuses the batch. "miss" counts the row
            as wrong, with the worst possible score. The metric "nan_rows" says how many rows had
            one.
        lower_is_positive: Whether lower scores mean positive, as with credit scores, distances and
            p-values. A row is then predicted positive if its score is at or below the threshold,
            and a probability or logit is that of the negative label.

    Raises:
        InputError: If a setting is invalid, or does not fit the others.

    Example:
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
        nan: Literal["error", "miss"] = "error",
        lower_is_positive: bool = False,
    ) -> None:
        spec = Spec.of_task(
            BinarySpec,
            positive=positive,
            negative=negative,
            ignore=ignore,
            threshold=threshold,
            scores=scores,
            unknown=unknown,
            nan=nan,
            curves=curves,
            calibration=calibration,
            max_bins=max_bins,
            lower_is_positive=lower_is_positive,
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
        """Make an accumulator that holds the counts of a confusion matrix.

        Args:
            matrix: A 2 by 2 array of counts.
            labels: The two labels, in the matrix's order. The default is 0 and 1. Unless one of
                them is 1, also pass `positive`.
            rows: Whether the matrix's rows are the "true" labels, as in scikit-learn, or the
                "predicted" ones.
            **options: Further settings, which are passed to the constructor.

        Returns:
            A new `Binary`.

        Raises:
            InputError: If the matrix is not 2 by 2 counts, or neither label is the positive one.

        Example:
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
        """The lowest score that predicts positive, or with `lower_is_positive` the highest."""
        return float(self.spec.task.settings["threshold"])

    def at_threshold(self, threshold: Any) -> Self:
        """Predict the same rows again at another threshold.

        A threshold that falls inside a bin of scores is moved to the bin's nearer edge, with a
        warning. The result's `threshold` is the one that was really used.

        Args:
            threshold: The lowest score that predicts the positive label, or with
                `lower_is_positive` the highest.

        Returns:
            A new accumulator. This one is not changed.

        Raises:
            InputError: If curves were not kept, or the threshold falls inside a bin that holds many
                rows.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
            >>> acc.at_threshold(0.3).recall()
            1.0
        """
        return self._like(curves.at_threshold(snapshot_of(self), threshold))
