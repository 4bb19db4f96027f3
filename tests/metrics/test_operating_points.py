"""Operating points, against brute force, SciPy and `best_threshold`."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn import metrics as sk

import streameval as se
from streameval.integrations._logged import logger_name
from streameval.metrics import names, sweeps

pytestmark = pytest.mark.filterwarnings("ignore::streameval.ApproximationWarning")

# Each metric's level as a condition, and its worst value.
RATES = {
    "precision": (0.7, 0),
    "recall": (0.6, 0),
    "specificity": (0.8, 0),
    "npv": (0.75, 0),
    "f1": (0.6, 0),
    "f0.5": (0.6, 0),
    "jaccard": (0.4, 0),
    "accuracy": (0.65, 0),
    "balanced_accuracy": (0.6, 0),
    "mcc": (0.25, -1),
    "cohen_kappa": (0.25, -1),
    "positive_likelihood_ratio": (2.5, 0),
    "lift": (1.5, 0),
    "fpr": (0.1, 1),
    "fnr": (0.25, 1),
    "negative_likelihood_ratio": (0.4, np.inf),
    "selection_rate": (0.2, 1),
}
LOWER = ("fpr", "fnr", "negative_likelihood_ratio", "selection_rate")
PAIRS = {f"{a}_at_{b}_{RATES[b][0]}": (a, b) for a, b in product(RATES, RATES)}
TOPS = {f"{a}_at_top_{share}": (a, share) for a in RATES for share in (0.013, 0.25, 0.9)}
SOME = (
    "recall_at_precision_0.7",
    "fnr_at_fpr_0.1",
    "f1_at_recall_0.95",
    "lift_at_top_0.1",
    "ks",
    "eer",
)


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-12, nan_ok=True)


def rows(seed, size=200, digits=2, shape=()):
    rng = np.random.default_rng(seed)
    true = rng.random((size, *shape)) < 0.4
    scores = (1 / (1 + np.exp(-rng.normal(true - 0.5)))).round(digits)
    return true, scores, rng.integers(1, 9, size) / 10


@np.errstate(all="ignore")
def rates_of(predicted, true, weights):
    """Return every rate, for each row of a matrix of predictions, which may be fractions."""
    tp = predicted @ (weights * true)
    fp = predicted @ (weights * ~true)
    fn = (1 - predicted) @ (weights * true)
    tn = (1 - predicted) @ (weights * ~true)
    total = weights.sum()
    recall = tp / (tp + fn)
    fpr = fp / (fp + tn)
    agreement = tp * tn - fp * fn
    return {
        "precision": tp / (tp + fp),
        "recall": recall,
        "specificity": 1 - fpr,
        "npv": tn / (tn + fn),
        "f1": 2 * tp / (2 * tp + fp + fn),
        "f0.5": 1.25 * tp / (1.25 * tp + fp + 0.25 * fn),
        "jaccard": tp / (tp + fp + fn),
        "accuracy": (tp + tn) / total,
        "balanced_accuracy": (recall + 1 - fpr) / 2,
        "mcc": agreement / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)),
        "cohen_kappa": 2 * agreement / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)),
        "positive_likelihood_ratio": recall / fpr,
        "lift": recall / ((tp + fp) / total),
        "fpr": fpr,
        "fnr": 1 - recall,
        "negative_likelihood_ratio": (1 - recall) / (1 - fpr),
        "selection_rate": (tp + fp) / total,
    }


def brute_force(true, scores, weights):
    thresholds = np.append(np.inf, np.unique(scores))
    rates = rates_of(1.0 * (scores >= thresholds[:, None]), true, weights)
    expected = {}
    for name, (goal, condition) in PAIRS.items():
        excess = (rates[condition] - RATES[condition][0]) * (-1 if condition in LOWER else 1)
        values = np.nan_to_num(rates[goal]) if goal == "mcc" else rates[goal]
        usable = values[(excess > -1e-12) & np.isfinite(excess) & np.isfinite(values)]
        expected[name] = (min if goal in LOWER else max)(usable, default=RATES[goal][1])
    above = (scores > scores[:, None]) @ weights
    tied = (scores == scores[:, None]) @ weights
    for name, (goal, share) in TOPS.items():
        parts = ((share * weights.sum() - above) / tied).round(13).clip(0, 1)
        expected[name] = rates_of(parts, true, weights)[goal]
    fpr, tpr, _ = sk.roc_curve(true, scores, sample_weight=weights)
    expected["ks"] = abs(tpr - fpr).max()
    expected["eer"] = np.interp(1, fpr + tpr, fpr)
    return expected


def sharded(template, true, scores, weights=None):
    total = template.empty_like()
    for part in np.array_split(np.random.default_rng(0).permutation(len(true)), 3):
        shard = template.empty_like()
        of_part = None if weights is None else weights[part]
        total = total + shard.update(true[part], y_score=scores[part], sample_weight=of_part)
    return total


@pytest.mark.parametrize(("seed", "digits", "weighted"), [(0, 1, 0), (1, 2, 1), (2, 9, 0)])
def test_every_pair_and_top_share_by_brute_force(seed, digits, weighted):
    true, scores, weights = rows(seed, digits=digits)
    expected = brute_force(true, scores, weights if weighted else np.ones(len(true)))
    acc = sharded(se.Binary(), true, scores, weights if weighted else None)
    assert acc.compute(*expected) == close(expected)
    for name in SOME[:2] + SOME[-2:]:
        assert acc.bounds(name) == close((expected[name], expected[name]))


@pytest.mark.parametrize(("seed", "max_bins"), [(0, 2), (1, 4), (2, 8), (3, 16), (4, 32)])
def test_bounds_hold_the_exact_value(seed, max_bins):
    true, scores, weights = rows(seed, digits=2 + seed % 2)
    if seed == 2:
        true = ~true
    if seed == 3:  # Within a bin, all the positives are on top.
        scores = scores.round(1) * 0.9 + 0.01 * true + scores * 1e-4
    expected = brute_force(true, scores, weights)
    acc = sharded(se.Binary(max_bins=max_bins), true, scores, weights)
    assert not acc.exact
    estimates = acc.compute(*expected)
    inexact = 0
    for name, exact in expected.items():
        low, high = acc.bounds(name)
        assert low - 1e-9 <= exact <= high + 1e-9, name
        assert low <= estimates[name] <= high, name
        inexact += estimates[name] != close(exact)
    assert inexact > 20


@pytest.mark.parametrize(
    "options", [{}, {"nan": "miss"}, {"nan": "miss", "lower_is_positive": True}]
)
def test_they_agree_with_best_threshold(options):
    true, scores, weights = rows(5)
    if "lower_is_positive" in options:
        scores = 1 - scores
    if "nan" in options:
        scores[:12] = np.nan
    acc = sharded(se.Binary(**options), true, scores, weights)
    conditions = ["precision>=0.7", "recall>=0.99", "fpr<=0.01", "selection_rate<=0.2", "mcc>=0.2"]
    for goal, condition in product(RATES.keys() - {"lift", "selection_rate"}, conditions):
        threshold = acc.best_threshold(goal, condition)
        expected = RATES[goal][1]
        if not np.isnan(threshold):
            expected = acc.at_threshold(threshold).compute(goal)[goal]
        name = f"{goal}_at_" + condition.replace(">=", "_").replace("<=", "_")
        assert acc.compute(name)[name] == close(expected), name


def test_nan_scores_never_help():
    true = [0, 0, 1, 1]
    lost = se.Binary(nan="miss").update(true, y_score=[np.nan] * 4)
    assert lost.compute("ks", "eer", "f1_at_recall_0.5") == {
        "ks": 0,
        "eer": 1,
        "f1_at_recall_0.5": 0,
    }
    # A group with no NaN keeps all its thresholds, even with scores at the ends of the scale.
    groups = se.Grouped(se.Binary(nan="miss"))
    groups.update(true * 2, y_score=[np.nan] * 4 + [1, 1, 0, 0], by=list("aaaabbbb"))
    assert groups.compute("ks", "precision_at_recall_1") == {
        "a": {"ks": 0, "precision_at_recall_1": 0},
        "b": {"ks": 1, "precision_at_recall_1": 0.5},
    }


@pytest.mark.parametrize(("weight", "copies"), [(None, 1), (0.1, 1), (0.7, 3), (0.1, 20_000)])
def test_a_condition_that_is_met_exactly_is_met(weight, copies):
    true = np.repeat([0] + [1] * 9 + [0] * 9 + [1], copies)
    scores = np.repeat([0.9] + [0.8] * 9 + [0.2] * 9 + [0.1], copies)
    acc = sharded(se.Binary(), true, scores, weight and np.full(len(true), weight))
    conditions = ["precision_0.9", "fpr_0.1", "specificity_0.9", "mcc_0.8", "selection_rate_0.5"]
    values = acc.compute(*(f"recall_at_{condition}" for condition in conditions))
    assert list(values.values()) == close([0.9] * 5)
    assert acc.best_threshold("recall", "precision>=0.9") == 0.8
    assert acc.compute("recall_at_precision_0.90000001") == {"recall_at_precision_0.90000001": 0}


def test_unmet_and_undefined_conditions_pass_no_gate():
    backwards = se.Binary().update([1, 0], y_score=[0.1, 0.9])
    unmet = ["recall_at_precision_0.9", "fpr_at_precision_0.9", "mcc_at_precision_0.9"]
    assert list(backwards.compute(*unmet).values()) == [0, 1, -1]
    with pytest.raises(se.GateError) as failure:
        backwards.require("fpr_at_precision_0.9<=0.5")
    assert not isinstance(failure.value, se.InconclusiveError)

    of_both = ["recall_at_fpr_0.1", "specificity_at_recall_0.5", "ks", "eer"]
    for label, undefined in (0, [*SOME[:4], *of_both]), (1, of_both):
        acc = se.Binary().update([label] * 2, y_score=[0.1, 0.9])
        assert np.isnan(list(acc.compute(*undefined).values())).all()
        with pytest.raises(se.InconclusiveError):
            acc.require("eer<=0.5")
    assert np.isnan(list(se.Binary().compute(*SOME).values())).all()


def test_a_gate_between_the_bounds_is_inconclusive():
    true, scores, _ = rows(0)
    acc = se.Binary(max_bins=4).update(true, y_score=scores)
    low, high = acc.bounds("fnr_at_fpr_1e-1")
    acc.require(f"fnr_at_fpr_1e-1<={high}")
    with pytest.raises(se.InconclusiveError):
        acc.require(f"fnr_at_fpr_1e-1<={(low + high) / 2}")


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
def test_labels_and_averages(task):
    cells, scores, _ = rows(6, shape=(3,))
    if task == "multiclass":
        true = cells.argmax(axis=1)
        cells = true[:, None] == np.arange(3)
        acc = se.Multiclass(scores="raw", curves=True).update(true, y_score=scores)
    else:
        acc = se.Multilabel(curves=True).update(cells, y_score=scores)
    alone = [se.Binary().update(cells[:, at], y_score=scores[:, at]) for at in range(3)]
    pooled = se.Binary().update(cells.ravel(), y_score=scores.ravel())
    for name in SOME:
        each = [one.compute(name)[name] for one in alone]
        assert list(acc.compute(f"{name}[*]").values()) == close(each)
        averages = acc.compute(f"{name}_macro", f"{name}_weighted", f"{name}_micro")
        weighted = np.average(each, weights=cells.sum(axis=0))
        assert list(averages.values()) == close(
            [np.mean(each), weighted, pooled.compute(name)[name]]
        )
        assert acc.bounds(name, None)[0] == close(each)
        assert acc.bounds(f"{name}[1]") == close((each[1], each[1]))
    with pytest.raises(se.InputError, match="needs an average or a label"):
        acc.compute("recall_at_fpr_0.1")


def test_each_group_has_its_own_value(monkeypatch):
    monkeypatch.setattr(sweeps, "_BLOCK_ENTRIES", 16)
    true, scores, weights = rows(7)
    by = np.random.default_rng(7).integers(0, 30, len(true))
    weights = weights * 10.0 ** (by - 15)
    groups = se.Grouped(se.Binary()).update(true, y_score=scores, sample_weight=weights, by=by)
    for key, values in groups.compute(*SOME).items():
        own = by == key
        alone = se.Binary().update(true[own], y_score=scores[own], sample_weight=weights[own])
        assert values == close(alone.compute(*SOME))


def test_windows_comparisons_and_the_jackknife():
    true, scores, _ = rows(8)
    other = (scores + true * 0.1) / 1.1
    a = se.Binary().update(true, y_score=scores).compute(*SOME)
    b = se.Binary().update(true, y_score=other).compute(*SOME)
    both = se.Comparison(se.Binary()).update(true, score_a=scores, score_b=other)
    assert both.compute("gain.eer", "b.ks") == close(
        {"gain.eer": a["eer"] - b["eer"], "b.ks": b["ks"]}
    )
    windows = se.Windowed(se.Binary(), 50).update(true, y_score=scores, time=np.arange(200))
    assert windows.compute(*SOME) == close(a)
    jackknife = se.Jackknife(se.Binary()).update(true, y_score=scores)
    for name in SOME:
        estimate, low, high = jackknife.interval(name)
        assert low < estimate == close(a[name])
        assert estimate < high


def test_names():
    acc = se.Binary().update([0, 0, 1, 1], y_score=[0.1, 0.4, 0.35, 0.8])
    small = ["tpr_at_fpr_0.0001", "sensitivity_at_fpr_1e-4", "recall_at_tnr_0.9999999"]
    assert acc.compute(*small) == dict.fromkeys(small, 0.5)
    assert [names.look_up(name)[0].name for name in small] == small
    assert acc.require("ppv_at_recall_1e0>=6e-1") == close({"ppv_at_recall_1e0": 2 / 3})
    assert logger_name("f0.5_at_fpr_1e-4[cat]") == "f0_5_at_fpr_1e_4_cat"
    assert not {"ks", "eer"} & acc.compute().keys()
    assert names.look_up("precision_at_5")[0].metric.needs == "top_k"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("recall_at_precison_0.95", "did you mean recall_at_precision_0.95?"),
        ("recal_at_fpr_1e-4_macro", "did you mean recall_at_fpr_1e-4_macro?"),
        ("recall_at_fixed_precision", "did you mean recall_at_precision_0.9?"),
        ("TPR@FPR=0.001", "did you mean tpr_at_fpr_0.001?"),
        ("lift_at_top_5%", "did you mean lift_at_top_0.05?"),
        ("recall_at_precision_90", "write 90% as 0.9"),
        ("precision_at_top_100", "needs a share of the rows"),
        ("precision_at_top_0", "needs a share of the rows"),
        ("roc_auc_at_fpr_0.1", "there is no metric named"),
    ],
)
def test_a_wrong_name_gets_a_remedy(name, message):
    with pytest.raises(se.InputError) as error:
        se.Binary().compute(name)
    assert message in str(error.value)


def test_the_command(run):
    files = {"rows.csv": "label,score\n0,0.1\n0,0.4\n1,0.35\n1,0.8\n"}
    ran = run(
        "score rows.csv --score score --format json --metric recall_at_fpr_1e-4 --metric eer",
        "--require ks>=0.5",
        files=files,
    )
    assert ran.json["metrics"]["recall_at_fpr_1e-4"] == ran.json["metrics"]["eer"] == 0.5


def test_nfl_elo(dataset):
    games = pd.read_csv(dataset("nfl_elo")[0] / "nfl_games.csv").query("result1 != 0.5")
    true = games.result1.values == 1
    scores = games.elo_prob1.values
    precision, recall, _ = sk.precision_recall_curve(true, scores)
    fpr, tpr, _ = sk.roc_curve(true, scores, drop_intermediate=False)
    expected = {
        "recall_at_precision_0.9": recall[precision >= 0.9].max(),
        "precision_at_recall_0.8": precision[recall >= 0.8].max(),
        "recall_at_fpr_0.01": tpr[fpr <= 0.01].max(),
        "recall_at_top_0.1": np.interp(0.1, tpr * true.mean() + fpr * (~true).mean(), tpr),
        "ks": stats.ks_2samp(scores[true], scores[~true], method="asymp").statistic,
        "eer": optimize.brentq(lambda x: 1 - x - np.interp(x, fpr, tpr), 0, 1, xtol=1e-14),
    }
    assert sharded(se.Binary(), true, scores).compute(*expected) == close(expected)
    binned = sharded(se.Binary(max_bins=1024), true, scores)
    for name, exact in expected.items():
        low, high = binned.bounds(name)
        assert low - 1e-12 <= exact <= high + 1e-12 < low + 0.02


@pytest.mark.parametrize("condition", ["top", "fpr", "fnr", "selection_rate"])
def test_a_limit_of_1_is_not_taken_for_100_percent(condition):
    acc = se.Binary().update([0, 1, 1, 0], y_score=[0.9, 0.8, 0.3, 0.1])
    name = f"recall_at_{condition}_1"
    with pytest.raises(se.InputError, match=f"for 1% write recall_at_{condition}_0.01"):
        acc.compute(name)
    assert acc.compute(f"{name}.0") == {f"{name}.0": 1}


def test_the_selection_rate_as_the_goal_of_a_threshold():
    true, scores, weights = rows(5)
    acc = se.Binary().update(true, y_score=scores, sample_weight=weights)
    for condition in ("recall>=0.8", "fnr<=0.2"):
        with pytest.raises(se.InputError, match="make fpr the goal"):
            acc.best_threshold("selection_rate", condition)
    fewest = acc.at_threshold(acc.best_threshold("fpr", "recall>=0.8"))
    name = "selection_rate_at_recall_0.8"
    assert fewest.selection_rate() == close(acc.compute(name)[name])
    few = se.Binary().update([1, 1, 0, 0], y_score=[0.9, 0.8, 0.3, 0.1])
    assert few.best_threshold("selection_rate", "precision>=0.6") == 0.3


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_two_infinite_ratios_have_no_difference():
    scores = [0.9, 0.8, 0.3, 0.1]
    acc = se.Comparison(se.Binary()).update([1, 1, 0, 0], score_a=scores, score_b=scores)
    name = "positive_likelihood_ratio_at_top_0.25"
    assert acc.a.compute(name)[name] == np.inf
    assert np.isnan([acc.compute(name)[name], *acc.bounds(name), acc.difference(name)[0]]).all()


def test_a_threshold_in_points_is_told_of_raw_scores():
    with pytest.raises(se.InputError, match='scores="raw"'):
        se.Binary(threshold=600, lower_is_positive=True)
    acc = se.Binary(threshold=600, lower_is_positive=True, scores="raw")
    assert acc.update([1, 0], y_score=[600, 601]).accuracy() == 1
