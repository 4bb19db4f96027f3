"""`threshold`, against every threshold tried on the rows."""

import json

import numpy as np
import pandas as pd
import pytest

import streameval as se
from streameval.accumulators.base import snapshot_of
from streameval.report.threshold import ThresholdSearch, cost_metric
from tests.kinds import close

GOALS = {
    "--maximize f1": "2 * tp / (2 * tp + fp + fn)",
    "--maximize recall --require precision>=0.75": "tp * (tp / (tp + fp) >= 0.75)",
    "--cost fp=1,fn=10": "-fp - 10 * fn",
}


def every_threshold(true, scores):
    sums = pd.DataFrame({"tp": true, "fp": 1 - true}).groupby(scores).sum()[::-1].cumsum()
    return sums.assign(fn=sums.tp.max() - sums.tp, tn=sums.fp.max() - sums.fp)


def check(run, file, flags, goal, true, scores):
    found, points = run("threshold", file, flags, goal).json, every_threshold(true, scores)
    merit = points.eval(GOALS[goal])
    assert merit[found["threshold"]] == close(merit.max())
    assert found["counts"] == dict(points.loc[found["threshold"]])
    scored = run("score", file, flags, f"--task binary --threshold={found['threshold']}").json
    assert all(scored["metrics"][n] == close(found["metrics"][n]) for n in ("precision", "recall"))
    return found


@pytest.fixture
def rows(run):
    rng = np.random.default_rng(0)
    label = rng.integers(0, 2, 2000)
    rows = pd.DataFrame({"label": label, "p": (0.3 * label + 0.7 * rng.random(2000)).round(3)})
    rows.assign(g=label[::-1]).to_csv("a.csv", index=False)
    return rows


@pytest.mark.parametrize("goal", GOALS)
def test_the_best_of_all_from_a_file_or_a_state(run, rows, goal):
    found = check(run, "a.csv", "--score p --format json", goal, rows.label, rows.p)
    assert {"chosen", "current", "neighbour"} == {each["point"] for each in found["points"]}
    run("score a.csv --task binary --score p --by g --save s")
    assert run("threshold s --format json", goal).json == found


def test_float32_and_binned_scores_give_the_same_counts_again(run, rows):
    rows.astype({"p": "float32"}).to_parquet("a.parquet")
    for file, more in (("a.parquet", ""), ("a.csv", "--max-bins 16")):
        found = run("threshold --score p --format json", more, "--", file).json
        flags = f"--task binary --score p --format json --threshold {found['threshold']}"
        assert run("score", file, flags).json["metrics"]["f1"] == close(found["metrics"]["f1"])


def test_a_requirement_that_none_meets(run, rows):
    ran = run("threshold a.csv --score p --require accuracy>=0.99 --format json")
    assert (ran.status, json.loads(ran.out)["threshold"]) == (1, None)
    assert "no threshold meets accuracy>=0.99" in ran.err


@pytest.mark.parametrize("format", ["table", "csv", "markdown"])
def test_every_format_has_the_threshold_in_full(run, rows, format):
    best = run("threshold a.csv --score p --format json").json["threshold"]
    assert repr(best) in run("threshold a.csv --score p --format", format).out


@pytest.mark.parametrize("goal", GOALS)
def test_nfl_elo(run, dataset, goal):
    path = dataset("nfl_elo")[0] / "nfl_games.csv"
    rows = pd.read_csv(path).query("result1 != 0.5")
    flags = "--true result1 --ignore 0.5 --score elo_prob1 --format json"
    check(run, path, flags, goal, rows.result1, rows.elo_prob1)


@pytest.mark.parametrize(
    "flags", ["label=1 --require fpr<=0.01", "label=0 --maximize recall", "label=7"]
)
def test_no_threshold_rests_on_an_undefined_value(run, flags):
    files = {"a.csv": "label,p\n1,0.9\n0,0.2\n"}
    assert run("threshold a.csv --score p --where", flags, files=files).status == 1


def test_python_makes_the_same_choice(run, rows):
    printed = run("threshold a.csv --score p --cost fp=1,fn=3 --require recall>=0.5 --format json")
    acc = se.evaluate(se.Grouped(se.Binary()), "a.csv", y_score="p", by="g")
    search = ThresholdSearch(cost_metric({"fp": 1, "fn": 3}), ["recall>=0.5"])
    assert search.report(snapshot_of(acc)).to_dict() == printed.json


def test_lower_is_positive(run, rows):
    rows.assign(p=-rows.p).to_csv("lower.csv", index=False)
    rows.to_csv("higher.csv", index=False)
    flags = "--score p --scores raw --format json"
    usual = run("threshold higher.csv", flags).json
    found = run("threshold lower.csv --lower-is-positive", flags).json
    assert (found["threshold"], found["counts"]) == (-usual["threshold"], usual["counts"])
    assert [-point["threshold"] for point in found["points"][::-1]] == [
        point["threshold"] for point in usual["points"]
    ]
    scored = run("score lower.csv --lower-is-positive", flags, f"--threshold={found['threshold']}")
    assert scored.json["metrics"]["f1"] == close(usual["metrics"]["f1"])


def test_reversed_scores_are_told_the_remedy(run, rows):
    rows.assign(p=1 - rows.p).to_csv("lower.csv", index=False)
    assert "set --lower-is-positive" in run("score lower.csv --score p").err
    assert not run("score lower.csv --score p --lower-is-positive").err
    assert "leave out --lower-is" in run("score a.csv --score p --lower-is-positive").err


def test_a_follower_keeps_the_direction(run, rows):
    follow = "follow a.csv --task binary --score p --state s --once"
    assert run(follow, "--lower-is-positive").status == 0
    assert se.load("s").recall() == close((rows.p[rows.label == 1] <= 0.5).mean())
    assert "lower-is-positive" in run(follow).err


@pytest.mark.parametrize("goal", GOALS)
def test_a_threshold_for_each_group(run, rows, goal):
    rows = pd.read_csv("a.csv")
    found = run("threshold a.csv --score p --by g --format json --save s", goal).json
    for group in found["groups"]:
        own = rows[rows.g == group["key"]]
        points = every_threshold(own.label, own.p)
        merit = points.eval(GOALS[goal])
        assert merit[group["threshold"]] == close(merit.max())
        assert (group["rows"], group["counts"]) == (len(own), dict(points.loc[group["threshold"]]))
    predicted = rows.p >= rows.g.map(
        {group["key"]: group["threshold"] for group in found["groups"]}
    )
    combined = se.Binary().update(rows.label, predicted)
    assert list(found["counts"].values()) == combined.confusion_matrix().ravel().tolist()
    assert found["metrics"]["f1"] == close(combined.f1())
    assert run("threshold s --format json", goal, "--by").json == found
    if goal == "--maximize f1":
        assert se.choose_threshold(se.load("s")).to_dict() == found


def test_a_group_with_no_threshold_fails(run):
    files = {"a.csv": "label,p,g\n1,0.9,eu\n0,0.2,eu\n1,0.2,us\n0,0.9,us\n"}
    command = "threshold a.csv --score p --by g --require precision>=0.9 --format"
    ran = run(command, "json", files=files)
    found = json.loads(ran.out)
    assert [group["threshold"] for group in found["groups"]] == [0.9, None]
    assert (ran.status, "metrics" in found) == (1, False)
    assert "no threshold meets precision>=0.9 for 1 of 2 groups: us" in ran.err
    for format in ("table", "csv", "markdown"):
        assert "us" in run(command, format).out
    run("score a.csv --score p --save s")
    assert "no groups" in run("threshold s --by").err


def test_multilabel_thresholds(run):
    rng = np.random.default_rng(0)
    true = rng.integers(0, 2, (300, 2))
    scores = (0.3 * true + [0.5, 0.7] * rng.random((300, 2))).round(2)
    table = pd.DataFrame(true, columns=["a", "b"]).assign(pa=scores[:, 0], pb=scores[:, 1])
    table.to_csv("a.csv", index=False)
    flags = "a.csv --task multilabel --true a b --score pa pb --format json"

    own = run("threshold", flags, "--save s").json
    for column, entry in enumerate(own["labels"]):
        points = every_threshold(true[:, column], scores[:, column])
        merit = points.eval(GOALS["--maximize f1"])
        assert entry["metrics"]["f1"] == close(merit.max())
        assert entry["counts"] == dict(points.loc[entry["threshold"]])
    shared = run("threshold", flags, "--maximize f1_macro").json
    assert shared["threshold"] == se.load("s").best_threshold("f1_macro")
    assert run("threshold s --format json --maximize f1_macro").json == shared

    each = [entry["threshold"] for entry in own["labels"]]
    for found, thresholds in ((own, each), (shared, [shared["threshold"]])):
        scored = run("score", flags, "--threshold", *thresholds).json
        assert scored["metrics"]["f1_macro"] == close(found["metrics"]["f1_macro"])
