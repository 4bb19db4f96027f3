"""Checking rows of one true label, one predicted label, and perhaps a rival model's."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval.kernels import MISS, simd
from streameval.kernels.jit import In, Out, Strided, helper, kernel

STEP = 128
"""The rows that are checked at a time, when they are counted at once."""


@helper
def _prediction(label: int, size: int, ignored: int | None) -> tuple[int, Any]:
    """Its id, and whether it has one. As unsigned numbers, negative ids are too large."""
    missed = False if ignored is None else label == ignored
    return MISS if missed else label, missed | (np.uint64(label) < np.uint64(size))


@helper
def _checked(
    true: In, predicted: In, rival: In | None, slots: In | None, size: int, ignored: int | None,
    row: Any,
) -> tuple[Any, ...]:  # fmt: skip
    """A row's slot, its three ids, and whether they will do. A row that is left out is all MISS."""
    slot = 0 if slots is None else slots[row]
    label, label_fits = _prediction(true[row], size, ignored)
    guess, guess_fits = _prediction(predicted[row], size, ignored)
    other, other_fits = (0, True) if rival is None else _prediction(rival[row], size, ignored)
    left_out = (slot == MISS) | (False if ignored is None else true[row] == ignored)
    fits = left_out | (label_fits & guess_fits & other_fits & (slot >= 0))
    out = -np.int64(left_out)
    return slot | out, label | out, guess | out, other | out, fits


@kernel
def write(
    true: In, predicted: In, rival: In | None, slots: In | None, size: int, ignored: int | None,
    ids: Out, end: int,
) -> bool:  # fmt: skip
    """Write the rows to `ids` from `end` on. False if one that is kept has an id out of range."""
    all_fit = True
    for row in range(np.uint64(len(true))):
        slot, label, guess, other, fits = _checked(
            true, predicted, rival, slots, size, ignored, row
        )
        at = np.uint64(end) + row
        ids[0, at], ids[1, at], ids[2, at] = slot, label, guess
        if rival is not None:
            ids[3, at] = other
        all_fit &= fits
    return all_fit


@kernel
def count(
    true: In, predicted: In, rival: In | None, slots: In | None, size: int, ignored: int | None,
    weights: In | None, cells: Out, rows: Out, carried: Out, sums: Out,
) -> int:  # fmt: skip
    """Like `write`, but straight into dense counts, which overlaps counting with fetching.

    Each id is one more than itself there, so cell 0 takes the rows that are left out. `cells` is
    room for STEP places. `rows` are bytes, so that a large matrix fits in cache, and overflow into
    `carried`. `sums` takes weights and their squares. Returns how many rows were counted before a
    step with a bad one.
    """
    side = np.int32(size + 1)
    for first in range(0, len(true), STEP):
        step, all_fit = np.uint64(min(STEP, len(true) - first)), True
        for row in range(step):
            slot, label, guess, other, fits = _checked(
                true, predicted, rival, slots, size, ignored, np.uint64(first) + row
            )
            place = (np.int32(max(slot, 0)) * side + np.int32(label + 1)) * side + np.int32(
                guess + 1
            )
            cells[row] = place if rival is None else place * side + np.int32(other + 1)
            all_fit &= fits
        if not all_fit:
            return first
        for row in range(step, np.uint64(STEP)):
            cells[row] = 0
        for line in range(STEP // 8):
            simd.prefetch(true, first + 8 * line)
            simd.prefetch(predicted, first + 8 * line)
            for item in range(8):
                cell = cells[8 * line + item]
                rows[cell] += 1
                if rows[cell] == 0:
                    carried[cell] += 256
        if weights is not None:
            for row in range(step):
                weight = weights[np.uint64(first) + row]
                sums[cells[row], 0] += weight
                sums[cells[row], 1] += weight * weight
    return len(true)


@kernel
def add_margins(
    owners: Strided | None, true: Strided, predicted: Strided, weights: Strided | None, margins: Out
) -> None:
    """`margins` is (TP, FP, FN, misses, mentions) by owner and label. `weights` may have several
    rows, one for each owner, of the same cells. A cell whose true id is negative is left out.
    """
    for layer in range(1 if weights is None else len(weights)):
        for cell in range(len(true)):
            if true[cell] >= 0:
                owner = np.uint64(layer if owners is None else owners[cell])
                weight = 1 if weights is None else weights[layer, cell]
                label, guess = np.uint64(true[cell]), np.uint64(max(predicted[cell], 0))
                margins[4, owner, label] = 1
                if predicted[cell] < 0:
                    margins[2, owner, label] += weight
                    margins[3, owner, label] += weight
                else:  # Hits cannot be predicted, so they are not branched on.
                    wrong = np.uint64(label != guess)
                    margins[wrong, owner, guess] += weight
                    margins[2, owner, label] += weight * np.int64(wrong)
                    margins[4, owner, guess] = 1
