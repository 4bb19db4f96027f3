"""Scores in a sparse matrix, where an absent entry has no score."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval.errors import COUNT_AS_WRONG, MissingError
from streameval.inputs.scores import Scale, limits_of
from streameval.inputs.values import Array, Ragged, as_matrix


class SparseScores:
    """The dense forms of some rows of a sparse matrix of scores."""

    def __init__(self, rows: Ragged, width: int, scale: Scale) -> None:
        stored = as_matrix("y_score", rows, width)
        if stored.dtype.kind != "f":
            stored = stored.astype(np.float64)
        row_of_entry = np.repeat(np.arange(len(rows)), rows.lengths)
        self.has_score = np.zeros(stored.shape, bool)
        self.has_score[row_of_entry, np.asarray(rows.items)] = True
        least_score, _ = limits_of(scale)
        self.values = np.where(self.has_score, stored, least_score)
        """The scores for checks, curves and calibration. An absent one is the scale's least."""
        self.ranked = np.where(self.has_score, stored, -np.inf)
        """The scores that order a row. An absent one comes below even a probability of 0."""

    @classmethod
    def of(cls, values: Any, width: int, scale: Scale) -> SparseScores | None:
        """Return the dense forms of `values`, or None if they are not from a sparse matrix."""
        if isinstance(values, Ragged) and values.cells is not None:
            return cls(values, width, scale)
        return None

    def holding(self, values: Array) -> Ragged:
        """Return the same entries, with the scores that a dense matrix has for them."""
        rows, columns = self.has_score.nonzero()
        offsets = np.searchsorted(rows, np.arange(len(values) + 1))
        return Ragged(offsets, columns, values[rows, columns])

    def check_no_row_is_empty(self, may_miss: bool) -> None:
        """Raise for the rows that have no score. `may_miss` offers to count them as wrong."""
        empty = np.flatnonzero(~self.has_score.any(axis=1))
        if len(empty):
            error = MissingError("y_score", empty, "no class has a score, so none is predicted")
            error.remedy = COUNT_AS_WRONG if may_miss else "give every row a score"
            raise error
