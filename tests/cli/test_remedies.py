"""Messages give a remedy that works, and reports name what passed narrowly."""

import pytest

import streameval as se

FILES = {"rows.csv": "label,pred\nfraud,fraud\nok,fraud\nok,ok\n"}
SCORE = "score rows.csv --positive fraud"


def test_positive_asks_for_the_binary_task(run):
    assert "give --task binary" in run(SCORE, files=FILES).err
    assert run(SCORE, "--task binary").status == 0


def test_a_metric_of_scores_asks_for_their_column(run):
    ran = run(SCORE, "--task binary --require roc_auc>=0.5", files=FILES)
    assert "add --score COLUMN" in ran.err


def test_a_third_label_suggests_negative(run):
    files = {"rows.csv": FILES["rows.csv"] + "odd,ok\n"}
    ran = run("follow rows.csv --task binary --positive fraud --state s --once", files=files)
    assert "--positive and --negative" in ran.err


def test_an_alarm_among_several_labels_suggests_what_it_accepts():
    acc = se.Windowed(se.Multiclass(3))
    with pytest.raises(se.InputError, match=r"recall_macro, recall_micro.* recall\[LABEL\]$"):
        acc.alarms("recall>=0.9")
    with pytest.raises(se.InconclusiveError):
        acc.alarms("recall_micro>=0.9", "recall[1]>=0.9")


def test_a_group_that_passes_by_the_correction_is_named(run):
    groups = {"a": (1000, 870), "b": (100, 95), "c": (100, 95), "d": (100, 95), "tiny": (20, 20)}
    rows = "".join(
        f"1,{int(row < hits)},{name}\n"
        for name, (size, hits) in groups.items()
        for row in range(size)
    )
    command = "score rows.csv --task binary --by g --require-each recall.high>=0.891"
    ran = run(command, files={"rows.csv": "label,pred,g\n" + rows})
    assert ran.status == 0
    assert "holds in all groups that could be judged (4). Note that a (" in ran.out
    assert "is under the bound, but within chance for 5 groups" in ran.out
    assert "tiny (passes, but needs 30 rows and has 20)" in ran.out
