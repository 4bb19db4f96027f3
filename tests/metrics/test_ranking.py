"""Ranking metrics against scikit-learn, and where it has none, against every order of the ties."""

from itertools import permutations

import numpy as np
import pytest
from sklearn import metrics as sk

import streameval as se
from tests.crossing.ranking import of_scikit_learn
from tests.kinds import close

KS = (1, 2, 4, 200)


def tied_rows(rows, width, levels):
    rng = np.random.default_rng(width)
    true = (rng.random((rows, width)) < rng.random((rows, 1))).astype(int)
    true[:2] = [[0], [1]]
    return true, rng.integers(0, levels, true.shape) / levels, rng.random(rows)


@pytest.mark.parametrize("levels", [1, 3, 1000])
@pytest.mark.parametrize("width", [2, 5, 17, 130])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_scikit_learns_answers(width, levels, is_weighted):
    true, scores, weights = tied_rows(40, width, levels)
    weights = weights if is_weighted else None
    acc = se.Multilabel(ranking=True, top_k=KS).update(true, y_score=scores, sample_weight=weights)
    expected = {
        name: reference(true, scores, sample_weight=weights)
        for name, reference in of_scikit_learn(KS).items()
    }
    assert acc.compute(*expected) == close(expected)


def over_every_order(true, scores):
    found = []
    for order in map(list, permutations(range(len(true)))):
        hits = true[order][np.argsort(-scores[order], kind="stable")]
        ranks = np.flatnonzero(hits) + 1
        values = {"mrr": 1 / ranks[0] if len(ranks) else 0}
        for k in KS:
            precisions = (np.arange(len(ranks)) + 1) / ranks
            values[f"map_at_{k}"] = precisions[ranks <= k].sum() / max(min(len(ranks), k), 1)
            values[f"hit_rate_at_{k}"] = hits[:k].any()
        found.append(values)
    return {name: np.mean([each[name] for each in found]) for name in found[0]}


def test_ties_are_shared_out():
    true, scores, _ = tied_rows(25, 5, 3)
    for row in zip(true, scores, strict=True):
        acc = se.Multilabel(ranking=True, top_k=KS).update([row[0]], y_score=[row[1]])
        expected = over_every_order(*row)
        assert acc.compute(*expected) == close(expected)


def test_a_worked_example():
    true = [[1, 0, 0, 1], [0, 1, 0, 0], [0, 0, 0, 0]]
    scores = [[0.9, 0.5, 0.1, 0.5], [0.4, 0.4, 0.8, 0.1], [0.1, 0.2, 0.3, 0.4]]
    acc = se.Multilabel(ranking=True, top_k=2).update(true, y_score=scores)
    found = acc.lrap(), acc.coverage_error(), acc.ranking_loss(), acc.ndcg_at_k(2)
    assert found == pytest.approx((0.722222, 2, 0.305556, 0.374013), abs=1e-6)


def test_the_order_of_the_columns_cannot_help():
    acc = se.Multiclass(ranking=True, top_k=10).update([0], y_score=np.zeros((1, 100)))
    assert acc.top_k_accuracy(10) == 1
    assert (acc.hit_rate_at_k(10), acc.mrr()) == close((0.1, np.mean(1 / np.arange(1, 101))))


def test_a_class_is_ranked_as_a_rows_one_label():
    rng = np.random.default_rng(0)
    true, scores = rng.integers(0, 7, 90), rng.choice([-np.inf, 0, -0.0, 1, np.inf], (90, 7))
    options = {"ranking": True, "top_k": KS, "scores": "raw"}
    classes = se.Multiclass(**options).update(true, y_score=scores)
    labels = se.Multilabel(**options).update(np.eye(7)[true], y_score=scores)
    names = [*of_scikit_learn(KS), "mrr", "map_at_4", "hit_rate_at_2"]
    assert classes.compute(*names) == close(labels.compute(*names))


def test_an_ignored_cell_is_no_candidate():
    acc = se.Multilabel(ranking=True, ignore=-1).update([[-1, 1, 0]], y_score=[[np.nan, 0.2, 0.1]])
    assert (acc.mrr(), acc.coverage_error()) == (1, 1)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: se.Multilabel(top_k=2).ndcg_at_k(2), "ranking=True"),
        (lambda: se.Multilabel(ranking=True).ndcg_at_k(2), "that k in top_k="),
        (
            lambda: se.Multilabel(ranking=True).update([[1]], [[1]]).mrr(),
            "pass the scores as y_score",
        ),
        (lambda: se.Multiclass(ranking=True, scores="confidence"), "every class's score"),
        (lambda: se.Binary().compute("mrr"), "not a metric of binary"),
    ],
)
def test_refusals(ask, message):
    with pytest.raises(se.InputError, match=message):
        ask()


def test_states_with_and_without_ranking_do_not_merge():
    plain, ranked = se.Grouped(se.Multiclass()), se.Grouped(se.Multiclass(ranking=True))
    for one, other in ((plain, ranked), (ranked, plain)):
        with pytest.raises(se.MergeError, match="ranking is"):
            one.merge(other)


@pytest.mark.parametrize("weight", ["rows", None])
@pytest.mark.parametrize(
    ("name", "reference"),
    [("roc_auc", sk.roc_auc_score), ("average_precision", sk.average_precision_score)],
)
def test_the_mean_over_users_leaves_out_those_with_no_value(name, reference, weight):
    rng = np.random.default_rng(0)
    true, scores, users = rng.random(300) < 0.2, rng.random(300), rng.integers(0, 60, 300)
    acc = se.Grouped(se.Binary()).update(true, y_score=scores, by=users)
    chosen = [users == user for user in range(60) if true[users == user].any()]
    chosen = [rows for rows in chosen if name != "roc_auc" or not true[rows].all()]
    assert 20 < len(chosen) < len(acc)
    values = [reference(true[rows], scores[rows]) for rows in chosen]
    expected = np.average(values, weights=np.sum(chosen, axis=1) if weight else None)
    assert acc.mean(name, weight) == close(expected)
