"""Files with no header, with rows inside an object, or whose columns have changed over time."""

import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from deltalake import write_deltalake
from pyarrow import csv, parquet

import streameval as se
from tests.files.tables import json_lines, lines, refusal, rows_and_accuracy, scored

SAMPLES = [{"label": "a", "pred": "a"}, {"label": "a", "pred": "b"}]


@pytest.mark.parametrize("flags", ["", "--score score", "--threshold 0.5"])
def test_one_column_of_scores_is_a_binary_task(run, flags):
    report = scored(run, "a.csv", flags, files={"a.csv": lines("label,score / 1,0.9 / 0,0.2")})
    assert (report["task"].lower(), report["metrics"]["roc_auc"]) == ("binary", 1.0)
    assert se.evaluate(se.Binary(), "a.csv").roc_auc() == 1.0


def test_one_column_of_scores_from_a_pipe():
    rows = "label,score\n" + "1,0.9\n0,0.2\n" * 200_000
    command = [sys.executable, "-m", "streameval", "score", "-", "--format", "json"]
    report = json.loads(subprocess.check_output(command, input=rows.encode()))
    assert (report["task"].lower(), report["rows"]) == ("binary", 400_000)


def test_a_column_of_lists_or_beside_predictions_is_no_binary_task(run):
    files = {
        "a.jsonl": json_lines({"label": 2, "score": [0.1, 0.2, 0.7]}),
        "b.csv": lines("label,pred,score / 1,1,0.9 / 0,0,0.8"),
        "c.csv": lines("label,pred_label,score / 1,1,0.9 / 0,0,0.8"),
    }
    for arguments in ("a.jsonl --score score", "b.csv"):
        report = scored(run, arguments, files=files)
        assert (report["task"].lower(), report["metrics"]["accuracy"]) == ("multiclass", 1.0)
    assert "--pred" in refusal(run("score c.csv"))
    assert "--scores confidence" in refusal(run("score b.csv --pred pred --score score"))


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("delimiter", [",", "\t", ";", " "])
def test_files_with_no_header(run, delimiter):
    files = {"p.csv": lines("q1,A / q2,A"), "t.csv": lines("id,label / q2,B / q1,A")}
    files["p.csv"] = files["p.csv"].replace(",", delimiter)
    message = refusal(run("score p.csv --truth t.csv --id id", files=files))
    assert "--columns" in message
    assert delimiter == " " or "id,pred" in message
    report = scored(run, "p.csv --truth t.csv --id id --columns id,pred")
    assert rows_and_accuracy(report) == (2, 0.5)
    acc = se.evaluate(se.Multiclass(), "p.csv", truth="t.csv", id="id", columns=["id", "pred"])
    assert (acc.rows, acc.accuracy()) == (2, 0.5)


def test_a_delimiter_at_the_end_of_each_line_needs_no_name(run):
    files = {"a.csv": lines("a,a, / a,b,")}
    assert rows_and_accuracy(scored(run, "a.csv --columns label,pred", files=files)) == (2, 0.5)


def test_a_truth_file_of_text_and_labels_with_no_header(run):
    files = {
        "p.txt": lines("cat / cat / cat"),
        "t.txt": lines("purrs\tcat / small, soft, grey\tcat / barks\tdog"),
    }
    assert "--columns" in refusal(run("score p.txt --truth t.txt", files=files))
    report = scored(run, "p.txt --truth t.txt --columns text,label")
    assert rows_and_accuracy(report) == (3, 2 / 3)


def test_two_files_with_no_header_take_a_list_each(run):
    files = {"p.csv": lines("q1,A / q2,A"), "t.csv": lines("q2,B / q1,A")}
    flags = "p.csv --truth t.csv --id id --columns id,pred"
    assert "--columns once more" in refusal(run("score", flags, files=files))
    assert rows_and_accuracy(scored(run, flags, "--columns id,label")) == (2, 0.5)


@pytest.mark.parametrize("options", [{}, {"delimiter": ","}, {"header": "two classes"}])
def test_a_matrix_from_savetxt(run, options):
    np.savetxt("m.txt", [[0, 0.8, 0.2], [1, 0.3, 0.7], [1, 0.6, 0.4]], **options)
    assert "--columns" in refusal(run("score m.txt"))
    report = scored(run, "m.txt --columns label,p0,p1 --score p0 p1")
    assert rows_and_accuracy(report) == (3, 2 / 3)


def test_a_name_over_one_column_of_numbers_is_not_counted_as_a_row(run):
    files = {"p.txt": lines("guess / 1 / 0"), "t.txt": lines("gold / 1 / 1")}
    assert "--true" in refusal(run("score p.txt --truth t.txt", files=files))
    assert rows_and_accuracy(scored(run, "p.txt --truth t.txt --true gold --pred guess")) == (
        2,
        0.5,
    )


@pytest.mark.parametrize("column", [[1, 0], {"0": 1, "1": 0}])
def test_an_object_of_columns_is_not_one_row(run, column):
    files = {"a.json": json.dumps({"label": column, "pred": column})}
    assert "an object for each row" in refusal(run("score a.json", files=files))


def test_a_header_is_not_counted_as_a_row(run):
    files = {"a.csv": lines("gold,guess / 1,1 / 0,1"), "b.csv": lines("label,pred / a,a")}
    assert "is a header" in refusal(run("score a.csv --columns label,pred", files=files))
    assert rows_and_accuracy(scored(run, "b.csv --columns label,pred")) == (1, 1.0)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("field", ["samples", "run.samples"])
def test_records_inside_one_object(run, indent, field):
    inner = {"version": 2, "samples": SAMPLES}
    files = {"a.json": json.dumps({"run": inner} if "." in field else inner, indent=indent)}
    assert f"--records {field}" in refusal(run("score a.json", files=files)).replace("'", "")
    assert rows_and_accuracy(scored(run, "a.json --records", field)) == (2, 0.5)
    assert se.evaluate(se.Multiclass(), "a.json", records=field).rows == 2
    assert "--records" in refusal(run("score a.json --records version"))


def test_a_damaged_object_is_refused_with_its_line(run):
    files = {"a.json": '{\n "samples": [\n  {"label": 1, "pred": 1},\n ]\n}'}
    assert "not valid JSON" in refusal(run("score a.json --records samples", files=files))


@pytest.mark.parametrize("rows", [1, 3])
def test_json_lines_whose_first_record_is_long(run, rows):
    records = [{"text": "x" * (3 << 20), **SAMPLES[0]}, *SAMPLES][:rows]
    assert scored(run, "a.jsonl", files={"a.jsonl": json_lines(*records)})["rows"] == rows


def test_a_record_past_the_limit_is_refused(run):
    files = {"a.jsonl": json_lines({"text": "x" * (40 << 20), **SAMPLES[0]}, *SAMPLES)}
    assert "16 MiB" in refusal(run("score a.jsonl", files=files))


WRITERS = {
    "parquet": parquet.write_table,
    "csv": csv.write_csv,
    "jsonl": lambda table, path: path.write_text(json_lines(*table.to_pylist())),
}


@pytest.mark.parametrize("format", WRITERS)
def test_a_lake_whose_oldest_partition_lacks_a_column(run, tmp_path, format):
    for day, more in enumerate([{}, {"g": ["x", "y"]}, {"g": ["x", "x"]}]):
        (folder := tmp_path / "lake" / f"dt={day}").mkdir(parents=True)
        table = pa.table({"label": [1, 0], "pred": [1, 1]} | more)
        WRITERS[format](table, folder / f"part.{format}")
    grouped = se.evaluate(se.Grouped(se.Binary()), "lake", by="g")
    assert {key: each.rows for key, each in grouped.items()} == {None: 2, "x": 3, "y": 1}
    assert rows_and_accuracy(scored(run, "lake --where g=x")) == (3, 2 / 3)
    assert scored(run, 'lake --where g=""')["rows"] == 2
    assert "'h'" in refusal(run("score lake --by h"))
    assert "'g'" in refusal(run("score lake --weight g --by g"))


@pytest.mark.parametrize("before", [{}, {"m": [{"f": 1}]}])
def test_a_delta_table_that_gained_a_nested_field(run, before):
    write_deltalake("table", pa.table({"label": [1], "pred": [1]} | before))
    later = pa.table({"label": [0, 1], "pred": [1, 1], "m": [{"f": 2, "g": "x"}] * 2})
    write_deltalake("table", later, mode="append", schema_mode="merge")
    grouped = se.evaluate(se.Grouped(se.Binary()), "table", by="m.g")
    assert {key: each.accuracy() for key, each in grouped.items()} == {None: 1.0, "x": 0.5}
    assert rows_and_accuracy(scored(run, "table --where m.g=x")) == (2, 0.5)


@pytest.mark.parametrize("parts", ["year month day", "day month year", "year,month,day"])
def test_partitions_as_the_time(run, tmp_path, parts):
    for month, day in [("05", 13), ("5", 14), ("12", "01")]:
        (folder := tmp_path / f"lake/year=2024/month={month}/day={day}").mkdir(parents=True)
        parquet.write_table(pa.table({"label": [1], "pred": [1]}), folder / "a.parquet")
    scored(run, "lake --every day --save s --time", parts)
    starts = [f"{start:%Y-%m-%d}" for start in se.load("s").buckets()]
    assert starts == ["2024-05-13", "2024-05-14", "2024-12-01"]
    template = se.load("s").empty_like()
    assert se.evaluate(template, "lake", time=["year", "month", "day"]) == se.load("s")
    assert "every unit" in refusal(run("score lake --time year day"))


def test_a_date_and_a_time_of_day_in_two_columns(run):
    files = {"a.csv": lines("label,pred,d,t / 1,1,2024-05-13,08:30 / 1,1,2024-05-13,9:05")}
    scored(run, "a.csv --time d t --every 1h --save s", files=files)
    assert [start.hour for start in se.load("s").buckets()] == [8, 9]
