"""States that hold the same rows are not added together."""

import gzip
import json
import shutil
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import streameval as se
from streameval.files.locations.stores import File


def day(number, rows=3):
    lines = (f"{n % 2},{n % 3 % 2},{'eu' if n % 4 else 'us'},{n},{number}\n" for n in range(rows))
    return "label,pred,region,n,day\n" + "".join(lines)


@pytest.fixture
def days(run):
    Path("st").mkdir()
    for number in (1, 2, 3):
        run(f"score d{number}.csv --save st/d{number}.state", files={f"d{number}.csv": day(number)})


def test_merging_into_the_same_folder_twice_is_refused(run, days):
    assert run("merge st/*.state -o st/total.state").status == 0
    again = run("merge st/*.state -o st/total.state")
    assert (again.status, "st/total.state and st/d1.state" in again.err) == (2, True)
    assert se.load("st/total.state").rows == 9
    assert run("report st/total.state st/d1.state").status == 2
    assert run("report st/total.state st/d1.state --allow-overlap --format json").json["rows"] == 12


def test_however_the_files_were_grouped_named_or_compressed(run, days):
    run("score d1.csv d2.csv --save first")
    run("score d2.csv d3.csv --save second")
    shutil.copy("d1.csv", "copy.csv")
    run("score copy.csv --save copy")
    run("score d1.csv.gz --save zipped", files={"d1.csv.gz": gzip.compress(day(1).encode())})
    for other in ("second", "copy", "zipped"):
        assert run("report first", other).status == 2
    assert run("report first st/d3.state").status == 0


def test_python_refuses_what_the_command_refuses(run, days):
    whole = se.evaluate(se.Multiclass(), ["d1.csv", "d2.csv"])
    with pytest.raises(se.MergeError, match="allow_overlap=True"):
        whole + se.load("st/d1.state")
    assert whole.rows == 6
    assert whole.copy().merge(se.load("st/d1.state"), allow_overlap=True).rows == 9
    whole.save("whole")
    assert run("report whole st/d2.state").status == 2
    assert whole.reset().merge(se.load("st/d1.state")).rows == 3


def test_the_groups_of_one_file_can_be_added_again(run, days):
    grouped = se.evaluate(se.Grouped(se.Multiclass()), "d1.csv", by="region")
    assert grouped["eu"] + grouped["us"] == grouped.total()


@pytest.mark.parametrize(
    ("one", "other", "overlaps"),
    [
        ("region=eu", "region=us", False),
        ("region=eu", "region!=eu", False),
        ("n<4", "n>=4", False),
        ("n=2", "n>2", False),
        ("n<=4", "n>=4", True),
        ("n<4", "n<2", True),
        ("region=eu", "n>2", True),
        ("region=eu", "region=eu", True),
        ("region=eu", None, True),
    ],
)
def test_parts_of_one_file_merge_only_if_they_cannot_share_a_row(run, one, other, overlaps):
    Path("a.csv").write_text(day(1, rows=8))
    for name, where in (("one", one), ("other", other)):
        run(f"score a.csv --save {name}", f"--where {where}" if where else "")
    assert run("merge one other -o both").status == 2 * overlaps
    if not overlaps:
        assert run("report both one").status == 2


@pytest.mark.parametrize("rows", [1000, 50_000])
def test_a_file_that_has_grown_overlaps_its_earlier_self(run, rows):
    run("score log.csv --save before", files={"log.csv": day(1, rows)})
    run("score log.csv --save after", files={"log.csv": day(1, 2 * rows)})
    run("score log.csv --save next", files={"log.csv": day(2, rows)})
    assert [run("report before", other).status for other in ("after", "next")] == [2, 0]


def test_equal_bytes_in_other_partitions_and_empty_parts_are_no_overlap(run):
    for number in (1, 2):
        for folder, content in ((f"dt={number}", day(0)), ("dt=0", day(0, rows=0))):
            (path := Path(f"lake{number}", folder)).mkdir(parents=True)
            (path / "part.csv").write_text(content)
        run(f"score lake{number} --save s{number}")
    assert run("report s1 s2 --format json").json["rows"] == 6


def overlap(one, other, paths, **shared):
    """Return whether merging two readings of the same files is refused."""
    first, second = (se.evaluate(se.Multiclass(), paths, **shared, **each) for each in (one, other))
    try:
        first.merge(second)
    except se.MergeError:
        return True
    return False


def test_lists_of_records_in_one_file_are_apart(run):
    rows = [{"label": 1, "pred": 1}]
    Path("a.json").write_text(json.dumps({"dev": rows, "test": rows}))
    Path("b.jsonl").write_text(f"{json.dumps(rows[0])}\n" * 2)
    assert not overlap({"records": "dev"}, {"records": "test"}, "a.json")
    assert overlap({"records": "dev"}, {"records": "dev"}, "a.json")
    assert overlap({"records": "dev"}, {"records": "test"}, ["a.json", "b.jsonl"])


def test_sheets_of_one_workbook_are_apart(run):
    book = openpyxl.Workbook()
    for title in ("Q1", "Q2"):
        sheet = book.create_sheet(title)
        sheet.append(["label", "pred"])
        sheet.append([1, 1])
    book.save("a.xlsx")
    assert not overlap({"sheet": "Q1"}, {"sheet": "Q2"}, "a.xlsx")
    assert overlap({"sheet": "Q1"}, {"sheet": "q1"}, "a.xlsx")


def test_a_condition_on_a_file_with_no_header_is_on_a_place(run):
    Path("a.csv").write_text("1,1,x,y\n")
    Path("b.csv").write_text("0,0,y,y\n")
    paths = ["a.csv", "b.csv"]
    assert not overlap({"where": "g=x"}, {"where": "g=y"}, paths, columns="label,pred,g,h")
    one = {"columns": "label,pred,g,h", "where": "g=x"}
    assert overlap(one, {"columns": "label,pred,h,g", "where": "g=y"}, paths)


def test_conditions_on_other_spellings_of_a_number_may_share_rows(run):
    Path("a.csv").write_text("label,pred,v\n1,1,1.10\n1,1,1.1\n")
    assert overlap({"where": "v=1.10"}, {"where": "v!=1.1"}, "a.csv")


def test_partitions_that_are_ruled_out_are_not_opened_for_a_fingerprint(run, monkeypatch):
    for number in range(3):
        Path(f"lake/dt={number}").mkdir(parents=True)
        Path(f"lake/dt={number}/a.csv").write_text(day(number))
    opened = []
    read = File.read
    monkeypatch.setattr(File, "read", lambda file: opened.append(file.keys["dt"]) or read(file))
    part = se.evaluate(se.Multiclass(), "lake", where="dt=1")
    assert set(opened) == {"1"}
    with pytest.raises(se.MergeError):
        part.merge(se.evaluate(se.Multiclass(), "lake"))


def state_of(path, **options):
    return se.evaluate(se.Multiclass(), path, **options)


def are_refused(one, other):
    try:
        se.from_bytes(one.to_bytes()).merge(other)
    except se.MergeError:
        return True
    return False


def test_a_partition_is_known_however_it_is_reached(run, monkeypatch):
    for number in (1, 2):
        Path(f"lake/dt={number}").mkdir(parents=True)
        Path(f"lake/dt={number}/p.csv").write_text(day(0))
    Path("latest").symlink_to("lake/dt=1")
    shutil.copytree("lake", "run=2/lake")
    lake = state_of("lake")
    second_day = state_of("lake/dt=2")
    assert are_refused(lake, state_of("run=2/lake"))
    by_link = state_of("latest")
    monkeypatch.chdir("lake/dt=1")
    for first_day in (by_link, state_of("p.csv")):
        assert are_refused(lake, first_day)
        assert not are_refused(second_day, first_day)


def test_a_delta_table_overlaps_itself_after_compaction_but_not_after_an_overwrite(run):
    def write(number, mode):
        table = pa.table({"label": [number] * 2, "pred": [number] * 2, "dt": [1, 2], "n": [1, 2]})
        write_deltalake("t", table, mode=mode, partition_by="dt")

    for number in range(3):
        write(number, "append")
    before = state_of("t")
    first_day = state_of("t/dt=1")
    low = state_of("t", where="n<2")
    DeltaTable("t").optimize.compact()
    write(3, "append")
    DeltaTable("t").optimize.compact()
    assert are_refused(before, state_of("t"))
    assert are_refused(first_day, state_of("t/dt=1"))
    assert not are_refused(first_day, state_of("t/dt=2"))
    assert not are_refused(low, state_of("t", where="n>=2"))
    write(4, "overwrite")
    assert not are_refused(before, state_of("t"))


@pytest.mark.parametrize(("rows", "overlaps"), [(2, False), (2000, True)])
@pytest.mark.parametrize("id", [None, "id"])
def test_equal_small_predictions_are_told_apart_by_their_labels(run, id, rows, overlaps):
    for name in "ab":
        Path(f"p{name}.csv").write_text("id,pred\n" + "".join(f"{n},x\n" for n in range(rows)))
        truth = "".join(f"{n},{name if n else 'x'}\n" for n in range(rows))
        Path(f"t{name}.csv").write_text("id,label\n" + truth)
    first = state_of("pa.csv", truth="ta.csv", id=id)
    assert are_refused(first, state_of("pb.csv", truth="tb.csv", id=id)) == overlaps
    assert are_refused(first, state_of("pb.csv", truth="ta.csv", id=id))
    assert are_refused(first, state_of("pa.csv", truth="tb.csv", id=id)) == (overlaps or bool(id))
