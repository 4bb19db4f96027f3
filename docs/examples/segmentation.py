"""Intersection over union of each class, from logits of shape (B, C, H, W)."""

import torch

import streameval as se

CLASSES, UNLABELLED = 5, 255
acc = se.Multiclass(CLASSES, ignore=UNLABELLED)

for _ in range(3):
    masks = torch.randint(CLASSES, (4, 64, 64))
    logits = torch.randn(4, CLASSES, 64, 64) + 2 * torch.eye(CLASSES)[masks].movedim(-1, 1)
    masks[:, :2] = UNLABELLED
    acc.update(masks, y_score=logits, flatten=True, class_axis=1)

print(acc.compute("miou", "dice", "accuracy"))
print("by class:", acc.jaccard(None))
