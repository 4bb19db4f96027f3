"""Calibrators against scikit-learn's, and their saved form."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from scipy.special import expit, logit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.isotonic import IsotonicRegression

import streameval as se

pytestmark = pytest.mark.filterwarnings("ignore:Since FrozenEstimator")

METHODS = ["isotonic", "sigmoid"]
TOLERANCE = {"isotonic": 1e-10, "sigmoid": 2e-6}
each_method = pytest.mark.parametrize("method", METHODS)


class GivenScores(ClassifierMixin, BaseEstimator):
    """A classifier whose features are its scores."""

    def fit(self, scores, true):
        self.classes_ = np.unique(true)
        return self

    def decision_function(self, scores):
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, scores):
        return scores.argmax(axis=1)


def expected(method, true, scores, new, weights=None):
    if method == "isotonic" and scores.ndim == 1:
        return IsotonicRegression(out_of_bounds="clip").fit(scores, true, weights).predict(new)
    model = FrozenEstimator(GivenScores().fit(scores, true))
    every_row = np.arange(len(true))
    fitted = CalibratedClassifierCV(model, method=method, cv=[(every_row, every_row)])
    fitted.fit(scores.reshape(len(true), -1), true, sample_weight=weights)
    probabilities = fitted.predict_proba(new.reshape(len(new), -1))
    return probabilities[:, 1] if scores.ndim == 1 else probabilities


def check(method, found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=0, atol=TOLERANCE[method])


def binary_rows(size=600):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, size)
    return (rng.random(size) < expit(0.6 * logits - 1)).astype(int), logits


def class_rows():
    rng = np.random.default_rng(1)
    logits = rng.normal(0, 2, (400, 3))
    return (logits / 2 + rng.gumbel(size=logits.shape)).argmax(axis=1), logits


@each_method
@pytest.mark.parametrize("scale", ["probability", "logit", "raw"])
@pytest.mark.parametrize("weighted", [False, True])
def test_shards_with_ties_equal_scikit_learn(method, scale, weighted):
    true, logits = binary_rows()
    on_scale = {"probability": expit, "logit": np.array, "raw": lambda x: 50 * x + 20}[scale]
    scores = on_scale(logits.round(1))
    weights = np.random.default_rng(2).choice([0, 0.3, 1, 7], len(true)) if weighted else None
    acc = se.Binary(scores=scale)
    for part in np.array_split(np.arange(len(true)), 3):
        shard = None if weights is None else weights[part]
        acc += se.Binary(scores=scale).update(true[part], y_score=scores[part], sample_weight=shard)
    new = np.append(scores, on_scale(np.linspace(-12, 12, 301)))
    check(method, acc.calibrator(method)(new), expected(method, true, scores, new, weights))


def test_isotonic_pools_scores_that_scikit_learn_takes_as_tied():
    true, logits = binary_rows()
    scores = expit(20 * logits)
    found = se.Binary().update(true, y_score=scores).calibrator("isotonic")
    check("isotonic", found(scores), expected("isotonic", true, scores, scores))


def test_isotonic_where_one_heavy_row_undoes_a_long_rise():
    scores = np.append(np.tile(np.arange(300.0), 2), 300)
    true = np.repeat([1, 0, 0], [300, 300, 1])
    weights = np.concatenate([np.arange(1, 301), np.full(300, 50), [1e4]])
    acc = se.Binary(scores="raw").update(true, y_score=scores, sample_weight=weights)
    wanted = expected("isotonic", true, scores, scores, weights)
    check("isotonic", acc.calibrator("isotonic")(scores), wanted)


@each_method
@pytest.mark.parametrize("shape", ["separated", "constant", "reversed"])
def test_awkward_scores(method, shape):
    true, logits = binary_rows()
    scores = {"separated": logits + 20 * true, "constant": 0 * logits, "reversed": -logits}[shape]
    found = se.Binary(scores="raw").update(true, y_score=scores).calibrator(method)
    check(method, found(scores), expected(method, true, scores, scores))
    assert np.isnan(found(np.nan))


@pytest.mark.parametrize(("factor", "shift"), [(1e-12, 0), (1e200, 0), (1, 1e8)])
def test_the_sigmoid_does_not_depend_on_the_units(factor, shift):
    true, logits = binary_rows()
    scores = factor * logits + shift
    found = se.Binary(scores="raw").update(true, y_score=scores).calibrator("sigmoid")
    check("sigmoid", found(scores), expected("sigmoid", true, logits, logits))


@each_method
def test_infinite_logits(method):
    true, logits = binary_rows()
    finite = logits[20:]
    logits[:20] = np.repeat([-np.inf, np.inf], 10)
    found = se.Binary(scores="logit").update(true, y_score=logits).calibrator(method)
    if method == "isotonic":
        stand_ins = logits.clip(-99, 99)
        check(method, found(logits), expected(method, true, stand_ins, stand_ins))
    else:
        stand_ins = logits.clip(finite.min(), finite.max())
        check(method, found(finite), expected(method, true, stand_ins, finite))
        assert found([-np.inf, np.inf]).tolist() == [0, 1]
    assert (
        se.Calibrator.from_dict(json.loads(json.dumps(found.to_dict(), allow_nan=False))) == found
    )


@each_method
@pytest.mark.parametrize("scale", ["probability", "logit"])
@pytest.mark.parametrize("weight", [None, 0.5])
def test_rows_with_nan_scores_are_left_out(method, scale, weight):
    true, logits = binary_rows()
    scores = expit(logits) if scale == "probability" else logits
    scores[::7] = np.nan
    weights = None if weight is None else np.full(len(true), weight)
    rows = {"y_true": true, "y_score": scores, "sample_weight": weights}
    masked = se.Binary(scores=scale).update(**rows, mask=~np.isnan(scores))
    missed = se.Binary(scores=scale, nan="miss").update(**rows)
    assert missed.calibrator(method) == masked.calibrator(method)


@pytest.mark.parametrize("weights", [None, [0.5] * 4])
def test_nan_scores_that_are_mixed_with_real_ones_are_refused(weights):
    acc = se.Binary(nan="miss")
    acc.update([1, 1, 0, 1], y_score=[np.nan, 0, 0, 0.7], sample_weight=weights)
    with pytest.raises(se.InputError, match="leave the former out with mask="):
        acc.calibrator("isotonic")


@each_method
@pytest.mark.parametrize("scale", ["probability", "logit"])
def test_close_past_max_bins(method, scale):
    true, logits = binary_rows(100_000)
    scores = expit(logits) if scale == "probability" else logits
    exact = se.Binary(scores=scale, max_bins=None).update(true, y_score=scores)
    binned = se.Binary(scores=scale, max_bins=4096).update(true, y_score=scores)
    assert not binned.exact
    gaps = abs(binned.calibrator(method)(scores) - exact.calibrator(method)(scores))
    assert gaps.mean() < {"isotonic": 2e-3, "sigmoid": 1e-5}[method]


@each_method
@pytest.mark.parametrize("scale", ["probability", "logit"])
def test_lower_scores_as_positive(method, scale):
    true, logits = binary_rows()
    scores = expit(-logits) if scale == "probability" else -logits
    acc = se.Binary(scores=scale, lower_is_positive=True, nan="miss").update(true, y_score=scores)
    acc.update([0, 1, 1], y_score=[np.nan] * 3)
    new = np.linspace(0, 1, 99) if scale == "probability" else np.linspace(-9, 9, 99)
    wanted = expected(method, true, -scores, -new)
    check(method, acc.calibrator(method)(new), wanted)
    binned = se.Binary(scores=scale, lower_is_positive=True, max_bins=256)
    binned.update(true, y_score=scores)
    assert not binned.exact
    assert abs(binned.calibrator(method)(new) - wanted).mean() < 0.01


def test_classes_of_no_stated_scale_take_only_probabilities():
    acc = se.Multiclass(curves=True).update([0, 1], y_score=np.eye(2))
    with pytest.raises(se.InputError, match="not a probability"):
        acc.calibrator("isotonic")([[3.0, -1.0]])


def test_a_crowded_bin_is_warned_of():
    true, logits = binary_rows(5000)
    scores = np.append(np.geomspace(1e-9, 0.1, 2500), 0.3 + 1e-9 * logits[2500:])
    acc = se.Binary(max_bins=512).update(true, y_score=scores)
    with pytest.warns(se.ApproximationWarning, match="one probability"):
        acc.calibrator("isotonic")


@each_method
@pytest.mark.parametrize("scale", ["probability", "logit", "raw"])
def test_multiclass(method, scale):
    true, logits = class_rows()
    scores = softmax(logits, axis=1) if scale == "probability" else logits
    fitted_to = logits if scale == "raw" else softmax(logits, axis=1)
    acc = se.Multiclass(3, scores=scale, curves=True).update(true, y_score=scores)
    wanted = expected(method, true, fitted_to, fitted_to)
    check(method, acc.calibrator(method)(scores), wanted)
    check(method, acc.calibrator(method)(scores[0]), wanted[0])
    one = acc.calibrator(method, label=2)(scores if scale == "logit" else scores[:, 2])
    check(method, one, expected(method, true == 2, fitted_to[:, 2], fitted_to[:, 2]))


def test_a_row_that_no_class_claims_is_shared_evenly_but_not_with_an_ignored_class():
    acc = se.Multiclass(3, ignore=0, scores="raw", curves=True)
    acc.update([1, 2], y_score=[[0, 1, 0], [0, 0, 1]])
    found = acc.calibrator("isotonic")([[9, 0, 0], [0, 1, 0]])
    assert found.tolist() == [[0, 0.5, 0.5], [0, 1, 0]]


@each_method
def test_multilabel_and_named_columns(method):
    _, logits = class_rows()
    true = np.random.default_rng(3).random(logits.shape) < expit(logits / 2)
    names = ["cat", "dog", "fox"]
    acc = se.Multilabel(names, scores="logit", curves=True).update(true, y_score=logits)
    wanted = np.transpose([expected(method, true[:, i], *[logits[:, i]] * 2) for i in range(3)])
    check(method, acc.calibrator(method)(logits), wanted)
    check(method, acc.calibrator(method, label="dog")(logits[:, 1]), wanted[:, 1])
    check(method, acc.calibrator(method)(pd.DataFrame(logits, columns=names)[names[::-1]]), wanted)
    with pytest.raises(se.InputError, match="a column for each of 3 labels"):
        acc.calibrator(method)(logits[:, :2])


@pytest.mark.parametrize("dtype", [float, object])
def test_one_row_of_a_frame_is_matched_by_its_index(dtype):
    true, logits = class_rows()
    names = ["cat", "dog", "fox"]
    acc = se.Multiclass(names, scores="logit", curves=True)
    row = pd.Series({"fox": 3.0, "cat": 0.0, "dog": 1.0}, dtype=dtype)
    assert acc.empty_like().update("fox", y_score=row).accuracy() == 1
    calibrate = acc.update(np.array(names)[true], y_score=logits).calibrator("sigmoid")
    np.testing.assert_equal(calibrate(row), calibrate([0.0, 1.0, 3.0]))


def test_groups_and_other_wrappers():
    true, logits = binary_rows()
    scores = expit(logits)
    by = np.arange(len(true)) % 2
    grouped = se.Grouped(se.Binary()).update(true, y_score=scores, by=by)
    alone = [se.Binary().update(true[key::2], y_score=scores[key::2]) for key in (0, 1)]
    assert grouped.calibrator("isotonic") == {k: alone[k].calibrator("isotonic") for k in (0, 1)}
    jackknife = se.Jackknife(se.Binary()).update(true, y_score=scores)
    assert jackknife.calibrator("isotonic") == grouped.total().calibrator("isotonic")
    grouped.update([0], y_score=[0.5], by=[7])
    with pytest.raises(se.InputError, match=r"in the group 7, .* no positive"):
        grouped.calibrator("sigmoid")


def test_what_cannot_be_fitted_is_refused():
    classes = se.Multiclass(3, curves=True).update([0, 1], y_score=np.eye(3)[:2])
    infinite = se.Binary(scores="logit").update([0, 1], y_score=[-np.inf, np.inf])
    for acc, cause in [
        (se.Binary(), "needs rows"),
        (se.Binary().update([0, 0], y_score=[0.1, 0.2]), "no positive"),
        (se.Binary().update([1, 0], y_score=[0.1, 0.2], sample_weight=[1, 0]), "no negative"),
        (se.Binary().update([0, 1], [0, 1]), "needs a score for every row"),
        (se.Binary(curves=False), "curves=True"),
        (classes, "for 2 there are no positive"),
        (infinite, "no slope"),
        (se.Comparison(se.Binary()), "of one model"),
    ]:
        with pytest.raises(se.InputError, match=cause):
            acc.calibrator("sigmoid")
    with pytest.raises(se.InputError, match="method='platt'"):
        se.Binary().calibrator("platt")


@pytest.fixture
def small():
    return se.Binary().update([0, 1, 0, 1], y_score=[0, 0.25, 0.5, 1]).calibrator("isotonic")


def test_containers(small):
    def tensor(values):
        return torch.tensor(values, dtype=torch.bfloat16, requires_grad=True)

    for make in (list, tuple, np.float16, pd.Series, pl.Series, pa.array, tensor):
        assert small(make([0.125, 0.75])).tolist() == [0.25, 0.75]
    for scalar in (0.75, np.float32(0.75), np.array(0.75), tensor(0.75)):
        assert repr(small(scalar)) == "0.75"
    assert small([[0.125], [0.75]]).tolist() == [[0.25], [0.75]]
    assert small([]).shape == (0,)
    for missing in ([None, 1], np.ma.array([0, 1], mask=[True, False])):
        np.testing.assert_equal(small(missing), [np.nan, 1])
    for bad in (2.5, [-1], ["high"], "high"):
        with pytest.raises(se.InputError):
            small(bad)


@each_method
@pytest.mark.parametrize("label", [None, 1])
def test_saving(method, label):
    true, logits = class_rows()
    acc = se.Multiclass(3, scores="logit", curves=True).update(true, y_score=logits)
    fitted = acc.calibrator(method, label=label)
    saved = json.loads(json.dumps(fitted.to_dict(), allow_nan=False))
    for opened in (se.Calibrator.from_dict(saved), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_equal(opened(logits), fitted(logits))


@pytest.mark.parametrize(
    "change",
    [
        {"version": 2},
        {"method": "sigmoid"},
        {"scores": None},
        {"layout": "classes"},
        {"labels": None},
        {"fits": []},
        {"fits": [None]},
        {"fits": [{"x": [], "y": []}]},
        {"fits": [{"x": [0, 1], "y": [0]}]},
        {"fits": [{"x": [1, 0], "y": [0, 1]}]},
        {"fits": [{"x": [0, 1], "y": [0, 2]}]},
        {"fits": [{"x": [0, "1"], "y": [0, 1]}]},
        {"method": "sigmoid", "fits": [{"a": float("nan"), "b": 0}]},
    ],
)
def test_damaged_numbers_are_refused(small, change):
    with pytest.raises(se.FormatError, match="not a calibrator"):
        se.Calibrator.from_dict(small.to_dict() | change)


@each_method
@pytest.mark.parametrize("scale", ["probability", "logit"])
def test_nfl_forecasts_sharded_by_season(dataset, method, scale):
    games = pd.read_csv(dataset("nfl_elo")[0] / "nfl_games.csv")
    games["score"] = games.elo_prob1 if scale == "probability" else logit(games.elo_prob1)
    early = games[games.season < 2000]
    acc = se.Binary(ignore=0.5, scores=scale)
    for _, season in early.groupby("season"):
        acc += se.Binary(ignore=0.5, scores=scale).update(season.result1, y_score=season.score)
    decided = early[early.result1 != 0.5]
    wanted = expected(method, decided.result1.values, decided.score.values, games.score.values)
    check(method, acc.calibrator(method)(games.score), wanted)


def test_both_columns_of_predict_proba_are_refused():
    calibrate = se.Binary().update([0, 1], y_score=[0.2, 0.7]).calibrator("isotonic")
    with pytest.raises(se.InputError, match="only that label's column"):
        calibrate([[0.8, 0.2], [0.3, 0.7], [0.5, 0.5]])
