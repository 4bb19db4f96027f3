"""Evaluates 101 rows exactly, on any number of ranks: torchrun --nproc-per-node 2 torch_ddp.py"""

import os

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import streameval as se
from streameval.integrations.torch import all_merge, padding_mask

if "RANK" in os.environ:
    dist.init_process_group("gloo")
torch.manual_seed(0)
model, data = torch.nn.Linear(4, 3), TensorDataset(torch.randn(101, 4), torch.randint(3, (101,)))
loader = DataLoader(data, 16, sampler=DistributedSampler(data) if dist.is_initialized() else None)

acc = se.Multiclass(3, scores="logit")
for step, (features, labels) in enumerate(loader):
    acc.update(labels, y_score=model(features), mask=padding_mask(loader, step))
print(all_merge(acc, expected_rows=len(data)))
