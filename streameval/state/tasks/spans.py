"""Tagged sentences: lists of tags, or padded ids or logits."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, cast

import numpy as np

from streameval import kernels
from streameval.errors import InputError, RowError
from streameval.inputs.axis import Undo
from streameval.inputs.batch import Audit, Batch, Chunk
from streameval.inputs.columns import Column, LazyColumn, column
from streameval.inputs.device import on_device
from streameval.inputs.distinct import coded
from streameval.inputs.scores import Predictor, as_scores
from streameval.inputs.tags import Scheme, SpanTypes
from streameval.inputs.values import Array, Ragged, as_mask, as_matrix, as_ragged, offsets_of, take
from streameval.inputs.vocabulary import EMPTY, Vocabulary
from streameval.state.counting.task import Task, WritableLedger, checked_slots
from streameval.state.tables.buffer import RIGHT_TOKENS, Form, Layout
from streameval.state.tallies.label_sets import OUTCOMES, OVERLAPS, TOKENS
from streameval.state.tallies.squares import Squares

# As in kernels/spans.py.
_STRICTNESS = {None: 0, "IO": 0, "suffix": 0, "IOB2": 1, "IOBES": 2, "BILOU": 2}


class SentenceError(RowError):
    """A RowError whose rows are sentences."""

    noun = "sentence"


class Sentences(Batch):
    """A batch whose rows are sentences."""

    logits_name = "y_score"
    """The argument that a column of "logits" was given as."""


class SpansTask(Task):
    """The task of tagged sentences. A row is a sentence, and its labels are its spans' types."""

    ids = RIGHT_TOKENS + 1

    def __init__(self, scheme: Scheme) -> None:
        super().__init__(EMPTY, scheme.ignore, [OUTCOMES, OVERLAPS, TOKENS, Squares.of(OVERLAPS)])
        self._scheme = scheme
        self._predictor = Predictor("raw")

    def axis(self, undo: Undo, columns: Vocabulary | None = None) -> SpanTypes:
        return SpanTypes(undo, self._scheme)

    def layout(self, form: Form) -> Layout:
        return {}

    def read(
        self,
        y_true: Any,
        y_pred: Any = None,
        y_score: Any = None,
        sample_weight: Any = None,
        mask: Any = None,
    ) -> Batch:
        if (y_pred is None) == (y_score is None):
            raise InputError(
                "update needs either predicted tags in y_pred or logits in y_score=, but not both"
            )
        name = "y_score" if y_pred is None else "y_pred"
        true = _sentences("y_true", y_true, most_axes=2)
        predicted = _sentences(name, y_score if y_pred is None else y_pred, most_axes=3)
        if true.shape[0] != predicted.shape[0]:
            raise InputError(
                f"y_true has {true.shape[0]:,} sentences, and {name} has {predicted.shape[0]:,}"
            )
        batch = Sentences(true.shape[:1])
        batch.put("y_true", true)
        batch.put("logits" if len(predicted.shape) == 3 else "y_pred", predicted)
        if "logits" in batch.columns:
            batch.logits_name = name
            batch.leave_on_device("logits", is_copied=False)
        if mask is not None:
            mask = column("mask", mask)
            if mask.shape == true.shape and true.shape[1] != 1:
                batch.put("token_mask", mask)
                mask = None
        batch.add_per_row(sample_weight, mask)
        return batch

    def write(self, ledger: WritableLedger, batch: Batch, chunk: Chunk, rows: int) -> int:
        types = cast(SpanTypes, ledger.labels)
        if types.meanings is None:
            return 0
        true = as_ragged("y_true", chunk["y_true"])
        if "logits" in chunk:
            predicted = self._predictor.top(self._logits(batch, chunk, true))
        else:
            predicted = types.tags.ids(_predictions(chunk, true).items)
        tokens = len(predicted)
        # Each token may start a true and a predicted span, and the kernel writes past its last.
        buffer = ledger.room(("sample_weight" in chunk, 0, 0), rows, 2 * tokens + 2)
        first = buffer.items_before(buffer.end)
        true_tags = types.tags.ids(true.items)
        token_mask = _token_mask(batch, chunk, true)
        slots = checked_slots(ledger.slots, batch, chunk, buffer, rows)
        strictness = _STRICTNESS[self._scheme.name]
        scratch = np.empty((4, tokens + 1), np.int32)
        is_written = kernels.spans.write(
            true.offsets,
            true_tags,
            predicted,
            token_mask,
            slots,
            types.meanings,
            strictness,
            scratch,
            buffer.ids,
            buffer.end,
            buffer.items,
            first,
        )
        if not is_written:
            return 0
        # The kernel wrote each span's type, which is not yet its label's id.
        labels = buffer.items[1, first : buffer.items_before(buffer.end + rows)]
        labels[:] = types.labels_of(labels)
        return ledger.commit(buffer, rows)

    def audit(self, ledger: WritableLedger, audit: Audit) -> None:
        """Learn new tags, and leave the chunk with only the tokens that count, all as tags."""
        batch = cast(Sentences, audit.batch)
        chunk = audit.chunk
        if not len(audit.rows):
            return
        true = as_ragged("y_true", chunk["y_true"])
        with _locating(true, np.arange(len(true.items))):
            tags = coded("y_true", true.items)
        keep = tags.spread([not self._is_ignored(tag) for tag in tags.values]) != 0
        mask = _token_mask(batch, chunk, true)
        if mask is not None:
            keep &= mask
        kept = keep.nonzero()[0]
        if "logits" in chunk:
            with _locating(true, np.arange(len(keep)), batch.logits_name):
                logits = self._logits(batch, chunk, true)
            predicted: Any = self._predictor.top(logits)[kept]
            if (predicted < 0).any():
                with _locating(true, kept, batch.logits_name):
                    self._predictor.checked(logits[kept])
        else:
            predicted = _predictions(chunk, true).items
            with suppress(RowError):  # What is no tag at all may be at a token that is left out.
                predicted = coded("y_pred", predicted)
            predicted = take(predicted, kept)
        sides = {"y_true": take(tags, kept), "y_pred": predicted}
        with _locating(true, kept):
            cast(SpanTypes, ledger.labels).learn_tags(sides)
        offsets = offsets_of(keep)[true.offsets]
        rest = {
            name: values for name, values in chunk.items() if name not in ("logits", "token_mask")
        }
        audit.chunk = rest | {name: Ragged(offsets, items) for name, items in sides.items()}

    def _is_ignored(self, value: Any) -> bool:
        try:
            return self._scheme.normal(value) in self._scheme.ignored
        except ValueError:
            return False

    def _logits(self, batch: Batch, chunk: Chunk, true: Ragged) -> Any:
        """Return the logits as a matrix with a row for each token, or raise if they do not fit."""
        given = chunk["logits"]
        tags = self._scheme.tags
        shape = batch.columns["logits"].shape
        _, length, width = shape
        if not (isinstance(given, np.ndarray) or on_device(given)):
            given = as_ragged("y_score", given)
        uneven = isinstance(given, Ragged) and np.count_nonzero(given.lengths != length)
        if tags is None or width != len(tags) or uneven or np.count_nonzero(true.lengths != length):
            raise InputError(
                f"logits of shape {shape} need tags= to name each of their columns, "
                "and y_true padded to their length"
            )
        by_token = given.items if isinstance(given, Ragged) else given.reshape(-1, width)
        return as_scores(by_token, width)


def _sentences(name: str, value: Any, most_axes: int) -> Column:
    """Return an argument as a column with a row for each sentence, or raise."""
    given = column(name, value)
    if given.shape[:1] == (0,):
        return np.empty((0, 1))
    if len(given.shape) == 1 and isinstance(given, LazyColumn) and given.array is None:
        return replace(given, shape=(given.shape[0], 1))  # Reading it names the row at fault.
    if not 2 <= len(given.shape) <= most_axes:
        raise InputError(
            f"{name} has shape {given.shape}, and must hold a list of tags or ids per sentence"
        )
    return given


def _predictions(chunk: Chunk, true: Ragged) -> Ragged:
    """Return the predicted tags, or raise unless each sentence has as many as true ones."""
    predicted = as_ragged("y_pred", chunk["y_pred"])
    if np.count_nonzero(true.offsets != predicted.offsets):
        uneven = np.flatnonzero(true.lengths != predicted.lengths)
        given = predicted.lengths[uneven[0]]
        wanted = true.lengths[uneven[0]]
        problem = (
            f"at position {min(given, wanted)} one sentence ends: there are {given} predicted tags "
            f"for {wanted} true tags"
        )
        raise SentenceError("y_pred", uneven, problem)
    return predicted


def _token_mask(batch: Batch, chunk: Chunk, true: Ragged) -> Array | None:
    """Return a flag for each token that says whether it counts, or None if there is no mask."""
    if "token_mask" not in chunk:
        return None
    width = batch.columns["token_mask"].shape[1]
    uneven = (true.lengths != width).nonzero()[0]
    if len(uneven):
        problem = f"has {true.lengths[uneven[0]]} tags where the mask has {width}"
        raise SentenceError("y_true", uneven, problem)
    return as_mask(as_matrix("mask", chunk["token_mask"], width)).ravel()


@contextmanager
def _locating(sentences: Ragged, kept: Array, name: str = "") -> Iterator[None]:
    """Make errors about the tokens `kept` name their sentence and their position in it."""
    try:
        yield
    except RowError as error:
        tokens = kept[error.rows]
        rows = sentences.row_of(tokens)
        position = tokens[0] - sentences.offsets[rows[0]]
        raise SentenceError(
            name or error.argument, rows, f"at position {position}, {error.problem}"
        ) from None
