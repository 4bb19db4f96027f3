"""Two models, in one file or two."""

import numpy as np
import pandas as pd
import pytest

import streameval as se


@pytest.fixture
def frame(run):
    rng, rows = np.random.default_rng(0), 1200
    label, region = rng.integers(0, 2, rows), np.array(["eu", "us", "apac"])[np.arange(rows) % 3]
    skill = {"old": 1, "new": np.select([region == "eu", region == "us"], [4, 0], 1)}
    noise = rng.normal(size=rows)
    scores = {n: 1 / (1 + np.exp(-noise - s * (label - 0.5))) for n, s in skill.items()}
    frame = pd.DataFrame({"id": range(rows), "label": label, "region": region, **scores})
    frame["user"] = "u" + (frame.id // 3).astype(str)
    frame.to_csv("both.csv", index=False)
    frame.rename(columns={"old": "p"}).to_csv("old.csv", index=False)
    frame[["id", "label", "new"]].rename(columns={"new": "p"}).to_parquet("new.parquet")
    frame[["id", "new"]].rename(columns={"new": "p"})[::-1].to_csv("shuffled.csv", index=False)
    return frame


@pytest.mark.parametrize(
    "files",
    [
        "both.csv --score old --score new",
        "old.csv --against new.parquet --score p",
        "old.csv --against shuffled.csv --id id --score p",
        "old.csv --against both.csv --score p --score new",
        "old.csv --against shuffled.csv --truth both.csv --id id --score p",
    ],
)
def test_every_way_to_name_two_models(run, frame, files):
    found = run("compare", files, "--task binary --cluster user --save s --format json").json
    expected = se.Jackknife(se.Comparison(se.Binary())).update(
        frame.label, score_a=frame.old, score_b=frame.new, cluster=frame.user
    )
    assert se.load("s") == expected
    assert found["intervals"]["log_loss"] == list(expected.difference("log_loss")[1:])


def test_the_report_opens_with_verdicts(run, frame):
    command = "compare both.csv --task binary --score old --score new --by region"
    lead = run(command).out.split("\n\n")[2].splitlines()
    assert lead[0].startswith("accuracy: new is better, +0.0")
    assert "roc_auc by group: new gains in group eu and loses in group us." in lead
    assert any(line.startswith("log_loss: -0.") and "not tested" in line for line in lead)
    found = run(command, "--jackknife --format json --html page.html").json
    assert found == run(command, "--jackknife --format json").json
    verdicts = [each["verdicts"]["log_loss"] for each in found["groups"]]
    assert verdicts == ["not shown to differ", "better", "worse"]
    assert "- accuracy: new is better" in run(command, "--format markdown").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.csv b.csv --pred pred --pred PRED", "--against"),
        ("a.csv", "--against"),
        ("a.csv --against b.csv", "'x' at a.csv, line 2, but 'y' at b.csv, line 2"),
        ("a.csv --against b.csv --truth a.csv", "'x' at a.csv, line 2, but 'y' at b.csv, line 2"),
        ("a.csv --against c.csv --id id", "1 id is missing from them, such as [3]; 1 id is extra"),
        ("a.csv --against d.csv --id id", "'y' at a.csv, line 3, but 'x' at d.csv, id 2"),
        (
            "a.csv --pred pred --pred label --task multilabel --require f1_macro.low>0",
            "--jackknife",
        ),
    ],
)
def test_refusals(run, arguments, message):
    files = {"a": "1,x,x/2,y,x", "b": "2,y,y/1,x,x", "c": "1,x,x/3,y,y", "d": "1,x,x/2,x,x"}
    files = {f"{n}.csv": "id,label,pred\n" + rows.replace("/", "\n") for n, rows in files.items()}
    ran = run("compare", arguments, files=files)
    assert (ran.status, message in ran.err) == (2, True), ran.err
    assert run("compare a.csv --against b.csv --id id --require diff.accuracy>=0.5").status == 0


def test_two_conll_files_that_have_the_true_tags(run):
    files = {"a": "New B-a O\n\nYork O O\n", "b": "New B-a B-a\n\nYork O O\n"}
    assert (
        run("compare a --against b --task spans --require diff.f1_micro>=1", files=files).status
        == 0
    )


def test_two_real_taggers_by_sentence(run, dataset, monkeypatch):
    monkeypatch.chdir(dataset("wnut17")[0])
    command = "--against uh_ritual.conll --truth gold.conll --task spans --format json"
    far, near = (
        run(f"compare {name}.conll --jackknife", command).json
        for name in ("drexel_cci", "spinningbytes")
    )
    assert far["metrics"]["f1_micro"] == pytest.approx(0.4186 - 0.2630, abs=1e-4)
    assert (far["verdicts"]["f1_micro"], far["verdicts"]["f1_macro"]) == ("better", "better")
    assert (near["verdicts"]["f1_micro"], near["rows"]) == ("not shown to differ", 1287)
    by_counts = run("compare drexel_cci.conll", command).json["intervals"]["f1_micro"]
    assert by_counts == pytest.approx(far["intervals"]["f1_micro"], abs=0.01)


def test_clusters_when_scoring_and_following(run, frame):
    flags = "--task binary --score p --cluster user --by region --format json"
    found = run("score old.csv --require average_precision.low>0.5", flags).json
    assert found.pop("gates")[0]["passed"]
    assert found.pop("verdict") == "passed"
    assert found == run("follow old.csv --once --state s", flags).json
    assert "log_loss" in found["groups"][0]["intervals"]
