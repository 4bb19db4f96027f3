"""Whole entities in tagged sentences, as in named-entity recognition and slot filling."""

from __future__ import annotations

from typing import Any, Literal, Self

from streameval.accumulators import settings
from streameval.accumulators.classifier import Classifier
from streameval.counts.counts import Counts
from streameval.counts.label_sets import OVERLAPS
from streameval.errors import InputError
from streameval.inputs.tags import PREFIXES, Scheme
from streameval.inputs.vocabulary import Vocabulary
from streameval.metrics.evidence import Evidence
from streameval.metrics.label_sets import LabelSets
from streameval.tasks.spans import SpansTask


class Spans(Classifier, kind="Spans"):
    """Evaluates a tagger on whole spans. A row is a sentence, and a label is a type of span.

    `tags` names the ids, or the logits' columns. Tags are read as conlleval reads them, unless a
    strict `scheme` is given. The scheme "IO" is for tags with no prefix, and "suffix" for those
    like PER-B. Positions whose true tag is `ignore` are dropped.

    >>> import streameval as se
    >>> se.Spans().update([["B-PER", "I-PER", "B-LOC"]], [["B-PER", "O", "B-LOC"]]).f1("micro")
    0.5
    """

    _headline = ("f1_micro", "f1_macro")
    _task_name = "spans"

    def __init__(
        self,
        tags: Any = None,
        *,
        scheme: Literal["IOB2", "IOBES", "BILOU", "IO", "suffix"] | None = None,
        ignore: Any = None,
    ) -> None:
        named = None if tags is None else Vocabulary.declared(tags, "tags")
        rules = Scheme(
            named, settings.choice("scheme", scheme, list(PREFIXES)), settings.ignore(ignore)
        )
        try:
            if named and not named.is_text:
                raise ValueError("they must be text, such as 'B-PER'")
            for tag in named.tolist() if named else ():
                rules.checked(tag)
        except ValueError as error:
            raise InputError(f"tags: {error}") from None
        chosen = {
            "tags": named.tolist() if named else None,
            "scheme": scheme,
            "ignore": rules.ignore,
        }
        super().__init__(chosen, SpansTask(rules))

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
        return super().update(y_true, y_pred, y_score, sample_weight, mask)

    def token_accuracy(self) -> float:
        """The share of tokens with the right tag.

        >>> import streameval as se
        >>> se.Spans().update([["B-PER", "O"]], [["O", "O"]]).token_accuracy()
        0.5
        """
        return self._whole("token_accuracy")

    def _column_roles(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return (), ("y_true", "y_pred", "sample_weight")

    def _fault(self, counts: Counts) -> str:
        if len(counts.labels) and not counts.labels.is_text:
            return "its types are not text"
        return counts.miscount(OVERLAPS.name)

    def _evidence_of(self, counts: Counts) -> Evidence:
        return Evidence("spans", counts.labels, counts, LabelSets.of(counts))
