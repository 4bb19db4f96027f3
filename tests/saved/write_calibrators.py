"""Saves a calibrator of each method and layout: python -m tests.saved.write_calibrators FOLDER

Released files are never rewritten, since every later release must open them.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np

import streameval as se

NAMES = ["cat", "dog", "鲸"]


def fitted(method):
    """Yields a name, a calibrator, and scores that it takes."""
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(60, 3)).round(1)
    noisy = logits + rng.normal(size=logits.shape)
    new = 2 * logits[:4] + 0.03
    settings = {"scores": "logit", "curves": True}
    binary = se.Binary(**settings).update(noisy[:, 0] > 0, y_score=logits[:, 0])
    labels = se.Multilabel(NAMES, **settings).update(noisy > 0, y_score=logits)
    classes = se.Multiclass(3, **settings).update(noisy.argmax(axis=1), y_score=logits)
    yield "single", binary.calibrator(method), new[:, 0]
    yield "labels", labels.calibrator(method), new
    yield "classes", classes.calibrator(method), new
    yield "one_class", classes.calibrator(method, label=1), new


if __name__ == "__main__":
    folder = Path(__file__).parent / sys.argv[1] / "calibrators"
    folder.mkdir(parents=True)
    for method in ("isotonic", "sigmoid"):
        for layout, calibrator, scores in fitted(method):
            path = folder / f"{method}_{layout}.json"
            saved = {
                "calibrator": calibrator.to_dict(),
                "scores": scores.tolist(),
                "probabilities": calibrator(scores).tolist(),
            }
            path.write_text(json.dumps(saved) + "\n")
            path.with_suffix(".pickle").write_bytes(pickle.dumps(calibrator))
