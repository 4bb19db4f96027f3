"""Shortcuts for plain arrays of single labels: an inbox for small batches, a matrix for large.

Each gives way to counting by chunks at the first thing it cannot take, so errors are worded once.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np

from streameval import kernels
from streameval.accumulators.scoring import ScoreClassifier
from streameval.counts import inbox, pairs
from streameval.counts.counts import Counts, rows_table
from streameval.counts.inbox import Guess, Inbox, Limits
from streameval.counts.pieces import ROWS, Piece
from streameval.counts.pile import tidied
from streameval.counts.table import Table
from streameval.errors import RowError
from streameval.inputs.batch import Batch, Chunk
from streameval.inputs.blocks import Array, Block, Coded
from streameval.inputs.labels import Ignore, equal_to
from streameval.inputs.libraries import numpy_view
from streameval.inputs.vocabulary import Vocabulary


class Shortcuts(ScoreClassifier):
    _ignore: Ignore
    _pairs: Piece

    @abstractmethod
    def _encode(
        self, blocks: Mapping[str, Block], known: Vocabulary
    ) -> tuple[Vocabulary, list[Array]]:
        """The labels in some blocks, and each block as the ids that the tables use."""

    @abstractmethod
    def _inbox_limits(self, holds: Guess, seen: Vocabulary) -> Limits | None:
        """What an inbox may accept, given the whole-number labels `seen`. None for nothing."""

    @abstractmethod
    def _post_scores(self, y_true: Any, y_score: Any) -> bool:
        """Like `_post`, for a batch with scores and no predictions."""

    def _post(self, holds: Guess, true: Any, guess: Any) -> bool:
        """Whether the batch has gone into the inbox."""
        if type(true) is not np.ndarray or type(guess) is not np.ndarray:
            true, guess = numpy_view(true), numpy_view(guess)
            if true is None or guess is None:
                return False
        with self._lock:
            held = self._state.inbox
            if held is not None and held.add(holds, true, guess):
                return True
            return self._post_anew(holds, true, guess)

    def _post_anew(self, holds: Guess, true: Array, guess: Array) -> bool:
        """Empty the inbox, and try the batch in a new one. A lone batch needs none."""
        parts, seen, old, _ = self._state
        if not parts or seen.is_text or not all(inbox.takes(holds, each) for each in (true, guess)):
            return False
        if (limits := self._inbox_limits(holds, seen)) is None:
            return False
        self._parts()
        new = Inbox(holds, true, guess, limits, 16 * old.waiting if old else 0)
        self._state = self._state._replace(inbox=new)
        return new.add(holds, true, guess)

    def _label_limits(self, seen: Vocabulary) -> Limits:
        low, high = int(seen.values.min()), int(seen.values.max())
        return Limits(low, high, self._ignore if isinstance(self._ignore, int) else low)

    def _parts(self) -> tuple[Counts, ...]:
        with self._lock:
            parts, seen, held, _ = self._state
            if held is not None:
                parts = tidied([*parts, *self._emptied(held, seen)], self._sum)
                self._state = self._state._replace(parts=parts, inbox=None)
            return parts

    def _emptied(self, held: Inbox, seen: Vocabulary) -> list[Counts]:
        scored = held.holds != "label"
        if held.matrix is not None:
            labels = held.limits.low + np.arange(len(held.matrix))
            counts = self._count_square(held.matrix, labels, seen, scored)
            return [counts] if counts.tables else []
        true, guess = held.rows()
        if held.holds == "score":
            return self._tally(self._read(true, y_score=guess), seen)
        if scored:
            return self._count_tops(true, guess, seen)
        return self._tally(self._read(true, guess), seen)

    def _count_tops(self, true: Array, columns: Array, known: Vocabulary) -> list[Counts]:
        """Of rows whose scores have been reduced to their top columns."""
        return [
            replace(part, tables={**part.tables, ROWS: rows_table(part.rows, scored=1)})
            for part in self._tally(self._read(true, columns), known)
        ]

    def _tally(self, batch: Batch, known: Vocabulary) -> list[Counts]:
        counts = None
        if batch.rows >= pairs.MIN_ROWS and len(batch.columns) == 2:
            with suppress(RowError):  # Counting by chunks finds the rows to blame.
                counts = self._count_plain(batch, known)
        if counts is None:
            return super()._tally(batch, known)
        return [counts] if counts.tables else []

    def _count_plain(self, batch: Batch, known: Vocabulary) -> Counts | None:
        true, predicted = (each.array for each in batch.columns.values())
        if "y_pred" not in batch.columns or not all(map(pairs.is_plain, (true, predicted))):
            return None
        size = len(known) if known.fixed and known.is_range else pairs.likely_size(true, predicted)
        matrix = pairs.count_dense(true, predicted.__getitem__, size, self._ignore, width=1)
        return None if matrix is None else self._count_square(matrix, np.arange(len(matrix)), known)

    def _count_coded(
        self, chunk: Chunk, blocks: Mapping[str, Block], known: Vocabulary
    ) -> Counts | None:
        """Dictionary codes are counted as they are, and only the matrix's edges looked up."""
        true, predicted = blocks["y_true"], blocks.get("y_pred")
        if not (isinstance(true, Coded) and isinstance(predicted, Coded)):
            return None
        if not set(chunk.batch.columns) <= {*blocks, "mask"}:
            return None
        if (matrix := pairs.count_codes(true, predicted)) is None:
            return None
        with suppress(RowError):
            return self._count_matrix(matrix, (true.values, predicted.values), known)
        return None

    def _count_square(
        self, matrix: Array, labels: Array, known: Vocabulary, scored: bool = False
    ) -> Counts:
        """Of a matrix with `labels` on both edges, less the ignored one's row."""
        matrix[equal_to(labels, self._ignore)] = 0
        return self._count_matrix(matrix, (labels, labels), known, scored)

    def _count_matrix(
        self, matrix: Array, labels: tuple[Any, Any], known: Vocabulary, scored: bool = False
    ) -> Counts:
        """The counts in a dense matrix. `labels` name its rows and its columns."""
        filled = matrix != 0
        used = [np.flatnonzero(filled.any(axis=axis)) for axis in (1, 0)]
        if not len(used[0]):
            return self._blank
        found, ids = self._encode(
            {"y_true": Coded(used[0], labels[0]), "y_pred": Coded(used[1], labels[1])}, known
        )
        true_ids, predicted_ids = (np.zeros(size, np.int64) for size in matrix.shape)
        true_ids[used[0]], predicted_ids[used[1]] = ids
        cells = np.count_nonzero(filled)
        table = Table(np.empty((cells, 2), np.int64), np.empty((cells, 1), matrix.dtype))
        kernels.pairs.list_cells(matrix, true_ids, predicted_ids, table.keys, table.values)
        if any((each[1:] < each[:-1]).any() for each in ids):
            table = Table.of(table.keys, table.values)
        rows = rows_table(max(round(table.values.sum()), 1), scored)
        return Counts.of(found, (), {ROWS: rows, self._pairs: table})

    def _holding_matrix(self, matrix: Array, labels: Vocabulary) -> Self:
        return self._holding(self._count_square(matrix, labels.values, self._blank.labels))
