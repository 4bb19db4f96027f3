"""How well each row's scores rank its true labels. docs/ranking.md defines the measures.

A row's terms are LRAP, coverage, ranking loss and reciprocal rank, and then for each k its NDCG,
average precision and hit. Labels with equal scores are a tier. The first three terms put a tier's
true labels at its end, as scikit-learn does, and the others average over its every order.

With `is_sparse`, a score of minus infinity stands for none, and is never among the best k.
"""

from __future__ import annotations

import numpy as np

from streameval.kernels.jit import In, Out, allocating_kernel, helper, kernel


@helper
def _add_tier(above: int, size: int, found: int, hits: int, ks: In, gains: In, terms: Out) -> None:
    """Of `size` tied labels `hits` are true, and of those `above` them, `found`."""
    end = above + size
    terms[0] += hits * (found + hits) / end
    terms[1] = end
    terms[2] += hits * (end - found - hits)
    share, others = hits / size, (hits - 1) / max(size - 1, 1)
    for each in range(len(ks)):
        terms[4 + 3 * each] += share * (gains[min(end, ks[each])] - gains[min(above, ks[each])])
        for step in range(min(size, ks[each] - above)):
            terms[5 + 3 * each] += share * (found + 1 + step * others) / (above + step + 1)
    none_yet = 1.0
    for step in range(0 if found else size - hits + 1):
        first_here = none_yet * hits / (size - step)
        none_yet -= first_here
        terms[3] += first_here / (above + step + 1)
        for each in range(len(ks)):
            terms[6 + 3 * each] += first_here * (above + step < ks[each])


@helper
def _scale(true: int, labels: int, ks: In, gains: In, terms: Out) -> None:
    terms[0] = terms[0] / true if true else 1.0
    terms[2] /= max(true * (labels - true), 1)
    for each in range(len(ks) if true else 0):
        terms[4 + 3 * each] /= gains[min(true, ks[each])]
        terms[5 + 3 * each] /= min(true, ks[each])


@kernel
def of_classes(scores: In, true: In, ks: In, gains: In, is_sparse: bool, out: Out) -> None:
    """`gains[n]` is the discounted gain of n true labels in a row. No k is past its end."""
    width = scores.shape[1]
    for row in range(len(out)):
        own, above, size = scores[row, min(np.uint64(true[row]), np.uint64(width - 1))], 0, 0
        for column in range(width):
            above += scores[row, column] > own
            size += scores[row, column] == own
        out[row] = 0
        cutoffs = 0 if is_sparse and own == -np.inf else len(ks)
        _add_tier(above, max(size, 1), 0, 1, ks[:cutoffs], gains, out[row])
        _scale(1, width, ks, gains, out[row])


@allocating_kernel
def of_labels(scores: In, truth: In, ks: In, gains: In, is_sparse: bool, out: Out) -> None:
    """Only the true labels are sorted, and the others placed among them. Negative truth is out."""
    width = scores.shape[1]
    tiers, wrong = np.empty(width + 1, scores.dtype), np.empty(2 * width + 2, np.int64)
    for row in range(len(out)):
        true = labels = 0
        for column in range(width):
            tiers[true] = -scores[row, column]
            true += truth[row, column] == 1
            labels += truth[row, column] >= 0
        tiers[:true].sort()
        tiers[true], wrong[: 2 * true + 2] = np.nan, 0
        for column in range(width if true else 0):
            score, place, span = -scores[row, column], 0, true
            while span > 1:  # A search with no branch to mispredict.
                place += (span >> 1) * (tiers[np.uint64(place + (span >> 1) - 1)] < score)
                span -= span >> 1
            place += tiers[np.uint64(place)] < score
            # Even places count those just above a tier, and odd ones those in it.
            tied = tiers[np.uint64(place)] == score
            wrong[np.uint64(2 * place + tied)] += truth[row, column] == 0
        out[row] = 0
        above = found = 0
        while found < true:
            hits = 1
            while tiers[found + hits] == tiers[found]:
                hits += 1
            above, size = above + wrong[2 * found], hits + wrong[2 * found + 1]
            cutoffs = 0 if is_sparse and tiers[found] == np.inf else len(ks)
            _add_tier(above, size, found, hits, ks[:cutoffs], gains, out[row])
            above, found = above + size, found + hits
        _scale(true, labels, ks, gains, out[row])


@kernel
def add_up(places: In, terms: In, weights: In | None, unit: float, limb: float, sums: Out) -> None:
    """As `calibration.add_up`, to (places, terms, 3): rows, units and limbs. Place -1 is out."""
    for row in range(len(places)):
        for term in range(terms.shape[1] if places[row] >= 0 else 0):
            place, units = np.uint64(places[row]), terms[row, term] * (1 / unit)
            if weights is not None:
                sums[place, term, 0] += weights[row]
                sums[place, term, 1] += weights[row] * units
            else:
                sums[place, term, 0] += 1
                sums[place, term, 1] += int(units)
                sums[place, term, 2] += int((units - int(units)) * limb + 0.5)
