"""Looking inside a loader's batches, whatever containers they are made of."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeGuard

import numpy as np
import torch


def is_plain_tensor(value: Any) -> TypeGuard[Any]:
    """Return whether a value is a tensor that is neither sparse nor nested."""
    return isinstance(value, torch.Tensor) and value.layout is torch.strided and not value.is_nested


def tensors_in(batch: Any) -> Iterator[torch.Tensor]:
    """Yield the tensors in a batch of nested mappings, lists and tuples."""
    if isinstance(batch, torch.Tensor):
        yield batch
    elif isinstance(batch, Mapping | list | tuple):
        for item in _items_of(batch):
            yield from tensors_in(item)


def checksum(batch: Any, previous: int = 0) -> int:
    """Return a checksum of a batch's arrays and plain values, which continues `previous`."""
    if isinstance(batch, Mapping | list | tuple):
        running = previous
        for item in _items_of(batch):
            running = checksum(item, running)
        return running
    # The bytes of a subclass, such as a distributed tensor, may not be on this rank.
    if type(batch) is torch.Tensor and is_plain_tensor(batch):
        cells = batch.detach().cpu().reshape(-1).clone(memory_format=torch.contiguous_format)
        return zlib.crc32(cells.view(torch.uint8).numpy().tobytes(), previous)
    if isinstance(batch, np.ndarray):
        if batch.dtype == object:
            return checksum(batch.tolist(), previous)
        return zlib.crc32(batch.tobytes(), previous)
    if isinstance(batch, str | bytes | int | float):
        return zlib.crc32(repr(batch).encode(), previous)
    return previous


def _items_of(container: Any) -> Iterable[Any]:
    return container.values() if isinstance(container, Mapping) else container
