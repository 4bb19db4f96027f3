"""Curves, calibration and top-k, against scikit-learn and against their definitions."""

import re
import tracemalloc
import warnings
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

import streameval as se
from tests.kinds import binary_scores, class_scores, close, from_shuffled_shards, label_scores
from tests.memory import memory_held

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

AREAS = {"roc_auc": sk.roc_auc_score, "average_precision": sk.average_precision_score}
cases = st.tuples(st.integers(0, 9999), st.booleans())


def draw(case, rows, n=40):
    rng = np.random.default_rng(case[0])
    weights = rng.choice([0, 0.25, 1, 3], n) if case[1] else None
    return tuple(rows(rng, n).values()), {"sample_weight": weights}


def filled(template, pair, weights):
    given = {name: value for name, value in weights.items() if value is not None}
    return from_shuffled_shards(template, y_true=pair[0], y_score=pair[1], **given)


def contains(bounds, value):
    return bounds[0] - 1e-12 <= value <= bounds[1] + 1e-12


@given(cases, st.booleans())
def test_binary(case, drop):
    pair, weights = draw(case, binary_scores)
    acc = filled(se.Binary(), pair, weights)
    for name, reference in (
        AREAS | {"log_loss": sk.log_loss, "brier": sk.brier_score_loss}
    ).items():
        assert getattr(acc, name)() == acc.compute()[name] == close(reference(*pair, **weights))
    assert acc.roc_auc(max_fpr=0.3) == close(sk.roc_auc_score(*pair, max_fpr=0.3, **weights))
    assert (acc.exact, acc.bounds("roc_auc")) == (True, (acc.roc_auc(),) * 2)
    for curve in ("roc_curve", "precision_recall_curve"):
        expected = getattr(sk, curve)(*pair, drop_intermediate=drop, **weights)
        for ours, theirs in zip(getattr(acc, curve)(drop_intermediate=drop), expected, strict=True):
            assert ours == close(theirs)


@given(cases, st.sampled_from(["probability", "logit"]))
def test_multiclass(case, scale):
    (true, scores), weights = draw(case, class_scores, 80)
    template = se.Multiclass(scores=scale, curves=True, calibration=True, top_k=(1, 2))
    acc = filled(template, (true, scores), weights)
    pair = true, softmax(scores, axis=1) if scale == "logit" else scores
    for average in ("macro", "weighted", "micro", None):
        options = {"average": average, **weights}
        assert acc.roc_auc(average) == close(sk.roc_auc_score(*pair, multi_class="ovr", **options))
        assert acc.average_precision(average) == close(sk.average_precision_score(*pair, **options))
    assert acc.log_loss() == close(sk.log_loss(*pair, **weights))
    assert acc.brier() == close(sk.brier_score_loss(*pair, **weights))
    assert acc.top_k_accuracy(2) == close(sk.top_k_accuracy_score(*pair, k=2, **weights))
    assert acc.top_k_accuracy(1) == close(acc.accuracy())
    top = se.Binary().update(scores.argmax(1) == true, y_score=pair[1].max(1), **weights)
    assert acc.ece() == close(top.ece())


@given(cases)
def test_multilabel(case):
    (true, scores), weights = draw(case, label_scores)
    template = se.Multilabel(curves=True, calibration=True, top_k=(2, 9))
    acc = filled(template, (true, scores), weights)
    for name, reference in AREAS.items():
        for average in ("macro", "weighted", "micro", None):
            assert getattr(acc, name)(average) == close(
                reference(true, scores, average=average, **weights)
            )
    losses = [sk.log_loss(true[:, i], scores[:, i], **weights) for i in range(4)]
    assert (acc.log_loss(), acc.compute("log_loss[2]")["log_loss[2]"]) == close(
        (np.mean(losses), losses[2])
    )
    hits = np.take_along_axis(true, np.argsort(-scores, kind="stable")[:, :2], 1).sum(1)
    mean = partial(np.average, weights=weights["sample_weight"])
    assert acc.precision_at_k(2) == close(mean(hits / 2))
    assert acc.recall_at_k(2) == close(mean(hits / np.maximum(true.sum(1), 1)))
    assert acc.recall_at_k(9, zero_division=1) == close(1)


def test_ignored_cells_have_no_scores():
    true, scores = [[1, -1], [0, 1], [-1, 0]], [[0.2, np.nan], [0.4, 0.9], [7, 0.1]]
    acc = se.Multilabel(ignore=-1, curves=True, calibration=True, top_k=1).update(
        true, y_score=scores
    )
    assert (acc.roc_auc(None).tolist(), acc.precision_at_k(1)) == ([0, 1], close(2 / 3))
    assert acc.brier() == close((0.64 + 0.16 + 0.01 + 0.01) / 4)


def test_calibration_bins_are_closed_on_the_right():
    scores = np.arange(101) / 100
    true = np.random.default_rng(0).random(101) < scores
    acc = se.Binary().update(true, y_score=scores)
    assert np.array(acc.calibration_curve(4)) == close(
        np.array(calibration_curve(true, scores, n_bins=4))
    )
    bins = np.maximum(np.arange(101) - 1, 0) // 10
    assert acc.ece(10) == close(np.abs(np.bincount(bins, true - scores)).sum() / 101)


def test_log_loss_is_stable_from_logits():
    acc = se.Binary(scores="logit").update([0, 1], y_score=[30.0, np.inf])
    assert acc.log_loss() == pytest.approx(15, rel=1e-12)
    assert se.Binary().update([1], y_score=np.float32([0])).log_loss() == close(-np.log(2.0**-52))


extremes = st.sampled_from([0.0, -0.0, 0.5, 1.0, 5e-324])
rows = st.tuples(st.booleans(), st.floats(0, 1) | extremes, st.sampled_from([0, 0.125, 1, 40]))


@settings(max_examples=150)
@given(st.lists(rows, max_size=30), st.integers(2, 6), st.booleans(), st.booleans(), st.randoms())
def test_tiny_sketches_contain_the_answer_in_any_order(rows, max_bins, weighted, raw, random):
    rows += [(True, 0.3, 1), (False, 0.6, 1)]
    template = se.Binary(
        scores="raw" if raw else "probability", calibration=False, max_bins=max_bins
    )

    def batch(rows):
        true, scores, weights = map(np.array, zip(*rows, strict=True))
        return true, scores - 0.5 * raw, weights if weighted else None

    true, scores, weights = batch(rows)
    acc, stream = (
        template.copy().update(true, y_score=scores, sample_weight=weights),
        template.copy(),
    )
    for row in random.sample(rows, len(rows)):
        one = batch([row])
        stream = se.from_bytes(
            stream.update(one[0], y_score=one[1], sample_weight=one[2]).to_bytes()
        )
    assert stream == acc
    for name, reference in AREAS.items():
        assert contains(acc.bounds(name), reference(true, scores, sample_weight=weights))
        assert contains(acc.bounds(name), getattr(acc, name)())
    partial_area = sk.roc_auc_score(true, scores, sample_weight=weights, max_fpr=0.4)
    assert contains(acc.bounds("roc_auc", max_fpr=0.4), partial_area)


@given(cases, st.sampled_from(["macro", "weighted", "micro"]))
def test_bounds_of_averages(case, average):
    pair, weights = draw(case, label_scores, 60)
    acc = filled(se.Multilabel(curves=True, max_bins=4), pair, weights)
    assert not acc.exact
    for name, reference in AREAS.items():
        assert acc.bounds(name, average) == acc.bounds(f"{name}_{average}")
        assert contains(acc.bounds(name, average), reference(*pair, average=average, **weights))


SHAPES = {
    "balanced": (0.5, expit),
    "rare": (0.001, expit),
    "overconfident": (0.5, lambda z: expit(10 * z)),
    "confined": (0.5, lambda z: 0.48 + 0.04 * expit(z)),
    "logits": (0.5, lambda z: z),
    "clipped": (0.5, lambda z: np.clip(expit(z), 0.4, 0.7)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_ten_million_scores_have_tight_bounds_in_little_memory(shape):
    (share, squash), rng = SHAPES[shape], np.random.default_rng(0)

    def filled(batches):
        acc = se.Binary(scores="logit" if shape == "logits" else "probability")
        acc.update([0], y_score=[0.5])
        for _ in range(batches):
            true = rng.random(10**6) < share
            noise = rng.standard_normal(10**6, np.float32)
            acc.update(true, y_score=squash(noise + true - np.float32(0.5)))
        return acc

    filled(2)  # Loads the kernels, whose code is no part of the state.
    with memory_held() as held:
        acc = filled(10)
        assert held() < 9e6
    low, high = acc.bounds("roc_auc")
    assert 0 < high - low <= 1e-4


def test_a_tight_cluster_defeats_the_sketch_and_it_says_so_once():
    rng = np.random.default_rng(0)
    true = rng.random(200_000) < 0.5
    scores = np.where(
        rng.random(200_000) < 0.5, rng.random(200_000), 0.3 + 1e-9 * (rng.random(200_000) + true)
    )
    acc = se.Binary().update(true, y_score=scores)
    with warnings.catch_warnings(record=True, action="always") as caught:
        acc.roc_auc(), acc.compute()
    assert [("max_bins" in str(each.message), each.filename) for each in caught] == [
        (True, __file__)
    ]
    assert "roc_auc lies between" in str(acc.report())
    for name, reference in AREAS.items():
        assert contains(acc.bounds(name), reference(true, scores))
    unlimited = se.Binary(max_bins=None).update(true, y_score=scores)
    assert (unlimited.exact, unlimited.roc_auc()) == (True, close(sk.roc_auc_score(true, scores)))


@pytest.mark.parametrize("max_bins", [4, None])
@given(case=cases, threshold=st.floats(0, 1))
def test_at_threshold_gives_the_counts_at_the_threshold_it_names(max_bins, case, threshold):
    for kind, rows in (
        (se.Binary, binary_scores),
        (partial(se.Multilabel, 4, curves=True), label_scores),
    ):
        pair, weights = draw(case, rows)
        with warnings.catch_warnings(record=True, action="always") as caught:
            moved = filled(kind(max_bins=max_bins), pair, weights).at_threshold(threshold)
        assert bool(caught) == (moved.threshold != threshold) <= bool(max_bins)
        direct = filled(kind(threshold=moved.threshold), pair, weights)
        assert se.from_bytes(moved.to_bytes()).confusion_matrix() == close(
            direct.confusion_matrix()
        )


@given(cases, st.sampled_from(["f1", "mcc", "accuracy", "f1_macro"]))
def test_best_threshold_beats_every_other(case, metric):
    pair, weights = draw(case, binary_scores, 20)
    acc = filled(se.Binary(), pair, weights)
    tried = [acc.at_threshold(each).compute() for each in [*set(pair[1]), np.inf]]
    assert acc.at_threshold(acc.best_threshold(metric)).compute()[metric] == close(
        max(r[metric] for r in tried)
    )
    allowed = [each["recall"] for each in tried if each["precision"] >= 0.9]
    chosen = acc.best_threshold("recall", require="precision>=0.9")
    assert acc.at_threshold(chosen).recall() == close(max(allowed)) if allowed else np.isnan(chosen)


def test_a_threshold_inside_a_crowded_bin_is_refused():
    scores = np.append(np.linspace(0, 1, 200), 0.6 + np.arange(2000) * 1e-9)
    true = scores > 0.600001
    acc = se.Binary(max_bins=64).update(true, y_score=scores)
    with pytest.raises(se.InputError, match="max_bins=None"):
        acc.best_threshold("f1")
    with pytest.raises(se.InputError, match="max_bins=None") as caught:
        acc.at_threshold(0.600001)
    for edge in map(float, re.findall(r"(?:known|and) at ([\d.]+)", str(caught.value))):
        assert acc.at_threshold(edge).accuracy() == close(np.mean(true == (scores >= edge)))
    exact = se.Binary(max_bins=None).update(true, y_score=scores)
    assert exact.at_threshold(exact.best_threshold("f1")).f1() == 1


@pytest.mark.parametrize("scale", ["probability", "logit"])
def test_ordinary_scores_have_no_crowded_bin(scale):
    rng = np.random.default_rng(0)
    true = rng.random((30_000, 4)) < [0.5, 0.1, 0.01, 0.001]
    scores = rng.normal(size=true.shape) * [1, 2, 4, 8] + 3 * true - 1
    scores = scores if scale == "logit" else 1 / (1 + np.exp(-scores))
    acc = se.Multilabel(scores=scale, curves=True).update(true, y_score=scores)
    with pytest.warns(se.ApproximationWarning, match="inside a bin"):
        moved = acc.at_threshold(0.3)
    assert moved.threshold == pytest.approx([0.3] * 4, abs=0.01)
    direct = se.Multilabel(scores=scale, threshold=moved.threshold).update(true, y_score=scores)
    assert (moved.confusion_matrix() == direct.confusion_matrix()).all()
    best = acc.best_threshold("f1")
    exact = se.Multilabel(scores=scale, curves=True, max_bins=None).update(true, y_score=scores)
    attainable = exact.at_threshold(exact.best_threshold("f1")).f1(None)
    assert acc.at_threshold(best).f1(None) == pytest.approx(attainable, abs=0.005)


def test_the_best_edge_of_coarse_bins_comes_with_a_warning():
    scores = np.linspace(0, 1, 2000)
    acc = se.Binary(max_bins=16).update(scores > 0.6, y_score=scores)
    with pytest.warns(se.ApproximationWarning, match="among the bins' edges"):
        best = acc.best_threshold("f1")
    assert acc.at_threshold(best).f1() == close(sk.f1_score(scores > 0.6, scores >= best))


def test_best_thresholds_per_label():
    acc = se.Multilabel(curves=True).update(
        [[1, 0], [0, 1], [0, 1]], y_score=[[0.3, 0.6], [0.2, 0.7], [0.1, 0.9]]
    )
    assert acc.best_threshold("f1").tolist() == [0.3, 0.7]
    tuned = acc.at_threshold(acc.best_threshold("f1"))
    assert tuned.f1("macro") == 1
    assert "subset_accuracy" not in tuned.compute()
    with pytest.raises(se.InputError, match="at_threshold"):
        tuned.f1("samples")


def test_known_faults_of_other_libraries():
    logits = se.Binary(scores="logit").update([0, 1, 1], y_score=[-2.5, 1.1, 1.4])
    assert logits.update([0, 0], y_score=[0.85, 0.95]).roc_auc() == 1
    large = se.Binary(scores="logit").update(
        [0, 1, 0, 1, 1], y_score=np.float32([21, 24, 26, 29, 33])
    )
    assert large.roc_auc() == close(5 / 6)
    small = se.Binary().update(
        [0, 1, 1, 0, 1, 0], y_score=[0.001, 0.004, 0.02, 0.002, 0.008, 0.005]
    )
    assert small.roc_auc() == close(8 / 9)
    assert np.isnan(se.Binary().update([1, 1, 1], y_score=[0.1, 0.5, 0.9]).roc_auc())
    ordered = se.Multiclass(["low", "mid", "high"], scores="probability", calibration=True)
    ordered.update(
        ["low", "high", "mid"], y_score=[(0.7, 0.2, 0.1), (0.1, 0.3, 0.6), (0.25, 0.5, 0.25)]
    )
    assert ordered.log_loss() == pytest.approx(0.520216, abs=1e-6)


def test_top_k_ties_go_to_the_first_column():
    acc = se.Multiclass(top_k=(1, 2)).update([0, 1, 2], y_score=np.ones((3, 3)))
    assert (acc.top_k_accuracy(1), acc.top_k_accuracy(2)) == (1 / 3, 2 / 3)


def test_score_metrics_need_every_score():
    acc = se.Binary().update([0, 1], y_score=[0.1, 0.9]).update([1], [1])
    assert not {"roc_auc", "log_loss"} & set(acc.compute())
    with pytest.raises(se.InputError, match="1 were counted without"):
        acc.roc_auc()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: se.Multiclass().roc_auc("macro"), "curves=True"),
        (lambda: se.Multilabel().compute("ece"), "calibration=True"),
        (lambda: se.Binary(scores="raw").log_loss(), 'scores="probability"'),
        (lambda: se.Multiclass(calibration=True), 'scores="probability"'),
        (lambda: se.Multiclass(top_k=1).top_k_accuracy(5), "top_k="),
        (lambda: se.Binary().ece(7), "must divide 600"),
        (lambda: se.Binary(max_bins=1), "at least 2"),
        (lambda: se.Multilabel(2, curves=True).best_threshold("f1[0]"), "chosen separately"),
        (lambda: se.Binary().bounds("f1"), "bounds are for"),
        (lambda: se.Binary().best_threshold("roc_auc"), "count metrics"),
        (lambda: se.Multiclass(3, curves=True).roc_curve(), "a label or"),
    ],
)
def test_what_was_not_tracked_is_named(ask, message):
    with pytest.raises(se.InputError, match=message):
        ask()


def test_confidence_gives_the_calibration_of_the_whole_matrix():
    rng = np.random.default_rng(0)
    true, shares = rng.integers(0, 4, 500), rng.dirichlet(np.ones(4), 500)
    whole = se.Multiclass(scores="probability", calibration=True).update(true, y_score=shares)
    acc = se.Multiclass(scores="confidence")
    acc.update(true, shares.argmax(axis=1), y_score=shares.max(axis=1))
    assert acc.compute() == close(whole.compute(*(whole.compute().keys() - {"log_loss", "brier"})))
    with pytest.raises(se.InputError, match="log_loss was not tracked"):
        acc.log_loss()
    with pytest.raises(se.InputError, match="needs the predicted labels"):
        acc.update(true, y_score=shares.max(axis=1))


def test_a_default_binary_stays_under_ten_megabytes():
    rng = np.random.default_rng(0)
    batches = list(zip(rng.integers(0, 2, (400, 4000)), rng.random((400, 4000)), strict=True))

    def sizes():
        acc = se.Binary()
        for true, scores in batches:
            acc.update(true, y_score=scores)
            yield tracemalloc.get_traced_memory()[0]

    list(sizes())  # Loads the kernels.
    tracemalloc.start()
    largest = max(sizes())
    tracemalloc.stop()
    assert 2e6 < largest < 10e6
