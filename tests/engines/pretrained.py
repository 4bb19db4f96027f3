"""Runs a recipe that downloads a model, and checks it against an outside reference."""

import math
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from seqeval.metrics import f1_score


def token_classification(recipe):
    names, predicted = recipe.model.config.id2label, recipe.logits.argmax(-1)
    true, guessed = (
        [
            [names[id] for id in row[kept].tolist()]
            for row, kept in zip(side, recipe.tags >= 0, strict=True)
        ]
        for side in (recipe.tags, predicted)
    )
    assert 0.5 < recipe.acc.f1("micro") < 1
    for average in ("micro", "macro"):
        assert recipe.acc.f1(average) == pytest.approx(f1_score(true, guessed, average=average))


def language_model(recipe):
    with torch.no_grad():
        outputs = recipe.model(**recipe.batch, labels=recipe.labels)
    logits = outputs.logits[:, :-1].double().flatten(0, 1)
    loss = torch.nn.functional.cross_entropy(logits, recipe.labels[:, 1:].flatten())
    assert recipe.acc.perplexity() == pytest.approx(math.exp(loss), rel=1e-6)
    # The model sums its own loss over the vocabulary in float32.
    assert recipe.acc.perplexity() == pytest.approx(math.exp(outputs.loss), rel=1e-4)
    right = outputs.logits[:, :-1].argmax(-1) == recipe.labels[:, 1:]
    assert recipe.acc.accuracy() == pytest.approx(right.sum() / (recipe.labels[:, 1:] >= 0).sum())


example = Path(__file__).parents[2] / "docs" / "examples" / f"{sys.argv[1]}.py"
globals()[sys.argv[1]](SimpleNamespace(**runpy.run_path(str(example))))
