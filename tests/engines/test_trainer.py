"""compute_metrics under the real Trainer, in one process. rank.py has it on two."""

import warnings

import numpy as np
import pytest
import torch
from transformers import Trainer, TrainerCallback, TrainingArguments

import streameval as se
from streameval.integrations import transformers as adapter
from streameval.integrations.transformers import compute_metrics
from tests import docstrings

every_mode = pytest.mark.parametrize(
    "mode", [{}, {"batch_eval_metrics": True}, {"eval_do_concat_batches": False}], ids=str
)


class Echo(torch.nn.Module):
    def __init__(self, extra=()):
        super().__init__()
        self.weight, self.extra = torch.nn.Parameter(torch.ones(1)), extra

    def forward(self, logits, labels):
        return self.weight.sum(), logits, *self.extra


@pytest.fixture
def trainer_for(tmp_path):
    def make(metrics, mode, model=None):
        arguments = TrainingArguments(
            tmp_path, use_cpu=True, report_to=[], per_device_eval_batch_size=2, **mode
        )
        return Trainer(model or Echo(), arguments, compute_metrics=metrics)

    return make


def rows_of(logits, labels):
    logits, labels = torch.as_tensor(logits).float(), torch.as_tensor(labels)
    return [{"logits": a, "labels": b} for a, b in zip(logits, labels, strict=True)]


HALF_RIGHT = rows_of(np.tile(np.eye(2), (2, 1)), [0, 1, 1, 0])


def test_help_in_the_editor():
    docstrings.check("compute_metrics", adapter.compute_metrics)


@every_mode
@pytest.mark.parametrize("extra", [(), (torch.zeros(2, 5),)], ids=["alone", "with more outputs"])
def test_every_batch_counts(trainer_for, mode, extra):
    errors = se.Metric("errors", lambda c: c.fn, average="micro")
    metrics = compute_metrics(se.Multiclass(), "accuracy", errors, rename={"accuracy": "acc"})
    found = trainer_for(metrics, mode, Echo(extra)).evaluate(HALF_RIGHT)
    assert (found["eval_acc"], found["eval_errors"]) == (0.5, 2)


@every_mode
def test_a_causal_language_model(trainer_for, mode):
    tokens = np.random.default_rng(0).permutation(1000)[:20].reshape(4, 5)
    rows = rows_of(np.eye(1000)[np.roll(tokens, -1, axis=1)], tokens)

    def accuracy(**options):
        metrics = compute_metrics(se.Multiclass(), "accuracy", **options)
        return trainer_for(metrics, mode).evaluate(rows)["eval_accuracy"]

    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*shift")
        assert (accuracy(shift=True, expected_rows=16), accuracy(shift=False)) == (1, 0)
    with pytest.warns(UserWarning, match="shift=True"):
        assert accuracy() == 0


@every_mode
def test_as_many_classes_as_pixels_a_side(trainer_for, mode):
    pixels = np.random.default_rng(0).integers(0, 3, (4, 3, 3))
    rows = rows_of(np.moveaxis(np.eye(3)[pixels], -1, 1), pixels)
    metrics = compute_metrics(se.Multiclass(), "miou", class_axis=1)
    assert trainer_for(metrics, mode).evaluate(rows)["eval_miou"] == 1
    with pytest.raises(se.InputError, match="class_axis=1 or class_axis=-1"):
        trainer_for(compute_metrics(se.Multiclass()), mode).evaluate(rows)


def test_an_interrupted_evaluation_leaves_nothing_behind(trainer_for):
    class Interrupting(TrainerCallback):
        steps = 0

        def on_prediction_step(self, *args, **kwargs):
            self.steps += 1
            if self.steps == 2:
                raise KeyboardInterrupt

    trainer = trainer_for(compute_metrics(se.Multiclass()), {"batch_eval_metrics": True})
    trainer.add_callback(Interrupting())
    with pytest.raises(KeyboardInterrupt):
        trainer.evaluate(HALF_RIGHT)
    assert trainer.evaluate(HALF_RIGHT)["eval_accuracy"] == 0.5


@every_mode
@pytest.mark.parametrize("labels", [[1, 1, 0], [1.0, 1.0, 0.0], [[1.0], [1.0], [0.0]]])
def test_one_logit_with_named_labels(trainer_for, mode, labels):
    metrics = compute_metrics(se.Binary("spam", negative="ham", scores="logit"))
    found = trainer_for(metrics, mode).evaluate(rows_of([[2], [-1], [-3]], labels))
    assert (found["eval_recall"], found["eval_precision"]) == (0.5, 1)


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (["f1_marco"], {}, "f1_macro"),
        (["mcc"], {"rename": {"f1": "best"}}, "not among"),
        (["mcc", "accuracy"], {"rename": {"mcc": "accuracy"}}, "same key"),
    ],
)
def test_names_are_checked_at_once(names, options, message):
    with pytest.raises(se.InputError, match=message):
        compute_metrics(se.Multiclass(), *names, **options)
