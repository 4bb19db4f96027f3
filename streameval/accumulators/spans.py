"""Whole entities in tagged sentences, as in named-entity recognition and slot filling."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np

from streameval import kernels
from streameval.accumulators import settings
from streameval.accumulators.classifier import Classifier
from streameval.counts.counts import Counts
from streameval.counts.pieces import OVERLAPS, ROWS, TALLIES, TOKENS
from streameval.counts.table import Table, slots_of
from streameval.errors import InputError
from streameval.inputs.batch import Axis, Batch, Chunk
from streameval.inputs.columns import Column, column
from streameval.inputs.tags import PREFIXES, TagReader
from streameval.inputs.vocabulary import Vocabulary
from streameval.metrics.evidence import Evidence
from streameval.metrics.overlaps import Overlaps
from streameval.metrics.tallies import Tallies


class Spans(Classifier, kind="Spans"):
    """Evaluates a tagger on whole spans. A row is a sentence, and a label is a type of span.

    `tags` names the ids, or the logits' columns. Tags are read as conlleval reads them, unless a
    strict `scheme` is given. Positions whose true tag is `ignore` are dropped.
    """

    _headline = ("f1_micro", "f1_macro")

    def __init__(
        self,
        tags: Any = None,
        *,
        scheme: Literal["IOB2", "IOBES", "BILOU"] | None = None,
        ignore: Any = None,
    ) -> None:
        named = None if tags is None else Vocabulary.declared(tags, "tags")
        self._reader = TagReader(
            named, settings.choice("scheme", scheme, list(PREFIXES)), settings.ignore(ignore)
        )
        try:
            if named and not named.is_text:
                raise ValueError("they must be text, such as 'B-PER'")
            for tag in named.tolist() if named else ():
                self._reader.checked(tag)
        except ValueError as error:
            raise InputError(f"tags: {error}") from None
        chosen = {
            "tags": named.tolist() if named else None,
            "scheme": scheme,
            "ignore": self._reader.ignore,
        }
        super().__init__(
            chosen, Counts(Vocabulary.found(), (), {}), [ROWS, TALLIES, OVERLAPS, TOKENS]
        )

    def update(
        self,
        y_true: Any,
        y_pred: Any = None,
        *,
        y_score: Any = None,
        sample_weight: Any = None,
        mask: Any = None,
    ) -> Self:
        """Count whole sentences: lists of tags, or padded ids. Predictions may be logits.

        Weights are per sentence. `mask` is per sentence, or has the padded ids' shape.
        """
        return super().update(
            y_true, y_pred, y_score=y_score, sample_weight=sample_weight, mask=mask
        )

    def token_accuracy(self) -> float:
        return self._whole("token_accuracy")

    def _read(
        self,
        y_true: Any,
        y_pred: Any = None,
        *,
        y_score: Any = None,
        mask: Any = None,
        **per_row: Any,
    ) -> Batch:
        if (y_pred is None) == (y_score is None):
            raise InputError("update needs one of predicted tags in y_pred, and logits in y_score=")
        true, predicted = (
            _sentences("y_true", y_true, 2),
            _sentences("y_score", y_score, 3)
            if y_pred is None
            else _sentences("y_pred", y_pred, 3),
        )
        if true.shape[0] != predicted.shape[0]:
            raise InputError(
                f"y_true has {true.shape[0]:,} sentences, and {predicted.name} has "
                f"{predicted.shape[0]:,}"
            )
        batch = Batch(true.shape[:1], {"y_true": true, "y_pred": predicted})
        tokens = None if mask is None else column("mask", mask)
        if tokens is not None and tokens.shape == true.shape and true.shape[1] != 1:
            batch.columns["token_mask"], mask = tokens, None
        batch.add_per_row(mask=mask, **per_row)
        return batch

    def _count(self, chunk: Chunk, known: Vocabulary) -> Counts:
        tagged, weights = self._reader.read(chunk), chunk.weights
        spans = kernels.spans
        strictness = {None: spans.LENIENT, "IOB2": spans.MUST_BEGIN}.get(
            self._reader.scheme, spans.MUST_BEGIN_AND_END
        )
        outcomes = np.empty(tagged.roles.shape, np.int8)
        spans.match(tagged.offsets, tagged.roles, tagged.types, strictness, outcomes)
        sentence_of = np.repeat(np.arange(len(chunk)), np.diff(tagged.offsets))

        def by(sentences: Any) -> list[Axis]:
            return [Axis(ids[sentences], span) for ids, span in chunk.by]

        # A matched span is listed once, on the true side. Kinds are the tallies' FP, FN and TP.
        sides, tokens = np.nonzero((outcomes == 1) | ((outcomes == 2) & [[True], [False]]))
        sentences, kinds = sentence_of[tokens], np.where(sides, 1, 1 + outcomes[0, tokens])
        used, types = np.unique(tagged.types[sides, tokens], return_inverse=True)
        keys, slots = slots_of([*by(sentences), Axis(types, range(max(len(used), 1)))], len(tokens))
        tallies = np.zeros((len(keys), 4), np.int64 if weights is None else np.float64)
        np.add.at(tallies, (slots, kinds), 1 if weights is None else weights[sentences])
        sizes = [
            np.bincount(sentences[each], minlength=len(chunk))
            for each in (kinds > 1, kinds != 2, kinds == 3)
        ]
        correct = [*by(sentence_of), Axis(tagged.correct.view(np.int8), range(2))]
        tables = {
            TALLIES: Table(keys, tallies),
            OVERLAPS: Table.count([*chunk.by, *map(Axis.of, sizes)], weights),
            TOKENS: Table.count(correct, None if weights is None else weights[sentence_of]),
        }
        return Counts.of_chunk(chunk, Vocabulary.found(tagged.names.values[used]), tables)

    def _column_roles(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return (), ("y_true", "y_pred", "sample_weight")

    def _fault(self, counts: Counts) -> str:
        if len(counts.labels) and not counts.labels.is_text:
            return "its types are not text"
        return counts.miscount(OVERLAPS)

    def _evidence_of(self, counts: Counts) -> Evidence:
        overlaps = Overlaps.of(counts[OVERLAPS])
        unknown, fp, fn, tp = counts[TALLIES].dense(len(counts.labels), overlaps.weight.dtype)
        tallies, tokens = Tallies(tp, fp, fn, unknown), counts[TOKENS].dense(2, np.dtype(float))[0]
        return Evidence(
            "spans", counts.labels, counts.rows, counts.weighted, tallies, overlaps, tokens=tokens
        )


def _sentences(name: str, value: Any, most_axes: int) -> Column:
    given = column(name, value)
    if given.shape[:1] == (0,) or (len(given.shape) == 1 and given.array is None):
        return replace(given, shape=(given.shape[0], 1))  # Reading it names the row at fault.
    if not 2 <= len(given.shape) <= most_axes:
        raise InputError(
            f"{name} has shape {given.shape}, and must hold a list of tags or ids per sentence"
        )
    return given
