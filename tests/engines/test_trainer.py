"""compute_metrics under the real Trainer, in one process. rank.py has it on two."""

import numpy as np
import pytest
import torch
from transformers import (
    EarlyStoppingCallback,
    EvalPrediction,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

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
    docstrings.check_adapter(adapter)


@every_mode
@pytest.mark.parametrize("extra", [(), (torch.zeros(2, 5),)], ids=["alone", "with more outputs"])
def test_every_batch_counts(trainer_for, mode, extra):
    errors = se.Metric("errors", lambda c: c.fn, average="micro")
    metrics = compute_metrics(se.Multiclass(), "accuracy", errors, rename={"accuracy": "acc"})
    found = trainer_for(metrics, mode, Echo(extra)).evaluate(HALF_RIGHT)
    assert (found["eval_acc"], found["eval_errors"]) == (0.5, 2)


@every_mode
@pytest.mark.parametrize("vocabulary", [20, 1000])
def test_a_causal_language_model(trainer_for, mode, vocabulary):
    tokens = np.random.default_rng(0).permutation(vocabulary)[:20].reshape(4, 5)
    rows = rows_of(np.eye(vocabulary)[np.roll(tokens, -1, axis=1)], tokens)

    def accuracy(**options):
        metrics = compute_metrics(se.Multiclass(), "accuracy", **options)
        return trainer_for(metrics, mode).evaluate(rows)["eval_accuracy"]

    assert (accuracy(shift=True, expected_rows=16), accuracy(shift=False)) == (1, 0)
    with pytest.raises(se.InputError, match="pass shift=True"):
        accuracy()


def test_a_middling_model_of_characters_needs_a_shift_and_a_tagger_does_not():
    rng = np.random.default_rng(0)
    compute = compute_metrics(se.Multiclass(), "accuracy")
    text = rng.integers(0, 30, (20, 40))
    guesses = np.where(rng.random(text.shape) < 0.3, np.roll(text, -1, axis=1), 0)
    with pytest.raises(se.InputError, match="match the next token"):
        compute(EvalPrediction(guesses, text))
    for _ in range(200):
        tags, untrained = rng.integers(0, 9, (2, 4, 12))
        assert compute(EvalPrediction(untrained, tags)) == {"accuracy": np.mean(tags == untrained)}
    named = compute_metrics(se.Multiclass([f"tag{id}" for id in range(1000)]), "accuracy")
    assert named(EvalPrediction(np.eye(1000)[text], text)) == {"accuracy": 1}


class TwoHeads(Echo):
    def forward(self, logits, labels, other_labels):
        return self.weight.sum(), logits, logits * 2


@every_mode
def test_a_model_with_two_heads_needs_one_chosen(trainer_for, mode):
    rows = [row | {"other_labels": 1 - row["labels"]} for row in rows_of(np.eye(2), [0, 1])] * 2

    def accuracy(**options):
        metrics = compute_metrics(se.Multiclass(), "accuracy", **options)
        trainer = trainer_for(metrics, mode | {"label_names": list(rows[0])[1:]}, TwoHeads())
        return trainer.evaluate(rows)["eval_accuracy"]

    assert [accuracy(head=head) for head in (0, 1, (1, 0))] == [1, 0, 1]
    with pytest.raises(se.InputError, match=r"2 outputs and 2 label arrays.*head=0"):
        accuracy()
    with pytest.raises(se.InputError, match="head= is out of range"):
        accuracy(head=2)


def test_two_heads_that_share_their_labels():
    prediction = EvalPrediction((np.eye(2), 1 - np.eye(2)), np.array([0, 1]))
    with pytest.raises(se.InputError, match="head=0"):
        compute_metrics(se.Multiclass())(prediction)
    assert compute_metrics(se.Multiclass(), "accuracy", head=1)(prediction) == {"accuracy": 0}


@every_mode
def test_outputs_are_logits_unless_the_template_says_raw(trainer_for, mode):
    rows = rows_of([[0, 1], [0, 1], [5, 2]], [1, 1, 0])

    def area(template):
        metrics = compute_metrics(template, "roc_auc[1]", rename={"roc_auc[1]": "area"})
        return trainer_for(metrics, mode).evaluate(rows)["eval_area"]

    assert area(se.Multiclass(2, curves=True)) == 1
    assert area(se.Jackknife(se.Multiclass(2, curves=True))) == 1
    assert area(se.Multiclass(2, curves=True, scores="raw")) == 0
    assert area(se.Binary()) == area(se.Jackknife(se.Binary())) == 1


@pytest.mark.parametrize(
    "template", [se.Binary(threshold=0.7), se.Multilabel(threshold=[0, 0.3, 1], calibration=True)]
)
def test_a_template_for_probabilities_gets_those_of_the_logits(template):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=50 if isinstance(template, se.Binary) else (50, 3))
    true = rng.integers(0, 2, logits.shape)
    probabilities = 1 / (1 + np.exp(-logits))
    expected = template.copy().update(true, y_score=probabilities).compute()
    compute = compute_metrics(template)
    assert compute(EvalPrediction(logits, true)) == pytest.approx(expected)
    with pytest.raises(se.InputError, match="have it return the logits"):
        compute(EvalPrediction(probabilities, true))


def test_a_models_own_names_with_a_repeat_and_an_ignored_id():
    template = se.Multiclass({0: "none", 1: "crane", 2: "crane"}, ignore=0)
    compute = compute_metrics(template, "recall[crane (1)]", "recall[crane (2)]", expected_rows=2)
    found = compute(EvalPrediction(np.eye(3)[[1, 1, 1, 1]], np.array([0, 1, 2, -100])))
    assert list(found.values()) == [1, 0]


def test_padded_indicators_name_their_remedy():
    prediction = EvalPrediction(np.array([[3.0, -3.0]]), np.array([[1, -100]]))
    with pytest.raises(se.InputError, match="ignore=-100"):
        compute_metrics(se.Multilabel())(prediction)
    assert compute_metrics(se.Multilabel(ignore=-100), "f1_micro")(prediction) == {"f1_micro": 1}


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


@pytest.mark.parametrize("monitored", ["recall[very good]", "recall_very_good_266023af"])
def test_keys_suit_loggers_and_either_spelling_is_monitored(tmp_path, monitored):
    arguments = TrainingArguments(
        tmp_path,
        use_cpu=True,
        report_to=[],
        num_train_epochs=9,
        eval_strategy="epoch",
        save_strategy="epoch",
        metric_for_best_model=monitored,
        load_best_model_at_end=True,
    )
    trainer = Trainer(
        Echo(),
        arguments,
        train_dataset=HALF_RIGHT,
        eval_dataset=HALF_RIGHT,
        compute_metrics=compute_metrics(se.Multiclass(["bad", "very good"]), "recall[very good]"),
        callbacks=[EarlyStoppingCallback(1)],
    )
    trainer.train()
    assert (trainer.state.epoch, trainer.state.best_metric) == (2, 0.5)
    found = trainer.evaluate()
    assert found["eval_recall[very good]"] == dict(found)["eval_recall_very_good_266023af"] == 0.5
    assert found.get("eval_recall[bad]") is None
    assert not any("[" in key for logged in trainer.state.log_history for key in logged)


def test_functions_are_metrics_and_are_not_called_without_rows():
    def per_row(acc):
        return 1 / acc.rows

    compute = compute_metrics(se.Multiclass(), per_row, {"row count": lambda acc: acc.rows})
    assert compute(EvalPrediction(np.eye(2), np.array([1, 1]))) == {"per_row": 0.5, "row_count": 2}


def test_every_label_though_none_was_declared():
    compute = compute_metrics(se.Multiclass(), "recall[*]", rename={"recall[1]": "kept[1]"})
    found = compute(EvalPrediction(np.eye(2)[[0, 0, 1]], np.array([0, 1, 1])))
    assert found == {"recall_0": 1, "kept[1]": 0.5}


class TwoHeadsAndLosses(Echo):
    def forward(self, logits, labels, other_labels):
        return self.weight.sum(), logits, logits * 2, logits[:, 0]


@every_mode
def test_a_collection_takes_the_outputs_in_order_or_as_told(trainer_for, mode):
    rows = rows_of(np.eye(2)[[0, 1, 1]], [0, 1, 1])
    rows = [row | {"other_labels": 1 - row["labels"]} for row in rows]
    template = se.Collection({"loss": se.Mean(), "a": se.Multiclass(), "b": se.Binary()})
    names = ["a/accuracy", "b/accuracy", "loss/mean"]

    def values(model, **options):
        metrics = compute_metrics(template, *names, **options)
        trainer = trainer_for(metrics, mode | {"label_names": list(rows[0])[1:]}, model)
        found = trainer.evaluate(rows)
        return [found[f"eval_{name}"] for name in names]

    rows = [row | {"logits": row["logits"] * 3} for row in rows]
    assert values(TwoHeadsAndLosses(), expected_rows=3) == pytest.approx([1, 0, 1])
    assert values(TwoHeadsAndLosses(), head={"a": 1, "b": (1, 0), "loss": 2})[:2] == [0, 1]
    for model, options, message in [
        (TwoHeads(), {}, "2 outputs.*3 members.*loss of each row"),
        (TwoHeads(), {"head": {"a": 0, "b": 1, "loss": 1}}, "one number for each row"),
        (TwoHeads(), {"head": {"a": 0}}, "a position for each"),
        (TwoHeads(), {"shift": {"c": True}}, "shift has a name"),
        (TwoHeadsAndLosses(), {"expected_rows": {"b": 4}}, "expected_rows is 4"),
    ]:
        with pytest.raises(se.InputError, match=message):
            values(model, **options)


@pytest.mark.parametrize(
    ("labels", "options", "expected"),
    [
        (np.array([-100, 0, 0]), {}, 3),
        (np.array([[-100, -100], [0, -100], [0, 0]]), {}, 3),
        (np.array([[-100, -100], [0, -100], [0, 0]]), {"shift": True}, 4),
        ((np.array([-100, 0, 0]), np.array([-100, 0, -100])), {}, 3),
        ((np.array([-100, 0, 0]), np.array([-100, 0, -100])), {"head": (0, 1)}, 2),
    ],
)
def test_a_mean_drops_rows_with_no_label(labels, options, expected):
    compute = compute_metrics(se.Mean(), **{"head": 0} | options)
    assert compute(EvalPrediction(np.array([np.nan, 2, 4]), labels)) == {"mean": expected}


def test_a_mean_of_flattened_tokens_is_refused():
    with pytest.raises(se.InputError, match="one number for each row"):
        compute_metrics(se.Mean(), head=0)(EvalPrediction(np.ones(4), np.array([[0, -100]] * 2)))


def test_a_number_of_expected_tokens_spares_the_mean_of_rows():
    template = se.Collection({"tags": se.Multiclass(2), "loss": se.Mean()})
    labels = np.array([[0, 1], [1, 1]])
    compute = compute_metrics(template, "loss/mean", expected_rows=4)
    assert compute(EvalPrediction((labels, np.array([1.0, 3])), labels)) == {"loss/mean": 2}


@pytest.mark.filterwarnings("error")
def test_infinite_logits_give_no_warning():
    logits = np.array([[np.inf, np.inf], [0, np.inf]])
    compute = compute_metrics(se.Binary(nan="miss"), "accuracy", "nan_rows")
    assert compute(EvalPrediction(logits, np.array([1, 1]))) == {"accuracy": 0.5, "nan_rows": 1}
