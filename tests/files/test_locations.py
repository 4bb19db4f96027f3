"""Folders and tables as pipelines leave them."""

import bz2
import gzip
import io
import pickle

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

NO_KEY = "__HIVE_DEFAULT_PARTITION__"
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


def test_links_to_folders_and_unusual_suffixes_are_read(run, lake, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "b.csv").write_text(ROW)
    (elsewhere / "c.csv.bz2").write_bytes(bz2.compress(ROW.encode()))
    for name in ("a.parq", "a.parquet.gzip", "000000_0"):
        pq.write_table(TABLE, lake / name)
    for name, target in (("linked", elsewhere), ("current", lake), ("loop", lake.parent)):
        (lake.parent / name).symlink_to(target)
    ran = run("score lake --format json")
    assert (ran.json["rows"], ran.err) == (6, "")


@pytest.mark.parametrize("path", ["lake", "lake/*/*.csv"])
def test_finished_data_with_a_name_like_a_marker_is_read(run, lake, path):
    for name in ("run.partial/a.csv", "_id=3/a.csv", "b/model.inprogress_fix.csv"):
        (lake.parent / name).parent.mkdir()
        (lake.parent / name).write_text(ROW)
    assert run(f"score {path} --format json").json["rows"] == 4


def test_an_empty_parquet_part_and_a_broken_link_are_errors(run, lake):
    (lake / "b.csv").symlink_to("gone.csv")
    assert "b.csv: no such file" in run("score lake/*/*").err
    (lake / "b.csv").unlink()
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
    def opened_then_overwritten(folder, **options):
        table = DeltaTable(folder)
        write_deltalake(folder, pa.concat_tables([TABLE] * 2), mode="overwrite")
        return table

    write_deltalake(tmp_path / "table", TABLE)
    monkeypatch.setattr("deltalake.DeltaTable", opened_then_overwritten)
    assert run("score table --format json").json["rows"] == 1


def test_a_delta_tables_keys_and_later_columns(run, tmp_path):
    first = TABLE.append_column("site", [["50% a/b"]])
    write_deltalake(tmp_path / "table", first, partition_by="site")
    later = first.append_column("v", [[2]]).set_column(2, "site", pa.array([None], pa.string()))
    write_deltalake(tmp_path / "table", later, mode="append", schema_mode="merge")
    groups = run("score table --by site v --format json").json["groups"]
    assert [each["key"] for each in groups] == [["50% a/b", None], [None, 2]]
    assert run("score table --where v>1 --format json").json["rows"] == 1


def test_what_a_shell_lists_of_a_folder_or_table(run, lake, tmp_path):
    for name, content in {"_SUCCESS": "", "part-1.csv": "", "a.csv._COPYING_": ROW}.items():
        (lake / name).write_text(content)
    (lake / "part-2.csv.gz").write_bytes(gzip.compress(b""))
    ran = run("score --format json", *lake.iterdir())
    assert (ran.json["rows"], "a.csv._COPYING_: passed over" in ran.err) == (1, True)
    for _ in range(2):
        write_deltalake(tmp_path / "table", TABLE, mode="overwrite")
    assert run("score --format json", *(tmp_path / "table").iterdir()).json["rows"] == 1


@pytest.fixture
def hive(tmp_path):
    for region, day, pred in [("eu", 1, "cat"), ("a%2Fb", 2, "dog"), (NO_KEY, 3, "cat")]:
        folder = tmp_path / "hive" / f"region={region}" / f"day=2024-01-0{day}" / "label=cat"
        folder.mkdir(parents=True)
        (folder / "part-0.csv").write_text(f"A title\npred,n\n{pred},1\n{pred},2\n")
        pq.write_table(pa.table({"pred": [pred], "n": [3]}), folder / "part-1.parquet")
    return tmp_path / "hive"


@pytest.mark.parametrize("path", ["hive", "hive/*", "hive/**", "hive/**/part-*"])
def test_partition_keys_are_columns(run, hive, path):
    found = run(f"score {path} --by REGION --time day --every day --format json").json
    accuracy = {each["key"]: each["metrics"]["accuracy"] for each in found["groups"]}
    assert accuracy == {"a/b": 0, "eu": 1, None: 1}
    assert [(w["start"][:10], w["rows"]) for w in found["windows"]] == [
        (f"2024-01-0{day}", 3) for day in (1, 2, 3)
    ]


def test_keys_reach_tables_logs_and_no_bare_file(run, tmp_path):
    write_deltalake(tmp_path / "runs" / "pred=bert", TABLE)
    assert run("score runs --by pred --format json").json["groups"][0]["key"] == "cat"
    write_deltalake(tmp_path / "model=a", TABLE)
    (tmp_path / "pred=x").mkdir()
    files = {"model=a/log.csv": ROW, "pred=x/p.txt": "a\nb\n", "t.txt": "a\nb\n"}
    for command in ("score model=a", "follow model=a/log.csv --state s --once"):
        assert run(command, "--by model --format json", files=files).json["groups"][0]["key"] == "a"
    assert run("score pred=x/p.txt --truth t.txt --require accuracy>=1 --expect-rows 2").status == 0


def test_a_files_own_column_comes_before_a_key(run, tmp_path):
    (tmp_path / "label=x").mkdir()
    files = {"label=x/a.csv": "y_true,pred\na,a\n"}
    assert run("score label=x --require accuracy>=1", files=files).status == 0
    assert "'y_true', 'pred', 'label'" in run("score label=x --by lable").err


@pytest.mark.parametrize("where", ["region=eu", "day<2024-01-02"])
def test_a_partition_that_is_not_wanted_is_not_opened(run, hive, where):
    next(hive.glob("region=a*/*/*/*.parquet")).write_bytes(b"PAR1 damaged")
    assert run("score hive").status == 2
    assert run(f"score hive --where {where} --where n>1 --format json").json["rows"] == 2


def test_a_bad_row_among_many_small_files_is_located(run, hive):
    next(hive.glob("region=eu/*/*/*.csv")).write_text("pred,n\ncat,1\n,2\n")
    assert "region=eu/day=2024-01-01/label=cat/part-0.csv, line 3" in run("score hive").err


def test_true_labels_in_a_folder(run, tmp_path):
    (tmp_path / "gold").mkdir()
    files = {"gold/a.csv": "id,label\n1,a\n", "gold/b.csv": "Y_TRUE,id\nb,2\n"}
    files["p.csv"] = "id,pred\n2,b\n1,a\n"
    assert run("score p.csv --truth gold --id id --require accuracy>=1", files=files).status == 0


def test_a_delta_table_needs_its_extra(run, lake, monkeypatch):
    (lake / "_delta_log").mkdir()
    assert "Delta log cannot be read" in run("score lake").err
    monkeypatch.setattr("streameval.files.locations.delta.find_spec", lambda name: None)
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
