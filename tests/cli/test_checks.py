"""Python gets the report that the command prints."""

import json

import numpy as np
import pandas as pd
import pytest

import streameval as se

COST = se.Metric("cost", lambda counts: counts.fp + 2 * counts.fn, higher_is_better=False)


@pytest.fixture
def log(tmp_path):
    """Write 20 steps of three groups, of which "b" gets worse and "c" is tiny."""
    rng = np.random.default_rng(0)
    step = np.repeat(np.arange(20), 400)
    group = rng.choice(["a", "b", "c"], len(step), p=[0.5, 0.498, 0.002])
    label = rng.integers(2, size=len(step))
    is_right = rng.random(len(step)) < np.where((group == "b") & (step >= 14), 0.6, 0.95)
    pred = np.where(is_right, label, 1 - label)
    path = tmp_path / "log.csv"
    pd.DataFrame({"label": label, "pred": pred, "g": group, "t": step}).to_csv(path, index=False)
    return path


@pytest.mark.parametrize(
    ("flags", "options", "metrics", "verdict"),
    [
        ("--require recall>=0.8", {"require": "recall>=0.8"}, [], "passed"),
        ("--expect-rows 7", {"expect_rows": 7}, [], "failed"),
        ("--gaps --min-rows 50", {"gaps": True, "min_rows": 50}, [], None),
        ("--reference a", {"reference": "a"}, [], None),
        ("--metric recall.low --metric f2", {}, ["recall.low", "f2"], None),
        (
            "--require-each recall>=0.8 --cross --last 3",
            {"require_each": ["recall>=0.8"], "cross": True, "last": 3},
            [],
            "failed",
        ),
        (
            "--alarm recall --alarm-reference 6 --alarm-horizon 50",
            {"alarms": ["recall"], "alarm_reference": 6, "alarm_horizon": 50},
            [],
            "failed",
        ),
    ],
)
def test_the_report_equals_the_commands(run, log, flags, options, metrics, verdict):
    ran = run("score log.csv --task binary --by g --time t --every 1 --format json", flags)
    template = se.Windowed(se.Grouped(se.Binary()), every=1, keep=None)
    acc = se.evaluate(template, log, by="g", time="t")
    report = acc.report(metrics=metrics, checks=se.Checks(**options))
    assert report.to_dict() == json.loads(ran.out)
    assert report.verdict == verdict
    assert ran.status == (1 if verdict == "failed" else 0)


@pytest.mark.parametrize(
    "checks", [se.Checks(require=COST <= 1), se.Checks(require=["cost<=1"], metrics=COST)]
)
def test_a_gate_on_a_metric_of_the_users_own(checks):
    report = se.Binary().update([1, 1, 0], [1, 0, 1]).report(checks=checks)
    assert (report.verdict, report.gates[0]["value"]) == ("failed", 3)


def test_cells_show_a_metric_of_the_users_own():
    acc = se.Windowed(se.Grouped(se.Binary()), every=1).update([1, 0], [0, 1], by="a", time=[0, 1])
    report = acc.report(metrics=COST, checks=se.Checks(cross=True))
    assert [cell["metrics"]["cost"] for cell in report.cells] == [2, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"require": "recall"}, "is not a condition"),
        ({"last": 3}, "last= applies to require_each="),
        ({"alarm_horizon": 9}, "alarm_horizon= needs alarms="),
        ({"cross": True}, "needs both by= and time="),
        ({"alarms": "recall"}, "an alarm watches windows"),
    ],
)
def test_checks_that_cannot_apply_are_refused(options, message):
    with pytest.raises(se.InputError, match=message):
        se.Binary().update([1], [1]).report(checks=se.Checks(**options))


def test_conditions_must_come_in_checks():
    with pytest.raises(se.InputError, match=r"checks= takes se\.Checks"):
        se.Binary().report(checks=["recall>=0.9"])
