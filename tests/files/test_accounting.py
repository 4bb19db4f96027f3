"""Every file in a folder is read, or known to hold no rows, or refused."""

import bz2
import gzip
import json
import os
import sqlite3
from contextlib import closing, contextmanager
from functools import partial
from types import SimpleNamespace

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

import streameval as se

RIGHT = "label,pred\na,a\nb,b\n"
WRONG = "label,pred\na,b\nb,a\n"


def table(rows, pred="a"):
    return pa.table({"label": ["a"] * rows, "pred": [pred] * rows})


@pytest.fixture
def folder(run, tmp_path):
    (tmp_path / "d").mkdir()
    (tmp_path / "d" / "a.csv").write_text(RIGHT)
    return tmp_path / "d"


def rows_and_accuracy(run, path):
    ran = run("score", path, "--format json")
    acc = se.evaluate(se.Multiclass(), path)
    assert (ran.json["rows"], ran.err) == (acc.rows, "")
    return acc.rows, acc.accuracy()


def refusal(run, path):
    with pytest.raises(se.InputError):
        se.evaluate(se.Multiclass(), path)
    ran = run("score", path)
    assert (ran.status, ran.out) == (2, "")
    return ran.err


@pytest.mark.parametrize(
    "name", ["b.csv.bz2", "000000_0", "000000_0.gz", "20240105_00012_ab1cd", "part.0", "b.xlsx"]
)
def test_data_is_read_however_its_writer_names_it(run, folder, name):
    wrong = pd.DataFrame({"label": ["a", "b"], "pred": ["b", "a"]})
    if name.endswith((".bz2", ".gz")):
        wrong.to_csv(folder / name)
    elif name.endswith(".xlsx"):
        wrong.to_excel(folder / name)
    else:
        wrong.to_parquet(folder / name)
    assert rows_and_accuracy(run, "d") == (4, 0.5)


@pytest.mark.parametrize(
    "name",
    ["a.csv.1", "a.csv.bak", "a.csv~", "part-0.csv.orig", "b.dat", "_b.csv", "_old/b.csv", "b.zip"],
)
def test_a_file_that_may_or_may_not_count_is_refused(run, folder, name):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(WRONG)
    assert name.partition("/")[0] in refusal(run, "d")
    assert rows_and_accuracy(run, "d/a*.csv") == (2, 1)
    (folder / name).rename(folder / "b.csv")
    if "/" in name:
        (folder / "_old").rmdir()
    assert rows_and_accuracy(run, "d") == (4, 0.5)


def test_what_holds_no_rows_is_left_out(run, folder):
    for name in ("README.md", "README.txt", "LICENSE", "plot.png", "run.py", "a.csv.sha256"):
        (folder / name).write_text("Some words\n")
    (folder / "job.done").touch()
    assert run("score d --save d/a.state --html d/a.html").status == 0
    assert rows_and_accuracy(run, "d") == (2, 1)


@pytest.mark.parametrize("name", ["b.csv", "day=2"])
def test_a_broken_link_is_refused(run, folder, name):
    (folder / name).symlink_to("gone")
    assert "the link is broken" in refusal(run, "d")


def test_a_pipe_in_a_folder_is_refused(run, folder):
    os.mkfifo(folder / "b.csv")
    assert "b.csv" in refusal(run, "d")


@pytest.mark.parametrize("path", ["d", "d/*", "d/a.csv*"])
@pytest.mark.parametrize(("suffix", "codec"), [(".gz", gzip), (".bz2", bz2)])
def test_a_file_beside_its_compressed_copy_is_refused(run, folder, path, suffix, codec):
    (folder / f"a.csv{suffix}").write_bytes(codec.compress(RIGHT.encode()))
    assert "one file twice" in refusal(run, path)
    (folder / "a.csv").unlink()
    assert rows_and_accuracy(run, path) == (2, 1)


@pytest.mark.parametrize("has_inodes", [True, False])
def test_a_listing_without_inodes(run, tmp_path, monkeypatch, has_inodes):
    """As on Windows, where only `os.stat` has them, and on some drives not even that."""
    real_scandir = os.scandir
    real_stat = os.stat

    def without_inode(status):
        fields = {name: getattr(status, name) for name in dir(status) if name.startswith("st_")}
        return SimpleNamespace(**fields | {"st_ino": 0, "st_dev": 0})

    def listed(entry):
        status = without_inode(entry.stat())
        return SimpleNamespace(path=entry.path, stat=lambda: status, is_symlink=entry.is_symlink)

    @contextmanager
    def scandir(path):
        with real_scandir(path) as entries:
            yield list(map(listed, entries))

    for day in (1, 2, 3):
        (tmp_path / f"d/dt={day}").mkdir(parents=True)
        (tmp_path / f"d/dt={day}/a.csv").write_text(RIGHT)
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        if not has_inodes:
            patch.setattr(os, "stat", lambda *a, **k: without_inode(real_stat(*a, **k)))
        rows = se.evaluate(se.Multiclass(), "d").rows
        with pytest.raises(se.InputError, match="named twice"):
            se.evaluate(se.Multiclass(), ["d", "d/dt=1/a.csv"])
    assert rows == 6


def write_job(folder, job, pred, commits=True, removed=()):
    """Write what a Databricks job leaves, and return the name of its data file."""
    name = f"part-00000-tid-{job}-5f1c-1-c000.snappy.parquet"
    pq.write_table(table(100, pred), folder / name)
    (folder / f"_started_{job}").touch()
    if commits:
        changes = {"added": [name], "removed": list(removed)}
        (folder / f"_committed_{job}").write_text(json.dumps(changes))
    return name


@pytest.mark.parametrize("path", [".", "*", "*.parquet"])
def test_only_what_databricks_committed_is_read(run, tmp_path, path):
    overwritten = write_job(tmp_path, 100, "b")
    write_job(tmp_path, 111, "b", commits=False)
    write_job(tmp_path, 222, "a", removed=[overwritten])
    pq.write_table(table(100, "b"), tmp_path / "part-00000-tid-222-5f1c-2-c000.snappy.parquet")
    assert rows_and_accuracy(run, path) == (100, 1)


def test_an_open_job_whose_files_are_unknown_is_refused(run, folder):
    (folder / "_started_111").touch()
    assert "no _committed_111" in refusal(run, "d")
    (folder / "_committed_111").write_text("{cut")
    assert "cannot be read" in refusal(run, "d")
    (folder / "_committed_111").write_text('{"added": ["a.csv"], "removed": []}')
    assert rows_and_accuracy(run, "d") == (2, 1)


def add_to_log(folder, path, size):
    add = {"path": path, "size": size, "partitionValues": {}}
    add |= {"modificationTime": 0, "dataChange": True}
    (folder / "_delta_log" / f"{1:020}.json").write_text(json.dumps({"add": add}) + "\n")


@pytest.mark.parametrize("source", ["a source", "z"])
@pytest.mark.parametrize("form", ["file://", "file:", ""])
def test_a_shallow_clone_has_its_sources_rows(run, tmp_path, source, form):
    write_deltalake(tmp_path / source, table(100))
    write_deltalake(tmp_path / "clone", table(10))
    (file,) = (tmp_path / source).glob("*.parquet")
    uri = form + file.as_uri().removeprefix("file://")
    add_to_log(tmp_path / "clone", uri, file.stat().st_size)
    assert rows_and_accuracy(run, "clone") == (110, 1)
    assert "shallow clone" in refusal(run, "clone/*.parquet")
    file.unlink()
    assert file.name in refusal(run, "clone")


@pytest.mark.parametrize("name", ["50%", "a%20b", "run=a%2Fb"])
def test_a_delta_table_with_a_percent_sign_in_its_name(run, tmp_path, name):
    for rows in (5, 3):
        write_deltalake(tmp_path / "table", table(rows), mode="overwrite")
    (tmp_path / "table").rename(tmp_path / name)
    assert rows_and_accuracy(run, name) == (3, 1)


def test_an_empty_delta_table_has_no_rows(run, tmp_path):
    DeltaTable.create(tmp_path / "new", table(1).schema)
    write_deltalake(tmp_path / "cleared", table(3))
    DeltaTable(tmp_path / "cleared").delete()
    for name in ("new", "cleared"):
        assert run("score", name, "--by g --save s --format json").json["rows"] == 0
        assert se.evaluate(se.Multiclass(), name).rows == 0
        assert run("score", name, "--require accuracy>=0").status == 1


def test_a_file_that_is_no_table_is_called_what_it_is(run):
    se.Binary().save("a.state")
    with closing(sqlite3.connect("a.db")) as database:
        database.execute("create table t (label, pred)")
    with duckdb.connect("b.db") as database:
        database.execute("create table t (label int)")
    for name, kind in {"a.state": "a saved state", "a.db": "SQLite", "b.db": "DuckDB"}.items():
        assert kind in refusal(run, name)


@pytest.mark.parametrize("suffix", ["arrow", "xlsx", "parquet", "csv"])
@pytest.mark.parametrize("rows", [0, 1, 500])
def test_equal_files_are_refused_only_if_they_have_many_rows(tmp_path, suffix, rows):
    def write(name, size):
        labels = pd.Series([f"class {row % 7}" for row in range(size)], dtype="string")
        frame = pd.DataFrame({"label": labels, "pred": labels})
        writers = {
            "arrow": frame.to_feather,
            "xlsx": partial(frame.to_excel, index=False),
            "parquet": frame.to_parquet,
            "csv": partial(frame.to_csv, index=False),
        }
        writers[suffix](tmp_path / f"{name}.{suffix}")

    write("a", rows)
    write("c", 3)
    (tmp_path / f"b.{suffix}").write_bytes((tmp_path / f"a.{suffix}").read_bytes())
    if rows == 500:
        with pytest.raises(se.InputError, match="the same bytes"):
            se.evaluate(se.Multiclass(), tmp_path)
    else:
        assert se.evaluate(se.Multiclass(), tmp_path).rows == 2 * rows + 3
