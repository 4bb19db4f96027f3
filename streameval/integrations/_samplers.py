"""Finding the sampler that shards a loader across ranks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from torch.utils.data import BatchSampler, DistributedSampler, Sampler

from streameval.errors import InputError
from streameval.inputs.libraries import is_a

_MAX_NESTING = 4
"""How many samplers may be wrapped around the one that shards."""


def is_loader(loader: Any) -> bool:
    """Return whether this is a DataLoader, or a wrapper that passes its attributes on."""
    return all(hasattr(loader, name) for name in ("dataset", "sampler", "batch_sampler"))


def batch_sampler_of(loader: Any) -> Any:
    """Return the sampler that yields one item for each batch of a loader."""
    return loader.sampler if loader.batch_sampler is None else loader.batch_sampler


def keeps_order(batch_sampler: Any) -> bool:
    """Return whether a batch sampler only cuts its sampler's indices into runs of one size."""
    return (
        isinstance(batch_sampler, BatchSampler)
        and type(batch_sampler).__iter__ is BatchSampler.__iter__
    )


def sharding_sampler(loader: Any) -> Any:
    """Return the sampler that gives this rank its share of the rows, or None if none is known.

    It is a DistributedSampler, or accelerate's BatchSamplerShard.
    """
    if not is_loader(loader):
        return None
    samplers = list(_sharding_samplers_in(batch_sampler_of(loader), _MAX_NESTING))
    if len(samplers) > 1:
        raise InputError(
            "this loader is sharded twice, so most of its rows are never read; under Lightning, "
            "set use_distributed_sampler=False or drop your own DistributedSampler"
        )
    return samplers[0] if samplers else None


def place_among_shards(loader: Any) -> tuple[int, int] | None:
    """Return which shard a loader's DistributedSampler reads and of how many, if it has one."""
    sampler = sharding_sampler(loader)
    if isinstance(sampler, DistributedSampler):
        return sampler.rank, sampler.num_replicas
    return None


def may_pad(loader: Any) -> bool:
    """Return whether a loader's sampler may repeat examples on some rank."""
    sampler = sharding_sampler(loader)
    if isinstance(sampler, DistributedSampler):
        return has_padding(sampler)
    return sampler is not None and bool(sampler.even_batches)


def has_padding(sampler: Any) -> bool:
    """Return whether the ranks of a DistributedSampler read more rows than its dataset has."""
    return bool(len(sampler) * sampler.num_replicas > len(sampler.dataset))


def _sharding_samplers_in(sampler: Any, depth: int) -> Iterator[Any]:
    """Yield the samplers that shard, among this one and those that it wraps."""
    is_from_accelerate = is_a(sampler, "accelerate.data_loader", "BatchSamplerShard")
    if is_from_accelerate or isinstance(sampler, DistributedSampler):
        yield sampler
    if not depth:
        return
    # A wrapper may hold a sampler under any name, or under several.
    attributes = getattr(sampler, "__dict__", {}).values()
    wrapped = {id(value): value for value in attributes if _is_sampler(value)}
    for inner in wrapped.values():
        yield from _sharding_samplers_in(inner, depth - 1)


def _is_sampler(value: Any) -> bool:
    return isinstance(value, Sampler) or "Sampler" in type(value).__name__
