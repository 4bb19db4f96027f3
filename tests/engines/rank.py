"""One of two gloo ranks, started by test_training.py. It exits with 0 if every check holds."""

import os
import sys

import lightning
import pytest
import torch
import torch.distributed as dist
import transformers
from sklearn.metrics import confusion_matrix, f1_score
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import streameval as se
from streameval.integrations.lightning import Evaluate
from streameval.integrations.torch import all_merge, padding_mask
from streameval.integrations.transformers import compute_metrics
from tests.kinds import KINDS, close

RANK, FOLDER = int(os.environ["RANK"]), sys.argv[1]
torch.manual_seed(0)
LOGITS, LABELS = torch.randn(101, 3), torch.randint(3, (101,))
DATA, MATRIX = TensorDataset(LOGITS, LABELS), confusion_matrix(LABELS, LOGITS.argmax(1))


def plain():
    loader, acc = DataLoader(DATA, 10, sampler=DistributedSampler(DATA)), se.Multiclass(3)
    for step, (logits, labels) in enumerate(loader):
        acc.update(labels, y_score=logits, mask=padding_mask(loader, step))
    for _ in range(2):
        assert (all_merge(acc, expected_rows=101).confusion_matrix() == MATRIX).all()
    for kind in KINDS.values():
        assert all_merge(kind.filled(9, RANK)) == kind.filled(9, 0) + kind.filled(9, 1)
        assert all_merge(kind.filled() if RANK else kind.make()) == kind.filled()
    with pytest.raises(se.InputError, match="expected_rows is 102"):
        all_merge(acc, expected_rows=102 if RANK else None)
    with pytest.raises(se.MergeError, match="threshold"):
        all_merge(se.Binary(threshold=RANK))


class Passthrough(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))

    def validation_step(self, batch, index):
        return {
            "loss": self.weight.sum(),
            "y_true": batch[1].repeat_interleave(2),
            "y_score": batch[0].repeat_interleave(2, 0),
        }

    training_step = validation_step

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def under_lightning():
    callbacks = [Evaluate(se.Multiclass(3), "f1_macro", stage=stage) for stage in ("train", "val")]
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=2,
        strategy="ddp",
        logger=False,
        max_epochs=2,
        callbacks=list(callbacks),
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    trainer.fit(Passthrough(), DataLoader(DATA, 10, shuffle=True), DataLoader(DATA, 10))
    assert all((each.results[0].confusion_matrix() == 2 * MATRIX).all() for each in callbacks)
    expected = f1_score(LABELS, LOGITS.argmax(1), average="macro")
    assert trainer.callback_metrics["val_f1_macro"].item() == pytest.approx(expected)


def under_the_trainer():
    config = transformers.BertConfig(
        vocab_size=50, hidden_size=12, num_hidden_layers=1, num_labels=3, initializer_range=1.0
    )
    tokens, tags = torch.randint(1, 50, (101, 5)), torch.randint(3, (101, 5))
    tags[:, 0] = -100
    for head, labels in (("Sequence", LABELS), ("Token", tags)):
        model = getattr(transformers, f"BertFor{head}Classification")(config).eval()
        predicted, real = model(tokens).logits.argmax(-1), labels != -100
        expected = f1_score(labels[real], predicted[real], average="macro")
        rows = [
            {"input_ids": row, "labels": label} for row, label in zip(tokens, labels, strict=True)
        ]
        for batched in (False, True):
            arguments = transformers.TrainingArguments(
                FOLDER, use_cpu=True, ddp_backend="gloo", report_to=[], batch_eval_metrics=batched
            )
            metrics = compute_metrics(se.Multiclass(["x", "b", "a"]))
            trainer = transformers.Trainer(model, arguments, compute_metrics=metrics)
            assert [trainer.evaluate(rows)["eval_f1_macro"] for _ in range(2)] == close(
                [expected] * 2
            )


dist.init_process_group("gloo", init_method=f"file://{FOLDER}/group", rank=RANK, world_size=2)
plain()
under_lightning()
under_the_trainer()
dist.barrier()
dist.destroy_process_group()
