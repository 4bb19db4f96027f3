"""Buffered scores in sorted runs, which is the slow step in making sketches of them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streameval import kernels
from streameval.inputs.values import Array
from streameval.kernels.threads import COST_OF_SORTING, over_spans
from streameval.state.tables.buffer import BufferedRows
from streameval.state.tallies.forecasts import TILE_CELLS, softmax, truth_of

_LEAST_TILE_ROWS = 32
"""With fewer rows at a time, each score would be written to a cache line of its own."""


class ScoreRuns(NamedTuple):
    """Two sorted runs of codes for each place and label. kernels/runs.py describes them."""

    codes: Array
    """The runs, in any order and with gaps between them."""
    weights: Array | None
    """The weight of each code, if the rows have weights."""
    starts: Array
    lengths: Array


def sorted_runs(
    rows: BufferedRows, places: Array, place_count: int, is_signed: bool, takes_softmax: bool
) -> ScoreRuns:
    """Return the runs of some rows, each of which has a number in `places`, or -1 to leave it out.

    `is_signed` says that scores may be under 0. With `takes_softmax`, the runs hold the
    probabilities that the rows' logits stand for.
    """
    truth = truth_of(rows)
    scores = rows.arrays["scores"]
    weights = rows.weights
    run_count = 2 * place_count * truth.shape[1]
    work = COST_OF_SORTING * truth.size

    def run_lengths(start: int, stop: int) -> tuple[range, Array]:
        lengths = np.zeros(run_count, np.int64)
        span = slice(start, stop)
        span_weights = None if weights is None else weights[span]
        span_scores = scores[span] if is_signed else None
        kernels.runs.add_lengths(truth[span], places[span], span_weights, span_scores, lengths)
        return range(start, stop), lengths

    # Each thread has a span of the rows, and a part of every run to fill.
    shares = over_spans(run_lengths, len(truth), work)
    lengths = shares[0][1]
    for _, share_lengths in shares[1:]:
        lengths = lengths + share_lengths

    code_type = np.uint64 if takes_softmax or scores.itemsize == 8 else np.uint32
    room = truth.size + truth.size // 4
    runs = ScoreRuns(
        codes=np.empty(room, code_type),
        weights=None if weights is None else np.empty(room),
        starts=np.empty(run_count, np.int64),
        lengths=lengths,
    )
    matrices = np.zeros((kernels.runs.SIZE_CLASSES, 3), np.int64)
    matrix_count = kernels.runs.plan(lengths, runs.starts, runs.codes, matrices)
    tile_rows = max(TILE_CELLS // truth.shape[1], _LEAST_TILE_ROWS)

    def deal(first_share: int, stop_share: int) -> None:
        cursors = runs.starts.copy()
        for _, share_lengths in shares[:first_share]:
            cursors += share_lengths
        stop = shares[stop_share - 1][0].stop
        for start in range(shares[first_share][0].start, stop, tile_rows):
            tile = slice(start, min(start + tile_rows, stop))
            tile_scores = scores[tile]
            if takes_softmax:
                with np.errstate(under="ignore"):
                    tile_scores = softmax(tile_scores, rows.arrays["tops"][tile])
            tile_weights = None if weights is None else weights[tile]
            cells = truth[tile], places[tile], tile_weights, tile_scores.view(code_type)
            kernels.runs.deal(*cells, cursors, runs.codes, runs.weights)

    over_spans(deal, len(shares), work)

    if runs.weights is None:
        _sort_matrices(runs.codes, matrices[:matrix_count].tolist(), work)
    else:
        _sort_with_weights(runs, runs.weights, work)
    return runs


def _sort_matrices(codes: Array, matrices: list[list[int]], work: int) -> None:
    """Sort each row of some matrices, given the start, height and width of each in `codes`.

    NumPy sorts with vector instructions, and one call for a matrix spares one for each short run.
    """
    most_rows = max([height for _, height, _ in matrices], default=0)

    def sort(first: int, stop: int) -> None:
        for start, height, width in matrices:
            matrix = codes[start : start + height * width].reshape(height, width)
            matrix[height * first // most_rows : height * stop // most_rows].sort()

    over_spans(sort, most_rows, work)


def _sort_with_weights(runs: ScoreRuns, weights: Array, work: int) -> None:
    """Sort each run, and move its weights with it."""

    def sort(first: int, stop: int) -> None:
        starts = runs.starts[first:stop]
        lengths = runs.lengths[first:stop]
        longest = lengths.max()
        spares = np.empty(longest, runs.codes.dtype), np.empty(longest)
        kernels.sorting.sort_runs(runs.codes, weights, starts, lengths, *spares)

    over_spans(sort, len(runs.starts), work)
