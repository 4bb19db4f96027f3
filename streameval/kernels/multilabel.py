"""Counting multilabel rows.

Both kernels add each row's weight to per-label tallies, and write the row's true size, predicted
size and overlap to a column of `sizes`.
"""

from __future__ import annotations

import numpy as np

from streameval.kernels.jit import In, Kernel, Out

# A label's outcome in one row: bit 0 says that it was predicted, and bit 1 that it was true.
_PREDICTED, _TRUE, _IGNORED = 1, 2, 4


@Kernel
def count_dense(
    truth: In, scores: In, limits: In, slots: In, weights: In, tallies: Out, sizes: Out
) -> bool:
    """`truth` holds 0, 1, or 2 for an ignored cell. `tallies` is (slots, 4 outcomes, labels).

    `limits` has three rows: each label's least acceptable score, threshold, and greatest score.
    False if a score is NaN or outside those.
    """
    low, thresholds, high = limits[0, 0], limits[1], limits[2, 0]
    zero = tallies.dtype.type(0)
    fits = True
    for row in range(len(truth)):
        weight, slot = weights[row], slots[row]
        true_size = predicted_size = overlap = np.int32(0)
        for label in range(truth.shape[1]):
            score = scores[row, label]
            true, ignored = truth[row, label] == 1, truth[row, label] > 1
            predicted = (score >= thresholds[label]) & (not ignored)
            fits &= ((low <= score) & (score <= high)) | ignored
            tallies[slot, 0, label] += weight if ignored else zero
            tallies[slot, 1, label] += weight if predicted & (not true) else zero
            tallies[slot, 2, label] += weight if true & (not predicted) else zero
            tallies[slot, 3, label] += weight if true & predicted else zero
            true_size = np.int32(true_size + true)
            predicted_size = np.int32(predicted_size + predicted)
            overlap = np.int32(overlap + (true & predicted))
        sizes[0, row], sizes[1, row], sizes[2, row] = true_size, predicted_size, overlap
    return fits


@Kernel
def count_sets(
    true_offsets: In,
    true: In,
    ignored: In,
    predicted_offsets: In,
    predicted: In,
    weights: In,
    tallies: Out,
    sizes: Out,
) -> None:
    """Items are checked indexes into `tallies`, which is (slots, 4 outcomes).

    `ignored` flags the true items that stand for an ignored cell, or is empty.
    """
    outcomes = np.zeros(len(tallies), np.uint8)
    for row in range(len(weights)):
        trues = range(true_offsets[row], true_offsets[row + 1])
        predictions = range(predicted_offsets[row], predicted_offsets[row + 1])
        for item in trues:
            outcomes[np.uint32(true[item])] |= _IGNORED if len(ignored) and ignored[item] else _TRUE
        for item in predictions:
            outcomes[np.uint32(predicted[item])] |= _PREDICTED
        true_size = predicted_size = overlap = 0
        for items, places in ((true, trues), (predicted, predictions)):
            for item in places:
                slot = np.uint32(items[item])
                # Clearing the outcome makes a repeated label count once.
                outcome, outcomes[slot] = outcomes[slot], 0
                counted = outcome if outcome < _IGNORED else 0
                tallies[slot, counted] += weights[row] * (outcome != 0)
                true_size += counted >> 1
                predicted_size += counted & 1
                overlap += counted == _TRUE | _PREDICTED
        sizes[0, row], sizes[1, row], sizes[2, row] = true_size, predicted_size, overlap
