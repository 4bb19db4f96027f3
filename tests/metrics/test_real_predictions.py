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
