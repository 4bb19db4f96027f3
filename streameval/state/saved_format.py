"""Snapshots to and from bytes. Nothing that is loaded is trusted until it has been checked.

docs/reference/saved-format.md describes the header and the tables.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np

from streameval import storage
from streameval.errors import FormatError
from streameval.inputs.vocabulary import Vocabulary, label_of
from streameval.state import packing
from streameval.state.counting.counts import Counts
from streameval.state.provenance import Provenance
from streameval.state.snapshot import Snapshot
from streameval.state.spec import Spec
from streameval.state.tables.table import Table
from streameval.state.tallies.level_pairs import LevelPairs
from streameval.state.tallies.squares import SQUARES_SUFFIX
from streameval.state.tallies.strata import LABELLED_ROWS, STRATA, labelled_part
from streameval.state.tallies.tally import PAIRS, ROWS

COLLECTION = "Collection"
"""The kind in the header of a saved collection."""

_FORMAT_WITH_PACKING = 2
_PREDICTIONS = "predictions"


def encode(snapshot: Snapshot, extras: Mapping[str, Any] | None = None) -> bytes:
    """Return the saved form. `extras` is whatever must be saved in the same atomic step."""
    header, arrays = _contents(snapshot, extras)
    is_version_1 = "packed" not in header and _PREDICTIONS not in header
    return storage.encode(header, arrays, 1 if is_version_1 else _FORMAT_WITH_PACKING)


def encode_collection(members: Mapping[str, Snapshot]) -> bytes:
    """Return the saved form of named snapshots, whose arrays are named after them."""
    headers = {}
    arrays: dict[str, Any] = {}
    for name, snapshot in members.items():
        headers[name], own_arrays = _contents(snapshot, None)
        arrays |= {f"{name}/{key}": array for key, array in own_arrays.items()}
    header = {"kind": COLLECTION, "members": headers}
    return storage.encode(header, arrays, _FORMAT_WITH_PACKING)


def members_in(header: Mapping[str, Any], arrays: storage.Arrays) -> dict[str, Snapshot]:
    """Return the snapshots that `encode_collection` saved. Call it within `blaming_the_file`."""
    headers = dict(header["members"])
    arrays_by_member: dict[str, dict[str, Any]] = {name: {} for name in headers}
    for key, array in arrays.items():
        name, _, own_key = key.partition("/")
        arrays_by_member[name][own_key] = array
    return {name: snapshot_in(headers[name], arrays_by_member[name])[0] for name in headers}


def _contents(
    snapshot: Snapshot, extras: Mapping[str, Any] | None
) -> tuple[dict[str, Any], storage.Arrays]:
    """Return the header and the arrays that a snapshot is saved as."""
    counts = snapshot.counts
    has_declared_labels = snapshot.spec.task.declared.fixed
    header = {
        **snapshot.spec.description(),
        "labels": None if has_declared_labels else counts.labels.describe(),
        "keys": [keys.describe() for keys in counts.keys],
        "extras": snapshot.provenance.saved() | dict(extras or {}),
    }
    if counts.key_names:
        header["key_names"] = counts.key_names
    if counts.levels:
        header["levels"] = [None if each is None else each.tolist() for each in counts.levels]
    arrays = {}
    for name, table in counts.tables.items():
        tally = counts.tallies[name]
        if isinstance(tally, LevelPairs):
            table = tally.saved(table)
        # Leaving out the sums of squared weights says that none of them is known.
        if not name.endswith(SQUARES_SUFFIX) or _has_squares(counts):
            arrays[f"{name}.keys"] = table.keys
            arrays[f"{name}.values"] = table.values
    described, saved = packing.packed(arrays)
    if described:
        header["packed"] = described
    if predictions := snapshot.predictions:
        header[_PREDICTIONS], their_arrays = _contents(predictions, None)
        saved = {**saved, **{f"{_PREDICTIONS}/{key}": each for key, each in their_arrays.items()}}
    return header, saved


def decode(data: bytes) -> tuple[Snapshot, dict[str, Any]]:
    """Return the snapshot that `encode` saved, and its extras. Raises FormatError if damaged."""
    return snapshot_in(*storage.decode(data))


def snapshot_in(
    header: Mapping[str, Any], arrays: storage.Arrays
) -> tuple[Snapshot, dict[str, Any]]:
    """Return the snapshot and the extras in a saved header and its arrays."""
    with blaming_the_file():
        spec = Spec.from_description(header)
        predictions, arrays = _predictions_and_rest(spec, header, arrays)
        counts = _counts(spec, header, packing.unpacked(header.get("packed", {}), arrays))
        fault = counts.fault() or _fault_in_rows(counts) or _fault_for(Snapshot(spec, counts))
        if fault:
            raise ValueError(fault)
        if not _has_squares(counts):
            counts = counts.lacking_squares()
        extras = dict(header["extras"])
        snapshot = Snapshot(spec, counts, Provenance.from_saved(extras))
        return snapshot.with_predictions(predictions), extras


def _predictions_and_rest(
    spec: Spec, header: Mapping[str, Any], arrays: storage.Arrays
) -> tuple[Snapshot | None, storage.Arrays]:
    """Return any predictions that were saved for drift, and the arrays of the main counts."""
    if _PREDICTIONS not in header:
        return None, arrays
    prefix = f"{_PREDICTIONS}/"
    rest = {key: array for key, array in arrays.items() if not key.startswith(prefix)}
    theirs = {key.removeprefix(prefix): array for key, array in arrays.items() if key not in rest}
    predictions, _ = snapshot_in(header[_PREDICTIONS], theirs)
    own = predictions.spec
    arguments = [argument for argument in spec.key_arguments if argument != "cluster"]
    if not (own.is_partly_labelled and own.windows and list(own.key_arguments) == arguments):
        raise ValueError("its counts of predictions do not belong to its settings")
    return predictions, rest


@contextmanager
def blaming_the_file() -> Iterator[None]:
    """Turn the errors that impossible contents can cause into a FormatError."""
    try:
        yield
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise FormatError(f"its contents are invalid: {error}") from None


def _counts(spec: Spec, header: Mapping[str, Any], arrays: storage.Arrays) -> Counts:
    tallies = spec.writer.tallies
    tables = {
        name: Table(arrays[f"{name}.keys"], arrays[f"{name}.values"])
        for name in tallies
        if f"{name}.keys" in arrays
    }
    if len(arrays) != 2 * len(tables) or len(header["keys"]) != len(spec.dimensions):
        raise ValueError("its tables do not belong to its settings")
    if not all(map(len, arrays.values())):
        raise ValueError("one of its tables is empty")
    for name, table in tables.items():
        tally = tallies[name]
        if isinstance(tally, LevelPairs):
            tables[name] = tally.loaded(table)

    keys = []
    for saved, dimension in zip(header["keys"], spec.dimensions, strict=True):
        empty = dimension.new_keys([])
        if empty.is_fixed:
            keys.append(empty.sorted()[0])
        else:
            keys.append(_vocabulary([_key(key) for key in saved]))
    levels = tuple(None if each is None else _vocabulary(each) for each in header.get("levels", ()))
    if len(levels) != (len(spec.slices.over) if spec.slices else 0):
        raise ValueError("its levels do not belong to its settings")
    key_names = tuple(map(str, header.get("key_names", ())))
    labels = _labels(spec, header["labels"])
    return Counts(labels, tuple(keys), tallies, tables.get, key_names, None, levels)


def _labels(spec: Spec, saved: Any) -> Vocabulary:
    if spec.task.declared.fixed:
        return spec.task.declared
    if type(saved) is int:  # The number of score columns that fixed them.
        return Vocabulary.numbered(saved)
    labels = _vocabulary([label_of(label) for label in saved])
    # Labels are sorted with numbers before text, so the two ends tell.
    if labels.is_text and type(labels.values[0]) is not type(labels.values[-1]):
        raise ValueError("its labels mix text with numbers")
    return labels


def _has_squares(counts: Counts) -> bool:
    """Return whether any sum of squared weights is known."""
    return any(
        name.endswith(SQUARES_SUFFIX) and table.values[:, :-1].any()
        for name, table in counts.tables.items()
    )


def _vocabulary(values: list[Any]) -> Vocabulary:
    vocabulary = Vocabulary.found(values)
    if vocabulary.tolist() != values:
        raise ValueError("its labels or keys are repeated or out of order")
    return vocabulary


def _key(saved: Any) -> Any:
    """JSON has no tuples, so a key of several columns is saved as a list."""
    return tuple(saved) if isinstance(saved, list) else saved


def _fault_for(snapshot: Snapshot) -> str:
    """Return why well-formed counts cannot be those of their spec, or "" if they can."""
    spec = snapshot.spec
    counts = snapshot.counts
    if spec.slices is not None and (fault := spec.slices.fault(counts)):
        return fault
    for dimension, keys in zip(spec.dimensions, counts.keys, strict=True):
        if fault := dimension.fault(keys):
            return fault
    if spec.model_names and len(set(counts.rows_by_key().tolist())) > 1:
        return "its models do not have the same rows"
    if spec.is_partly_labelled:
        return _fault_in_strata(counts) or spec.task.fault(snapshot.labelled().counts)
    if not spec.is_comparison:
        return spec.task.fault(counts)
    for side in "ab":
        if fault := spec.task.fault(snapshot.model(side).counts):
            return fault
    return counts.row_count_fault(spec.task.paired_writer.joint.name)


def _fault_in_strata(counts: Counts) -> str:
    """Return why the table of all rows cannot go with those of the labelled rows, or ""."""
    labelled = labelled_part(counts[STRATA])
    pairs = counts[PAIRS.name]
    agree = np.array_equal(labelled.keys, pairs.keys) and np.allclose(labelled.values, pairs.values)
    rows = counts[LABELLED_ROWS.name].values
    if not agree or rows.dtype != np.int64 or rows.sum() > counts.rows:
        return "its labelled rows are not among all its rows"
    return counts.row_count_fault(STRATA)


def _fault_in_rows(counts: Counts) -> str:
    """Return why the table of rows cannot go with the keys and the other tables, or ""."""
    rows = counts[ROWS.name]
    if rows.values.dtype != np.int64 or not rows.values.all() or (counts.tables and not len(rows)):
        return "its row counts are impossible"
    for depth, keys in enumerate(counts.keys):
        if not keys.fixed and len(np.unique(rows.keys[:, depth])) != len(keys):
            return "it names a group or bucket that has no rows"
    if counts.keys:
        cells_with_rows = cache(partial(_cells_in, rows))
        for name, table in counts.tables.items():
            tally = counts.tallies[name]
            # Such a tally keeps all its rows in the first bucket, whichever buckets have rows.
            columns = len(counts.keys) - (counts.keys[-1].fixed and tally.joins_buckets)
            if not tally.is_overall and not _cells_in(table, columns) <= cells_with_rows(columns):
                return "it has counts for a group or bucket that has no rows"
    return ""


def _cells_in(table: Table, columns: int) -> set[tuple[int, ...]]:
    """Return the combinations of its first key columns that a sorted table has entries for."""
    keys = table.keys[:, :columns]
    is_first = np.diff(keys, axis=0, prepend=-1).any(axis=1)
    return set(map(tuple, keys[is_first].tolist()))
