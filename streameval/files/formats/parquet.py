"""Parquet files."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from streameval.files.formats.arrow_tables import BATCH_BYTES, flattened, numbered
from streameval.files.rows import Part, Rows, Source
from streameval.inputs.arrow import TEXT_TYPES
from streameval.inputs.values import is_missing

_NAIVE_TIME = pa.timestamp("us")
"""What an INT96 column is read as."""

_BUFFER_BYTES = 1 << 20
_DECODED_VALUE_BYTES = 8

MayHold: TypeAlias = Callable[[Any], bool]
"""Whether a row that is wanted may lie between the least and the greatest of a column."""


class ParquetLayout(NamedTuple):
    """The columns of a Parquet file, with structs flattened."""

    columns: list[str]
    types: dict[str, pa.DataType]
    leaves: tuple[str, ...]
    """The dotted path of each column as Parquet stores them, in the file's order."""
    in_utc: list[str]
    """The columns of times that are in UTC, though their type names no zone."""


@dataclass
class _RowGroupRun:
    """Adjacent row groups that are read together."""

    groups: list[int]
    first_row: int
    rows: int = 0
    decoded_bytes: int = 0


class Parquet(Source):
    """A Parquet file, of which only the wanted columns and row groups are read."""

    def __init__(self, name: str, file: Any) -> None:
        reader = reader_of(file)
        self.name = name
        self._file = file
        self._metadata = reader.metadata
        self._layout = layout_of(reader)
        self.columns = self._layout.columns
        self._chosen_groups: Sequence[int] = range(self._metadata.num_row_groups)

    def narrow(self, share: tuple[int, int], tests: Mapping[str, list[MayHold]]) -> None:
        """Leave out the row groups of other shares, and those whose statistics fail a test."""
        place, shares = share
        start = len(self._chosen_groups) * place // shares
        stop = len(self._chosen_groups) * (place + 1) // shares
        in_share = self._chosen_groups[start:stop]
        self._chosen_groups = [
            group for group in in_share if self._may_have_wanted_rows(group, tests)
        ]

    def parts(self, columns: Sequence[str]) -> Iterator[Part]:
        leaves = leaves_of(self._layout.leaves, tuple(columns))
        for run in self._runs(leaves):
            yield self._read_run(run, leaves, columns)

    def first_rows(self, columns: Sequence[str], rows: int) -> Part:
        """Yield the rows in batches of this size, for a caller that wants only the first."""
        leaves = leaves_of(self._layout.leaves, tuple(columns))
        reader = reader_of(self._file, metadata=self._metadata, buffer_size=_BUFFER_BYTES)
        batches = reader.iter_batches(rows, list(self._chosen_groups), leaves, use_threads=False)
        yield from numbered(self.name, batches, columns, 0, 0)

    def _runs(self, leaves: list[int]) -> Iterator[_RowGroupRun]:
        """Yield the chosen row groups, with small ones together: each batch has a fixed cost."""
        chosen = set(self._chosen_groups)
        run = _RowGroupRun([], first_row=0)
        for group in range(self._metadata.num_row_groups):
            metadata = self._metadata.row_group(group)
            # Once decoded, repeated values take as much room as any.
            decoded_bytes = sum(
                max(chunk.total_uncompressed_size, _DECODED_VALUE_BYTES * chunk.num_values)
                for chunk in map(metadata.column, leaves)
            )
            is_full = run.decoded_bytes + decoded_bytes > BATCH_BYTES
            if run.groups and (is_full or group not in chosen):
                yield run
                run = _RowGroupRun([], first_row=run.first_row + run.rows)
            if group in chosen:
                run.groups.append(group)
                run.rows += metadata.num_rows
                run.decoded_bytes += decoded_bytes
            else:
                run.first_row += metadata.num_rows
        if run.groups:
            yield run

    def _read_run(self, run: _RowGroupRun, leaves: list[int], columns: Sequence[str]) -> Part:
        paths = self._layout.leaves
        # Text is quickest as a dictionary, unless it is ids, which seldom repeat.
        as_dictionary = [
            leaf
            for leaf in leaves
            if self._layout.types.get(paths[leaf]) in TEXT_TYPES
            and self.meanings.get(paths[leaf]) != "id"
        ]
        reader = reader_of(
            self._file,
            metadata=self._metadata,
            read_dictionary=as_dictionary,
            buffer_size=_BUFFER_BYTES,
        )
        if run.decoded_bytes <= BATCH_BYTES:
            batches = [reader.read_row_groups(run.groups, leaves, use_threads=False)]
        else:
            batch_rows = BATCH_BYTES * run.rows // run.decoded_bytes + 1
            batches = reader.iter_batches(batch_rows, run.groups, leaves, use_threads=False)
        row_bytes = self._file.size() / (self._metadata.num_rows or 1)
        for rows in numbered(self.name, batches, columns, run.first_row, row_bytes):
            yield with_zones(rows, self._layout)

    def _may_have_wanted_rows(self, group: int, tests: Mapping[str, list[MayHold]]) -> bool:
        for name in tests.keys() & self._layout.leaves:
            ends = self._least_and_greatest(group, name)
            if ends is not None and not all(may_hold(ends) for may_hold in tests[name]):
                return False
        return True

    def _least_and_greatest(self, group: int, name: str) -> pa.Array | None:
        """Return a column's two extremes in a row group, or None if they cannot be trusted."""
        chunk = self._metadata.row_group(group).column(self._layout.leaves.index(name))
        statistics = chunk.statistics
        if statistics is None or not statistics.has_min_max or name in self._layout.in_utc:
            return None
        if is_missing(statistics.min) or is_missing(statistics.max):
            return None  # The specification says to ignore a bound that is NaN.
        try:
            return pa.array([statistics.min, statistics.max], self._layout.types[name])
        except (pa.ArrowException, ValueError, OverflowError):
            return None


def reader_of(file: Any, **options: Any) -> Any:
    """Return Arrow's low-level reader for an open Parquet file."""
    reader = pq.ParquetReader()
    # In nanoseconds, a far date would wrap round to another.
    reader.open(file, coerce_int96_timestamp_unit="us", **options)
    return reader


def layout_of(reader: Any) -> ParquetLayout:
    """Return the columns of the file that a reader has open."""
    flat = flattened(pa.Table.from_batches([], reader.schema_arrow)).schema
    types = dict(zip(flat.names, flat.types, strict=True))
    leaves = tuple(map(".".join, reader.column_paths))
    return ParquetLayout(flat.names, types, leaves, _int96_in_utc(reader, leaves, types))


def _int96_in_utc(reader: Any, leaves: Sequence[str], types: Mapping[str, Any]) -> list[str]:
    """Return the INT96 columns. Spark and Hive store UTC in them, and Impala a wall clock's."""
    if (reader.metadata.created_by or "").startswith("impala"):
        return []
    naive = [leaf for leaf, name in enumerate(leaves) if types.get(name) == _NAIVE_TIME]
    schema = reader.metadata.schema
    return [leaves[leaf] for leaf in naive if schema.column(leaf).physical_type == "INT96"]


def with_zones(rows: Rows, layout: ParquetLayout) -> Rows:
    """Return the rows, having marked as UTC the times that are."""
    for name in rows.columns.keys() & layout.in_utc:
        rows.columns[name] = rows.columns[name].cast(pa.timestamp("us", "UTC"))
    return rows


def leaves_of(paths: Sequence[str], columns: Sequence[str]) -> list[int]:
    """Return the places among `paths` of the stored columns that make up `columns`."""
    prefixes = tuple(f"{name}." for name in columns)
    return [leaf for leaf, path in enumerate(paths) if f"{path}.".startswith(prefixes)]
