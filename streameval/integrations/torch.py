"""PyTorch: merging across ranks, leaving out a sampler's padding, and not waiting for a GPU."""

from __future__ import annotations

import json
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from streameval.accumulators.base import Accumulator
from streameval.accumulators.collection import Collection
from streameval.accumulators.saving import from_bytes
from streameval.errors import InputError
from streameval.integrations._deferred import Deferred
from streameval.integrations._expected_rows import check_expected_rows
from streameval.integrations._padding import mask_of_unsharded, real_examples
from streameval.integrations._ranks import gather, has_process_group
from streameval.integrations._same_rows import check_rows_differ
from streameval.integrations._samplers import is_loader

__all__ = ["Deferred", "all_merge", "padding_mask"]

_REFUSED_A_BATCH = "refused"
"""What a rank sends the others in place of the rows that it expects."""

_ROWS_REMEDY = (
    "if a sampler pads its last batch in a loop of your own, pass mask=padding_mask(loader, "
    "batch_index); if the rows were gathered first, read the accumulator without all_merge"
)

A = TypeVar("A", bound=Accumulator | Collection)


def all_merge(
    acc: A | Deferred[A], group: Any = None, expected_rows: int | dict[str, int] | None = None
) -> A:
    """Merge the counts of every process, or rank, of a distributed job.

    Every rank of the group must call it. Without a process group, it returns a copy.

    Args:
        acc: This rank's accumulator or `Collection`, or a `Deferred`. Its counts are not changed.
        group: The process group to merge over. The default is all ranks. If several ranks read the
            same rows, as under tensor parallelism, pass the data-parallel group.
        expected_rows: How many rows all the ranks should have counted together. It catches rows
            that a sampler repeated or dropped. By default nothing is checked. In a `Collection`, a
            number applies to each member but the means, and a dict to the members that it names.

    Returns:
        On every rank, a new accumulator of all ranks' rows.

    Raises:
        InputError: On every rank, if the total is not `expected_rows`, or any rank's `Deferred`
            held a bad batch. Without `expected_rows`, also if all ranks are seen to hold the same
            rows, as they do after accelerate's `gather_for_metrics`.
        MergeError: On every rank, if the ranks' settings differ.

    Example:
        >>> import streameval as se
        >>> from streameval.integrations.torch import all_merge
        >>> all_merge(se.Binary().update([0, 1], [1, 1]), expected_rows=2).accuracy()
        0.5
    """
    expectation: Any = expected_rows
    refusal = None
    if isinstance(acc, Deferred):
        try:
            acc.flush()
        except (InputError, TypeError) as error:
            # If it were raised now, the other ranks would wait for this one for ever.
            refusal = error
            expectation = _REFUSED_A_BATCH
        acc = acc.flush()
    if has_process_group():
        header = json.dumps(expectation, default=int).encode()
        messages, _ = gather(header + b"\n" + acc.to_bytes(), group=group)
        headers, states = zip(*(message.split(b"\n", 1) for message in messages), strict=True)
        expectations = list(map(json.loads, headers))
        ranks = [from_bytes(state) for state in states]
        total = acc.empty_like().merge(*ranks)
        if all(expected is None for expected in expectations):
            check_rows_differ(acc, ranks, group)
    else:
        expectations = [expectation]
        total = acc.copy()
    if refusal is not None:
        raise refusal
    if _REFUSED_A_BATCH in expectations:
        raise InputError(f"rank {expectations.index(_REFUSED_A_BATCH)} refused a deferred batch")
    for expected in expectations:
        check_expected_rows(total, expected, _ROWS_REMEDY)
    return cast(A, total)


def padding_mask(loader: Any, batch_index: int) -> NDArray[np.bool_]:
    """Mark the examples of a batch that are real, and not repeated to even out the ranks.

    A `DistributedSampler` repeats examples so that every rank gets as many. Pass this mask as
    `mask` to `update`, so that they do not count twice.

    Args:
        loader: The `DataLoader` that the loop iterates over.
        batch_index: The number of the batch that the loop is at now, from 0.

    Returns:
        A boolean array that is False for each repeated example. If the batch's size is not known
        and its examples are all real or all repeated, it has one value, which `mask` applies to
        all.

    Raises:
        InputError: If `loader` is not a `DataLoader`, or its padding cannot be known.

    Example:
        >>> from torch.utils.data import DataLoader, DistributedSampler
        >>> from streameval.integrations.torch import padding_mask
        >>> sampler = DistributedSampler(range(5), num_replicas=2, rank=1)
        >>> padding_mask(DataLoader(range(5), 4, sampler=sampler), 0)
        array([ True,  True, False])
    """
    if not is_loader(loader):
        raise InputError(f"padding_mask needs a DataLoader, not a {type(loader).__name__}")
    mask = real_examples(loader, batch_index)
    return mask_of_unsharded(loader, batch_index) if mask is None else mask
