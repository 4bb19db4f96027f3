"""Comparing many sketches of scores, each with a reference sketch.

The arguments are a sketch table's keys and values, as kernels/sketch.py describes them, and where
each sketch starts. Rows between two keys are taken to be spread evenly between them.
"""

from __future__ import annotations

from typing import Any

from streameval.kernels.jit import In, Out, helper, kernel

_ROUNDING_SLACK = 1e-12


@helper
def _part_between(keys: Any, values: Any, entry: Any, key: Any) -> Any:
    """Return the weight between an entry's key and `key`, which is at most the next entry's."""
    between = float(values[entry, 2] + values[entry, 3])
    if between == 0:
        return 0.0
    return between * ((key - keys[entry, 1]) / (keys[entry + 1, 1] - keys[entry, 1]))


@helper
def _first_from(keys: Any, low: Any, stop: Any, key: Any) -> Any:
    """Return the first entry from `low` on whose key is at least `key`, or else `stop`."""
    step = 1
    while low + step <= stop and keys[low + step - 1, 1] < key:
        low += step
        step *= 2
    while step > 1:
        step //= 2
        if low + step <= stop and keys[low + step - 1, 1] < key:
            low += step
    return low


@kernel
def describe(keys: In, values: In, starts: In, below: Out, totals: Out, edges: Out) -> None:
    """Write the weight below each entry's key, and each sketch's total weight and quantiles."""
    bins = edges.shape[1] + 1
    for sketch in range(len(totals)):
        total = 0.0
        for entry in range(starts[sketch], starts[sketch + 1]):
            below[entry] = total
            total += values[entry, 0] + values[entry, 1] + values[entry, 2] + values[entry, 3]
        totals[sketch] = total
        edge = 0
        for entry in range(starts[sketch], starts[sketch + 1]):
            reached = (below[entry] + values[entry, 0] + values[entry, 1]) * (1 + _ROUNDING_SLACK)
            while edge < bins - 1 and reached * bins >= total * (edge + 1):
                edges[sketch, edge] = keys[entry, 1]
                edge += 1


@kernel
def weigh_bins(keys: In, values: In, starts: In, edges: In, owners: In, out: Out) -> None:
    """Write each sketch's weight in the bins that end at the edges of its owner, and above."""
    last = edges.shape[1]
    out[:] = 0
    for sketch in range(len(owners)):
        owner = owners[sketch]
        place = 0
        for entry in range(starts[sketch], starts[sketch + 1]):
            while place < last and edges[owner, place] < keys[entry, 1]:
                place += 1
            out[sketch, place] += values[entry, 0] + values[entry, 1]
            between = float(values[entry, 2] + values[entry, 3])
            given = 0.0
            while between > 0 and place < last and edges[owner, place] < keys[entry + 1, 1]:
                part = _part_between(keys, values, entry, edges[owner, place])
                out[sketch, place] += part - given
                given = part
                place += 1
            out[sketch, place] += between - given


@kernel
def distances(
    keys: In,
    values: In,
    starts: In,
    totals: In,
    owners: In,
    reference_keys: In,
    reference_values: In,
    reference_starts: In,
    reference_below: In,
    reference_totals: In,
    out: Out,
) -> None:
    """Write each sketch's Kolmogorov-Smirnov distance from its owner's, if both have weight."""
    for sketch in range(len(owners)):
        owner = owners[sketch]
        if totals[sketch] <= 0 or reference_totals[owner] <= 0:
            continue
        scale = reference_totals[owner] / totals[sketch]
        first = reference_starts[owner]
        stop = reference_starts[owner + 1]
        place = first
        own = widest = 0.0
        # The gap is widest just before one of this sketch's keys, or at one.
        for entry in range(starts[sketch], starts[sketch + 1]):
            key = keys[entry, 1]
            place = _first_from(reference_keys, place, stop, key)
            other = 0.0
            if place > first:
                previous = place - 1
                other = reference_below[previous]
                other += reference_values[previous, 0] + reference_values[previous, 1]
                other += _part_between(reference_keys, reference_values, previous, key)
            widest = max(widest, abs(own * scale - other))
            own += values[entry, 0] + values[entry, 1]
            if place < stop and reference_keys[place, 1] == key:
                other += reference_values[place, 0] + reference_values[place, 1]
            widest = max(widest, abs(own * scale - other))
            own += values[entry, 2] + values[entry, 3]
        out[sketch] = min(widest / reference_totals[owner], 1.0)
