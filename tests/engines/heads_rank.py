"""One of two gloo ranks, started by test_lightning_heads.py. It exits with 0 if all checks hold."""

import os
import runpy
import sys
from functools import partial
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from lightning.pytorch.callbacks import ModelCheckpoint
from mlflow import MlflowClient
from sklearn.metrics import f1_score, log_loss, recall_score
from torch.utils.data import DataLoader, TensorDataset

import streameval as se
from streameval.integrations.lightning import Evaluate
from tests.engines.modules import Stepping, trainer_with

RANK, FOLDER = int(os.environ["RANK"]), sys.argv[1]
EXAMPLE = Path(__file__).resolve().parents[2] / "docs" / "examples" / "lightning_heads.py"


def run_example(epochs):
    sys.argv = [str(EXAMPLE), str(epochs)]
    names = runpy.run_path(str(EXAMPLE))
    dist.barrier()
    return names


@torch.no_grad()
def reference(model, data):
    features, intents, tones = data.tensors
    intent, tone = model.intent(features).double(), model.tone(features).double()
    buy, cancel, ask = recall_score(intents, intent.argmax(1), average=None)
    return {
        "val_loss/mean": log_loss(intents, intent.softmax(1)) + log_loss(tones, tone.softmax(1)),
        "val_intent/recall_buy": buy,
        "val_intent/recall_cancel": cancel,
        "val_intent/recall_ask": ask,
        "val_tone/f1_macro": f1_score(tones, tone.argmax(1), average="macro"),
    }


def the_example():
    if RANK == 0:  # Lightning's own launcher also lets the first rank create the store.
        MlflowClient("sqlite:///mlflow.db")
    dist.barrier()
    first_epoch = 0
    for epochs in (2, 50):
        names = run_example(epochs)
        trainer = names["trainer"]
        expected = reference(names["model"], names["val_data"])
        monitored = {name: trainer.callback_metrics[name].item() for name in expected}
        assert monitored == pytest.approx(expected, rel=1e-5)
        assert names["metrics"].by_stage["train"][0]["loss"].rows == 255
        if RANK == 0:
            client, run_id = MlflowClient("sqlite:///mlflow.db"), trainer.logger.run_id
            stored = client.get_run(run_id).data.metrics
            assert {name: stored[name] for name in expected} == pytest.approx(expected, rel=1e-5)
            assert "train_intent/recall_ask" in stored
            history = client.get_metric_history(run_id, "val_loss/mean")
            assert len(history) == trainer.current_epoch - first_epoch
        first_epoch = trainer.current_epoch
    assert 2 < trainer.current_epoch < 50
    assert trainer.early_stopping_callback.stopped_epoch


def bad_batches():
    on_two_ranks = partial(trainer_with, devices=2, strategy="ddp")
    labels = torch.zeros(141, dtype=torch.long)
    labels[3] = 7  # Only rank 1 reads it.
    data = TensorDataset(torch.ones(141, 3), labels)
    for batch_size, batch in ((1, 1), (8, 0)):  # The first is found before the epoch's end.
        for on_step in (False, True):
            trainer = on_two_ranks(Evaluate(se.Multiclass(3), on_step=on_step))
            number = "" if on_step else f"batch {batch}: "
            with pytest.raises(se.InputError, match=f"rank 1: {number}y_true.*7"):
                trainer.validate(Stepping(), DataLoader(data, batch_size), verbose=False)

    saver = ModelCheckpoint("bad", every_n_train_steps=2)
    trainer = on_two_ranks(Evaluate(se.Multiclass(3), stage="train"), saver)
    with pytest.raises(se.InputError, match=r"rank \d: batch 0"):
        trainer.fit(Stepping(), DataLoader(TensorDataset(torch.ones(99, 3), labels[:99] + 3), 8))
    assert trainer.global_step == 2

    def batch_loss(batch):
        return {"values": batch[0].mean(), "sample_weight": len(batch[0])}

    with pytest.raises(se.InputError, match=r'rank 1: .*repeated.*reduction="none"'):
        on_two_ranks(Evaluate(se.Mean())).validate(Stepping(batch_loss), DataLoader(data, 8))


os.chdir(FOLDER)
dist.init_process_group("gloo", init_method=f"file://{FOLDER}/group", rank=RANK, world_size=2)
the_example()
bad_batches()
dist.barrier()
dist.destroy_process_group()
