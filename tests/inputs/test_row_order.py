"""Rows are matched by position, unless a pandas index contradicts it."""

import numpy as np
import pandas as pd
import pytest

import streameval as se

TRUE = [0, 0, 1, 1, 1]
ORDER = [3, 0, 4, 1, 2]
INDEXES = {
    "default": pd.RangeIndex(5),
    "shuffled": pd.Index([7, 2, 9, 4, 5]),
    "text": pd.Index(list("abcde")),
    "times": pd.date_range("2024-01-01", periods=5),
    "pairs": pd.MultiIndex.from_arrays([list("aabbb"), range(5)]),
}
every_index = pytest.mark.parametrize("index", INDEXES.values(), ids=list(INDEXES))


@every_index
@pytest.mark.parametrize("name", ["y_pred", "y_score", "sample_weight", "mask"])
def test_the_same_rows_in_another_order_are_refused(index, name):
    true = pd.Series(TRUE, index)
    reordered = true.iloc[ORDER]
    acc = se.Binary()
    with pytest.raises(se.InputError, match=rf"another order.*{name}\.loc\[y_true.index\]"):
        acc.update(true, **{"y_pred": true, name: reordered})
    assert acc.update(true, **{"y_pred": true, name: reordered.loc[true.index]}).accuracy() == 1


@every_index
def test_frames_and_wrappers_are_checked_too(index):
    true = pd.Series(TRUE, index)
    frame = pd.DataFrame(np.eye(2)[TRUE], index)
    for update in (
        lambda: se.Multiclass().update(true, y_score=frame.iloc[ORDER]),
        lambda: se.Multilabel().update(frame, frame.iloc[ORDER]),
        lambda: se.Grouped(se.Binary()).update(true, true.iloc[ORDER], by="a"),
        lambda: se.Comparison(se.Binary()).update(true, true, true.iloc[ORDER]),
    ):
        with pytest.raises(se.InputError, match="another order"):
            update()


@every_index
@pytest.mark.parametrize("other", [None, range(10, 15), [1, 0, 1, 0, 2], list("vwxyz")])
def test_an_index_that_does_not_contradict_the_order_is_passed_over(index, other):
    true = pd.Series(TRUE, index).iloc[ORDER]
    predicted = pd.Series(true.to_numpy(), other)
    acc = se.Binary().update(true, predicted).update(true, true).update(true[:0], predicted[:0])
    assert (acc.rows, acc.accuracy()) == (10, 1)


@pytest.mark.parametrize(
    ("acc", "argument", "in_a_dict"),
    [
        (se.Grouped(se.Binary()), "by", False),
        (se.Grouped(se.Binary()), "by", True),
        (se.Windowed(se.Binary(), every=1), "time", False),
        (se.Jackknife(se.Binary()), "cluster", False),
        (se.Sliced(se.Binary(), "key"), "over", True),
    ],
)
def test_keys_in_another_order_are_refused(acc, argument, in_a_dict):
    true = pd.Series([1, 0, 1], index=[7, 8, 9])
    keys = pd.Series([1, 2, 3], index=[9, 8, 7])

    def update(column):
        return acc.empty_like().update(
            true, true, **{argument: {"key": column} if in_a_dict else column}
        )

    with pytest.raises(
        se.InputError, match=f"{argument}.* has the rows of y_true in another order"
    ):
        update(keys)
    assert update(keys.loc[true.index]) == update([3, 2, 1])
