"""The callback in one process. rank.py has it on two."""

import pickle

import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.utilities import CombinedLoader
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import streameval as se
from streameval.integrations import lightning as adapter
from streameval.integrations.lightning import Evaluate
from tests import docstrings
from tests.engines.modules import Stepping, Stream, trainer_with

LOGITS = torch.randn(101, 3, generator=torch.Generator().manual_seed(0))
LABELS = torch.arange(101) % 3
DATA, RIGHT = TensorDataset(LOGITS, LABELS), (LOGITS.argmax(1) == LABELS).numpy()
ALL, FIRST = DataLoader(DATA, 16), DataLoader(TensorDataset(*DATA[:40]), 16)
THREE = se.Multiclass(3)


def validated(*callbacks, step=None, loaders=ALL):
    trainer = trainer_with(*callbacks)
    trainer.validate(Stepping(step), loaders, verbose=False)
    return {name: value.item() for name, value in trainer.callback_metrics.items()}


def test_help_in_the_editor():
    docstrings.check_adapter(adapter)


@pytest.mark.parametrize(
    ("loaders", "names"),
    [
        ([ALL, FIRST], ["loader_0", "loader_1"]),
        ({"all": ALL, "first": FIRST}, ["all", "first"]),
        (CombinedLoader({"all": ALL, "first": FIRST}, "sequential"), ["all", "first"]),
    ],
)
def test_several_loaders(loaders, names):
    callback = Evaluate(THREE, "accuracy", expected_rows=[101, 40], on_step=True)
    logged = validated(callback, loaders=loaders)
    assert [each.rows for each in callback.results] == [101, 40]
    found = [logged[f"val_accuracy/{name}"] for name in names]
    assert found == pytest.approx([RIGHT.mean(), RIGHT[:40].mean()])
    trainer_with(callback).fit(Stepping(), ALL, loaders)
    assert [each.rows for each in callback.results] == [101, 40]


def test_loaders_that_are_read_together_are_refused():
    loaders = CombinedLoader([ALL, FIRST], "max_size_cycle")
    with pytest.raises(se.InputError, match='mode="sequential"'):
        validated(Evaluate(THREE), step=lambda batches: {"y_true": batches[0][1]}, loaders=loaders)


@pytest.mark.parametrize(
    ("prefix", "name"), [(None, "{}_"), ("{stage}/", "{}/"), ("head_", "head_{}_")]
)
def test_several_stages(prefix, name):
    stages = ["train", "val", "test"]
    callback = Evaluate(THREE, "accuracy", stage=stages, prefix=prefix, prog_bar=True, on_step=True)
    callback = pickle.loads(pickle.dumps(callback))
    trainer, name = trainer_with(callback, max_epochs=2), name + "accuracy"
    trainer.fit(Stepping(), ALL, FIRST)
    shown = dict(trainer.progress_bar_metrics)
    assert shown[name.format("train") + "_step"] == pytest.approx(RIGHT[96:].mean())
    shown |= trainer.test(Stepping(), ALL, verbose=False)[0]
    expected = [RIGHT.mean(), RIGHT[:40].mean(), RIGHT.mean()]
    assert [shown[name.format(stage)] for stage in stages] == pytest.approx(expected)
    assert [callback.by_stage[stage][0].rows for stage in stages] == [101, 40, 101]


def test_a_stage_that_nobody_counts_is_warned_of():
    with pytest.warns(UserWarning, match="add 'test' to its stage="):
        trainer_with(Evaluate(THREE)).test(Stepping(), ALL)


def test_two_callbacks_share_a_step():
    def step(batch):
        return {"topic": {"y_true": batch[1], "y_score": batch[0]}, "same": batch[1]}

    errors = se.Metric("errors", lambda c: c.fn, average="micro")
    topic = Evaluate(THREE, "accuracy", errors, key="topic")

    def same(**options):
        return Evaluate(
            THREE,
            "accuracy",
            key=lambda o: dict.fromkeys(["y_true", "y_pred"], o["same"]),
            **options,
        )

    expected = {"val_accuracy": RIGHT.mean(), "val_errors": 101 - RIGHT.sum(), "same/accuracy": 1}
    assert validated(topic, same(prefix="same/"), step=step) == pytest.approx(expected)
    with pytest.raises(se.InputError, match="two callbacks would log 'val_accuracy'"):
        validated(topic, same(), step=step)


@pytest.mark.parametrize("stage", ["train", "val"])
def test_a_step_may_skip_a_batch_or_return_more(stage):
    def step(batch):
        outputs = {"y_true": batch[1], "y_score": batch[0], "ids": batch[1], "time": 0.3}
        return outputs if len(batch[1]) == 16 else None

    trainer_with(callback := Evaluate(THREE, stage=stage)).fit(Stepping(step), ALL, ALL)
    assert callback.results[0].accuracy() == pytest.approx(RIGHT[:96].mean())


@pytest.mark.parametrize("name", ["sample_weights", "weight", "weights"])
def test_a_mistyped_argument_is_not_taken_for_an_extra(name):
    with pytest.raises(se.InputError, match="did you mean 'sample_weight'"):
        validated(Evaluate(THREE), step=lambda b: {"y_true": b[1], "y_pred": b[1], name: 1})


@pytest.mark.parametrize(
    ("name", "message"), [("f1_marco", "f1_macro"), ("roc_auc_macro", "curves")]
)
def test_names_are_checked_at_once(name, message):
    with pytest.raises(se.InputError, match=message):
        Evaluate(THREE, name)


def test_a_checkpoint_can_be_named_for_any_metric(tmp_path):
    saver = ModelCheckpoint(tmp_path, "{val_recall_2:.2f}-{val_f0_5_macro:.0f}", "val_recall[2]")
    trainer_with(Evaluate(THREE, "recall[2]", "f0.5_macro"), saver).fit(Stepping(), ALL, ALL)
    assert f"val_recall_2={RIGHT[2::3].mean():.2f}-" in saver.best_model_path


class Resumable(DataLoader):
    done = 0

    def __iter__(self):
        for self.done, batch in list(enumerate(super().__iter__(), 1))[self.done :]:  # noqa: B020
            yield batch
        self.done = 0

    def state_dict(self):
        return {"done": self.done}

    def load_state_dict(self, state):
        self.done = state["done"]


@pytest.mark.parametrize("steps", [3, 7, None])
def test_a_resumed_epoch_is_whole(tmp_path, steps):
    saver = ModelCheckpoint(tmp_path, "saved", every_n_train_steps=steps)
    first = trainer_with(Evaluate(THREE, stage="train"), saver, max_steps=steps or -1)
    first.fit(Stepping(), Resumable(DATA, 16) if steps == 3 else ALL)
    callback = Evaluate(THREE, stage="train")
    loader = Resumable(DATA, 16) if steps == 3 else ALL
    trainer = trainer_with(callback, max_epochs=1 if steps == 3 else 2)
    trainer.fit(Stepping(), loader, ckpt_path=saver.best_model_path)
    assert callback.results == [THREE.copy().update(LABELS, y_score=LOGITS)]


@pytest.mark.parametrize("shuffle", [False, True])
def test_no_row_counts_twice_when_a_resumed_loader_starts_again(tmp_path, shuffle):
    loader = DataLoader(TensorDataset(torch.arange(101)), 16, shuffle=shuffle)
    module = Stepping(lambda batch: {"y_true": batch[0], "y_pred": batch[0]})
    saver = ModelCheckpoint(tmp_path, "saved", every_n_train_steps=3)
    callback = Evaluate(se.Multiclass(101), "accuracy", stage="train", expected_rows=101)
    trainer_with(callback, saver, max_steps=3).fit(module, loader)
    assert callback.results[0].rows == 48
    trainer_with(callback).fit(module, loader, ckpt_path=saver.best_model_path)
    assert (callback.results[0].rows, callback.results[0].confusion_matrix().max()) == (64, 1)


@pytest.mark.parametrize(
    ("template", "key"),
    [
        (se.Multiclass(3, curves=True), "674b10bb"),
        (se.Grouped(se.Multiclass({0: "cat", 1: "dog"})), "32ae3529"),
    ],
)
def test_checkpoints_of_release_1_1_are_found(template, key):
    assert Evaluate(template, "accuracy", stage="train").state_key == f"Evaluate-train-{key}"


def test_a_callback_pickled_with_the_attributes_of_release_1_1_can_save_a_checkpoint():
    callback = Evaluate(THREE, stage="train")
    epoch = callback._epochs["train"]
    epoch.counts[0].update([0, 1], [0, 2])
    del epoch.statuses, epoch.restored, epoch.skipped_batches
    saved = THREE.empty_like()
    saved.load_state_dict(pickle.loads(pickle.dumps(callback)).state_dict())
    assert saved.accuracy() == 0.5


def test_an_iterable_dataset():
    logged = validated(Evaluate(THREE, "accuracy"), loaders=DataLoader(Stream(DATA), 16))
    assert logged["val_accuracy"] == pytest.approx(RIGHT.mean())


SECOND_RANK = DataLoader(DATA, 16, sampler=DistributedSampler(DATA, 2, 1, shuffle=False))


@pytest.mark.parametrize(
    "keys",
    [
        lambda labels: {"a": labels.tolist(), "b": 0},
        lambda labels: [labels, np.zeros(len(labels))],
        lambda labels: [(each, 0) for each in labels.tolist()],
    ],
)
def test_padding_leaves_each_key_column(keys):
    def step(batch):
        return {"y_true": batch[1], "y_score": batch[0], "by": keys(batch[1])}

    validated(callback := Evaluate(se.Grouped(THREE)), step=step, loaders=SECOND_RANK)
    rows = [each.rows for _, each in callback.results[0].items()]
    assert rows == LABELS[1::2].bincount().tolist()


def test_a_layout_that_cannot_be_seen_in_the_batch_is_refused():
    def step(batch):
        return dict.fromkeys(["y_true", "y_pred"], (batch[1] + 1).repeat(2) % 3)

    with pytest.raises(se.InputError, match=r"batch_axis=0.*batch_axis=1"):
        validated(Evaluate(THREE), step=step, loaders=SECOND_RANK)
    validated(callback := Evaluate(THREE, batch_axis=1), step=step, loaders=SECOND_RANK)
    expected = 2 * ((LABELS[1::2] + 1) % 3).bincount()
    assert callback.results[0].confusion_matrix().diagonal().tolist() == expected.tolist()


@pytest.mark.parametrize("stage", ["train", "val"])
@pytest.mark.parametrize(("key", "outputs"), [(None, None), ("topic", {"topic": None})])
def test_a_step_that_returns_nothing_for_a_whole_epoch(stage, key, outputs):
    trainer = trainer_with(Evaluate(THREE, stage=stage, key=key))
    with pytest.raises(se.InputError, match=r"nothing to count.*key=.*stage="):
        trainer.fit(Stepping(lambda batch: outputs), ALL, ALL)


def test_a_loader_that_the_step_passes_over_logs_nothing():
    def step(batch):
        return {"y_true": batch[1], "y_score": batch[0]} if len(batch) == 2 else None

    other = DataLoader(TensorDataset(LOGITS), 16)
    logged = validated(Evaluate(THREE, "accuracy"), step=step, loaders=[ALL, other])
    assert logged == pytest.approx({"val_accuracy/loader_0": RIGHT.mean()})


@pytest.mark.parametrize("chosen", [1, "short"])
def test_padding_leaves_the_training_loader_that_is_named(chosen):
    rows = TensorDataset(*DATA[:21])
    short = DataLoader(rows, 8, sampler=DistributedSampler(rows, 2, 1, shuffle=False))
    loaders = {"long": DataLoader(DATA, 26), "short": short}
    module = Stepping(lambda batch: {"y_true": batch["short"][1], "y_score": batch["short"][0]})
    with pytest.raises(se.InputError, match="train_loader="):
        trainer_with(Evaluate(THREE, stage="train")).fit(module, loaders)
    callback = Evaluate(THREE, stage="train", train_loader=chosen)
    trainer_with(callback).fit(module, loaders)
    once = THREE.copy().update(LABELS[1:21:2], y_score=LOGITS[1:21:2])
    assert callback.results == [once + once]  # The step has trained on the short loader twice.


def test_names_without_brackets_stay_apart():
    def step(batch):
        return (
            {"y_true": [-1, 1, 2], "y_pred": [1, 1, 2]}
            if len(batch[1]) < 16
            else {"y_true": [1], "y_pred": [1]}
        )

    logged = validated(
        Evaluate(se.Multiclass(), "recall[-1]", "recall[1]", on_step=True), step=step
    )
    assert (logged["val_recall_minus_1"], logged["val_recall_1"]) == (0, 1)


def test_rows_are_expected_by_stage():
    callback = Evaluate(THREE, stage=["train", "val"], expected_rows={"train": 101, "val": [41]})
    with pytest.raises(se.InputError, match="expected_rows is 41, but the ranks counted 40"):
        trainer_with(callback).fit(Stepping(), ALL, FIRST)


def test_a_shorter_first_training_loader_drops_no_batch():
    short = DataLoader(DATA, 16, sampler=DistributedSampler(range(20), 1, 0))
    module = Stepping(lambda batches: {"y_true": batches[1][1], "y_score": batches[1][0]})
    trainer_with(callback := Evaluate(THREE, stage="train")).fit(module, [short, ALL])
    assert callback.results[0].rows == 101


def test_a_wrapped_loader_loses_its_padding():
    class Prefetching:
        def __getattr__(self, name):
            return getattr(SECOND_RANK, name)

        def __iter__(self):
            return iter(SECOND_RANK)

    validated(callback := Evaluate(THREE), loaders=Prefetching())
    assert callback.results[0].rows == 50
