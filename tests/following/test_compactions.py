"""A compaction never doubles rows in silence, and retention is not taken for one."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import streameval as se
from streameval.following.folder_listing import FolderListing
from tests.following.logs import gaps
from tests.following.test_folders import table, write

pytestmark = pytest.mark.filterwarnings("ignore:.*(counted twice|is not counted)")

WITH_IDS = ["id", "label", "pred"]
WITHOUT_IDS = ["label", "pred"]


@pytest.fixture(autouse=True)
def lake(run):
    os.mkdir("lake")


def poll(**columns):
    """Start a follower anew, so that all it knows has been through its state."""
    with se.follow(se.Binary(), "lake", state="s", **columns) as follower:
        return follower.poll().rows


def compact(old, new, pieces, order, columns):
    """Replace the `old` files by a shuffle of their rows and the `new` ones'."""
    whole = pd.concat(table(seed)[columns] for seed in [*old, *new])
    whole = whole.sample(frac=1, random_state=0)
    for step in order:
        if step == "write":
            for piece in range(pieces):
                write(f"lake/all{piece}.parquet", whole[piece::pieces])
        elif step == "remove":
            for seed in old:
                os.remove(f"lake/{seed}.csv")
        else:
            poll()


@pytest.mark.parametrize("order", ["write poll remove", "remove poll write"])
@pytest.mark.parametrize("columns", [WITH_IDS, WITHOUT_IDS])
@pytest.mark.parametrize(
    ("old", "new", "pieces"),
    [([0, 1], [], 1), ([0, 1], [9], 1), ([1, 3], [9], 1), ([0, 1, 2], [], 2), ([2, 4], [9], 4)],
)
def test_a_partial_shuffled_compaction_is_a_gap(old, new, pieces, columns, order):
    for seed in range(5):
        write(f"lake/{seed}.csv", table(seed)[columns])
    poll()
    compact(old, new, pieces, order.split(), columns)
    poll()
    [gap] = gaps()
    assert "compaction" in gap
    assert "a new --state" in gap


@pytest.mark.parametrize("columns", [WITH_IDS, ["ts", "label", "pred"]])
@pytest.mark.parametrize(("old", "new", "pieces"), [([0], [9], 1), ([0, 1], [], 5)])
def test_ids_or_times_show_a_compaction_that_sizes_do_not(old, new, pieces, columns):
    for seed in range(3):
        write(f"lake/{seed}.csv", table(seed)[columns])
    poll()
    compact(old, new, pieces, ["write", "remove"], columns)
    poll()
    assert "counted twice" in gaps()[0]


def test_files_of_one_row():
    rows = table(0, 30)[WITH_IDS]
    for row in range(25):
        write(f"lake/{row}.csv", rows[row : row + 1])
    poll()
    write("lake/all.parquet", rows[5:])
    for row in range(5, 25):
        os.remove(f"lake/{row}.csv")
        poll()
    assert "counted twice" in gaps()[0]


def test_hours_that_are_joined_into_their_day():
    for seed in range(3):
        write(f"lake/day=1/hour={seed}/a.csv", table(seed)[WITHOUT_IDS])
    poll()
    whole = pd.concat(map(table, [0, 1, 9])).sample(frac=1, random_state=0)
    write("lake/day=1/all.parquet", whole[WITHOUT_IDS])
    for seed in range(2):
        os.remove(f"lake/day=1/hour={seed}/a.csv")
    poll()
    assert "counted twice" in gaps()[0]


def test_a_compaction_that_drops_the_ids():
    for seed in range(3):
        write(f"lake/{seed}.csv", table(seed)[WITH_IDS])
    poll()
    compact([0, 1], [9], 1, ["write", "remove"], WITHOUT_IDS)
    poll()
    assert "counted twice" in gaps()[0]


def test_a_compaction_that_changes_types_is_recognised():
    frames = [table(seed).astype({"label": bool}) for seed in range(3)]
    for seed, frame in enumerate(frames):
        write(f"lake/{seed}.csv", frame)
    poll(y_score="score")
    write("lake/all.parquet", pd.concat(frames[:2]).astype({"score": "float32"}))
    for seed in range(2):
        os.remove(f"lake/{seed}.csv")
    assert (poll(y_score="score"), gaps()) == (300, [])


def test_a_file_that_is_left_out_stays_out_while_others_come_and_go():
    for seed in range(8):
        write(f"lake/{seed}.csv", table(seed)[WITHOUT_IDS])
    poll()
    compact([0, 1], [], 1, ["remove", "write"], WITHOUT_IDS)
    for seed in range(2, 8):
        assert poll() == 100 * (seed + 6)
        os.remove(f"lake/{seed}.csv")
        write(f"lake/{seed + 10}.csv", table(seed + 10)[WITHOUT_IDS])
    assert "all0.parquet is not counted" in gaps()[0]
    os.remove("lake/all0.parquet")
    assert (poll(), gaps()) == (1400, [])


def test_retention_that_is_seen_half_done_is_no_gap(monkeypatch):
    for seed in range(8):
        write(f"lake/{seed}.csv", table(seed)[WITHOUT_IDS])
    poll()
    list_files = FolderListing.files
    removals = [[0, 2], [1, 3]]

    def remove_and_list(*arguments):
        for seed in removals.pop() if removals else ():
            os.remove(f"lake/{seed}.csv")
        return list_files(*arguments)

    monkeypatch.setattr(FolderListing, "files", remove_and_list)
    assert (poll(), gaps()) == (800, [])


def test_an_accepted_gap_does_not_come_back():
    for seed in range(3):
        write(f"lake/{seed}.csv", table(seed)[WITH_IDS])
    poll()
    compact([0, 1], [9], 1, ["write", "remove"], WITH_IDS)
    poll(accept_gaps=True)
    write("lake/5.csv", table(5)[WITH_IDS])
    poll()
    assert [gap["accepted"] for gap in se.load("s").report().log_gaps] == [True]


@pytest.mark.parametrize("at_once", [2, 6])
@pytest.mark.parametrize(
    ("ids", "spread"), [("unique", 1.5), ("the same in each file", 0), ("none", 0.3)]
)
def test_retention_is_no_gap(ids, spread, at_once):
    sizes = np.random.default_rng(at_once).lognormal(4.5, spread, 24).clip(1, 999).astype(int)
    with se.follow(se.Binary(), "lake", state="s") as follower:
        for seed, size in enumerate(sizes):
            frame = table(seed, size)[WITHOUT_IDS if ids == "none" else WITH_IDS]
            if ids == "the same in each file":
                frame = frame.assign(id=range(size), label=0, pred=table(seed, size).score // 0.95)
            write(f"lake/{seed}.csv", frame)
            if seed % at_once == 0:
                for old in range(seed - 6):
                    Path(f"lake/{old}.csv").unlink(missing_ok=True)
                follower.poll()
        assert follower.poll().rows == sizes.sum()
    assert not gaps()


@pytest.mark.parametrize("task", ["multilabel", "multiclass"])
def test_unused_ids_do_not_change_what_is_counted(run, task):
    rows = {"label": ["a", "b"], "pred": ["a", "a"]}
    for number, ids in enumerate([[b"\xff", None], [{"a": 1}, {"a": 2}], [[1], []], [None, None]]):
        write(f"lake/{number}.parquet", pd.DataFrame(rows | {"id": ids}))
    Path("lake/4.csv").write_bytes(b"id,label,pred\n1,a,b\n,,\n,b,b\n2,,\nid,label,pred\n")
    Path("lake/5.jsonl").write_text('{"id": 1, "label": "a", "pred": "b"}\n{"id": {"a": []}}\n')
    for path in Path("lake").iterdir():
        os.utime(path, (1e9, 1e9))
    flags = f"lake --task {task} --on-bad-row skip"
    followed = run("follow", flags, "--state s --once --format json").json
    assert followed == run("score", flags, "--format json").json
