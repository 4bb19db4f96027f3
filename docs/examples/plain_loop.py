"""Trains a small classifier, with metrics that a GPU would not have to wait for."""

import torch

import streameval as se
from streameval.integrations.torch import Deferred

torch.manual_seed(0)
features = torch.randn(2048, 8)
labels = features[:, :3].argmax(1)
model = torch.nn.Linear(8, 3)
optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
acc = Deferred(se.Multiclass(3, scores="logit", top_k=2))

for epoch in range(3):
    acc.reset()
    for inputs, true in zip(features.split(64), labels.split(64), strict=True):
        logits = model(inputs)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, true).backward()
        optimizer.step()
        acc.update(true, y_score=logits)
    print(epoch, acc.compute("accuracy", "top_2_accuracy"))

print("passed", acc.require("f1_macro>=0.9"))
