"""In a sparse matrix of scores, an absent entry has no score."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics as sk

import streameval as se
from tests.kinds import close


def rows_of(width, *rows):
    """A CSR matrix from one {column: score} for each row. Scores of 0 are stored."""
    columns = [column for row in rows for column in row]
    scores = [float(score) for row in rows for score in row.values()]
    offsets = np.cumsum([0, *map(len, rows)])
    return sparse.csr_array((scores, columns, offsets), (len(rows), width))


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
@pytest.mark.parametrize("scores", ["logit", "raw"])
def test_an_absent_label_is_not_predicted(layout, scores):
    matrix = rows_of(1000, {3: 4, 4: -2}).asformat(layout)
    acc = se.Multilabel(1000, scores=scores).update([[3]], y_score=matrix, ids=True)
    assert acc.precision("micro") == 1


def test_not_even_at_a_threshold_of_zero():
    acc = se.Multilabel(9, threshold=0).update([{3}], y_score=rows_of(9, {3: 0}))
    assert acc.subset_accuracy() == 1


@pytest.mark.parametrize("width", [4, 1000])
def test_an_absent_label_is_never_among_the_best(width):
    acc = se.Multilabel(width, top_k=5, ranking=True)
    acc.update([{0}, {0}], y_score=rows_of(width, {width // 2: 0.9}, {}))
    names = "recall_at_5", "precision_at_5", "hit_rate_at_5", "ndcg_at_5", "map_at_5"
    assert set(acc.compute(*names).values()) == {0}
    assert acc.coverage_error() == width


@pytest.mark.parametrize(("scores", "score"), [(None, -3), ("logit", -3), ("probability", 0)])
def test_the_best_class_is_one_that_has_a_score(scores, score):
    acc = se.Multiclass(4, scores=scores, top_k=3, ranking=True)
    acc.update([2, 0], y_score=rows_of(4, {2: score}, {2: score}))
    assert acc.compute("accuracy", "top_3_accuracy", "hit_rate_at_3") == close(
        {"accuracy": 0.5, "top_3_accuracy": 0.5, "hit_rate_at_3": 0.5}
    )


def test_a_row_with_no_score_predicts_no_class():
    matrix = rows_of(3, {1: 0.5}, {})
    with pytest.raises(se.InputError, match=r'row 1: no class has a score.*unknown="miss"'):
        se.Multiclass(3).update([1, 0], y_score=matrix)
    with pytest.raises(se.InputError, match="give every row a score"):
        se.Multiclass(3, curves=True, unknown="miss").update([1, 0], y_score=matrix)
    acc = se.Multiclass(3, unknown="miss", top_k=3).update([1, 0], y_score=matrix)
    assert set(acc.compute("accuracy", "unanswered", "top_3_accuracy").values()) == {0.5}
    assert se.Multiclass(3).update([1, 0], [1, 0], y_score=matrix).accuracy() == 1
    assert se.Multiclass(3).update([1, 0], y_score=matrix, mask=[True, False]).rows == 1


@pytest.mark.parametrize("kind", [se.Multiclass, se.Multilabel])
def test_entries_stay_absent_when_a_probability_is_clipped(kind):
    acc = kind(scores="probability", top_k=2, ranking=True)
    true = [0, 1] if kind is se.Multiclass else [{0}, {1}]
    acc.update(true, y_score=rows_of(3, {2: 1.00001}, {1: 0}))
    assert acc.hit_rate_at_k(2) == 0.5
    with pytest.raises(se.InputError, match=r"row 1: 1\.5 is not a probability"):
        acc.update(true, y_score=rows_of(3, {2: 1}, {1: 1.5}))


@pytest.mark.usefixtures("tiny_chunks")
def test_curves_losses_and_ranks_are_those_of_the_lowest_score():
    rng = np.random.default_rng(0)
    true = rng.integers(0, 2, (60, 6))
    logits = rng.normal(size=true.shape) * (rng.random(true.shape) < 0.5)
    lowest = np.where(logits == 0, -1e9, logits)
    acc = se.Multilabel(scores="logit", curves=True, calibration=True, ranking=True)
    acc.update(true, y_score=sparse.csr_array(logits))
    assert acc.roc_auc("macro") == close(sk.roc_auc_score(true, lowest))
    assert acc.lrap() == close(sk.label_ranking_average_precision_score(true, lowest))
    assert acc.log_loss() == close(acc.empty_like().update(true, y_score=lowest).log_loss())


def test_one_sparse_column():
    true = sparse.csr_array([[1], [0]])
    assert se.Binary().update(true, y_score=sparse.csr_array([[0.9], [0.2]])).accuracy() == 1
    for scores in (sparse.csr_array([[0.9], [0]]), sparse.coo_array([0.9, 0])):
        with pytest.raises(se.InputError, match=r"toarray\(\)"):
            se.Binary(scores="logit").update(true, y_score=scores)
