"""Top-k lists mean what a sparse matrix of scores means, and cost what their entries cost."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics as sk

import streameval as se
from tests.kinds import close

ROWS, LABELS, LENGTH = 60, 40, 6
RANKED = {"scores": "probability", "top_k": (1, 4), "ranking": True}
WHOLE_ORDER = "lrap", "coverage_error", "ranking_loss", "mrr"

both_tasks = pytest.mark.parametrize("kind", [se.Multiclass, se.Multilabel])


def drawn(kind, labels=LABELS, share=0.15, padding=0.2):
    """True labels, and unordered lists with ties, whose padding has the score that FAISS gives."""
    rng = np.random.default_rng(0)
    ids = np.array([rng.permutation(labels)[:LENGTH] for _ in range(ROWS)])
    scores = rng.integers(1, 8, ids.shape) / 8
    if kind is se.Multiclass:
        true = np.where(rng.random(ROWS) < 0.6, ids[:, 1], rng.integers(0, labels, ROWS))
    else:
        true = (rng.random((ROWS, labels)) < share).astype(int)
    is_padding = (rng.random(ids.shape) < padding) & (np.arange(LENGTH) < 2)
    return true, np.where(is_padding, -3.4e38, scores), np.where(is_padding, -1, ids)


def padded(scores, ids):
    """The lists with a last place of padding, which says that each is the whole prediction."""
    after = (0, 0), (0, 1)
    return {"y_score": np.pad(scores, after), "score_ids": np.pad(ids, after, constant_values=-1)}


def as_sparse(scores, ids, labels=LABELS):
    rows, places = np.nonzero(ids >= 0)
    return sparse.csr_array((scores[rows, places], (rows, ids[rows, places])), (len(ids), labels))


@both_tasks
@pytest.mark.parametrize("curves", [False, True])
@pytest.mark.parametrize("in_chunks", [False, True])
def test_lists_sparse_and_dense_scores_agree(kind, curves, in_chunks, request):
    true, scores, ids = drawn(kind)
    rng = np.random.default_rng(1)
    if kind is se.Multilabel:  # Ignored cells leave enough scores for the top 4.
        true[(rng.random(true.shape) < 0.1) & (as_sparse(scores, ids).toarray() == 0)] = -1
        true[(ids[:, 0] >= 0) & (ids[:, 1] >= 0), ids[(ids[:, :2] >= 0).all(axis=1), 2]] = -1
    more = {"mask": rng.random(ROWS) < 0.9, "sample_weight": rng.integers(1, 4, ROWS)}
    matrix = as_sparse(scores, ids)
    empty = kind(LABELS, curves=curves, ignore=-1, **RANKED)
    dense = empty.copy().update(true, y_score=matrix.toarray(), **more)
    if in_chunks:
        request.getfixturevalue("tiny_chunks")
    acc = empty.copy().update(true, y_score=matrix, **more)
    if not curves:
        assert acc == empty.copy().update(true, **padded(scores, ids), **more)
    names = [*WHOLE_ORDER, "ndcg_at_4", "map_at_4", "hit_rate_at_1", "f1_macro", "f1_micro"]
    names += ["top_4_accuracy"] if kind is se.Multiclass else ["precision_at_1", "recall_at_4"]
    names += ["roc_auc_micro"] if curves and kind is se.Multilabel else []
    assert acc.compute(*names) == close(dense.compute(*names))


@pytest.mark.parametrize(("labels", "share"), [(8, 0.5), (40, 0.6), (3000, 0.001), (3000, 0.1)])
def test_labels_with_no_score_tie_for_the_last_place(labels, share):
    true, scores, ids = drawn(se.Multilabel, labels, share)
    dense = as_sparse(scores, ids, labels).toarray()
    acc = se.Multilabel(labels, ranking=True).update(true, y_score=scores, score_ids=ids)
    assert acc.lrap() == close(sk.label_ranking_average_precision_score(true, dense))
    assert acc.coverage_error() == close(sk.coverage_error(true, dense))
    assert acc.ranking_loss() == close(sk.label_ranking_loss(true, dense))
    assert acc.mrr() == close(acc.empty_like().update(true, y_score=dense).mrr())


def test_true_labels_in_any_form_and_a_threshold_for_each_label():
    true, scores, ids = drawn(se.Multilabel)
    thresholds = np.linspace(0.1, 0.9, LABELS)
    empty = se.Multilabel(LABELS, threshold=thresholds, **RANKED)
    lists = {name: array.tolist() for name, array in padded(scores, ids).items()}
    acc = empty.copy().update(true, **lists)
    predicted = as_sparse(scores, ids).toarray() >= thresholds
    assert acc.f1("micro") == close(sk.f1_score(true, predicted, average="micro"))
    listed = [row.nonzero()[0].tolist() for row in true]
    assert acc == empty.copy().update([row * 2 for row in listed], ids=True, **lists)
    assert acc == empty.copy().update(list(map(set, listed)), **lists)
    assert acc == empty.copy().update(sparse.csr_array(true), **lists)
    assert acc == empty.copy().update(true, predicted, **lists)


@both_tasks
def test_under_the_wrappers(kind):
    true, scores, ids = drawn(kind)
    keys = np.arange(ROWS) % 3
    template = kind(LABELS, **RANKED)
    plain = template.copy().update(true, y_score=scores, score_ids=ids)
    for acc, more in [
        (se.Grouped(template), {"by": keys}),
        (se.Windowed(template, every=1), {"time": keys}),
        (se.Jackknife(template), {"cluster": keys}),
        (se.Sliced(template, over=["key"]), {"over": {"key": keys}}),
    ]:
        assert acc.update(true, y_score=scores, score_ids=ids, **more).total() == plain
    pair = se.Comparison(template)
    for _ in range(40):  # The buffers fill and grow.
        pair.update(
            true, score_a=scores[::-1], score_ids_a=ids[::-1], score_b=scores, score_ids_b=ids
        )
    assert pair.b == sum([plain] * 40)
    assert pair.a.mrr() != close(plain.mrr())


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_what_torch_topk_returns(dtype):
    torch = pytest.importorskip("torch")
    from streameval.integrations._layouts import without_padding
    from streameval.integrations.torch import Deferred

    torch.manual_seed(0)
    logits = torch.rand(5, LABELS, 4).argsort(1).to(getattr(torch, dtype)).requires_grad_()
    true = torch.randint(LABELS, (5, 4))
    values, ids = logits.topk(10, dim=1)
    layout = {"flatten": True, "class_axis": 1}
    empty = se.Multiclass(LABELS, top_k=10)
    full = empty.copy().update(true, y_score=logits, **layout)
    lists = {"y_true": true, "y_score": values, "score_ids": ids, **layout}
    assert empty.copy().update(**lists) == full
    assert Deferred(empty.copy()).update(**lists).flush() == full
    real = without_padding(lists, np.arange(4) < 3, None, batch_axis=1)
    expected = empty.copy().update(true[:, :3], y_score=logits[..., :3], **layout)
    assert empty.copy().update(**real) == expected


@both_tasks
@pytest.mark.parametrize(
    ("ids", "scores", "message"),
    [
        ([2, 2], [0.5, 0.1], "score_ids, row 1: 2 is listed more than once"),
        ([2, 5], [0.5, 0.1], "score_ids, row 1: 5 is not the position"),
        ([-2, 1], [0.5, 0.1], "score_ids, row 1: -2 is not the position"),
        ([2, 1], [0.5, np.nan], "y_score, row 1: a score is NaN"),
        ([2, 1], [0.5, 3.0], "y_score, row 1: 3.0 is not a probability"),
    ],
)
def test_a_bad_list_is_refused_unless_it_is_left_out(kind, ids, scores, message):
    acc = kind(5, scores="probability", top_k=2, ranking=True)
    true = [1, 2] if kind is se.Multiclass else [{1}, {2}]
    lists = {"y_score": [[0.9, 0.1], scores], "score_ids": [[1, 0], ids]}
    with pytest.raises(se.InputError, match=message):
        acc.update(true, **lists)
    assert acc.update(true, mask=[True, False], **lists).compute("mrr") == {"mrr": 1}
    assert acc.rows == 1


@pytest.mark.parametrize(
    ("acc", "ids", "message"),
    [
        (se.Multiclass(), [[0, 1]], "declare them"),
        (se.Binary(), [[0, 1]], "does not apply to Binary"),
        (se.Multiclass(5), [[0, 1, 2]], "must be the same"),
        (se.Multiclass(5), [[0.5, 1]], "whole numbers"),
        (se.Multiclass(5, top_k=3), [[0, 1]], "too few for top_k=3"),
        (se.Multilabel(5, top_k=3), [[0, 1]], "too few for top_k=3"),
        (se.Multiclass(5, scores="logit", curves=True), [[0, 1]], "softmax needs every logit"),
        (se.Multiclass(5, scores="probability", calibration=True), [[0, 1]], "log loss"),
        (se.Multiclass(5, scores="probability", curves=True), [[0, 1]], "curves and their areas"),
        (se.Multilabel(5, curves=True), [[0, 1]], "curves and their areas"),
        (se.Multilabel(5, calibration=True), [[0, 1]], "log loss"),
    ],
)
def test_what_lists_cannot_give_is_refused(acc, ids, message):
    true = [{0}] if isinstance(acc, se.Multilabel) else [0]
    with pytest.raises(se.InputError, match=message):
        acc.update(true, y_score=[[0.6, 0.3]], score_ids=ids)


def test_whole_lists_one_row_and_no_rows():
    acc = se.Multiclass(3, scores="logit", calibration=True, top_k=5)
    acc.update(2, y_score=np.log([5, 2, 3]), score_ids=[2, 0, 1])
    acc.update([], y_score=[], score_ids=[])
    assert acc.log_loss() == close(np.log(2))
    assert se.Multilabel(3).update([], y_score=[], score_ids=[]).rows == 0


def test_repeats_in_a_sparse_matrix_add_up():
    matrix = sparse.csr_array(([0.3, 0.5, 0.3], [2, 1, 2], [0, 3]), (1, 4))
    assert se.Multiclass(4).update([2], y_score=matrix).accuracy() == 1


@both_tasks
def test_memory_follows_the_entries(kind):
    labels = 10**6
    ids = np.arange(500 * 10).reshape(500, 10) * 199
    scores = np.tile(np.linspace(1, 0.1, 10), (500, 1))
    true = ids[:, 1]
    if kind is se.Multilabel:
        true = as_sparse(np.ones((500, 1)), ids[:, 1:2], labels)
    acc = kind(labels, ignore=-1, **RANKED).update(true, y_score=scores, score_ids=ids)
    matrix = as_sparse(scores, ids, labels)
    scores[0, 0] = 1.00001  # Clipping it takes the slower, checking path.
    tracemalloc.start()
    acc.update(true, y_score=scores, score_ids=ids).update(true, y_score=matrix)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * labels
    assert acc.mrr() == 0.5


def test_ignored_labels_may_not_leave_a_list_shorter_than_k():
    acc = se.Multilabel(5, ignore=-1, top_k=2)
    true = [[1, 0, 0, 0, 0], [-1, 0, 1, 0, 0]]
    with pytest.raises(se.InputError, match="score_ids, row 1: without its ignored labels"):
        acc.update(true, y_score=[[0.9, 0.8]] * 2, score_ids=[[0, 1]] * 2)
    acc.update(true, y_score=[[0.9, 0.8]] * 2, score_ids=[[0, 1]] * 2, mask=[True, False])
    assert acc.rows == 1
    for last_id, recall in [(2, 1), (-1, 0.5)]:
        acc.reset().update(true, y_score=[[0.9, 0.8, 0.7]] * 2, score_ids=[[0, 1, last_id]] * 2)
        assert acc.recall_at_k(2) == recall


def test_the_score_of_an_ignored_cell_may_be_anything():
    acc = se.Multilabel(4, ignore=-1, ranking=True)
    true = sparse.csr_array([[-1, 0, 1, 0], [-1, -1, -1, -1]])
    acc.update(true, y_score=[[np.nan, 0.8]] * 2, score_ids=[[0, 2]] * 2)
    assert acc.compute("mrr", "subset_accuracy") == {"mrr": 1, "subset_accuracy": 1}
    assert acc.rows == 1


CUT = {"y_true": [{0, 1, 2}], "y_score": [[0.9, 0.8]], "score_ids": [[0, 1]]}


@pytest.mark.parametrize("nan", ["error", "miss"])
def test_a_list_cut_above_the_threshold_gives_only_ranking_metrics(nan):
    empty = se.Multilabel(4, top_k=2, nan=nan)
    acc = se.from_bytes((empty + empty.copy().update(**CUT)).to_bytes())
    for ask in (
        lambda: acc.recall("micro"),
        lambda: acc.interval("f1_micro"),
        lambda: acc.require("hamming_loss<=1"),
        acc.confusion_matrix,
        lambda: se.Sliced(empty, over=["key"]).update(**CUT, over={"key": ["a"]}).weakest(),
        lambda: se.Grouped(empty).update(**CUT, by=["a"]).compute("f1_micro"),
    ):
        with pytest.raises(se.InputError, match="pass longer lists"):
            ask()
    assert acc.compute()["precision_at_2"] == 1
    assert "f1_micro" not in acc.compute()
    assert "left out" in str(acc.report(intervals=True))
    assert "1 row" in repr(acc)


@pytest.mark.parametrize(
    ("remedy", "recall"),
    [
        ({"y_pred": [{0, 1, 2}]}, 1),
        ({"y_score": [[0.9, 0.8, 0.7, 0.6]], "score_ids": [[0, 1, 2, 3]]}, 1),
        ({"y_score": [[0.9, 0.8, 0.4]], "score_ids": [[0, 1, 2]]}, 2 / 3),
        ({"y_score": [[0.9, 0.8, 0.7]], "score_ids": [[0, 1, -1]]}, 2 / 3),
    ],
)
def test_lists_that_show_the_whole_prediction(remedy, recall):
    acc = se.Multilabel(4).update(**CUT, mask=[False]).update(**CUT | remedy)
    assert acc.recall("micro") == close(recall)
