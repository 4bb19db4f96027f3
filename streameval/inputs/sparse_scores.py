"""Scores for only some labels, from a sparse matrix or top-k lists. The rest have no score."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval import kernels
from streameval.errors import COUNT_AS_WRONG, MissingError, RowError
from streameval.inputs.scores import Predictor, limits_of
from streameval.inputs.values import Array, Ragged


class SparseScores:
    """Some rows of sparse scores. Only `dense` takes time for each label in each row."""

    def __init__(self, rows: Ragged, width: int, predictor: Predictor) -> None:
        self.rows = rows
        self.width = width
        self.ids = np.ascontiguousarray(rows.items, np.int64)
        """The label of each entry."""
        cells = np.ascontiguousarray(rows.cells)
        self.scores = cells if cells.dtype.kind == "f" else cells.astype(np.float64)
        """The score of each entry."""
        self._predictor = predictor

    @classmethod
    def of(cls, values: Any, width: int, predictor: Predictor) -> SparseScores | None:
        """Return `values` as sparse scores, or None if they are dense."""
        if isinstance(values, Ragged) and values.cells is not None:
            return cls(values, width, predictor)
        return None

    @property
    def row_of_entry(self) -> Array:
        """The row that each entry is in."""
        return np.repeat(np.arange(len(self.rows)), self.rows.lengths)

    def top(self) -> Array:
        """Return each row's best label, MISS if it has no score, or UNKNOWN if it is at fault."""
        tops = np.empty(len(self.rows), np.int64)
        limits = self._predictor.limits_for(self.scores)
        kernels.sparse_scores.top(
            self.rows.offsets, self.ids, self.scores, self.width, limits, tops
        )
        return tops

    def reaching(self, thresholds: Array) -> tuple[Array, Array]:
        """Return the offsets and ids of the labels that reach one threshold, or each its own."""
        if len(thresholds) > 1:
            thresholds = thresholds[self.ids]
        entries = np.flatnonzero(self.scores >= thresholds)
        return entries.searchsorted(self.rows.offsets), self.ids[entries]

    def dense(self, out: Array) -> Array:
        """Fill a matrix with the scores, and with the scale's least where there is none."""
        out[:] = limits_of(self._predictor.scale)[0]
        # A row that is left out may have any ids.
        out[self.row_of_entry, self.ids.clip(0, self.width - 1)] = self.scores
        return out

    def checked(self, counted: Array | None = None) -> Ragged:
        """Return the rows with their scores clipped, or raise for those with a bad id or score.

        Where `counted` is False for an entry, any score is taken as 0.
        """
        if self.top().min() != kernels.UNKNOWN:
            return self.rows
        self.check_ids()
        try:
            scores = self._predictor.checked_entries(self.scores, self.rows.offsets, counted)
        except RowError as error:
            raise error.at(np.unique(self.rows.row_of(error.rows))) from None
        return Ragged(self.rows.offsets, self.ids, scores)

    def check_no_row_is_empty(self, may_miss: bool) -> None:
        """Raise for the rows that have no score. `may_miss` offers to count them as wrong."""
        empty = np.flatnonzero(self.rows.lengths == 0)
        if len(empty):
            error = MissingError("y_score", empty, "no class has a score, so none is predicted")
            error.remedy = COUNT_AS_WRONG if may_miss else "give every row a score"
            raise error

    def check_ids(self) -> None:
        """Raise for the rows with an id that is out of range or repeated."""
        rows = self.row_of_entry
        is_outside = (self.ids < 0) | (self.ids >= self.width)
        if is_outside.any():
            problem = (
                f"{self.ids[is_outside][0]} is not the position of a label; ids run from 0 to "
                f"{self.width - 1}, and -1 is padding"
            )
            raise RowError("score_ids", np.unique(rows[is_outside]), problem)
        cells = np.sort(rows * self.width + self.ids)
        repeated_rows, repeated_ids = np.divmod(cells[1:][cells[1:] == cells[:-1]], self.width)
        if len(repeated_rows):
            problem = f"{repeated_ids[0]} is listed more than once; pad a short list with -1"
            raise RowError("score_ids", np.unique(repeated_rows), problem)
