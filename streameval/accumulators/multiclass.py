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
    """Evaluates a classifier that gives each row one of many classes.

    `labels` is a count, or the labels in the order of the score columns, or None to find them in
    the stream. With a mapping from ids to names, rows may give either. Rows whose true label is
    `ignore` are dropped. `scores` says what `y_score` holds: a column per class, or with
    "confidence" only the probability of `y_pred`. `curves` keeps ROC and precision-recall curves,
    which are exact up to `max_bins` distinct scores, and which take only probabilities unless
    `scores` is given. `calibration` keeps log loss, the Brier score and calibration. `top_k` is one
    k or several, and `ranking` keeps MRR, NDCG and the like. With `unknown="miss"`, a prediction
    that is missing or none of `labels` counts as wrong.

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
        curves: bool = False,
        calibration: bool = False,
        max_bins: int | None = 4_096,
        ranking: bool = False,
        unknown: Literal["error", "miss"] = "error",
    ) -> None:
        spec = Spec.of_task(
            MulticlassSpec,
            labels=labels,
            ignore=ignore,
            scores=scores,
            unknown=unknown,
            curves=curves,
            calibration=calibration,
            max_bins=max_bins,
            top_k=top_k,
            ranking=ranking,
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

        `labels` names its rows, which `rows` says are "true" or "predicted" labels.

        >>> import streameval as se
        >>> se.Multiclass.from_confusion_matrix([[5, 1], [1, 3]], ["a", "b"]).accuracy()
        0.8
        """
        cells, names = confusion.read_matrix(matrix, labels, rows)
        empty = cls(labels if names.accepts_ids else names.values, **options)
        return empty._like(confusion.snapshot_of_matrix(empty.spec, cells, names))
