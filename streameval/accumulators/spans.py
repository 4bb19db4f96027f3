"""Whole entities in tagged sentences, as in named-entity recognition and slot filling."""

from __future__ import annotations

from typing import Any, Literal, Self

from streameval.accumulators.count_metrics import CountMetrics
from streameval.inputs.values import Array
from streameval.state.spec import Spec
from streameval.state.task_specs import SpansSpec


class Spans(CountMetrics[float, Array], kind="Spans"):
    """Evaluates a tagger on whole spans. A row is a sentence, and a label is a type of span.

    `tags` names the ids, or the logits' columns. Tags are read as conlleval reads them, unless a
    strict `scheme` is given. The scheme "IO" is for tags with no prefix, and "suffix" for those
    like PER-B. Positions whose true tag is `ignore` are dropped.

    >>> import streameval as se
    >>> se.Spans().update([["B-PER", "I-PER", "B-LOC"]], [["B-PER", "O", "B-LOC"]]).f1("micro")
    0.5
    """

    def __init__(
        self,
        tags: Any = None,
        *,
        scheme: Literal["IOB2", "IOBES", "BILOU", "IO", "suffix"] | None = None,
        ignore: Any = None,
    ) -> None:
        super().__init__(Spec(SpansSpec.of(tags, scheme, ignore)))

    def update(
        self,
        y_true: Any,
        y_pred: Any = None,
        *,
        y_score: Any = None,
        sample_weight: Any = None,
        mask: Any = None,
    ) -> Self:
        """Count whole sentences: in `y_true` and `y_pred`, lists of tags or padded ids.

        `y_score` may hold logits instead. `sample_weight` is per sentence. `mask` is per sentence,
        or has the padded ids' shape.

        >>> import streameval as se
        >>> se.Spans(["O", "B-PER"], ignore=-100).update([[1, 0, -100]], [[1, 0, 1]]).f1("micro")
        1.0
        """
        ledger = self._ledger
        ledger.add(ledger.task.read(y_true, y_pred, y_score, sample_weight, mask))
        return self
