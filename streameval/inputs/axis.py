"""Giving ids to values: labels, group keys, time buckets, and combinations of those."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy import ascontiguousarray, ndarray

from streameval import kernels
from streameval.errors import locating
from streameval.inputs.distinct import coded, converted, distinct, entries_of
from streameval.inputs.values import Array, Coded, Values, as_integers, packed_as, take
from streameval.inputs.vocabulary import EMPTY, Ignore, Vocabulary, label_of, packed
from streameval.kernels import MISS, UNKNOWN

Undo: TypeAlias = list[Callable[[], None]]
"""How to take back what an update has learned so far, in case it is refused."""

NewValues: TypeAlias = Mapping[str, tuple[Array, Coded]]
"""For each column, the rows whose values have no id yet, and those rows' values."""

_INT64 = np.dtype(np.int64)
_NO_GAPS = (_INT64.itemsize,)
"""The strides of a contiguous vector of int64."""
_TYPES_WITHIN_INT64 = frozenset(map(np.dtype, "?bBhHiIlq"))
_TYPES_OF_PLAIN_INTS = _TYPES_WITHIN_INT64 - {np.dtype(bool)}
"""Values of these types stand for themselves, and need no converting."""
_MIN_SLOTS_PER_VALUE = 3
"""A hash table that would be fuller than this is built again, larger."""
_PAIR_SHIFT = 32
"""Two ids make one number, with the first shifted by this many bits."""


class Axis:
    """A mapping from values to ids. They are given in the order of arrival, so none ever changes.

    The first ids are those of `start`. `convert` returns the value that a user's stands for, or
    raises a ValueError that says why there is none.
    """

    may_skip_lookup = False
    """Whether numbers that are their own ids may pass unchecked, for a kernel to check."""

    def __init__(
        self,
        undo: Undo,
        start: Vocabulary = EMPTY,
        convert: Callable[[Any], Any] = label_of,
        ignore: Ignore = None,
    ) -> None:
        self._undo = undo
        self._convert = convert
        self._ignore = ignore
        self._reset_to(start, [], 0)

    def _reset_to(self, start: Vocabulary, added: list[Any], added_count: int) -> None:
        """Hold only the values of `start`, and then the first `added_count` of `added`."""
        self._start = start
        self._added = added[:added_count]
        self.size = len(start) + added_count
        self.fixed = start.fixed
        self._hash_table: Array | None = None
        self._sorted: tuple[Vocabulary, Array | None] | None = None
        is_range = start.is_range and self._added == list(range(len(start), self.size))
        self._choose_lookup(is_range)

    def _choose_lookup(self, is_range: bool) -> None:
        """Decide whether numbers are looked up, given whether each value is its own id."""
        ignore = self._ignore
        can_kernels_ignore = isinstance(ignore, int | None) and ignore != UNKNOWN
        self._skips_lookup = is_range and self.may_skip_lookup and can_kernels_ignore
        self.known: dict[Any, int] = {}
        """Ids by value, filled when Python's own values first come."""
        self.ignored: Any = ignore
        """The id of the ignored value: its own if it is declared, or if numbers are their ids."""
        if ignore is not None and not self._skips_lookup:
            self.ignored = max(self._start.id_of(ignore), MISS)

    @property
    def is_blank(self) -> bool:
        """Whether it has learned nothing yet, and so the first rows are likely to teach it."""
        return not (self.size or self.fixed)

    @property
    def values(self) -> Array:
        """Every value, in the order of their ids."""
        if not self._added:
            return self._start.values
        return np.concatenate([self._start.values, packed(self._added)])

    def sorted(self) -> tuple[Vocabulary, Array | None]:
        """Return the values in the order in which they are saved and shown.

        Also return each id's place in that order, or None if the ids are already in it.
        """
        if self._sorted is None and not self._added:
            self._sorted = self._start, None
        elif self._sorted is None:
            values = self.values
            vocabulary = Vocabulary.found(values)
            places = vocabulary.find(values)
            is_reordered = (places[1:] < places[:-1]).any()
            self._sorted = vocabulary, places if is_reordered else None
        return self._sorted

    def ids(self, values: Values, name: str = "") -> Array:
        """Return each row's id, as int64.

        A value that has none gives UNKNOWN. Where numbers are their own ids, they are returned
        unchecked, so it may also give a number that is negative or not below `size`.
        """
        numbers: Array | None
        if type(values) is ndarray and values.dtype is _INT64 and values.strides == _NO_GAPS:
            numbers = values
        elif type(values) is ndarray and values.dtype in _TYPES_WITHIN_INT64:
            numbers = ascontiguousarray(values, _INT64)
        elif type(values) is Coded:
            return self._ids_of_coded(values)
        else:
            numbers = as_integers(values)
        if numbers is not None:
            if self._skips_lookup:
                return numbers
            table = self._hash_table
            if table is None:
                table = self._build_hash_table()
            ids = np.empty(len(numbers), _INT64)
            kernels.ids.look_up(numbers, table, ids)
            return ids

        if isinstance(values, ndarray) and values.dtype.kind in "OSTU":
            values = values.tolist()
        if isinstance(values, list):
            try:
                return packed_as(np.int64, entries_of(self.known or self.index(), values))
            except (KeyError, TypeError):  # Some value is new, or has to be converted.
                pass
        return self._ids_of_coded(coded(name, values))

    def _ids_of_coded(self, rows: Coded) -> Array:
        """Return each row's id, looking each of the column's values up only once."""
        known = self.known or self.index()
        try:
            ids = entries_of(known, rows.values)
        except (KeyError, TypeError):
            ids = [known.get(self._as_key(value), UNKNOWN) for value in rows.values]
        return rows.spread(ids)

    def learn(self, columns: Mapping[str, Values]) -> None:
        """Give an id to each value that has none, or raise for the rows of one that cannot."""
        new = {}
        for name, values in columns.items():
            ids = self.ids(values, name)
            is_unknown = ids.view(np.uint64) >= self.size  # Negative ids become huge.
            if self.ignored is not None:
                is_unknown &= ids != self.ignored
            rows = is_unknown.nonzero()[0]
            if len(rows):
                with locating(rows):
                    unknown = values if len(rows) == len(ids) else take(values, rows)
                    found = distinct(name, unknown)
                    if not (type(values) is ndarray and values.dtype in _TYPES_OF_PLAIN_INTS):
                        found = converted(name, found, self._convert)
                    new[name] = rows, found
        if new:
            self._admit(new)

    def learn_early(self, true: Values) -> None:
        """Learn what a glance at true labels can show, which may spare an audit of all the rows."""

    def adopt(self, vocabulary: Vocabulary) -> Array | None:
        """Learn another state's values. Return their ids here, or None if those are the same."""
        if not self.size:
            self._restart(vocabulary)
        if vocabulary == self._start:
            return None
        self.learn({"": vocabulary.values})
        return self.ids(vocabulary.values)

    def index(self) -> dict[Any, int]:
        """Fill `known` with the id of every value, and return it."""
        known = self._aliases()
        known.update(zip(self.values.tolist(), range(self.size), strict=True))
        if self._ignore is not None:
            known[self._ignore] = self.ignored
        if isinstance(self._ignore, float):
            # A column of float32 holds a fraction such as 0.3 as a slightly different number.
            rounded = float(np.float32(self._ignore))
            if rounded % 1:
                known[rounded] = self.ignored
        self.known = known
        return known

    def _admit(self, new: NewValues) -> None:
        """Give the next ids to new values. A subclass may refuse some first."""
        values = Vocabulary.found(*(column.values for _, column in new.values())).values
        added = values.tolist()
        first_id = self.size
        # The undo step comes first, so that Ctrl-C at any later point is taken back too.
        self._undo.append(partial(self._reset_to, self._start, self._added, len(self._added)))
        self._added += added
        self.size = first_id + len(added)
        self._sorted = None
        new_ids = range(first_id, self.size)
        if self._skips_lookup and added != list(new_ids):
            self._choose_lookup(is_range=False)
        if self.known:
            self.known.update(zip(added, new_ids, strict=True))
        if self._hash_table is None:
            return
        if len(self._hash_table) < _MIN_SLOTS_PER_VALUE * self.size:
            self._hash_table = None
        else:
            _insert_numbers(values, first_id, self._hash_table)

    def _restart(self, start: Vocabulary) -> None:
        """Hold only the values of `start`, in a way that can be taken back."""
        self._undo.append(partial(self._reset_to, self._start, self._added, len(self._added)))
        self._reset_to(start, [], 0)

    def _aliases(self) -> dict[Any, int]:
        """Return the ids of any other values that stand for those of the axis."""
        return {}

    def _numbers(self) -> Array:
        """Return, in id order, the values that whole numbers are looked up among."""
        return self.values

    def _build_hash_table(self) -> Array:
        """Make and return the table in which kernels look up the ids of whole numbers."""
        slots = 4 << self.size.bit_length()  # A power of two, with at least four for each value.
        table = np.full((slots, 2), UNKNOWN)
        _insert_numbers(self._numbers(), 0, table)
        if isinstance(self._ignore, int):
            _insert_numbers(np.array([self._ignore]), self.ignored, table)
        self._hash_table = table
        return table

    def _as_key(self, value: Any) -> Any:
        """Return the key that a user's value has in `known`, or else one that matches nothing."""
        try:
            return self._convert(value)
        except ValueError:  # The ignored value may be a fraction.
            return value if isinstance(value, float | np.floating) else object()


class CombinedAxis:
    """Gives an id to each combination of some axes' ids that occurs.

    The first two axes' ids make a pair, which gets an id. That and the third axis's id make the
    next pair, and so on. With `last_size`, the last axis always has that many ids, and is not
    looked up: each combination of the others has a run of that many ids.
    """

    def __init__(self, undo: Undo, axes: int, last_size: int = 0) -> None:
        looked_up = axes - 1 if last_size else axes
        self._pair_axes = [Axis(undo) for _ in range(looked_up - 1)]
        self._last_size = last_size

    def ids(self, columns: Sequence[Array], learning: bool = False) -> Array:
        """Return the id of each row's combination. Unless `learning`, a new one is UNKNOWN."""
        ids = columns[0]
        for axis, next_ids in zip(self._pair_axes, columns[1:], strict=False):
            # A pair is negative, and so never learned, if either id is UNKNOWN.
            pairs = ids << _PAIR_SHIFT | next_ids
            if learning:
                axis.learn({"": pairs})
            ids = axis.ids(pairs)
        if self._last_size:
            return np.maximum(ids * self._last_size + columns[-1], UNKNOWN)
        return ids

    def size(self, first_size: int) -> int:
        """Return the number of combinations, given the size of the first axis."""
        looked_up = self._pair_axes[-1].size if self._pair_axes else first_size
        return looked_up * (self._last_size or 1)

    def split(self, first_size: int) -> list[Array]:
        """Return, for each axis, its id in each combination."""
        ids = np.arange(self.size(first_size))
        later_columns = []
        if self._last_size:
            ids, last_ids = np.divmod(ids, self._last_size)
            later_columns.append(last_ids)
        for axis in reversed(self._pair_axes):
            ids, last_ids = np.divmod(axis.values[ids], 1 << _PAIR_SHIFT)
            later_columns.insert(0, last_ids)
        return [ids, *later_columns]


def _insert_numbers(values: Array, first_id: int, table: Array) -> None:
    """Put those of the values that are whole numbers in a hash table, with ids from `first_id`."""
    if values.dtype == object:
        places = np.flatnonzero([type(value) is int for value in values])
    else:
        places = np.arange(len(values))
    kernels.ids.insert(values[places].astype(np.int64), places + first_id, table)
