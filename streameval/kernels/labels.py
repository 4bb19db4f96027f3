"""Checking rows of a true label, a predicted label, and perhaps model B's prediction.

`size` is the number of labels, and `ignored` is the id of the ignored value, if there is one.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval.kernels import MISS, simd
from streameval.kernels.jit import In, Out, Strided, helper, kernel

STEP = 128
"""The rows that are checked at a time, when they are counted at once."""

_IDS_PER_LINE = 8
"""How many int64s a line of the cache holds."""

# The first axis of margins.
_TP, _FP, _FN, _MISSES, _OCCURS = range(5)


@helper
def _prediction(label: int, size: int, ignored: int | None) -> tuple[int, Any]:
    """Return a label's id, or MISS if it is ignored, and whether it is acceptable."""
    missed = False if ignored is None else label == ignored
    is_in_range = np.uint64(label) < np.uint64(size)  # As unsigned, a negative id is too large.
    return MISS if missed else label, missed | is_in_range


@helper
def _checked(
    true: In,
    predicted: In,
    predicted_b: In | None,
    slots: In | None,
    size: int,
    ignored: int | None,
    row: Any,
) -> tuple[Any, ...]:
    """Return a row's slot, its three ids, and whether they are acceptable.

    A row that is left out has MISS for its slot and ids.
    """
    slot = 0 if slots is None else slots[row]
    label, label_fits = _prediction(true[row], size, ignored)
    guess, guess_fits = _prediction(predicted[row], size, ignored)
    guess_b, guess_b_fits = (
        (0, True) if predicted_b is None else _prediction(predicted_b[row], size, ignored)
    )
    left_out = (slot == MISS) | (False if ignored is None else true[row] == ignored)
    fits = left_out | (label_fits & guess_fits & guess_b_fits & (slot >= 0))
    miss_bits = -np.int64(left_out)  # MISS has every bit set.
    return slot | miss_bits, label | miss_bits, guess | miss_bits, guess_b | miss_bits, fits


@kernel
def write(
    true: In,
    predicted: In,
    predicted_b: In | None,
    slots: In | None,
    size: int,
    ignored: int | None,
    ids: Out,
    end: int,
) -> bool:
    """Write the rows to `ids` from `end` on. Return False if a kept row has an id out of range."""
    all_fit = True
    for row in range(np.uint64(len(true))):
        slot, label, guess, guess_b, fits = _checked(
            true, predicted, predicted_b, slots, size, ignored, row
        )
        at = np.uint64(end) + row
        ids[0, at] = slot
        ids[1, at] = label
        ids[2, at] = guess
        if predicted_b is not None:
            ids[3, at] = guess_b
        all_fit &= fits
    return all_fit


@kernel
def write_partly_labelled(
    true: In,
    is_absent: In,
    predicted: In,
    slots: In | None,
    size: int,
    ignored: int | None,
    ids: Out,
    end: int,
) -> bool:
    """Do as `write` does, but keep a row whose true label is absent, with the true id MISS."""
    all_fit = True
    for row in range(np.uint64(len(true))):
        slot = 0 if slots is None else slots[row]
        label, label_fits = _prediction(true[row], size, ignored)
        guess, guess_fits = _prediction(predicted[row], size, ignored)
        absent = is_absent[row]
        is_ignored = False if ignored is None else true[row] == ignored
        left_out = (slot == MISS) | (is_ignored & ~absent)
        all_fit &= left_out | ((label_fits | absent) & guess_fits & (slot >= 0))
        miss_bits = -np.int64(left_out)
        at = np.uint64(end) + row
        ids[0, at] = slot | miss_bits
        ids[1, at] = label | miss_bits | -np.int64(absent)
        ids[2, at] = guess | miss_bits
    return all_fit


@kernel
def whole_or_nan(floats: In, integers: Out, is_nan: Out) -> bool:
    """Convert floats to integers, with 0 for NaN. Return False if another is not a whole number."""
    all_whole = True
    for row in range(np.uint64(len(floats))):
        value = floats[row]
        integer = np.int64(value if abs(value) < 2.0**62 else 0.0)
        integers[row] = integer
        is_nan[row] = value != value
        all_whole &= (integer == value) | (value != value)
    return all_whole


@kernel
def count(
    true: In,
    predicted: In,
    predicted_b: In | None,
    slots: In | None,
    size: int,
    ignored: int | None,
    weights: In | None,
    cells: Out,
    low_bytes: Out,
    carried: Out,
    sums: Out,
) -> int:
    """Check rows and add them straight to dense counts, which overlaps counting with fetching.

    The counts are indexed by each id plus one, so cell 0 takes the rows that are left out. `cells`
    is scratch room for STEP rows. The counts in `low_bytes` are one byte each, so that a large
    matrix fits in cache, and overflow into `carried`. `sums` takes weights and their squares.

    Return how many rows were counted before the first step that has a bad one.
    """
    side = np.int32(size + 1)
    for first in range(0, len(true), STEP):
        step = np.uint64(min(STEP, len(true) - first))
        all_fit = True
        for row in range(step):
            slot, label, guess, guess_b, fits = _checked(
                true, predicted, predicted_b, slots, size, ignored, np.uint64(first) + row
            )
            true_place = np.int32(max(slot, 0)) * side + np.int32(label + 1)
            place = true_place * side + np.int32(guess + 1)
            cells[row] = place if predicted_b is None else place * side + np.int32(guess_b + 1)
            all_fit &= fits
        if not all_fit:
            return first
        for row in range(step, np.uint64(STEP)):
            cells[row] = 0
        for line in range(STEP // _IDS_PER_LINE):
            simd.prefetch(true, first + _IDS_PER_LINE * line)
            simd.prefetch(predicted, first + _IDS_PER_LINE * line)
            for item in range(_IDS_PER_LINE):
                cell = cells[_IDS_PER_LINE * line + item]
                low_bytes[cell] += 1
                if low_bytes[cell] == 0:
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
    """Add pairs of labels to `margins`: TP, FP, FN, misses and occurrence, by owner and label.

    An owner is a group or another part of the rows. Either `owners` has each pair's owner, or
    `weights` has a row for each owner. A pair whose true id is negative is left out.
    """
    for layer in range(1 if weights is None else len(weights)):
        for cell in range(len(true)):
            if true[cell] >= 0:
                owner = np.uint64(layer if owners is None else owners[cell])
                weight = 1 if weights is None else weights[layer, cell]
                label = np.uint64(true[cell])
                guess = np.uint64(max(predicted[cell], 0))
                margins[_OCCURS, owner, label] = 1
                if predicted[cell] < 0:
                    margins[_FN, owner, label] += weight
                    margins[_MISSES, owner, label] += weight
                else:  # Hits cannot be predicted, so they are not branched on.
                    wrong = np.uint64(label != guess)  # As an index, this is _TP or _FP.
                    margins[wrong, owner, guess] += weight
                    margins[_FN, owner, label] += weight * np.int64(wrong)
                    margins[_OCCURS, owner, guess] = 1
