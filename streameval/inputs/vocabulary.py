"""What a label is, and the values of an axis as they are declared, saved and shown."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import chain
from numbers import Number
from typing import Any, TypeAlias

import numpy as np

from streameval.cached import cached
from streameval.errors import FractionError, InputError, NoValueError, brief
from streameval.inputs.columns import column, values_of
from streameval.inputs.values import Array, as_list, is_missing, python_scalar
from streameval.kernels import UNKNOWN

Label: TypeAlias = int | str
Ignore: TypeAlias = int | float | str | None

MAX_LABELS = 10_000_000


def label_of(value: Any) -> Label:
    """Return the int or str that a value stands for, or raise a ValueError that says why not."""
    if type(value) is str or (type(value) is int and -(2**63) <= value < 2**63):
        return value
    if isinstance(value, ValueError):  # A file's cell that could not be read.
        raise value
    if isinstance(value, Enum):
        value = value.value
    value = python_scalar(value)
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bytes):
        return value.decode()
    if is_missing(value):
        raise NoValueError(f"the label is missing ({brief(value)})")
    if not isinstance(value, Number) or isinstance(value, complex):
        raise ValueError(f"{brief(value)} is not a label (labels are ints or strings)")
    number: Any = value
    if not -(2**63) <= number < 2**63:
        raise ValueError(f"{brief(value)} does not fit 64 bits; pass such labels as text")
    if number != int(number):
        raise FractionError(f"{brief(value)} is not a whole number; scores go in y_score=")
    return int(number)


def named_label(argument: str, value: Any) -> Label:
    """Return the label that the setting `argument` names, or raise an InputError."""
    try:
        return label_of(value)
    except ValueError:
        raise InputError(
            f"{argument}: {brief(value)} is not a label (labels are ints or strings)"
        ) from None


def packed(values: Sequence[Any] | Array) -> Array:
    """Return the values as an int64 array if every one is an int, or else as one of objects."""
    if isinstance(values, np.ndarray) and values.dtype == np.int64:
        return values
    are_ints = set(map(type, values)) <= {int}
    return np.fromiter(values, np.int64 if are_ints else object, len(values))


@dataclass(eq=False)
class Vocabulary:
    """Distinct values in the order of their ids. It is never changed once it is made."""

    values: Array
    fixed: bool = False
    """Whether these were declared, or implied by columns, so that no other is allowed."""
    accepts_ids: bool = False
    """Whether a row may give a label's id in place of its name. `==` ignores this."""

    @classmethod
    def found(cls, *parts: Sequence[Any] | Array) -> Vocabulary:
        """Return the distinct values that are found in any of the parts, sorted."""
        arrays = [packed(part) for part in parts]
        if all(array.dtype == np.int64 for array in arrays):
            values = np.sort(np.concatenate([np.empty(0, np.int64), *arrays]))
            differs_from_previous = values[1:] != values[:-1]
            return cls(np.concatenate([values[:1], values[1:][differs_from_previous]]))
        distinct = dict.fromkeys(chain.from_iterable(array.tolist() for array in arrays))
        are_all_text = set(map(type, distinct)) == {str}
        return cls(packed(sorted(distinct, key=None if are_all_text else _sort_key)))

    @classmethod
    def numbered(cls, size: int) -> Vocabulary:
        """Return the fixed labels from 0 to `size` - 1."""
        if not 0 < size <= MAX_LABELS:
            raise InputError(f"there must be from 1 to {MAX_LABELS:,} labels, not {size:,}")
        numbered = cls(np.arange(size, dtype=np.int64), fixed=True)
        numbered.is_range = True
        return numbered

    @classmethod
    def declared(cls, labels: Any, argument: str = "labels") -> Vocabulary:
        """Return the fixed labels of a count, a sequence, or a mapping such as `id2label`."""
        if isinstance(labels, int | np.integer) and not isinstance(labels, bool):
            return cls.numbered(int(labels))
        if isinstance(labels, Mapping):
            labels = _in_id_order(labels, argument)
        if not isinstance(labels, Iterable) or isinstance(labels, str | set | frozenset):
            raise InputError(
                f"{argument}={brief(labels)} must be a count or a list of the labels, in order"
            )
        given = column(argument, labels if hasattr(labels, "shape") else list(labels))
        if len(given.shape) != 1 or not 0 < given.shape[0] <= MAX_LABELS:
            raise InputError(f"{argument} must be a flat list of 1 to {MAX_LABELS:,} labels")
        values = [named_label(argument, value) for value in as_list(values_of(given))]
        if len(set(map(type, values))) > 1:
            raise InputError(f"{argument}={brief(values)} mixes text with numbers")
        if len(set(values)) < len(values):
            repeated, _ = Counter(values).most_common(1)[0]
            raise InputError(f"{argument} repeats {brief(repeated)}")
        return cls(packed(values), fixed=True)

    @classmethod
    def of_mapping(cls, labels: Mapping[Any, Any]) -> Vocabulary:
        """Return the labels of a mapping from ids to names, where rows may give either.

        A name that several ids share is followed by each one's id, as in "crane (134)".
        """
        names = [named_label("labels", name) for name in _in_id_order(labels, "labels")]
        uses = Counter(names)
        for id, name in enumerate(names):
            if uses[name] > 1 and isinstance(name, str):
                names[id] = f"{name} ({id})"
        vocabulary = cls.declared(names)
        # If one label were called "1" and another had that id, a 1 could mean either.
        places = vocabulary.find([str(id) for id in range(len(names))])
        is_clear = ((places == UNKNOWN) | (places == np.arange(len(names)))).all()
        vocabulary.accepts_ids = vocabulary.is_text and bool(is_clear)
        return vocabulary

    def is_id(self, value: Any) -> bool:
        """Return whether a value is an id that rows may give in place of a name."""
        return self.accepts_ids and type(value) is int and 0 <= value < len(self)

    def __len__(self) -> int:
        return len(self.values)

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Vocabulary)
            and (self.fixed, self.values.dtype) == (other.fixed, other.values.dtype)
            and np.array_equal(self.values, other.values)
        )

    def __str__(self) -> str:
        return f"0 to {len(self) - 1}" if self.is_range and len(self) > 2 else brief(self.values)

    @property
    def is_text(self) -> bool:
        """Whether some value is not an int. Labels are then all text."""
        return bool(self.values.dtype == object)

    @cached
    def is_range(self) -> bool:
        """Whether each value is its own id."""
        return not self.is_text and np.array_equal(self.values, np.arange(len(self)))

    def describe(self) -> int | list[Any]:
        """Return the labels as `labels=` would give them: as a count, or as a list."""
        return len(self) if self.fixed and self.is_range else self.tolist()

    def tolist(self) -> list[Any]:
        """Return the values as Python's own, in the order of their ids."""
        return list(self.values.tolist())

    def find(self, values: Sequence[Any] | Array) -> Array:
        """Return the id of each value, or UNKNOWN for one that has none."""
        values = packed(values)
        if self.is_text or values.dtype == object or not len(self):
            ids = [self._ids.get(value, UNKNOWN) for value in values.tolist()]
            return np.array(ids, np.int64)
        if self.is_range:
            return np.where((values >= 0) & (values < len(self)), values, UNKNOWN)
        places = np.searchsorted(self.values, values, sorter=self._sorter)
        nearest_ids = self._sorter[np.minimum(places, len(self) - 1)]
        return np.where(self.values[nearest_ids] == values, nearest_ids, UNKNOWN)

    def id_of(self, value: Any) -> int:
        """Return the id of one value, or UNKNOWN if it has none."""
        if self.is_range:
            return value if type(value) is int and 0 <= value < len(self) else UNKNOWN
        return self._ids.get(value, UNKNOWN)

    @cached
    def _ids(self) -> dict[Any, int]:
        return dict(zip(self.values.tolist(), range(len(self)), strict=True))

    @cached
    def _sorter(self) -> Array:
        return np.argsort(self.values, kind="stable")


EMPTY = Vocabulary(np.empty(0, np.int64))


def _in_id_order(labels: Mapping[Any, Any], argument: str) -> list[Any]:
    """Return the labels of a mapping from ids, or raise unless those count up from 0."""
    by_id = {str(id): label for id, label in labels.items()}  # JSON makes ids text.
    ids = [str(id) for id in range(len(labels))]
    if set(by_id) != set(ids):
        raise InputError(
            f"{argument} must be a list in order, or a mapping from each id to its label"
        )
    return [by_id[id] for id in ids]


def _sort_key(value: Any) -> tuple[Any, ...]:
    """Return a key that sorts group keys: numbers, then text, then tuples, and last None."""
    if value is None:
        return (3,)
    if isinstance(value, tuple):
        return 2, tuple(map(_sort_key, value))
    if isinstance(value, str):
        return 1, value
    return 0, value
