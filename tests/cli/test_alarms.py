import json

import pandas as pd
import pytest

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
    rows, flags = rows_of([0.97] * 30), f"--truth t --id id --wait 10 --unlabelled skip {FLAGS}"
    append(as_json(rows.drop(columns="label").to_dict("records")), "p")
    is_in = (rows.t < 20) | (rows.label != rows.pred)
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
    ],
)
def test_usage_is_checked_before_reading(run, flags, cause):
    ran = run("score absent.csv", flags)
    assert (ran.status, cause in ran.err) == (2, True), ran.err
