"""The first largest column of narrow score matrices, where np.argmax pays a call per row."""

from __future__ import annotations

from streameval.kernels.jit import In, Kernel, Out, Width

MAX_WIDTH = 32


@Kernel
def narrow(scores: In, width: Width, out: Out) -> bool:
    """Fill `out` from the flattened `scores`. False if one of them is NaN."""
    columns = len(width)
    unordered = False
    for row in range(len(out)):
        best, place = scores[row * columns], 0
        unordered |= best != best
        for column in range(1, columns):
            score = scores[row * columns + column]
            unordered |= score != score
            place = column if score > best else place
            best = score if score > best else best
        out[row] = place
    return not unordered
