"""Binning probabilities, and summing losses in fixed point."""

from __future__ import annotations

import numpy as np

from streameval.kernels import simd
from streameval.kernels.jit import In, Out, kernel


@kernel
def find_bins(probabilities: In, bins: int, out: Out) -> None:
    """Write each probability's bin. Bins are even and closed on the right. The first has 0."""
    for row in range(len(out)):
        probability = np.float64(probabilities[row])
        # Rounding can misplace a probability only beside the nearest edge.
        edge = np.rint(probability * bins)
        out[row] = max(np.int32(edge) - np.int32(probability <= edge / bins), 0)


@kernel
def terms_of_logits(logits: In, true: In, tops: In, terms: Out) -> None:
    """Write each row's top probability, log loss and squared error, as the rows of `terms`.

    `tops` has each row's largest column. No probabilities are stored, so a row is read only once.
    """
    width = logits.shape[1]
    for row in range(len(true)):
        others, squares = simd.odds_against(logits, row * width, width, tops[row])
        total = 1 + others
        below_top = np.float64(logits[row, tops[row]]) - np.float64(logits[row, true[row]])
        if true[row] == tops[row]:
            errors = squares + others**2
        else:
            of_true = np.exp(-below_top)
            errors = 1 + squares - of_true**2 + (total - of_true) ** 2
        terms[0, row] = 1 / total
        terms[1, row] = below_top + np.log1p(others)
        terms[2, row] = errors / total**2


@kernel
def add_up(
    places: In, hits: In, terms: In, weights: In | None, unit: float, limb: float, sums: Out
) -> None:
    """Add to each row's place in `sums` a count of 1, its hit, and its three terms.

    A term is added as whole `unit`s, and as steps of `unit / limb` in the next column, since
    integer sums are the same in any order. With `weights`, the sums are floats and need no second
    column.
    """
    for row in range(len(places)):
        place = np.uint64(places[row])
        if weights is not None:
            sums[place, 0] += weights[row]
            sums[place, 1] += weights[row] * hits[row]
            for term in range(3):
                sums[place, 2 + 2 * term] += weights[row] * terms[term, row] * (1 / unit)
        else:
            sums[place, 0] += 1
            sums[place, 1] += hits[row]
            for term in range(3):
                units = terms[term, row] * (1 / unit)
                sums[place, 2 + 2 * term] += int(units)
                sums[place, 3 + 2 * term] += int((units - int(units)) * limb + 0.5)


@kernel
def carry(sums: Out, first_limb: int, limb_bits: int) -> None:
    """Move whole units out of each limb, into the column before it."""
    for entry in range(len(sums)):
        for limb in range(first_limb, sums.shape[1], 2):
            if sums[entry, limb] >> limb_bits:
                sums[entry, limb - 1] += sums[entry, limb] >> limb_bits
                sums[entry, limb] &= (1 << limb_bits) - 1


@kernel
def below_top(logits: In, tops: In, out: Out) -> None:
    """Write each logit minus its row's largest, in float64."""
    for row in range(len(out)):
        top = np.float64(logits[row, tops[row]])
        for column in range(out.shape[1]):
            out[row, column] = np.float64(logits[row, column]) - top
