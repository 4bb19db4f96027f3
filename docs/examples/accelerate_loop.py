"""Evaluates under accelerate in both of the ways that count every row once."""

import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader, TensorDataset

import streameval as se
from streameval.integrations.torch import all_merge, padding_mask

accelerator = Accelerator(cpu=True)
torch.manual_seed(0)
data = TensorDataset(torch.randn(101, 4), torch.randint(3, (101,)))
model, loader = accelerator.prepare(torch.nn.Linear(4, 3), DataLoader(data, batch_size=16))

# Either count this rank's rows, and merge.
own = se.Multiclass(3, scores="logit")
with torch.no_grad():
    for step, (features, labels) in enumerate(loader):
        own.update(labels, y_score=model(features), mask=padding_mask(loader, step))
merged = all_merge(own, expected_rows=len(data))

# Or gather every rank's rows, and do not merge.
gathered = se.Multiclass(3, scores="logit")
with torch.no_grad():
    for features, labels in loader:
        all_labels, all_logits = accelerator.gather_for_metrics((labels, model(features)))
        gathered.update(all_labels, y_score=all_logits)

accelerator.print(
    f"merged: {merged.rows} rows, gathered: {gathered.rows} rows, equal: {merged == gathered}"
)
accelerator.end_training()
