import json

import numpy as np
from sklearn.metrics import classification_report

import streameval as se
from streameval.report.text import width
from tests.kinds import KINDS


def test_the_rows_are_those_of_scikit_learn():
    for kind in (KINDS["multiclass"], KINDS["multilabel"]):
        batch = {name: np.abs(values) for name, values in kind.sample(80).items()}
        ours = [line.split() for line in str(kind.make().update(**batch).report()).splitlines()]
        theirs = classification_report(*batch.values(), digits=4, zero_division=0).splitlines()[1:]
        assert all(line.split() in ours for line in theirs)


def test_columns_align_with_wide_and_combining_characters():
    labels = ["垃圾邮件", "cafe\u0301", "ok"]
    table = str(se.Multiclass().update(labels, labels).report()).split("\n\n")[1].splitlines()
    assert len(set(map(width, table))) == 1
    assert width("垃圾e\u0301") == 5


def test_a_thousand_classes_show_the_weakest():
    true = np.arange(2000) % 1000
    report = se.Multiclass().update(true, np.where(true == 777, 0, true)).report()
    lines = str(report).splitlines()
    assert len(lines) < 45
    assert lines[2:5:2] == ["The 20 labels with the lowest F1, out of 1,000.", lines[4]]
    assert lines[4].startswith("777")
    assert len(report.to_text(None).splitlines()) > 1000


def test_labels_stay_text():
    labels = ["\x1b[31m", "<script>", "a|b\nc"]
    report = se.Multiclass().update(labels, labels[::-1]).report()
    assert "\x1b" not in str(report)
    assert "<script>" not in report._repr_html_()
    assert r"| a\|b\\nc |" in report.to_markdown()


def test_undefined_values_are_null_in_json():
    report = se.Binary().update([1], [1]).report().to_dict()
    assert json.loads(json.dumps(report, allow_nan=False))["metrics"]["cohen_kappa"] is None


def test_a_good_model_gets_no_notes():
    assert se.Multiclass().update([0, 1, 1], [0, 1, 1]).report().notes == []
