"""Entity-level scores of a pretrained tagger, on three made-up, model-labelled sentences."""

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

import streameval as se

NAME = "dslim/bert-base-NER"
SENTENCES = [
    "Marie/B-PER Curie/I-PER moved from Warsaw/B-LOC to Paris/B-LOC .",
    "The Red/B-ORG Cross/I-ORG met Swiss/B-MISC officials in Geneva/B-LOC .",
    "we asked amundsen/B-PER about Antarctica/B-LOC .",
]

tokenizer = AutoTokenizer.from_pretrained(NAME)
model = AutoModelForTokenClassification.from_pretrained(NAME).eval()
sentences = [[word.partition("/") for word in each.split()] for each in SENTENCES]
words = [[word for word, _, _ in each] for each in sentences]
batch = tokenizer(words, is_split_into_words=True, padding=True, return_tensors="pt")

# A word's first piece has its tag. The other pieces, and padding, are ignored.
tags = torch.full_like(batch["input_ids"], -100)
for row, sentence in enumerate(sentences):
    for place, (_, _, tag) in enumerate(sentence):
        tags[row, batch.word_to_tokens(row, place).start] = model.config.label2id[tag or "O"]

with torch.no_grad():
    logits = model(**batch).logits
acc = se.Spans(model.config.id2label, ignore=-100).update(tags, y_score=logits)
print(acc.report())
