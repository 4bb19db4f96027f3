"""Checking and counting multilabel rows.

An indicator is a byte: 0, 1, MISS for an ignored cell, or UNKNOWN. A matrix of them is followed by
a vector's worth of spare memory. A row's ids are its slot, and how many labels were true, predicted
and both. An outcome is 0 for an ignored cell, 1 for FP, 2 for FN and 3 for TP.
"""

from __future__ import annotations

import numpy as np

from streameval.kernels import MISS, UNKNOWN, simd
from streameval.kernels.jit import In, Out, helper, kernel

_PREDICTED, _TRUE, _IGNORED = 1, 2, 4


@kernel
def indicate(cells: In, ignore: float | None, out: Out) -> None:
    """Numbers as indicators. Both arrays are flat."""
    for at in range(len(out)):
        cell, one, zero = cells[at], cells.dtype.type(1), cells.dtype.type(0)
        other = np.int8(UNKNOWN)
        if ignore is not None:
            other = np.int8(MISS) if cell == ignore else other
        out[at] = np.int8(cell == one) if (cell == one) | (cell == zero) else other


@kernel
def indicate_sets(
    offsets: In, labels: In, ignored: In | None, padding: int | None, out: Out
) -> None:
    """Sets as indicators. One with a label out of range is all UNKNOWN."""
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
    """From `label` on: the cells that are true, predicted, ignored and unacceptable."""
    width = truth.shape[1]
    at, inside = row * width + label, ~np.uint64(0) >> np.uint64(max(simd.LANES + label - width, 0))
    ignored = simd.equal(truth, at, MISS) & inside
    counted = inside & ~ignored
    unfit = (simd.equal(truth, at, UNKNOWN) | simd.equal(predicted, at, UNKNOWN)) & inside
    true, guessed = simd.equal(truth, at, 1), simd.equal(predicted, at, 1)
    return true & counted, guessed & counted, ignored, unfit


@kernel
def write_indicators(
    truth: In, predicted: In, strict: bool, slots: In | None, ids: Out, end: int
) -> bool:
    """Write each row's ids, leaving out one that is all ignored. False if one that is kept is bad.

    Unless `strict`, the prediction in an ignored cell may be anything.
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
        slot = MISS if ignored_size == truth.shape[1] else 0 if slots is None else slots[row]
        all_fit &= (slot == MISS) | ((slot >= 0) & (unfit == 0))
        at = np.uint64(end + row)
        ids[0, at], ids[1, at], ids[2, at], ids[3, at] = slot, true_size, predicted_size, overlap
    return all_fit


@kernel
def count_indicators(truth: In, predicted: In, places: In, weights: In | None, sums: Out) -> None:
    """`sums` is (places, outcomes, labels), and a vector of spare memory. Place -1 is left out."""
    room = sums.shape[2]
    for row in range(len(truth)):
        weight = 1 if weights is None else weights[row]
        for label in range(0, truth.shape[1] if places[row] >= 0 else 0, simd.LANES):
            true, guessed, ignored, _ = _lanes(truth, predicted, row, label)
            at = places[row] * 4 * room + label
            if ignored:
                simd.add_where(sums, at, ignored, weight)
            simd.add_where(sums, at + room, guessed & ~true, weight)
            simd.add_where(sums, at + 2 * room, true & ~guessed, weight)
            simd.add_where(sums, at + 3 * room, true & guessed, weight)


@kernel
def write_sets(
    true_offsets: In, true: In, ignored: In | None, predicted_offsets: In, predicted: In,
    slots: In | None, padding: int | None, marks: Out, ids: Out, end: int, items: Out, size: int,
) -> bool:  # fmt: skip
    """Write each row's ids, and from `size` on an item (row, label, outcome) for each label it has.

    The fifth of a row's ids is where its items end. `ignored` flags the true labels that stand for
    an ignored cell. `marks` is a zero for each label. False if a row that is kept is bad.
    """
    labels, item, one = np.uint64(len(marks)), np.uint64(size), np.uint64(1)
    for row in range(len(true_offsets) - 1):
        slot, first = 0 if slots is None else slots[row], item
        sides = (true, true_offsets, _TRUE), (predicted, predicted_offsets, _PREDICTED)
        for given, offsets, mark in sides:
            for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + (slot != MISS)])):
                if padding is not None and given[at] == padding:
                    continue
                label = np.uint64(given[at])
                if label >= labels:
                    return False
                # A label that is met again is written over by the next.
                items[1, item] = label
                item += np.uint64(marks[label] == 0)
                skipped = ignored is not None and mark == _TRUE and ignored[at]
                marks[label] |= _IGNORED if skipped else mark
        true_size = predicted_size = overlap = ignored_size = 0
        while first < item:
            label = np.uint64(items[1, first])
            outcome, marks[label] = (marks[label] if marks[label] < _IGNORED else 0), 0
            items[0, first], items[2, first] = end + row, outcome
            true_size, predicted_size = true_size + (outcome >> 1), predicted_size + (outcome & 1)
            overlap, ignored_size = overlap + (outcome == 3), ignored_size + (outcome == 0)
            first += one
        if ignored_size and ignored_size == len(marks):
            slot, item = MISS, item - labels
        if slot == UNKNOWN:
            return False
        at = end + row
        ids[0, at], ids[1, at], ids[2, at], ids[3, at] = slot, true_size, predicted_size, overlap
        ids[4, at] = item
    return True
