"""Names such as "recall[*]"."""

import numpy as np
import pytest
from sklearn.metrics import recall_score

import streameval as se
from streameval.accumulators.base import overall_values
from streameval.cli.main import main

LABELS = ["*", "\\*", "cat"]
NAMES = ["recall[\\*]", "recall[\\\\*]", "recall[cat]"]
TRUE, OTHER = np.array(LABELS)[np.random.default_rng(0).integers(0, 3, (2, 600))]
PREDICTED = np.where(np.arange(600) % 3, TRUE, OTHER)
EXPECTED = dict(zip(NAMES, recall_score(TRUE, PREDICTED, average=None), strict=True))


def grouped():
    return se.Grouped(se.Multiclass()).update(TRUE, PREDICTED, by=np.arange(600) % 2)


def test_every_label_has_its_value_and_a_name_that_reaches_it():
    acc = grouped().total()
    assert acc.compute("recall[*]") == acc.compute(*NAMES) == pytest.approx(EXPECTED)
    assert overall_values(grouped(), ["recall[*]"]) == pytest.approx(EXPECTED)
    assert acc.require("recall[*]>=0.1") == pytest.approx(EXPECTED)
    own = se.Metric("recall", lambda c: c.tp / c.support)
    assert acc.compute(own["*"]) == acc.require(own["*"] >= 0.1) == pytest.approx(EXPECTED)


def test_groups_frames_and_reports():
    acc = grouped()
    assert acc.compute("recall[*]") == acc.compute(*NAMES)
    assert acc.to_frame("recall[*]", intervals=True).equals(acc.to_frame(*NAMES, intervals=True))
    assert str(acc.report(metrics="recall[*]")) == str(acc.report(metrics=NAMES))
    checks = se.Checks(require="recall[*].low>=0.1", require_each="recall[*]>=0.1")
    assert [gate["verdict"] for gate in acc.report(checks=checks).gates] == ["passed"] * 6
    with pytest.raises(se.GateError, match=r"recall\[cat\]>=0.99"):
        acc.require_each("recall[*]>=0.99")


def test_comparisons():
    acc = se.Comparison(se.Multiclass()).update(TRUE, TRUE, PREDICTED)
    assert list(acc.compute("b.recall[*]").values()) == pytest.approx(list(EXPECTED.values()))
    assert len(acc.require("b.recall[*]>=0.1")) == 3
    assert set(NAMES) <= set(acc.report(metrics="recall[*]").metrics)


def test_collections():
    acc = se.Collection({"pet": grouped().total()})
    expected = pytest.approx({f"pet/{name}": value for name, value in EXPECTED.items()})
    assert acc.compute("pet/recall[*]") == expected
    assert acc.require("pet/recall[*]>=0.1") == expected


def test_alarms_watch_each_label():
    acc = se.Windowed(se.Multiclass(), every=1).update(TRUE, PREDICTED, time=np.arange(600) // 30)
    found = acc.report(checks=se.Checks(alarms="recall[*]>=0.99")).alarm_checks
    named = se.Checks(alarms=[f"{name}>=0.99" for name in NAMES])
    assert found == acc.report(checks=named).alarm_checks
    assert [check["verdict"] for check in found] == ["failed"] * 3


def test_with_no_labels_there_is_no_value_and_nothing_passes():
    acc = se.Windowed(se.Multiclass())
    assert acc.compute("recall[*]") == {}
    with pytest.raises(se.InconclusiveError):
        acc.require("recall[*]>=0")
    checks = se.Checks(alarms=["recall[*]", "recall[*]>=0.5"])
    assert acc.report(checks=checks).verdict == "inconclusive"
    for wrong in ("recal[*]", "accuracy[*]", "roc_auc_macro[*]"):
        with pytest.raises(se.InputError, match="no metric named"):
            acc.report(metrics=wrong)
    with pytest.raises(se.InputError, match="not tracked"):
        acc.compute("roc_auc[*]")


def test_it_is_refused_where_one_metric_is_needed():
    with pytest.raises(se.InputError, match="one metric is needed"):
        grouped().interval("recall[*]")
    with pytest.raises(se.InputError, match="one metric is needed"):
        grouped().report(sort="recall[*]")
    sliced = se.Sliced(se.Multiclass(), over=["x"], label="*")
    sliced.weakest(NAMES[0])
    with pytest.raises(se.InputError, match="one metric is needed"):
        sliced.weakest("recall[*]")


def test_the_command(tmp_path, capsys):
    path = tmp_path / "rows.csv"
    path.write_text("y,p\ncat,cat\ndog,cat\ndog,dog\n")
    flags = ["--true", "y", "--pred", "p", "--metric", "f2[*]", "--require", "recall[*]>=0.9"]
    assert main(["score", str(path), *flags]) == 1
    printed = "".join(capsys.readouterr())
    assert "f2[dog]" in printed
    assert "recall[dog]>=0.9" in printed
