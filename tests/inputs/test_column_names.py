"""Named columns are matched to labels by one rule, in data frames and in files."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streameval as se
from streameval.cli.main import main

FRAMES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}
PETS = ["cat", "dog", "bird"]


@pytest.fixture(params=[*FRAMES, "csv"])
def scored(request, tmp_path):
    """Counts rows whose best score is in the first column, then in the second, and so on."""

    def count(template, true, names):
        columns = dict(zip(names, np.eye(len(names)), strict=True))
        if request.param in FRAMES:
            return template.copy().update(true, y_score=FRAMES[request.param](columns))
        pd.DataFrame(columns | {"label": true}).to_csv(tmp_path / "rows.csv", index=False)
        return se.evaluate(template, tmp_path / "rows.csv", y_score=names)

    return count


@pytest.mark.parametrize(
    ("labels", "names", "meant"),
    [
        (["cat", "dog"], ["p_dog", "p_cat"], ["dog", "cat"]),
        (PETS, ["bird", "cat", "dog"], ["bird", "cat", "dog"]),
        (PETS, ["Dog prob", "Bird prob", "Cat prob"], ["dog", "bird", "cat"]),
        (PETS, ["pDog", "pBird", "pCat"], ["dog", "bird", "cat"]),
        (["a", "A"], ["A", "a"], ["A", "a"]),
        (["negative", "positive"], ["p_pos", "p_neg"], ["positive", "negative"]),
        (3, ["p2", "p0", "p1"], [2, 0, 1]),
        (None, ["p1", "p0"], [1, 0]),
        ([5, 3], ["class_3.0", "class_5.0"], [3, 5]),
        (2, ["p_yes", "p_no"], [1, 0]),
        (2, ["False", "True"], [0, 1]),
        # These say nothing about the labels, or nothing against their order.
        (PETS, ["p0", "p1", "p2"], PETS),
        (PETS, ["first", "second", "third"], PETS),
        (PETS, ["p_cat", "p_dog", "p_other"], PETS),
        (3, ["V1", "V2", "V3"], [0, 1, 2]),
        (3, ["score_a", "score_b", "score_c"], [0, 1, 2]),
        ([1, 2, 3], ["0", "1", "2"], [1, 2, 3]),
        ([1, 0], ["column_0", "column_1"], [1, 0]),
    ],
)
def test_each_column_counts_for_the_label_it_means(scored, labels, names, meant):
    assert scored(se.Multiclass(labels), meant, names).accuracy() == 1


@pytest.mark.parametrize(
    ("labels", "true", "names", "message"),
    [
        (PETS, PETS, ["p_dog", "p_cat", "p_other"], "named like others"),
        (PETS, PETS, ["pDog", "pCat", "pOther"], "named like others"),
        ([1, 2, 3], [1, 2, 3], ["p2", "p3", "p4"], "named like others"),
        (2, [0, 1], ["p_dog", "p_cat"], r"labels=\{0: "),
        ([7, 9], [7, 9], ["犬", "猫"], r"labels=\{0: "),
        (3, [0, 1, 2], ["p1", "p2", "p5"], r"labels=\{0: "),
        (None, [0, 1], ["p_dog", "p_cat"], "labels="),
    ],
)
def test_names_that_contradict_the_order_are_refused(scored, labels, true, names, message):
    with pytest.raises(se.InputError, match=message):
        scored(se.Multiclass(labels), true, names)


def test_the_command_refuses_them_too(tmp_path, capsys):
    path = tmp_path / "rows.csv"
    path.write_text("label,p_dog,p_cat,p_other\ncat,0.1,0.8,0.1\ndog,0.8,0.1,0.1\n")
    command = ["score", str(path), "--labels", "cat,dog,bird", "--score"]
    assert main([*command, "p_dog", "p_cat", "p_other"]) == 2
    assert "list the columns in the labels' order" in capsys.readouterr().err
    assert main([*command, "p_cat", "p_dog", "p_other", "--require", "accuracy>=1"]) == 0


def test_default_names_are_positions_unless_they_may_be_the_labels():
    scores = pd.DataFrame(np.eye(3))
    for labels in (PETS, [1, 2, 3], [0, 1, 2]):
        assert se.Multiclass(labels).update(labels, y_score=scores).accuracy() == 1
    with pytest.raises(se.InputError, match="may be positions or the labels"):
        se.Multiclass([2, 1, 0]).update([0, 1, 2], y_score=scores)


@pytest.mark.parametrize("frame", FRAMES.values(), ids=list(FRAMES))
@pytest.mark.usefixtures("tiny_chunks")
def test_every_multilabel_argument_is_reordered(frame):
    rng = np.random.default_rng(0)
    true = rng.integers(0, 2, (40, 3))
    scores = rng.random((40, 3))
    template = se.Grouped(se.Multilabel(PETS, curves=True, threshold=[0.2, 0.5, 0.8]))
    true_frame = frame({f"is_{PETS[place]}": true[:, place] for place in (2, 0, 1)})
    score_frame = frame({f"p_{PETS[place]}": scores[:, place] for place in (1, 2, 0)})
    expected = template.copy().update(true, y_score=scores, by=true[:, 0])
    assert template.update(true_frame, y_score=score_frame, by=true[:, 0]) == expected


def test_a_frame_with_missing_cells_is_reordered():
    scores = pd.DataFrame({"dog": [0.1, None], "cat": [0.9, 0.5]}, dtype="Float64")
    acc = se.Multiclass(["cat", "dog"]).update(["cat", "cat"], y_score=scores, mask=[True, False])
    assert acc.accuracy() == 1


@pytest.mark.parametrize("names", [["cat", "dog"], [1, 5]])
def test_indicator_frames_need_no_labels_but_must_agree(names):
    true = pd.DataFrame(np.eye(2), columns=names)
    swapped = true[names[::-1]]
    acc = se.Multilabel().update(true, y_score=true.add_prefix("p_")).update(true, np.eye(2))
    assert acc.subset_accuracy() == 1
    with pytest.raises(se.InputError, match="but y_true has"):
        acc.update(true, y_score=swapped.add_prefix("p_"))
    with pytest.raises(se.InputError, match="but an earlier batch has"):
        acc.update(swapped, swapped)
    with pytest.raises(se.InputError, match="but model A has"):
        se.Comparison(se.Multilabel()).update(np.eye(2), true, swapped)
    assert acc.reset().update(swapped, swapped).rows == 2


@pytest.mark.parametrize(("true", "ids"), [([{0}, {1}], False), ([[0], [1]], True)])
def test_lists_of_numbers_beside_columns_of_words_are_refused(true, ids):
    scores = pd.DataFrame(np.eye(2), columns=["p_dog", "p_cat"])
    with pytest.raises(se.InputError, match="the label of each is not known"):
        se.Multilabel(2).update(true, y_score=scores, ids=ids)


def test_a_frame_whose_cells_are_labels_has_no_column_per_label():
    tags = pd.DataFrame({"first": ["cat", "dog"], "second": ["dog", "bird"]})
    assert se.Multilabel().update(tags, tags).labels == ["bird", "cat", "dog"]


def test_a_comparison_reorders_each_model():
    right = pd.DataFrame({"p_cat": [0.9, 0.1], "p_dog": [0.1, 0.9]})
    acc = se.Comparison(se.Multiclass(["cat", "dog"]))
    acc.update(["cat", "dog"], score_a=right, score_b=right[["p_dog", "p_cat"]])
    assert (acc.a.accuracy(), acc.b.accuracy()) == (1, 1)


def test_thresholds_and_matrices_in_another_order_are_refused():
    with pytest.raises(se.InputError, match="reorder"):
        se.Multilabel(["cat", "dog"], threshold=pd.Series({"p_dog": 0.2, "p_cat": 0.7}))
    matrix = pd.DataFrame([[1, 5], [3, 0]], index=["dog", "cat"], columns=["cat", "dog"])
    for labels in (None, ["cat", "dog"]):
        with pytest.raises(se.InputError, match="reorder"):
            se.Multiclass.from_confusion_matrix(matrix, labels)
        acc = se.Multiclass.from_confusion_matrix(matrix.sort_index(), labels)
        assert acc.accuracy() == 8 / 9
