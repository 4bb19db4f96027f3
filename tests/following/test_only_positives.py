"""A log of only positive labels does not pass by default, and restarts say what differs."""

import json

import pytest

import streameval as se

FOLLOW = (
    "follow p.jsonl --task binary --pred guess --truth t.jsonl --true label --id id --wait 1d "
    "--time ts --every day --state s --once --format json"
)
CHECKS = "--alarm precision>=0.95 --require precision>=0.95"


def logs(other_labels=0):
    """Twelve days of 100 alerts, of which 80 are right. The first few wrong ones get a label."""
    predictions = [
        {"id": row, "ts": f"2024-01-{1 + row // 100:02}T12:00:00", "guess": 1}
        for row in range(1200)
    ]
    labels = [{"id": row, "label": 1} for row in range(1200) if row % 5]
    labels += [{"id": 5 * row, "label": 0} for row in range(other_labels)]
    records = {"p.jsonl": predictions, "t.jsonl": labels}
    return {name: "".join(json.dumps(row) + "\n" for row in rows) for name, rows in records.items()}


def test_the_default_is_inconclusive_until_skip_is_chosen(run):
    for ran in run(FOLLOW, CHECKS, files=logs()), run("report s --format json", CHECKS):
        report = json.loads(ran.out)
        for check in report["gates"] + report["alarm_checks"]:
            assert check["verdict"] == "inconclusive"
            assert "--unlabelled LABEL" in check["doubts"][0]
    with pytest.raises(se.InconclusiveError, match="every label received is the same"):
        se.load("s").alarms("precision>=0.95")
    assert "never counted" in run("report s").out
    assert run(FOLLOW, CHECKS, "--unlabelled skip").json["verdict"] == "passed"
    healthy = run("report s --alarm precision>=0.95").out
    assert healthy.count("raised") == 1


def test_python_is_inconclusive_too(run):
    run(FOLLOW, files=logs())
    template = se.Windowed(se.Binary(), every="day")
    options = {"truth": "t.jsonl", "y_true": "label", "id": "id", "wait": "1d", "state": "new"}
    with se.follow(template, "p.jsonl", y_pred="guess", time="ts", **options) as follower:
        counts = follower.poll()
    with pytest.raises(se.InconclusiveError, match="every label received is the same"):
        counts.require("precision>=0.95")


def test_the_remedy_gives_the_true_precision(run):
    report = json.loads(run(FOLLOW, CHECKS, "--unlabelled 0", files=logs()).out)
    assert (report["verdict"], report["gates"][0]["value"]) == ("failed", 0.8)


def test_labels_of_both_classes_pass(run):
    assert run(FOLLOW, CHECKS, files=logs(other_labels=3)).json["verdict"] == "passed"


def test_a_restart_names_what_differs(run):
    run(FOLLOW, files=logs())
    assert "(--unlabelled was 'skip' and is now '0')" in run(FOLLOW, "--unlabelled 0").err
    assert "(--pred was 'guess' and is now 'id')" in run(FOLLOW.replace("guess", "id")).err
    assert "(--threshold was 0.5 and is now 0.7)" in run(FOLLOW, "--threshold 0.7").err
