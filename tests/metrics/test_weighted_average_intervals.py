"""A weighted average over many small classes is biased, and its interval allows for that."""

import numpy as np
import pytest

import streameval as se


def counted(rng, classes, rows):
    true = rng.integers(0, classes, rows)
    predicted = np.where(rng.random(rows) < 0.6, true, rng.integers(0, classes, rows))
    return se.Multiclass(classes).update(true, predicted)


def test_weighted_precision_is_covered_with_five_to_ten_rows_a_class():
    rng = np.random.default_rng(0)
    truth = 0.6 + 0.4 / 50
    intervals = [counted(rng, 50, 400).interval("precision_weighted") for _ in range(40)]
    assert sum(each.low <= truth <= each.high for each in intervals) >= 34


def test_too_many_small_classes_are_refused_with_a_remedy():
    acc = counted(np.random.default_rng(0), 3000, 6000)
    with pytest.raises(se.InputError, match=r"under 10 rows.*use accuracy"):
        acc.interval("precision_weighted")
    assert acc.interval("recall_weighted").estimate == pytest.approx(acc.accuracy())
