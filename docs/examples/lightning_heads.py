"""Trains two heads on two processes, logs to MLflow, stops early, and resumes if run again."""

import sys
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import MLFlowLogger
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset

import streameval as se
from streameval.integrations.lightning import Evaluate


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.intent = torch.nn.Linear(8, 3)
        self.tone = torch.nn.Linear(8, 2)

    def validation_step(self, batch, batch_index):
        features, intents, tones = batch
        intent_logits = self.intent(features)
        tone_logits = self.tone(features)
        losses = cross_entropy(intent_logits, intents, reduction="none")
        losses = losses + cross_entropy(tone_logits, tones, reduction="none")
        rows = {
            "intent": {"y_true": intents, "y_score": intent_logits},
            "tone": {"y_true": tones, "y_score": tone_logits},
            "loss": {"values": losses.detach()},
        }
        return {"loss": losses.mean(), "rows": rows}

    training_step = validation_step

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.5)


def make_data(rows):
    features = torch.randn(rows, 8)
    noisy = features + 0.5 * torch.randn(rows, 8)
    return TensorDataset(features, noisy[:, :3].argmax(dim=1), (noisy[:, 3] > 0).long())


torch.manual_seed(0)  # Every process makes the same data.
train_data = make_data(255)
val_data = make_data(101)

template = se.Collection(
    {
        "intent": se.Multiclass({0: "buy", 1: "cancel", 2: "ask"}, scores="logit"),
        "tone": se.Multiclass(2, scores="logit"),
        "loss": se.Mean(),
    }
)
metrics = Evaluate(
    template,
    "loss/mean",
    "intent/recall[*]",
    "tone/f1_macro",
    stage=["train", "val"],
    key="rows",
    expected_rows={"train": len(train_data), "val": len(val_data)},
)
trainer = lightning.Trainer(
    accelerator="cpu",
    devices=2,
    strategy="ddp",
    max_epochs=int(sys.argv[1]),
    logger=MLFlowLogger("heads", tracking_uri="sqlite:///mlflow.db"),
    callbacks=[
        metrics,
        EarlyStopping("val_loss/mean", min_delta=0.01, patience=2),
        ModelCheckpoint("checkpoints", "latest", enable_version_counter=False),
    ],
    enable_progress_bar=False,
    enable_model_summary=False,
)
checkpoint = Path("checkpoints/latest.ckpt")
model = Model()
trainer.fit(
    model,
    DataLoader(train_data, batch_size=16, shuffle=True),
    DataLoader(val_data, batch_size=16),
    ckpt_path=checkpoint if checkpoint.exists() else None,
)

if trainer.is_global_zero:
    total = metrics.by_stage["val"][0]
    print(f"{trainer.current_epoch} epochs, {total['intent'].rows} validation rows")
    for name, value in total.compute("loss/mean", "intent/recall[*]", "tone/f1_macro").items():
        print(f"{name}: {value:.2f}")
