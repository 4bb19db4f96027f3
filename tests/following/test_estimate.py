"""With `--unlabelled estimate`, a follower counts each prediction once, with or without a label."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import streameval as se
from streameval import storage
from streameval.accumulators import saving
from streameval.accumulators.base import snapshot_of
from streameval.state import saved_format
from tests.saved import followers

COLUMNS = f"{followers.LATE} --by region --time ts --every day --keep 50 --format json"
FLAGS = f"{COLUMNS} --unlabelled estimate"
FOLLOW = "follow p --state s --once"


@pytest.mark.parametrize("wait", ["", "--wait 3d"])
def test_following_day_by_day_equals_scoring_the_logs(run, wait):
    for day in range(6):
        followers.write_day("late", day)
        followed = run(FOLLOW, FLAGS, wait).json
        assert followed["rows"] == (day + 1) * followers.ROWS_A_DAY
    scored = run("score p --repeated last --save whole", FLAGS, wait).json
    assert se.load("s") == se.load("whole")
    assert followed["metrics"] == scored["metrics"]
    assert scored["labelling"]["corrected"] > 0
    assert followed["labelling"]["labelled"] == se.load("s").total().total().labelled.rows


@pytest.mark.filterwarnings("ignore:without wait=", "ignore:Labelled")
def test_a_label_moves_its_row_once_despite_a_crash(run, monkeypatch):
    def follower():
        template = se.PartlyLabelled(se.Binary())
        return se.follow(template, "p", y_score="score", truth="t", id="id", state="s")

    def crash(*arguments):
        raise KeyboardInterrupt

    Path("p").write_text("id,score\n" + "".join(f"{id},0.{id}\n" for id in range(10)))
    Path("t").write_text("id,label\n")
    with follower() as first:
        assert first.poll().rows == 10
    for id, step in enumerate([(storage, "write"), (os, "replace")]):
        with open("t", "a") as log:
            print(f"{id},1", file=log)
        with monkeypatch.context() as patch:
            crashing = follower()
            counts = crashing.poll()
            patch.setattr(*step, crash)
            with pytest.raises(KeyboardInterrupt):
                crashing.close()
        assert (counts.rows, counts.labelled.rows) == (10, id + 1)
        with se.follow(state="s") as restarted:
            assert restarted.poll() == counts


def test_gates_judge_only_windows_whose_wait_has_ended(run):
    Path("p").write_text("id,step,pred\n" + "".join(f"{id},{id},1\n" for id in range(400)))
    labels = [f"{id},{int(id < 300)}\n" for id in range(0, 400, 2)]
    Path("t").write_text("id,label\n" + "".join(labels))
    flags = "--task binary --truth t --id id --time step --every 100 --wait 99 --format json"
    report = run(FOLLOW, flags, "--unlabelled estimate --require accuracy>=1").json
    assert (report["rows"], report["metrics"]["accuracy"]) == (400, 1)
    assert report["provisional"]["metrics"]["accuracy"] == 0.75
    assert report["verdict"] == "passed"


@pytest.mark.parametrize("command", ["score p --save s", FOLLOW])
@pytest.mark.parametrize(("wait", "closed"), [(199, 200), (1000, 0)])
def test_labels_that_come_sooner_for_one_class_do_not_bias_the_estimate(run, command, wait, closed):
    steps = np.arange(400)
    rows = pd.DataFrame({"id": steps, "step": steps, "pred": 1, "label": steps % 2, "g": "a"})
    rows.drop(columns="label").to_csv("p", index=False)
    has_come = (steps % 10 < 4) & ((steps < 200) | (rows.label == 1))
    rows.loc[has_come, ["id", "label"]].to_csv("t", index=False)
    flags = f"--task binary --truth t --id id --time step --every 100 --by g --wait {wait}"
    report = run(command, flags, "--unlabelled estimate --format json").json
    assert (report["rows"], report["sample"]["labelled_rows"]) == (400, 120)
    assert report["provisional"]["closed_rows"] == closed
    assert report["provisional"]["metrics"]["precision"] == 0.75
    assert report["metrics"]["precision"] == (0.5 if closed else None)
    if closed:
        assert report["groups"][0]["metrics"]["precision"] == 0.5
        assert se.load("s").interval("precision")["a"].estimate == 0.5


def test_a_state_cannot_become_partly_labelled(run):
    followers.write_day("late", 0)
    run(FOLLOW, COLUMNS)
    assert "--unlabelled estimate was not given" in run(FOLLOW, FLAGS).err


def test_an_earlier_release_assumed_the_label_estimate(run):
    Path("p").write_text("id,step,pred\n" + "".join(f"{id},{id},quote\n" for id in range(20)))
    Path("t").write_text("id,label\n0,quote\n")
    flags = "--truth t --id id --time step --every 5 --wait 5 --format json"
    before = run(FOLLOW, flags, "--unlabelled assume:estimate").json
    state, extras = saving.load_with_extras("s")
    progress = extras["follow"]
    del progress["start"]
    progress["options"]["unlabelled"] = "estimate"
    storage.write("s", saved_format.encode(snapshot_of(state), {"follow": progress}))
    assert run("follow --state s --once --format json").json == before
    assert before["labelling"]["assumed"] > 0


def drifting_rows(label):
    """Return 12 windows of 200 rows, whose last four have far more positive predictions."""
    rng = np.random.default_rng(0)
    steps = np.arange(2400)
    predicted = (rng.random(2400) < np.where(steps < 1600, 0.1, 0.6)).astype(int)
    frame = pd.DataFrame({"id": steps, "step": steps, "pred": predicted})
    return frame if label is None else frame.assign(label=label)


DRIFT = "--task binary --time step --every 200 --alarm drift --alarm-reference 6 --format json"


@pytest.mark.parametrize("command", ["score p", FOLLOW])
@pytest.mark.parametrize("labels", ["", "--truth t --id id --wait 1000 --unlabelled estimate"])
def test_drift_needs_no_labels_and_does_not_wait_for_them(run, command, labels):
    drifting_rows(None).to_csv("p", index=False)
    Path("t").write_text("id,label\n0,1\n")
    for _ in range(2):  # A follower is restarted.
        (alarm,) = json.loads(run(command, DRIFT, labels).out)["alarms"]
        assert (alarm["alarm"], alarm["since"]) == ("drift", 1600)


def test_drift_needs_no_labels_in_python(run):
    drifting_rows(None).to_json("p", orient="records", lines=True)
    template = se.Windowed(se.Binary(), every=200)
    checks = se.Checks(alarms="drift", alarm_reference=6)
    with se.follow(template, "p", time="step", checks=checks, state="s") as follower:
        with pytest.warns(UserWarning, match="share of rows predicted"):
            follower.poll()
        assert [alarm["since"] for alarm in follower.alarms] == [1600]


@pytest.mark.parametrize("command", ["score p", FOLLOW])
def test_a_log_with_labels_stays_fully_labelled(run, command):
    drifting_rows(label=1).to_csv("p", index=False)
    run(command, DRIFT, "" if command == FOLLOW else "--save s")
    assert not se.load("s").spec.is_partly_labelled


@pytest.mark.parametrize("unlabelled", ["estimate", "skip", "0"])
def test_drift_cannot_pass_if_predictions_were_overdue(run, unlabelled):
    rows = drifting_rows(None)[:1600]
    is_overdue = rows.step.between(100, 109)
    rows[~is_overdue].to_csv("p", index=False)
    Path("t").write_text("id,label\n0,1\n")
    flags = f"{DRIFT} --truth t --id id --wait 300 --unlabelled {unlabelled}"
    assert run(FOLLOW, flags).json["verdict"] == "passed"
    rows[is_overdue].to_csv("p", index=False, header=False, mode="a")
    for doubted in (run(FOLLOW, flags), run("report s --alarm drift --alarm-reference 6")):
        assert doubted.status == 1
        assert "inconclusive: 10 bad rows could not be counted (read after" in doubted.err
    assert run(FOLLOW, flags, "--on-bad-row skip").json["verdict"] == "passed"


def test_drift_cannot_pass_on_the_labelled_rows_alone(run):
    drifting_rows(label=["1", ""] * 1200)[:1600].to_csv("p", index=False)
    skipping = run(FOLLOW, DRIFT, "--on-bad-row skip")
    assert json.loads(skipping.out)["verdict"] == "inconclusive"
    assert "lack 800 predictions" in skipping.err
    report = run("score p", DRIFT, "--unlabelled estimate --require share_labelled>=0.5").json
    assert report["verdict"] == "passed"
