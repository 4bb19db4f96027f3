"""Real models' predictions, cut into shuffled shards, against scikit-learn's stored values."""

import json

import numpy as np
import pandas as pd
import pytest

import streameval as se
from tests.kinds import close, from_shuffled_shards


def check(acc, expected, at_least):
    results = acc.compute()
    shared = results.keys() & expected.keys()
    assert len(shared) >= at_least
    assert {name: results[name] for name in shared} == close({n: expected[n] for n in shared})


def objects(rows):
    return np.fromiter(rows, object)


@pytest.mark.parametrize(
    ("name", "file", "true", "predicted"),
    [
        ("imagenet", "gluon_senet154.csv", "true_label", "pred_label"),
        ("hpc_cv", "hpc_cv.csv", "obs", "pred"),
    ],
)
def test_multiclass(dataset, name, file, true, predicted):
    folder, expected = dataset(name)
    frame = pd.read_csv(folder / file)
    acc = from_shuffled_shards(
        se.Multiclass(), y_true=frame[true].array, y_pred=frame[predicted].array
    )
    check(acc, expected, 13)
    assert acc.f1(None, expected["per_class"]["labels"]) == close(expected["per_class"]["f1"])


@pytest.mark.parametrize("model", ["qwen", "llama"])
def test_goemotions(dataset, model):
    folder, expected = dataset("goemotions")
    rows = json.loads((folder / f"{model}_zeroshot_predictions.json").read_text())
    true, predicted = (
        objects(row[f"{side}_labels"] for row in rows) for side in ("true", "predicted")
    )
    check(from_shuffled_shards(se.Multilabel(), y_true=true, y_pred=predicted), expected[model], 16)


def test_ecg(dataset):
    folder, expected = dataset("ecg")
    true = pd.read_csv(folder / "gold_standard.csv")
    predicted = pd.read_csv(folder / "dnn.csv")[true.columns]
    acc = from_shuffled_shards(
        se.Multilabel(true.columns), y_true=true.values, y_pred=predicted.values
    )
    check(acc, expected["dnn.csv"], 16)


def test_hpc_cv_scores(dataset):
    folder, expected = dataset("hpc_cv")
    frame, labels = pd.read_csv(folder / "hpc_cv.csv"), ["VF", "F", "M", "L"]
    template = se.Multiclass(labels, scores="probability", curves=True, calibration=True, top_k=2)
    acc = from_shuffled_shards(template, y_true=frame.obs.array, y_score=frame[labels].values)
    theirs = {"brier": "brier_multiclass_sum", "top_2_accuracy": "top2_accuracy"}
    theirs |= {f"roc_auc_{each}": f"roc_auc_ovr_{each}" for each in ("macro", "weighted")}
    check(acc, expected | {ours: expected[name] for ours, name in theirs.items()}, 19)
    assert acc.exact


def test_nfl_elo(dataset):
    folder, expected = dataset("nfl_elo")
    games = pd.read_csv(folder / "nfl_games.csv")
    acc = from_shuffled_shards(
        se.Binary(ignore=0.5), y_true=games.result1.values, y_score=games.elo_prob1.values
    )
    check(acc, expected["all"], 13)
    assert acc.rows == expected["all"]["n"]


def test_ecg_scores(dataset):
    folder, expected = dataset("ecg")
    true, scores = pd.read_csv(folder / "gold_standard.csv").values, np.load(folder / "model_1.npy")
    acc = from_shuffled_shards(se.Multilabel(curves=True), y_true=true, y_score=scores)
    check(acc, expected["model_1.npy"], 6)
    assert acc.roc_auc(None) == close(expected["model_1.npy"]["roc_auc_per_label"])


def test_imagenet_confidence(dataset):
    folder, expected = dataset("imagenet")
    rows = pd.read_csv(folder / "gluon_senet154.csv")
    acc = se.Binary().update(rows.true_label == rows.pred_label, y_score=rows.confidence)
    assert [acc.ece(n) for n in (10, 15, 20)] == close(
        [expected[f"numpy_ece_{n}_bins"] for n in (10, 15, 20)]
    )


def test_audioset(dataset):
    folder, expected = dataset("audioset")
    true, predicted = (
        objects(
            {int(i) for i in line.split(",") if i}
            for line in (folder / name).read_text().splitlines()
        )
        for name in ("labels.txt", "predictions.txt")
    )
    acc = from_shuffled_shards(se.Multilabel(527), y_true=true, y_pred=predicted)
    check(acc, expected, 16)
    assert "44 labels were never predicted" in str(acc.report())
