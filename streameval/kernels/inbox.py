"""Check a small batch and append it to a buffer, in one call.

Each returns the buffer's new length, or -1 for a batch that does not fit or needs a closer look.
"""

from __future__ import annotations

from streameval.kernels.jit import In, Kernel, Out


@Kernel
def post_labels(true: In, predicted: In, buffer: Out, filled: int, limits: In) -> int:
    """`limits` holds the least and the greatest acceptable label, then the one to ignore."""
    rows = len(true)
    if len(predicted) != rows or filled + rows > buffer.shape[1]:
        return -1
    low, high, ignore = limits[0], limits[1], limits[2]
    firsts, seconds = buffer[0, filled:], buffer[1, filled:]
    fits = True
    for row in range(rows):
        first, second = true[row], predicted[row]
        fits &= (((low <= first) & (first <= high)) | (first == ignore)) & (low <= second)
        fits &= second <= high
        firsts[row], seconds[row] = first, second
    return filled + rows if fits else -1
