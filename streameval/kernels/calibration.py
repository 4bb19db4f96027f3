"""Binning probabilities, and summing losses in fixed point."""

from __future__ import annotations

import math

import numpy as np

from streameval.kernels import simd
from streameval.kernels.jit import In, Out, helper, kernel

_EPSILON = float(np.finfo(np.float64).eps)
_LEAST_LOSS = -math.log1p(-_EPSILON)
_GREATEST_LOSS = -math.log(_EPSILON)
"""These are the log losses of probabilities that are clipped as scikit-learn clips them."""

_FRACTION_BITS = 52
_BITS_OF_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LOG_SERIES = tuple(2 / power for power in range(19, 0, -2))
"""The coefficients of log((1 + s) / (1 - s)) / s in powers of s**2, the highest first."""

_WHOLE = 2.0**_FRACTION_BITS
_BITS_OF_WHOLE = int(np.float64(_WHOLE).view(np.int64))
"""A whole number that is added to _WHOLE becomes the low bits of the sum."""


@helper
def _log(x: float) -> float:
    """Return the logarithm of a positive, normal float64. Unlike `math.log`, this vectorises."""
    # x is 2**exponent * fraction, where the fraction is within a factor of root 2 from 1.
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _BITS_OF_ROOT_HALF) >> _FRACTION_BITS
    fraction = np.int64(bits - (exponent << _FRACTION_BITS)).view(np.float64)
    s = (fraction - 1) / (fraction + 1)
    square = s * s
    # The odd and the even terms are summed apart, so that neither waits for the other.
    odd_terms = even_terms = 0.0
    for place in range(0, len(_LOG_SERIES), 2):
        odd_terms = odd_terms * (square * square) + _LOG_SERIES[place]
        even_terms = even_terms * (square * square) + _LOG_SERIES[place + 1]
    series = even_terms + square * odd_terms
    return float(np.int32(exponent) * math.log(2) + s * series)


@helper
def _sigmoid(logit: float) -> float:
    odds = simd.exp(-abs(logit))
    return float((1.0 if logit >= 0 else odds) / (1 + odds))


@kernel
def sigmoid(logits: In, out: Out) -> None:
    """Write the probability that each logit stands for."""
    for row in range(len(out)):
        out[row] = _sigmoid(np.float64(logits[row]))


@kernel
def terms_of_forecasts(hits: In, probabilities: In, logits: In | None, terms: Out) -> None:
    """Write each yes-or-no forecast's probability, log loss and squared error, as rows of `terms`.

    Logits give a more accurate loss than probabilities near 1 can. The loss of a probability uses
    the C library's logarithm, so that it is the same to the bit as in saved states.
    """
    for row in range(len(hits)):
        outcome = np.float64(hits[row])
        probability = np.float64(probabilities[row])
        if logits is None:
            loss = -math.log(max(abs(1 - outcome - probability), _EPSILON))
        else:
            against = (1 - 2 * outcome) * logits[row]
            odds = simd.exp(-abs(against))
            total = 1 + odds
            # The last term makes up for what the rounding of the total lost.
            loss = max(against, 0.0) + _log(total) + (odds - (total - 1)) / total
        terms[0, row] = probability
        terms[1, row] = loss
        terms[2, row] = (probability - outcome) ** 2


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


@helper
def _clipped(terms: In, term: int, row: int) -> float:
    """Return one term of a forecast. The second, which is the log loss, is clipped."""
    if term == 1:
        return min(max(terms[term, row], _LEAST_LOSS), _GREATEST_LOSS)
    return terms[term, row]


@kernel
def add_up(
    places: In, hits: In, terms: In, unit: float, limb: float, parts: Out, sums: Out
) -> None:
    """Add to each row's place in `sums` a count of 1, its hit, and its three terms.

    A term is added as whole `unit`s, and as steps of `unit / limb` in the next column, since
    integer sums are the same in any order. `parts` is scratch room for each row's six numbers.
    """
    for term in range(3):
        for row in range(np.uint64(len(places))):
            units = _clipped(terms, term, row) * (1 / unit)
            whole_units = np.floor(units)
            steps = np.floor((units - whole_units) * limb + 0.5)
            # Converting floats to int64 does not vectorise on every processor.
            parts[2 * term, row] = np.float64(whole_units + _WHOLE).view(np.int64) - _BITS_OF_WHOLE
            parts[2 * term + 1, row] = np.float64(steps + _WHOLE).view(np.int64) - _BITS_OF_WHOLE
    for row in range(np.uint64(len(places))):
        counts = 1, np.int64(hits[row])
        probability = parts[0, row], parts[1, row]
        loss = parts[2, row], parts[3, row]
        error = parts[4, row], parts[5, row]
        simd.add_each(sums, places[row] * sums.shape[1], counts + probability + loss + error)


@kernel
def add_up_weighted(places: In, hits: In, terms: In, unit: float, weights: In, sums: Out) -> None:
    """Add to each row's place in `sums` its weight, and its hit and three terms times that.

    The terms are added in `unit`s, to every second column.
    """
    for row in range(len(places)):
        place = np.uint64(places[row])
        sums[place, 0] += weights[row]
        sums[place, 1] += weights[row] * hits[row]
        for term in range(3):
            weighted = weights[row] * _clipped(terms, term, row)
            sums[place, 2 + 2 * term] += weighted * (1 / unit)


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
