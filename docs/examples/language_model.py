"""Next-token accuracy and perplexity of a pretrained causal language model."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import streameval as se

NAME = "distilbert/distilgpt2"
TEXTS = [
    "The train left the station a few minutes late, and nobody on board seemed to mind.",
    "Water boils at a lower temperature on top of a mountain.",
]

tokenizer = AutoTokenizer.from_pretrained(NAME)
tokenizer.pad_token = tokenizer.eos_token
model = AutoModelForCausalLM.from_pretrained(NAME).eval()
batch = tokenizer(TEXTS, padding=True, return_tensors="pt")
labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)

acc = se.Multiclass(ignore=-100, scores="logit", calibration=True, top_k=5)
with torch.no_grad():
    logits = model(**batch).logits
acc.update(labels[:, 1:], y_score=logits[:, :-1], flatten=True)  # Each predicts the next token.
print(acc.compute("accuracy", "top_5_accuracy", "perplexity"))
