"""A follower's state is not added to another that holds rows of the same log."""

import os
import shutil

import pytest

from tests.following.logs import append, lines, rotate

FOLLOW = "follow log --once --state"


@pytest.mark.parametrize("rows", [3, 500, 20_000])
@pytest.mark.parametrize("more", [0, 5])
def test_two_followers_of_one_log(run, rows, more):
    run(FOLLOW, "a", files={"log": lines(0, rows)})
    append(lines(rows, rows + more))
    run(FOLLOW, "b")
    assert (run("report a b").status, run("merge a b -o both").status) == (2, 2)
    assert run("report a b --allow-overlap --format json").json["rows"] == 2 * rows + more


@pytest.mark.parametrize("rows", [3, 500, 20_000])
def test_a_follower_and_score_of_the_same_file(run, rows):
    run(FOLLOW, "a", files={"log": lines(0, 1)})
    append(lines(1, rows))
    run(FOLLOW, "a")
    shutil.copy("log", "copy")
    for name in ("log", "copy"):
        run(f"score {name} --save scored")
        assert run("report a scored").status == 2


@pytest.mark.parametrize(
    ("first", "second"),
    [(f"{FOLLOW} a", "score log --save b"), ("score log --save b", f"{FOLLOW} a")],
)
def test_a_log_that_grew_in_between(run, first, second):
    run(first, files={"log": lines(0, 500)})
    append(lines(500, 600))
    run(second)
    assert run("report a b").status == 2


@pytest.mark.parametrize("how", ["rename", "copy"])
def test_a_rotation_is_remembered_after_it_is_gone(run, how):
    run(FOLLOW, "a", files={"log": lines(0, 5)})
    append(lines(5, 10)), rotate(how, 1), append(lines(10, 20))
    run(FOLLOW, "a")
    run("score log.1 --save old")
    os.remove("log.1")
    run(FOLLOW, "a")
    assert run("report a old").status == 2


def test_other_rows_are_no_overlap(run):
    run(FOLLOW, "low --where n<5", files={"log": lines(0, 10)})
    run(FOLLOW, "high --where n>=5")
    rotate("rename", 1), append(lines(10, 20))
    run(FOLLOW, "next")
    assert run("report low high next --format json").json["rows"] == 20


def test_logs_that_began_alike_are_no_overlap(run):
    for name in "ab":
        run(f"follow {name}.csv --once --state {name}", files={f"{name}.csv": "label,pred\nx,x\n"})
        append(f"{name},x\n", f"{name}.csv")
        run(f"follow {name}.csv --once --state {name}")
    assert run("report a b --format json").json["rows"] == 4


def test_shared_labels_are_no_overlap(run):
    append("id,label\n1,x\n2,x\n", "t")
    for number in (1, 2):
        files = {f"p{number}": f"id,pred\n{number},x\n"}
        run(f"follow p{number} --truth t --id id --once --state s{number}", files=files)
    assert run("report s1 s2 --format json").json["rows"] == 2
