"""Which examples of a loader's batch are repeats, added so that every rank has as many."""

from __future__ import annotations

import random
from collections.abc import Iterator
from numbers import Integral
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
import torch.distributed as dist
from torch.utils.data import BatchSampler, DistributedSampler, IterableDataset

from streameval.errors import InputError
from streameval.inputs.libraries import is_a
from streameval.inputs.values import Array

_REMEDY = (
    "evaluate with a batch_size and a DistributedSampler, or shard without padding and check the "
    "total with expected_rows="
)
_REPLAYS: WeakKeyDictionary[Any, tuple[int, list[Array]]] = WeakKeyDictionary()


def world_size() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def real_examples(loader: Any, index: int) -> Array | None:
    """True at the examples that count. None if nothing known to us shards the loader.

    Where the batch's size is not known there is one value, which holds for all of it.
    """
    if is_a(loader, "accelerate.data_loader", "DataLoaderDispatcher"):
        return _dispatched(loader)
    if is_a(loader.dataset, "accelerate.data_loader", "IterableDatasetShard"):
        if not (hasattr(loader.dataset.dataset, "__len__") or loader.dataset.drop_last):
            raise InputError(
                "accelerate pads an IterableDataset that has no length, and does not say where; "
                "give it a __len__, or set dispatch_batches=True"
            )
        return _dealt(loader.dataset, loader.dataset.dataset, index)
    batches = loader.sampler if loader.batch_sampler is None else loader.batch_sampler
    shards = list(_shards_in(batches))
    if len(shards) > 1:
        raise InputError(
            "this loader is sharded twice, so most of its rows are never read; under Lightning, "
            "set use_distributed_sampler=False or drop your own DistributedSampler"
        )
    if not shards:
        return None
    if not isinstance(shard := shards[0], DistributedSampler):
        return _of_accelerate(batches, shard, index)
    if batches is shard:  # Each item is a whole batch.
        return _places(shard, np.array([index]))
    if _is_regular(batches) and batches.sampler is shard:
        return _places(shard, places_in(batches, index))
    return _replayed(batches, shard, index)


def unsharded(loader: Any, index: int) -> Array:
    """The mask of a loader for which `real_examples` has none."""
    batches = loader.sampler if loader.batch_sampler is None else loader.batch_sampler
    if not isinstance(loader.dataset, IterableDataset) and _is_regular(batches):
        return np.ones(len(places_in(batches, index)), bool)
    if world_size() > 1:
        raise InputError(f"whether this loader repeats rows across ranks is not known; {_REMEDY}")
    return np.ones(1, bool)


def places_in(batches: Any, index: int) -> Array:
    size = batches.batch_size
    return np.arange(index * size, min((index + 1) * size, len(batches.sampler)))


def _is_regular(batches: Any) -> bool:
    return isinstance(batches, BatchSampler) and type(batches).__iter__ is BatchSampler.__iter__


def _shards_in(sampler: Any, depth: int = 4) -> Iterator[Any]:
    """Samplers wrap each other under any attribute's name."""
    is_accelerates = is_a(sampler, "accelerate.data_loader", "BatchSamplerShard")
    if is_accelerates or isinstance(sampler, DistributedSampler):
        yield sampler
    held = getattr(sampler, "__dict__", {}).values() if depth else ()
    for inner in {id(each): each for each in held if _is_sampler(each)}.values():
        yield from _shards_in(inner, depth - 1)


def _is_sampler(value: Any) -> bool:
    return isinstance(value, torch.utils.data.Sampler) or "Sampler" in type(value).__name__


def _places(sampler: DistributedSampler[Any], places: Array) -> Array:
    dataset: Any = sampler.dataset
    return places * sampler.num_replicas + sampler.rank < len(dataset)


def _dealt(shard: Any, rows: Any, index: int) -> Array:
    """accelerate deals each rank its run of a global batch, and fills the last from the first."""
    size = shard.batch_size // (shard.num_processes if shard.split_batches else 1)
    places = (index * shard.num_processes + shard.process_index) * size + np.arange(size)
    real = places < (np.inf if shard.drop_last else len(rows))
    return real if getattr(shard, "even_batches", True) else real[real]


def _of_accelerate(batches: Any, shard: Any, index: int) -> Array:
    if batches is shard and _is_regular(shard.batch_sampler):
        return _dealt(shard, shard.batch_sampler.sampler, index)
    if batches is shard and (shard.batch_size is None or not shard.even_batches):
        place = index * shard.num_processes + shard.process_index
        return np.array([place < len(shard.batch_sampler) or not shard.even_batches])
    raise InputError(
        "where accelerate pads this batch sampler is not known; set even_batches=False"
    )


def _dispatched(loader: Any) -> Array:
    """It reads a batch ahead, so this holds only for the batch that it has just given."""
    ranks, rank = loader.state.num_processes, loader.state.process_index
    if loader.end_of_dataloader:
        size = -(-loader.remainder // ranks)
        return np.asarray(rank * size + np.arange(size) < loader.remainder)
    return np.ones(
        loader.batch_size // (ranks if loader.split_batches else 1) if loader.batch_size else 1,
        bool,
    )


def _replayed(batches: Any, sampler: DistributedSampler[Any], index: int) -> Array:
    """A batch sampler may reorder, so the repeat is found by its index in a second pass."""
    dataset: Any = sampler.dataset
    if len(dataset) % sampler.num_replicas == 0 or sampler.drop_last:
        return np.ones(1, bool)
    if _REPLAYS.get(sampler, (None,))[0] != sampler.epoch:
        first, second = _two_passes(batches)
        if first != second or not all(isinstance(each, Integral) for each in first[0]):
            raise InputError(
                "this batch sampler's order cannot be repeated, so the row that DistributedSampler "
                f"added cannot be found; seed it by epoch, or {_REMEDY}"
            )
        is_real = _places(sampler, np.array([len(sampler) - 1]))[0]
        repeat = -1 if is_real else list(sampler)[-1]
        _REPLAYS[sampler] = sampler.epoch, [np.array(batch) != repeat for batch in first]
    return _REPLAYS[sampler][1][index]


def _two_passes(batches: Any) -> list[list[list[Any]]]:
    """The global generators are left as they were."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]):
            return [list(map(list, batches)) for _ in range(2)]
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
