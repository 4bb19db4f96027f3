"""The jackknife's dimension: a row's bucket follows from a hash of its cluster's id."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from streameval import kernels
from streameval.errors import NoValueError
from streameval.inputs.axis import Undo
from streameval.inputs.batch import Batch, Chunk
from streameval.inputs.distinct import converted, distinct
from streameval.inputs.keys import key_of
from streameval.inputs.values import Array, Values, as_integers
from streameval.inputs.vocabulary import Vocabulary
from streameval.state.counting.slots import Dimension
from streameval.state.tallies.tally import BUCKETS, HASH_BUCKETS

BUCKET_COLUMN = "bucket"
"""The name of a batch's column of buckets, if they were found in advance."""

_KEYS = Vocabulary.numbered(BUCKETS)


class Clusters(Dimension):
    """Puts each row in the bucket of its cluster's id.

    Rows with no id are spread by their position, in a second set of buckets. A merge rotates that
    set, or many short shards would all fill the same few.
    """

    is_fixed = True
    size = BUCKETS

    def __init__(self, undo: Undo) -> None:
        self._undo = undo
        self.position = 0

    def ids(self, batch: Batch, chunk: Chunk, learning: bool) -> Array:
        if BUCKET_COLUMN in chunk:
            buckets: Array = chunk[BUCKET_COLUMN]
            return buckets
        if "cluster" in chunk:
            return buckets_of(chunk["cluster"])
        rows = len(chunk[batch.first_argument])
        return buckets_from(self.advance(rows), rows)

    def adopt(self, keys: Vocabulary, names: tuple[str, ...], rows: int) -> Array | None:
        position = self.advance(rows)
        if not position:
            return None
        ids = np.arange(BUCKETS)
        rotation = buckets_of(np.array([position]))[0]
        ids[HASH_BUCKETS:] = np.roll(ids[HASH_BUCKETS:], rotation)
        return ids

    def sorted(self) -> tuple[Vocabulary, Array | None]:
        return _KEYS, None

    def advance(self, rows: int) -> int:
        """Move the position past some rows, and return that of the first."""
        start = self.position
        self._undo.append(partial(setattr, self, "position", start))
        self.position += rows
        return start


def buckets_from(position: int, rows: int) -> Array:
    """Return the buckets of a run of rows that have no cluster ids."""
    buckets = buckets_of(np.arange(position, position + rows))
    buckets += HASH_BUCKETS
    return buckets


def buckets_of(ids: Values) -> Array:
    """Return the bucket of each cluster id.

    Saved states depend on this mapping, which docs/reference/saved-format.md describes.
    """
    numbers = as_integers(ids)
    if numbers is not None:
        buckets = np.empty(len(numbers), np.int64)
        kernels.hashes.of_numbers(numbers, buckets)
        return buckets
    clusters = distinct("cluster", ids)
    if set(map(type, clusters.values)) != {str}:
        clusters = converted("cluster", clusters, _as_text)
    texts = [text.encode(errors="surrogatepass") for text in clusters.values]
    ends = np.cumsum(list(map(len, texts)), dtype=np.int64)
    buckets = np.empty(len(texts), np.int64)
    kernels.hashes.of_texts(np.frombuffer(b"".join(texts), np.uint8), ends, buckets)
    return clusters.spread(buckets)


def _as_text(cluster: Any) -> str:
    if isinstance(cluster, bytes):
        return cluster.decode(errors="backslashreplace")
    if type(cluster) is int or type(cluster).__name__ == "UUID":
        return str(cluster)
    key = key_of(cluster)
    if key is None:
        raise NoValueError("the cluster's id is missing")
    return str(key)
