"""Numbers that are right for the rows but not what was meant get a warning, or fail a gate."""

import pytest

import streameval as se


@pytest.mark.parametrize(
    ("rows", "flags", "warning"),
    [
        ("label,pred/1,1/0,0/0,1/NA,NA/NA,NA", "", "--ignore NA"),
        ("label,pred/1,1/0,0/0,1/NA,NA", "--ignore NA", ""),
        ("label,pred/US,US/NA,NA", "", ""),
        ("label,pred/cat,0/dog,1/dog,1", "", "none in common"),
        ("label,pred/cat,0/dog,1/dog,1", "--by label", "none in common"),
        ("label,pred/cat,dog/dog,cat", "", ""),
        (
            "label,p/yes,0.1/no,0.8/yes,0.3",
            "--task binary --positive yes --score p",
            "other label's",
        ),
        ("label,p/yes,0.1/no,0.8/yes,0.3", "--task binary --positive no --score p", ""),
        ("label,p/1,0.1/0,0.2/1,0.3/0,0.4", "--task binary --score p", ""),
        ("label,pred/1,1/0,0", "--task binary --threshold 0.9", "--threshold changes nothing"),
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
