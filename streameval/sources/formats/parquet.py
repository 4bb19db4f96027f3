"""Parquet files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow.parquet as pq

from streameval.inputs.arrow import TEXT_TYPES
from streameval.sources.formats.arrow_tables import BATCH_BYTES, names_in, numbered
from streameval.sources.rows import Part, Source


class Parquet(Source):
    def __init__(self, name: str, file: Any) -> None:
        self.name, self._file, self._metadata = name, file, pq.read_metadata(file)
        self._schema = self._metadata.schema.to_arrow_schema()
        self.columns = names_in(self._schema)

    def parts(self, columns: Sequence[str]) -> Iterator[Part]:
        """Small row groups are read together, since each batch has a fixed cost."""
        schema = self._metadata.schema
        prefixes = tuple(f"{name}." for name in columns)
        leaves = [
            at for at in range(len(schema)) if f"{schema.column(at).path}.".startswith(prefixes)
        ]
        groups: list[int] = []
        first = rows = size = 0
        for group in range(self._metadata.num_row_groups):
            about = self._metadata.row_group(group)
            # Once decoded, repeated values take as much room as any.
            own = sum(
                max(c.total_uncompressed_size, 8 * c.num_values) for c in map(about.column, leaves)
            )
            if groups and size + own > BATCH_BYTES:
                yield self._row_groups(groups, first, rows, size, columns)
                groups, first, rows, size = [], first + rows, 0, 0
            groups.append(group)
            rows, size = rows + about.num_rows, size + own
        if groups:
            yield self._row_groups(groups, first, rows, size, columns)

    def _row_groups(
        self, groups: list[int], first: int, rows: int, size: int, columns: Sequence[str]
    ) -> Part:
        text = [f.name for f in self._schema if f.name in columns and f.type in TEXT_TYPES]
        reader = pq.ParquetFile(
            self._file,
            metadata=self._metadata,
            read_dictionary=text,
            buffer_size=1 << 20,
            pre_buffer=False,
        )
        options = {"columns": list(columns), "use_threads": False}
        if size <= BATCH_BYTES:
            batches = [reader.read_row_groups(groups, **options)]
        else:
            step = BATCH_BYTES * rows // size + 1
            batches = reader.iter_batches(step, groups, **options)
        row_bytes = self._file.size() / (self._metadata.num_rows or 1)
        yield from numbered(self.name, batches, columns, first, row_bytes)
