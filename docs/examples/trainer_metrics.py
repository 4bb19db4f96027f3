"""Evaluates a tiny, untrained BERT batch by batch, so that no logits pile up."""

import tempfile

from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

import streameval as se
from streameval.integrations.transformers import compute_metrics

config = BertConfig(vocab_size=9, hidden_size=12, num_hidden_layers=1, num_labels=3)
rows = [{"input_ids": [row % 9, row % 7], "labels": row % 3} for row in range(101)]
with tempfile.TemporaryDirectory() as folder:
    trainer = Trainer(
        BertForSequenceClassification(config),
        TrainingArguments(folder, batch_eval_metrics=True, use_cpu=True, report_to=[]),
        compute_metrics=compute_metrics(
            se.Multiclass(["bad", "fair", "good"], scores="logit"), "recall[good]"
        ),
    )
    print(trainer.evaluate(rows))
