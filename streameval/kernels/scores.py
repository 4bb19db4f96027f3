"""Turning scores into predictions. A score that is NaN or out of its limits predicts UNKNOWN.

`limits` has three numbers: the least score, the least that a row's largest may be, and the largest.
"""

from __future__ import annotations

import numpy as np

from streameval.kernels import UNKNOWN, simd
from streameval.kernels.jit import In, Out, kernel

_BLOCK = 256
"""A wide row is searched in blocks of this many scores, so that only one is read twice."""

_SCORES_PER_LINE = 16
"""How many float32s a line of the cache holds."""


@kernel
def top(scores: In, limits: In, out: Out) -> None:
    """Write each row's first largest column."""
    width = scores.shape[1]
    low = limits[0]
    least_top = limits[1]
    high = limits[2]
    for row in range(len(out)):
        start = winner = row * width
        best = simd.largest(scores, start, min(width, _BLOCK), low)
        stop = start + width
        for at in range(start + _BLOCK, stop, _BLOCK):
            largest = simd.largest(scores, at, min(stop - at, _BLOCK), low)
            winner = at if largest > best else winner
            best = largest if (largest > best) | (largest != largest) else best
        while True:
            reaching_best = simd.reaching(scores, winner, stop - winner, best)
            if reaching_best:
                break
            winner += simd.SCORE_LANES
        fits = (best >= least_top) & (best <= high)
        out[row] = winner - start + simd.first(reaching_best) if fits else UNKNOWN


@kernel
def top_of_planes(planes: In, stride: int, width: int, limits: In, best: Out, out: Out) -> None:
    """Write each row's first largest column, for scores that are stored column by column.

    Each column is a run of `planes` that starts `stride` after the one before. `best` is scratch
    room.
    """
    low = limits[0]
    least_top = limits[1]
    high = limits[2]
    for first in range(0, len(out), len(best)):
        winners = out[first : first + len(best)]
        for row in range(len(winners)):
            best[row] = low
            winners[row] = 0
        for column in range(width):
            plane = planes[column * stride + first :]
            for row in range(len(winners)):
                score = plane[row]
                old = best[row]
                winners[row] = column if score > old else winners[row]
                larger = score if score > old else old
                best[row] = larger if score >= low else np.nan
        for row in range(len(winners)):
            fits = (best[row] >= least_top) & (best[row] <= high)
            winners[row] = winners[row] if fits else UNKNOWN


@kernel
def reach(scores: In, thresholds: In, limits: In, out: Out) -> None:
    """Write 1 where a score reaches its threshold, else 0. All are flat, and thresholds repeat."""
    low = limits[0]
    high = limits[2]
    for first in range(0, len(out), len(thresholds)):
        given = scores[first:]
        predicted = out[first : first + len(thresholds)]
        for line in range(0, len(predicted), _SCORES_PER_LINE):
            simd.prefetch(given, line)
        for cell in range(len(predicted)):
            score = given[cell]
            reached = np.int8(score >= thresholds[cell])
            predicted[cell] = reached if (score >= low) & (score <= high) else np.int8(UNKNOWN)


@kernel
def rank(scores: In, true: In, most: int, out: Out) -> None:
    """Write how many columns rank before the true one, up to `most`. Ties go to the first."""
    width = scores.shape[1]
    for row in range(len(out)):
        true_column = np.int32(min(np.uint64(true[row]), np.uint64(width - 1)))
        score = scores[row, true_column]
        before = np.int32(0)
        for column in range(width):
            other = scores[row, column]
            ahead = (other > score) | ((other == score) & (np.int32(column) < true_column))
            before = np.int32(before + np.int32(ahead))
        out[row] = min(before, most)


@kernel
def best(scores: In, truth: In, out: Out) -> None:
    """Fill each row of `out` with its best columns in order, and with -1 where they run out.

    Ties go to the first column. Those whose `truth` is negative take no part.
    """
    room = out.shape[1]
    for row in range(len(scores)):
        filled = 0
        worst = scores[row, 0]
        for column in range(scores.shape[1]):
            score = scores[row, column]
            if (filled < room or score > worst) and truth[row, column] >= 0:
                place = min(filled, room - 1)
                filled = min(filled + 1, room)
                while place and score > scores[row, out[row, place - 1]]:
                    out[row, place] = out[row, place - 1]
                    place -= 1
                out[row, place] = column
                worst = scores[row, out[row, filled - 1]]
        for place in range(filled, room):
            out[row, place] = -1
