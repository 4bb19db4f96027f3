"""Check a small batch and take it in, in one call. False if it needs room or a closer look.

Each argument adds to the cost of a call, so the few numbers travel together, in `slip`.
"""

from __future__ import annotations

import numpy as np

from streameval.kernels.jit import In, Kernel, Out, helper

LOW, HIGH, IGNORE, FILLED = range(4)
"""In `slip`: the least and greatest acceptable label, the true one to ignore, and the rows held."""


@helper
def _acceptable(true: In, predicted: In, slip: Out) -> bool:
    low, high, ignore = slip[LOW], slip[HIGH], slip[IGNORE]
    fits = len(true) == len(predicted)
    for row in range(min(len(true), len(predicted))):
        first, second = true[row], predicted[row]
        fits &= ((low <= first) & (first <= high)) | (first == ignore)
        fits &= (low <= second) & (second <= high)
    return fits


@Kernel
def count_labels(true: In, predicted: In, slip: Out, matrix: Out) -> bool:
    if not _acceptable(true, predicted, slip):
        return False
    low = slip[LOW]
    for row in range(len(true)):
        i = np.uint64(true[row] - low)
        if i < np.uint64(len(matrix)):  # Otherwise it is the label to ignore.
            matrix[i, np.uint64(predicted[row] - low)] += 1
    return True


@Kernel
def list_labels(true: In, predicted: In, slip: Out, trues: Out, predictions: Out) -> bool:
    filled = slip[FILLED]
    if filled + len(true) > len(trues) or not _acceptable(true, predicted, slip):
        return False
    for row in range(len(true)):
        trues[np.uint64(filled + row)] = true[row]
        predictions[np.uint64(filled + row)] = predicted[row]
    slip[FILLED] += len(true)
    return True


@Kernel
def list_scores(
    true: In, scores: In, slip: Out, trues: Out, kept: Out, least: float, greatest: float
) -> bool:
    """For two labels, with none acceptable between them. Each is kept as its place in `slip`."""
    low, high, ignore, filled = slip[LOW], slip[HIGH], slip[IGNORE], slip[FILLED]
    if filled + len(true) > len(trues) or len(scores) != len(true):
        return False
    fits = True
    for row in range(len(true)):
        label, score = true[row], scores[row]
        fits &= (label == low) | (label == high) | (label == ignore)
        fits &= (least <= score) & (score <= greatest)
        trues[np.uint64(filled + row)] = LOW if label == low else HIGH if label == high else IGNORE
        kept[np.uint64(filled + row)] = score
    slip[FILLED] += len(true) * fits
    return fits
