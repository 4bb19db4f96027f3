"""Noticing that every rank has counted the same rows.

Equal counts do not show it, since small shards or a perfect model often have them. What shows it is
that the rows which are still buffered agree one by one, and are too irregular to do so by chance.
"""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from streameval.accumulators.base import Accumulator, buffered_rows
from streameval.accumulators.collection import Collection
from streameval.errors import InputError
from streameval.integrations._ranks import gather
from streameval.state.tables.buffer import PREDICTED, TRUE, BufferedRows
from streameval.state.task_specs import MeanSpec

_TOO_REGULAR = b"-"
"""What a rank sends in place of an empty fingerprint."""

_MIN_DISTINCT_SCORES = 16
_MIN_DISTINCT_SPACINGS = 10
"""Mistakes in sorted or periodic data are spaced in few ways, and may well agree between ranks."""


def check_rows_differ(own: Any, ranks: Sequence[Any], group: Any) -> None:
    """Raise on every rank if all are seen to hold the same rows. Every rank must call this.

    `own` is this rank's accumulator or collection, and `ranks` has what each rank sent.
    """
    if len(ranks) < 2:
        return
    if isinstance(own, Collection):
        for name in sorted(own):
            try:
                check_rows_differ(own[name], [rank[name] for rank in ranks], group)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
        return
    # A gradient's norm or a reduced loss is rightly the same on every rank, and keeps its mean.
    if isinstance(own.spec.task, MeanSpec):
        return
    first, *others = ranks
    # Every rank decides this from the same states, so all or none go on to the exchange.
    if not first.rows or any(other.rows != first.rows or other != first for other in others):
        return
    fingerprints, _ = gather(_fingerprint(own) or _TOO_REGULAR, group=group)
    if len(set(fingerprints)) == 1 and fingerprints[0] != _TOO_REGULAR:
        raise InputError(
            f"every rank has counted the same {first.rows:,} rows, so merging would count each "
            f"{len(ranks)} times; if they were gathered first, as by gather_for_metrics, or the "
            "loader is not sharded, read the accumulator without all_merge; if the ranks' rows "
            "really do differ, pass expected_rows="
        )


def _fingerprint(acc: Accumulator) -> bytes:
    """Return checksums of the buffered rows in order, or nothing if chance could repeat them."""
    fingerprint = b""
    for rows in buffered_rows(acc):
        scores = rows.arrays.get("scores", rows.arrays.get("values"))
        if scores is not None and scores.size:
            first_scores = scores.reshape(len(scores), -1)[:, 0]
            if len(np.unique(first_scores)) >= _MIN_DISTINCT_SCORES:
                fingerprint += zlib.crc32(first_scores.tobytes()).to_bytes(4)
        if _has_irregular_mistakes(rows):
            fingerprint += zlib.crc32(rows.ids[[TRUE, PREDICTED]].tobytes()).to_bytes(4)
    return fingerprint


def _has_irregular_mistakes(rows: BufferedRows) -> bool:
    """Return whether the model errs at places that another shard is very unlikely to share."""
    predicted = rows.ids[PREDICTED]
    if (predicted == predicted[:1]).all():  # Then the mistakes follow from the labels alone.
        return False
    gaps = np.diff(np.flatnonzero(rows.ids[TRUE] != predicted))
    pairs_of_gaps = gaps[:-1] * len(predicted) + gaps[1:]
    return len(np.unique(pairs_of_gaps)) >= _MIN_DISTINCT_SPACINGS
