"""A wait ends only when it must, and what comes after it is reported."""

import json
import os
import subprocess
import sys
import time

import pytest

from tests.cli.logs import append
from tests.cli.test_late_labels import DAY, LATER, WAITING, cells, labels, predictions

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
    assert "--once reads it" in run(flags.replace("--once", "")).err
    command = [sys.executable, "-m", "streameval", *flags.split()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as follower:
        follower.stdin.write(labels(("a", 1)) * 20_000)  # More than the pipe holds.
        follower.stdin.flush()
        time.sleep(2)
        follower.communicate(labels(("b", 1)))
    assert cells() == (2, 0, 0, 0)


def test_a_prediction_that_comes_after_its_wait_is_reported(run):
    first = run(ASSUMING, files={"p": predictions(("a", 1, 0)) + LATER, "t": ""})
    assert (first.json["labelling"]["overdue_predictions"], first.err) == (0, "")
    append(predictions(("a", 1, 0), ("in time", 1, 7)), "p")
    assert "count twice" in run(ASSUMING).err
    assert run(ASSUMING).json["labelling"]["overdue_predictions"] == 1


def test_labels_that_never_find_a_prediction_are_reported(run):
    run(ASSUMING, files={"p": predictions(("a", 1, 0)), "t": labels(*((n, 1) for n in range(200)))})
    append(LATER, "p")
    assert "ids may be spelled otherwise" in run(ASSUMING).err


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
    assert "other options (wait)" in run(WAITING.replace("3d", "9d")).err
