"""Parquet files."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from streameval.files.formats.arrow_tables import BATCH_BYTES, flattened, numbered
from streameval.files.rows import Part, Rows, Source
from streameval.inputs.arrow import TEXT_TYPES
from streameval.inputs.values import is_missing

_NAIVE_TIME = pa.timestamp("us")
"""What an INT96 column is read as."""

MayHold: TypeAlias = Callable[[Any], bool]
"""Whether a row that is wanted may lie between the least and the greatest of a column."""


class _Layout(NamedTuple):
    columns: list[str]
    types: dict[str, pa.DataType]
    leaves: tuple[str, ...]
    in_utc: list[str]
    """The columns of times that are in UTC, though their type names no zone."""


class Parquet(Source):
    def __init__(self, name: str, file: Any) -> None:
        self.name, self._file, reader = name, file, reader_of(file)
        self._metadata, self._layout = reader.metadata, layout_of(reader)
        self.columns = self._layout.columns
        self._groups: Sequence[int] = range(self._metadata.num_row_groups)

    def narrow(self, share: tuple[int, int], tests: Mapping[str, list[MayHold]]) -> None:
        """Leave out the row groups of other shares, and those whose statistics fail a test."""
        first, last = (len(self._groups) * (share[0] + each) // share[1] for each in (0, 1))
        self._groups = [g for g in self._groups[first:last] if self._passes(g, tests)]

    def parts(self, columns: Sequence[str]) -> Iterator[Part]:
        """Small row groups are read together, since each batch has a fixed cost."""
        leaves = leaves_of(self._layout.leaves, tuple(columns))
        chosen, groups = set(self._groups), list[int]()
        first = rows = size = 0
        for group in range(self._metadata.num_row_groups):
            about = self._metadata.row_group(group)
            # Once decoded, repeated values take as much room as any.
            own = sum(
                max(c.total_uncompressed_size, 8 * c.num_values) for c in map(about.column, leaves)
            )
            if groups and (size + own > BATCH_BYTES or group not in chosen):
                yield self._row_groups(groups, leaves, first, rows, size, columns)
                groups, first, rows, size = [], first + rows, 0, 0
            if group in chosen:
                groups.append(group)
                rows, size = rows + about.num_rows, size + own
            else:
                first += about.num_rows
        if groups:
            yield self._row_groups(groups, leaves, first, rows, size, columns)

    def _row_groups(
        self, groups: list[int], leaves: list[int], first: int, rows: int, size: int,
        columns: Sequence[str],
    ) -> Part:  # fmt: skip
        types, paths = self._layout.types, self._layout.leaves
        text = [at for at in leaves if types.get(paths[at]) in TEXT_TYPES]
        text = [at for at in text if self.meanings.get(paths[at]) != "id"]
        reader = reader_of(
            self._file, metadata=self._metadata, read_dictionary=text, buffer_size=1 << 20
        )
        if size <= BATCH_BYTES:
            batches = [reader.read_row_groups(groups, leaves, use_threads=False)]
        else:
            batches = reader.iter_batches(BATCH_BYTES * rows // size + 1, groups, leaves, False)
        row_bytes = self._file.size() / (self._metadata.num_rows or 1)
        for each in numbered(self.name, batches, columns, first, row_bytes):
            yield with_zones(each, self._layout)

    def _passes(self, group: int, tests: Mapping[str, list[MayHold]]) -> bool:
        for name in tests.keys() & self._layout.leaves:
            column = self._metadata.row_group(group).column(self._layout.leaves.index(name))
            about = column.statistics
            if about is not None and about.has_min_max and name not in self._layout.in_utc:
                if is_missing(about.min) or is_missing(about.max):
                    continue  # The specification says to ignore a bound that is NaN.
                try:
                    ends = pa.array([about.min, about.max], self._layout.types[name])
                except (pa.ArrowException, ValueError, OverflowError):
                    continue
                if not all(may_hold(ends) for may_hold in tests[name]):
                    return False
        return True


def reader_of(file: Any, **options: Any) -> Any:
    # In nanoseconds, a far date would wrap round to another.
    (reader := pq.ParquetReader()).open(file, coerce_int96_timestamp_unit="us", **options)
    return reader


def layout_of(reader: Any) -> _Layout:
    flat = flattened(pa.Table.from_batches([], reader.schema_arrow)).schema
    types = dict(zip(flat.names, flat.types, strict=True))
    leaves = tuple(map(".".join, reader.column_paths))
    return _Layout(flat.names, types, leaves, _int96_in_utc(reader, leaves, types))


def _int96_in_utc(reader: Any, leaves: Sequence[str], types: Mapping[str, Any]) -> list[str]:
    """Return the INT96 columns. Spark and Hive store UTC in them, and Impala a wall clock's."""
    if (reader.metadata.created_by or "").startswith("impala"):
        return []
    naive = [at for at, name in enumerate(leaves) if types.get(name) == _NAIVE_TIME]
    schema = reader.metadata.schema
    return [leaves[at] for at in naive if schema.column(at).physical_type == "INT96"]


def with_zones(rows: Rows, layout: _Layout) -> Rows:
    """Return the rows, having marked as UTC the times that are."""
    for name in rows.columns.keys() & layout.in_utc:
        rows.columns[name] = rows.columns[name].cast(pa.timestamp("us", "UTC"))
    return rows


def leaves_of(paths: Sequence[str], columns: Sequence[str]) -> list[int]:
    prefixes = tuple(f"{name}." for name in columns)
    return [at for at, path in enumerate(paths) if f"{path}.".startswith(prefixes)]
