"""Groups and windows. Each is a dimension, and a slot is a combination of their keys."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from streameval.errors import InputError, brief
from streameval.inputs.axis import Axis, CombinedAxis, Undo
from streameval.inputs.batch import Batch, Chunk
from streameval.inputs.clocks import Clock
from streameval.inputs.keys import key_of
from streameval.inputs.values import Array, Values, head
from streameval.inputs.vocabulary import EMPTY, Vocabulary, packed
from streameval.state.counting.counts import Counts
from streameval.state.tables.grid import order_of
from streameval.state.tallies.tally import ROWS


class Dimension(ABC):
    """One way to split rows, which maps each row's key to an id."""

    names: tuple[str, ...] = ()
    """The names of its key columns, if those had any."""
    is_fixed = False
    """Whether its keys are always the same few, which its spec decides."""

    @abstractmethod
    def ids(self, batch: Batch, chunk: Chunk, learning: bool) -> Array:
        """Return each row's id. Unless `learning`, that of a new key is UNKNOWN."""

    @abstractmethod
    def adopt(self, keys: Vocabulary, names: tuple[str, ...], rows: int) -> Array | None:
        """Learn the keys of a state with this many rows, and return their ids here.

        None means that each key's id is its position in `keys`.
        """

    @abstractmethod
    def sorted(self) -> tuple[Vocabulary, Array | None]:
        """Return the sorted keys, and each id's position in them or None if that is the id."""

    @property
    @abstractmethod
    def size(self) -> int:
        """Return the number of keys."""

    @property
    def overflows(self) -> bool:
        """Return whether there may be more keys than are kept apart, so that `folded` is needed."""
        return False

    def folded(self, counts: Counts, depth: int) -> Counts:
        """Return the counts with surplus keys joined. This dimension's key column is at `depth`."""
        return counts


class Groups(Dimension):
    """The dimension of `by=`, where a key is a value from each of one or more columns.

    A copy or a loaded state has only its sorted keys, and makes axes of them when it needs those.
    """

    def __init__(self, max_groups: int, undo: Undo) -> None:
        self._max_groups = max_groups
        self._undo = undo
        self.names = ()
        self._axes: list[Axis] = []
        self._crossed = CombinedAxis(undo, 1)
        self._sorted: tuple[Vocabulary, Array | None] = EMPTY, None

    @property
    def size(self) -> int:
        return self._crossed.size(self._axes[0].size) if self._axes else len(self._sorted[0])

    def ids(self, batch: Batch, chunk: Chunk, learning: bool) -> Array:
        columns = batch.key_columns
        names = batch.key_names
        axes = self._axes
        if learning:
            self._learn_names(names)
            return self._learn({name: chunk[name] for name in columns})
        if len(columns) != len(axes) or (names != self.names and self._are_new_or_reordered(names)):
            raise InputError("the key columns have to be learned")
        if len(axes) == 1:
            return axes[0].ids(chunk[columns[0]])
        return self._crossed.ids(list(map(Axis.ids, axes, map(chunk.__getitem__, columns))))

    def adopt(self, keys: Vocabulary, names: tuple[str, ...], rows: int) -> Array | None:
        self._learn_names(names)
        # The key of a single column is never a tuple.
        by_width = {len(key) if isinstance(key, tuple) else 0: key for key in keys.values[[0, -1]]}
        if len(by_width) > 1 or 1 in by_width:
            raise _width_error(*by_width.values())
        if not self.size:
            self._sorted = keys, None
            self._check_size()
        if len(keys) == self.size:
            known, positions = self.sorted()
            if keys == known:
                return None if positions is None else positions.argsort()
        ids = self._learn(_columns_of(keys))
        return None if np.array_equal(ids, np.arange(len(ids))) else ids

    def sorted(self) -> tuple[Vocabulary, Array | None]:
        if len(self._axes) == 1:
            return self._axes[0].sorted()
        if len(self._sorted[0]) < self.size:
            ids_by_column = self._crossed.split(self._axes[0].size)
            values_by_column = []
            ranks_by_column = []
            for axis, ids in zip(self._axes, ids_by_column, strict=True):
                values, positions = axis.sorted()
                values_by_column.append(values.values)
                ranks_by_column.append(ids if positions is None else positions[ids])
            order = order_of(ranks_by_column)
            columns = [
                values[ranks[order]].tolist()
                for values, ranks in zip(values_by_column, ranks_by_column, strict=True)
            ]
            keys = np.fromiter(zip(*columns, strict=True), object, len(order))
            self._sorted = Vocabulary(keys), order.argsort()
        return self._sorted

    def _are_new_or_reordered(self, names: tuple[str, ...]) -> bool:
        """Return whether these are the first column names, or the known ones in another order."""
        is_other = bool(names) and names != self.names
        return is_other and (not self.names or set(names) == set(self.names))

    def _learn_names(self, names: tuple[str, ...]) -> None:
        """Begin a change: note how to undo it, and learn or check the key columns' names."""
        self._undo.append(partial(vars(self).update, vars(self).copy()))
        if self._are_new_or_reordered(names):
            if self.names:
                # Key columns are taken by position, so another order would mix them up.
                raise InputError(
                    f"by= has its columns in the order {brief(names)}, but earlier rows had "
                    f"{brief(self.names)}; use the same columns in the same order"
                )
            self.names = names

    def _learn(self, columns: dict[str, Values]) -> Array:
        """Learn the keys in some columns, and return each row's id."""
        if not self._axes:
            known = _columns_of(self._sorted[0]) if self.size else {}
            self._crossed = CombinedAxis(self._undo, len(known or columns))
            self._axes = [Axis(self._undo, convert=key_of) for _ in known or columns]
            if known:
                self._learn(known)  # New ids are given in sorted order, so these keep theirs.
        if len(columns) != len(self._axes):
            new = tuple(head(values)[0] for values in columns.values())
            raise _width_error(self.sorted()[0].values[0], new if len(new) > 1 else new[0])
        for axis, (name, values) in zip(self._axes, columns.items(), strict=True):
            axis.learn({name: values})
        ids = self._crossed.ids(list(map(Axis.ids, self._axes, columns.values())), learning=True)
        self._check_size()
        return ids

    def _check_size(self) -> None:
        if self.size > self._max_groups:
            raise InputError(
                f"there would be more groups than max_groups={self._max_groups}; "
                "if by= is not an id column given by mistake, raise the limit"
            )


def _columns_of(keys: Vocabulary) -> dict[str, Values]:
    """Return keys as the columns that they are made of, under stand-in names."""
    if not isinstance(keys.values[0], tuple):
        return {"": keys.values}
    return {
        str(position): packed(values)
        for position, values in enumerate(zip(*keys.values, strict=True))
    }


def _width_error(*keys: object) -> InputError:
    return InputError(f"keys {brief(list(keys))} differ in their number of columns")


class WindowKeys(Dimension):
    """The dimension of windows, where a key is a window's number. The newest `keep` stay apart."""

    def __init__(self, clock: Clock, keep: int, undo: Undo) -> None:
        self._clock = clock
        self._keep = keep
        self._axis = Axis(undo)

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
        """Return the counts with all but the newest `keep` windows joined into one.

        Inside Grouped, each group keeps its own newest windows.
        """

        def groups_of(keys: Array) -> Array:
            return keys[:, 0] if depth else np.zeros(len(keys), np.int64)

        window_count = len(counts.keys[depth])
        row_keys = counts[ROWS.name].keys
        cells = np.unique(groups_of(row_keys) * window_count + row_keys[:, depth])
        groups, windows = np.divmod(cells, window_count)
        newer_in_group = np.searchsorted(groups, groups, "right") - 1 - np.arange(len(groups))
        is_catch_all = newer_in_group == self._keep
        catch_all_by_group = np.zeros(groups[-1] + 1, np.int64)
        catch_all_by_group[groups[is_catch_all]] = windows[is_catch_all]

        def new_windows(keys: Array) -> Array:
            return np.maximum(keys[:, depth], catch_all_by_group[groups_of(keys)])

        return counts.rekeyed(depth, counts.keys[depth], new_windows).pruned(labels_too=False)


class Slots:
    """Gives one id, the slot, to each combination of the dimensions' keys.

    The outermost wrapper's dimension comes first.
    """

    def __init__(self, dimensions: Sequence[Dimension], undo: Undo) -> None:
        self.dimensions = dimensions
        innermost = dimensions[-1]
        fixed_size = innermost.size if len(dimensions) > 1 and innermost.is_fixed else 0
        self._crossed = CombinedAxis(undo, len(dimensions), fixed_size)

    @property
    def size(self) -> int:
        return self._crossed.size(self.dimensions[0].size)

    def ids(self, batch: Batch, chunk: Chunk, learning: bool = False) -> Array:
        """Return each row's slot. Unless `learning`, that of a new combination is UNKNOWN."""
        if len(self.dimensions) == 1:
            return self.dimensions[0].ids(batch, chunk, learning)
        ids = [dimension.ids(batch, chunk, learning) for dimension in self.dimensions]
        return self._crossed.ids(ids, learning)

    def adopt(self, counts: Counts) -> Callable[[Array], list[Array] | None]:
        """Learn another state's keys, and return a function from its tables' keys to slots.

        That function returns one column in a list, or None if the keys are already the slots.
        """
        id_maps = [
            dimension.adopt(keys, counts.key_names, counts.rows)
            for dimension, keys in zip(self.dimensions, counts.keys, strict=True)
        ]

        def slots_of(keys: Array, learning: bool = False) -> list[Array] | None:
            ids = [
                column if new_ids is None else new_ids[column]
                for new_ids, column in zip(id_maps, keys.T, strict=False)
            ]
            if len(ids) == 1 and id_maps[0] is None:
                return None
            return [self._crossed.ids(ids, learning)]

        slots_of(counts[ROWS.name].keys, learning=True)
        return slots_of

    def sorted(self) -> tuple[tuple[Vocabulary, ...], list[Array] | None]:
        """Return each dimension's sorted keys, and each slot's position in each of them.

        The positions are None if they are the slots themselves.
        """
        keys, position_maps = zip(
            *(dimension.sorted() for dimension in self.dimensions), strict=True
        )
        if len(position_maps) == 1 and position_maps[0] is None:
            return keys, None
        ids = self._crossed.split(self.dimensions[0].size)
        return keys, [
            column if positions is None else positions[column]
            for positions, column in zip(position_maps, ids, strict=True)
        ]
