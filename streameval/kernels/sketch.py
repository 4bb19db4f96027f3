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


@helper
def _key(score: float, mirrored: bool) -> int:
    """An integer in the scores' order. `sketch.scores_of` is the inverse."""
    value = np.float64(score)
    if mirrored and value > 0.5:
        return 2 * _HALF - int(np.float64(1 - value).view(np.int64))
    size = int(np.float64(abs(value)).view(np.int64))
    return -size if value < 0 else size


@kernel
def keys_of(scores: In, mirrored: bool, out: Out) -> None:
    for row in range(len(out)):
        out[row] = _key(scores[row], mirrored)


@helper
def _level(splits: In, max_bins: int) -> int:
    """The least level that fits, given how many neighbouring keys first differ at each bit."""
    bins, level = 1 + splits[1:].sum(), 0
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
    for placing in range(2):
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
        start = 0
        for each in range(0 if placing else len(ends)):
            start, ends[each] = start + ends[each], start


@helper
def _find_bins(run: In, mirrored: bool, max_bins: int, starts: Out) -> int:
    """Note where each bin of a sorted run starts, and where the last ends. Returns how many."""
    first_differing = np.empty(len(run), np.uint8)
    before, after = run[:-1], run[1:]
    for item in range(len(after)):
        differing = _key(before[item], mirrored) ^ _key(after[item], mirrored)
        first_differing[item] = simd.bit_length(differing)
    level, bins = 0, np.uint64(1)
    if len(run) > max_bins:
        splits = np.zeros((4, 65), np.int64)  # Apart, so that equal neighbours do not wait in turn.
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
    starts, size = np.empty(len(keys) + 2, np.int64), 0
    for sketch in range(len(spans)):
        run, size_before = scores[spans[sketch, 0] : spans[sketch, 1]], size
        own = weights[spans[sketch, 0] : spans[sketch, 1]]
        for place in range(_find_bins(run, mirrored, max_bins, starts) if len(run) else 0):
            start, stop = starts[place], starts[place + 1]
            low, high = run[np.uint64(start)], run[np.uint64(stop - 1)]
            # The least score's ties end at `inner`, and the greatest's start at `outer`.
            inner, outer = start + 1, stop - 1
            while inner < len(run) and run[np.uint64(inner)] == low:
                inner += 1
            while outer > 0 and run[np.uint64(outer - 1)] == high:
                outer -= 1
            outer = max(outer, inner)
            here, there = np.uint64(size), np.uint64(size + 1)
            keys[here], keys[there] = _key(low, mirrored), _key(high, mirrored)
            if len(weights):
                values[here, side], values[there, side] = (
                    own[start:inner].sum(),
                    own[outer:stop].sum(),
                )
                values[here, 2 + side] = own[inner:outer].sum()
            else:
                values[here, side], values[there, side] = inner - start, stop - outer
                values[here, 2 + side] = outer - inner
            size += 1 + (outer < stop)
        sizes[sketch] = size - size_before


@allocating_kernel
def find_levels(keys: In, starts: In, max_bins: int, levels: Out) -> None:
    """The level of each sketch in a table. `starts` bounds their entries."""
    splits, last = np.zeros(65, np.int64), keys.shape[1] - 1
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
    """Keep the two end entries of each bin at its sketch's level. Returns how many remain."""
    last, size, one = len(columns) - 1, np.uint64(0), np.uint64(1)
    negatives = positives = 0 * values[0, 0]
    for sketch in range(len(levels)):
        level, start, stop = levels[sketch] & 63, starts[sketch], starts[sketch + 1]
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
            out_values[size - one, 2], out_values[size - one, 3] = negatives, positives
    return int(np.int64(size))
