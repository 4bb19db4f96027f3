"""`lower_is_positive=True`, against scikit-learn and against the negated scores."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics as sk

import streameval as se
from streameval.metrics.table import METRICS
from tests.kinds import close


def rows(scale, count=600):
    rng = np.random.default_rng(0)
    true = rng.integers(0, 2, count)
    logits = rng.normal(0.5 - true, 1.5).round(1)
    return true, expit(logits) if scale == "probability" else logits, rng.integers(1, 4, count)


def lower(**settings):
    return se.Binary(lower_is_positive=True, **settings)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", ["probability", "logit", "raw"])
def test_values_and_thresholds_are_on_the_users_scale(scale, dtype, tmp_path):
    true, scores, weights = rows(scale)
    scores = scores.astype(dtype)
    acc = lower(scores=scale)
    for shard in np.array_split(np.arange(len(true)), 3):
        part = lower(scores=scale)
        part.update(true[shard], y_score=scores[shard], sample_weight=weights[shard])
        part.save(tmp_path / "part.state")
        acc = acc + se.load(tmp_path / "part.state")
    scores = scores.astype(float)
    weighted = {"sample_weight": weights}

    assert acc.f1() == close(sk.f1_score(true, scores <= acc.threshold, **weighted))
    assert acc.roc_auc() == close(sk.roc_auc_score(true, -scores, **weighted))
    assert acc.average_precision() == close(sk.average_precision_score(true, -scores, **weighted))
    for name in ("roc_curve", "precision_recall_curve"):
        x, y, thresholds = getattr(sk, name)(true, -scores, **weighted)
        np.testing.assert_allclose(np.hstack(getattr(acc, name)()), np.hstack([x, y, -thresholds]))

    best = acc.best_threshold("f1")
    f1 = {
        t: 2 * weights @ (true * (scores <= t)) / (weights @ (true + (scores <= t))) for t in scores
    }
    assert best == max(sorted(f1), key=f1.get)
    assert acc.at_threshold(best).f1() == close(f1[best])
    assert acc.at_threshold(-np.inf).recall() == 0

    if scale != "raw":
        positive = 1 - scores if scale == "probability" else expit(-scores)
        usual = se.Binary().update(true, y_score=positive, **weighted)
        for name in ("log_loss", "brier", "ece"):
            assert acc.compute(name)[name] == pytest.approx(usual.compute(name)[name], abs=1e-6)


def test_tiny_p_values_stay_distinct():
    acc = lower(threshold=1e-200).update([1, 1, 0, 0], y_score=[1e-300, 1e-200, 1e-100, 3e-16])
    assert (acc.roc_auc(), acc.accuracy(), acc.best_threshold()) == (1, 1, 1e-200)
    assert acc.log_loss() == close(-(np.log(np.finfo(float).eps) + np.log(3e-16)) / 4)


def test_one_row_at_a_time_and_nan():
    acc = lower(nan="miss")
    for true, score in [(1, 0.1), (1, 0.5), (0, 0.9), (1, np.nan), (0, np.nan), (0, 0.6)]:
        acc.update(true, y_score=score)
    assert acc.confusion_matrix().tolist() == [[2, 1], [1, 2]]
    assert acc.roc_auc() == close(4 / 9)
    assert acc.best_threshold("recall") == 0.5
    with pytest.raises(se.InputError, match="NaN scores"):
        acc.at_threshold(1)


@pytest.mark.filterwarnings("ignore::streameval.ApproximationWarning")
@pytest.mark.parametrize("scale", ["probability", "raw"])
def test_binned_scores(scale):
    true, scores, groups = rows(scale, 3000)
    scores = scores * np.random.default_rng(1).uniform(0.9, 1, len(true))
    whole = se.Grouped(lower(scores=scale, max_bins=64)).update(true, y_score=scores, by=groups)
    halves = [
        se.Grouped(lower(scores=scale, max_bins=64)).update(
            true[h], y_score=scores[h], by=groups[h]
        )
        for h in (slice(1000), slice(1000, None))
    ]
    assert halves[0] + halves[1] == whole
    for key, acc in whole.items():
        y, s = true[groups == key], scores[groups == key]
        low, high = acc.bounds("roc_auc")
        assert low < sk.roc_auc_score(y, -s) < high
        _, tpr, thresholds = acc.roc_curve(drop_intermediate=False)
        np.testing.assert_allclose(tpr, (s[y == 1, None] <= thresholds).mean(axis=0))
        moved = acc.at_threshold(0.4)
        assert moved.recall() == close(sk.recall_score(y, s <= moved.threshold))


def test_comparisons_and_intervals_match_negated_scores():
    true, a, _ = rows("raw")
    b = a + np.random.default_rng(1).normal(size=len(a)).round(1)
    ours = se.Comparison(lower(scores="raw")).update(true, score_a=a, score_b=b)
    usual = se.Comparison(se.Binary(scores="raw")).update(true, score_a=-a, score_b=-b)
    np.testing.assert_allclose(ours.interval("roc_auc"), usual.interval("roc_auc"))


def test_the_setting_must_match_to_merge():
    assert "lower_is_positive" not in se.Binary().spec.task.settings
    with pytest.raises(se.StreamevalError, match="lower_is_positive"):
        se.Binary() + lower()


@pytest.mark.parametrize("scale", ["probability", "logit"])
def test_every_metric_is_that_of_the_mirrored_scores(scale):
    rng = np.random.default_rng(0)
    true = rng.integers(0, 2, 500)
    # Odd multiples of 1/128 are mirrored exactly, and never tie with the threshold.
    high = (2 * (rng.integers(0, 48, 500) + 16 * true) + 1) / 128
    high, low = (high, 1 - high) if scale == "probability" else (high - 0.5, 0.5 - high)
    ours = lower(scores=scale).update(true, y_score=low)
    usual = se.Binary(scores=scale).update(true, y_score=high)
    names = ["recall_at_precision_0.8", "precision_at_top_0.1"]
    names += [name for name, each in METRICS.items() if "binary" in each.tasks and "{" not in name]
    for name in names:
        try:
            expected = usual.compute(name)
        except se.InputError:  # It needs another setting.
            continue
        assert ours.compute(name) == pytest.approx(expected)
    for method in ("isotonic", "sigmoid"):
        np.testing.assert_allclose(
            ours.calibrator(method)(low), usual.calibrator(method)(high), atol=1e-6
        )
