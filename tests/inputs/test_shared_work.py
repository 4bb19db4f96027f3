"""What is worked out once, or read in bulk, gives the answers that the plain way does."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import streameval as se


def test_accumulators_with_one_spec_keep_their_own_labels_and_rows():
    first, second = se.Binary(), se.Binary()
    assert first.spec is second.spec
    first.update(np.array([1, 0, 0]), np.array([1, 1, 0]))
    second.update(np.array([1, -1]), np.array([-1, -1]))
    assert (first.labels, first.rows) == ([0, 1], 3)
    assert (second.labels, second.rows) == ([-1, 1], 2)
    with pytest.raises(se.InputError, match="third label"):
        second.update(np.array([0]), np.array([1]))
    assert se.Binary().rows == 0


def test_binary_tasks_with_the_same_labels_ignore_their_own_values():
    rows = np.array([1, -1, 7])
    assert se.Binary(ignore=7).update(rows, rows).rows == 2
    with pytest.raises(se.InputError, match="third label"):
        se.Binary(ignore=8).update(rows, rows)


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ({"labels": 1}, {"labels": True}),
        ({"labels": 3}, {"labels": 3.0}),
        ({"top_k": 1}, {"top_k": True}),
        ({"top_k": (1,)}, {"top_k": (True,)}),
    ],
)
def test_a_bad_setting_is_refused_after_an_equal_good_one(good, bad):
    se.Multiclass(**good)
    with pytest.raises(se.InputError):
        se.Multiclass(**bad)


def test_categories_that_come_and_go_are_never_confused():
    acc = se.Multiclass()
    for number in range(200):
        column = pd.Series([f"label {number:03}"], dtype="category")
        acc.update(column, column)
    np.testing.assert_array_equal(acc.confusion_matrix(), np.eye(200))


@pytest.mark.parametrize("score", [1, True, np.float32(1), Fraction(1), Decimal(1)])
def test_any_real_number_is_a_score_among_floats(score):
    assert se.Multiclass(2).update([1], y_score=[[0.5, score]]).accuracy() == 1


@pytest.mark.parametrize("score", ["1", np.str_("1"), 1j, np.complex64(1), [1.0], None, 10**400])
def test_anything_else_among_floats_is_refused(score):
    with pytest.raises(se.InputError, match="row 1"):
        se.Multiclass(2).update([1, 1], y_score=[[0.5, 1.0], [0.5, score]])


@pytest.mark.parametrize("list_type", [pa.list_, pa.large_list, pa.list_view])
def test_a_slice_of_arrow_lists(list_type):
    rows = [["a", "b"], [], ["c"], ["a", "c"], ["b"]]
    column = pa.array(rows, list_type(pa.string()))
    expected = se.Multilabel().update(rows[1:4], rows[2:])
    assert se.Multilabel().update(column[1:4], column[2:]) == expected
