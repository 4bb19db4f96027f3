"""Building and coarsening score sketches. docs/curves.md explains them.

A sketch has an entry per key, with four values: the negatives and positives at that key, then the
negatives and positives strictly between it and the next. A bin is the keys that agree above some
low bits, their number being the level. It keeps entries for its least and its greatest key only.
"""

from __future__ import annotations

import numpy as np

from streameval.kernels import simd
from streameval.kernels.jit import In, Out, Width, allocating_kernel, helper, kernel

_HALF = 0x3FE0000000000000  # The bits of 0.5.
_TILE = 128

_BIT_LENGTHS = 65
"""The difference between two keys has from 0 to 64 bits."""


@helper
def _key(score: float, mirrored: bool) -> int:
    """Return an integer that is in the scores' order. `Sketch.scores_of` is the inverse."""
    value = np.float64(score)
    if mirrored and value > 0.5:
        return 2 * _HALF - int(np.float64(1 - value).view(np.int64))
    size = int(np.float64(abs(value)).view(np.int64))
    return -size if value < 0 else size


@kernel
def keys_of(scores: In, mirrored: bool, out: Out) -> None:
    """Write each score's key."""
    for row in range(len(out)):
        out[row] = _key(scores[row], mirrored)


@helper
def _level(splits: In, max_bins: int) -> int:
    """Return the least level that fits, given how many neighbours first differ at each bit."""
    bins = 1 + splits[1:].sum()
    level = 0
    while bins > max_bins and level < 63:
        level += 1
        bins -= splits[level]
    return level


@kernel
def lay_out(
    truth: In, scores: In, places: In, weights: In | None, ends: Out, out: Out, out_weights: Out
) -> None:
    """Sort cells into runs by their row's place, label and truth, and set `ends` to the runs' ends.

    Left out are cells whose place or truth is negative, or whose weight is 0.
    """
    width = np.uint64(truth.shape[1])
    for placing in range(2):  # The first pass measures the runs, and the second fills them.
        for first in range(0, len(truth), _TILE):  # Rows are often too short for an inner loop.
            for label in range(width):
                for row in range(np.uint64(first), np.uint64(min(first + _TILE, len(truth)))):
                    side = truth[row, label]
                    if (places[row] | side) < 0 or (weights is not None and weights[row] == 0):
                        continue
                    run = np.uint64(2) * (np.uint64(places[row]) * width + label) + np.uint64(side)
                    at = np.uint64(ends[run])
                    ends[run] += 1
                    if placing:
                        out[at] = scores[row, label]
                        if weights is not None:
                            out_weights[at] = weights[row]
        if not placing:
            start = 0
            for index in range(len(ends)):
                length = ends[index]
                ends[index] = start
                start += length


@helper
def _find_bins(run: In, mirrored: bool, max_bins: int, starts: Out) -> int:
    """Write where each bin of a sorted run starts, and where the last ends. Return how many."""
    first_differing = np.empty(len(run), np.uint8)
    before = run[:-1]
    after = run[1:]
    for item in range(len(after)):
        differing = _key(before[item], mirrored) ^ _key(after[item], mirrored)
        first_differing[item] = simd.bit_length(differing)
    level = 0
    bins = np.uint64(1)
    if len(run) > max_bins:
        # There are four sets of counts, so that equal neighbours do not wait for each other.
        splits = np.zeros((4, _BIT_LENGTHS), np.int64)
        for item in range(len(after)):
            splits[item & 3, first_differing[item]] += 1
        level = _level(splits[0] + splits[1] + splits[2] + splits[3], max_bins)
    starts[0] = 0
    for item in range(len(after)):
        starts[bins] = item + 1
        bins += np.uint64(first_differing[item] > level)
    starts[bins] = len(run)
    return int(np.int64(bins))


@allocating_kernel
def from_runs(
    scores: In,
    weights: In,
    spans: In,
    side: int,
    mirrored: bool,
    max_bins: int,
    keys: Out,
    values: Out,
    sizes: Out,
) -> None:
    """Write a sketch of each sorted run of negatives, or of positives, and how many entries it has.

    `spans` has each run's start and stop. `values` starts as zeros, with an entry to spare.
    """
    starts = np.empty(len(keys) + 2, np.int64)
    size = 0
    for sketch in range(len(spans)):
        run = scores[spans[sketch, 0] : spans[sketch, 1]]
        size_before = size
        run_weights = weights[spans[sketch, 0] : spans[sketch, 1]]
        bins = _find_bins(run, mirrored, max_bins, starts) if len(run) else 0
        for place in range(bins):
            start = starts[place]
            stop = starts[place + 1]
            low = run[np.uint64(start)]
            high = run[np.uint64(stop - 1)]
            # The least score's ties end at `inner`, and the greatest's start at `outer`.
            inner = start + 1
            outer = stop - 1
            while inner < len(run) and run[np.uint64(inner)] == low:
                inner += 1
            while outer > 0 and run[np.uint64(outer - 1)] == high:
                outer -= 1
            outer = max(outer, inner)
            low_entry = np.uint64(size)
            high_entry = np.uint64(size + 1)
            keys[low_entry], keys[high_entry] = _key(low, mirrored), _key(high, mirrored)
            if len(weights):
                values[low_entry, side], values[high_entry, side] = (
                    run_weights[start:inner].sum(),
                    run_weights[outer:stop].sum(),
                )
                values[low_entry, 2 + side] = run_weights[inner:outer].sum()
            else:
                values[low_entry, side], values[high_entry, side] = inner - start, stop - outer
                values[low_entry, 2 + side] = outer - inner
            size += 1 + (outer < stop)
        sizes[sketch] = size - size_before


@allocating_kernel
def find_levels(keys: In, starts: In, max_bins: int, levels: Out) -> None:
    """Write the level of each sketch in a table. `starts` bounds their entries."""
    splits = np.zeros(_BIT_LENGTHS, np.int64)
    last = keys.shape[1] - 1
    for sketch in range(len(levels)):
        if starts[sketch + 1] - starts[sketch] > max_bins:
            splits[:] = 0
            for entry in range(starts[sketch] + 1, starts[sketch + 1]):
                splits[simd.bit_length(keys[entry, last] ^ keys[entry - 1, last])] += 1
            levels[sketch] = _level(splits, max_bins)


@kernel
def coarsen(
    keys: In, values: In, starts: In, levels: In, columns: Width, out_keys: Out, out_values: Out
) -> int:
    """Keep the two end entries of each bin at its sketch's level, and return how many remain."""
    last = len(columns) - 1
    size = np.uint64(0)
    one = np.uint64(1)
    negatives = positives = 0 * values[0, 0]
    for sketch in range(len(levels)):
        level = levels[sketch] & 63
        start = starts[sketch]
        stop = starts[sketch + 1]
        for entry in range(np.uint64(start), np.uint64(stop)):
            inside = 0
            if start < np.int64(entry) < stop - 1:
                inside = int((keys[entry - one, last] ^ keys[entry + one, last]) >> level == 0)
            # Which entries stay cannot be predicted. Each is written past the end, where one that
            # is inside its bin is written over, having added itself to the last that stayed.
            for column in range(len(columns)):
                out_keys[size, column] = keys[entry, column]
            out_values[size, 0], out_values[size, 1] = values[entry, 0], values[entry, 1]
            negatives = (negatives + values[entry, 0]) * inside + values[entry, 2]
            positives = (positives + values[entry, 1]) * inside + values[entry, 3]
            size += np.uint64(1 - inside)
            out_values[size - one, 2] = negatives
            out_values[size - one, 3] = positives
    return int(np.int64(size))
