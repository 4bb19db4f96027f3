"""Names beat positions: rows of two files are paired rightly, or refused."""

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import streameval as se
from tests.files.tables import json_lines, lines, refusal, rows_and_accuracy, scored


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("name", ["id", "ID", "sample_id", "filename", "text"])
def test_ids_in_another_order_are_not_paired_by_row(run, name):
    files = {"p.csv": f"{name},pred\n1,a\n2,b\n", "t.csv": f"{name},label\n2,b\n1,a\n"}
    assert "--id" in refusal(run("score p.csv --truth t.csv", files=files))
    assert rows_and_accuracy(scored(run, "p.csv --truth t.csv --id", name)) == (2, 1.0)
    assert rows_and_accuracy(scored(run, "p.csv --truth t.csv --pair-by-row")) == (2, 0.0)
    with pytest.raises(se.InputError, match="pair_by_row=True"):
        se.evaluate(se.Multiclass(), "p.csv", truth="t.csv")


def test_two_models_files_are_checked_too(run):
    files = {
        "a.csv": lines("id,label,pred / 1,x,x / 2,x,y"),
        "b.csv": lines("id,label,pred / 2,x,y / 1,x,x"),
    }
    assert "--id" in refusal(run("compare a.csv --against b.csv", files=files))


@pytest.mark.parametrize(
    "predictions",
    [
        json_lines({"id": 1, "pred": "a"}, {"id": 2, "pred": "b"}),
        lines("id,pred / 001,a / 2.0,b"),
        lines("run_id,pred / 7,a / 7,b"),
    ],
)
def test_ids_that_agree_or_are_each_files_own_are_paired_by_row(run, predictions):
    files = {"p": predictions, "t.csv": lines("id,run_id,label / 1,5,a / 2,6,b")}
    assert rows_and_accuracy(scored(run, "p --truth t.csv", files=files)) == (2, 1.0)


def test_conll_files_of_other_words(run):
    files = {"a": "New B-a\n\nYork O\n", "b": "New B-a\n\nJersey O\n", "c": "B-a\n\nO\n"}
    message = refusal(run("score a --truth b --task spans", files=files))
    assert "'York' in a, the sentence at line 3" in message
    assert "--pair-by-row" in message
    for arguments in ("a --truth b --pair-by-row", "a --truth a", "c --truth a"):
        assert scored(run, arguments, "--task spans")["metrics"]["f1_micro"] == 1.0


def write_corrections(count):
    for version in range(count):
        write_deltalake("labels", pa.table({"id": [1], "label": [version]}), mode="append")


@pytest.mark.parametrize(("repeated", "label"), [("last", 11), ("first", 0)])
def test_a_delta_tables_commits_say_which_label_is_the_later(run, repeated, label):
    write_corrections(12)
    files = {"p.csv": f"id,pred\n1,{label}\n"}
    report = scored(run, "p.csv --truth labels --id id --repeated", repeated, files=files)
    assert rows_and_accuracy(report) == (1, 1.0)


def test_a_compacted_delta_table_has_lost_the_order_of_its_labels(run):
    write_corrections(3)
    DeltaTable("labels").optimize.compact()
    ran = run("score p.csv --truth labels --id id --repeated last", files={"p.csv": "id,pred\n1,2"})
    assert "which was written first" in refusal(ran)


def test_plain_files_of_labels_are_ordered_only_by_dates_in_their_names(run):
    files = {"p.csv": "id,pred\n1,b\n"}
    for old, new in [("d-2024-9-30", "d-2024-10-1"), ("part-f3", "part-0a")]:
        files |= {f"{old}.csv": "id,label\n1,a\n", f"{new}.csv": "id,label\n1,b\n"}
    flags = "p.csv --id id --repeated last --truth"
    assert rows_and_accuracy(scored(run, flags, "d-*.csv", files=files)) == (1, 1.0)
    assert "which was written first" in refusal(run("score", flags, "part-*.csv"))
