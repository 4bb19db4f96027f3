"""How well each row's scores rank its true labels. docs/reference/metrics.md has the formulas.

A row's terms are LRAP, coverage, ranking loss and reciprocal rank, and then for each k its NDCG,
average precision and hit. Labels with equal scores are a tier. The first three terms put a tier's
true labels at its end, as scikit-learn does, and the others average over its every order.
"""

from __future__ import annotations

import numpy as np

from streameval.kernels.jit import In, Out, allocating_kernel, helper, kernel
from streameval.kernels.sparse_scores import EMPTY, first_cell, longest_row, next_cell, table_size

# The positions of a row's terms. The last three are those of the first k, and repeat for each.
_LRAP, _COVERAGE, _RANKING_LOSS, _RECIPROCAL_RANK, _NDCG, _AVERAGE_PRECISION, _HIT = range(7)
_TERMS_PER_K = 3

# What a label is within one row of sparse scores.
_WRONG = 0
_TRUE = 1
_IGNORED = 2

_NEGLIGIBLE_CHANCE = 1e-17
_HARMONIC_SERIES_FROM = 32
"""From here on, the asymptotic series of a harmonic number is as exact as a float."""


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
def of_classes(scores: In, true: In, ks: In, gains: In, out: Out) -> None:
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
        _add_tier(above, max(size, 1), 0, 1, ks, gains, out[row])
        _scale(1, width, ks, gains, out[row])


@allocating_kernel
def of_labels(scores: In, truth: In, ks: In, gains: In, out: Out) -> None:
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
            _add_tier(above, size, true_above, hits, ks, gains, out[row])
            above += size
            true_above += hits
        _scale(true, labels, ks, gains, out[row])


@kernel
def of_grades(
    keys: In, order: In, grades: In, ascending_grades: In, ks: In, discounts: In, out: Out
) -> None:
    """Write each k's NDCG with grades as the gains, and as the last term that of the whole row.

    `order` lists a row's labels from the best score down, and tied labels have equal `keys`.
    """
    width = keys.shape[1]
    for row in range(len(out)):
        largest = ascending_grades[row, width - 1]
        scale = largest if largest > 0 else 1.0  # Grades are divided by it, so no sum overflows.
        found = 0.0
        ideal = 0.0
        cutoff = 0
        start = 0
        while start < width:
            key = keys[row, order[row, start]]
            tier_sum = grades[row, order[row, start]] / scale
            end = start + 1
            while end < width and keys[row, order[row, end]] == key:
                tier_sum += grades[row, order[row, end]] / scale
                end += 1
            gain = tier_sum / (end - start)
            for place in range(start, end):
                found += gain * discounts[place]
                ideal += ascending_grades[row, width - 1 - place] / scale * discounts[place]
                while cutoff < len(ks) and ks[cutoff] == place + 1:
                    out[row, _NDCG + _TERMS_PER_K * cutoff] = found / ideal if ideal else 0.0
                    cutoff += 1
            start = end
        out[row, out.shape[1] - 1] = found / ideal if ideal else 0.0


@helper
def _harmonic(n: int) -> float:
    """Return 1 + 1/2 + ... + 1/n."""
    if n < _HARMONIC_SERIES_FROM:
        total = 0.0
        for term in range(1, n + 1):
            total += 1 / term
        return total
    square = 1 / (float(n) * n)
    tail = square * (1 / 12 - square * (1 / 120 - square * (1 / 252 - square / 240)))
    return np.log(n) + np.euler_gamma + 0.5 / n - tail


@helper
def _mean_reciprocal_rank(above: int, size: int, hits: int) -> float:
    """Return the mean of 1 / rank of a tier's first true label, over the tier's every order.

    The steps follow `above` and `hits`, and not `size`, which may be millions.
    """
    if hits * (above + 1) < 4 * (size - hits):
        # A recurrence over the hits, whose rounding errors stay small under that condition.
        mean = (_harmonic(above + size) - _harmonic(above)) / size
        for fewer in range(1, hits):
            mean = ((size + above - fewer + 1) * mean - 1) * (fewer + 1) / (fewer * (size - fewer))
        return mean
    mean = 0.0
    none_yet = 1.0
    for step in range(size - hits + 1):
        first_here = none_yet * hits / (size - step)
        none_yet -= first_here
        mean += first_here / (above + step + 1)
        if none_yet < _NEGLIGIBLE_CHANCE:
            break
    return mean


@helper
def _add_unscored(above: int, size: int, true_above: int, hits: int, terms: Out) -> None:
    """Add the last tier, of the labels that have no score, which is never among the best k."""
    end = above + size
    terms[_LRAP] += hits * (true_above + hits) / end
    terms[_COVERAGE] = end
    terms[_RANKING_LOSS] += hits * (end - true_above - hits)
    if not true_above:
        terms[_RECIPROCAL_RANK] = _mean_reciprocal_rank(above, size, hits)


@helper
def _precedes(ids: In, scores: In, one: int, other: int) -> bool:
    """Return whether one entry ranks before another. Ties go to the lower id."""
    return (scores[one] > scores[other]) | (
        (scores[one] == scores[other]) & (ids[one] < ids[other])
    )


@helper
def _sort_entries(ids: In, scores: In, entries: Out, count: int) -> None:
    """Put the first `count` of `entries` in the order of their ranks, by Shell's method."""
    gap = count
    while gap > 1:
        gap = gap // 3 + 1 if gap > 2 else 1
        for last in range(gap, count):
            entry = entries[last]
            place = last
            while place >= gap and _precedes(ids, scores, entry, entries[place - gap]):
                entries[place] = entries[place - gap]
                place -= gap
            entries[place] = entry


@allocating_kernel
def of_entries(
    offsets: In,
    ids: In,
    scores: In,
    true_offsets: In,
    true: In,
    ignored: In,
    ks: In,
    gains: In,
    width: int,
    found: Out,
    shortfalls: Out,
    out: Out,
) -> int:
    """Rank the true labels of rows of sparse scores, and write their terms unless `out` is empty.

    Each true label with a score gets a column of `found`: its row, its id, and how many labels
    precede it. Return the number of those. `ignored` flags the true labels that stand for an
    ignored cell. `shortfalls` gets how many more scores each row would need to fill its largest k.
    """
    # A hash table of one row's true and ignored labels, with a mark for each.
    table = np.empty(table_size(longest_row(true_offsets)), np.int32)
    marks = np.empty(len(table), np.uint8)
    scored_wrong = np.empty(longest_row(offsets) + 1, np.int64)
    scored_true = np.empty(len(true) + 1, np.int64)
    # For each of those, the wrong labels since the one before, and those above and in its tier.
    wrong = np.empty((len(true) + 1, 3), np.int64)
    count = 0
    for row in range(len(offsets) - 1):
        true_size = ignored_size = 0
        cells = table_size(true_offsets[row + 1] - true_offsets[row])
        for place in range(cells):
            table[place] = EMPTY
            marks[place] = _WRONG
        for at in range(true_offsets[row], true_offsets[row + 1]):
            cell = first_cell(true[at], cells)
            while table[cell] != EMPTY and table[cell] != true[at]:
                cell = next_cell(cell, cells)
            if 0 <= true[at] < width and table[cell] == EMPTY:
                table[cell] = true[at]
                marks[cell] = _IGNORED if ignored[at] else _TRUE
                ignored_size += ignored[at]
                true_size += not ignored[at]
        hits = others = 0
        for at in range(offsets[row], offsets[row + 1]):
            label = ids[np.uint64(at)]
            cell = first_cell(label, cells)
            while table[cell] != EMPTY and table[cell] != label:
                cell = next_cell(cell, cells)
            if marks[cell] == _WRONG:
                scored_wrong[np.uint64(others)] = at
                others += 1
            elif marks[cell] == _TRUE and hits < true_size:  # A masked row may repeat an id.
                scored_true[hits] = at
                hits += 1
        scored = hits + others
        _sort_entries(ids, scores, scored_true, hits)
        labels = width - ignored_size
        shortfalls[row] = min(ks[-1], labels) - scored if len(ks) else 0

        wrong[: hits + 1] = 0
        for other in range(others if hits else 0):
            at = scored_wrong[other]
            place = 0
            span = hits
            while span > 1:  # A search with no branch to mispredict.
                half = span >> 1
                place += half * _precedes(ids, scores, scored_true[place + half - 1], at)
                span -= half
            place += _precedes(ids, scores, scored_true[place], at)
            wrong[place, 0] += 1
            if scores[at] == scores[scored_true[max(place - 1, 0)]]:
                wrong[max(place - 1, 0), 2] += 1
            elif scores[at] == scores[scored_true[min(place, hits - 1)]]:
                wrong[min(place, hits - 1), 2] += 1
            else:
                wrong[place, 1] += 1

        wrong_before = 0
        for hit in range(hits):
            wrong_before += wrong[hit, 0]
            found[0, count] = row
            found[1, count] = ids[scored_true[hit]]
            found[2, count] = wrong_before + hit
            count += 1
        if not len(out):
            continue

        terms = out[row]
        terms[:] = 0
        above = first = 0
        while first < hits:
            size = 1 + wrong[first, 2]
            end = first + 1
            while end < hits and scores[scored_true[end]] == scores[scored_true[first]]:
                size += 1 + wrong[end, 2]
                end += 1
            above += wrong[first, 1]
            _add_tier(above, size, first, end - first, ks, gains, terms)
            above += size
            first = end
        if hits < true_size:
            _add_unscored(scored, labels - scored, hits, true_size - hits, terms)
        _scale(true_size, labels, ks, gains, terms)
    return count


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
