"""One true class per row, out of many."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, Self

from streameval.accumulators.single_label import SingleLabel
from streameval.analysis import confusion
from streameval.inputs.scores import Scale
from streameval.state.spec import Spec
from streameval.state.task_specs import MulticlassSpec


class Multiclass(SingleLabel, kind="Multiclass"):
    """Evaluate a classifier that gives each row one of many classes.

    Args:
        labels: The number of classes, or the labels in the order of the score columns. With a
            mapping from ids to names, rows may give either. By default the labels are found in the
            data.
        ignore: A true label whose rows are dropped, such as -100 for padding. By default no row is
            dropped.
        top_k: One k or several, for which to keep the metrics of each row's k best scores. By
            default none is kept.
        scores: What `y_score` holds. "probability", "logit" and "raw" have a column for each class,
            and "confidence" is only the probability of `y_pred`. Unless this is given, curves take
            only probabilities.
        curves: Whether to keep what ROC and precision-recall curves, their areas and threshold
            searches need. "pairwise" also keeps a curve for each pair of up to 100 classes, for
            the metric "roc_auc_ovo".
        calibration: Whether to keep what log loss, the Brier score and calibration need.
        max_bins: How many distinct scores a label's curves keep exactly. Beyond that, nearby scores
            share a bin. None stays exact, and memory then grows with the distinct scores.
        ranking: Whether to keep ranking metrics, such as MRR and NDCG.
        risk_coverage: Whether to keep right and wrong rows by their top probability, for the
            risk-coverage curve and the metric "aurc".
        hinge: Whether to keep the metric "hinge_loss". The scores must be "raw" or "logit".
        unknown: What to do with a prediction that is missing or is not one of the labels. "error"
            refuses the batch, and "miss" counts the row as wrong.
        nan: What to do with a score that is NaN. "error" refuses the batch. "miss" counts the row
            as wrong, as it does one whose largest logit is infinite. The metric "nan_rows" says how
            many rows had one.

    Raises:
        InputError: If a setting is invalid, or does not fit the others.

    Example:
        >>> import streameval as se
        >>> se.Multiclass().update(["cat", "dog"], ["cat", "cat"]).accuracy()
        0.5
    """

    def __init__(
        self,
        labels: Any = None,
        *,
        ignore: Any = None,
        top_k: int | Sequence[int] = (),
        scores: Scale | None = None,
        curves: bool | Literal["pairwise"] = False,
        calibration: bool = False,
        max_bins: int | None = 4_096,
        ranking: bool = False,
        risk_coverage: bool = False,
        hinge: bool = False,
        unknown: Literal["error", "miss"] = "error",
        nan: Literal["error", "miss"] = "error",
    ) -> None:
        spec = Spec.of_task(
            MulticlassSpec,
            labels=labels,
            ignore=ignore,
            scores=scores,
            unknown=unknown,
            nan=nan,
            curves=curves,
            calibration=calibration,
            max_bins=max_bins,
            top_k=top_k,
            ranking=ranking,
            risk_coverage=risk_coverage,
            hinge=hinge,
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
            matrix: A square array of counts.
            labels: The labels, in the matrix's order. By default they are numbered from 0.
            rows: Whether the matrix's rows are the "true" labels, as in scikit-learn, or the
                "predicted" ones.
            **options: Further settings, which are passed to the constructor.

        Returns:
            A new `Multiclass`.

        Raises:
            InputError: If the matrix is not a square of counts, or `labels` does not fit it.

        Example:
            >>> import streameval as se
            >>> se.Multiclass.from_confusion_matrix([[5, 1], [1, 3]], ["a", "b"]).accuracy()
            0.8
        """
        cells, names = confusion.read_matrix(matrix, labels, rows)
        empty = cls(labels if names.accepts_ids else names.values, **options)
        return empty._like(confusion.snapshot_of_matrix(empty.spec, cells, names))
