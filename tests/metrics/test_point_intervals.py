"""Intervals of operating points. bench/point_coverage.py measures their coverage at length."""

import itertools

import numpy as np
import pytest
from scipy import stats

import streameval as se
from streameval.metrics.binary_rates import RATES

pytestmark = pytest.mark.filterwarnings("ignore::streameval.ApproximationWarning")

NAMES = [
    "recall_at_precision_0.9",
    "recall_at_fpr_0.05",
    "fpr_at_recall_0.8",
    "lift_at_top_0.3",
    "ks",
    "eer",
]
SHIFT = 2.0


def sample(rows=600, seed=0, shift=SHIFT):
    rng = np.random.default_rng(seed)
    true = rng.random(rows) < 0.4
    return true, rng.standard_normal(rows) + shift * true


def binary(**options):
    return se.Binary(scores="raw", **options)


def width(interval):
    return interval.high - interval.low


def test_with_many_rows_the_width_is_that_of_the_delta_method():
    true, scores = sample(100_000)
    acc = binary(max_bins=None).update(true, y_score=scores)
    cut = stats.norm.isf(0.05)
    recall = stats.norm.sf(cut - SHIFT)
    slope = stats.norm.pdf(cut - SHIFT) / stats.norm.pdf(cut)
    variance = recall * (1 - recall) / true.sum() + slope**2 * 0.05 * 0.95 / (~true).sum()
    ratio = width(acc.interval("recall_at_fpr_0.05")) / (2 * 1.96 * np.sqrt(variance))
    assert 0.9 < ratio < 1.3


def test_intervals_hold_the_population_value():
    truths = {
        "recall_at_fpr_0.01": stats.norm.sf(stats.norm.isf(0.01) - SHIFT),
        "ks": 2 * stats.norm.cdf(SHIFT / 2) - 1,
        "eer": stats.norm.sf(SHIFT / 2),
    }
    held = dict.fromkeys(truths, 0)
    for seed in range(100):
        true, scores = sample(100, seed)
        acc = binary().update(true, y_score=scores)
        for name, truth in truths.items():
            interval = acc.interval(name)
            held[name] += interval.low <= truth <= interval.high
    assert min(held.values()) >= 93


def test_ks_of_scores_with_no_skill_reaches_zero():
    samples = [sample(300, seed, shift=0) for seed in range(60)]
    lows = [binary().update(true, y_score=scores).interval("ks").low for true, scores in samples]
    assert np.count_nonzero(lows) <= 3


def test_ks_is_the_same_for_reversed_scores():
    true, scores = sample()
    forward = binary().update(true, y_score=scores).interval("ks")
    assert binary().update(true, y_score=-scores).interval("ks") == pytest.approx(forward, abs=5e-3)


def test_a_perfect_small_sample_does_not_pass_a_gate_on_the_low_end():
    acc = binary().update([0] * 20 + [1] * 20, y_score=np.arange(40.0))
    assert acc.interval("recall_at_fpr_0.01") == (1, 0, 1)
    acc.require("recall_at_fpr_0.01 >= 0.9", "recall_at_fpr_0.3.low >= 0.7")
    with pytest.raises(se.GateError):
        acc.require("recall_at_fpr_0.01.low >= 0.9")


@pytest.mark.parametrize("wrap", [lambda acc: acc, se.Jackknife])
def test_every_goal_and_condition_has_an_interval_around_its_value(wrap):
    true, scores = sample(40)
    acc = wrap(binary()).update(true, y_score=scores.round(1))
    conditions = itertools.cycle(RATES)
    for goal in RATES:
        for condition in ("top_0.2", "top_1.0", f"{next(conditions)}_0.5", "recall_1", "fpr_0"):
            name = f"{goal}_at_{condition}"
            value = acc.compute(name)[name]
            interval = acc.interval(name)
            assert np.isnan(value) or interval.low <= value == interval.estimate <= interval.high


@pytest.mark.parametrize("true", [[1], [0], [1, 1, 1], [0, 0, 0], [0, 1], [1, 0, 1]])
@pytest.mark.parametrize("is_tied", [False, True])
def test_tiny_samples_give_wide_or_undefined_intervals(true, is_tied):
    scores = np.arange(len(true)) * (0.0 if is_tied else 1.0)
    accumulators = [
        binary().update(true, y_score=scores),
        se.Jackknife(binary()).update(true, y_score=scores, sample_weight=np.full(len(true), 2.0)),
        se.Comparison(binary()).update(true, score_a=scores, score_b=-scores),
    ]
    for acc, name in itertools.product(accumulators, [*NAMES, "precision_at_top_0.5"]):
        interval = acc.interval(name)
        assert np.isnan(interval).all() or width(interval) > 0.3, name


@pytest.mark.parametrize("name", NAMES)
def test_shards_groups_windows_labels_and_reversed_scores_give_the_same_interval(name):
    true, scores = sample()
    expected = binary().update(true, y_score=scores).interval(name)
    first, second = (binary().update(true[at::2], y_score=scores[at::2]) for at in (0, 1))
    assert (first + second).interval(name, seed=5) == expected
    assert se.Jackknife(binary()).update(true, y_score=scores).interval(name) == expected
    lower = binary(lower_is_positive=True).update(true, y_score=-scores)
    assert lower.interval(name) == expected

    grouped = se.Grouped(binary()).update(true, y_score=scores, by=["x"] * len(true))
    grouped.update(true, y_score=-scores, by=["y"] * len(true))
    assert grouped.interval(name)["x"] == expected
    windowed = se.Windowed(binary(), every=100).update(true, y_score=scores, time=250)
    assert windowed.interval(name) == expected
    words = se.Jackknife(binary(positive="a")).update(np.where(true, "a", "b"), y_score=scores)
    assert words.interval(name) == expected
    labels = se.Multilabel(scores="raw", curves=True)
    labels.update(np.column_stack([~true, true]), y_score=np.column_stack([scores, scores]))
    assert labels.interval(f"{name}[1]") == expected


@pytest.mark.parametrize("name", NAMES)
def test_a_full_sketch_widens_the_interval_past_its_bounds(name):
    true, scores = sample(5000)
    coarse = binary(max_bins=32).update(true, y_score=scores)
    exact = binary().update(true, y_score=scores)
    interval = coarse.interval(name)
    assert interval.low < coarse.bounds(name)[0] <= coarse.bounds(name)[1] < interval.high
    assert width(interval) > width(exact.interval(name))


@pytest.mark.parametrize("name", NAMES)
def test_copies_of_a_row_in_one_cluster_add_no_certainty(name):
    true, scores = sample()
    once = binary().update(true, y_score=scores).interval(name)
    cluster = np.arange(len(true)).repeat(9)
    copies = se.Jackknife(binary()).update(true[cluster], y_score=scores[cluster], cluster=cluster)
    assert 0.9 < width(copies.interval(name)) / width(once) < 1.6


def test_weights_need_the_jackknife_and_their_scale_does_not_matter():
    true, scores = sample()
    weights = np.random.default_rng(1).lognormal(size=len(true))
    with pytest.raises(se.InputError, match=r"weighted.*Jackknife"):
        binary().update(true, y_score=scores, sample_weight=weights).interval("ks")
    small, large = (
        se.Jackknife(binary()).update(true, y_score=scores, sample_weight=scale * weights)
        for scale in (1e-6, 1e6)
    )
    assert small.interval("ks") == pytest.approx(large.interval("ks"))
    plain = binary().update(true, y_score=scores)
    assert width(small.interval("ks")) > 1.3 * width(plain.interval("ks"))


@pytest.mark.parametrize("wrap", [lambda acc: acc, se.Jackknife])
def test_a_difference_uses_the_pairing_and_a_gain_its_direction(wrap):
    true, scores = sample(2000)
    both = wrap(se.Comparison(binary())).update(true, score_a=scores, score_b=scores + 0.6 * true)
    a, b, diff, gain = (both.interval(f"{model}.eer") for model in ("a", "b", "diff", "gain"))
    assert a == binary().update(true, y_score=scores).interval("eer")
    assert diff.estimate == pytest.approx(b.estimate - a.estimate)
    assert diff.high < 0
    assert gain == pytest.approx((-diff.estimate, -diff.high, -diff.low))
    assert width(diff) < 0.85 * np.hypot(width(a), width(b))


@pytest.mark.parametrize("average", ["macro", "weighted", "micro"])
def test_averages_need_the_jackknife_and_are_surer_than_one_label(average):
    rng = np.random.default_rng(0)
    true = rng.integers(0, 5, 800)
    scores = rng.standard_normal((800, 5)) + SHIFT * np.eye(5)[true]
    acc = se.Jackknife(se.Multiclass(scores="raw", curves=True)).update(true, y_score=scores)
    interval = acc.interval(f"eer_{average}")
    assert interval.low < stats.norm.sf(SHIFT / 2) < interval.high
    assert width(interval) < 0.9 * width(acc.interval("eer[0]"))
    with pytest.raises(se.InputError, match="Jackknife"):
        acc.total().interval(f"eer_{average}")


def test_an_average_over_many_small_labels_allows_for_their_bias():
    rng = np.random.default_rng(0)
    true = rng.random((60, 30)) < 0.3
    acc = se.Jackknife(se.Multilabel(curves=True)).update(true, y_score=rng.random(true.shape))
    for name in ("recall_at_precision_0.5_macro", "ks_macro"):
        interval = acc.interval(name)
        assert interval.estimate > 0.05  # With no skill, the population's value is 0.
        assert interval.low < 0.01
