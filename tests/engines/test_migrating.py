"""The table in docs/guide/migrating.md covers torchmetrics, and its calls give equal values."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from torchmetrics import classification

import streameval as se

PAGE = (Path(__file__).parents[2] / "docs" / "guide" / "migrating.md").read_text()
CALLS = dict(re.findall(r"^\| `(\w+)` \| `((?:1 - )?acc\.[^`]+)`", PAGE, re.MULTILINE))
ARGUMENTS = {
    "FBetaScore": [2.0],
    **dict.fromkeys([name for name in CALLS if re.search("[a-z]At[A-Z]", name)], (0.5,)),
}
SETTINGS = {"HingeLoss": {"scores": "raw"}}  # As its row of the table says.


def test_every_class_is_mapped_or_said_not_to_be_offered():
    listed = re.findall(r"`(\w+)`", "".join(re.findall(r"^\| ([^|]+)\|", PAGE, re.MULTILINE)))
    stems = {re.sub("^(Binary|Multiclass|Multilabel)", "", name) for name in classification.__all__}
    assert stems <= set(listed)


@pytest.mark.parametrize("name", CALLS)
def test_the_same_value(name):
    rng = np.random.default_rng(0)
    true = rng.integers(0, 2, (200, 4))
    true[:, 0] = 1 - true[:, 1]
    scores = (0.2 * true + 0.8 * rng.random(true.shape)).astype(np.float32)
    if hasattr(classification, f"Binary{name}"):
        true, scores = true[:, 0], scores[:, 0]
        acc = se.Binary(**SETTINGS.get(name, {}))
        peer = getattr(classification, f"Binary{name}")(*ARGUMENTS.get(name, ()))
    else:
        acc, peer = se.Multilabel(ranking=True), getattr(classification, f"Multilabel{name}")(4)
    theirs = peer(torch.tensor(scores), torch.tensor(true))
    ours = eval(CALLS[name], {"acc": acc.update(true, y_score=scores)})
    if isinstance(ours, dict):
        (ours,) = ours.values()
    theirs, ours = (each[0] if isinstance(each, tuple) else each for each in (theirs, ours))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("level", [0.517, 0.913, 1.0])
def test_operating_points_with_ties(level):
    rng = np.random.default_rng(0)
    true = rng.integers(0, 2, 200)
    scores = (0.2 * true + 0.8 * rng.random(200)).round(2)
    scores[true.argmin()] = 1  # So that no threshold has a precision of 1.
    acc = se.Binary().update(true, y_score=scores)
    tensors = torch.tensor(scores), torch.tensor(true)
    peers = {
        "recall_at_precision": classification.BinaryRecallAtFixedPrecision,
        "precision_at_recall": classification.BinaryPrecisionAtFixedRecall,
        "sensitivity_at_specificity": classification.BinarySensitivityAtSpecificity,
        "specificity_at_sensitivity": classification.BinarySpecificityAtSensitivity,
    }
    theirs = {f"{stem}_{level}": float(peer(level)(*tensors)[0]) for stem, peer in peers.items()}
    assert acc.compute(*theirs) == pytest.approx(theirs, abs=1e-6)

    fpr, tpr, _ = acc.roc_curve(drop_intermediate=False)
    largest_step = np.maximum(np.diff(fpr), np.diff(tpr)).max()
    nearest = float(classification.BinaryEER()(*tensors))
    assert acc.compute("eer")["eer"] == pytest.approx(nearest, abs=largest_step / 2)


@pytest.mark.parametrize("norm", ["l1", "l2", "max"])
def test_the_same_calibration_error_in_each_norm(norm):
    rng = np.random.default_rng(0)
    scores = rng.dirichlet(np.ones(3), 300)
    true = rng.integers(0, 3, 300)
    acc = se.Multiclass(scores="probability", calibration=True).update(true, y_score=scores)
    peer = classification.MulticlassCalibrationError(3, norm=norm)
    theirs = peer(torch.tensor(scores), torch.tensor(true))
    np.testing.assert_allclose(acc.ece(norm=norm), theirs, atol=1e-5)
