"""Giving ids to values: labels, group keys, time buckets, and combinations of those."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy import ascontiguousarray, ndarray

from streameval import kernels
from streameval.errors import locating
from streameval.inputs.distinct import coded, codes_in, converted, distinct
from streameval.inputs.values import Array, Coded, Values, as_integers, take
from streameval.inputs.vocabulary import EMPTY, Ignore, Vocabulary, label_of, packed
from streameval.kernels import MISS, UNKNOWN

Undo: TypeAlias = list[Callable[[], None]]
"""How to take back what an update has learned so far, in case it is refused."""

_INT64, _WITHIN_INT64 = np.dtype(np.int64), frozenset(map(np.dtype, "?bBhHiIlq"))


class Axis:
    """Ids are given in the order in which values come, so none ever changes.

    `convert` gives the value that a user's stands for, or says in a ValueError why there is none.
    """

    keeps_numbers = False
    """Whether numbers that are their own ids may pass unchecked, for a kernel to check."""

    def __init__(
        self,
        undo: Undo,
        start: Vocabulary = EMPTY,
        convert: Callable[[Any], Any] = label_of,
        ignore: Ignore = None,
    ) -> None:
        self._undo, self._convert, self._ignore = undo, convert, ignore
        self._begin(start, [])

    def _begin(self, start: Vocabulary, added: list[Any], keep: int = 0) -> None:
        self._start, self._added = start, added[:keep]
        self.size, self.fixed = len(start) + keep, start.fixed
        self._hashed: Array | None = None
        self._sorted: tuple[Vocabulary, Array | None] | None = None
        self._settle(start.is_range and self._added == list(range(len(start), self.size)))

    def _settle(self, is_range: bool) -> None:
        ignore = self._ignore
        self.is_verbatim = (
            is_range and self.keeps_numbers and isinstance(ignore, int | None) and ignore != UNKNOWN
        )
        self.known: dict[Any, int] = {}
        """Ids by value, filled when Python's own values first come."""
        self.ignored: Any = ignore
        """The id of the ignored value: its own if it is declared, or if numbers are their ids."""
        if ignore is not None and not self.is_verbatim:
            self.ignored = max(self._start.id_of(ignore), MISS)

    @property
    def values(self) -> Array:
        return np.concatenate([self._start.values, packed(self._added)])

    def sorted(self) -> tuple[Vocabulary, Array | None]:
        """The values as they are saved and shown, and each id's place there, if another."""
        if self._sorted is None and not self._added:
            self._sorted = self._start, None
        elif self._sorted is None:
            vocabulary = Vocabulary.found(values := self.values)
            places = vocabulary.find(values)
            self._sorted = vocabulary, places if (places[1:] < places[:-1]).any() else None
        return self._sorted

    def ids(self, values: Values, name: str = "") -> Array:
        """Each row's id, as int64. One that has none is UNKNOWN, or past `size` if verbatim."""
        if type(values) is ndarray and values.dtype in _WITHIN_INT64:
            numbers: Array | None = ascontiguousarray(values, _INT64)
        else:
            numbers = as_integers(values)
        if numbers is not None:
            if self.is_verbatim:
                return numbers
            out = np.empty(len(numbers), _INT64)
            kernels.ids.look_up(
                numbers, self._table() if self._hashed is None else self._hashed, out
            )
            return out
        known = self.known or self.index()
        if isinstance(values, np.ndarray) and values.dtype.kind in "OSTU":
            values = values.tolist()
        if isinstance(values, list):
            try:
                return codes_in(known, values)
            except (KeyError, TypeError):
                pass
        rows = coded(name, values)
        try:
            return rows.spread(codes_in(known, rows.values))
        except (KeyError, TypeError):
            return rows.spread([known.get(self._leniently(each), UNKNOWN) for each in rows.values])

    def learn(self, columns: Mapping[str, Values]) -> None:
        """Give an id to each value that has none, or raise for the rows of one that cannot."""
        new = {}
        for name, values in columns.items():
            ids = self.ids(values, name)
            unknown = ids.view(np.uint64) >= self.size
            if self.ignored is not None:
                unknown &= ids != self.ignored
            if len(rows := unknown.nonzero()[0]):
                with locating(rows):
                    found = distinct(name, values if len(rows) == len(ids) else take(values, rows))
                    new[name] = rows, converted(name, found, self._convert)
        if new:
            self._admit(new)

    def adopt(self, vocabulary: Vocabulary) -> Array | None:
        """Learn another state's values. Returns their ids here, unless those are the same."""
        if not self.size:
            self._restart(vocabulary)
        if vocabulary == self._start:
            return None
        self.learn({"": vocabulary.values})
        return self.ids(vocabulary.values)

    def _admit(self, new: Mapping[str, tuple[Array, Coded]]) -> None:
        """`new` has, for each column, the rows whose values are new, and those values."""
        values = Vocabulary.found(*(found.values for _, found in new.values())).values
        size, added = self.size, values.tolist()
        self._undo.append(partial(self._begin, self._start, self._added, len(self._added)))
        self._added += added
        self.size, self._sorted = size + len(added), None
        if self.is_verbatim and added != list(range(size, self.size)):
            self._settle(is_range=False)
        if self.known:
            self.known.update(zip(added, range(size, self.size), strict=True))
        if self._hashed is not None and 3 * self.size > len(self._hashed):
            self._hashed = None
        elif self._hashed is not None:
            _insert(values, size, self._hashed)

    def _restart(self, start: Vocabulary) -> None:
        self._undo.append(partial(self._begin, self._start, self._added, len(self._added)))
        self._begin(start, [])

    def index(self) -> dict[Any, int]:
        known = self._aliases()
        known.update(zip(self.values.tolist(), range(self.size), strict=True))
        if self._ignore is not None:
            known[self._ignore] = self.ignored
        if isinstance(self._ignore, float) and (narrow := float(np.float32(self._ignore))) % 1:
            known[narrow] = self.ignored
        self.known = known
        return self.known

    def _aliases(self) -> dict[Any, int]:
        """Return the ids of any other values that stand for those of the axis."""
        return {}

    def _numbers(self) -> Array:
        """Return, in id order, the values that whole numbers are looked up among."""
        return self.values

    def _table(self) -> Array:
        table = np.full((8 << self.size.bit_length() >> 1, 2), UNKNOWN)
        _insert(self._numbers(), 0, table)
        if isinstance(self._ignore, int):
            _insert(np.array([self._ignore]), self.ignored, table)
        self._hashed = table
        return table

    def _leniently(self, value: Any) -> Any:
        try:
            return self._convert(value)
        except ValueError:  # The ignored value may be a fraction.
            return value if isinstance(value, float | np.floating) else object()


class Crossed:
    """Gives an id to each combination of some axes' ids that occurs."""

    def __init__(self, undo: Undo, axes: int, last_size: int = 0) -> None:
        """With `last_size`, each combination of the others has a run of ids for the last axis."""
        self._links, self._last = [Axis(undo) for _ in range(axes - 1 - bool(last_size))], last_size

    def ids(self, columns: Sequence[Array], learning: bool = False) -> Array:
        ids = columns[0]
        for link, more in zip(self._links, columns[1:], strict=False):
            pairs = ids << 32 | more  # Negative, and so never learned, if either is UNKNOWN.
            if learning:
                link.learn({"": pairs})
            ids = link.ids(pairs)
        return np.maximum(ids * self._last + columns[-1], UNKNOWN) if self._last else ids

    def size(self, first_size: int) -> int:
        return (self._links[-1].size if self._links else first_size) * (self._last or 1)

    def split(self, first_size: int) -> list[Array]:
        """For each axis, its id in each combination."""
        columns = [np.arange(self.size(first_size))]
        if self._last:
            columns[:1] = np.divmod(columns[0], self._last)
        for link in reversed(self._links):
            columns[:1] = np.divmod(link.values[columns[0]], 1 << 32)
        return columns


def _insert(values: Array, first_id: int, table: Array) -> None:
    """Put the values that are whole numbers in a hash table."""
    ids = np.arange(len(values))
    if values.dtype == object:
        ids = np.flatnonzero([type(value) is int for value in values])
    kernels.ids.insert(values[ids].astype(np.int64), ids + first_id, table)
