"""Which examples of a loader's batch are repeats, added so that every rank has as many.

A padding mask is True at the real examples, and False at the repeats. Where the size of a batch is
not known, the mask has one value, which holds for all of it.
"""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from torch.utils.data import DistributedSampler, IterableDataset

from streameval.errors import InputError
from streameval.inputs.libraries import is_a
from streameval.inputs.values import Array
from streameval.integrations import _replays
from streameval.integrations._ranks import world_size
from streameval.integrations._samplers import (
    batch_sampler_of,
    has_padding,
    keeps_order,
    may_pad,
    sharding_sampler,
)

PADDING_IS_UNKNOWN = "it is not known which rows this loader repeats across ranks"
_REMEDY = (
    "evaluate with a batch_size and a plain DistributedSampler, or shard without padding, leave "
    "out the mask, and check the total with expected_rows="
)

_EPOCH_MASKS: WeakKeyDictionary[Any, Array | None] = WeakKeyDictionary()
"""By sampler, the mask of all its indices. It is worked out at the first batch of each epoch."""
_BATCH_MASKS: WeakKeyDictionary[Any, list[Array]] = WeakKeyDictionary()
"""By batch sampler, the mask of each batch in this epoch."""
_COLLATE_SORTS: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()
"""By batch sampler, whether its loader's `collate_fn` puts examples in another order."""


def real_examples(loader: Any, batch_index: int) -> Array | None:
    """Return the padding mask of a batch, or None if how the loader is sharded is not known."""
    loader = getattr(loader, "_dataloader", loader)  # Lightning Fabric's wrapper.
    if is_a(loader, "accelerate.data_loader", "DataLoaderDispatcher"):
        return _mask_of_dispatcher(loader)
    if is_a(loader.dataset, "accelerate.data_loader", "IterableDatasetShard"):
        return _mask_of_iterable_shard(loader.dataset, batch_index)
    sampler = sharding_sampler(loader)
    if sampler is None:
        return None
    if batch_index == 0 and may_pad(loader):
        _check_collate_keeps_order(loader)
    batch_sampler = batch_sampler_of(loader)
    if isinstance(sampler, DistributedSampler):
        return _mask_of_distributed_sampler(batch_sampler, sampler, batch_index)
    return _mask_of_batch_sampler_shard(batch_sampler, sampler, batch_index)


def mask_of_unsharded(loader: Any, batch_index: int) -> Array:
    """Return the mask of a loader for which `real_examples` has no answer.

    Raise if there are several ranks, since only a single process surely pads nothing.
    """
    if world_size() > 1 or may_pad(loader):
        raise InputError(f"{PADDING_IS_UNKNOWN}; {_REMEDY}")
    batch_sampler = batch_sampler_of(loader)
    if isinstance(loader.dataset, IterableDataset) or not keeps_order(batch_sampler):
        return np.ones(1, bool)
    rows_left = len(batch_sampler.sampler) - batch_index * batch_sampler.batch_size
    size = min(batch_sampler.batch_size, max(rows_left, 0))
    return np.ones(size, bool)


def _check_collate_keeps_order(loader: Any) -> None:
    """Raise if repeats cannot be found by their places in a batch."""
    batch_sampler = batch_sampler_of(loader)
    if batch_sampler not in _COLLATE_SORTS:
        has_single_examples = getattr(batch_sampler, "batch_size", None) == 1
        _COLLATE_SORTS[batch_sampler] = not has_single_examples and _replays.sorts_examples(loader)
    if _COLLATE_SORTS[batch_sampler]:
        raise InputError(
            "this loader's collate_fn sorts each batch, so the examples that were repeated to even "
            "out the ranks cannot be found; keep them in order, and give pack_padded_sequence "
            "enforce_sorted=False"
        )


# PyTorch's DistributedSampler.


def _mask_of_distributed_sampler(
    batch_sampler: Any, sampler: Any, batch_index: int
) -> Array | None:
    if batch_sampler is sampler:  # Each item of the dataset is a whole batch.
        size = 1
    elif keeps_order(batch_sampler) and batch_sampler.sampler is sampler:
        size = batch_sampler.batch_size
    else:
        return _mask_of_reordered_batch(batch_sampler, sampler, batch_index)
    if batch_index == 0 or sampler not in _EPOCH_MASKS:
        _EPOCH_MASKS[sampler] = _epoch_mask(sampler)
    epoch_mask = _EPOCH_MASKS[sampler]
    if epoch_mask is None:
        return None
    start = batch_index * size
    return epoch_mask[start : start + size].copy()


def _epoch_mask(sampler: Any) -> Array | None:
    """Return the padding mask of all this rank's indices, or None if it is not known."""
    sampler_type = type(sampler)
    pads_at_the_end = (
        sampler_type.__iter__ is DistributedSampler.__iter__
        or sampler_type.__module__.startswith("lightning")
    )
    if has_padding(sampler) and not pads_at_the_end:
        return _replays.first_occurrences_across_ranks(sampler)
    # The ranks take turns at the padded list of indices.
    places = np.arange(len(sampler)) * sampler.num_replicas + sampler.rank
    return places < len(sampler.dataset)


def _mask_of_reordered_batch(batch_sampler: Any, sampler: Any, batch_index: int) -> Array | None:
    """Return the mask of a batch from a user's own batch sampler, or None if it is not known."""
    if not has_padding(sampler):
        return np.ones(1, bool)
    is_known_to_fail = sampler in _EPOCH_MASKS and _EPOCH_MASKS[sampler] is None
    if batch_index and is_known_to_fail:
        return None
    if batch_index == 0 or batch_sampler not in _BATCH_MASKS:
        epoch_mask = _epoch_mask(sampler)
        _EPOCH_MASKS[sampler] = epoch_mask
        if epoch_mask is None:
            return None
        masks = _replays.masks_by_batch(batch_sampler, sampler, epoch_mask)
        if masks is None:
            raise InputError(
                "this batch sampler's order cannot be repeated, so the row that DistributedSampler "
                f"added cannot be found; seed it by epoch, or {_REMEDY}"
            )
        _BATCH_MASKS[batch_sampler] = masks
    masks = _BATCH_MASKS[batch_sampler]
    return masks[batch_index].copy() if batch_index < len(masks) else np.empty(0, bool)


# Loaders that accelerate has prepared.


def _mask_of_iterable_shard(shard: Any, batch_index: int) -> Array:
    if not (hasattr(shard.dataset, "__len__") or shard.drop_last):
        raise InputError(
            "accelerate pads an IterableDataset that has no length, and does not say where; "
            "give it a __len__, or set dispatch_batches=True"
        )
    return _mask_of_global_batch_part(shard, shard.dataset, batch_index)


def _mask_of_batch_sampler_shard(batch_sampler: Any, shard: Any, batch_index: int) -> Array:
    if batch_sampler is shard:
        if keeps_order(shard.batch_sampler):
            return _mask_of_global_batch_part(shard, shard.batch_sampler.sampler, batch_index)
        if not shard.even_batches:
            return np.ones(1, bool)
        if shard.batch_size is None:  # Only whole batches are repeated.
            global_index = batch_index * shard.num_processes + shard.process_index
            return np.array([global_index < len(shard.batch_sampler)])
    raise InputError(
        "it is not known where accelerate pads this batch sampler; set even_batches=False"
    )


def _mask_of_global_batch_part(shard: Any, all_rows: Any, batch_index: int) -> Array:
    """Return the mask of this rank's run of a global batch.

    accelerate fills up the last global batch with rows from the first.
    """
    size = shard.batch_size
    if shard.split_batches:
        size //= shard.num_processes
    if shard.drop_last:
        return np.ones(size, bool)
    start = (batch_index * shard.num_processes + shard.process_index) * size
    is_real = start + np.arange(size) < len(all_rows)
    if getattr(shard, "even_batches", True):
        return is_real
    return is_real[is_real]  # The batch is cut short, and not filled up.


def _mask_of_dispatcher(loader: Any) -> Array:
    """Return the mask of the batch that a DataLoaderDispatcher has just given.

    It reads a batch ahead, so it knows when it has given its last.
    """
    ranks = loader.state.num_processes
    if loader.end_of_dataloader:
        size = (loader.remainder + ranks - 1) // ranks
        start = loader.state.process_index * size
        return np.asarray(start + np.arange(size) < loader.remainder)
    if not loader.batch_size:
        return np.ones(1, bool)
    size = loader.batch_size // ranks if loader.split_batches else loader.batch_size
    return np.ones(size, bool)
