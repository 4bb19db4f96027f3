"""torch.distributed: merging across ranks, and leaving out a sampler's padding."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np
import torch
import torch.distributed as dist
from numpy.typing import NDArray
from torch.utils.data import DistributedSampler

from streameval.accumulators.base import Accumulator
from streameval.accumulators.saving import from_bytes
from streameval.errors import InputError

__all__ = ["all_merge", "padding_mask"]

A = TypeVar("A", bound=Accumulator)


def all_merge(acc: A, group: Any = None, expected_rows: int | None = None) -> A:
    """A new accumulator of every rank's rows, on every rank. `acc` is left alone.

    Every rank of `group` must call it. Unequal settings or a wrong `expected_rows` raise on all.
    """
    expectations = [-1 if expected_rows is None else expected_rows]
    if dist.is_available() and dist.is_initialized():
        states, expectations = _gathered(acc.to_bytes(), expectations[0], group)
        total = acc.empty_like().merge(*map(from_bytes, states))
    else:
        total = acc.copy()
    for expected in set(expectations) - {-1, total.rows}:
        raise InputError(
            f"expected_rows is {expected:,}, but the ranks counted {total.rows:,}; "
            "if a sampler pads its last batch, pass mask=padding_mask(loader, batch_index)"
        )
    return total


def padding_mask(loader: Any, batch_index: int) -> NDArray[np.bool_]:
    """For one batch of a DataLoader, false at the rows that its DistributedSampler repeats."""
    batches = loader.batch_sampler
    if not (hasattr(batches, "sampler") and hasattr(batches, "batch_size")):
        raise InputError("padding_mask needs a DataLoader with a batch_size and a sampler")
    sampler, size = batches.sampler, batches.batch_size
    places = np.arange(batch_index * size, min((batch_index + 1) * size, len(sampler)))
    if not isinstance(sampler, DistributedSampler):
        return np.ones(len(places), bool)
    dataset: Any = sampler.dataset
    return places * sampler.num_replicas + sampler.rank < len(dataset)


def _gathered(state: bytes, expected_rows: int, group: Any) -> tuple[list[bytes], list[int]]:
    backend = dist.get_backend(group)
    device = torch.device("cuda" if "nccl" in backend and "gloo" not in backend else "cpu")

    def from_all(tensor: torch.Tensor) -> list[torch.Tensor]:
        tensor = tensor.to(device)
        gathered = [torch.empty_like(tensor) for _ in range(dist.get_world_size(group))]
        dist.all_gather(gathered, tensor, group)
        return [each.cpu() for each in gathered]

    sizes, expectations = torch.stack(
        from_all(torch.tensor([len(state), expected_rows]))
    ).T.tolist()
    padded = torch.frombuffer(bytearray(state.ljust(max(sizes))), dtype=torch.uint8)
    states = [
        each[:size].numpy().tobytes() for each, size in zip(from_all(padded), sizes, strict=True)
    ]
    return states, expectations
