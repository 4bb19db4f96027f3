"""Input that could be read in two ways is read as it was meant, or refused."""

import copy
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

import streameval as se

LOGITS = np.array([[0.0, 1.0], [5.0, 2.0]])
PETS = {0: "cat", 1: "dog", 2: "bird"}
COPIES = {"same": lambda acc: acc, "copy": copy.deepcopy, "empty": lambda acc: acc.empty_like()}
SAVED_COPIES = {
    "pickle": lambda acc: pickle.loads(pickle.dumps(acc)),
    "bytes": lambda acc: se.from_bytes(acc.to_bytes()),
}
every_copy = pytest.mark.parametrize(
    "copied", (COPIES | SAVED_COPIES).values(), ids=list(COPIES | SAVED_COPIES)
)


@every_copy
@pytest.mark.parametrize(
    ("wrap", "arguments"),
    [
        (lambda acc: acc, {"y_score": LOGITS}),
        (se.Grouped, {"y_score": LOGITS, "by": "a"}),
        (lambda acc: se.Windowed(se.Jackknife(acc), 10), {"y_score": LOGITS, "time": 0}),
        (se.Comparison, {"score_a": np.eye(2), "score_b": LOGITS}),
    ],
    ids=["plain", "grouped", "windowed", "comparison"],
)
def test_curves_need_to_be_told_of_scores_that_are_no_probabilities(copied, wrap, arguments):
    acc = copied(wrap(se.Multiclass(2, curves=True)))
    with pytest.raises(se.InputError, match=r'row 1: 5.0 .*scores="logit".*scores="raw"'):
        acc.update([1, 0], **arguments)
    assert acc.rows == 0
    stated = copied(wrap(se.Multiclass(2, curves=True, scores="raw")))
    assert stated.update([1, 0], **arguments).rows == 2


@pytest.mark.parametrize(("scores", "area"), [("logit", 1), ("raw", 0)])
def test_either_remedy_gives_its_own_area(scores, area):
    acc = se.Multiclass(2, curves=True, scores=scores).update([1, 0], y_score=LOGITS)
    assert acc.roc_auc(None)[1] == area


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_probabilities_need_no_word_and_count_as_raw_scores(dtype):
    rng = np.random.default_rng(0)
    true = rng.integers(0, 3, 200)
    scores = softmax(rng.normal(size=(200, 3)), axis=1).astype(dtype)
    acc = se.Multiclass(3, curves=True).update(true, y_score=scores)
    assert acc.roc_auc("macro") == pytest.approx(roc_auc_score(true, scores, multi_class="ovr"))
    scores[0] = 1.00001, -0.00001, 0
    raw = se.Multiclass(3, curves=True, scores="raw").update(true, y_score=scores)
    assert acc.reset().update(true, y_score=scores) == raw
    assert acc.merge(se.from_bytes(raw.to_bytes())).rows == 400


def test_without_curves_any_scores_will_do():
    acc = se.Multiclass(2, top_k=1, ranking=True).update([1, 0], y_score=LOGITS)
    assert set(acc.compute("accuracy", "top_1_accuracy", "mrr").values()) == {1}


def test_logits_in_a_file_are_refused_after_its_columns_name_the_labels(tmp_path):
    (tmp_path / "rows.csv").write_text("label,cat,dog\ndog,0,1\ncat,5,2\n")
    with pytest.raises(se.InputError, match='scores="logit"'):
        se.evaluate(se.Multiclass(curves=True), tmp_path / "rows.csv", y_score=["cat", "dog"])


@every_copy
@pytest.mark.parametrize("holder", [list, np.array, np.float32, torch.tensor, pd.Series, pa.array])
def test_a_mapping_takes_ids_and_names(copied, holder):
    acc = copied(se.Multiclass(PETS)).update(holder([0, 1, 2]), holder([0, 1, 1]))
    acc.update(["bird"], [2]).update(0, "dog")
    true = ["cat", "dog", "bird", "bird", "cat"]
    assert acc == se.Multiclass(list(PETS.values())).update(true, [*true[:2], "dog", "bird", "dog"])
    with pytest.raises(se.InputError, match="3 is not one of the labels"):
        acc.update(holder([3]), holder([0]))


def test_a_list_of_names_takes_no_ids_and_says_what_would():
    with pytest.raises(se.InputError, match="make labels= a mapping"):
        se.Multiclass(["cat", "dog"]).update([0, 1], [0, 1])


def test_a_mapping_settles_columns_of_words_beside_ids(tmp_path):
    frame = pd.DataFrame({"p_dog": [0.1, 0.9], "p_cat": [0.9, 0.1]})
    template = se.Multiclass({"0": "cat", "1": "dog"})
    acc = template.copy().update([0, 1], y_score=frame)
    assert acc.accuracy() == 1
    assert template.copy().update([0, 1], y_score=frame.set_axis(["p1", "p0"], axis=1)) == acc
    frame.assign(label=[0, 1]).to_csv(tmp_path / "rows.csv", index=False)
    assert se.evaluate(template, tmp_path / "rows.csv", y_score=list(frame)) == acc


@every_copy
def test_repeated_names_are_told_apart_by_their_ids(copied):
    acc = copied(se.Multiclass({0: "crane", 1: "owl", 2: "crane"})).update([0, 1, 2], [2, 1, 2])
    assert acc.labels == ["crane (0)", "owl", "crane (2)"]
    assert acc.recall(None).tolist() == [0, 1, 1]
    with pytest.raises(se.InputError, match="'crane' is not one of the labels"):
        acc.update(["crane"], [0])


@pytest.mark.parametrize("ignore", [0, "cat"])
def test_an_ignored_label_is_ignored_by_id_and_by_name(ignore):
    acc = se.Multiclass(PETS, ignore=ignore).update([0, 1, 2], [1, 1, 0]).update(["cat"], ["dog"])
    assert (acc.rows, acc.labels, acc.accuracy()) == (2, ["dog", "bird"], 0.5)


def test_ids_are_not_taken_where_they_could_be_names():
    with pytest.raises(se.InputError, match="not one of the labels"):
        se.Multiclass({0: "1", 1: "2"}).update([1], [1])
    assert se.Multiclass({0: 1, 1: 2}).update([1], [1]).recall(None).tolist() == [1, 0]


def test_lists_of_ids_with_a_mapping():
    acc = se.Multilabel(PETS, ignore=-1).update([[0, 2], [1, -1]], [[0], [1]], ids=True)
    assert acc.recall(None).tolist() == [1, 1, 0]
    with pytest.raises(se.InputError, match="cannot pad a set"):
        se.Multilabel(PETS, ignore=0).update([[0, 2]], [[0]], ids=True)


@pytest.mark.parametrize("holder", [np.array, torch.tensor, np.ndarray.tolist])
@pytest.mark.parametrize(
    ("template", "axis", "options"),
    [
        (se.Multiclass(3), 1, {"class_axis": 1}),
        (se.Multiclass(), 1, {"class_axis": 1}),
        (se.Multiclass(3), 1, {}),
        (se.Multiclass(3), -1, {}),
    ],
)
def test_one_hot_pixels_are_not_counted_as_labels(holder, template, axis, options):
    pixels = np.array([[[0, 1, 2, 0]]])
    true = np.moveaxis(np.eye(3)[pixels], -1, axis)
    predicted = np.moveaxis(np.eye(3)[(pixels + 1) % 3], -1, axis)
    with pytest.raises(se.InputError, match=rf"one-hot along axis {axis}; pass the argmax"):
        template.copy().update(holder(true), holder(predicted), flatten=True, **options)
    acc = template.copy().update(true.argmax(axis), predicted.argmax(axis), flatten=True, **options)
    assert (acc.rows, acc.accuracy()) == (4, 0)


def test_label_maps_with_as_many_pixels_a_side_as_classes_are_counted():
    pixels = np.random.default_rng(0).integers(0, 3, (2, 3, 3))
    for each in (pixels, pixels // 2, pixels * 0):
        assert se.Multiclass(3).update(each, each, flatten=True).rows == 18
    assert se.Multiclass(2).update([np.eye(2)], [np.eye(2)], flatten=True).rows == 4
