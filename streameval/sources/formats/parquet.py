"""Parquet files."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from streameval.inputs.arrow import TEXT_TYPES
from streameval.sources.formats.arrow_tables import BATCH_BYTES, flattened, numbered
from streameval.sources.rows import Part, Source

MayHold: TypeAlias = Callable[[Any], bool]
"""Whether a row that is wanted may lie between the least and the greatest of a column."""


class _Layout(NamedTuple):
    columns: list[str]
    types: dict[str, pa.DataType]
    leaves: list[str]


class Parquet(Source):
    def __init__(self, name: str, file: Any) -> None:
        self.name, self._file, self._reader = name, file, pq.ParquetReader()
        self._open(self._reader)
        self._metadata = self._reader.metadata
        paths = tuple(map(".".join, self._reader.column_paths))
        self._layout = _layout(paths, _Schema(self._reader.schema_arrow))
        self.columns = self._layout.columns
        self._groups: Sequence[int] = range(self._metadata.num_row_groups)

    def narrow(self, share: tuple[int, int], tests: Mapping[str, list[MayHold]]) -> None:
        """Leave out the row groups of other shares, and those whose statistics fail a test."""
        first, last = (len(self._groups) * (share[0] + each) // share[1] for each in (0, 1))
        self._groups = [g for g in self._groups[first:last] if self._passes(g, tests)]

    def parts(self, columns: Sequence[str]) -> Iterator[Part]:
        """Small row groups are read together, since each batch has a fixed cost."""
        prefixes = tuple(f"{name}." for name in columns)
        leaves = [at for at, p in enumerate(self._layout.leaves) if f"{p}.".startswith(prefixes)]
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

    def _open(self, reader: Any, **options: Any) -> None:
        # In nanoseconds, a far date would wrap round to another.
        reader.open(self._file, coerce_int96_timestamp_unit="us", **options)

    def _row_groups(
        self, groups: list[int], leaves: list[int], first: int, rows: int, size: int,
        columns: Sequence[str],
    ) -> Part:  # fmt: skip
        types, paths, reader = self._layout.types, self._layout.leaves, pq.ParquetReader()
        text = [at for at in leaves if types.get(paths[at]) in TEXT_TYPES]
        self._open(reader, metadata=self._metadata, read_dictionary=text, buffer_size=1 << 20)
        if size <= BATCH_BYTES:
            batches = [reader.read_row_groups(groups, leaves, use_threads=False)]
        else:
            batches = reader.iter_batches(BATCH_BYTES * rows // size + 1, groups, leaves, False)
        row_bytes = self._file.size() / (self._metadata.num_rows or 1)
        yield from numbered(self.name, batches, columns, first, row_bytes)

    def _passes(self, group: int, tests: Mapping[str, list[MayHold]]) -> bool:
        for name in tests.keys() & self._layout.leaves:
            column = self._metadata.row_group(group).column(self._layout.leaves.index(name))
            if (about := column.statistics) is not None and about.has_min_max:
                try:
                    ends = pa.array([about.min, about.max], self._layout.types[name])
                except (pa.ArrowException, ValueError, OverflowError):
                    continue
                if not all(may_hold(ends) for may_hold in tests[name]):
                    return False
        return True


class _Schema:
    """Arrow hashes a schema slowly, and the files of a lake mostly have one."""

    def __init__(self, schema: pa.Schema) -> None:
        self.schema = schema

    def __hash__(self) -> int:
        return 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Schema) and bool(self.schema.equals(other.schema))


@lru_cache(maxsize=16)
def _layout(leaves: tuple[str, ...], known: _Schema) -> _Layout:
    flat = flattened(pa.Table.from_batches([], known.schema)).schema
    return _Layout(flat.names, dict(zip(flat.names, flat.types, strict=True)), list(leaves))
