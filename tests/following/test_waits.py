"""A wait ends only when it must, and what comes after it is reported."""

import gzip
import json
import os
import subprocess
import sys
import time

import pytest

from tests.following.logs import append
from tests.following.test_late_labels import DAY, LATER, WAITING, cells, labels, predictions

ASSUMING = f"{WAITING} --unlabelled 0"


def test_none_ends_while_the_labels_are_missing(run, tmp_path_factory):
    run(ASSUMING, files={"p": predictions(("a", 1, 0)), "t": labels(("x", 1))})
    append(labels(("a", 1)), "t"), append(LATER, "p")
    os.rename("t", away := tmp_path_factory.mktemp("away") / "t")
    assert "is missing" in run(ASSUMING).err
    os.rename(away, "t")
    assert run(ASSUMING).json["labelling"]["assumed"] == 0
    assert cells() == (1, 0, 0, 0)


def test_a_pipe_that_pauses_is_read_to_its_end(run):
    append(predictions(("a", 1, 0), ("b", 1, 0)) + LATER, "p")
    flags = ASSUMING.replace("--truth t", "--truth -")
    assert "pass --once to read the pipe" in run(flags.replace("--once", "")).err
    command = [sys.executable, "-m", "streameval", *flags.split()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as follower:
        follower.stdin.write(labels(("a", 1)) * 20_000)  # More than the pipe holds.
        follower.stdin.flush()
        time.sleep(2)
        follower.communicate(labels(("b", 1)))
    assert cells() == (2, 0, 0, 0)


def test_a_prediction_that_comes_after_its_wait_is_left_out(run):
    first = run(ASSUMING, files={"p": predictions(("a", 1, 0)) + LATER, "t": ""})
    assert (first.json["labelling"]["overdue_predictions"], first.err) == (0, "")
    append(predictions(("a", 1, 0), ("in time", 1, 7)), "p")
    assert "are left out" in run(ASSUMING).err
    found = run(ASSUMING).json["labelling"]
    assert (found["overdue_predictions"], found["predictions"], found["assumed"]) == (1, 5, 1)


@pytest.mark.parametrize("times", [1, 3])
def test_a_pair_that_is_sent_again_after_its_wait_counts_once(run, times):
    pair = {"p": predictions(("a", 1, 0)), "t": labels(("a", 1))}
    later = labels(*((f"later{n}", 0) for n in range(3)))
    assert run(WAITING, files={"p": pair["p"] + LATER, "t": pair["t"] + later}).json["rows"] == 4
    for _ in range(times):
        append(pair["p"], "p"), append(pair["t"], "t")
        report = run(WAITING).json
    assert (report["rows"], report["labelling"]["overdue_predictions"]) == (4, times)
    assert report["labelling"]["labels_without_prediction"] == 0


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("t.2", "t.1"),
        ("t-20240531", "t-20240601"),
        ("t.2024-05-31.9", "t.2024-05-31.10"),
        ("t-2024-Mar-31", "t-2024-Apr-01"),
        ("t.1717113600", "t.1717200000"),
    ],
)
@pytest.mark.parametrize("has_a_label", [False, True])
def test_corrections_follow_the_names_of_rotations(run, older, newer, has_a_label):
    """The older file is compressed last, so its time is the latest."""
    before = labels(("x", 0)) * has_a_label
    run(WAITING, files={"p": predictions(("a", 1, 0)), "t": before})
    append(labels(("a", 1)), newer), os.utime(newer, (time.time() - 9,) * 2)
    append(gzip.compress((before + labels(("a", 0))).encode()), f"{older}.gz")
    os.truncate("t", 0)
    assert run(WAITING).json["labelling"]["corrected"] == 1
    assert cells() == (1, 0, 0, 0)


def test_twelve_rotations_by_logrotate_whose_times_were_lost(run):
    run(WAITING, files={"p": predictions(("a", 1, 0)), "t": ""})
    for number in range(1, 13):
        append(labels(("a", int(number < 10)), (number, 0)), f"t.{number}")
    append(labels(("x", 0)), "t")
    assert run(WAITING).json["labelling"]["corrected"] == 1
    assert cells() == (1, 0, 0, 0)


@pytest.mark.parametrize("has_a_label", [False, True])
def test_rotations_whose_numbers_count_up(run, has_a_label):
    run(WAITING, files={"p": predictions(("a", 1, 0)), "t": labels(("x", 0)) * has_a_label})
    for number, label in enumerate([0, 0, 1], 1):
        append(labels(("a", label), (number, 0)), "t")
        os.rename("t", f"t.{number}")
    append("", "t")
    assert run(WAITING).json["labelling"]["corrected"] == 1
    assert cells() == (1, 0, 0, 0)


def test_labels_that_never_find_a_prediction_are_reported(run):
    run(ASSUMING, files={"p": predictions(("a", 1, 0)), "t": labels(*((n, 1) for n in range(200)))})
    append(LATER, "p")
    assert "ids may be spelled differently" in run(ASSUMING).err


@pytest.mark.parametrize(("ahead", "assumed"), [(5, 0), (50, 200)])
def test_few_rows_cannot_take_time_past_the_machines_clock(run, ahead, assumed):
    today = (time.time() - 1.7e9) / DAY
    rows = [(n, 1, today + 90 * (n < ahead)) for n in range(200 + ahead)]
    ran = run(ASSUMING, files={"p": predictions(*rows), "t": ""})
    assert ran.json["labelling"]["assumed"] == assumed


def test_corrections_keep_their_order_when_an_empty_logs_inode_is_used_again(run):
    run(WAITING, files={"p": predictions(("a", 1, 0)), "t": ""})
    append(labels(("a", 0)), "t.2"), os.utime("t.2", (time.time() - 9,) * 2)
    append(labels(("a", 1)), "t"), os.rename("t", "t.1"), append("", "t")
    assert json.loads(run(WAITING).out)["labelling"]["corrected"] == 1
    assert cells() == (1, 0, 0, 0)


def test_a_changed_wait_is_named(run):
    run(WAITING, files={"p": LATER, "t": ""})
    assert "(--wait was 3d and is now 9d)" in run(WAITING.replace("3d", "9d")).err
