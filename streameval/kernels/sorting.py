"""A radix sort for scores with weights. NumPy's sort is faster, but cannot carry them along."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval.kernels import simd
from streameval.kernels.jit import In, Out, allocating_kernel, helper

_SHORT = 24
"""A run of up to this many keys is sorted by insertion."""

_DIGIT_BITS = 10
"""The most bits that one pass sorts on."""

_SPARE_BITS = 6
"""Sorting on this many bits more than a run's length has leaves few ties."""


@helper
def _rank(keys: In, at: Any) -> Any:
    """Return one of some unsigned keys as 64 bits."""
    return np.uint64(keys[np.uint64(at)])


@helper
def _insertion_sort(keys: Out, cargo: Out, start: int, stop: int) -> None:
    for item in range(start + 1, stop):
        at = item
        rank = _rank(keys, item)
        while at > start and _rank(keys, at - 1) > rank:
            here = np.uint64(at)
            before = np.uint64(at - 1)
            keys[here], keys[before] = keys[before], keys[here]
            cargo[here], cargo[before] = cargo[before], cargo[here]
            at -= 1


@helper
def _by_digit(
    keys: In, cargo: In, low: int, shift: int, places: Out, out: Out, out_cargo: Out
) -> None:
    """Copy keys and cargo in the order of one digit: the bits of `key - low` from `shift` on.

    `places` is scratch room, with an entry for each value of the digit.
    """
    mask = np.uint64(len(places) - 1)
    start = 0
    places[:] = 0
    for item in range(len(keys)):
        places[np.uint64(_rank(keys, item) - low) >> np.uint64(shift & 63) & mask] += 1
    for value in range(len(places)):
        count = places[value]
        places[value] = start
        start += count
    for item in range(len(keys)):
        digit = np.uint64(_rank(keys, item) - low) >> np.uint64(shift & 63) & mask
        at = np.uint64(places[digit])
        places[digit], out[at] = at + np.uint64(1), keys[item]
        out_cargo[at] = cargo[item]


@allocating_kernel
def sort_runs(keys: Out, cargo: Out, starts: In, lengths: In, spare: Out, spare_cargo: Out) -> None:
    """Sort each run stably, and `cargo` with it. The spare arrays fit the longest run.

    Only enough leading bits are sorted on to tell most keys apart. Those that tie are a new run.
    """
    places = np.empty(1 << _DIGIT_BITS, np.int64)
    waiting = [(starts[run], starts[run] + lengths[run]) for run in range(len(starts))]
    while waiting:
        start, stop = waiting.pop()
        size = stop - start
        if size <= _SHORT:
            _insertion_sort(keys, cargo, start, stop)
            continue
        run = keys[start:stop]
        run_cargo = cargo[start:stop]
        low = high = _rank(run, 0)
        for item in range(size):
            low = min(low, _rank(run, item))
            high = max(high, _rank(run, item))
        key_bits: Any = np.int64(simd.bit_length(high - low))
        size_bits: Any = np.int64(simd.bit_length(size))
        # Here -(-a // b) is a division that rounds up.
        passes = -(-min(key_bits, size_bits + _SPARE_BITS) // min(size_bits, _DIGIT_BITS))
        digit_bits = min(-(-key_bits // max(passes, 1)), size_bits, _DIGIT_BITS)
        unsorted_bits = max(key_bits - passes * digit_bits, 0)
        sides = (run, run_cargo), (spare[:size], spare_cargo[:size])
        for turn in range(passes):
            source, source_cargo = sides[turn & 1]
            target, target_cargo = sides[~turn & 1]
            shift = unsorted_bits + turn * digit_bits
            digit_places = places[: 1 << digit_bits]
            _by_digit(source, source_cargo, low, shift, digit_places, target, target_cargo)
        if passes & 1:  # The last pass ended in the spare arrays.
            for item in range(size):
                run[item] = spare[item]
                run_cargo[item] = spare_cargo[item]
        if not unsorted_bits:
            continue
        first = 0
        for item in range(1, size + 1):
            if (
                item == size
                or ((_rank(run, item) - low) ^ (_rank(run, first) - low)) >> unsorted_bits
            ):
                if item - first > _SHORT:
                    waiting.append((start + first, start + item))
                else:
                    _insertion_sort(run, run_cargo, first, item)
                first = item
