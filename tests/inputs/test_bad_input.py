"""Bad input gets an error that names the cause, and leaves the state alone."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import streameval as se

a = np.array
NAN = float("nan")
FRAME = pd.DataFrame({"a": [1, 0], "b": [0, 1]})


def damaged_csr():
    matrix = sparse.csr_array(np.eye(2))
    matrix.indices[1] = 99
    return matrix


BATCHES = [
    (se.Multiclass(), ([0, 1], [0]), {}, r"y_pred has shape \(1,\), but y_true has .* \(2,\)"),
    (se.Multiclass(), ([0, 1],), {}, "y_pred, or scores in y_score="),
    (se.Multiclass(3), (a([0, 1]), a([0, -1])), {}, "y_pred, row 1: -1 is not one of the labels"),
    (se.Multiclass(3), (a([0, 3]), a([0, 1])), {}, "y_true, row 1: 3 is not one of the labels"),
    (se.Multiclass(3), (a([2**32 + 1]), a([0])), {}, "4294967297 is not one of"),
    (se.Multiclass(), (a([2**64 - 1], "u8"), [0]), {}, "does not fit 64 bits"),
    (se.Multiclass(["a"]), (["a"], ["b"]), {}, "'b' is not one of the labels"),
    (se.Multiclass(), (["a", 1], ["a", "a"]), {}, "y_true, row 1: .* mix text with numbers"),
    (se.Multiclass(), (["1"], [1]), {}, "y_pred, row 0: .* mix text with numbers"),
    (se.Multiclass(), ([0, 1], [0.0, 0.7]), {}, "y_pred, row 1: 0.7 .* y_score="),
    (se.Multiclass(), ([0, 1], np.eye(2)), {}, "scores go in y_score="),
    (se.Multiclass(), (np.eye(3), [0, 1, 2]), {}, "True labels come first"),
    (se.Multiclass(), (np.eye(3), np.eye(3)), {}, "one-hot"),
    (se.Multiclass(), (iter([0]), [0]), {}, "pass a list"),
    (se.Multiclass(), ([0, [1]], [0, 1]), {}, "row 1: holds a collection"),
    (se.Multiclass(), ([0, 1],), {"y_score": [[0, 1], [NAN, 1]]}, "y_score, row 1: .* NaN"),
    (se.Multiclass(), (a([0]),), {"y_score": a([[1] * 50 + [NAN]])}, "y_score, row 0: .* NaN"),
    (se.Multiclass(), ([0], [0]), {"y_score": [[0, NAN]]}, "NaN"),
    (se.Multiclass(), ([0, 1],), {"y_score": [[0, 1], [1]]}, "row 1: has 1 values where 2"),
    (se.Multiclass(), ([0, 1],), {"y_score": [0.2, 0.7]}, "use Binary"),
    (se.Multiclass(), (["a"],), {"y_score": [[0, 1]]}, "labels="),
    (se.Multiclass(3), ([0],), {"y_score": [[0, 1]]}, "2 columns, but there are 3 labels"),
    (se.Multiclass(["a", "b"]), (["a"],), {"y_score": pd.DataFrame({"b": [1], "c": [0]})}, "order"),
    (se.Multiclass(scores="probability"), ([0],), {"y_score": [[2, 1]]}, 'scores="logit"'),
    (se.Multiclass(), ([0, 1], [0, 1]), {"sample_weight": [1, -2]}, "sample_weight, row 1: -2"),
    (se.Multiclass(), ([0], [0]), {"sample_weight": ["1"]}, "'1' is not a number"),
    (se.Multiclass(), ([0, 1], [0, 1]), {"mask": [0, 2]}, "mask, row 1: 2"),
    (se.Multiclass(), (np.eye(2), np.eye(2)), {"flatten": True, "mask": [1, 0]}, "mask has shape"),
    (se.Multiclass(2), (np.eye(2), a([[0, 0], [5, 0]])), {"flatten": True}, r"row \(1, 0\): 5"),
    (se.Binary(), (["spam"], ["ham"]), {}, "positive="),
    (se.Binary(), ([0, 1, 2], [0, 1, 1]), {}, "y_true, row 2: 2 is a third label"),
    (se.Binary(negative=-1), (a([0]), a([1])), {}, "0 is a third label"),
    (se.Binary(), ([0.3, 0.8], [0, 1]), {}, "y_true, row 0: 0.3 .* y_score="),
    (se.Binary(), ([0, 1],), {"y_score": np.eye(2)}, r"\[:, 1\]"),
    (se.Binary(), (a([0, 1]),), {"y_score": a([0.1, 1.4])}, 'row 1: 1.4 .* scores="logit"'),
    (se.Multiclass(), ([1],), {"y_score": pl.DataFrame({"1": [1], "5": [0]})}, "labels="),
    (se.Multilabel(), (FRAME, FRAME[["b", "a"]]), {}, "y_pred has its columns in the order"),
    (se.Multilabel(2), ([[0, 1], set()], [{1}, set()]), {}, "row 0: .* ids=True"),
    (se.Multilabel(), ([[0, 2]], [[0, 1]]), {}, "y_true, row 0: 2.* ids=True"),
    (se.Multilabel(), (a([[0, 256]]), a([[0, 1]])), {}, "256 is not 0 or 1"),
    (se.Multilabel(), ([[0, 1], [1]], [[0, 1], [0, 1]]), {}, "row 1: .* ids=True"),
    (se.Multilabel(), ([[0, 1]], [[0.2, 0.9]]), {}, "y_score="),
    (se.Multilabel(), (["ab"], [["a"]]), {}, "'ab' is not a row"),
    (se.Multilabel(), ([["a"], ["b", None]], [[], []]), {}, "y_true, row 1: the label is missing"),
    (se.Multilabel(), (np.eye(2), np.eye(3)[:2]), {}, "3 columns, but there are 2"),
    (se.Multilabel(), (np.eye(2),), {"y_score": [[0, 1], [NAN, 0]]}, "y_score, row 1: .* NaN"),
    (se.Multilabel(), (damaged_csr(), np.eye(2)), {}, "damaged sparse matrix"),
    (se.Multilabel(), (sparse.eye(2) * 2, np.eye(2)), {}, "row 0: 2.0 is not 0 or 1"),
]


@pytest.mark.parametrize(("template", "args", "options", "message"), BATCHES)
def test_bad_batches(template, args, options, message):
    acc = template.empty_like()
    with pytest.raises(se.InputError, match=message):
        acc.update(*args, **options)
    assert acc == template


@pytest.mark.parametrize(
    "true",
    [
        ["a", None],
        ["a", NAN],
        a([1, NAN]),
        np.ma.array([1, 1], mask=[0, 1]),
        pd.Series(["a", None]),
        pd.Series([1, None], dtype="Int64"),
        pd.Categorical(["a", None]),
        pl.Series(["a", None]),
        pl.Series([1, None]),
        pa.array(["a", None]),
        pa.array([True, None]),
    ],
)
def test_a_missing_label_is_refused_unless_masked(true):
    with pytest.raises(se.InputError, match="y_true, row 1: the label is missing"):
        se.Multiclass().update(true, true)
    assert se.Multiclass().update(true, true, mask=[True, False]).rows == 1


@pytest.mark.usefixtures("tiny_chunks")
def test_rows_are_numbered_as_in_the_batch():
    true = np.where(np.arange(100) % 2, -100, 1)
    true[[76, 90]] = 9
    with pytest.raises(se.InputError, match="y_true, row 76: 9"):
        se.Multiclass(3, ignore=-100).update(true, np.ones(100, int), mask=np.arange(100) % 5 > 0)


@pytest.mark.parametrize("rows", [5, 50_000])
@pytest.mark.parametrize("bad", [-1, 3, 2**40, -(2**63)])
def test_the_shortcuts_check_every_row(rows, bad):
    ids = np.arange(rows) % 3
    acc = se.Multiclass(3).update(ids, ids).update(ids, ids)
    with pytest.raises(se.InputError, match=f"y_pred, row {rows - 1}: {bad} "):
        acc.update(ids, np.append(ids[:-1], bad))
    assert acc.confusion_matrix().trace() == acc.rows == 2 * rows


def test_waiting_labels_are_checked_against_later_columns():
    acc = se.Multiclass().update(a([0]), a([0])).update(a([7]), a([7])).update(a([5]), a([5]))
    with pytest.raises(se.InputError, match="7 is not among the 6 columns"):
        acc.update([0], y_score=np.ones((1, 6)))
    assert acc.labels == [0, 5, 7]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: se.Multiclass(0), "from 1 to"),
        (lambda: se.Multiclass(10**12), "from 1 to"),
        (lambda: se.Multiclass("abc"), "count or a list"),
        (lambda: se.Multiclass({"a", "b"}), "in order"),
        (lambda: se.Multiclass({"dog": 1, "cat": 0}), "in order"),
        (lambda: se.Multiclass.from_confusion_matrix(FRAME, ["b", "a"]), "order"),
        (lambda: se.Multilabel(["b", "a"], threshold=FRAME.mean()), "order"),
        (lambda: se.Multiclass(3).recall("macro", labels=2), "must be a list"),
        (lambda: se.Multiclass([1, True]), "repeats 1"),
        (lambda: se.Multiclass(["a", 1]), "mixes text"),
        (lambda: se.Multiclass(scores="logits"), "scores='logits' is not one of"),
        (lambda: se.Binary(ignore=NAN), "ignore: nan is not a label"),
        (lambda: se.Binary(threshold=2), "threshold=2"),
        (lambda: se.Binary(1, negative=1), "must differ"),
        (lambda: se.Multilabel(3, threshold=[0.1, 0.2]), "2 values for 3 labels"),
        (lambda: se.Multiclass.from_confusion_matrix([[1, -1], [0, 0]]), "negative"),
        (lambda: se.Binary.from_confusion_matrix(np.eye(2), ["a", "b"]), "positive="),
        (lambda: se.Multiclass(10**5).confusion_matrix(), r"labels=.*most_confused"),
        (lambda: se.set_num_threads(0), "at least 1"),
    ],
)
def test_bad_settings(make, message):
    with pytest.raises(se.InputError, match=message):
        make()
