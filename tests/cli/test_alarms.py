import json

import numpy as np
import pandas as pd
import pytest

import streameval as se
from streameval.accumulators.base import accumulator_of
from streameval.cli.follow import Printer
from streameval.following import prometheus
from streameval.following.watch import Watch
from streameval.state.provenance import Provenance
from streameval.state.snapshot import Snapshot
from tests.analysis.test_alarms import stream
from tests.analysis.test_alarms_on_any_metric import FALL, scored
from tests.following.logs import append, as_json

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
        ("--time t --alarm recall", "needs an average or a label"),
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
    return Watch(se.Checks(alarms=condition, alarm_reference=5), Printer())


@pytest.mark.parametrize(
    ("condition", "after", "ending"), [("recall>=0.9", 99, ["past alarm"]), ("recall", 60, [])]
)
def test_a_running_follower_says_when_an_alarm_begins_and_ends(capsys, condition, after, ending):
    watch, acc = watching(condition), se.Windowed(se.Binary(), every=1, keep=15)
    for step, found in enumerate([95] * 10 + [60] * 3 + [after] * 40):
        acc.update([1] * 100, [1] * found + [0] * (100 - found), time=step)
        watch.judge(acc.copy())
    levels = [each.split(": ")[1] for each in capsys.readouterr().err.splitlines()]
    assert levels == ["not passed", "alarm", *ending]
    assert len(watch.alarms) == (not ending)


def test_alarms_in_both_directions_are_one_series_for_prometheus():
    watch = watching("mean")
    calm = np.random.default_rng(0).normal(0, 1, 50)
    for change in (8, -8):
        values = calm + change * (np.arange(50) >= 40)
        acc = se.Windowed(se.Mean(), every=1).update(values, time=np.arange(50))
        watch.alarms += acc.alarms("mean")
    assert [alarm["direction"] for alarm in watch.alarms] == ["up", "down"]
    lasting, how_many = prometheus._Collector(None, watch, ())._of_checks()
    assert [(each.labels, each.value) for each in lasting.samples] == [
        ({"alarm": "mean", "scope": "all", "key": ""}, 1)
    ]
    assert how_many.samples[0].value == 2


def test_a_running_follower_says_once_that_every_row_is_skipped(capsys):
    watch = watching("recall>=0.9")
    empty = Snapshot.empty(se.Windowed(se.Binary(), every=1).spec)
    for rows in (5, 100, 200):
        watch.judge(accumulator_of(empty.with_provenance(Provenance(skipped={"no label": rows}))))
    assert capsys.readouterr().err.count("every row so far is skipped (no label: 100)") == 1


@pytest.mark.parametrize("command", ["score log", "follow log --once --state s"])
def test_a_lasting_fall_does_not_clear_its_own_alarm(run, command):
    files = {"log": rows_of([0.95] * 40 + [0.5] * 290).to_csv()}
    flags = "--task binary --time t --every 1 --alarm recall --format json"
    ran = run(command, flags, files=files)
    (alarm,) = json.loads(ran.out)["alarms"]
    assert (ran.status, alarm["until"]) == (1, None)
    assert alarm["reference"] == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("labels", ["", "--truth log --id id --wait 2"])
def test_a_follower_keeps_a_reference_that_was_reset(run, labels):
    rows = rows_of([0.95] * 40 + [0.7] * 45 + [0.4] * 50)
    command = f"follow log --once --state s --task binary --time t --every 1 --keep 40 {labels}"
    first = rows[rows.t < 85].to_csv()
    assert run(command, "--alarm recall", files={"log": first}).status == 1
    assert run(command, "--alarm recall --reset-reference").status == 0
    assert run(command, "--alarm recall").status == run("report s --alarm recall").status == 0
    assert run(command, "--alarm recall", files={"log": rows.to_csv()}).status == 1
    assert se.load("s").alarms("recall")[0]["reference"] == pytest.approx(0.7, abs=0.03)


@pytest.mark.parametrize("command", ["score log", "report s"])
def test_too_few_windows_are_inconclusive(run, command):
    files = {"log": rows_of([0.3] * 5).to_csv()}
    run("score log --task binary --time t --every 1 --save s", files=files)
    flags = "--task binary --time t --every 1" if command == "score log" else ""
    ran = run(command, flags, "--alarm recall>=0.9")
    assert ran.status == 1
    assert "is inconclusive: the total has 4 closed windows" in ran.out
    assert "No alarm" not in ran.out


def test_a_log_with_no_labels_is_inconclusive(run):
    files = {"log": as_json([{"pred": 1, "t": t} for t in range(50)])}
    flags = "--task binary --time t --every 1 --alarm selection_rate --format table"
    ran = run("follow log --once --state s", flags, files=files)
    assert (ran.status, "inconclusive: no row was counted" in ran.out) == (1, True)


@pytest.mark.parametrize("command", ["score log", "follow log --once --state f"])
def test_an_alarm_on_a_loss_of_weighted_rows(run, command):
    true, score, time = scored(FALL)
    rows = pd.DataFrame({"label": true, "p": score, "t": time, "w": 1 + time % 2 + true})
    flags = "--task binary --score p --time t --every 1 --weight w --alarm log_loss --format json"
    ran = run(command, flags, files={"log": rows.to_csv()})
    assert ran.status == 1, ran.err
    assert "log_loss rose overall" in ran.err
    assert "against its reference of 0.2" in ran.err
    (alarm,) = json.loads(ran.out)["alarms"]
    assert (alarm["since"], alarm["direction"]) == (34, "up")
