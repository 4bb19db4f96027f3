"""Which examples of a loader's batch are repeats, added so that every rank has as many."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from itertools import chain
from numbers import Integral
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch.utils.data import BatchSampler, DistributedSampler, IterableDataset

from streameval.errors import InputError
from streameval.inputs.libraries import is_a
from streameval.inputs.values import Array
from streameval.integrations._batches import generators_kept, sorts_examples
from streameval.integrations._ranks import world_size

_REMEDY = (
    "evaluate with a batch_size and a plain DistributedSampler, or shard without padding, leave "
    "out the mask, and check the total with expected_rows="
)
UNKNOWN = "which rows this loader repeats across ranks is not known"

_FOUND: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
"""By sampler, worked out at the first batch of each epoch."""
_SORTS: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()
"""By batch sampler, whether its loader's `collate_fn` puts examples in another order."""


def is_loader(loader: Any) -> bool:
    """A DataLoader, or a wrapper that passes its attributes on."""
    return all(hasattr(loader, name) for name in ("dataset", "sampler", "batch_sampler"))


def real_examples(loader: Any, index: int) -> Array | None:
    """True at the examples that count. None if how the loader is sharded is not known.

    Where the batch's size is not known there is one value, which holds for all of it.
    """
    loader = getattr(loader, "_dataloader", loader)  # Lightning Fabric's wrapper.
    if is_a(loader, "accelerate.data_loader", "DataLoaderDispatcher"):
        return _dispatched(loader)
    if is_a(loader.dataset, "accelerate.data_loader", "IterableDatasetShard"):
        if not (hasattr(loader.dataset.dataset, "__len__") or loader.dataset.drop_last):
            raise InputError(
                "accelerate pads an IterableDataset that has no length, and does not say where; "
                "give it a __len__, or set dispatch_batches=True"
            )
        return _dealt(loader.dataset, loader.dataset.dataset, index)
    batches = _batches_of(loader)
    shard = _shard_of(loader)
    if shard is None:
        return None
    if not index and may_pad(loader):
        _check_order_is_kept(loader)
    if not isinstance(shard, DistributedSampler):
        return _of_accelerate(batches, shard, index)
    if batches is shard:  # Each item is a whole batch.
        size = 1
    elif _is_regular(batches) and batches.sampler is shard:
        size = batches.batch_size
    else:
        return _of_any_order(batches, shard, index)
    real = _real_places(shard, index)
    return None if real is None else real[index * size : (index + 1) * size].copy()


def place_among_shards(loader: Any) -> tuple[int, int] | None:
    """Return which shard a loader's DistributedSampler reads and of how many, if it has one."""
    shard = _shard_of(loader) if is_loader(loader) else None
    return (shard.rank, shard.num_replicas) if isinstance(shard, DistributedSampler) else None


def may_pad(loader: Any) -> bool:
    """Return whether a loader's sampler may repeat examples on some rank."""
    shard = _shard_of(loader) if is_loader(loader) else None
    if isinstance(shard, DistributedSampler):
        return bool(len(shard) * shard.num_replicas > len(shard.dataset))
    return shard is not None and bool(shard.even_batches)


def unknown_padding(loader: Any, index: int) -> Array:
    """Return the mask where `real_examples` has no answer. Only one process surely pads nothing."""
    if world_size() > 1 or may_pad(loader):
        raise InputError(f"{UNKNOWN}; {_REMEDY}")
    batches = _batches_of(loader)
    if isinstance(loader.dataset, IterableDataset) or not _is_regular(batches):
        return np.ones(1, bool)
    size = min(batches.batch_size, len(batches.sampler) - index * batches.batch_size)
    return np.ones(max(size, 0), bool)


def _batches_of(loader: Any) -> Any:
    return loader.sampler if loader.batch_sampler is None else loader.batch_sampler


def _shard_of(loader: Any) -> Any:
    """Return the sampler that gives this rank its share of the rows, or None if none is known."""
    shards = list(_shards_in(_batches_of(loader)))
    if len(shards) > 1:
        raise InputError(
            "this loader is sharded twice, so most of its rows are never read; under Lightning, "
            "set use_distributed_sampler=False or drop your own DistributedSampler"
        )
    return shards[0] if shards else None


def _check_order_is_kept(loader: Any) -> None:
    """Raise if repeats cannot be found by their places in a batch."""
    batches = _batches_of(loader)
    if batches not in _SORTS:
        _SORTS[batches] = getattr(batches, "batch_size", None) != 1 and sorts_examples(loader)
    if _SORTS[batches]:
        raise InputError(
            "this loader's collate_fn sorts each batch, so the examples that were repeated to even "
            "out the ranks cannot be found; keep them in order, and give pack_padded_sequence "
            "enforce_sorted=False"
        )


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


def _real_places(sampler: Any, index: int) -> Array | None:
    """Return True at each of this rank's indices that counts, or None if that is not known."""
    if index and sampler in _FOUND:
        return _FOUND[sampler]
    ranks, rows = sampler.num_replicas, len(sampler.dataset)
    real = np.arange(len(sampler)) * ranks + sampler.rank < rows
    is_own = type(sampler).__iter__ is not DistributedSampler.__iter__
    if (
        is_own
        and len(sampler) * ranks > rows
        and not type(sampler).__module__.startswith("lightning")
    ):
        # A subclass may pad anywhere. An index counts where it first comes on any rank.
        twins = [copy(sampler) for _ in range(ranks)]
        for rank, twin in enumerate(twins):
            twin.rank = rank
        *dealt, again = _replayed([*twins, twins[sampler.rank]])
        if again != dealt[sampler.rank] or len(set(chain(*dealt))) != rows:
            _FOUND[sampler] = None
            return None
        firsts = np.unique(np.concatenate(dealt), return_index=True)[1]
        real = np.isin(np.arange(len(again)) + sum(map(len, dealt[: sampler.rank])), firsts)
    _FOUND[sampler] = real
    return np.asarray(real)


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


def _of_any_order(batches: Any, sampler: Any, index: int) -> Array | None:
    """A batch sampler may reorder, so a repeat is found by its index in another pass."""
    if len(sampler) * sampler.num_replicas <= len(sampler.dataset):
        return np.ones(1, bool)
    if index and sampler in _FOUND and _FOUND[sampler] is None:
        return None
    if not index or batches not in _FOUND:
        real = _real_places(sampler, 0)
        if real is None:
            return None
        first, second, indices = _replayed([batches, batches, sampler])
        if first != second or not all(isinstance(each, Integral) for each in first[0]):
            raise InputError(
                "this batch sampler's order cannot be repeated, so the row that DistributedSampler "
                f"added cannot be found; seed it by epoch, or {_REMEDY}"
            )
        wanted, order = np.array(indices)[real], np.concatenate(first)
        is_first = np.isin(np.arange(len(order)), np.unique(order, return_index=True)[1])
        ends = np.cumsum(list(map(len, first)))
        _FOUND[batches] = np.split(is_first & np.isin(order, wanted), ends[:-1])
    return np.concatenate([np.empty(0, bool), *_FOUND[batches][index : index + 1]])


def _replayed(samplers: list[Any]) -> list[list[Any]]:
    """One pass over each. The global generators are left as they were."""
    with generators_kept():
        return [[np.asarray(each).tolist() for each in sampler] for sampler in samplers]
