"""Folders and tables as pipelines leave them."""

import bz2
import io
import pickle

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

ROW = "label,pred\ncat,cat\n"
TABLE = pa.table({"label": ["cat"], "pred": ["cat"]})


@pytest.fixture
def lake(tmp_path):
    (folder := tmp_path / "lake" / "day=1").mkdir(parents=True)
    (folder / "part-0.csv").write_text(ROW)
    return folder


@pytest.mark.parametrize("path", ["lake", "lake/", "lake/*", "lake/**", "lake/*/*", "lake/**/*"])
def test_markers_and_unfinished_and_empty_parts_are_left_out(run, lake, path):
    (lake.parent / "_temporary").mkdir()
    for name in ("_SUCCESS", "../_SUCCESS", "part-1.csv", "part-2"):
        (lake / name).touch()
    for name in ("part-3.inprogress.7f", "part-4.csv._COPYING_", "../_temporary/part-5.csv"):
        (lake / name).write_text(ROW)
    ran = run(f"score {path} --format json")
    assert (ran.json["rows"], ran.err) == (1, "")


@pytest.mark.parametrize("path", ["_old", "_old/*", "_o*/*.csv", "*/*.tmp", "lake/../_old/*"])
def test_what_is_left_out_is_read_if_it_is_asked_for(run, lake, tmp_path, path):
    (tmp_path / "_old").mkdir()
    for name in ("_old/a.csv", "lake/a.tmp"):
        (tmp_path / name).write_text(ROW)
    assert run(f"score {path} --format json").json["rows"] == 1


def test_every_other_file_is_read_or_named(run, lake, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "b.csv").write_text(ROW)
    (elsewhere / "b.csv.bz2").write_bytes(bz2.compress(ROW.encode()))
    (lake / "_draft.csv").write_text(ROW)
    for name in ("a.parq", "a.parquet.gzip", "000000_0"):
        pq.write_table(TABLE, lake / name)
    for name, target in (("linked", elsewhere), ("current", lake), ("loop", lake.parent)):
        (lake.parent / name).symlink_to(target)
    ran = run("score lake --format json")
    assert ran.json["rows"] == 4
    assert all(name in ran.err for name in ("000000_0", "b.csv.bz2", "_draft.csv"))
    assert run("score elsewhere/b.csv.bz2 --format json").json["rows"] == 1


@pytest.mark.parametrize("path", ["lake", "lake/*/*.csv"])
def test_finished_data_with_a_name_like_a_marker_is_read(run, lake, path):
    for name in ("run.partial/a.csv", "_id=3/a.csv", "b/model.inprogress_fix.csv"):
        (lake.parent / name).parent.mkdir()
        (lake.parent / name).write_text(ROW)
    assert run(f"score {path} --format json").json["rows"] == 4


def test_an_empty_parquet_part_and_a_broken_link_are_errors(run, lake):
    (lake / "b.csv").symlink_to("gone.csv")
    assert "b.csv: no such file" in run("score lake/*/*").err
    (lake / "a.parquet").touch()
    ran = run("score lake")
    assert (ran.status, "a.parquet" in ran.err) == (2, True)


@pytest.mark.parametrize("path", ["table", "."])
def test_a_delta_table_is_read_at_its_current_version(run, tmp_path, path):
    def rows(pred):
        return pa.table({"label": ["a", "b"] * 2, "pred": pred, "site": ["x y", "50%"] * 2})

    write_deltalake(tmp_path / "table", rows(["b", "a"] * 2), partition_by="site")
    write_deltalake(tmp_path / "table", rows(["a", "b"] * 2), mode="overwrite")
    found = run(f"score {path} --format json").json
    assert (found["rows"], found["metrics"]["accuracy"]) == (4, 1)
    for inside, kept in {"*": 4, "*/*.parquet": 4, "**/*.parquet": 4, "site=x%20y": 2}.items():
        found = run(f"score table/{inside} --format json").json
        assert (found["rows"], found["metrics"]["accuracy"]) == (kept, 1)
    DeltaTable(tmp_path / "table").alter.set_table_properties(
        {"delta.enableDeletionVectors": "true"}
    )
    assert "deletion vectors" in run("score table").err


def test_a_delta_table_is_read_at_one_version_while_it_is_written(run, tmp_path, monkeypatch):
    def opened_then_overwritten(folder):
        table = DeltaTable(folder)
        write_deltalake(folder, pa.concat_tables([TABLE] * 2), mode="overwrite")
        return table

    write_deltalake(tmp_path / "table", TABLE)
    monkeypatch.setattr("deltalake.DeltaTable", opened_then_overwritten)
    assert run("score table --format json").json["rows"] == 1


def test_a_delta_table_needs_its_extra(run, lake, monkeypatch):
    (lake / "_delta_log").mkdir()
    assert "Delta log cannot be read" in run("score lake").err
    monkeypatch.setattr("streameval.sources.locations.tables.find_spec", lambda name: None)
    assert "streameval[delta]" in run("score lake").err


@pytest.mark.parametrize(
    ("kind", "file"),
    [("Hudi", ".hoodie/hoodie.properties"), ("Iceberg", "metadata/1.metadata.json")],
)
def test_other_tables_are_refused_by_name(run, lake, kind, file):
    (lake / file).parent.mkdir()
    (lake / file).touch()
    ran = run("score lake")
    assert (ran.status, f"{kind} tables are not read" in ran.err) == (2, True)


def test_concatenated_arrow_streams(run):
    def stream(table):
        with pa.ipc.new_stream(sink := io.BytesIO(), table.schema) as writer:
            writer.write_table(table)
        return sink.getvalue()

    assert (
        run("score a.arrows --format json", files={"a.arrows": stream(TABLE) * 3}).json["rows"] == 3
    )
    mixed = stream(TABLE) + stream(TABLE.select(["pred"]))
    assert "columns differ" in run("score a.arrows", files={"a.arrows": mixed}).err


def test_json_lines_with_spaces_in_a_file_named_json(run):
    files = {"a.json": '{ "label": 1, "pred": 1 }\n' * 2}
    assert run("score a.json --format json", files=files).json["rows"] == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps([1]), "pickle"),
        (b"FEA1\0\0\0\0\xff", "Feather 1"),
        (bz2.compress(b"a"), ".bz2"),
    ],
)
def test_a_file_that_is_not_read_is_called_what_it_is(run, content, message):
    assert message in run("score a.npy", files={"a.npy": content}).err


def test_a_url_is_called_one(run):
    assert "URL is not read" in run("score http://127.0.0.1/a.csv").err
