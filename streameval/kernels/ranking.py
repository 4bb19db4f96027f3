"""How well each row's scores rank its true labels. docs/reference/metrics.md has the formulas.

A row's terms are LRAP, coverage, ranking loss and reciprocal rank, and then for each k its NDCG,
average precision and hit. Labels with equal scores are a tier. The first three terms put a tier's
true labels at its end, as scikit-learn does, and the others average over its every order.

With `is_sparse`, a score of minus infinity stands for none, and is never among the best k.
"""

from __future__ import annotations

import numpy as np

from streameval.kernels.jit import In, Out, allocating_kernel, helper, kernel

# The positions of a row's terms. The last three are those of the first k, and repeat for each.
_LRAP, _COVERAGE, _RANKING_LOSS, _RECIPROCAL_RANK, _NDCG, _AVERAGE_PRECISION, _HIT = range(7)
_TERMS_PER_K = 3


@helper
def _add_tier(
    above: int, size: int, true_above: int, hits: int, ks: In, gains: In, terms: Out
) -> None:
    """Add to a row's terms a tier of `size` labels, of which `hits` are true.

    `above` labels have higher scores, and `true_above` of those are true.
    """
    end = above + size
    terms[_LRAP] += hits * (true_above + hits) / end
    terms[_COVERAGE] = end
    terms[_RANKING_LOSS] += hits * (end - true_above - hits)

    share = hits / size
    share_of_others = (hits - 1) / max(size - 1, 1)
    for cutoff in range(len(ks)):
        k = ks[cutoff]
        offset = _TERMS_PER_K * cutoff
        terms[_NDCG + offset] += share * (gains[min(end, k)] - gains[min(above, k)])
        for step in range(min(size, k - above)):
            true_so_far = true_above + 1 + step * share_of_others
            terms[_AVERAGE_PRECISION + offset] += share * true_so_far / (above + step + 1)

    if not true_above:
        # These are the chances that no true label has come yet, and that the first comes here.
        none_yet = 1.0
        for step in range(size - hits + 1):
            first_here = none_yet * hits / (size - step)
            none_yet -= first_here
            terms[_RECIPROCAL_RANK] += first_here / (above + step + 1)
            for cutoff in range(len(ks)):
                terms[_HIT + _TERMS_PER_K * cutoff] += first_here * (above + step < ks[cutoff])


@helper
def _scale(true: int, labels: int, ks: In, gains: In, terms: Out) -> None:
    """Turn a row's sums into shares, given how many of its `labels` are `true`."""
    terms[_LRAP] = terms[_LRAP] / true if true else 1.0
    terms[_RANKING_LOSS] /= max(true * (labels - true), 1)
    if true:
        for cutoff in range(len(ks)):
            offset = _TERMS_PER_K * cutoff
            terms[_NDCG + offset] /= gains[min(true, ks[cutoff])]
            terms[_AVERAGE_PRECISION + offset] /= min(true, ks[cutoff])


@kernel
def of_classes(scores: In, true: In, ks: In, gains: In, is_sparse: bool, out: Out) -> None:
    """Write the terms of rows that each have one true class.

    `gains[n]` is the discounted gain of n true labels in a row. No k is past its end.
    """
    width = scores.shape[1]
    for row in range(len(out)):
        true_score = scores[row, min(np.uint64(true[row]), np.uint64(width - 1))]
        above = 0
        size = 0
        for column in range(width):
            above += scores[row, column] > true_score
            size += scores[row, column] == true_score
        out[row] = 0
        cutoffs = 0 if is_sparse and true_score == -np.inf else len(ks)
        _add_tier(above, max(size, 1), 0, 1, ks[:cutoffs], gains, out[row])
        _scale(1, width, ks, gains, out[row])


@allocating_kernel
def of_labels(scores: In, truth: In, ks: In, gains: In, is_sparse: bool, out: Out) -> None:
    """Write the terms of multilabel rows, leaving out cells whose truth is negative.

    Only the true labels' scores are sorted, and the other labels are placed among them.
    """
    width = scores.shape[1]
    tiers = np.empty(width + 1, scores.dtype)
    wrong = np.empty(2 * width + 2, np.int64)
    for row in range(len(out)):
        true = labels = 0
        for column in range(width):
            tiers[true] = -scores[row, column]
            true += truth[row, column] == 1
            labels += truth[row, column] >= 0
        tiers[:true].sort()
        tiers[true] = np.nan  # This equals no score, and so ends the last tier.
        wrong[: 2 * true + 2] = 0
        for column in range(width if true else 0):
            score = -scores[row, column]
            place = 0
            span = true
            while span > 1:  # A search with no branch to mispredict.
                place += (span >> 1) * (tiers[np.uint64(place + (span >> 1) - 1)] < score)
                span -= span >> 1
            place += tiers[np.uint64(place)] < score
            # Even places count those just above a tier, and odd ones those in it.
            tied = tiers[np.uint64(place)] == score
            wrong[np.uint64(2 * place + tied)] += truth[row, column] == 0
        out[row] = 0
        above = true_above = 0
        while true_above < true:
            hits = 1
            while tiers[true_above + hits] == tiers[true_above]:
                hits += 1
            above += wrong[2 * true_above]
            size = hits + wrong[2 * true_above + 1]
            cutoffs = 0 if is_sparse and tiers[true_above] == np.inf else len(ks)
            _add_tier(above, size, true_above, hits, ks[:cutoffs], gains, out[row])
            above += size
            true_above += hits
        _scale(true, labels, ks, gains, out[row])


@kernel
def add_up(places: In, terms: In, weights: In | None, unit: float, limb: float, sums: Out) -> None:
    """Add each row's terms to its place in `sums`, unless that place is -1.

    `sums` has the shape (places, terms, 3), for rows, whole `unit`s, and steps of `unit / limb`.
    With `weights`, the sums are floats and need no third column.
    """
    for row in range(len(places)):
        if places[row] < 0:
            continue
        for term in range(terms.shape[1]):
            place = np.uint64(places[row])
            units = terms[row, term] * (1 / unit)
            if weights is not None:
                sums[place, term, 0] += weights[row]
                sums[place, term, 1] += weights[row] * units
            else:
                sums[place, term, 0] += 1
                sums[place, term, 1] += int(units)
                sums[place, term, 2] += int((units - int(units)) * limb + 0.5)
