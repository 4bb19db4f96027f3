"""Counting multilabel rows.

Both kernels add each row's weight to per-label tallies, and write the row's true size, predicted
size and overlap to a column of `sizes`.
"""

from __future__ import annotations

import numpy as np

from streameval.kernels import simd
from streameval.kernels.jit import In, Kernel, Out, Width

# A label's outcome in one row: bit 0 says that it was predicted, and bit 1 that it was true.
_PREDICTED, _TRUE, _IGNORED = 1, 2, 4


@Kernel
def count_dense(
    truth: In,
    scores: In,
    lanes: Width,
    limits: In,
    slots: In,
    weights: In,
    tallies: Out,
    sizes: Out,
) -> bool:
    """`truth` holds 0, 1, or 2 for an ignored cell. False if a counted score is unacceptable.

    `limits` holds each label's threshold, then the least and the greatest acceptable score.
    `tallies` is (slots, 4 outcomes, labels), with labels rounded up to a multiple of the lanes.
    """
    step, width, room = len(lanes), truth.shape[1], tallies.shape[2]
    low, high = limits[width], limits[width + 1]
    every_lane, unfit = ~np.uint64(0) >> np.uint64(64 - step), np.uint64(0)
    for row in range(len(truth)):
        weight = weights[row]
        true_size = predicted_size = overlap = 0
        for block in range(0, width, step):
            # The last block is read overlapping the one before it, and those lanes shifted out.
            label = min(block, width - step)
            at, again = row * width + label, np.uint64(block - label)
            simd.prefetch(truth, at)
            for line in range(0, step, 16):
                simd.prefetch(scores, at + line)
            ignored = simd.at_least(truth, at, lanes, 2)
            fit = simd.at_least(scores, at, lanes, low) & simd.at_most(scores, at, lanes, high)
            unfit |= every_lane & ~(fit | ignored)
            true = (simd.at_least(truth, at, lanes, 1) & ~ignored) >> again
            predicted = (simd.reaching(scores, at, lanes, limits, label) & ~ignored) >> again
            cell = slots[row] * 4 * room + block
            if ignored:
                simd.add_where(tallies, cell, lanes, ignored >> again, weight)
            simd.add_where(tallies, cell + room, lanes, predicted & ~true, weight)
            simd.add_where(tallies, cell + 2 * room, lanes, true & ~predicted, weight)
            simd.add_where(tallies, cell + 3 * room, lanes, true & predicted, weight)
            true_size += simd.how_many(true)
            predicted_size += simd.how_many(predicted)
            overlap += simd.how_many(true & predicted)
        sizes[0, row], sizes[1, row], sizes[2, row] = true_size, predicted_size, overlap
    return not unfit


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
        trues = range(np.uint64(true_offsets[row]), np.uint64(true_offsets[row + 1]))
        predictions = range(
            np.uint64(predicted_offsets[row]), np.uint64(predicted_offsets[row + 1])
        )
        for item in trues:
            outcomes[np.uint32(true[item])] |= _IGNORED if len(ignored) and ignored[item] else _TRUE
        for item in predictions:
            outcomes[np.uint32(predicted[item])] |= _PREDICTED
        weight, true_size, overlap, extra = weights[row], 0, 0, 0
        # Clearing each outcome as it is counted makes a repeated label count once.
        for item in trues:
            slot = np.uint32(true[item])
            outcome, outcomes[slot] = outcomes[slot], 0
            counted = outcome if outcome < _IGNORED else 0
            tallies[slot, np.uint8(counted)] += weight * (outcome != 0)
            true_size += counted >> 1
            overlap += counted & _PREDICTED
        for item in predictions:
            slot = np.uint32(predicted[item])
            outcome, outcomes[slot] = outcomes[slot], 0
            tallies[slot, _PREDICTED] += weight * outcome
            extra += outcome
        sizes[0, row], sizes[1, row], sizes[2, row] = true_size, overlap + extra, overlap
