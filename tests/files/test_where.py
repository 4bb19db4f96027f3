"""`--where` keeps the same rows from every format."""

from datetime import date, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streameval as se

TABLE = pa.table(
    {
        "label": list("abcd"),
        "pred": list("abcd"),
        "v": [1, 2, None, 10],
        "p": pa.array([0.1, 0.7, None, 0.9], pa.float32()),
        "id": [2**60, 2**60 + 1, 3, 4],
        "a region": ["eu", " us", None, "a, b"],
        "version": ["1.10", "1.1", "007", "x"],
        "ok": [True, False, True, None],
        "day": [date(2024, 1, day) for day in (1, 2, 10)] + [None],
        "at": [datetime(2024, 1, 1, hour) for hour in (1, 2, 3)] + [None],
    }
)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("where")
    frame = TABLE.to_pandas(types_mapper=pd.ArrowDtype).astype({"p": "float32"})
    frame.to_csv(folder / "a.csv", index=False)
    pd.read_csv(folder / "a.csv", dtype={"version": str}).to_json(
        folder / "a.jsonl", orient="records", lines=True
    )
    for rows in (1, 2, 4):
        pq.write_table(TABLE, folder / f"{rows}.parquet", row_group_size=rows)
    return list(folder.iterdir())


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("v>1", "bd"),
        (" V <= 2.0 ", "ab"),
        ("v!=2", "ad"),
        ("v=''", "c"),
        ('v!=""', "abd"),
        ("v in (1, 10)", "ad"),
        ("v not in [1]", "bd"),
        (["v>1", "v<10"], "b"),
        ("p>=0.7", "bd"),
        ("p==0.1", "a"),
        (f"id={2**60}", "a"),
        ("a region=us", "b"),
        ("`a region` in (eu, 'a, b')", "ad"),
        ("a region<f", "ad"),
        ("version='1.10'", "a"),
        ("version=1.1", "b"),
        ("version=7", "c"),
        ("ok=true", "ac"),
        ("day>=2024-01-02", "bc"),
        ("day=10 Jan 2024", "c"),
        ("at>2024-01-01T03:30+02:00", "bc"),
        ("at!=2024-01-01 02:00", "ac"),
    ],
    ids=str,
)
def test_conditions(files, where, kept):
    for path in files:
        assert se.evaluate(se.Multiclass(), path, where=where).labels == list(kept), path.name


@pytest.mark.parametrize(
    "where",
    [
        "v",
        "v>",
        "1<v<3",
        "v=>1",
        "v>1 and v<3",
        "a=b or c",
        "v>''",
        "day>1/2/2024",
        "exit()",
        "n>1,000",
        "v>=1.9.0",
        "t>10:00",
    ],
)
def test_what_is_no_condition_is_refused_before_reading(where):
    with pytest.raises(se.InputError, match="where="):
        se.evaluate(se.Multiclass(), "absent.csv", where=where)


def test_rows_that_are_left_out_may_hold_anything(run):
    files = {"a.csv": "label,pred,v,w\na,a,2,1\n,,0,x\na,b,high,1\n"}
    assert "line 4, column 'v': 'high' cannot be" in run("score a.csv --where v>1", files=files).err
    found = run("score a.csv --where v>1 --where w>0 --on-bad-row skip --format json").json
    assert (found["rows"], found["skipped"]) == (1, 1)
    ran = run("score a.csv --where v=9 --require accuracy>=0")
    assert (ran.status, "no row meets 'v=9'" in ran.err) == (1, True)


def test_paired_rows_stay_in_step(run):
    pq.write_table(pa.table({"pred": list("abc"), "v": [0, 1, 1]}), "a", row_group_size=1)
    found = run("score a --truth t --where v=1 --format json", files={"t": "x\nb\nc\n"}).json
    assert (found["rows"], found["metrics"]["accuracy"]) == (2, 1)


def test_a_row_group_that_is_not_wanted_is_not_read(run, tmp_path):
    table = pa.table({"label": ["a", "a", "a", None], "pred": ["a"] * 4, "v": [0, 1, 2, 3]})
    pq.write_table(table, "a", row_group_size=2)
    with open("a", "r+b") as file:
        file.seek(4)
        file.write(b"\xff" * 20)
    assert run("score a --on-bad-row skip").status == 2
    assert "a, row 4" in run("score a --where v>1").err
    assert run("score a --where v=2 --format json").json["rows"] == 1


@pytest.mark.parametrize(
    ("cells", "flags", "kept"),
    [
        (["9999-12-31", "2024-01-01"], "--where t!=9999-12-31", 1),
        (["9999-12-31", "2023-01-01", ""], "--where t>2024-01-01", 1),
        (
            ["02/05/2024", "2024-05-02", "04/05/2024"],
            "--where t=2024-05-02 --time-format %d/%m/%Y",
            2,
        ),
        ([45296.5, 45500], "--where t<2024-03-01 --time-format excel", 1),
        ([20240105, 20240601], "--where t<2024-03-01", 1),
        (["02/05/2024"], "--where t!=2024-05-02", None),
        ([45296.5], "--where t<2024-03-01", None),
    ],
)
def test_times_are_compared_or_refused(run, cells, flags, kept):
    files = {"a.csv": "label,pred,t\n" + "".join(f"a,a,{each}\n" for each in cells)}
    ran = run("score a.csv --format json", flags, files=files)
    assert ran.json["rows"] == kept if kept else "--time-format" in ran.err


def test_a_files_own_column_is_not_judged_by_its_folder(run, tmp_path):
    for day in ("2024-05-01", "2024-05-02"):
        (folder := tmp_path / "lake" / f"date={day}").mkdir(parents=True)
        (folder / "a.csv").write_text(f"label,pred,date\na,a,{day} 08:00\na,b,{day} 15:00\n")
    assert run("score lake --where date>=2024-05-01T12:00 --format json").json["rows"] == 3


def test_rows_that_are_left_out_need_no_true_label(run):
    files = {"p.csv": "id,pred,v\n1,a,0\n1,a,1\n2,b,0\n9,b,0\n", "t.csv": "id,label\n1,a\n2,a\n"}
    found = run("score p.csv --truth t.csv --id id --where v=1 --format json", files=files).json
    assert (found["rows"], found["metrics"]["accuracy"]) == (1, 1)


def test_a_column_of_maps_is_a_bad_row(run):
    maps = pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8()))
    pq.write_table(pa.table({"label": [1], "pred": [1], "m": maps}), "a")
    assert "cannot be compared" in run("score a --where m=1").err
