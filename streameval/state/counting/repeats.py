"""Rows that each stand for a number of equal rows, as the argument `count` says.

Tables are sums, so no tally needs to know of counts. From the highest bit of the counts down, a
private ledger is doubled and then given the rows whose count has that bit. It is merged once.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from streameval.errors import MissingError, RowError, locating
from streameval.inputs.batch import Audit, Batch
from streameval.inputs.values import Array, as_numbers, refuse, take
from streameval.state.counting.clusters import BUCKET_COLUMN, Clusters, buckets_from
from streameval.state.counting.counts import Counts
from streameval.state.tallies.tally import HASH_BUCKETS

if TYPE_CHECKING:
    from streameval.state.counting.ledger import Ledger

COUNT_LIMIT = 2**53
"""Counts are under this, from which a float cannot hold every whole number."""

_FEW_ROWS = 1 << 15
"""Writing out this many repeats takes no longer than making and merging a private ledger."""

_SPREAD_CHUNK_DIVISOR = 16
"""How many times smaller a chunk is if each of its rows may become one for every bucket."""


def are_counts(numbers: Array) -> Array:
    """Return a mask of the numbers that are valid counts."""
    if numbers.dtype.kind != "f":
        return np.asarray((numbers >= 0) & (numbers < COUNT_LIMIT))
    numbers = numbers.astype(np.float64, copy=False)
    return np.asarray((numbers >= 0) & (numbers < COUNT_LIMIT) & (numbers == np.floor(numbers)))


def add_repeated(ledger: Ledger, batch: Batch) -> None:
    """Add each row of a batch as often as its count says, or raise and add none."""
    step = rows_per_chunk(ledger, batch)
    with ledger.lock:
        if batch.rows <= step:
            _add_chunk(ledger, Audit(batch, batch.whole(), 0, batch.rows))
            return
        total = ledger.private(step)
        for start in range(0, batch.rows, step):
            stop = min(start + step, batch.rows)
            _add_chunk(total, Audit(batch, batch.chunk(start, stop), start, stop))
        ledger.merge([total.finished()])


def rows_per_chunk(ledger: Ledger, batch: Batch) -> int:
    """Return how many rows with counts to read at a time."""
    if _clusters_to_spread_over(ledger, batch):
        return batch.chunk_rows // _SPREAD_CHUNK_DIVISOR + 1
    return batch.chunk_rows


def counts_of_run(ledger: Ledger, batch: Batch, start: int, stop: int) -> Counts:
    """Return the tables of a run of rows. Their buckets do not depend on their predictions."""
    audit = Audit(batch, batch.chunk(start, stop), start, stop)
    return _counted_by_bits(ledger, audit, _take_counts(ledger, audit))


def _add_chunk(ledger: Ledger, audit: Audit) -> None:
    """Add the rows of one chunk in a single commit."""
    counts = _take_counts(ledger, audit)
    if not _are_few(audit, counts):
        ledger.merge([_counted_by_bits(ledger, audit, counts)])
    elif counts.any():
        _write(ledger, audit, np.arange(len(counts)).repeat(counts))


def _are_few(audit: Audit, counts: Array) -> bool:
    """Return whether a chunk's repeats are few enough to be written out."""
    return bool(counts.sum(dtype=float) <= min(_FEW_ROWS + len(counts), audit.batch.chunk_rows))


def _counted_by_bits(ledger: Ledger, audit: Audit, counts: Array) -> Counts:
    """Return the tables that have each row of a chunk as often as its count says."""
    places = buckets = None
    shares = counts
    is_few = _are_few(audit, counts)
    clusters = _clusters_to_spread_over(ledger, audit.batch)
    if clusters and audit.batch.rows <= rows_per_chunk(ledger, audit.batch) and is_few:
        # A leaderboard's few repeats go in the very buckets that separate rows would.
        places = np.arange(len(counts)).repeat(counts)
        buckets = buckets_from(clusters.position, len(places))
        shares = np.ones_like(places)
    elif clusters and len(counts):
        seed = clusters.position, int(audit.rows[0]), int(counts.max())
        places, buckets, shares = _spread(counts, np.random.default_rng(seed))
    step = audit.batch.chunk_rows
    private = ledger.private(len(shares) + 1)
    highest = int(shares.max(initial=0))
    shares = shares.astype(np.min_scalar_type(highest))
    try:
        for bit in reversed(range(highest.bit_length())):
            private.double()
            with_bit = (shares & shares.dtype.type(1 << bit) != 0).nonzero()[0]
            for start in range(0, len(with_bit), step):
                chosen = with_bit[start : start + step]
                if places is None or buckets is None:
                    _write(private, audit, chosen)
                else:
                    _write(private, audit, places[chosen], buckets[chosen])
    except RowError:
        # That was about the rows of one bit. This names all of them, from the first.
        _write(ledger.private(len(counts)), audit, counts.nonzero()[0])
        raise
    return private.finished()


def _spread(counts: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Deal the repeats of rows into buckets. Return each share's row, bucket and size.

    They fall at random, as separate rows do. Even shares would show the jackknife no variance.
    """
    is_small = counts < HASH_BUCKETS
    singles = np.arange(len(counts)).repeat(counts * is_small)
    large = np.flatnonzero(~is_small)
    sizes = rng.multinomial(counts[large], np.full(HASH_BUCKETS, 1 / HASH_BUCKETS))
    places = [singles, large.repeat(HASH_BUCKETS)]
    buckets = [
        rng.integers(HASH_BUCKETS, size=len(singles)),
        np.tile(np.arange(HASH_BUCKETS), len(large)),
    ]
    shares = [np.ones_like(singles), sizes.ravel()]
    return np.concatenate(places), np.concatenate(buckets) + HASH_BUCKETS, np.concatenate(shares)


def _write(ledger: Ledger, audit: Audit, places: Array, buckets: Array | None = None) -> None:
    """Write the rows at some places in a chunk, perhaps into given buckets of the jackknife."""
    chunk = {name: take(values, places) for name, values in audit.chunk.items()}
    if buckets is not None:
        chunk[BUCKET_COLUMN] = buckets
    with audit.locating_errors(), locating(places):
        ledger.add_chunk(audit.batch, chunk, len(places))


def _take_counts(ledger: Ledger, audit: Audit) -> Array:
    """Apply a chunk's mask, and remove and return its counts. Raise for a row with a bad one."""
    with audit.locating_errors():
        audit.apply_mask()
        numbers = as_numbers("count", audit.chunk["count"])
    is_valid = are_counts(numbers)
    if not is_valid.all():
        _refuse_unless_ignored(ledger, audit, numbers, ~is_valid)
        numbers = np.where(is_valid, numbers, 0)
    del audit.chunk["count"]
    return numbers.astype(np.int64, copy=False)


def _refuse_unless_ignored(ledger: Ledger, audit: Audit, numbers: Array, is_bad: Array) -> None:
    """Raise for the rows with a bad count, except ignored ones, which may hold anything."""
    bad = Audit(audit.batch, audit.chunk | {"count": numbers}, 0, 0)
    bad.rows = audit.rows
    bad.keep(is_bad)
    with bad.locating_errors():
        ledger.task.audit(ledger.private(len(bad.rows)), bad)
        numbers = bad.chunk["count"]
        is_missing = numbers != numbers
        if len(numbers) and is_missing[0]:
            raise MissingError("count", is_missing.nonzero()[0], "the count is missing")
        problem = "is not a count: counts must be whole numbers from 0 and under 2**53"
        refuse("count", numbers, ~is_missing, problem)


def _clusters_to_spread_over(ledger: Ledger, batch: Batch) -> Clusters | None:
    """Return the jackknife's dimension, if there is one and the rows have no cluster ids."""
    if ledger.slots is None or "cluster" in batch.columns:
        return None
    innermost = ledger.slots.dimensions[-1]
    return innermost if isinstance(innermost, Clusters) else None
