"""Intervals allow for the errors and the classes that a sample has missed."""

import numpy as np
import pytest
from scipy import stats

import streameval as se

pytestmark = pytest.mark.filterwarnings("ignore:a few clusters dominate")

CLASSES = 300
SHARES = stats.gamma.isf((np.arange(CLASSES) + 0.5) / CLASSES, 0.3)
SHARES /= SHARES.sum()
RECALLS = np.linspace(0.9, 0.02, CLASSES)


def long_tail(rows=10_000):
    """Return labels of which the rarest, which the sample lacks, are predicted worst."""
    rng = np.random.default_rng(0)
    true = rng.choice(CLASSES, rows, p=SHARES)
    return true, np.where(rng.random(rows) < RECALLS[true], true, (true + 1) % CLASSES)


def population_value(metric):
    errors = np.roll(np.diag(1 - RECALLS), 1, axis=1)
    matrix = SHARES[:, None] * (np.diag(RECALLS) + errors)
    return se.Multiclass.from_confusion_matrix(matrix).compute(metric)[metric]


@pytest.mark.parametrize("metric", ["precision_macro", "f1_macro", "balanced_accuracy"])
@pytest.mark.parametrize("template", [se.Multiclass(), se.Jackknife(se.Multiclass(CLASSES))])
def test_macro_averages_allow_for_unseen_classes(template, metric):
    estimate, low, high = template.empty_like().update(*long_tail()).interval(metric)
    truth = population_value(metric)
    assert estimate > truth + 0.05
    assert estimate - 0.25 < low < truth < high


def test_reports_and_leaderboards_give_the_wider_interval():
    true, predicted = long_tail()
    acc = se.Multiclass().update(true, predicted)
    assert acc.report(intervals=True).intervals["f1_macro"] == acc.interval("f1_macro")[1:]
    board = se.Leaderboard(se.Multiclass(), ["good", "bad"])
    board.update(true, {"good": predicted, "bad": predicted[::-1]})
    best = board.ranking("f1_macro").models[0]
    assert best["beats"] == ["bad"]
    assert best["interval"][0] < population_value("f1_macro")


def test_declaring_the_labels_shows_that_none_is_missing():
    labels = [*range(10)] * 50 + [*range(10, 15)]
    declared = se.Multiclass(15).update(labels, labels).interval("recall_macro")
    found = se.Multiclass().update(labels, labels).interval("recall_macro")
    assert declared.low > found.low + 0.2


def test_a_declared_label_that_never_occurs_adds_no_width():
    rng = np.random.default_rng(0)
    true = rng.random((2000, 4)) < [0.3, 0.3, 0.3, 0]
    predicted = true & (rng.random(true.shape) < 0.8)
    _, low, high = se.Jackknife(se.Multilabel(4)).update(true, predicted).interval("f1_macro")
    assert high - low < 0.05


def test_a_rare_label_that_was_never_predicted_may_have_any_precision():
    true = np.zeros((1000, 4), bool)
    true[::2, :3] = True
    predicted = true.copy()
    true[:2, 3] = True
    predicted[1, 0] = True
    found = se.Jackknife(se.Multilabel(4)).update(true, predicted).interval("precision_macro")
    assert found.estimate < 0.75
    assert found.high > 0.99


def test_errors_that_come_four_to_a_row_are_as_unsure_as_whole_rows():
    rng = np.random.default_rng(0)
    true = np.eye(4, dtype=bool)[rng.integers(0, 4, 500)]
    is_wrong = np.arange(500) < 3
    acc = se.Multilabel(4).update(true, true ^ is_wrong[:, None])
    exact = stats.binomtest(3, 500).proportion_ci().high
    assert acc.interval("hamming_loss").high == pytest.approx(exact, rel=0.07)


def test_a_paired_auc_with_few_errors_allows_for_larger_ones():
    true = np.arange(2000) % 2
    a = 0.6 * true + np.random.default_rng(0).uniform(0, 0.4, 2000)
    b = a.copy()
    b[[1, 101, 201]] = 0.39
    acc = se.Jackknife(se.Comparison(se.Binary()))
    acc.update(true, score_a=a, score_b=b, cluster=np.arange(2000) // 10)
    loss = acc.interval("roc_auc")
    assert loss.low <= acc.interval("b.roc_auc").low - 1 + 1e-12
    assert acc.interval("gain.roc_auc") == loss
