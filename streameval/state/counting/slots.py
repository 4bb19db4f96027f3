"""Groups and windows. Each is a dimension, and a slot is a combination of their keys."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from streameval.errors import InputError, brief
from streameval.inputs.axis import Axis, Crossed, Undo
from streameval.inputs.batch import Batch, Chunk
from streameval.inputs.clocks import Clock
from streameval.inputs.keys import key_of
from streameval.inputs.values import Array, Values, head
from streameval.inputs.vocabulary import EMPTY, Vocabulary, packed
from streameval.state.counting.counts import Counts
from streameval.state.tables.grid import order_of
from streameval.state.tallies.tally import ROWS


class Dimension(ABC):
    names: tuple[str, ...] = ()
    """Of its columns, where those had any."""
    is_fixed = False
    """Whether its keys are always the same few numbers. Only the innermost can be."""

    @abstractmethod
    def ids(self, batch: Batch, chunk: Chunk, learning: bool) -> Array:
        """Each row's id. Without `learning`, that of a new key is UNKNOWN."""

    @abstractmethod
    def adopt(self, keys: Vocabulary, names: tuple[str, ...], rows: int) -> Array | None:
        """As `Axis.adopt`, for a state of so many `rows`."""

    @abstractmethod
    def sorted(self) -> tuple[Vocabulary, Array | None]:
        """As `Axis.sorted`."""

    @property
    @abstractmethod
    def size(self) -> int: ...

    @property
    def overflows(self) -> bool:
        """Whether `folded` might have something to do."""
        return False

    def folded(self, counts: Counts, depth: int) -> Counts:
        return counts


class Groups(Dimension):
    """A key is a value from each of one or more columns.

    A copy or a loaded state has only its sorted keys. It makes axes of them when it needs those.
    """

    def __init__(self, most: int, undo: Undo) -> None:
        self._most, self._undo, self.names = most, undo, ()
        self._axes: list[Axis] = []
        self._crossed = Crossed(undo, 1)
        self._sorted: tuple[Vocabulary, Array | None] = EMPTY, None

    @property
    def size(self) -> int:
        return self._crossed.size(self._axes[0].size) if self._axes else len(self._sorted[0])

    def ids(self, batch: Batch, chunk: Chunk, learning: bool) -> Array:
        columns, names, axes = batch.key_columns, batch.key_names, self._axes
        if learning:
            self._learn_names(names)
            return self._learn({name: chunk[name] for name in columns})
        if len(columns) != len(axes) or (names != self.names and self._is_news(names)):
            raise InputError("the key columns have to be learned")
        if len(axes) == 1:
            return axes[0].ids(chunk[columns[0]])
        return self._crossed.ids(list(map(Axis.ids, axes, map(chunk.__getitem__, columns))))

    def adopt(self, keys: Vocabulary, names: tuple[str, ...], rows: int) -> Array | None:
        self._learn_names(names)
        widths = {len(key) if isinstance(key, tuple) else 0: key for key in keys.values[[0, -1]]}
        if len(widths) > 1 or 1 in widths:
            raise _unlike(*widths.values())
        if not self.size:
            self._sorted = keys, None
            self._check_size()
        if len(keys) == self.size and keys == (ours := self.sorted())[0]:
            return None if ours[1] is None else ours[1].argsort()
        ids = self._learn(_columns_of(keys))
        return None if np.array_equal(ids, np.arange(len(ids))) else ids

    def sorted(self) -> tuple[Vocabulary, Array | None]:
        if len(self._axes) == 1:
            return self._axes[0].sorted()
        if len(self._sorted[0]) < self.size:
            each = [axis.sorted() for axis in self._axes]
            ids = zip(each, self._crossed.split(self._axes[0].size), strict=True)
            ranks = [own if places is None else places[own] for (_, places), own in ids]
            order, values = order_of(ranks), (keys.values for keys, _ in each)
            columns = (keys[own[order]].tolist() for keys, own in zip(values, ranks, strict=True))
            keys = np.fromiter(zip(*columns, strict=True), object, len(order))
            self._sorted = Vocabulary(keys), order.argsort()
        return self._sorted

    def _is_news(self, names: tuple[str, ...]) -> bool:
        """Key columns are taken by position, so the same names in another order are a mistake."""
        is_other = bool(names) and names != self.names
        return is_other and (not self.names or set(names) == set(self.names))

    def _learn_names(self, names: tuple[str, ...]) -> None:
        """The first step of any change."""
        self._undo.append(partial(vars(self).update, vars(self).copy()))
        if self._is_news(names):
            if self.names:
                raise InputError(
                    f"by= has its columns in the order {brief(names)}, and had {brief(self.names)}"
                )
            self.names = names

    def _learn(self, columns: dict[str, Values]) -> Array:
        if not self._axes:
            known = _columns_of(self._sorted[0]) if self.size else {}
            self._crossed = Crossed(self._undo, len(known or columns))
            self._axes = [Axis(self._undo, convert=key_of) for _ in known or columns]
            if known:
                self._learn(known)  # New ids are given in sorted order, so these keep theirs.
        if len(columns) != len(self._axes):
            new = tuple(head(values)[0] for values in columns.values())
            raise _unlike(self.sorted()[0].values[0], new if new[1:] else new[0])
        for axis, (name, values) in zip(self._axes, columns.items(), strict=True):
            axis.learn({name: values})
        ids = self._crossed.ids(list(map(Axis.ids, self._axes, columns.values())), learning=True)
        self._check_size()
        return ids

    def _check_size(self) -> None:
        if self.size > self._most:
            raise InputError(
                f"there would be more groups than max_groups={self._most}; "
                "if by= is not an id column given by mistake, raise the limit"
            )


def _columns_of(keys: Vocabulary) -> dict[str, Values]:
    if not isinstance(keys.values[0], tuple):
        return {"": keys.values}
    return {str(n): packed(each) for n, each in enumerate(zip(*keys.values, strict=True))}


def _unlike(*keys: object) -> InputError:
    return InputError(f"keys {brief(list(keys))} differ in their number of columns")


class Buckets(Dimension):
    """A key is a bucket's number. Only the newest `keep` stay apart."""

    def __init__(self, clock: Clock, keep: int, undo: Undo) -> None:
        self._clock, self._keep, self._axis = clock, keep, Axis(undo)

    @property
    def size(self) -> int:
        return self._axis.size

    @property
    def overflows(self) -> bool:
        return self.size > self._keep + 1

    def ids(self, batch: Batch, chunk: Chunk, learning: bool) -> Array:
        numbers = self._clock.numbers(self._clock.instants(chunk["time"]))
        if learning:
            self._axis.learn({"time": numbers})
        return self._axis.ids(numbers)

    def adopt(self, keys: Vocabulary, names: tuple[str, ...], rows: int) -> Array | None:
        return self._axis.adopt(keys)

    def sorted(self) -> tuple[Vocabulary, Array | None]:
        return self._axis.sorted()

    def folded(self, counts: Counts, depth: int) -> Counts:
        """Past `keep` there is one more bucket, which takes in all older ones.

        Inside Grouped, each group keeps its own newest buckets.
        """

        def groups(keys: Array) -> Array:
            return keys[:, 0] if depth else np.zeros(len(keys), np.int64)

        size, rows = len(counts.keys[depth]), counts[ROWS.name].keys
        owners, buckets = np.divmod(np.unique(groups(rows) * size + rows[:, depth]), size)
        newer = np.searchsorted(owners, owners, "right") - 1 - np.arange(len(owners))
        oldest = np.zeros(owners[-1] + 1, np.int64)
        oldest[owners[newer == self._keep]] = buckets[newer == self._keep]
        return counts.rekeyed(
            depth, counts.keys[depth], lambda keys: np.maximum(keys[:, depth], oldest[groups(keys)])
        ).pruned(labels_too=False)


class Slots:
    def __init__(self, dimensions: Sequence[Dimension], undo: Undo) -> None:
        """The outermost wrapper's dimension comes first."""
        last = dimensions[-1].size if dimensions[1:] and dimensions[-1].is_fixed else 0
        self.dimensions, self._crossed = dimensions, Crossed(undo, len(dimensions), last)

    @property
    def size(self) -> int:
        return self._crossed.size(self.dimensions[0].size)

    def ids(self, batch: Batch, chunk: Chunk, learning: bool = False) -> Array:
        if len(self.dimensions) == 1:
            return self.dimensions[0].ids(batch, chunk, learning)
        ids = [each.ids(batch, chunk, learning) for each in self.dimensions]
        return self._crossed.ids(ids, learning)

    def adopt(self, counts: Counts) -> Callable[[Array], list[Array] | None]:
        """Learn another state's keys. Returns the way from its tables' keys to slots."""
        maps = [
            d.adopt(keys, counts.key_names, counts.rows)
            for d, keys in zip(self.dimensions, counts.keys, strict=True)
        ]

        def slots_of(keys: Array, learning: bool = False) -> list[Array] | None:
            ids = [own if new is None else new[own] for new, own in zip(maps, keys.T, strict=False)]
            return [self._crossed.ids(ids, learning)] if ids[1:] or maps[0] is not None else None

        slots_of(counts[ROWS.name].keys, learning=True)
        return slots_of

    def sorted(self) -> tuple[tuple[Vocabulary, ...], list[Array] | None]:
        """Each dimension's keys, and each slot's place among them unless that is its own id."""
        keys, maps = zip(*(each.sorted() for each in self.dimensions), strict=True)
        if len(maps) == 1 and maps[0] is None:
            return keys, None
        ids = self._crossed.split(self.dimensions[0].size)
        return keys, [own if new is None else new[own] for new, own in zip(maps, ids, strict=True)]
