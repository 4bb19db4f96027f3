"""Whole entities in tagged sentences, as in named-entity recognition and slot filling."""

from __future__ import annotations

from typing import Any, Literal, Self

from streameval.accumulators.count_metrics import CountMetrics
from streameval.inputs.values import Array
from streameval.state.spec import Spec
from streameval.state.task_specs import SpansSpec


class Spans(CountMetrics[float, Array], kind="Spans"):
    """Evaluate a tagger on whole spans, such as named entities.

    A row is a sentence, and a label is a type of span, such as "PER".

    Args:
        tags: The tag that each id, or each column of logits, stands for. It is not needed for tags
            that are given as text.
        scheme: How tags are read. By default they are read leniently, as conlleval does. "IOB2",
            "IOBES" and "BILOU" are strict. "IO" is for tags with no prefix, and "suffix" for tags
            such as "PER-B".
        ignore: A true tag whose positions are dropped, such as -100 for padding. By default none is
            dropped.

    Raises:
        InputError: If a setting is invalid, or does not fit the others.

    Example:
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
        count: Any = None,
        mask: Any = None,
    ) -> Self:
        """Count a batch of whole sentences.

        Args:
            y_true: The true tags, as a list of tags for each sentence or as a padded array of ids.
            y_pred: The predicted tags, in the same shape. By default they are derived from
                `y_score`.
            y_score: Logits of shape (sentences, tokens, tags).
            sample_weight: A weight for each sentence. By default each counts once.
            count: How many equal rows each row stands for, as SQL's GROUP BY gives it. The result
                is that of repeating the rows. By default each is one row.
            mask: A boolean for each sentence, or for each position of the padded ids. What is false
                is dropped.

        Returns:
            This accumulator, so that calls can be chained.

        Raises:
            InputError: If any part of the batch is refused. None of it is then counted.

        Example:
            >>> import streameval as se
            >>> acc = se.Spans(["O", "B-PER"], ignore=-100)
            >>> acc.update([[1, 0, -100]], [[1, 0, 1]]).f1("micro")
            1.0
        """
        ledger = self._ledger
        batch = ledger.task.read(y_true, y_pred, y_score, sample_weight, mask)
        if count is not None:
            batch.add_count(count, y_true)
        ledger.add(batch)
        return self
