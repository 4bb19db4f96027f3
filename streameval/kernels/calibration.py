"""Binning probabilities, and summing losses in fixed point."""

from __future__ import annotations

import numpy as np

from streameval.kernels.jit import In, Kernel, Out


@Kernel
def find_bins(probabilities: In, edges: In, out: Out) -> None:
    """Even bins, closed on the right, with 0 in the first."""
    bins = len(edges) - 1
    for row in range(len(out)):
        probability = probabilities[row]
        guess = min(max(int(probability * bins), 0), bins - 1)
        guess += (probability > edges[guess + 1]) - (probability <= edges[guess])
        out[row] = min(max(guess, 0), bins - 1)


@Kernel
def add_up(
    slots: In, hits: In, terms: In, weights: In, unit: float, limb: float, sums: Out
) -> None:
    """To each row's slot add 1, its hit, and its three terms as whole `unit`s and `limb`ths of one.

    Integer sums are the same in any order. With `weights`, sums are floats and need no second limb.
    """
    for row in range(len(slots)):
        slot = np.uint64(slots[row])
        if len(weights):
            sums[slot, 0] += weights[row]
            sums[slot, 1] += weights[row] * hits[row]
            for term in range(3):
                sums[slot, 2 + 2 * term] += weights[row] * terms[term, row] * (1 / unit)
        else:
            sums[slot, 0] += 1
            sums[slot, 1] += hits[row]
            for term in range(3):
                units = terms[term, row] * (1 / unit)
                sums[slot, 2 + 2 * term] += int(units)
                sums[slot, 3 + 2 * term] += int((units - int(units)) * limb + 0.5)
