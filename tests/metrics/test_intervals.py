import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar

import streameval as se
from streameval.metrics import distributions, intervals, sampler
from tests.kinds import KINDS, binary_scores, close, part


@pytest.mark.parametrize(
    ("hits", "rows"),
    [(0, 5), (100, 100), (83, 100), (3, 10**7), (700_000, 10**6), (9 * 10**9, 10**10)],
)
def test_accuracy_has_the_exact_binomial_interval(hits, rows):
    acc = se.Binary.from_confusion_matrix([[hits, rows - hits], [0, 0]])
    expected = stats.binomtest(hits, rows).proportion_ci(0.9)
    assert acc.interval("accuracy", 0.9)[1:] == pytest.approx(tuple(expected), rel=1e-5)


@pytest.mark.parametrize(("fixed", "broken"), [(0, 0), (1, 0), (9, 1), (4, 4), (2000, 2200)])
def test_mcnemar_agrees_with_statsmodels(fixed, broken):
    a = [0] * fixed + [1] * broken
    both = se.Comparison(se.Binary()).update([1] * len(a), a, [1 - each for each in a])
    assert both.mcnemar() == close((fixed, broken, mcnemar([[0, fixed], [broken, 0]]).pvalue))


def test_delong_agrees_with_its_definition_over_all_pairs():
    true, scores = binary_scores(np.random.default_rng(0), 200).values()
    wins = (np.sign(scores[true == 1, None] - scores[true == 0]) + 1) / 2
    margin = stats.norm.ppf(0.975) * np.sqrt(
        sum(stats.sem(wins.mean(axis)) ** 2 for axis in (0, 1))
    )
    exact = se.Binary().update(true, y_score=scores).interval("roc_auc", method="delong")
    assert exact == close(tuple(wins.mean() + np.array([0, -margin, margin])))
    for method in (None, "delong"):
        exact, binned = (
            se.Binary(max_bins=bins).update(true, y_score=scores).interval("roc_auc", method=method)
            for bins in (None, 8)
        )
        assert binned.low < exact.low < exact.high < binned.high


@pytest.mark.parametrize(
    "name",
    [
        "binary",
        "multiclass",
        "multiclass_text",
        "multilabel_sets",
        "comparison",
        "comparison_binary",
    ],
)
def test_intervals_hold_the_estimate_repeat_and_narrow(name):
    kind = KINDS[name]
    batch = kind.sample(150)
    acc, backwards = (
        kind.make().update(**batch),
        kind.make().update(**part(batch, slice(None, None, -1))),
    )
    few, many = acc.report(intervals=True), sum([acc] * 100).report(intervals=True)
    assert few.intervals == backwards.report(intervals=True).intervals
    assert len(few.intervals) >= 3
    for metric in few.metrics.keys() & few.intervals.keys():
        (low, high), (near, far) = few.intervals[metric], many.intervals[metric]
        assert low < near <= few.metrics[metric] <= far < high, metric
        assert 7 < (high - low) / (far - near) < 16, metric
    assert ", " in str(few).split("[")[1]


def test_beta_quantiles_agree_with_scipy():
    shapes = [0.01, 0.5, 1, 2.5, 30, 1e3, 1e5, 1e8]
    a, b = np.reshape(np.meshgrid(shapes, shapes), (2, -1))
    for chance in (0.0025, 0.025, 0.25, 0.5):
        expected = stats.beta.ppf(chance, a, b)
        assert distributions.beta_quantiles(chance, a, b) == pytest.approx(expected, rel=1e-5)


def test_the_shares_of_a_label_have_beta_intervals():
    acc = se.Multiclass.from_confusion_matrix([[30, 4, 1], [2, 50, 0], [7, 0, 0]])
    recall = [stats.beta.ppf(0.025, 30, 5.5), stats.beta.ppf(0.975, 30.5, 5)]
    jaccard = np.array([stats.beta.ppf(0.025, 30, 15), stats.beta.ppf(0.975, 30.5, 14)])
    assert acc.interval("recall[0]")[1:] == close(recall)
    assert acc.interval("f1[0]")[1:] == close(list(2 * jaccard / (1 + jaccard)))
    assert acc.interval("recall[2]") == close((0, 0, stats.beta.ppf(0.975, 0.5, 7)))


def many_labels(rng, labels, rows, right=0.8):
    true = rng.integers(0, labels, rows)
    wrong = (true + rng.integers(1, labels, rows)) % labels
    return true, np.where(rng.random(rows) < right, true, wrong)


@pytest.mark.parametrize("labels", [5, 200])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_report_has_the_intervals_that_are_asked_for_alone(labels, is_weighted):
    rng = np.random.default_rng(0)
    weights = rng.lognormal(size=40_000) if is_weighted else None
    acc = se.Multiclass().update(*many_labels(rng, labels, 40_000), sample_weight=weights)
    more = ["dice[3]", "f2[3]", "unanswered", "cohen_kappa_linear"]
    ends = acc.report(intervals=True, metrics=more).intervals
    for name in [*list(ends)[:30], *more, f"f1[{labels - 1}]"]:
        assert ends[name] == close(acc.interval(name)[1:]), name


@pytest.mark.parametrize(
    "name", ["accuracy", "f1_macro", "precision_weighted", "mcc", "cohen_kappa_quadratic"]
)
def test_replicates_give_the_width_that_draws_do(name, monkeypatch):
    rng = np.random.default_rng(0)
    true, predicted = many_labels(rng, 40, 40_000)
    acc = se.Multiclass().update(true, predicted, sample_weight=rng.lognormal(size=len(true)))
    monkeypatch.setattr(sampler, "FEWEST_DRAWS", 2000)
    drawn = acc.interval(name)
    monkeypatch.setattr(intervals, "_MOST_CELLS_DRAWN", 0)
    ends = np.mean([acc.interval(name, seed=seed) for seed in range(10)], axis=0)
    assert ends == pytest.approx(drawn, abs=0.1 * (drawn.high - drawn.low))


def test_intervals_of_a_large_matrix_hold_the_truth():
    rng = np.random.default_rng(0)
    held = 0
    for _ in range(100):
        acc = se.Multiclass(1500).update(*many_labels(rng, 1500, 60_000))
        _, low, high = acc.interval("f1_macro")
        held += low <= 0.8 <= high
    assert held >= 88


def test_a_perfect_sample_still_has_doubt():
    rows = np.arange(100) % 2
    assert 0.9 < se.Binary().update(rows, rows).interval("f1").low < 0.99
    assert se.Comparison(se.Binary()).update(rows, rows, rows).difference("f1").low < -0.01


@pytest.mark.parametrize("name", ["comparison", "comparison_binary"])
def test_each_model_is_an_ordinary_accumulator(name):
    both, (true, a, b) = KINDS[name].filled(), KINDS[name].sample(60).values()
    assert (both.a, both.b) == tuple(both.a.empty_like().update(true, each) for each in (a, b))
    assert both.difference("f1_macro").estimate == close(both.b.f1("macro") - both.a.f1("macro"))
    table = both.report().labels
    assert table["fixed"] == [np.sum((true == n) & (a != n) & (b == n)) for n in table["label"]]


def test_one_stray_label_is_no_proof_of_a_regression():
    true = ["x", "y"] * 5000
    assert (
        se.Comparison(se.Multiclass())
        .update(true, true, [*true[:-1], "z"])
        .difference("f1_macro")
        .high
        > 0
    )


def test_classes_that_were_each_seen_once_say_little_of_a_macro_average():
    assert se.Multiclass().update(range(50), range(50)).interval("f1_macro").low < 0.1


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: se.Binary.from_confusion_matrix([[1, 0.5], [1, 1]]).interval("f1"), "weighted"),
        (lambda: KINDS["binary_scores"].filled().interval("log_loss"), "se.Jackknife"),
        (lambda: KINDS["comparison_sets"].filled().total().difference("f1_macro"), "se.Jackknife"),
        (lambda: se.Binary().interval("f1", method="delong"), "applies to ROC AUC"),
        (lambda: se.Jackknife(se.Grouped(se.Binary())), "goes inside"),
        (
            lambda: se.Windowed(se.Binary()).update([1], [1], time=0).decayed("1h").interval("f1"),
            "decayed",
        ),
        (lambda: KINDS["multilabel"].filled().interval("f1_macro"), "use the micro"),
        (lambda: KINDS["multilabel"].filled().interval("hamming_loss"), "per-row counts"),
        (lambda: se.Binary().interval("f1", level=95), "level=95"),
        (lambda: se.Comparison(se.Jackknife(se.Binary())), "go around it"),
    ],
)
def test_a_dishonest_interval_is_refused(ask, message):
    with pytest.raises(se.InputError, match=message):
        ask()
