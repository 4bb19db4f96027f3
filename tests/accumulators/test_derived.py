"""Other ways to ask about the same rows give the same values and the same verdicts."""

import numpy as np
import pytest

import streameval as se
from streameval.accumulators.base import accumulator_of, provenance_of, snapshot_of
from streameval.state.provenance import Provenance


@pytest.mark.parametrize(
    "acc",
    [
        se.Binary().update([1, 1], [1, 0]),
        se.Binary().update([0, 0], [1, 0]),
        se.Multiclass().update(list("aaaa"), list("aabc")),
        se.Multilabel().update([[1, 0, 1], [1, 0, 0]], [[1, 1, 0], [0, 0, 1]]),
    ],
)
@pytest.mark.parametrize("rate", ["fpr", "fnr"])
@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
@pytest.mark.parametrize("options", [{}, {"zero_division": 0}, {"zero_division": 1}])
def test_an_error_rates_method_agrees_with_compute(acc, rate, average, options):
    name = f"{rate}_{average}"
    expected = acc.compute(name, **options)[name]
    np.testing.assert_equal(getattr(acc, rate)(average, **options), expected)


def test_an_undefined_error_rate_is_left_out_of_averages():
    acc = se.Multiclass().update(list("aaaa"), list("aabc"))
    np.testing.assert_equal(acc.fnr(None), [0.5, np.nan, np.nan])
    assert (acc.fnr("macro"), acc.fpr("macro")) == (0.5, 0.25)


@pytest.mark.parametrize(
    "counted",
    [
        se.Binary(),
        se.Binary().update([0, 1], y_score=[0.2, 0.8]),
        se.Multilabel(curves=True).update([[0, 1]], y_score=[[0.2, 0.8]]),
    ],
)
def test_another_threshold_keeps_what_is_known_of_the_rows(counted):
    provenance = Provenance(skipped={"no label": 3}, skips_are_accepted=False)
    moved = accumulator_of(snapshot_of(counted).with_provenance(provenance)).at_threshold(0.7)
    assert provenance_of(moved) == provenance
    with pytest.raises(se.InconclusiveError):
        moved.require("f1_micro>=0")
