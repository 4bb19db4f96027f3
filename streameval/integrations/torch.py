"""PyTorch: merging across ranks, leaving out a sampler's padding, and not waiting for a GPU."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from streameval.accumulators.base import Accumulator
from streameval.accumulators.saving import from_bytes
from streameval.errors import InputError
from streameval.integrations._deferred import Deferred
from streameval.integrations._padding import mask_of_unsharded, real_examples
from streameval.integrations._ranks import gather, has_process_group
from streameval.integrations._samplers import is_loader

__all__ = ["Deferred", "all_merge", "padding_mask"]

# Each rank sends the others the number of rows that it expects, or one of these.
_EXPECTS_ANY = -1
_REFUSED_A_BATCH = -2

A = TypeVar("A", bound=Accumulator)


def all_merge(acc: A | Deferred[A], group: Any = None, expected_rows: int | None = None) -> A:
    """Return a new accumulator of every rank's rows, on every rank. `acc` is left alone.

    Every rank of `group` must call it. Unequal settings, a wrong `expected_rows`, or a bad batch
    in any rank's Deferred raise on all. Where several ranks read the same rows, as under tensor
    parallelism, `group` must be the data-parallel one.

    >>> import streameval as se
    >>> from streameval.integrations.torch import all_merge
    >>> all_merge(se.Binary().update([0, 1], [1, 1]), expected_rows=2).accuracy()
    0.5
    """
    expectation = _EXPECTS_ANY if expected_rows is None else expected_rows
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
        states, expectations = gather(acc.to_bytes(), expectation, group)
        total = acc.empty_like().merge(*map(from_bytes, states))
    else:
        expectations = [expectation]
        total = acc.copy()
    if refusal is not None:
        raise refusal
    if _REFUSED_A_BATCH in expectations:
        raise InputError(f"rank {expectations.index(_REFUSED_A_BATCH)} refused a deferred batch")
    unmet = set(expectations) - {_EXPECTS_ANY, total.rows}
    if unmet:
        raise InputError(
            f"expected_rows is {min(unmet):,}, but the ranks counted {total.rows:,}; if a sampler "
            "pads its last batch in a loop of your own, pass mask=padding_mask(loader, batch_index)"
        )
    return total


def padding_mask(loader: Any, batch_index: int) -> NDArray[np.bool_]:
    """Return a mask that is False where a `loader` repeats examples to even out the ranks.

    Call it while the loop is at batch `batch_index`. Where a batch is all of one kind and its size
    is not known, it has one value, which `mask=` repeats. It raises where the padding is not known.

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
