"""Trains a model with two heads under the Trainer, with early stopping and logging to MLflow.

Run it as `torchrun --nproc-per-node 2 trainer_two_heads.py FOLDER`, or with plain `python`. If the
folder has a checkpoint, training resumes from it.
"""

import os
import sys
from pathlib import Path

import torch
from torch.nn.functional import cross_entropy
from transformers import EarlyStoppingCallback, Trainer, TrainingArguments

import streameval as se
from streameval.integrations.transformers import compute_metrics


class TwoHeads(torch.nn.Module):
    """Predicts a message's intent and its mood."""

    def __init__(self):
        super().__init__()
        self.intent = torch.nn.Linear(8, 3)
        self.mood = torch.nn.Linear(8, 2)

    def forward(self, features, intent_labels, mood_labels):
        """Return the loss to train on, and then an output for each member of the collection."""
        intent = self.intent(features)
        mood = self.mood(features)
        intent_losses = cross_entropy(intent, intent_labels, reduction="none")
        mood_losses = cross_entropy(mood, mood_labels, reduction="none")
        losses = intent_losses + mood_losses
        return {"loss": losses.mean(), "intent": intent, "mood": mood, "losses": losses}


def make_rows(count):
    rows = []
    for features in torch.randn(count, 8):
        noisy = features + 0.5 * torch.randn(8)
        labels = {"intent_labels": int(noisy[:3].argmax()), "mood_labels": int(noisy[3] > 0)}
        rows.append({"features": features, **labels})
    return rows


template = se.Collection(
    {
        "intent": se.Multiclass(["ask", "buy", "cancel"], scores="logit"),
        "mood": se.Multiclass(["calm", "angry"], scores="logit"),
        "loss": se.Mean(),
    }
)


def mean_f1(counts):
    return (counts["intent"].f1("macro") + counts["mood"].f1("macro")) / 2


metrics = compute_metrics(template, "intent/recall[*]", "mood/accuracy", "loss/mean", mean_f1)


def make_trainer(folder):
    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{folder / 'mlflow.db'}"
    torch.manual_seed(0)  # Every process makes the same data.
    arguments = TrainingArguments(
        folder,
        num_train_epochs=30,
        learning_rate=0.05,
        per_device_train_batch_size=16,
        label_names=["intent_labels", "mood_labels"],
        eval_strategy="epoch",
        save_strategy="epoch",
        batch_eval_metrics=True,
        metric_for_best_model="mean_f1",
        greater_is_better=True,  # For "loss/mean" it must be False, which the Trainer cannot guess.
        load_best_model_at_end=True,
        restore_callback_states_from_checkpoint=True,
        report_to=["mlflow"],
        disable_tqdm=True,
        use_cpu=True,
    )
    return Trainer(
        TwoHeads(),
        arguments,
        train_dataset=make_rows(256),
        eval_dataset=make_rows(101),
        compute_metrics=metrics,
        callbacks=[EarlyStoppingCallback(early_stopping_patience=2)],
    )


def train(trainer):
    has_checkpoint = any(Path(trainer.args.output_dir).glob("checkpoint-*"))
    trainer.train(resume_from_checkpoint=has_checkpoint)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir(exist_ok=True)
    train(make_trainer(folder))
