"""Mean, against exact fractions and SciPy."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import streameval as se

floats = st.floats(allow_nan=False, allow_infinity=False)
weights = st.sampled_from([1.0, 0.1, 32.0]) | st.floats(5e-324, 9e99)


@given(rows=st.lists(st.tuples(floats, weights), min_size=1, max_size=12), cut=st.integers(0, 12))
def test_any_floats_give_the_exact_mean_however_they_are_split(rows, cut):
    values, weight = np.array(rows).T
    exact = sum(Fraction(x) * Fraction(w) for x, w in rows) / sum(Fraction(w) for _, w in rows)
    first = se.Mean().update(values[:cut], sample_weight=weight[:cut])
    second = se.Mean().update(values[cut:], sample_weight=weight[cut:])
    merged = second + se.from_bytes(first.to_bytes())
    assert merged == se.Mean().update(values, sample_weight=weight)
    estimate, low, high = merged.interval("mean")
    assert low <= estimate == float(exact) <= high
    assert se.Mean().update(values).mean() == float(sum(map(Fraction, values)) / len(rows))


@pytest.mark.parametrize(
    "holder",
    [
        list,
        pd.Series,
        lambda values: np.array(values, np.int8),
        lambda values: np.array(values, np.float16).reshape(2, 2),
        lambda values: torch.tensor(values, dtype=torch.bfloat16),
        lambda values: torch.tensor(values, dtype=torch.float32, requires_grad=True) * 1,
    ],
)
def test_containers(holder):
    assert se.Mean().update(holder([1, -2, 3, 8])) == se.Mean().update([1.0, -2.0, 3.0, 8.0])


def test_the_means_of_batches_weighted_by_their_sizes():
    losses, acc = torch.rand(70, dtype=torch.float64, requires_grad=True), se.Mean()
    for batch in losses.split(32):
        acc.update(batch.mean(), sample_weight=len(batch))
    assert (acc.rows, acc.mean()) == (3, pytest.approx(losses.mean().item(), rel=1e-14))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, None])
def test_what_is_not_finite_is_refused_and_the_remedy_works(bad):
    acc = se.Mean().update(1.0)
    with pytest.raises(se.InputError, match=r"values, row 1: .*mask=np.isfinite"):
        acc.update([3.0, bad])
    values = np.array([3.0, bad], float)
    assert acc.update(values, mask=np.isfinite(values)).mean() == 2


def test_rows_with_no_weight_have_no_mean():
    acc = se.Mean().update([1, 2], sample_weight=0)
    assert np.isnan([acc.mean(), *acc.interval("mean")]).all()
    assert se.from_bytes(acc.to_bytes()) == acc


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e9, 1), (0, 2.0**900), (0, 2.0**-900)])
def test_symmetric_values_have_students_interval(offset, scale):
    values = np.arange(-10, 11.0)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    _, *ends = se.Mean().update((values + offset) * scale).interval("mean")
    assert np.array(ends) / scale - offset == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("scale", [2.0**900, 2.0**-900])
def test_the_jackknife_takes_any_scale(scale):
    cluster = np.arange(3000) // 10
    values = np.random.default_rng(0).uniform(size=300)[cluster]
    plain, scaled = (
        np.array(se.Jackknife(se.Mean()).update(each, cluster=cluster).interval("mean"))
        for each in (values, values * scale)
    )
    assert scaled / scale == pytest.approx(plain)
    assert np.ptp(plain) > 2 * np.ptp(se.Mean().update(values).interval("mean"))


@pytest.mark.parametrize("hits", [0, 1, 17, 40])
def test_zeros_and_ones_have_the_exact_binomial_interval(hits):
    _, *ends = se.Mean().update(np.arange(40) < hits).interval("mean")
    assert ends == pytest.approx(stats.binomtest(hits, 40).proportion_ci())


def test_one_row_says_nothing_of_the_spread():
    assert se.Mean().update(2.5).interval("mean") == (2.5, -np.inf, np.inf)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("draw", "truth"),
    [
        (lambda rng, n: rng.normal(size=n), 0),
        (lambda rng, n: -rng.exponential(size=n), -1),
        (lambda rng, n: rng.lognormal(size=n), np.exp(0.5)),
        (lambda rng, n: rng.random(n) < 0.05, 0.05),
    ],
)
def test_coverage(draw, truth, is_weighted):
    rng, trials, rows = np.random.default_rng(0), 300, 100
    weight = rng.exponential(size=trials * rows) if is_weighted else None
    acc = se.Grouped(se.Mean())
    acc.update(draw(rng, trials * rows), sample_weight=weight, by=np.arange(trials * rows) // rows)
    held = [low <= truth <= high for _, low, high in acc.interval("mean").values()]
    assert np.mean(held) >= 0.91


def test_groups_windows_gates_and_reports():
    acc = se.Windowed(se.Grouped(se.Mean()), 1)
    acc.update([1, 3, 8], by=["a", "a", "b"], time=[0, 1, 1])
    assert acc.compute() == {"a": {"mean": 2}, "b": {"mean": 8}}
    assert [window["metrics"]["mean"] for window in acc.report().windows] == [1, 5.5]
    assert acc.require("mean<=4") == {"mean": 4}
    with pytest.raises(se.GateError, match=r"b \(8"):
        acc.require_each("mean<=6")
    decayed = se.Windowed(se.Mean(), 1).update([1, 4], time=[0, 1]).decayed(1)
    assert decayed.mean() == pytest.approx(3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda acc: acc.f1(), "not a metric of mean tasks"),
        (lambda acc: acc.confusion_matrix(), "no labels"),
        (lambda acc: acc.most_confused(), "no pairs"),
        (lambda acc: acc.update([1, 2], time=[1, 2, 3]), "but values has rows"),
        (lambda acc: acc.update(["1"], time=1), "not a number"),
        (lambda acc: se.Comparison(se.Mean()), "loss_b - loss_a"),
        (lambda acc: se.Sliced(se.Mean(), over=["a"]), "Grouped"),
        (lambda acc: se.evaluate(se.Mean(), pd.DataFrame({"a": [1]})), "to its update"),
        (lambda acc: se.Binary().compute("mean"), "not a metric of binary"),
    ],
)
def test_what_cannot_work_is_refused(call, message):
    with pytest.raises(se.InputError, match=message):
        call(se.Windowed(se.Mean(), 1).update([1, 2], time=[0, 1]))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("wrap", [lambda mean: mean, se.Jackknife])
def test_a_counted_nan_leaves_no_mean(bad, wrap):
    with pytest.raises(se.InputError, match='nan="miss"'):
        se.Mean().update(bad)
    acc = wrap(se.Mean(nan="miss")).update([1, 3, bad], mask=[True, True, False])
    assert acc.compute() == {"mean": 2, "nan_rows": 0}
    acc = se.from_bytes(acc.update([bad, 1], sample_weight=32).to_bytes())
    assert (acc + acc).compute("nan_rows") == {"nan_rows": 2}
    assert np.isnan(acc.interval("mean")).all()
    assert "nan_rows" in str(acc.report(intervals=True))
    with pytest.raises(se.InconclusiveError):
        acc.require("mean<=100")


def test_a_nan_spoils_only_its_own_group():
    acc = se.Grouped(se.Mean(nan="miss")).update([1, np.nan, 5], by=["a", "a", "b"])
    assert np.isnan(acc.compute()["a"]["mean"])
    assert acc.compute()["b"] == {"mean": 5, "nan_rows": 0}
    assert np.isnan(acc.total().mean())
    assert np.isnan(acc.mean("mean"))
    acc.update([1] * 100, by=["b"] * 100)
    assert acc.report(checks=se.Checks(require_each="mean<=9")).verdict == "inconclusive"
