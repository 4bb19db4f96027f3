import json
from argparse import Namespace
from collections import Counter

import pandas as pd
import pytest

import streameval as se
from streameval.cli.watch import Watch
from streameval.sources.cells.feeder import Outcome
from tests.cli.logs import append, as_json
from tests.metrics.test_alarms import stream

FLAGS = "--task binary --by g --time t --every 1 --alarm recall>=0.9"


def rows_of(*rates):
    true, pred, group, window = stream(rates, 200)
    rows = pd.DataFrame({"label": true, "pred": pred, "g": group, "t": window})
    return rows.sort_values("t", kind="stable").reset_index(names="id")


@pytest.mark.parametrize("command", ["score log", "follow log --once --state f", "report s"])
@pytest.mark.parametrize("format", ["table", "markdown", "csv", "json"])
def test_every_command_and_format_names_the_alarm(run, command, format):
    files = {"log": rows_of([0.97] * 21, [0.97] * 15 + [0.7] * 6).to_csv()}
    run("score log --save s", FLAGS, files=files)
    ran = run(
        command,
        FLAGS[FLAGS.index("--by") :] if command == "report s" else FLAGS,
        "--format",
        format,
    )
    assert ran.status == 1
    assert ran.err.count("alarm: recall fell in 1. It is 0.") == 1
    assert "since step 15" in ran.err
    assert {"json": '"since": 15', "csv": "alarm,recall>=0.9 in 1 at step 15"}.get(
        format, "Alarm: recall fell in 1"
    ) in ran.out


def test_a_follower_lists_the_alarms_that_last(run):
    rows, command = rows_of([0.97] * 10 + [0.6] * 3 + [0.99] * 10), "follow log --once --state s"
    for step, alarms in ((9, 0), (12, 2), (22, 0)):
        ran = run(command, FLAGS, files={"log": rows[rows.t <= step].to_csv()})
        assert (len(json.loads(ran.out)["alarms"]), ran.status) == (alarms, bool(alarms))
    assert "Past alarm: recall fell in 0" in run("report s --alarm recall>=0.9").out


def test_early_labels_raise_no_alarm(run):
    """Misses are reported first."""
    rows, flags = rows_of([0.97] * 40), f"--truth t --id id --wait 10 --unlabelled skip {FLAGS}"
    append(as_json(rows.drop(columns="label").to_dict("records")), "p")
    is_in = (rows.t < 30) | (rows.label != rows.pred)
    append(as_json(rows[is_in][["id", "label"]].to_dict("records")), "t")
    for command in ("score", "follow --once --state s"):
        assert run(command, "p --format json", flags).json["alarms"] == []
    assert run("report s --alarm recall>=0.9").status == 0
    assert run("score p", flags.replace("--wait 10", "")).status == 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--alarm accuracy", "--time"),
        ("--time t --alarm recall", "needs an average"),
        ("--time t --alarm accuracy --weight t", "--weight"),
        ("--time t --alarm-reference 9", "needs --alarm"),
        ("--time t --keep 31 --alarm accuracy", "needs 31 closed windows and the newest"),
        ("--time t --keep 5 --alarm accuracy>0.9", "--keep is 5"),
    ],
)
def test_usage_is_checked_before_reading(run, flags, cause):
    ran = run("score absent.csv", flags)
    assert (ran.status, cause in ran.err) == (2, True), ran.err


def test_a_condition_given_twice_is_one_alarm(run):
    files = {"log": rows_of([0.97] * 10 + [0.6] * 3).to_csv()}
    once = run("score log --format json", FLAGS, files=files).out
    assert run("score log --format json", FLAGS, "--alarm recall>=0.90").out == once


def watching(condition):
    unset = dict.fromkeys(["alarm_horizon", "once", "format"])
    return Watch(Namespace(alarm=[condition], alarm_reference=5, **unset))


@pytest.mark.filterwarnings("ignore::streameval.ApproximationWarning")
@pytest.mark.parametrize(
    ("condition", "after", "end"),
    [("recall>=0.9", 99, "past alarm"), ("recall", 60, "lapsed alarm")],
)
def test_a_running_follower_says_when_an_alarm_begins_and_ends(capsys, condition, after, end):
    watch, acc = watching(condition), se.Windowed(se.Binary(), every=1, keep=15)
    for step, found in enumerate([95] * 10 + [60] * 3 + [after] * 20):
        acc.update([1] * 100, [1] * found + [0] * (100 - found), time=step)
        watch.judge(Outcome(acc, Counter()))
    assert [each.split(": ")[1] for each in capsys.readouterr().err.splitlines()] == ["alarm", end]


def test_a_running_follower_says_once_that_every_row_is_skipped(capsys):
    watch = watching("recall>=0.9")
    for rows in (5, 100, 200):
        watch.judge(Outcome(se.Windowed(se.Binary(), every=1), Counter({"no label": rows})))
    assert capsys.readouterr().err.count("every row so far is skipped (no label)") == 1
