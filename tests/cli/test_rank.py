"""The rank command, and `evaluate` with a Leaderboard."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import streameval as se
from streameval.cli import model_names
from tests.files.tables import lines, refusal

MODELS = ["m1", "m2", "m3"]
COLUMNS = "--pred m1 --pred m2 --pred m3"
FILES = "m1.csv m2.csv m3.csv --truth gold.csv"
PUBLISHED = {
    "uh_ritual": 41.86,
    "spinningbytes": 40.78,
    "sjtu_adapt": 40.42,
    "arcada": 39.98,
    "flytxt": 38.35,
    "mic-cis": 37.06,
    "drexel_cci": 26.30,
}


@pytest.fixture
def table(run):
    """Writes three models' predictions as one file, and as a shuffled file for each."""
    rng = np.random.default_rng(0)
    size = 150
    frame = pd.DataFrame({"id": range(size), "label": rng.choice(["cat", "dog", "eel"], size)})
    frame["user"] = rng.integers(0, 40, size)
    frame["w"] = rng.integers(1, 4, size)
    for model, accuracy in zip(MODELS, (0.3, 0.9, 0.6), strict=True):
        guess = rng.choice(["cat", "dog", "eel"], size)
        frame[model] = np.where(rng.random(size) < accuracy, frame.label, guess)
        own = frame[["id", "user", "w"]].assign(pred=frame[model])
        own.sample(frac=1, random_state=rng).to_csv(f"{model}.csv", index=False)
    frame.to_csv("all.csv", index=False)
    frame[["id", "label"]].to_csv("gold.csv", index=False)
    return frame


def values(ran):
    return {model["name"]: model["value"] for model in ran.json["models"]}


@pytest.mark.parametrize("data", [f"all.csv {COLUMNS}", f"{FILES} --id id"])
def test_weights_conditions_and_clusters(run, table, data):
    flags = "--metric f1_macro --weight w --where user<30 --cluster user --format json --save s"
    ran = run("rank", data, flags)
    kept = table[table.user < 30]
    expected = {
        model: metrics.f1_score(kept.label, kept[model], average="macro", sample_weight=kept.w)
        for model in MODELS
    }
    assert values(ran) == pytest.approx(expected)
    assert list(values(ran)) == ["m2", "m3", "m1"]
    board = se.Leaderboard(se.Multiclass(), MODELS)
    board.update(kept.label, kept[MODELS], sample_weight=kept.w, cluster=kept.user)
    direct = board.report(metrics=["f1_macro"]).to_dict()["models"]
    for ours, theirs in zip(ran.json["models"], direct, strict=True):
        assert ours["interval"] == pytest.approx(theirs["interval"])
    assert run("report s --metric f1_macro --format json").json["models"] == ran.json["models"]


@pytest.mark.parametrize("format", ["table", "csv", "markdown"])
def test_formats_and_the_default_metric(run, table, format):
    ran = run("rank all.csv", COLUMNS, "--format", format)
    assert (ran.status, ran.err) == (0, "")
    assert ran.out.index("m2") < ran.out.index("m3")


def test_evaluate(table):
    template = se.Leaderboard(se.Multiclass(), MODELS)
    files = {model: f"{model}.csv" for model in reversed(MODELS)}
    frames = {model: pd.read_csv(path) for model, path in files.items()}
    paired = {"truth": "gold.csv", "id": "id"}
    for board in (
        se.evaluate(template, "all.csv"),
        se.evaluate(template, table, y_pred=MODELS),
        se.evaluate(
            template, table.rename(columns={"m1": "x"}), y_pred={"m3": "m3", "m1": "x", "m2": "m2"}
        ),
        se.evaluate(template, files, **paired),
        se.evaluate(template, frames, **paired),
        se.evaluate(template, "m1.csv", against=["m2.csv", frames["m3"]], **paired),
    ):
        assert board.rows == len(table)
        for model in MODELS:
            assert board[model].accuracy() == pytest.approx((table[model] == table.label).mean())
    with pytest.raises(se.InputError, match="one file or frame for each"):
        se.evaluate(template, {"m1": "m1.csv"})
    with pytest.raises(se.InputError, match="a column for each of the models"):
        se.evaluate(template, table, y_pred=["m1", "m2"])
    with pytest.raises(se.InputError, match="a file for each model but the first"):
        se.evaluate(template, "m1.csv", against="m2.csv")


def test_scores_in_one_column_or_in_one_for_each_label(run):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"label": rng.integers(0, 2, 80)})
    for model in "abc":
        frame[f"{model}_1"] = rng.integers(1, 10, 80) / 10
        frame[f"{model}_0"] = 1 - frame[f"{model}_1"]
    frame.to_csv("s.csv", index=False)
    expected = [metrics.roc_auc_score(frame.label, frame[f"{model}_1"]) for model in "abc"]
    binary = values(run("rank s.csv --score a_1 b_1 c_1 --metric roc_auc --format json"))
    assert [binary[f"{model}_1"] for model in "abc"] == pytest.approx(expected)
    lists = "--score a_0,a_1 --score b_1,b_0 --score c_0,c_1"
    multiclass = values(run("rank s.csv", lists, "--metric roc_auc[1] --format json"))
    assert [multiclass[model] for model in "abc"] == pytest.approx(expected)


def test_label_sets(run):
    files = {
        "a.jsonl": '{"label": ["x"], "pred": ["x"]}\n{"label": ["x", "y"], "pred": ["y"]}\n',
        "b.jsonl": '{"pred": ["y"]}\n{"pred": []}\n',
        "c.jsonl": '{"pred": ["x"]}\n{"pred": ["y", "x"]}\n',
    }
    flags = "--task multilabel --metric subset_accuracy --format json"
    assert values(run("rank", *files, flags, files=files)) == {"c": 1, "a": 0.5, "b": 0}


SMALL = {
    "a.csv": lines("id,label,pred / 1,x,x / 2,y,y / 3,x,y"),
    "b.csv": lines("id,label,pred / 1,x,y / 2,y,y / 3,x,y"),
}


@pytest.mark.parametrize(
    ("third", "flags", "expected"),
    [
        ("1,x,x / 2,y,y", "", "a.csv has 3 rows and c.csv has 2 rows"),
        ("3,x,x / 2,y,y / 1,x,x", "", "pair the rows with --id 'id'"),
        ("1,x,x / 2,x,y / 3,x,x", "", "but 'x' at c.csv, line 3"),
        ("2,x,y / 1,x,x / 3,x,x", "--id id", "true labels disagree"),
        ("1,x,x / 2,y,y", "--id id", "do not match c.csv"),
        ("1,x,x / 2,y,y / 3,x,x / 3,x,y", "--id id", "c.csv: 1 id is repeated"),
        ("1,x,x / 2,y, / 3,x,x", "", "c.csv, line 3, column 'pred'"),
    ],
)
def test_a_third_file_that_does_not_fit(run, third, flags, expected):
    files = SMALL | {"c.csv": lines(f"id,label,pred / {third}")}
    assert expected in refusal(run("rank a.csv b.csv c.csv", flags, files=files))


@pytest.mark.parametrize("flags", ["", "--id id"])
def test_a_row_is_skipped_for_every_model(run, flags):
    files = SMALL | {"c.csv": lines("id,label,pred / 1,x,x / 2,y, / 3,x,x")}
    command = "rank a.csv b.csv c.csv --on-bad-row skip --metric accuracy --format json"
    ran = run(command, flags, files=files)
    assert (values(ran), ran.json["rows"]) == ({"c": 1, "a": 0.5, "b": 0}, 2)
    assert "skipped 1 bad row (no prediction: 1)" in ran.err


def test_a_condition_may_leave_out_whole_batches(run, table, any_blocks):
    ran = run("rank", FILES, "--id id --where user<4 --metric accuracy --format json")
    kept = table[table.user < 4]
    assert values(ran) == pytest.approx({m: (kept[m] == kept.label).mean() for m in MODELS})


def test_one_model_that_spells_its_labels_another_way(run):
    files = SMALL | {"c.csv": lines("id,pred / 1,0 / 2,1 / 3,0")}
    assert "no label in common" in refusal(run("rank a.csv b.csv c.csv", files=files))


def test_other_words_in_a_third_file(run):
    files = {"a.conll": "Oslo B-a\n", "b.conll": "Oslo O\n", "c.conll": "Rome O\n"}
    ran = run("rank", *files, "--truth g.conll --task spans", files=files | {"g.conll": "Oslo O\n"})
    assert "'Rome' in c.conll" in refusal(ran)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("a.csv", "two or more models"),
        ("a.csv a.csv", "is given for two models"),
        ("a.csv --pred pred --pred pred", "is given for two models"),
        ("a.csv --pred pred label --score id", "once for every model"),
        ("a.csv b.csv --score p0 p1", "one for each model or one for each label"),
        ("a.csv --pred pred other", "choose with --pred"),
    ],
)
def test_usage(run, arguments, expected):
    assert expected in refusal(run("rank", arguments, files=SMALL))


def test_only_the_gate_on_rows_is_offered(run, capsys):
    assert run("rank a.csv b.csv --expect-rows 3", files=SMALL).status == 0
    assert run("rank a.csv b.csv --expect-rows 4").status == 1
    with pytest.raises(SystemExit):
        run("rank a.csv b.csv --require accuracy>=0")
    assert "unrecognized arguments: --require" in capsys.readouterr().err


def test_names():
    paths = [
        "runs/a/pred.csv",
        "runs/b/pred.csv.gz",
        "./v1.2.jsonl",
        "lake/*.parquet",
        "x.csv",
        "x.tsv",
    ]
    assert model_names.of_files(paths) == ["a/pred", "b/pred", "v1.2", "lake", "x.csv", "x.tsv"]
    assert model_names.of_columns(["a_cat,a_cow", "b0,b1", "x,y"]) == ["a", "b", "x,y"]


def test_wnut17_gives_the_published_ranking(run, dataset):
    folder, _ = dataset("wnut17")
    files = sorted(folder.glob("*.conll"))
    ran = run("rank", *files, "--truth", folder / "gold.conll", "--task spans --format json")
    ranked = [(name, round(100 * value, 2)) for name, value in values(ran).items()]
    assert ranked == list(PUBLISHED.items())
    assert (ran.json["rows"], ran.json["models"][-1]["rank"]) == (1287, [7, 7])
    assert "holds the true labels, so it is not ranked" in ran.err
