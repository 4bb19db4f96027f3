"""The first largest column of each row."""

from __future__ import annotations

from streameval.kernels import simd
from streameval.kernels.jit import In, Kernel, Out, Width


@Kernel
def first_largest(scores: In, lanes: Width, out: Out) -> bool:
    """Fill `out`, reading at most a row's width of `lanes` at a time. False if a score is NaN."""
    step, width = len(lanes), scores.shape[1]
    ordered = True
    for row in range(len(scores)):
        start = winner = row * width
        best = simd.largest(scores, start, lanes)
        for block in range(0, width, step):
            at = start + min(block, width - step)  # The last block overlaps the one before it.
            for line in range(0, step, 16):
                simd.prefetch(scores, at + line)
            top = simd.largest(scores, at, lanes)
            ordered &= top == top
            winner = at if top > best else winner
            best = top if top > best else best
        out[row] = winner - start + simd.first(simd.at_least(scores, winner, lanes, best))
    return ordered


@Kernel
def several_largest(scores: In, out: Out) -> None:
    """Fill each row of `out` with the best columns in order. Ties go to the first column."""
    room = out.shape[1]
    for row in range(len(scores)):
        worst = scores[row, 0]
        for column in range(scores.shape[1]):
            score = scores[row, column]
            if column < room or score > worst:
                place = min(column, room - 1)
                while place and score > scores[row, out[row, place - 1]]:
                    out[row, place] = out[row, place - 1]
                    place -= 1
                out[row, place] = column
                worst = scores[row, out[row, min(column, room - 1)]]
