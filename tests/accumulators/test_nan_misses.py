"""nan="miss" counts a row with NaN scores as wrong."""

import json

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn import metrics as sk

import streameval as se
from streameval.cli.main import main

ROWS = 90
IS_NAN = np.arange(ROWS) % 9 == 4
WORST_LOSS = -np.log(np.finfo(float).eps)


def classes(bad=np.nan):
    rng = np.random.default_rng(0)
    true = rng.integers(0, 4, ROWS)
    logits = rng.normal(size=(ROWS, 4)) + 2 * np.eye(4)[true]
    spoiled = logits.copy()
    spoiled[IS_NAN, true[IS_NAN]] = bad
    return true, logits, spoiled


def test_the_default_is_an_error_that_names_the_option():
    for acc, scores in (se.Binary(), [np.nan]), (se.Multiclass(), [[0, np.nan]]):
        with pytest.raises(se.InputError, match='nan="miss"'):
            acc.update([1], y_score=scores)


@pytest.mark.parametrize("scale", ["logit", "probability"])
@pytest.mark.parametrize("holder", [np.asarray, sparse.csr_array])
def test_multiclass_takes_the_worst_case(scale, holder):
    true, logits, spoiled = classes()
    scores = spoiled if scale == "logit" else softmax(spoiled, axis=1)
    acc = se.Multiclass(
        scores=scale, nan="miss", top_k=2, calibration=True, curves=True, ranking=True
    ).update(true, y_score=holder(scores))
    probabilities = softmax(logits, axis=1)
    of_true = probabilities[np.arange(ROWS), true]
    rank = (probabilities > of_true[:, None]).sum(axis=1)
    errors = np.square(probabilities - np.eye(4)[true]).sum(axis=1)
    predicted = np.where(IS_NAN, -1, logits.argmax(axis=1))
    expected = {
        "nan_rows": IS_NAN.sum(),
        "f1_macro": sk.f1_score(true, predicted, labels=range(4), average="macro"),
        "top_2_accuracy": np.mean((rank < 2) & ~IS_NAN),
        "log_loss": np.where(IS_NAN, WORST_LOSS, -np.log(of_true)).mean(),
        "brier": np.where(IS_NAN, 2, errors).mean(),
        "mrr": np.where(IS_NAN, 1 / 4, 1 / (rank + 1)).mean(),
    }
    assert acc.compute(*expected) == pytest.approx(expected)
    for name in ("ece", "roc_auc_macro"):
        assert name not in acc.compute()
        with pytest.raises(se.InputError, match="no worst case"):
            acc.compute(name)
    assert "10 rows had NaN scores" in str(acc.report(intervals=True))


@pytest.mark.parametrize("options", [{}, {"scores": "logit", "calibration": True}])
def test_an_infinite_logit_counts_as_nan_whatever_is_tracked(options):
    true, _, with_nan = classes()
    acc = se.Multiclass(nan="miss", **options)
    assert acc.copy().update(true, y_score=classes(np.inf)[2]) == acc.update(true, y_score=with_nan)
    acc.reset().update([0, 0], y_score=[[0, -np.inf], [-np.inf, -np.inf]])
    assert acc.compute("accuracy", "nan_rows") == {"accuracy": 0.5, "nan_rows": 1}


@pytest.mark.parametrize("scale", ["probability", "logit"])
@pytest.mark.parametrize(("task", "shape"), [(se.Binary, ROWS), (se.Multilabel, (ROWS, 3))])
def test_a_label_takes_the_worst_score(task, shape, scale):
    rng = np.random.default_rng(1)
    true = rng.integers(0, 2, shape)
    scores = rng.random(shape)
    is_nan = rng.random(shape) < 0.1
    least, most = (0, 1) if scale == "probability" else (-np.inf, np.inf)
    options = {"scores": scale, "curves": True, "calibration": True}
    weights = rng.random(ROWS)
    acc = task(nan="miss", **options)
    acc.update(true, y_score=np.where(is_nan, np.nan, scores), sample_weight=weights)
    worst = np.where(is_nan, np.where(true, least, most), scores)
    expected = task(**options).update(true, y_score=worst, sample_weight=weights).compute()
    del expected["ece"], expected["calibration_ratio"]
    expected["nan_rows"] = is_nan.reshape(ROWS, -1).any(axis=1).sum()
    assert acc.compute() == pytest.approx(expected, nan_ok=True)


def test_a_sparse_nan_is_no_hit():
    acc = se.Multilabel(3, top_k=2, nan="miss")
    acc.update([[1, 0, 0]], y_score=sparse.csr_array([[np.nan, np.nan, 0]]))
    expected = {"recall_at_2": 0, "hamming_loss": 2 / 3, "nan_rows": 1}
    assert acc.compute(*expected) == pytest.approx(expected)


@pytest.mark.parametrize("holder", [np.array, sparse.csr_array])
def test_a_given_label_is_wrong_where_its_score_is_nan(holder):
    true = [[1, 0, 1, -1], [1, 0, 0, -1]]
    scores = holder([[np.nan, np.nan, 0.9, 0.1], [0.9, 0.1, 0.1, np.nan]])
    acc = se.Multilabel(ignore=-1, nan="miss")
    acc.update(true, [[1, 0, 1, 0], [1, 0, 0, 0]], y_score=scores)
    expected = se.Multilabel(ignore=-1).update(true, [[0, 1, 1, 0], [1, 0, 0, 0]])
    assert acc.confusion_matrix().tolist() == expected.confusion_matrix().tolist()
    assert acc.compute("nan_rows") == {"nan_rows": 1}


def test_top_k_lists():
    lists = {"y_score": [[np.nan, np.nan], [0.6, 0.3]], "score_ids": [[0, 1], [2, 3]]}
    acc = se.Multiclass(9, top_k=2, nan="miss").update([0, 3], **lists)
    assert acc.compute("top_2_accuracy", "nan_rows") == {"top_2_accuracy": 0.5, "nan_rows": 1}
    task = se.Multilabel(9, top_k=2, nan="miss")
    acc = task.copy().update([{0}, {3}], **lists)
    assert acc.compute("recall_at_2", "nan_rows") == {"recall_at_2": 0.5, "nan_rows": 1}
    scores = np.full((1, 9), 0.1)
    both = se.Comparison(task).update([{0}], score_a=scores, score_b=scores * np.nan)
    assert both.compute("a.nan_rows", "b.nan_rows") == {"a.nan_rows": 0, "b.nan_rows": 1}


def test_given_predictions_scalars_and_dropped_rows():
    acc = se.Binary(nan="miss", ignore=-1)
    for true, score in (0, 0.1), (1, 0.9), (1, np.nan), (-1, np.nan), (0, 0.2):
        acc.update(true, max(true, 0), y_score=score)
    acc.update([1], y_score=[np.nan], mask=[False])
    assert acc.compute("accuracy", "nan_rows") == {"accuracy": 0.75, "nan_rows": 1}
    with pytest.raises(se.InputError, match="not a probability"):
        acc.update([1, 1], y_score=[np.nan, np.inf])
    with pytest.raises(se.InputError, match="third label"):
        acc.update([1], [7], y_score=[np.nan])
    confident = se.Multiclass(scores="confidence", nan="miss")
    confident.update(["a", "b"], ["a", "b"], y_score=[0.9, np.nan])
    assert confident.compute("accuracy", "nan_rows") == {"accuracy": 0.5, "nan_rows": 1}


def test_a_batch_that_is_counted_in_threads():
    true, _, spoiled = classes()
    acc = se.Multiclass(nan="miss").update(np.tile(true, 5000), y_score=np.tile(spoiled, (5000, 1)))
    once = se.Multiclass(nan="miss").update(true, y_score=spoiled)
    assert acc.confusion_matrix().tolist() == (5000 * once.confusion_matrix()).tolist()
    assert acc.compute("nan_rows") == {"nan_rows": 50_000}


def test_comparisons_and_wrappers():
    true, logits, spoiled = classes()
    task = se.Multiclass(scores="logit", calibration=True, nan="miss")
    acc = se.Grouped(se.Jackknife(se.Comparison(task)))
    acc.update(true, score_a=logits, score_b=spoiled, by=IS_NAN.astype(int))
    found = acc.compute("a.nan_rows", "b.nan_rows")
    assert found == {0: {"a.nan_rows": 0, "b.nan_rows": 0}, 1: {"a.nan_rows": 0, "b.nan_rows": 10}}
    assert acc.compute("b.accuracy")[1] == {"b.accuracy": 0}
    assert "10 rows had NaN scores from model B" in str(acc.report())
    sliced = se.Sliced(task, over=["odd"])
    sliced.update(true, y_score=spoiled, over={"odd": IS_NAN})
    assert sliced.total() == task.copy().update(true, y_score=spoiled)
    assert sliced.report().slices
    jackknife = se.Jackknife(task).update(true, y_score=spoiled)
    assert jackknife.report().metrics["nan_rows"] == 10
    with pytest.raises(se.MergeError, match="nan is"):
        se.Binary().merge(se.Binary(nan="miss"))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_reduced_scores(bad):
    torch = pytest.importorskip("torch")
    from streameval.inputs.device import Reduced
    from streameval.integrations.torch import Deferred

    true, _, spoiled = classes(bad)
    scores = torch.tensor(spoiled).half()
    acc = se.Multiclass(4, top_k=2, nan="miss")
    assert isinstance(acc.spec.writer.reduced(torch.tensor(true), scores), Reduced)
    expected = acc.copy().update(true, y_score=scores.float().numpy())
    Deferred(acc).update(torch.tensor(true), y_score=scores).flush()
    assert acc == expected
    assert acc.compute("nan_rows") == {"nan_rows": 10}


@pytest.mark.parametrize("task", [se.Multiclass, se.Multilabel])
def test_scores_that_stay_on_a_device(task, monkeypatch):
    torch = pytest.importorskip("torch")
    true, _, spoiled = classes()
    if task is se.Multilabel:
        true = np.eye(4, dtype=int)[true]
    scores = torch.tensor(spoiled).half()
    acc = task(4, scores="logit", top_k=2, nan="miss")
    expected = acc.copy().update(true, y_score=scores.float().numpy())
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    assert acc.update(true, y_score=scores) == expected


def test_the_command(tmp_path, capsys):
    path = tmp_path / "rows.csv"
    path.write_text("y,s\n1,0.9\n0,0.1\n1,NaN\n0,\n")
    command = ["score", str(path), "--task", "binary", "--true", "y", "--score", "s"]
    assert main(command) == 2
    assert "--nan miss" in capsys.readouterr().err
    assert main([*command, "--nan", "miss", "--format", "json"]) == 0
    metrics = json.loads(capsys.readouterr().out)["metrics"]
    assert (metrics["accuracy"], metrics["nan_rows"]) == (0.5, 2)
    assert main(["threshold", *command[1:], "--nan", "miss"]) == 0


@pytest.mark.parametrize(("scale", "least"), [("probability", 0), ("logit", -np.inf)])
@pytest.mark.parametrize("repeats", [1, 500])
def test_no_threshold_makes_a_nan_row_right(scale, least, repeats):
    acc = se.Binary(nan="miss", scores=scale, max_bins=256)
    jitter = np.linspace(0, 0.1, repeats)
    for true, score in [(0, np.nan), (1, np.nan), (0, 0.2), (1, 0.8)]:
        acc.update([true] * repeats, y_score=score + jitter)
    assert acc.at_threshold(acc.best_threshold("recall")).recall() == 0.5
    assert acc.best_threshold("f1") > 0.3
    assert acc.at_threshold(acc.best_threshold("specificity")).specificity() == 0.5
    if np.isfinite(least):
        with pytest.raises(se.InputError, match="NaN scores as right"):
            acc.at_threshold(least)
