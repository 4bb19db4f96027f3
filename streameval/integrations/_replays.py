"""Running a user's sampler or `collate_fn` again, to learn what it does with the examples."""

from __future__ import annotations

import random
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, default_collate

from streameval.inputs.values import Array
from streameval.integrations._batches import checksum

_PAIRS_TRIED = 4
_BATCHES_PER_PAIR = 4


def first_occurrences_across_ranks(sampler: Any) -> Array | None:
    """Return True at each of a DistributedSampler's indices that is not a repeat.

    An index counts where it first comes, in the order of the ranks. Return None if the sampler
    gives other indices in a second pass, or if the ranks do not cover the dataset.
    """
    copies = [copy(sampler) for _ in range(sampler.num_replicas)]
    for rank, rank_sampler in enumerate(copies):
        rank_sampler.rank = rank
    *indices_by_rank, second_pass = _replay([*copies, copies[sampler.rank]])
    if second_pass != indices_by_rank[sampler.rank]:
        return None
    if len(set(chain(*indices_by_rank))) != len(sampler.dataset):
        return None
    start = sum(map(len, indices_by_rank[: sampler.rank]))
    is_first = _first_occurrences(np.concatenate(indices_by_rank))
    return is_first[start : start + len(second_pass)]


def masks_by_batch(batch_sampler: Any, sampler: Any, is_real: Array) -> list[Array] | None:
    """Return the padding mask of each batch of a batch sampler that reorders `sampler`.

    `is_real` is the mask of the sampler's own order. Return None if a second pass gives other
    batches, or if they do not hold indices.
    """
    batches, second_pass, indices = _replay([batch_sampler, batch_sampler, sampler])
    if batches != second_pass or not all(isinstance(index, Integral) for index in batches[0]):
        return None
    real_indices = np.array(indices)[is_real]
    order = np.concatenate(batches)
    mask = _first_occurrences(order) & np.isin(order, real_indices)
    batch_ends = np.cumsum([len(batch) for batch in batches])
    return np.split(mask, batch_ends[:-1])


def sorts_examples(loader: Any) -> bool:
    """Return whether a loader's `collate_fn` makes the same batch of two examples in each order."""
    collate = getattr(loader, "collate_fn", default_collate)
    if collate is default_collate or loader.batch_sampler is None:
        return False
    batches = []
    for first in range(min(_PAIRS_TRIED, len(loader.dataset) - 1)):
        second = first + 1
        batches += [[first], [second], [first, second], [second, first]]
    # A dataset that is read in workers may open files that this process must not have.
    workers = 1 if loader.num_workers else 0
    trial = DataLoader(
        loader.dataset,
        batch_sampler=batches,
        collate_fn=collate,
        num_workers=workers,
        worker_init_fn=loader.worker_init_fn,
        multiprocessing_context=loader.multiprocessing_context,
    )
    try:
        with _restoring_generators():
            checksums = [checksum(batch) for batch in trial]
    except Exception:  # The dataset or the function takes only the loader's own batches.
        return False
    for start in range(0, len(checksums), _BATCHES_PER_PAIR):
        one, other, forwards, backwards = checksums[start : start + _BATCHES_PER_PAIR]
        if one != other and forwards == backwards:
            return True
    return False


def _first_occurrences(indices: Array) -> Array:
    """Return True wherever an index comes for the first time."""
    _, first_places = np.unique(indices, return_index=True)
    is_first = np.zeros(len(indices), bool)
    is_first[first_places] = True
    return is_first


def _replay(samplers: list[Any]) -> list[list[Any]]:
    """Return what each sampler yields in one pass, as plain Python values."""
    with _restoring_generators():
        return [[np.asarray(item).tolist() for item in sampler] for sampler in samplers]


@contextmanager
def _restoring_generators() -> Iterator[None]:
    """Leave the global random generators as they were, so that a run stays repeatable."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
