"""Each rank's loader, played in one process: every row must count once."""

import lightning
import numpy as np
import pytest
import torch
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler
from transformers.trainer_pt_utils import DistributedSamplerWithLoop

import streameval as se
from streameval.integrations.torch import padding_mask


class Sorted(DistributedSampler):
    def __iter__(self):
        return iter(sorted(super().__iter__()))


class Contiguous(DistributedSampler):
    def __iter__(self):
        return iter((self.rank * len(self) + np.arange(len(self))) % len(self.dataset))


class ByEpoch(BatchSampler):
    epoch = 0

    def __iter__(self):
        rows = np.random.default_rng(self.epoch).permutation(list(self.sampler))
        return iter(BatchSampler(rows.tolist(), self.batch_size, False))


def looping(rows, num_replicas, rank):
    return DistributedSamplerWithLoop(rows, 10, num_replicas=num_replicas, rank=rank)


def counted(loader):
    masks = ((batch, padding_mask(loader, step)) for step, batch in enumerate(loader))
    return [
        row for batch, mask in masks for row in batch.numpy()[np.broadcast_to(mask, len(batch))]
    ]


@pytest.mark.parametrize("sampler", [DistributedSampler, Sorted, Contiguous, looping])
@pytest.mark.parametrize("batching", [BatchSampler, ByEpoch])
@pytest.mark.parametrize(("size", "ranks"), [(101, 2), (101, 4), (100, 2), (41, 3)])
def test_every_row_counts_once_in_every_epoch(sampler, batching, size, ranks):
    rows = list(range(size))
    batches = [batching(sampler(rows, ranks, rank), 10, False) for rank in range(ranks)]
    loaders = [DataLoader(rows, batch_sampler=each) for each in batches]
    for epoch in range(3):
        for each in batches:
            each.epoch = epoch
        assert sorted(row for loader in loaders for row in counted(loader)) == rows


def test_a_loader_set_up_by_fabric():
    rows = list(range(11))
    loader = DataLoader(rows, 4, sampler=DistributedSampler(rows, 2, 1, shuffle=False))
    assert counted(lightning.Fabric(accelerator="cpu").setup_dataloaders(loader)) == rows[1::2]


class Unrepeatable(DistributedSampler):
    def __iter__(self):
        return iter(torch.tensor(list(super().__iter__()))[torch.randperm(len(self))].tolist())


@pytest.mark.parametrize("batching", [BatchSampler, ByEpoch])
def test_a_sampler_whose_repeats_cannot_be_found_is_refused(batching):
    rows = list(range(101))
    loader = DataLoader(rows, batch_sampler=batching(Unrepeatable(rows, 2, 1), 10, False))
    with pytest.raises(se.InputError, match=r"is not known.*expected_rows="):
        counted(loader)


def by_size(examples):
    return torch.tensor(sorted(examples, reverse=True))


@pytest.mark.parametrize("workers", [0, 1])
def test_a_collate_function_that_sorts_is_refused_where_there_is_padding(workers):
    def loader(size, collate):
        rows = list(range(size))
        sampler = DistributedSampler(rows, 2, 1, shuffle=False)
        return DataLoader(rows, 4, sampler=sampler, collate_fn=collate, num_workers=workers)

    with pytest.raises(se.InputError, match="collate_fn sorts each batch"):
        counted(loader(11, by_size))
    assert sorted(counted(loader(12, by_size))) == [1, 3, 5, 7, 9, 11]
    assert counted(loader(11, torch.tensor)) == [1, 3, 5, 7, 9]
