"""Gates on each group and window, and gaps between groups."""

import json

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fair
from sklearn.metrics import fbeta_score
from statsmodels.stats.proportion import confint_proportions_2indep

import streameval as se
from tests.kinds import close

SCORE = "score a.csv --task binary --by region --time day --every day --format json"


@pytest.fixture
def rows(run):
    """The east collapses on the second of four days. The isles have ten rows, on the last."""
    rng, at = np.random.default_rng(0), np.arange(12_000)
    rows = pd.DataFrame({"region": np.array(["east", "north", "west"])[at % 3]})
    rows = rows.assign(day=[f"2024-05-0{1 + n // 3000}" for n in at], label=at // 3 % 2)
    errors = 0.02 + 0.3 * rows.eval("region == 'east' and day == '2024-05-02'")
    rows["pred"], rows["weight"] = rows.label ^ 1 * (rng.random(len(at)) < errors), 1 + at % 5
    rows.loc[11_990:, ["region", "pred"]] = "isles", 1
    rows.to_csv("a.csv", index=False)
    return rows


def test_only_the_cross_sees_one_group_on_one_day(run, rows):
    gate = "--require-each recall.high>=0.8"
    assert run(SCORE, gate).status == run(SCORE, gate, "--cross --last 2").status == 0
    ran = run(SCORE, gate, "--cross --last 3")
    assert (ran.status, "east at 2024-05-02" in ran.err) == (1, True)
    (verdict,) = json.loads(ran.out)["gates"]
    cell = rows.query("region == 'east' and day == '2024-05-02'")
    high = se.Binary().update(cell.label, cell.pred).interval("recall").high
    where = {"group": "east", "window": "2024-05-02T00:00:00+00:00"}
    assert verdict["failing"] == [{**where, "rows": 1000, "value": close(high)}]
    assert [each["group"] for each in verdict["unjudged"]] == ["isles"]


def test_cells_too_small_are_listed_and_none_at_all_is_no_pass(run, rows):
    assert "isles" in run(SCORE, "--require-each recall>=0.5").err
    assert run(SCORE, "--require-each accuracy>=0.8").status == 1
    ran = run(SCORE, "--require-each accuracy>=0.8 --min-rows 11")
    assert (ran.status, "isles" in ran.err) == (0, True)
    assert run(SCORE, "--require-each accuracy>=0 --min-rows 99999").status == 1


@pytest.mark.parametrize("outer", ["by", "time"])
def test_the_same_in_python_whichever_wrapper_is_outside(rows, outer):
    grouped, windowed = se.Grouped, lambda inner: se.Windowed(inner, "day")
    acc = grouped(windowed(se.Binary())) if outer == "by" else windowed(grouped(se.Binary()))
    acc.update(rows.label, rows.pred, by=rows.region, time=rows.day)
    with pytest.raises(se.GateError, match="fails in 1 of 13 cells: east at 2024-05-02"):
        acc.require_each("recall>=0.8", cross=True)
    assert [cell["group"] for cell in acc.require_each("recall>=0.8")] == ["isles"]


@pytest.mark.parametrize("command", [SCORE, "report s --format json", "follow"])
def test_a_metric_reaches_groups_windows_and_cells(run, rows, command):
    run(SCORE, "--save s")
    command = command.replace("follow", SCORE.replace("score", "follow --once --state t"))
    report = run(command, "--metric f2 --cross").json
    for name, keys in {
        "groups": ["region"],
        "windows": ["day"],
        "cells": ["region", "day"],
    }.items():
        expected = [fbeta_score(g.label, g.pred, beta=2) for _, g in rows.groupby(keys)]
        assert [each["metrics"]["f2"] for each in report[name]] == close(expected)
    for format in ("table", "markdown", "csv"):
        assert run(command.replace("json", format), "--metric f2").out.count("f2") >= 3


@pytest.mark.parametrize("weighted", [False, True])
def test_gaps_are_fairlearns(run, rows, weighted):
    rates = {
        "selection_rate": fair.selection_rate,
        "tpr": fair.true_positive_rate,
        "fpr": fair.false_positive_rate,
    }
    weights = {name: {"sample_weight": rows.weight} for name in rates} if weighted else None
    frame = fair.MetricFrame(
        metrics=rates, y_true=rows.label, y_pred=rows.pred, sensitive_features=rows.region,
        sample_params=weights,
    )  # fmt: skip
    flags = "--gaps" + " --weight weight" * weighted
    widest, against = (run(SCORE, flags, more).json["gaps"] for more in ("", "--reference north"))
    for name, each in frame.by_group.items():
        found = [widest["metrics"][f"{name}_{kind}"] for kind in ("difference", "ratio")]
        assert found == close([frame.difference()[name], frame.ratio()[name]])
        expected = {"": each, "_difference": each - each.north, "_ratio": each / each.north}
        for kind, values in expected.items():
            assert [g["metrics"][name + kind] for g in against["groups"]] == close(list(values))


def test_gaps_have_intervals_and_can_be_gated(run, rows):
    east = run(SCORE, "--reference north").json["gaps"]["groups"][0]
    counts = rows.query("label == 1").groupby("region").pred.agg(["sum", "size"])
    expected = confint_proportions_2indep(*counts.loc["east"], *counts.loc["north"], "newcomb")
    assert east["intervals"]["tpr_difference"] == close(list(expected))
    gates = "tpr_difference<=0.1", "tpr_difference.low<=0.01", "fpr_ratio>=0.8"
    assert [run(SCORE, "--min-rows 30 --require", each).status for each in gates] == [0, 1, 1]


def test_markdown_opens_with_the_verdict(run, rows):
    flags = "--require accuracy>=0.9 --require-each recall>=0.8 --cross"
    opening = run(SCORE.replace("json", "markdown"), flags).out.partition("|")[0]
    assert all(each in opening for each in ("Failed: 1 of 2 gates", "east at 2024-05-02"))
    assert len(opening) < 600


def test_nfl_elo_by_season(run, dataset):
    rows = pd.read_csv(path := dataset("nfl_elo")[0] / "nfl_games.csv").query("result1 != 0.5")
    flags = "--task binary --true result1 --ignore 0.5 --score elo_prob1 --by season --format json"
    (gate,) = json.loads(run("score", path, flags, "--require-each accuracy>=0.62").out)["gates"]
    accuracy = (rows.result1 == (rows.elo_prob1 >= 0.5)).groupby(rows.season).mean()
    assert {c["group"]: c["value"] for c in gate["failing"]} == close(
        dict(accuracy[accuracy < 0.62])
    )


def rows_of(**groups):
    """Each group's (label, prediction, rows)."""
    lines = (f"{g},{t},{p}\n" * n for g, cells in groups.items() for t, p, n in cells)
    return "g,label,pred\n" + "".join(lines)


GOOD = [(1, 1, 40), (0, 0, 40)]


@pytest.mark.parametrize("gate", ["precision>=0.9", "mcc>=0.8", "precision[1].high>=0.9"])
def test_a_group_in_which_the_model_predicts_nothing_fails(run, gate):
    files = {"a.csv": rows_of(a=GOOD, dead=[(1, 0, 40), (0, 0, 40)], calm=[(0, 0, 80)])}
    ran = run("score a.csv --task binary --by g --require-each", gate, files=files)
    assert ran.status == 1
    assert "fails in 1 of 3 groups: dead (undefined, 80 rows)" in ran.err
    assert "Not judged: calm (undefined, 80 rows)" in ran.err


def test_a_gate_on_gaps_names_the_groups_that_it_left_out(run):
    files = {"a.csv": rows_of(a=GOOD, b=GOOD, c=[(1, 0, 5)], d=[(0, 0, 50)])}
    flags = "--task binary --by g --min-rows 30 --require tpr_difference<=0.05 --format markdown"
    out = run("score a.csv", flags, files=files).out
    assert "Passed: 1 gate, with some groups or windows not judged" in out
    assert "Not judged: c (too small, 5 rows); d (undefined, 50 rows)" in out


@pytest.mark.parametrize("cross", ["", "--cross"])
def test_a_group_that_fell_silent_is_listed(run, cross):
    files = {"a.csv": "g,t,label,pred\n" + "a,0,1,1\nb,0,1,1\na,1,1,1\n" * 40}
    flags = "--by g --time t --every 1 --last 1 --require-each accuracy>=0.5"
    assert "Not judged: b (no rows)" in run("score a.csv", flags, cross, files=files).err
