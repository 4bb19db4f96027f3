"""Check a small batch and take it in, in one call.

`limits` holds the least and the greatest acceptable label, then the true label to ignore. Each
returns how many rows the buffer now holds, or -1 for a batch that needs room or a closer look.
"""

from __future__ import annotations

import numpy as np

from streameval.kernels.jit import In, Kernel, Out, helper


@helper
def _acceptable(true: In, predicted: In, limits: In) -> bool:
    low, high, ignore = limits[0], limits[1], limits[2]
    fits = len(true) == len(predicted)
    for row in range(min(len(true), len(predicted))):
        first, second = true[row], predicted[row]
        fits &= ((low <= first) & (first <= high)) | (first == ignore)
        fits &= (low <= second) & (second <= high)
    return fits


@Kernel
def count_labels(true: In, predicted: In, matrix: Out, filled: int, limits: In) -> int:
    """The buffer is a confusion matrix of the acceptable labels."""
    if not _acceptable(true, predicted, limits):
        return -1
    low = limits[0]
    for row in range(len(true)):
        i = np.uint64(true[row] - low)
        if i < np.uint64(len(matrix)):  # Otherwise it is the label to ignore.
            matrix[i, np.uint64(predicted[row] - low)] += 1
    return filled + len(true)


@Kernel
def list_labels(true: In, predicted: In, entries: Out, filled: int, limits: In) -> int:
    """The buffer has a row of true labels and a row of predicted ones."""
    if filled + len(true) > entries.shape[1] or not _acceptable(true, predicted, limits):
        return -1
    for row in range(len(true)):
        entries[0, np.uint64(filled + row)] = true[row]
        entries[1, np.uint64(filled + row)] = predicted[row]
    return filled + len(true)


@Kernel
def list_scores(true: In, scores: In, entries: Out, filled: int, limits: In) -> int:
    """For two labels, with none acceptable between them. `limits` ends with the scores' own two."""
    rows = len(true)
    if filled + rows > entries.shape[1] or len(scores) != rows:
        return -1
    low, high, ignore, least, greatest = limits[0], limits[1], limits[2], limits[3], limits[4]
    fits = True
    for row in range(rows):
        label, score = true[row], scores[row]
        fits &= (label == low) | (label == high) | (label == ignore)
        fits &= (least <= score) & (score <= greatest)
        entries[0, np.uint64(filled + row)], entries[1, np.uint64(filled + row)] = label, score
    return filled + rows if fits else -1
