"""The test of equal sampling rates, and the intervals of totals that it lets pass."""

import numpy as np
import pytest

import streameval as se
from streameval.kernels import MISS
from streameval.metrics.counted_strata import CountedStrata
from streameval.metrics.entries import Entries


def share_found_to_differ(sizes, rates, trials):
    """Each trial is an owner, with these cells for each of two predictions."""
    shape = trials, len(sizes), 2
    rows = np.broadcast_to(np.array(sizes)[:, None], shape)
    labelled = np.random.default_rng(0).binomial(rows, rates)
    counts = np.stack([rows - labelled, labelled], axis=2)
    owners, cells, has_label, predicted = counts.nonzero()
    keys = np.column_stack([cells + 1, np.where(has_label, 0, MISS), predicted])
    weight = counts[counts > 0]
    strata = CountedStrata(Entries(keys, weight, owners, trials), lambda: weight.astype(float))
    return strata.rates_differ.mean()


@pytest.mark.parametrize("sizes", [[2500] * 2, [3, 3], [5000, 10], [5] * 30, [3000] + [2] * 29])
def test_equal_rates_seldom_differ_however_small_the_cells(sizes):
    for rates in ([0.002, 0.04], [0.5, 0.98], [0, 1]):
        assert share_found_to_differ(sizes, rates, 40_000 // len(sizes)) <= 0.003


@pytest.mark.parametrize(
    "rates", [[[0.03, 0.03], [0.06, 0.06]], [[0.03, 0.06], [0.06, 0.03]], [[0.5, 0], [0.5, 0.02]]]
)
def test_unequal_rates_are_found(rates):
    assert share_found_to_differ([2500] * 2, rates, 200) > 0.95


@pytest.mark.parametrize(("groups", "rate_of_good"), [("even", 0.075), ("one large", 0.05)])
def test_the_interval_of_a_pooled_total_covers(groups, rate_of_good):
    rng = np.random.default_rng(0)
    is_bad = np.arange(6000) % 2 == 1
    by = np.arange(6000) % 40 if groups == "even" else np.arange(6000) % 2000 * is_bad
    covered = []
    for _ in range(100):
        true = rng.random(6000) < 0.4
        predicted = true ^ (rng.random(6000) < np.where(is_bad, 0.35, 0.05))
        is_labelled = rng.random(6000) < np.where(is_bad, 0.05, rate_of_good)
        acc = se.Grouped(se.PartlyLabelled(se.Binary()))
        acc.update(np.where(is_labelled, true, np.nan), predicted, by=by)
        estimate, low, high = acc.total().interval("accuracy")
        if not np.isnan(estimate):
            covered.append(low <= 0.8 <= high)
    assert len(covered) > 80
    assert np.mean(covered) >= 0.93
