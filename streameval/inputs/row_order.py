"""Rows are matched by position. This refuses pandas indexes that contradict it."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval.errors import InputError, brief

INDEXED_TYPES = frozenset(["Series", "DataFrame"])
"""The names of the types that may have an index, so that others cost no call."""

_ENTRIES_SHOWN = 20


def check_row_order(y_true: Any, first: str = "y_true", /, **arguments: Any) -> None:
    """Raise if the index of an argument lists the rows of `y_true` in another order.

    `first` is the name that `y_true` was given under.

    An index of 0, 1, 2 and so on says nothing, as pandas gives it to any new array of predictions.
    Nor does one with other or repeated entries.
    """
    if not _has_index(y_true):
        return
    true_index = y_true.index
    for name, value in arguments.items():
        if value is None:
            continue
        if isinstance(value, dict):
            columns = {f"{name}[{key!r}]": column for key, column in value.items()}
            check_row_order(y_true, first, **columns)
        elif _has_index(value) and _is_reordering(value.index, true_index):
            raise InputError(
                f"{name} has the rows of {first} in another order: its index is "
                f"{brief(value.index[:_ENTRIES_SHOWN].tolist())}, and that of {first} is "
                f"{brief(true_index[:_ENTRIES_SHOWN].tolist())}; match them with "
                f"{name}.loc[{first}.index], or if the index means nothing, pass "
                f"{name}.to_numpy()"
            )


def _has_index(value: Any) -> bool:
    cls = type(value)
    return cls.__name__ in INDEXED_TYPES and cls.__module__.startswith("pandas")


def _is_reordering(index: Any, true_index: Any) -> bool:
    """Return whether an index has exactly the entries of `true_index`, in another order."""
    # The usual indexes are one object, or ranges that ascend, and these tests are quick.
    if index is true_index:
        return False
    if getattr(index, "step", 0) > 0 and getattr(true_index, "step", 0) > 0:
        return False
    if len(index) != len(true_index) or index.nlevels != true_index.nlevels:
        return False
    if index.equals(true_index) or _is_default(index):
        return False
    if not (index.is_unique and true_index.is_unique):
        return False
    places = true_index.get_indexer(index)
    # Indexes of different types may be unequal, and still list the same rows in the same order.
    return bool((places >= 0).all() and (np.diff(places) < 0).any())


def _is_default(index: Any) -> bool:
    """Return whether an index counts up from 0, as that of a new Series does."""
    if not len(index) or index.dtype.kind not in "iu" or not index.is_monotonic_increasing:
        return False
    return bool(index[0] == 0 and index[-1] == len(index) - 1)
