"""`slices`, against pandas on the rows."""

import numpy as np
import pandas as pd
import pytest

import streameval as se
from tests.analysis.test_slices import frame_with
from tests.kinds import close

WEAK = "city == 'Rome' and age >= 60"
FLAGS = "--true true --over city plan age --format json"


def inside(rows, where):
    def has(values, level):
        if not isinstance(level, list):
            return values.isna() if level is None else values == level
        low, high = level
        return values.between(
            -np.inf if low is None else low, np.inf if high is None else high, "left"
        )

    return np.all([has(rows[name], level) for name, level in where.items()], axis=0)


def check_against_pandas(slices, rows, right):
    assert slices
    for each in slices:
        marks = inside(rows, each["where"])
        expected = [marks.sum(), right[marks].mean(), right[~marks].mean()]
        assert [each["rows"], each["value"], each["elsewhere"]] == close(expected)


@pytest.fixture
def rows(run):
    rows = frame_with(lambda rows: 0.1 + 0.3 * rows.eval(WEAK))
    rows.to_csv("a.csv", index=False)
    return rows


@pytest.mark.parametrize("file", ["a.csv", "a.parquet", "a.jsonl"])
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_every_format_finds_the_weakness(run, rows, file, task):
    rows.to_parquet("a.parquet")
    rows.to_json("a.jsonl", orient="records", lines=True)
    slices = run("slices", file, FLAGS, "--bins age=30,60 --task", task).json["slices"]
    assert [each["where"] for each in slices] == [{"city": "Rome", "age": [60, None]}]
    check_against_pandas(slices, rows, rows.true == rows.pred)


def test_chosen_edges_are_round_and_saved(run, rows):
    found = run("slices a.csv --save s", FLAGS).json["slices"]
    assert [each["where"] for each in found] == [{"city": "Rome", "age": [60, None]}]
    assert run("report s --format json").json["slices"] == found
    assert se.load("s").weakest()[0]["where"] == found[0]["where"]
    assert b"a.csv" not in se.load("s").to_bytes()


@pytest.mark.parametrize(
    ("flags", "failing"),
    [
        ("", "true != pred"),
        ("--task binary --metric fpr", "true == 0 and pred == 1"),
        ("--metric recall[1] --where plan>0", "true == 1 and pred == 0 and plan > 0"),
        ("--by os --cluster age --on-bad-row skip", "true != pred"),
    ],
)
def test_examples_are_the_first_failing_rows(run, rows, flags, failing):
    rows.assign(age=rows.age.round()).to_csv("a.csv", index=False)
    rows = pd.read_csv("a.csv")
    found = run("slices a.csv --bins age=60 --examples 3", FLAGS, flags).json["slices"][0]
    lines = rows[inside(rows, found["where"])].query(failing).index[:3] + 2
    assert [each["at"] for each in found["examples"]] == [f"a.csv, line {n}" for n in lines]


def test_a_column_of_ids_is_named(run, rows):
    rows.assign(id="u" + rows.index.astype(str)).to_csv("a.csv")
    report = run("slices a.csv --true true --over id os --format json").json
    assert (report["slices"], "'id'" in report["notes"][-1]) == ([], True)


def test_hpc_cv(run, dataset):
    rows = pd.read_csv(path := dataset("hpc_cv")[0] / "hpc_cv.csv")
    ran = run("slices", path, "--true obs --over Resample obs VF --format json")
    check_against_pandas(ran.json["slices"], rows, rows.obs == rows.pred)
    assert run("slices", path, "--true obs --over Resample --format json").json["slices"] == []


def test_nfl_elo(run, dataset):
    rows = pd.read_csv(path := dataset("nfl_elo")[0] / "nfl_games.csv").query("result1 != 0.5")
    flags = "--task binary --true result1 --ignore 0.5 --score elo_prob1 --format json"
    ran = run("slices", path, flags, "--over season playoff elo_prob1")
    check_against_pandas(ran.json["slices"], rows, rows.result1 == (rows.elo_prob1 >= 0.5))


def test_imagenet(run, dataset):
    rows = pd.read_csv(path := dataset("imagenet")[0] / "gluon_senet154.csv")
    flags = "--true true_label --pred pred_label --bins true_label=none --max-levels 1000"
    ran = run("slices", path, flags, "--over true_label confidence --format json")
    check_against_pandas(ran.json["slices"], rows, rows.true_label == rows.pred_label)


def test_it_says_when_nothing_was_searched_or_the_rows_were_sorted(run):
    files = {"a.csv": "n,label,pred\n" + "".join(f"{n},{n},1\n" for n in range(200))}
    ran = run("slices a.csv --over label", files=files)
    assert "Nothing was searched" in ran.out
    assert "'label' has too many levels" in ran.err
    files["b.csv"] = "n,label,pred\n" + "999,1,1\n" * 50_000
    assert "if the rows are sorted" in run("slices a.csv b.csv --over n", files=files).err
