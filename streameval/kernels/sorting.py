"""A radix sort. NumPy's sort cannot carry weights, and is five times slower on some processors."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval.kernels import simd
from streameval.kernels.jit import In, Out, allocating_kernel, helper

_SHORT, _DIGIT_BITS = 24, 10


@helper
def _rank(keys: In, at: Any) -> Any:
    """Integers that are not negative, and the bits of floats, are in this number's order."""
    key = np.int64(keys[np.uint64(at)])
    return key ^ (key >> 63 & np.iinfo(keys.dtype).max)


@helper
def _insertion_sort(keys: Out, cargo: Out, start: int, stop: int) -> None:
    for item in range(start + 1, stop):
        at, rank = item, _rank(keys, item)
        while at > start and _rank(keys, at - 1) > rank:
            here, before = np.uint64(at), np.uint64(at - 1)
            keys[here], keys[before] = keys[before], keys[here]
            if len(cargo):
                cargo[here], cargo[before] = cargo[before], cargo[here]
            at -= 1


@helper
def _by_digit(
    keys: In, cargo: In, low: int, shift: int, places: Out, out: Out, out_cargo: Out
) -> None:
    mask, start = np.uint64(len(places) - 1), 0
    places[:] = 0
    for item in range(len(keys)):
        places[np.uint64(_rank(keys, item) - low) >> np.uint64(shift & 63) & mask] += 1
    for each in range(len(places)):
        start, places[each] = start + places[each], start
    for item in range(len(keys)):
        digit = np.uint64(_rank(keys, item) - low) >> np.uint64(shift & 63) & mask
        at = np.uint64(places[digit])
        places[digit], out[at] = at + np.uint64(1), keys[item]
        if len(cargo):
            out_cargo[at] = cargo[item]


@allocating_kernel
def sort_runs(keys: Out, cargo: Out, ends: In, spare: Out, spare_cargo: Out) -> None:
    """Sort each run stably, and `cargo` with it unless that is empty. Spares fit the longest run.

    Only enough leading bits are sorted on to tell most keys apart. Those that tie are a new run.
    """
    places = np.empty(1 << _DIGIT_BITS, np.int64)
    waiting = [(ends[run - 1] if run else 0, ends[run]) for run in range(len(ends))]
    while waiting:
        start, stop = waiting.pop()
        size = stop - start
        if size <= _SHORT:
            _insertion_sort(keys, cargo, start, stop)
            continue
        run, own = keys[start:stop], cargo[start:stop]
        low = high = _rank(run, 0)
        for item in range(size):
            low, high = min(low, _rank(run, item)), max(high, _rank(run, item))
        bits: Any = np.int64(simd.bit_length(high - low))
        scale: Any = np.int64(simd.bit_length(size))
        passes = -(-min(bits, scale + 6) // min(scale, _DIGIT_BITS))
        digit = min(-(-bits // max(passes, 1)), scale, _DIGIT_BITS)
        rest = max(bits - passes * digit, 0)
        sides = (run, own), (spare[:size], spare_cargo[: len(own)])
        for turn in range(passes):
            (a, a_cargo), (b, b_cargo) = sides[turn & 1], sides[~turn & 1]
            _by_digit(a, a_cargo, low, rest + turn * digit, places[: 1 << digit], b, b_cargo)
        for item in range(size * (passes & 1)):
            run[item] = spare[item]
        for item in range(len(own) * (passes & 1)):
            own[item] = spare_cargo[item]
        first = 0
        for item in range(1, size + 1 if rest else 0):
            if item == size or ((_rank(run, item) - low) ^ (_rank(run, first) - low)) >> rest:
                if item - first > _SHORT:
                    waiting.append((start + first, start + item))
                else:
                    _insertion_sort(run, own, first, item)
                first = item
