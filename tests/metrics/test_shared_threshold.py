"""One threshold for all labels, against every threshold tried on the rows."""

import numpy as np
import pytest

import streameval as se
from streameval.metrics.gates import Gate
from tests.kinds import close

COST = se.Metric("cost", lambda c: c.fp + 3 * c.fn, higher_is_better=False).averaged("macro")
SEARCHES = [
    ("f1_micro", ()),
    ("f1_macro", ()),
    ("f1_weighted", ()),
    ("hamming_loss", ()),
    (COST, ()),
    ("recall_macro", ("precision_micro>=0.75", "fpr_macro<=0.2")),
    ("precision_weighted", ("recall[1]>=0.8",)),
    ("f1_micro", ("f1_macro>=0.99",)),
]


def rows(count=80, digits=1):
    rng = np.random.default_rng(0)
    true = (rng.random((count, 5)) < [0.5, 0.3, 0.1, 0, 1]).astype(int)
    scores = (rng.normal(2 * true, 1) + np.arange(5) / 4).round(digits)
    true[rng.random(true.shape) < 0.1] = -1
    return true, scores, rng.random(count)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_best_of_all(is_weighted):
    true, scores, weights = rows()
    weights = weights if is_weighted else np.ones(len(true), int)
    acc = se.Multilabel(scores="raw", curves=True, ignore=-1)
    for half in (slice(30), slice(30, None)):
        acc.update(true[half], y_score=scores[half], sample_weight=weights[half])
    counted = {
        threshold: se.Multilabel(ignore=-1).update(true, scores >= threshold, sample_weight=weights)
        for threshold in [np.inf, *np.unique(scores[true >= 0])[::-1]]
    }
    for goal, conditions in SEARCHES:
        gates = [Gate.parse(condition, []) for condition in conditions]
        sign = -1 if goal in ("hamming_loss", COST) else 1
        merits = {
            threshold: round(sign * each.compute(goal)[str(goal)], 12)
            for threshold, each in counted.items()
            if all(gate.passes(each.compute(gate.metric)[gate.metric]) for gate in gates)
        }
        expected = max(merits, key=merits.get, default=np.nan)
        np.testing.assert_equal(acc.best_threshold(goal, conditions), expected, str(goal))


def test_binned_scores_warn_and_come_close():
    true, scores, _ = rows(2000, 6)
    exact, binned = (
        se.Multilabel(scores="raw", curves=True, ignore=-1, max_bins=bins).update(
            true, y_score=scores
        )
        for bins in (None, 512)
    )
    with pytest.warns(se.ApproximationWarning, match="shared threshold"):
        found = binned.best_threshold("f1_macro")
    best = exact.at_threshold(exact.best_threshold("f1_macro")).f1("macro")
    assert exact.at_threshold(found).f1("macro") == pytest.approx(best, abs=0.003)


def test_nan_scores_stay_wrong():
    acc = se.Multilabel(curves=True, nan="miss")
    acc.update([[1, 1], [1, 0]], y_score=[[np.nan, 0.6], [0.4, 0.2]])
    best = acc.best_threshold("recall_micro")
    assert (best, acc.at_threshold(best).recall("micro")) == (0.4, close(2 / 3))


def test_no_rows_and_refusals():
    acc = se.Multilabel(2, curves=True)
    assert np.isnan(acc.best_threshold("f1_micro"))
    for goal, cause in [("f1_samples", "each row's"), ("roc_auc_macro", "count metrics")]:
        with pytest.raises(se.InputError, match=cause):
            acc.best_threshold(goal)
    with pytest.raises(se.InputError, match="needs an average"):
        acc.best_threshold("f1_macro", "precision>=0.5")
