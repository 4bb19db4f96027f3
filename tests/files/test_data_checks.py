"""Numbers that are right, and deserve a second look, get a warning or fail a gate."""

import pytest

import streameval as se


@pytest.mark.parametrize(
    ("rows", "flags", "warning"),
    [
        ("label,pred/1,1/0,0/0,1/NA,NA", "--ignore NA", ""),
        ("label,pred/US,US/NA,NA", "", ""),
        ("label,pred/cat,unsure/dog,unsure", "", "none in common"),
        ("label,pred/cat,unsure/dog,unsure", "--by label", "none in common"),
        ("label,pred/cat,dog/dog,cat", "", ""),
        (
            "label,p/yes,0.1/no,0.8/yes,0.3",
            "--task binary --positive yes --score p",
            "scores may be those of the other class",
        ),
        ("label,p/yes,0.1/no,0.8/yes,0.3", "--task binary --positive no --score p", ""),
        ("label,p/1,0.1/0,0.2/1,0.3/0,0.4", "--task binary --score p", ""),
        ("label,p/1,1/0,0", "--task binary --score p --threshold 0.9", ""),
    ],
)
def test_warnings(run, rows, flags, warning):
    ran = run(f"score a.csv {flags}", files={"a.csv": rows.replace("/", "\n")})
    assert ran.status == 0
    assert warning in ran.err if warning else not ran.err


@pytest.mark.parametrize("gate", ["fnr<=0.1", "fnr.high<=2", "mcc>=0"])
def test_a_gate_on_an_undefined_value_fails(run, gate):
    ran = run(f"score a.csv --task binary --require {gate}", files={"a.csv": "label,pred\n0,0\n"})
    assert (ran.status, "undefined" in ran.err) == (1, True)
    with pytest.raises(se.GateError, match="undefined"):
        se.Binary().update([0], [0]).require(gate)


def test_a_gate_on_an_average_tests_the_value_that_is_shown():
    acc = se.Multiclass().update([0, 1], [0, 0])
    assert acc.require("precision_macro<0.3") == {"precision_macro": 0.25}


@pytest.mark.parametrize(("bound", "status"), [(0.25, 0), (0.2, 1)])
def test_the_share_of_skipped_rows_can_be_gated(run, bound, status):
    files = {"a.csv": "label,pred\n1,1\n0,0\n,1\n1,1\n"}
    ran = run(f"score a.csv --on-bad-row skip --require skipped_share<={bound}", files=files)
    assert ran.status == status


def test_many_true_labels_are_not_free_text(run):
    files = {"a.csv": "label,pred\n" + "".join(f"a {n},a {n}\n" for n in range(200))}
    assert run("score a.csv", files=files).err == ""


def test_either_of_two_models_may_have_no_label_in_common(run):
    files = {"a.csv": "label,a,b\ncat,cat,0\n"}
    assert "no label in common" in run("compare a.csv --pred a b", files=files).err


@pytest.mark.parametrize(
    ("content", "flags", "advice"),
    [
        ("label,a,b\n1,0.2,0.8", "--task binary --score a b", "only the positive label's"),
        ('{"label": [1, 2], "pred": 1}', "", "--task multilabel"),
        ("label,pred\n1,1", "--metric zzz", "accuracy, "),
        ("label,p\n0.5,0.3", "--task binary --score p", "--ignore 0.5"),
        ("label,pred\n1,0\n2,1", "--task binary", "--task multiclass"),
        ("label,a\n1,0.2\n0,0.1", "--score a --task multiclass", "--task binary"),
        (
            '{"label":1,"pred":1,"t":1e9}\n{"label":1,"pred":1,"t":%s}' % 10**400,
            "--time t",
            "line 2",
        ),
        ('{"label":1,"p":1}\n{"label":1,"p":%s}' % 10**400, "--task binary --score p", "line 2"),
    ],
    ids=lambda value: value[:30],
)
def test_advice_is_in_the_commands_own_terms(run, content, flags, advice):
    ran = run(f"score a {flags}", files={"a": content})
    assert (ran.status, advice in ran.err) == (2, True), ran.err
    assert not any(python in ran.err for python in ("[:, 1]", "flatten", "compute()", "mask"))
