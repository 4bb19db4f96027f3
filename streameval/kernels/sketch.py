"""Building and coarsening score sketches. docs/reference/curves.md explains them.

A sketch has an entry per key, with four values: the negatives and positives at that key, then the
negatives and positives strictly between it and the next. A bin is the keys that agree above some
low bits, their number being the level. It keeps entries for its least and its greatest key only.
The split of two neighbouring keys is the number of bits up to the highest in which they differ. So
they are in different bins if their split is over the level.
"""

from __future__ import annotations

import numpy as np

from streameval.kernels import simd
from streameval.kernels.jit import In, Out, Width, allocating_kernel, helper, kernel

_HALF = 0x3FE0000000000000  # The bits of 0.5.
_ONE = np.uint64(1)

_PAIR_BITS = np.uint64(32)
"""A buffer has far fewer rows than this many bits can count."""
_PAIR_MASK = np.uint64((1 << 32) - 1)

_WIDEST_SPLIT = 64

BIT_LENGTHS = _WIDEST_SPLIT + 1


@helper
def _key_of_magnitude(magnitude: float, is_under_zero: bool, mirrored: bool) -> int:
    """Return an integer that is in the scores' order. `Sketch.scores_of` is the inverse."""
    if mirrored and magnitude > 0.5:
        return 2 * _HALF - int(np.float64(1 - magnitude).view(np.int64))
    key = int(np.float64(magnitude).view(np.int64))
    return -key if is_under_zero else key


@kernel
def keys_of(scores: In, mirrored: bool, out: Out) -> None:
    """Write each score's key."""
    for row in range(len(out)):
        score = np.float64(scores[row])
        out[row] = _key_of_magnitude(abs(score), bool(score < 0), mirrored)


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
def _key_of_code(codes: In, at: int | np.uint64, is_under_zero: bool, mirrored: bool) -> int:
    """Return the key of the score that has a code. kernels/runs.py describes the codes."""
    all_ones = np.uint64(np.iinfo(codes.dtype).max)
    bits = (np.uint64(codes[at]) ^ (all_ones if is_under_zero else np.uint64(0))) >> _ONE
    if np.iinfo(codes.dtype).bits == 32:
        magnitude = np.float64(np.uint32(bits).view(np.float32))
    else:
        magnitude = np.uint64(bits).view(np.float64)
    return _key_of_magnitude(magnitude, is_under_zero, mirrored)


@helper
def _find_splits(
    codes: In, starts: In, lengths: In, mirrored: bool, splits: Out, counts: Out
) -> None:
    """Write the splits of a sketch's two runs, and count them by their bits.

    The first row of `counts` is of the splits. The second has, for each key but the greatest, the
    wider of the splits on its two sides. The key is an entry at all levels below that.
    """
    counts[:] = 0
    is_under_zero = lengths[0] > 0
    first = np.uint64(starts[0] if is_under_zero else starts[1])
    previous = _key_of_code(codes, first, is_under_zero, mirrored)
    split_before = np.uint64(_WIDEST_SPLIT)
    for run in range(2):
        for at in range(np.uint64(starts[run]), np.uint64(starts[run] + lengths[run])):
            key = _key_of_code(codes, at, run == 0, mirrored)
            split = np.uint64(simd.bit_length(key ^ previous))
            splits[at] = split
            counts[0, split] += 1
            counts[1, max(split, split_before)] += split > 0
            split_before = split if split else split_before
            previous = key
    splits[first] = _WIDEST_SPLIT


@helper
def _mark_changes(codes: In, start: int, length: int, splits: Out) -> int:
    """Write a split of 1 where a run's score changes, and 0 elsewhere. Return how many are 1."""
    if not length:
        return 0
    splits[start] = changes = 1
    for at in range(np.uint64(start + 1), np.uint64(start + length)):
        is_new = (codes[at] ^ codes[at - _ONE]) > 1
        splits[at] = is_new
        changes += is_new
    return changes


@kernel
def find_shapes(
    codes: In,
    starts: In,
    lengths: In,
    mirrored: bool,
    max_bins: int,
    scratch: Out,
    splits: Out,
    shapes: Out,
) -> int:
    """Write the level and the number of entries of the sketch of each pair of sorted runs.

    Also write each code's split, and return the number of entries in all. `scratch` has two rows
    of BIT_LENGTHS numbers.
    """
    total = 0
    for sketch in range(len(shapes)):
        run = 2 * sketch
        if lengths[run] + lengths[run + 1] > max_bins:
            _find_splits(codes, starts[run:], lengths[run:], mirrored, splits, scratch)
            level = _level(scratch[0], max_bins)
            size = scratch[1, level + 1 :].sum() + 1
        else:  # At level 0, it matters only whether a split is 0.
            level = 0
            size = _mark_changes(codes, starts[run], lengths[run], splits)
            size += _mark_changes(codes, starts[run + 1], lengths[run + 1], splits)
        shapes[sketch, 0] = level
        shapes[sketch, 1] = size
        total += size
    return total


@helper
def _as_pair(code: int) -> np.uint64:
    """Return one row as a pair: a count of negatives, and one of positives in the high bits."""
    return _ONE << (np.uint64(code) & _ONE) * _PAIR_BITS


@helper
def _rows_in(pair: np.uint64) -> np.uint64:
    return (pair & _PAIR_MASK) + (pair >> _PAIR_BITS)


@helper
def _write_pair(pair: np.uint64, values: Out, entry: np.uint64, column: int) -> None:
    values[entry, column] = pair & _PAIR_MASK
    values[entry, column + 1] = pair >> _PAIR_BITS


@helper
def _write_weights(
    codes: In, weights: In, span: tuple[np.uint64, ...], values: Out, entry: np.uint64, column: int
) -> None:
    """Write the weights of the negatives and of the positives from one code up to another."""
    negatives = positives = 0.0
    for at in range(span[0], span[1]):
        truth = np.float64(codes[at] & 1)
        negatives += weights[at] * (1 - truth)
        positives += weights[at] * truth
    values[entry, column] = negatives
    values[entry, column + 1] = positives


@kernel
def fill(
    codes: In,
    weights: In | None,
    splits: In,
    starts: In,
    lengths: In,
    mirrored: bool,
    shapes: In,
    leading_keys: In,
    before_bins: Out,
    keys: Out,
    values: Out,
) -> None:
    """Write the entries of the sketches that `find_shapes` has measured.

    `before_bins` is scratch room, with a number for each bin of the largest sketch, and one more.
    """
    last_column = np.uint64(leading_keys.shape[1])
    entry = np.uint64(0)
    for run in range(2 * len(shapes)):
        level = shapes[run // 2, 0]
        run_start = np.uint64(starts[run])
        run_stop = np.uint64(starts[run] + lengths[run])
        is_under_zero = run % 2 == 0

        # Where bins start cannot be predicted. So the rows so far are always written down, and
        # are written over unless a bin starts.
        so_far = bins = np.uint64(0)
        for at in range(run_start, run_stop):
            before_bins[bins] = so_far
            bins += np.uint64(splits[at] > level)
            so_far += _as_pair(codes[at])
        before_bins[bins] = so_far

        first_entry = entry
        start = run_start
        for place in range(bins):
            in_bin = before_bins[place + _ONE] - before_bins[place]
            stop = start + _rows_in(in_bin)

            # The least key's ties end at `inner`, and the greatest's start at `outer`.
            inner = start + _ONE
            at_least = _as_pair(codes[start])
            while inner < run_stop and not splits[inner]:
                at_least += _as_pair(codes[inner])
                inner += _ONE
            outer = stop - _ONE
            at_greatest = _as_pair(codes[outer])
            while not splits[outer]:
                outer -= _ONE
                at_greatest += _as_pair(codes[outer])

            # If the bin has only one key, the least is written over the greatest.
            has_two_keys = np.uint64(outer != start)
            greatest = entry + has_two_keys
            keys[greatest, last_column] = _key_of_code(codes, outer, is_under_zero, mirrored)
            keys[entry, last_column] = _key_of_code(codes, start, is_under_zero, mirrored)
            values[greatest, 2] = values[greatest, 3] = 0
            if weights is None:
                _write_pair(at_greatest, values, greatest, 0)
                _write_pair(at_least, values, entry, 0)
                _write_pair(in_bin - at_least - at_greatest * has_two_keys, values, entry, 2)
            else:
                _write_weights(codes, weights, (outer, stop), values, greatest, 0)
                _write_weights(codes, weights, (start, inner), values, entry, 0)
                _write_weights(codes, weights, (inner, outer), values, entry, 2)
            entry = greatest + _ONE
            start = stop

        for column in range(last_column):
            for each in range(first_entry, entry):
                keys[each, column] = leading_keys[run // 2, column]


@kernel
def find_starts(keys: In, columns: Width, starts: Out) -> int:
    """Write where each sketch of a table starts, and where the last ends. Return their number."""
    count = 0
    if len(keys):
        starts[0] = 0
        count = 1
    for entry in range(_ONE, np.uint64(len(keys))):
        is_new = False
        for column in range(len(columns) - 1):
            is_new |= keys[entry, column] != keys[entry - _ONE, column]
        if is_new:
            starts[count] = entry
            count += 1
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
