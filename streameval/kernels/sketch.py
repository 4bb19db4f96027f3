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
_ONE = np.uint64(1)

_EDGE_BITS = np.uint64(32)
"""A buffer has far fewer rows than this many bits can count."""
_EDGE_MASK = np.uint64((1 << 32) - 1)

BIT_LENGTHS = 65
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


@helper
def _key_of_code(codes: In, at: np.uint64, is_under_zero: bool, mirrored: bool) -> int:
    """Return the key of the score that has a code. kernels/runs.py describes the codes."""
    all_ones = np.uint64(np.iinfo(codes.dtype).max)
    bits = (np.uint64(codes[at]) ^ (all_ones if is_under_zero else np.uint64(0))) >> _ONE
    if np.iinfo(codes.dtype).bits == 32:
        magnitude = np.float64(np.uint32(bits).view(np.float32))
    else:
        magnitude = np.uint64(bits).view(np.float64)
    if mirrored and magnitude > 0.5:
        return 2 * _HALF - int(np.float64(1 - magnitude).view(np.int64))
    key = int(np.float64(magnitude).view(np.int64))
    return -key if is_under_zero else key


@kernel
def measure(
    codes: In, starts: In, lengths: In, mirrored: bool, max_bins: int, scratch: Out, shapes: Out
) -> int:
    """Write the level and the number of entries of the sketch of each pair of sorted runs.

    Return the number of entries in all. `scratch` has two rows of BIT_LENGTHS numbers.
    """
    splits = scratch[0]
    # A key is an entry at the levels that split it from either of its neighbours.
    wider_splits = scratch[1]
    total = 0
    for sketch in range(len(shapes)):
        level = size = 0
        if lengths[2 * sketch] + lengths[2 * sketch + 1] <= max_bins:
            for run in range(2 * sketch, 2 * sketch + 2):
                size += lengths[run] > 0
                for at in range(np.uint64(starts[run] + 1), np.uint64(starts[run] + lengths[run])):
                    size += (codes[at] ^ codes[at - _ONE]) > 1
        else:
            scratch[:] = 0
            is_under_zero = lengths[2 * sketch] > 0
            first = np.uint64(starts[2 * sketch + (not is_under_zero)])
            previous = _key_of_code(codes, first, is_under_zero, mirrored)
            split_before = np.uint64(BIT_LENGTHS - 1)
            for run in range(2 * sketch, 2 * sketch + 2):
                for at in range(np.uint64(starts[run]), np.uint64(starts[run] + lengths[run])):
                    key = _key_of_code(codes, at, run == 2 * sketch, mirrored)
                    split = np.uint64(simd.bit_length(key ^ previous))
                    splits[split] += 1
                    wider_splits[max(split, split_before)] += split > 0
                    split_before = split if split else split_before
                    previous = key
            level = _level(splits, max_bins)
            size = wider_splits[level + 1 :].sum() + 1  # The greatest key was not counted.
        shapes[sketch, 0] = level
        shapes[sketch, 1] = size
        total += size
    return total


@helper
def _add_weights(codes: In, weights: In, runs: In, first: int, stop: int, sums: Out) -> None:
    """Add the weights of a sketch's codes from `first` to `stop` to `sums`, by their truth.

    `runs` has the start and the length of its first run, and the start of its second.
    """
    for item in range(first, stop):
        at = np.uint64(runs[0] + item if item < runs[1] else runs[2] + item - runs[1])
        sums[np.uint64(codes[at]) & _ONE] += weights[at]


@kernel
def fill(
    codes: In,
    weights: In | None,
    starts: In,
    lengths: In,
    mirrored: bool,
    shapes: In,
    leading_keys: In,
    edges: Out,
    keys: Out,
    values: Out,
) -> None:
    """Write the entries of the sketches that `measure` has measured.

    `edges` is scratch room, with two numbers for each entry of the largest sketch, and two more.
    """
    last_column = np.uint64(leading_keys.shape[1])
    first_entry = np.uint64(0)
    for sketch in range(len(shapes)):
        level = np.uint64(shapes[sketch, 0] & 63)
        size = np.uint64(shapes[sketch, 1])

        # An edge is how many negatives and positives come before a place, in one number. Each
        # entry has one before its ties and one after them. Which keys are entries cannot be
        # predicted, so every key is written, and one inside a bin is written over by the next.
        edge = edge_before_ties = np.uint64(0)
        count = np.uint64(0)
        previous = 0
        is_least_of_bin = False
        for run in range(2 * sketch, 2 * sketch + 2):
            for at in range(np.uint64(starts[run]), np.uint64(starts[run] + lengths[run])):
                key = _key_of_code(codes, at, run == 2 * sketch, mirrored)
                change = np.uint64(key ^ previous)
                is_new_key = change != 0
                is_new_bin = (change >> level != 0) | (edge == 0)
                count += np.uint64(is_new_bin | (is_new_key & is_least_of_bin))
                is_least_of_bin = is_new_bin | (is_least_of_bin & (not is_new_key))
                edge_before_ties = edge if is_new_key else edge_before_ties
                edge += _ONE << (np.uint64(codes[at]) & _ONE) * _EDGE_BITS
                entry = count - _ONE
                keys[first_entry + entry, last_column] = key
                edges[entry + entry] = edge_before_ties
                edges[entry + entry + _ONE] = edge
                previous = key
        edges[size + size] = edge

        runs = starts[2 * sketch], lengths[2 * sketch], starts[2 * sketch + 1]
        for entry in range(size):
            row = first_entry + entry
            for column in range(last_column):
                keys[row, column] = leading_keys[sketch, column]
            for part in range(2):  # The ties, and then what lies before the next entry.
                before = edges[entry + entry + np.uint64(part)]
                after = edges[entry + entry + np.uint64(part + 1)]
                sums = values[row, 2 * part :]
                if weights is None:
                    sums[0] = (after - before) & _EDGE_MASK
                    sums[1] = (after - before) >> _EDGE_BITS
                else:
                    sums[0] = sums[1] = 0
                    first = np.int64((before & _EDGE_MASK) + (before >> _EDGE_BITS))
                    stop = np.int64((after & _EDGE_MASK) + (after >> _EDGE_BITS))
                    _add_weights(codes, weights, runs, first, stop, sums)
        first_entry += size


@kernel
def find_starts(keys: In, starts: Out) -> int:
    """Write where each sketch of a table starts, and where the last ends. Return their number."""
    count = 0
    start = 0
    while start < len(keys):
        starts[count] = start
        count += 1
        # The step doubles until it leaves the sketch, and then halves, so few keys are read.
        last = start
        step = 1
        is_growing = True
        while step:
            is_inside = last + step < len(keys)
            for column in range(keys.shape[1] - 1):
                is_inside = is_inside and keys[last + step, column] == keys[start, column]
            if is_inside:
                last += step
            is_growing &= is_inside
            step = 2 * step if is_growing else step // 2
        start = last + 1
    starts[count] = len(keys)
    return count


@allocating_kernel
def find_levels(keys: In, starts: In, max_bins: int, levels: Out) -> None:
    """Write the level of each sketch in a table. `starts` bounds their entries."""
    splits = np.zeros(BIT_LENGTHS, np.int64)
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
