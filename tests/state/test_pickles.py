"""What users pickled with a release opens, whole."""

import pickle
from pathlib import Path

import pytest

import streameval as se
from tests.saved.own_classes import Digits
from tests.saved.write_pickles import values

FILES = sorted((Path(__file__).parents[1] / "saved" / "pickles").glob("*.pickle"))


@pytest.fixture(params=FILES, ids=lambda path: path.stem)
def released(request):
    return pickle.loads(request.param.read_bytes())


def test_both_releases_have_a_file():
    assert [path.stem for path in FILES] == ["1.0", "1.1"]


@pytest.mark.parametrize("name", ["binary", "comparison", "nested", "mcnemar", "interval"])
def test_values_equal_new_ones(released, name):
    new = values()[name]
    assert type(released[name]) is type(new)
    if name == "mcnemar":  # The releases' p-value is 0.4999999999999999, where 0.5 is exact.
        new = pytest.approx(new, rel=1e-14)
    assert released[name] == (pytest.approx(new) if name == "interval" else new)


def test_an_accumulator_goes_on_counting(released):
    nested = released["nested"].update([1], [1], by="c", time=30)
    assert nested.accuracy() == {"a": 2 / 3, "b": 2 / 3, "c": 1.0}


def test_a_subclass_keeps_its_class_and_attributes(released):
    digits = released["subclass"]
    assert digits.accuracy() == 2 / 3
    if type(digits) is not se.Multiclass:  # Release 1.0 pickled only the saved form.
        assert (type(digits), digits.name, digits.errors()) == (Digits, "validation", 1)
        assert pickle.loads(pickle.dumps(digits)).name == "validation"


def test_a_report_prints_and_converts(released):
    report = released["report"]
    assert report.to_dict()["metrics"]["accuracy"] == 2 / 3
    assert [window["rows"] for window in report.windows] == [2, 2, 2]
    assert report.to_text().startswith("Binary: 6 rows")
    assert "<img" in report.to_html()


def test_a_metric_and_its_gate_still_work():
    released = pickle.loads(FILES[1].read_bytes())
    assert released["binary"].compute(released["metric"]) == {"missed": 1 / 3}
    assert released["binary"].require(released["gate"]) == {"missed": 1 / 3}


def test_a_deferred_accumulator_keeps_the_batch_that_waits():
    deferred = pickle.loads(FILES[1].with_name("1.1-deferred.pkl").read_bytes())
    deferred.update([2], [2])
    assert deferred.confusion_matrix().tolist() == [[1, 0, 0], [0, 1, 0], [0, 1, 1]]
