"""Trains and validates on several processes: torchrun --nproc-per-node 2 torch_ddp.py"""

import os

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import streameval as se
from streameval.integrations.torch import all_merge, padding_mask

# torchrun sets these variables. Without it, the script runs as one process.
rank = int(os.environ.get("RANK", "0"))
world_size = int(os.environ.get("WORLD_SIZE", "1"))
if world_size > 1:
    dist.init_process_group("gloo")


def make_loader(rows, shuffle):
    features = torch.randn(rows, 8)
    data = TensorDataset(features, features[:, :3].argmax(dim=1))
    sampler = DistributedSampler(data, num_replicas=world_size, rank=rank, shuffle=shuffle)
    return DataLoader(data, batch_size=32 // world_size, sampler=sampler)


torch.manual_seed(0)  # Every process makes the same data.
train_loader = make_loader(512, shuffle=True)
val_loader = make_loader(101, shuffle=False)
model = torch.nn.Linear(8, 3)
if world_size > 1:
    model = DistributedDataParallel(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
acc = se.Multiclass(3, scores="logit")

for epoch in range(2):
    model.train()
    train_loader.sampler.set_epoch(epoch)
    for features, labels in train_loader:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(features), labels).backward()
        optimizer.step()

    model.eval()
    acc.reset()
    with torch.no_grad():
        for step, (features, labels) in enumerate(val_loader):
            acc.update(labels, y_score=model(features), mask=padding_mask(val_loader, step))

    total = all_merge(acc, expected_rows=len(val_loader.dataset))  # Every process must call this.
    if rank == 0:
        print(f"epoch {epoch}: {total.rows} rows, macro F1 {total.f1('macro'):.2f}")

if world_size > 1:
    dist.destroy_process_group()
