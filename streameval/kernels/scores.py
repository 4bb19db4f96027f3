"""Turning scores into predictions. A score that is NaN or out of its limits predicts UNKNOWN."""

from __future__ import annotations

import numpy as np

from streameval.kernels import UNKNOWN, simd
from streameval.kernels.jit import In, Out, kernel

_BLOCK = 256


@kernel
def top(scores: In, limits: In, out: Out) -> None:
    """Each row's first largest column. `limits` are the least score, and the largest's range."""
    width, low, least_top, high = scores.shape[1], limits[0], limits[1], limits[2]
    for row in range(len(out)):
        start = winner = row * width
        best, stop = simd.largest(scores, start, min(width, _BLOCK), low), start + width
        for at in range(start + _BLOCK, stop, _BLOCK):
            largest = simd.largest(scores, at, min(stop - at, _BLOCK), low)
            winner = at if largest > best else winner
            best = largest if (largest > best) | (largest != largest) else best
        while True:
            found = simd.reaching(scores, winner, stop - winner, best)
            if found:
                break
            winner += simd.SCORE_LANES
        fits = (best >= least_top) & (best <= high)
        out[row] = winner - start + simd.first(found) if fits else UNKNOWN


@kernel
def top_of_planes(planes: In, stride: int, width: int, limits: In, best: Out, out: Out) -> None:
    """`top` where each column is a run of `planes`, `stride` from the last. `best` is scratch."""
    low, least_top, high = limits[0], limits[1], limits[2]
    for first in range(0, len(out), len(best)):
        winners = out[first : first + len(best)]
        for row in range(len(winners)):
            best[row], winners[row] = low, 0
        for column in range(width):
            plane = planes[column * stride + first :]
            for row in range(len(winners)):
                score, old = plane[row], best[row]
                winners[row] = column if score > old else winners[row]
                best[row] = (score if score > old else old) if score >= low else np.nan
        for row in range(len(winners)):
            winners[row] = (
                winners[row] if (best[row] >= least_top) & (best[row] <= high) else UNKNOWN
            )


@kernel
def reach(scores: In, thresholds: In, limits: In, out: Out) -> None:
    """1 where a score is at least its threshold, else 0. The thresholds repeat. All are flat."""
    low, high = limits[0], limits[2]
    for first in range(0, len(out), len(thresholds)):
        given, predicted = scores[first:], out[first : first + len(thresholds)]
        for line in range(0, len(predicted), 16):
            simd.prefetch(given, line)
        for cell in range(len(predicted)):
            score = given[cell]
            reached = np.int8(score >= thresholds[cell])
            predicted[cell] = reached if (score >= low) & (score <= high) else np.int8(UNKNOWN)


@kernel
def rank(scores: In, true: In, most: int, out: Out) -> None:
    """How many columns come before the true one, up to `most`. Ties go to the first column."""
    width = scores.shape[1]
    for row in range(len(out)):
        own = np.int32(min(np.uint64(true[row]), np.uint64(width - 1)))
        score, before = scores[row, own], np.int32(0)
        for column in range(width):
            other = scores[row, column]
            ahead = (other > score) | ((other == score) & (np.int32(column) < own))
            before = np.int32(before + np.int32(ahead))
        out[row] = min(before, most)


@kernel
def best(scores: In, truth: In, out: Out) -> None:
    """Fill each row of `out` with its best columns in order, and with -1 where they run out.

    Ties go to the first column. Those whose `truth` is negative take no part.
    """
    room = out.shape[1]
    for row in range(len(scores)):
        found, worst = 0, scores[row, 0]
        for column in range(scores.shape[1]):
            score = scores[row, column]
            if (found < room or score > worst) and truth[row, column] >= 0:
                place, found = min(found, room - 1), min(found + 1, room)
                while place and score > scores[row, out[row, place - 1]]:
                    out[row, place] = out[row, place - 1]
                    place -= 1
                out[row, place] = column
                worst = scores[row, out[row, found - 1]]
        for place in range(found, room):
            out[row, place] = -1
