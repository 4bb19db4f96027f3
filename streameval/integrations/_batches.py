"""Looking inside a loader's batches, whatever containers they are made of."""

from __future__ import annotations

import random
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, default_collate

_PAIRS_TRIED = 4


def tensors_in(batch: Any) -> Iterator[torch.Tensor]:
    """Yield the tensors in a batch of nested mappings, lists and tuples."""
    if isinstance(batch, torch.Tensor):
        yield batch
    elif isinstance(batch, Mapping | list | tuple):
        for each in batch.values() if isinstance(batch, Mapping) else batch:
            yield from tensors_in(each)


def checksum(batch: Any, start: int = 0) -> int:
    """Return a checksum of a batch's arrays and plain values, which continues one from `start`."""
    if isinstance(batch, Mapping | list | tuple):
        for each in batch.values() if isinstance(batch, Mapping) else batch:
            start = checksum(each, start)
        return start
    if type(batch) is torch.Tensor and batch.layout is torch.strided and not batch.is_nested:
        cells = batch.detach().cpu().reshape(-1).clone(memory_format=torch.contiguous_format)
        return zlib.crc32(cells.view(torch.uint8).numpy().tobytes(), start)
    if isinstance(batch, np.ndarray):
        is_plain = batch.dtype != object
        return zlib.crc32(batch.tobytes(), start) if is_plain else checksum(batch.tolist(), start)
    if isinstance(batch, str | bytes | int | float):
        return zlib.crc32(repr(batch).encode(), start)
    return start


def sorts_examples(loader: Any) -> bool:
    """Return whether a loader's `collate_fn` makes one batch of two examples in either order."""
    collate = getattr(loader, "collate_fn", default_collate)
    if collate is default_collate or loader.batch_sampler is None:
        return False
    batches = []
    for first in range(min(_PAIRS_TRIED, len(loader.dataset) - 1)):
        second = first + 1
        batches += [[first], [second], [first, second], [second, first]]
    # A dataset that is read in workers may open files that this process must not have.
    has_workers = loader.num_workers > 0
    trial = DataLoader(
        loader.dataset,
        batch_sampler=batches,
        collate_fn=collate,
        num_workers=int(has_workers),
        worker_init_fn=loader.worker_init_fn,
        multiprocessing_context=loader.multiprocessing_context,
    )
    try:
        with generators_kept():
            sums = [checksum(batch) for batch in trial]
    except Exception:  # The dataset or the function takes only the loader's own batches.
        return False
    trials = [sums[start : start + 4] for start in range(0, len(sums), 4)]
    return any(a != b and forwards == backwards for a, b, forwards, backwards in trials)


@contextmanager
def generators_kept() -> Iterator[None]:
    """Leave the global random generators as they were, so that a run stays repeatable."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
