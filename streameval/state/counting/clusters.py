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

_KEYS = Vocabulary.numbered(BUCKETS)


class Clusters(Dimension):
    """Rows with no id are spread by their position, in a second set of buckets.

    A merge rotates that set, or many short shards would all fill the same few.
    """

    is_fixed = True
    size = BUCKETS

    def __init__(self, undo: Undo) -> None:
        self._undo, self._position = undo, 0

    def ids(self, batch: Batch, chunk: Chunk, learning: bool) -> Array:
        if "cluster" in chunk:
            return buckets_of(chunk["cluster"])
        start = self._advance(rows := len(chunk["y_true"]))
        return buckets_of(np.arange(start, start + rows)) + HASH_BUCKETS

    def adopt(self, keys: Vocabulary, names: tuple[str, ...], rows: int) -> Array | None:
        if not (position := self._advance(rows)):
            return None
        ids = np.arange(BUCKETS)
        ids[HASH_BUCKETS:] = np.roll(ids[HASH_BUCKETS:], buckets_of(np.array([position]))[0])
        return ids

    def sorted(self) -> tuple[Vocabulary, Array | None]:
        return _KEYS, None

    def _advance(self, rows: int) -> int:
        self._undo.append(partial(setattr, self, "_position", start := self._position))
        self._position += rows
        return start


def buckets_of(ids: Values) -> Array:
    """Saved states depend on this, and docs/saved-format.md describes it."""
    if (numbers := as_integers(ids)) is not None:
        kernels.hashes.of_numbers(numbers, out := np.empty(len(numbers), np.int64))
        return out
    rows = distinct("cluster", ids)
    if set(map(type, rows.values)) != {str}:
        rows = converted("cluster", rows, _as_text)
    texts = [each.encode(errors="surrogatepass") for each in rows.values]
    ends, out = np.cumsum(list(map(len, texts)), dtype=np.int64), np.empty(len(texts), np.int64)
    kernels.hashes.of_texts(np.frombuffer(b"".join(texts), np.uint8), ends, out)
    return rows.spread(out)


def _as_text(id: Any) -> str:
    if isinstance(id, bytes):
        return id.decode(errors="backslashreplace")
    if (key := id if type(id) is int or type(id).__name__ == "UUID" else key_of(id)) is None:
        raise NoValueError("the cluster's id is missing")
    return str(key)
