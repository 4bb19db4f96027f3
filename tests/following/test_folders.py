"""Following a folder counts each finished file once, and ends with what `score` gives."""

import gzip
import itertools
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import streameval as se
from streameval import storage
from streameval.following import counted_files, folder
from tests.following.logs import append, gaps

ONCE = "follow lake --state s --once"
GATE = "--require accuracy>=0"
LONG_AGO = itertools.count(1_700_000_000)


@pytest.fixture(autouse=True)
def lake(run, monkeypatch):
    monkeypatch.setattr(folder, "QUIET_SECONDS", 0.05)
    os.mkdir("lake")


def table(seed, rows=100):
    rng = np.random.default_rng(seed)
    ids = np.arange(rows) + seed * 1000
    columns = {"id": ids, "label": rng.integers(0, 2, rows), "pred": rng.integers(0, 2, rows)}
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(seed * 86_400 + ids % 1000, "s")
    return pd.DataFrame(columns | {"score": rng.random(rows).round(6), "ts": times})


def write(path, frame):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        frame.to_parquet(path, index=False)
    elif path.suffix == ".feather":
        frame.to_feather(path)
    elif "json" in path.suffix:
        frame.to_json(path, orient="records", lines=path.suffix == ".jsonl", date_format="iso")
    else:
        frame.to_csv(path, index=False)
    os.utime(path, (next(LONG_AGO),) * 2)


def equals_score(run, flags="", source="lake"):
    ran = run(f"follow {source} --state s --once", flags)
    assert ran.status == 0, ran.err
    assert run(f"score {source} --save whole", flags).status == 0
    return se.load("s") == se.load("whole") and not gaps()


@pytest.mark.parametrize("source", ["lake", "lake/*/*"])
def test_a_lake_of_every_format(run, source):
    for seed, suffix in enumerate(["parquet", "csv", "csv.gz", "jsonl", "json", "feather"]):
        write(f"lake/region={seed % 2}/{seed}.{suffix}", table(seed))
        write(f"lake/region=0/.hidden{seed}.csv", table(50))
        write(f"lake/_temporary/{seed}.csv", table(51))
        assert equals_score(run, "--by region --time ts --every day", source)
    assert "hold the same rows" in run("report s whole").err


def test_the_state_lies_in_the_folder_and_resumes_alone(run):
    with se.follow(se.Binary(), "lake", state="lake/counts") as follower:
        assert follower.poll().rows == 0
        write("lake/a.parquet", table(0))
        assert follower.poll().rows == 100
    write("lake/b.csv", table(1))
    assert run("follow --state lake/counts --once").status == 0
    assert se.load("lake/counts") == se.evaluate(se.Binary(), "lake/?.*")


@pytest.mark.parametrize("name", ["b.parquet", "b.csv", "b.csv.gz", "b.json"])
def test_an_unfinished_file_waits_and_passes_no_gate(run, name):
    write("lake/a.csv", table(0))
    write(name, table(1))
    whole = Path(name).read_bytes()
    append(whole[:-30], f"lake/{name}")
    assert run(ONCE, GATE).status == 1
    assert se.load("s").rows == 100
    append(whole[-30:], f"lake/{name}")
    assert run(ONCE, GATE).status == 0
    assert equals_score(run)


def test_a_file_that_grows_gives_only_the_rest(run):
    write("lake/a.csv", table(0))
    run(ONCE)
    append(table(1).to_csv(index=False, header=False), "lake/a.csv")
    assert equals_score(run)


@pytest.mark.parametrize("rows", [10, 100])
def test_a_file_that_grows_and_is_renamed_gives_only_the_rest(run, rows):
    write("lake/a.csv", table(0, rows))
    run(ONCE)
    append(table(1).to_csv(index=False, header=False), "lake/a.csv")
    os.rename("lake/a.csv", "lake/final.csv")
    assert equals_score(run)


@pytest.mark.parametrize("rows", [2, 100])
def test_moved_files_count_once(run, rows):
    write("lake/a.csv", table(0, rows))
    run(ONCE)
    os.renames("lake/a.csv", "lake/done/b.csv")
    write("lake/a.csv", table(1, rows))
    assert equals_score(run)
    shutil.copy2("lake/a.csv", "lake/done/c.csv")
    os.remove("lake/a.csv")
    assert equals_score(run)
    Path("lake/done/c.csv.gz").write_bytes(gzip.compress(Path("lake/done/c.csv").read_bytes()))
    os.remove("lake/done/c.csv")
    assert equals_score(run)


@pytest.mark.parametrize(("choice", "rows", "gap"), [("read", 200, 0), ("skip", 100, 1)])
def test_a_rewritten_file(run, choice, rows, gap):
    write("lake/a.parquet", table(0))
    run(ONCE)
    write("lake/a.parquet", table(1))
    assert run(ONCE, GATE).status == 1
    assert "--if-rewritten" in gaps()[0]
    run(ONCE, "--if-rewritten", choice)
    assert (se.load("s").rows, len(gaps())) == (rows, gap)


@pytest.mark.parametrize("flags", ["", "--task binary --score score --time ts --every day"])
@pytest.mark.parametrize("how", ["in order", "shuffled", "with new rows", "split"])
@pytest.mark.parametrize("old_go_first", [False, True])
def test_a_compaction_never_doubles_rows(run, flags, how, old_go_first):
    for seed in range(3):
        write(f"lake/{seed}.csv", table(seed))
    run(ONCE, flags)
    whole = pd.concat(map(table, range(4 if how == "with new rows" else 3)))
    if how == "shuffled":
        whole = whole.sample(frac=1, random_state=0)

    def compact():
        if how == "split":
            write("lake/rest.parquet", whole[200:])
        write("lake/all.parquet", whole[:200] if how == "split" else whole)

    def remove():
        for path in Path("lake").glob("*.csv"):
            path.unlink()

    for step in (remove, compact) if old_go_first else (compact, remove):
        step()
        run(ONCE, flags)
        assert se.load("s").rows == 300
    is_proven = how in ("in order", "split") or (how == "shuffled" and bool(flags))
    assert bool(gaps()) != is_proven


@pytest.mark.parametrize(("tables", "pieces"), [(3, 2), (4, 1)])
def test_a_shuffled_compaction_of_alike_rows_is_a_gap(run, tables, pieces):
    for seed in range(3):
        write(f"lake/{seed}.csv", table(seed))
    run(ONCE)
    shutil.rmtree("lake")
    whole = pd.concat(map(table, range(tables))).sample(frac=1, random_state=0)
    for piece in range(pieces):
        write(f"lake/all{piece}.parquet", whole[piece::pieces])
    assert run(ONCE, GATE).status == 1
    assert "counted twice" in gaps()[0]


def test_a_copy_is_left_out_unless_in_another_partition(run):
    write("lake/copy=1/a.csv", table(0, rows=40))
    shutil.copytree("lake/copy=1", "lake/copy=2")
    assert equals_score(run)
    shutil.copy("lake/copy=1/a.csv", "lake/copy=1/b.csv")
    assert run(ONCE, GATE).status == 1
    os.remove("lake/copy=1/b.csv")
    assert equals_score(run)


def test_files_are_read_by_the_dates_in_their_names(run):
    write("lake/a.csv", pd.DataFrame({"id": [1], "pred": [1]}))
    write("labels/day=10/a.csv", pd.DataFrame({"id": [1], "label": [1]}))
    write("labels/day=9/a.csv", pd.DataFrame({"id": [1], "label": [0]}))
    assert equals_score(run, "--truth labels --id id --repeated last")
    assert se.load("s").accuracy() == 1


def test_retention_is_no_gap_and_the_state_stays_small(monkeypatch):
    monkeypatch.setattr(counted_files, "MOST_GONE", 3)
    sizes = []
    with se.follow(se.Binary(), "lake", state="s") as follower:
        for seed in range(30):
            write(f"lake/{seed}.csv", table(seed))
            Path(f"lake/{seed - 2}.csv").unlink(missing_ok=True)
            assert follower.poll().rows == 100 * (seed + 1)
            follower.save()
            sizes.append(os.path.getsize("s"))
    assert not gaps()
    assert sizes[-1] < 1.1 * sizes[10]


def test_a_bad_file_or_a_missing_folder_loses_nothing(run):
    write("lake/a.csv", table(0))
    write("lake/b.csv", table(1).drop(columns="label"))
    write("lake/c.csv", table(2))
    assert run(ONCE, GATE).status == 1
    assert se.load("s").rows == 200
    os.rename("lake", "away")
    assert run(ONCE, GATE).status == 1
    os.rename("away", "lake")
    write("lake/b.csv", table(1))
    assert equals_score(run)


def test_no_wait_ends_while_a_file_of_labels_is_unfinished(run):
    flags = "--truth labels --id id --time ts --every day --wait 1d --unlabelled 0 --by day"
    for seed in range(4):
        frame = table(seed)
        write(f"lake/{seed}.parquet", frame.drop(columns="label").assign(day=frame.ts.dt.date))
        write(f"labels/{seed}.parquet", frame[["id", "label"]][:80])
    whole = Path("labels/0.parquet").read_bytes()
    Path("labels/0.parquet").write_bytes(whole[:100])
    assert run(ONCE, flags, GATE).status == 1
    append(whole[100:], "labels/0.parquet")
    assert equals_score(run, flags)


def test_what_is_refused(run):
    write("lake/a.csv", table(0))
    assert "nope" in run(ONCE, "--true nope").err
    assert "bucket" in run("follow s3://bucket/lake/ --state s --once").err
    os.mkdir("lake/_delta_log")
    for source in ("lake", "lake/*.csv"):
        ran = run(f"follow {source} --state s --once")
        assert (ran.status, "Delta table" in ran.err) == (2, True)


def test_a_saved_follower_goes_on(run):
    saved = Path(__file__).parents[1] / "saved" / "v2-follow" / "folder"
    shutil.copytree(saved, ".", dirs_exist_ok=True)
    header, arrays = storage.decode(Path("s").read_bytes())
    header["extras"]["follow"]["options"]["file"] = os.path.abspath("lake")
    Path("s").write_bytes(storage.encode(header, arrays))
    # A checkout gives the files new times, so they are known by their rows.
    os.rename("lake/region=1/1.csv", "lake/region=1/moved.csv")
    write("lake/region=0/2.parquet", table(2))
    assert run("follow --state s --once").status == 0
    assert equals_score(run, "--task binary --score score --by region --time ts --every day")
    assert se.load("s").rows == 300
