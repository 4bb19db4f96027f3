"""Accumulators to and from the saved container. Nothing loaded is trusted until it is checked."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from streameval import storage
from streameval.accumulators.provenance import Provenance
from streameval.counts.counts import Counts
from streameval.counts.squares import SUFFIX
from streameval.counts.table import Table
from streameval.counts.tally import ROWS
from streameval.errors import FormatError, InputError
from streameval.inputs.vocabulary import Vocabulary, label_of

if TYPE_CHECKING:
    from streameval.accumulators.base import Accumulator

KINDS: dict[str, type[Accumulator]] = {}


def load(path: storage.PathLike) -> Any:
    """Open the accumulator that `save` wrote at `path`.

    >>> import streameval as se
    >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).save("model.state")
    >>> se.load("model.state").recall()
    0.5
    """
    return load_with_extras(path)[0]


def from_bytes(data: bytes | bytearray | memoryview) -> Any:
    """Open an accumulator from the `data` that `to_bytes` gave.

    >>> import streameval as se
    >>> se.from_bytes(se.Binary().to_bytes())
    <Binary: 0 rows>
    """
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InputError(f"from_bytes needs bytes, not a {type(data).__name__}; load opens files")
    try:
        return decode(bytes(data))[0]
    except FormatError as error:
        raise FormatError(f"cannot open this state: {error}") from None


def load_with_extras(path: storage.PathLike) -> tuple[Accumulator, dict[str, Any]]:
    try:
        return decode(storage.read(path))
    except FormatError as error:
        raise FormatError(f"cannot open {os.fspath(path)}: {error}") from None


def to_bytes(accumulator: Accumulator, extras: Mapping[str, Any] | None = None) -> bytes:
    """`extras` is whatever the writer must save in the same atomic step as the counts."""
    counts = accumulator._counts()
    header = {
        **accumulator._described(),
        "labels": None if accumulator._ledger.task.declared.fixed else counts.labels.describe(),
        "keys": [keys.describe() for keys in counts.keys],
        "extras": accumulator._provenance.saved() | dict(extras or {}),
    }
    if counts.key_names:
        header["key_names"] = counts.key_names
    if counts.levels:
        header["levels"] = [None if each is None else each.tolist() for each in counts.levels]
    arrays = {}
    for name, table in counts.tables.items():
        if not name.endswith(SUFFIX) or _has_squares(counts):  # Their absence says none is known.
            arrays[f"{name}.keys"], arrays[f"{name}.values"] = table.keys, table.values
    return storage.encode(header, arrays)


def reduced(accumulator: Accumulator) -> tuple[Any, ...]:
    """For pickle. A subclass keeps its class and attributes, unless pickle could not find it."""
    cls, data = type(accumulator), accumulator.to_bytes()
    if cls in KINDS.values() or "<locals>" in cls.__qualname__:
        return from_bytes, (data,)
    ours = {*vars(build(accumulator._described())), "_warned", "_provenance", "_hints"}
    return as_subclass, (cls, data), {n: v for n, v in vars(accumulator).items() if n not in ours}


def as_subclass(cls: type[Accumulator], data: bytes) -> Accumulator:
    """Pickles name this function and `from_bytes`, so neither may move."""
    accumulator = object.__new__(cls)
    vars(accumulator).update(vars(from_bytes(data)))
    return accumulator


def build(description: Mapping[str, Any]) -> Accumulator:
    """An empty accumulator of a described kind and settings."""
    if description["kind"] not in KINDS:
        raise ValueError("it holds a kind of accumulator that this release does not have")
    hints = dict(description.get("hints", {}))
    return KINDS[description["kind"]]._from_settings(description["settings"], hints)


def decode(data: bytes) -> tuple[Accumulator, dict[str, Any]]:
    header, arrays = storage.decode(data)
    try:
        blank = build(header)
        counts = _counts(blank, header, arrays)
        if fault := counts.fault() or _rows_fault(counts) or blank._fault(counts):
            raise ValueError(fault)
        counts = counts if _has_squares(counts) else counts.lacking_squares()
        extras = dict(header["extras"])
        return blank._holding(counts, Provenance.from_saved(extras)), extras
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise FormatError(f"its contents are invalid: {error}") from None


def _counts(blank: Accumulator, header: Mapping[str, Any], arrays: storage.Arrays) -> Counts:
    task, slots = blank._ledger.task, blank._ledger.slots
    dimensions = slots.dimensions if slots else ()
    tables = {
        name: Table(arrays[f"{name}.keys"], arrays[f"{name}.values"])
        for name in task.tallies
        if f"{name}.keys" in arrays
    }
    if len(arrays) != 2 * len(tables) or len(header["keys"]) != len(dimensions):
        raise ValueError("its tables do not belong to its settings")
    if not all(map(len, arrays.values())):
        raise ValueError("one of its tables is empty")
    keys = tuple(
        dimension.sorted()[0] if dimension.is_fixed else _found([_key(key) for key in each])
        for each, dimension in zip(header["keys"], dimensions, strict=True)
    )
    labels = task.declared
    if type(header["labels"]) is int and not labels.fixed:
        labels = Vocabulary.numbered(header["labels"])
    elif not labels.fixed:
        labels = _found([label_of(label) for label in header["labels"]])
        if len(set(map(type, labels.values[[0, -1]].tolist() if labels.is_text else ()))) > 1:
            raise ValueError("its labels mix text with numbers")
    key_names = tuple(map(str, header.get("key_names", ())))
    levels = tuple(None if each is None else _found(each) for each in header.get("levels", ()))
    if len(levels) != len(blank._counts().levels):
        raise ValueError("its levels do not belong to its settings")
    return Counts(labels, keys, task.tallies, tables.get, key_names, None, levels)


def _has_squares(counts: Counts) -> bool:
    return any(n.endswith(SUFFIX) and t.values[:, :-1].any() for n, t in counts.tables.items())


def _found(values: list[Any]) -> Vocabulary:
    vocabulary = Vocabulary.found(values)
    if vocabulary.tolist() != values:
        raise ValueError("its labels or keys are repeated or out of order")
    return vocabulary


def _key(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _rows_fault(counts: Counts) -> str:
    rows = counts[ROWS.name]
    if rows.values.dtype != np.int64 or not rows.values.all() or (counts.tables and not len(rows)):
        return "its row counts are impossible"
    for depth, keys in enumerate(counts.keys):
        if not keys.fixed and len(np.unique(rows.keys[:, depth])) != len(keys):
            return "it names a group or bucket that has no rows"
    if counts.keys:
        keyed = (n for n in counts.tables if not counts.tallies[n].is_overall)
        slices = {name: _slices(counts, counts[name]) for name in keyed}
        if any(not each <= slices[ROWS.name] for each in slices.values()):
            return "it has counts for a group or bucket that has no rows"
    return ""


def _slices(counts: Counts, table: Table) -> set[tuple[int, ...]]:
    """The combinations of wrappers' keys that a sorted table has."""
    keys = table.keys[:, : sum(not each.fixed for each in counts.keys)]
    return set(map(tuple, keys[np.diff(keys, axis=0, prepend=-1).any(axis=1)].tolist()))
