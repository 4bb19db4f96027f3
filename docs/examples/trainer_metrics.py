"""Evaluates a tiny, untrained BERT batch by batch, so that no logits pile up."""

import tempfile

from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

import streameval as se
from streameval.integrations.transformers import compute_metrics

config = BertConfig(vocab_size=9, hidden_size=12, num_hidden_layers=1, num_labels=3)
model = BertForSequenceClassification(config)
rows = [{"input_ids": [row % 9, row % 7], "labels": row % 3} for row in range(101)]

template = se.Multiclass(["bad", "fair", "good"], scores="logit")
metrics = compute_metrics(template, "f1_macro", "recall[good]")
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(folder, batch_eval_metrics=True, use_cpu=True, report_to=[])
    trainer = Trainer(model, arguments, compute_metrics=metrics)
    print(trainer.evaluate(rows))
