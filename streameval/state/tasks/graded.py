"""The tasks for `ranking="graded"`, whose truth says how relevant each label is."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from streameval.errors import InputError
from streameval.inputs import device
from streameval.inputs.batch import Batch, Chunk
from streameval.inputs.scores import as_scores
from streameval.inputs.sparse_scores import SparseScores
from streameval.inputs.values import Array, Ragged, as_matrix
from streameval.kernels import MISS
from streameval.state.counting.task import WritableLedger
from streameval.state.tables.buffer import Buffer
from streameval.state.tasks.multilabel import MultilabelTask
from streameval.state.tasks.nan_misses import NanMultilabelTask
from streameval.state.tasks.sparse import Sets


class GradedTask(MultilabelTask):
    """NDCG reads the grades. For all else, a label with a grade above 0 is true."""

    def _side(self, batch: Batch, chunk: Chunk, name: str) -> Array | Ragged:
        side = super()._side(batch, chunk, name)
        if name != "y_true":
            return side
        if not isinstance(side, Ragged):
            return self._as_indicators(side)
        return side if side.cells is None else replace(side, cells=self._as_indicators(side.cells))

    def _as_indicators(self, grades: Array) -> Array:
        """Return 1 for each grade above 0. Ignored cells and bad grades stay as they are."""
        is_relevant = (grades > 0) & (grades < np.inf)
        if self._ignored_cell is not None:
            is_relevant &= grades != self._ignored_cell
        return np.where(is_relevant, True, grades)

    def _problem_of(self, name: str, wrong_cells: Array) -> str:
        if name == "y_true":
            return "is not a grade, which is a finite number of at least 0"
        return super()._problem_of(name, wrong_cells)

    def _write_matrices(
        self,
        ledger: WritableLedger,
        batch: Batch,
        chunk: Chunk,
        sides: list[Array | Sets],
        sparse: SparseScores | None,
        rows: int,
    ) -> Buffer:
        if sparse:
            raise InputError(
                "graded NDCG needs every label's score, not sparse scores or top-k lists; pass a "
                "dense matrix"
            )
        buffer = super()._write_matrices(ledger, batch, chunk, sides, sparse, rows)
        if "y_score" in chunk:
            width = ledger.labels.size
            truth = buffer.next("truth", rows)
            given = super()._side(batch, chunk, "y_true")
            if isinstance(given, Ragged):  # A label that is listed has the grade 1.
                given = truth if given.cells is None else as_matrix("y_true", given, width)
            scores = device.fetched(as_scores(chunk["y_score"], width))
            grades = np.where(truth == 1, given, 0)
            assert self.tracking.ranking is not None
            terms = buffer.next("ranking", rows)
            self.tracking.ranking.write_graded(scores, grades, truth == MISS, terms)
        return buffer


class NanGradedTask(GradedTask, NanMultilabelTask):
    """Grades, with `nan="miss"`."""
