"""Checking and counting multilabel rows.

An indicator is a byte: 0, 1, MISS for an ignored cell, or UNKNOWN. A matrix of them is followed by
a vector's worth of spare memory. A row's ids are its slot, and how many labels were true, predicted
and both. An outcome is 0 for an ignored cell, 1 for FP, 2 for FN and 3 for TP.
"""

from __future__ import annotations

import numpy as np

from streameval.kernels import MISS, UNKNOWN, simd
from streameval.kernels.jit import In, Out, helper, kernel

# The bits that mark a label within one row. Unless it is ignored, they make up its outcome.
_PREDICTED = 1
_TRUE = 2
_IGNORED = 4

_OUTCOMES = 4
_TRUE_POSITIVE = _TRUE | _PREDICTED


@kernel
def indicate(cells: In, ignore: float | None, out: Out) -> None:
    """Write numbers as indicators. Both arrays are flat."""
    for at in range(len(out)):
        cell = cells[at]
        one = cells.dtype.type(1)
        zero = cells.dtype.type(0)
        other = np.int8(UNKNOWN)
        if ignore is not None:
            other = np.int8(MISS) if cell == ignore else other
        out[at] = np.int8(cell == one) if (cell == one) | (cell == zero) else other


@kernel
def indicate_sets(
    offsets: In, labels: In, ignored: In | None, padding: int | None, out: Out
) -> None:
    """Write sets as rows of indicators. A set with a label out of range is all UNKNOWN."""
    out[:] = 0
    for row in range(len(out)):
        for at in range(offsets[row], offsets[row + 1]):
            if 0 <= labels[at] < out.shape[1]:
                out[row, labels[at]] = MISS if ignored is not None and ignored[at] else 1
            elif padding is None or labels[at] != padding:
                out[row] = UNKNOWN
                break


@helper
def _lanes(truth: In, predicted: In, row: int, label: int) -> tuple[np.uint64, ...]:
    """Return the lanes from `label` on that are true, predicted, ignored and unacceptable."""
    width = truth.shape[1]
    at = row * width + label
    inside = ~np.uint64(0) >> np.uint64(max(simd.LANES + label - width, 0))
    ignored = simd.equal(truth, at, MISS) & inside
    counted = inside & ~ignored
    unfit = (simd.equal(truth, at, UNKNOWN) | simd.equal(predicted, at, UNKNOWN)) & inside
    true = simd.equal(truth, at, 1)
    guessed = simd.equal(predicted, at, 1)
    return true & counted, guessed & counted, ignored, unfit


@kernel
def write_indicators(
    truth: In, predicted: In, strict: bool, slots: In | None, ids: Out, end: int
) -> bool:
    """Write each row's ids, and return False if a row that is kept is bad.

    A row whose cells are all ignored is left out. Unless `strict`, the prediction in an ignored
    cell may be anything.
    """
    all_fit = True
    for row in range(len(truth)):
        true_size = predicted_size = overlap = ignored_size = 0
        unfit = np.uint64(0)
        for label in range(0, truth.shape[1], simd.LANES):
            true, guessed, ignored, bad = _lanes(truth, predicted, row, label)
            true_size += simd.how_many(true)
            predicted_size += simd.how_many(guessed)
            overlap += simd.how_many(true & guessed)
            ignored_size += simd.how_many(ignored)
            unfit |= bad if strict else bad & ~ignored
        slot = 0 if slots is None else slots[row]
        if ignored_size == truth.shape[1]:
            slot = MISS
        all_fit &= (slot == MISS) | ((slot >= 0) & (unfit == 0))
        at = np.uint64(end + row)
        ids[0, at] = slot
        ids[1, at] = true_size
        ids[2, at] = predicted_size
        ids[3, at] = overlap
    return all_fit


@kernel
def count_indicators(truth: In, predicted: In, places: In, weights: In | None, sums: Out) -> None:
    """Add each row's outcomes to its place in `sums`, unless that place is -1.

    `sums` has the shape (places, outcomes, labels), and a vector of spare memory after it.
    """
    stride = sums.shape[2]
    for row in range(len(truth)):
        if places[row] < 0:
            continue
        weight = 1 if weights is None else weights[row]
        for label in range(0, truth.shape[1], simd.LANES):
            true, guessed, ignored, _ = _lanes(truth, predicted, row, label)
            at = places[row] * _OUTCOMES * stride + label
            if ignored:
                simd.add_where(sums, at, ignored, weight)
            simd.add_where(sums, at + _PREDICTED * stride, guessed & ~true, weight)
            simd.add_where(sums, at + _TRUE * stride, true & ~guessed, weight)
            simd.add_where(sums, at + _TRUE_POSITIVE * stride, true & guessed, weight)


@kernel
def write_sets(
    true_offsets: In,
    true: In,
    ignored: In | None,
    predicted_offsets: In,
    predicted: In,
    slots: In | None,
    padding: int | None,
    marks: Out,
    ids: Out,
    end: int,
    items: Out,
    first_item: int,
) -> bool:
    """Write each row's ids, and an item for each of its labels. Return False if a kept row is bad.

    An item is a row, a label and an outcome. They are written from `first_item` on, and the fifth
    of a row's ids is where its items end. `ignored` flags the true labels that stand for an ignored
    cell. `marks` is scratch room, with a zero for each label.
    """
    labels = np.uint64(len(marks))
    items_end = np.uint64(first_item)
    one = np.uint64(1)
    for row in range(len(true_offsets) - 1):
        slot = 0 if slots is None else slots[row]
        item = items_end
        sides = (true, true_offsets, _TRUE), (predicted, predicted_offsets, _PREDICTED)
        for given, offsets, mark in sides:
            stop = offsets[row + (slot != MISS)]  # A row that is left out reads no labels.
            for at in range(np.uint64(offsets[row]), np.uint64(stop)):
                if padding is not None and given[at] == padding:
                    continue
                label = np.uint64(given[at])
                if label >= labels:
                    return False
                # A label that is met again is written over by the next.
                items[1, items_end] = label
                items_end += np.uint64(marks[label] == 0)
                skipped = ignored is not None and mark == _TRUE and ignored[at]
                marks[label] |= _IGNORED if skipped else mark
        true_size = predicted_size = overlap = ignored_size = 0
        while item < items_end:
            label = np.uint64(items[1, item])
            outcome = marks[label] if marks[label] < _IGNORED else 0
            marks[label] = 0
            items[0, item] = end + row
            items[2, item] = outcome
            true_size += outcome >> 1
            predicted_size += outcome & 1
            overlap += outcome == _TRUE_POSITIVE
            ignored_size += outcome == 0
            item += one
        if ignored_size and ignored_size == len(marks):
            slot = MISS
            items_end -= labels
        if slot == UNKNOWN:
            return False
        at = end + row
        ids[0, at] = slot
        ids[1, at] = true_size
        ids[2, at] = predicted_size
        ids[3, at] = overlap
        ids[4, at] = items_end
    return True
