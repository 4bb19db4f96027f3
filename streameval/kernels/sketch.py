"""Building and coarsening score sketches. docs/curves.md explains them.

A sketch has an entry per key, with four values: the negatives and positives at that key, then the
negatives and positives strictly between it and the next. A bin is the keys that agree above some
low bits, their number being the level. It keeps entries for its least and its greatest key only.
"""

from __future__ import annotations

import numpy as np

from streameval.kernels import simd
from streameval.kernels.jit import In, Kernel, Out, helper

_HALF = 0x3FE0000000000000  # The bits of 0.5.
_NO_KEY = 2**63 - 1


@helper
def _key(score: float, mirrored: bool) -> int:
    """An integer in the scores' order. `sketch.scores_of` is the inverse."""
    value = np.float64(score)
    if mirrored and value > 0.5:
        return 2 * _HALF - int(np.float64(1 - value).view(np.int64))
    size = int(np.float64(abs(value)).view(np.int64))
    return -size if value < 0 else size


@helper
def _level(splits: In, max_bins: int) -> int:
    """The least level that fits, given how many neighbouring keys first differ at each bit."""
    bins, level = 1 + splits[1:].sum(), 0
    while bins > max_bins and level < 63:
        level += 1
        bins -= splits[level]
    return level


@Kernel
def lay_out(
    truth: In, scores: In, slots: In, weights: In, ends: Out, out: Out, out_weights: Out
) -> None:
    """Sort cells into runs by slot, label and truth, and set `ends` to where each run ends.

    Ignored cells and rows of weight 0 are left out. `slots` and `weights` may be empty.
    """
    width, weighted = truth.shape[1], len(weights) > 0
    for placing in range(2):
        for row in range(len(truth)):
            if weighted and weights[row] == 0:
                continue
            first = slots[row] * width if len(slots) else 0
            for label in range(width):
                if truth[row, label] <= 1:
                    run = np.uint64(2 * (first + label) + truth[row, label])
                    place = np.uint64(ends[run])
                    ends[run] += 1
                    if placing:
                        out[place] = scores[row, label]
                        if weighted:
                            out_weights[place] = weights[row]
        if not placing:
            ends[:] = np.cumsum(ends) - ends


@Kernel
def split_in_two(truth: In, scores: In, out: Out) -> int:
    """`lay_out` for one label with no slots or weights. Returns where the negatives end."""
    low, high = np.uint64(0), np.uint64(len(out) - 1)
    for row in range(len(out)):
        out[low] = out[high] = scores[row]  # One of the two is written over later.
        positive = np.uint64(truth[row] != 0)
        low, high = low + np.uint64(1) - positive, high - positive
    return int(np.int64(low))


@Kernel
def from_runs(
    scores: In,
    weights: In,
    ends: In,
    mirrored: bool,
    max_bins: int,
    owners: Out,
    keys: Out,
    values: Out,
) -> int:
    """Write the entries of sorted runs, and which pair of runs owns each. Returns how many.

    A pair takes the level that its larger run needs, so it has at most 4 * max_bins entries.
    """
    splits, heads, size = np.zeros(65, np.int64), np.zeros(2, np.int64), 0
    for pair in range(len(ends) // 2):
        heads[0], heads[1] = ends[2 * pair - 1] if pair else 0, ends[2 * pair]
        stops = ends[2 * pair], ends[2 * pair + 1]
        level = 0
        for side in range(2):
            if stops[side] - heads[side] > max_bins:
                splits[:] = 0
                last = _key(scores[heads[side]], mirrored)
                for item in range(np.uint64(heads[side]), np.uint64(stops[side])):
                    key = _key(scores[item], mirrored)
                    splits[simd.bit_length(key ^ last)] += 1
                    last = key
                level = max(level, _level(splits, max_bins))
        while heads[0] < stops[0] or heads[1] < stops[1]:
            low = _NO_KEY
            for side in range(2):
                if heads[side] < stops[side]:
                    low = min(low, _key(scores[heads[side]], mirrored))
            high, starts = low, (heads[0], heads[1])
            for side in range(2):
                item = heads[side]
                for leap in (8, 1):
                    while item + leap <= stops[side]:
                        key = _key(scores[np.uint64(item + leap - 1)], mirrored)
                        if (key ^ low) >> level:
                            break
                        high, item = max(high, key), item + leap
                heads[side] = item
            last = size + (high != low)
            for entry in range(size, last + 1):
                owners[entry], keys[entry] = pair, low if entry == size else high
                values[entry, 0] = values[entry, 1] = values[entry, 2] = values[entry, 3] = 0
            for side in range(2):
                start, stop = starts[side], heads[side]
                while start < stop and _key(scores[start], mirrored) == low:
                    values[size, side] += weights[start] if len(weights) else 1
                    start += 1
                while start < stop and _key(scores[stop - 1], mirrored) == high:
                    stop -= 1
                    values[last, side] += weights[stop] if len(weights) else 1
                values[size, 2 + side] += (
                    weights[start:stop].sum() if len(weights) else stop - start
                )
            size = last + 1
    return size


@Kernel
def find_levels(keys: In, starts: In, max_bins: int, levels: Out) -> None:
    """The level of each sketch in a table. `starts` bounds their entries."""
    splits, last = np.zeros(65, np.int64), keys.shape[1] - 1
    for sketch in range(len(levels)):
        if starts[sketch + 1] - starts[sketch] > max_bins:
            splits[:] = 0
            for entry in range(starts[sketch] + 1, starts[sketch + 1]):
                splits[simd.bit_length(keys[entry, last] ^ keys[entry - 1, last])] += 1
            levels[sketch] = _level(splits, max_bins)


@Kernel
def coarsen(keys: In, values: In, starts: In, levels: In, out_keys: Out, out_values: Out) -> int:
    """Keep the two end entries of each bin at its sketch's level. Returns how many remain."""
    last, size = keys.shape[1] - 1, 0
    for sketch in range(len(levels)):
        level, start, stop = levels[sketch], starts[sketch], starts[sketch + 1]
        for entry in range(start, stop):
            key = keys[entry, last]
            if (
                start < entry < stop - 1
                and (keys[entry - 1, last] ^ key) >> level == 0
                and (keys[entry + 1, last] ^ key) >> level == 0
            ):
                out_values[size - 1, 2] += values[entry, 0] + values[entry, 2]
                out_values[size - 1, 3] += values[entry, 1] + values[entry, 3]
                continue
            for column in range(last + 1):
                out_keys[size, column] = keys[entry, column]
            for column in range(4):
                out_values[size, column] = values[entry, column]
            size += 1
    return size
