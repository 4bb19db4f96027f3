"""Names beat positions: rows of two files are paired rightly, or refused."""

import numpy as np
import pandas as pd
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


@pytest.mark.parametrize("unlabelled", ["0", "skip", "error"])
@pytest.mark.parametrize("rows", [2, 400])
def test_labels_that_match_no_prediction_are_refused(run, unlabelled, rows):
    files = {
        "p.csv": "id,pred\n" + "".join(f"{n + 1:04},0\n" for n in range(rows)),
        "t.csv": "id,label\n" + "".join(f"{n + 1},1\n" for n in range(rows)),
    }
    command = "score p.csv --truth t.csv --id id --task binary --unlabelled"
    message = refusal(run(command, unlabelled, files=files))
    assert "no id is on both sides" in message
    assert "'0001'" in message


@pytest.mark.parametrize("truth", ["id,label", "id,label / 2,1"])
def test_no_labels_or_only_those_of_rows_left_out_are_no_mismatch(run, truth):
    files = {"p.csv": lines("id,pred,g / 1,0,x / 2,0,y"), "t.csv": lines(truth)}
    command = "score p.csv --truth t.csv --id id --task binary --unlabelled 0 --where g=x"
    assert rows_and_accuracy(run(command, "--format json", files=files).json) == (1, 1.0)


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("name", ["image", "review", "SKU"])
def test_a_shared_column_of_any_name_contradicts_the_order(run, name):
    files = {
        "p.csv": lines(f"{name},pred / 0.jpg,cow / 1.jpg,cat / 2.jpg,dog"),
        "t.csv": lines(f"{name},label / 0.jpg,cow / 2.jpg,dog / 1.jpg,cat"),
    }
    assert f"--id '{name.lower()}'" in refusal(run("score p.csv --truth t.csv", files=files))
    assert rows_and_accuracy(scored(run, "p.csv --truth t.csv --id", name.lower())) == (3, 1.0)


def given_as(kind, frame, name):
    """Return a frame as `evaluate` takes it, in a file of some format or in a library's type."""
    writers = {
        "csv": lambda path: frame.to_csv(path, index=False),
        "parquet": frame.to_parquet,
        "json": lambda path: frame.to_json(path, orient="records"),
        "jsonl": lambda path: frame.to_json(path, orient="records", lines=True),
    }
    if kind in writers:
        writers[kind](f"{name}.{kind}")
        return f"{name}.{kind}"
    return frame if kind == "pandas" else pa.table(frame).to_reader()


@pytest.mark.parametrize("keys", [np.arange(3000), np.arange(3000) / 8 + 1 / 16])
@pytest.mark.parametrize("truth_kind", ["csv", "parquet", "json", "arrow"])
@pytest.mark.parametrize("kind", ["csv", "parquet", "json", "jsonl", "pandas", "arrow"])
def test_shared_columns_are_compared_in_every_format(run, kind, truth_kind, keys):
    rows = np.arange(len(keys))

    def evaluated(order):
        # None of the other shared columns says anything about the order.
        ours = {"user": keys, "seen": rows, "fold": rows % 5, "box": [[1, 2]] * len(rows)}
        theirs = ours | {"user": keys[order], "seen": rows + 1, "fold": rows[::-1] % 5}
        predictions = given_as(kind, pd.DataFrame(ours | {"pred": rows % 2}), "p")
        truth = given_as(truth_kind, pd.DataFrame(theirs | {"label": order % 2}), "t")
        return se.evaluate(se.Multiclass(), predictions, truth=truth)

    assert evaluated(rows).accuracy() == 1.0
    with pytest.raises(se.InputError, match="id='user'"):
        evaluated(rows[::-1])


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("start", [0, 1])
def test_the_default_index_of_the_predictions_says_nothing(run, start):
    truth = pd.Series(["a", "b", "c"], np.array([2, 0, 1]) + start, name="label")
    predictions = pd.DataFrame({"pred": ["a", "b", "c"]}, np.arange(3) + start)
    files = {"p.csv": predictions.to_csv(), "t.csv": truth.to_csv()}
    assert rows_and_accuracy(scored(run, "p.csv --truth t.csv", files=files)) == (3, 1.0)
    assert se.evaluate(se.Multiclass(), predictions, truth=truth).accuracy() == 1.0
    with pytest.raises(se.InputError, match="row names"):
        se.evaluate(se.Multiclass(), predictions[::-1], truth=truth)


def test_shared_times_contradict_the_order_only_if_they_are_the_same_ones():
    times = pd.date_range("2024-01-01", periods=2000, freq="s")
    predictions = pd.DataFrame({"at": times, "pred": 1})
    later = pd.DataFrame({"at": times + pd.Timedelta(seconds=1), "label": 1})
    assert se.evaluate(se.Multiclass(), predictions, truth=later).rows == 2000
    with pytest.raises(se.InputError, match="id='at'"):
        se.evaluate(se.Multiclass(), predictions, truth=later.assign(at=times[::-1]))
