"""What the callback logs, its deferring, and models with several heads."""

import pickle

import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from sklearn.metrics import f1_score, recall_score
from torch.utils.data import DataLoader, TensorDataset

import streameval as se
from streameval.integrations.lightning import Evaluate
from tests import pages
from tests.engines.modules import Stepping, Stream, trainer_with
from tests.engines.test_lightning import (
    ALL,
    DATA,
    LABELS,
    LOGITS,
    RIGHT,
    SECOND_RANK,
    THREE,
    Resumable,
    validated,
)
from tests.engines.test_training import EXAMPLES, run_on_two_ranks

HEADS = se.Collection({"topic": THREE, "size": se.Mean()})


def both_heads(batch):
    return {"topic": {"y_true": batch[1], "y_score": batch[0]}, "size": {"values": batch[0][:, 0]}}


def test_the_example_and_bad_batches_on_two_ranks(tmp_path):
    printed = run_on_two_ranks("-m", "tests.engines.heads_rank", tmp_path)
    page = EXAMPLES.parent / "guide" / "heads.md"
    [shown] = [block for block in pages.blocks_in(page) if block.mark == "output"]
    pages.check_printed(shown.text, printed, page)


def test_loggers_get_valid_names_and_callbacks_get_the_metrics_own_too(tmp_path):
    callback = Evaluate(se.Multiclass(), "recall[*]", "f0.5_macro")
    trainer = trainer_with(callback, logger=CSVLogger(tmp_path))
    [logged] = trainer.validate(Stepping(), ALL, verbose=False)
    assert set(logged) == {"val_recall_0", "val_recall_1", "val_recall_2", "val_f0_5_macro"}
    for label, recall in enumerate(recall_score(LABELS, LOGITS.argmax(1), average=None)):
        for name in (f"val_recall[{label}]", f"val_recall_{label}"):
            assert trainer.callback_metrics[name].item() == pytest.approx(recall)


def test_names_that_a_logger_would_confuse_are_refused():
    with pytest.raises(se.InputError, match="would both be logged"):
        Evaluate(se.Multiclass(["macro", "micro"]), "recall[*]", "recall_macro")
    step = lambda batch: dict.fromkeys(["y_true", "y_pred"], ("macro", "micro"))  # noqa: E731
    with pytest.raises(se.InputError, match="would both be logged"):
        validated(Evaluate(se.Multiclass(), "recall[*]", "recall_macro"), step=step)
    with pytest.raises(se.InputError, match="two callbacks would log"):
        validated(Evaluate(se.Multiclass(), "recall[*]"), Evaluate(THREE, "recall[1]"))


def test_callbacks_whose_labels_are_not_yet_known_stay_apart():
    logged = validated(
        Evaluate(se.Multiclass(), "recall[*]"),
        Evaluate(se.Multiclass(), "precision[*]"),
        Evaluate(se.Multiclass(), "recall[*]", prefix="other_"),
    )
    assert {"val_recall_2", "val_precision_2", "other_recall_2"} <= set(logged)


def dice(images):
    return images.total().f1(None)[1:].mean()


def dice_per_image(images):
    return np.mean([image.f1(None)[1:].mean() for _, image in images.items()])


@pytest.mark.parametrize("monitor", ["val_dice", "val_per_image"])
def test_functions_of_the_accumulator_are_monitored(monitor):
    true, predicted = torch.randint(3, (2, 9, 6, 6), generator=torch.Generator().manual_seed(0))
    loader = DataLoader(TensorDataset(true, predicted, torch.arange(9)), 4)

    def step(batch):
        images = batch[2][:, None, None].expand_as(batch[0])
        return {"y_true": batch[0], "y_pred": batch[1], "by": images, "flatten": True}

    def reference(true, predicted):
        return f1_score(true.ravel(), predicted.ravel(), labels=[1, 2], average="macro")

    callback = Evaluate(se.Grouped(THREE), dice, {"per_image": dice_per_image})
    stopper = EarlyStopping(monitor, mode="max", patience=1)
    trainer = trainer_with(callback, stopper, max_epochs=9)
    trainer.fit(Stepping(step), loader, loader)
    expected = {
        "val_dice": reference(true, predicted),
        "val_per_image": np.mean(list(map(reference, true, predicted))),
    }
    assert stopper.best_score.item() == pytest.approx(expected[monitor])
    assert (trainer.current_epoch, set(trainer.callback_metrics)) == (2, set(expected))


@pytest.mark.parametrize("loader", [ALL, SECOND_RANK], ids=["whole", "padded"])
@pytest.mark.parametrize("template", [THREE, HEADS], ids=["one", "heads"])
def test_no_step_reads_a_value_back(loader, template):
    """A meta tensor has no values, so the first attempt raises. It must be at the epoch's end."""
    steps = []

    def step(batch):
        steps.append(both_heads([tensor.to("meta") for tensor in batch]))
        return steps[-1] if template is HEADS else steps[-1]["topic"]

    with pytest.raises(NotImplementedError, match="copy out of meta") as raised:
        validated(Evaluate(template), step=step, loaders=loader)
    assert len(steps) == len(loader)
    assert "_end" in [frame.name for frame in raised.traceback]


def test_a_bad_batch_has_lightnings_number_and_stops_the_sanity_check():
    def step(batch):
        return {"y_true": batch[1] + 3, "y_score": batch[0]} if len(batch[1]) < 16 else None

    with pytest.raises(se.InputError, match="batch 6: y_true"):
        validated(Evaluate(THREE), step=step)
    trainer = trainer_with(Evaluate(THREE))
    with pytest.raises(se.InputError, match="batch 0: y_true"):
        trainer.fit(Stepping(step), ALL, DataLoader(DATA, 8))
    assert trainer.global_step == 0


def test_a_pickle_keeps_the_batches_that_wait():
    callback = Evaluate(THREE, stage="train")
    callback._epochs["train"].defer(0, 0, {"y_true": LABELS, "y_score": LOGITS})
    saved = THREE.empty_like()
    saved.load_state_dict(pickle.loads(pickle.dumps(callback)).state_dict())
    assert saved.accuracy() == pytest.approx(RIGHT.mean())


@pytest.mark.parametrize(
    ("options", "loader", "rows"),
    [
        ({"fast_dev_run": True}, ALL, [16, 16]),
        ({"limit_train_batches": 1, "limit_val_batches": 0.5}, ALL, [16, 48]),
        ({"limit_val_batches": 2}, DataLoader(Stream(DATA), 16), [101, 32]),
    ],
)
def test_expected_rows_allow_for_limited_batches(options, loader, rows):
    callback = Evaluate(THREE, stage=["train", "val"], expected_rows=101)
    trainer_with(callback, **options).fit(Stepping(), loader, loader)
    assert [callback.by_stage[stage][0].rows for stage in ("train", "val")] == rows


@pytest.mark.parametrize(
    ("limit", "loader", "expected"),
    [(7, ALL, 102), (9, DataLoader(Stream(DATA), 16), 102), (2, ALL, 20)],
)
def test_a_limit_excuses_only_the_rows_that_it_cuts(limit, loader, expected):
    trainer = trainer_with(Evaluate(THREE, expected_rows=expected), limit_val_batches=limit)
    with pytest.raises(se.InputError, match=f"expected_rows is {expected}"):
        trainer.validate(Stepping(), loader)


@pytest.mark.parametrize("on_step", [False, True])
def test_padding_leaves_every_member(on_step):
    callback = Evaluate(HEADS, expected_rows=50, on_step=on_step)
    logged = validated(callback, step=both_heads, loaders=SECOND_RANK)
    assert logged["val_topic/accuracy"] == pytest.approx(RIGHT[1::2].mean())
    assert logged["val_size/mean"] == pytest.approx(LOGITS[1::2, 0].mean().item(), abs=1e-6)


def test_a_member_that_is_skipped_logs_nothing():
    callback = Evaluate(HEADS, "topic/accuracy", "size/mean", expected_rows={"topic": 101})
    logged = validated(callback, step=lambda batch: both_heads(batch) | {"size": None})
    assert set(logged) == {"val_topic/accuracy", "val_topic_accuracy"}
    with pytest.raises(se.InputError, match="has no 'size'"):
        validated(callback, step=lambda batch: {"topic": both_heads(batch)["topic"]})


def test_one_loss_for_a_batch_is_right_or_refused():
    def weighted(batch):
        return {"values": batch[0].mean(), "sample_weight": len(batch[0])}

    logged = validated(Evaluate(se.Mean()), step=weighted)
    assert logged["val_mean"] == pytest.approx(LOGITS.mean().item(), abs=1e-6)
    with pytest.raises(se.InputError, match=r'repeated.*reduction="none"'):
        validated(Evaluate(se.Mean()), step=weighted, loaders=SECOND_RANK)
    with pytest.raises(se.InputError, match=r'differ in size.*reduction="none"'):
        validated(Evaluate(se.Mean()), step=lambda batch: {"values": batch[0].mean()})


def test_a_collection_resumes_within_an_epoch(tmp_path):
    saver = ModelCheckpoint(tmp_path, "saved", every_n_train_steps=3)
    first = trainer_with(Evaluate(HEADS, stage="train", expected_rows=101), saver, max_steps=3)
    first.fit(Stepping(both_heads), Resumable(DATA, 16))
    callback = Evaluate(HEADS, stage="train", expected_rows=101)
    trainer = trainer_with(callback)
    trainer.fit(Stepping(both_heads), Resumable(DATA, 16), ckpt_path=saver.best_model_path)
    expected = HEADS.empty_like().update(**both_heads(DATA.tensors))
    assert callback.results[0].compute() == pytest.approx(expected.compute())


@pytest.mark.parametrize("batch_axis", [0, 1])
def test_padding_leaves_a_loss_for_each_token(batch_axis):
    def step(batch):  # The padded batch has three examples, and each has three tokens.
        return {"values": batch[0].transpose(0, batch_axis)}

    with pytest.raises(se.InputError, match="batch_axis=0"):
        validated(Evaluate(se.Mean()), step=step, loaders=SECOND_RANK)
    logged = validated(Evaluate(se.Mean(), batch_axis=batch_axis), step=step, loaders=SECOND_RANK)
    assert logged["val_mean"] == pytest.approx(LOGITS[1::2].mean().item(), abs=1e-6)


def test_a_number_of_expected_rows_spares_a_mean():
    def step(batch):
        return both_heads(batch) | {"size": {"values": 2.0, "sample_weight": len(batch[0])}}

    assert validated(Evaluate(HEADS, expected_rows=101), step=step)["val_size/mean"] == 2


def test_nan_scores_and_similar_labels_let_the_run_go_on():
    def step(batch):
        return {"y_true": batch[1], "y_score": batch[0].where(batch[1][:, None] > 0, torch.nan)}

    template = se.Multiclass({0: "A", 1: "A-", 2: "A+"}, scores="logit", curves=True, nan="miss")
    with pytest.warns(UserWarning, match="logged as NaN"):
        logged = validated(Evaluate(template, "recall[*]", "roc_auc_macro"), step=step)
    assert np.isnan(logged["val_roc_auc_macro"])
    assert logged["val_recall_A"] == 0
    assert logged["val_recall[A-]"] == pytest.approx(RIGHT[1::3].mean())
