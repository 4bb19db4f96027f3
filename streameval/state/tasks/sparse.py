"""What the tasks share for sparse scores: which top-k lists they take, and ranking the entries."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from streameval import kernels
from streameval.errors import InputError, RowError
from streameval.inputs.columns import Column
from streameval.inputs.score_lists import read_score_lists
from streameval.inputs.sparse_scores import SparseScores
from streameval.inputs.values import Array, Ragged
from streameval.inputs.vocabulary import Vocabulary
from streameval.state.tables.buffer import Buffer
from streameval.state.tallies.ranking import cutoffs
from streameval.state.tallies.tracking import Tracking


class Sets(NamedTuple):
    """Rows of label ids. Row i is `ids[offsets[i]:offsets[i + 1]]`, without any padding."""

    offsets: Array
    ids: Array
    ignored: Array | None = None
    """Flags the ids that stand for an ignored cell."""


class Found(NamedTuple):
    """The true labels that have a score."""

    rows: Array
    ids: Array
    places: Array
    """How many labels of the same row come before each. Ties go to the lower id."""
    shortfalls: Array
    """For every row, how many more scores it would need to fill the largest k."""


def score_lists(
    y_score: Any,
    score_ids: Any,
    class_axis: int,
    declared: Vocabulary,
    tracking: Tracking,
    takes_softmax: bool = False,
) -> Column:
    """Return top-k lists as a column, or raise if they are too short for what is tracked."""
    if y_score is None:
        raise InputError("score_ids= says which labels the scores are for, and needs y_score=")
    if not declared.fixed:
        raise InputError(
            "score_ids= does not show how many labels there are; declare them, as in labels=1000"
        )
    labels = len(declared)
    lists = read_score_lists(y_score, score_ids, labels, class_axis)
    length = getattr(lists, "list_length", labels)
    if length >= labels:
        return lists
    cut = f"score_ids lists {length} of the {labels} labels"
    if tracking.calibration:
        raise InputError(
            f"{cut}, but log loss and calibration need every label's score; pass all the scores, "
            "or leave out calibration=True"
        )
    if "hinge" in tracking.by_option:
        raise InputError(f"{cut}, but hinge loss needs every label's score; pass all the scores")
    if takes_softmax:
        option = "curves" if tracking.sketch else "risk_coverage"
        raise InputError(
            f"{cut}, but softmax needs every logit; pass all the scores, or leave out {option}=True"
        )
    if tracking.sketch:
        raise InputError(
            f"{cut}, but curves and their areas need every label's score; pass all the scores, "
            "or leave out curves=True"
        )
    if tracking.top_k and tracking.top_k[-1] > length:
        raise InputError(
            f"{cut}, too few for top_k={tracking.top_k[-1]}; pass longer lists or lower top_k, or "
            "if the model returns no more, pad the lists with the id -1"
        )
    return lists


def rank_entries(sparse: SparseScores, true: Sets, tracking: Tracking, buffer: Buffer) -> Found:
    """Write any ranking terms of the next rows to a buffer, and return where true labels rank."""
    terms = buffer.next("ranking", len(sparse.rows)) if tracking.ranking else np.empty((0, 0))
    ignored = np.zeros(len(true.ids), bool) if true.ignored is None else true.ignored
    found = np.empty((3, len(true.ids)), np.int64)
    shortfalls = np.empty(len(sparse.rows), np.int64)
    count = kernels.ranking.of_entries(
        sparse.rows.offsets,
        sparse.ids,
        sparse.scores,
        true.offsets,
        np.ascontiguousarray(true.ids, np.int64),
        ignored,
        *cutoffs(tracking.top_k, sparse.width),
        sparse.width,
        found,
        shortfalls,
        terms,
    )
    rows, ids, places = found[:, :count]
    return Found(rows, ids, places, shortfalls)


def check_lists_fill_top_k(lists: Column, sparse: SparseScores, found: Found) -> None:
    """Raise for the lists that ignored cells leave shorter than k, unless they have padding.

    Padding says that the model has no more to offer.
    """
    length = getattr(lists, "list_length", None)
    if length is None:
        return
    short_rows = np.flatnonzero((found.shortfalls > 0) & (sparse.rows.lengths == length))
    if len(short_rows):
        problem = (
            "without its ignored labels, the list is too short for top_k; pass longer lists, or "
            "if the model returns no more, pad the lists with the id -1"
        )
        raise RowError("score_ids", short_rows, problem)


def mark_cut_lists(lists: Column, rows: Ragged, threshold: Array, is_cut: Array) -> None:
    """Mark the top-k lists whose lowest score reaches a threshold, as the next one's might too.

    A list with padding is whole, and so is a row of a sparse matrix.
    """
    length = getattr(lists, "list_length", None)
    if not length or length >= lists.shape[-1]:
        return
    assert rows.cells is not None
    is_full = rows.lengths == length
    scores = rows.cells if is_full.all() else rows.cells[is_full.repeat(rows.lengths)]
    is_cut[is_full] = np.fmin.reduce(scores.reshape(-1, length), axis=1) >= threshold


def write_hits(found: Found, top_k: tuple[int, ...], buffer: Buffer, rows: int) -> None:
    """Write what `HitsAtK` needs of the next multilabel rows to a buffer."""
    if "hits" in buffer.arrays:
        for k, hits in zip(top_k, buffer.next("hits", rows).T, strict=True):
            hits[:] = np.bincount(found.rows[found.places < k], minlength=rows)
    elif "best" in buffer.arrays:  # Only the true labels among the best are ever read.
        best = buffer.next("best", rows)
        best[:] = -1
        is_best = found.places < best.shape[1]
        best[found.rows[is_best], found.places[is_best]] = found.ids[is_best]
