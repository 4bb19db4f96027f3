"""Parquet, Arrow IPC and NumPy files."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from math import prod
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from streameval.errors import InputError
from streameval.inputs.arrow import TEXT_TYPES
from streameval.inputs.libraries import from_numpy
from streameval.sources.rows import BARE, BATCH_ROWS, Part, Rows, Source, lazily

_BATCH_BYTES = 1 << 24


class Parquet(Source):
    def __init__(self, name: str, file: Any) -> None:
        self.name, self._file, self._metadata = name, file, pq.read_metadata(file)
        self._schema = self._metadata.schema.to_arrow_schema()
        self.columns = _names_in(self._schema)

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
            if groups and size + own > _BATCH_BYTES:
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
        if size <= _BATCH_BYTES:
            batches = [reader.read_row_groups(groups, **options)]
        else:
            step = _BATCH_BYTES * rows // size + 1
            batches = reader.iter_batches(step, groups, **options)
        row_bytes = self._file.size() / (self._metadata.num_rows or 1)
        yield from _numbered(self.name, batches, columns, first, row_bytes)


class Ipc(Source):
    def __init__(self, name: str, stream: Any, is_file: bool) -> None:
        self.name = name
        if is_file:
            reader = pa.ipc.open_file(stream)
            self._batches: Iterable[Any] = map(reader.get_batch, range(reader.num_record_batches))
        else:
            self._batches = reader = pa.ipc.open_stream(stream)
        self.columns = _names_in(reader.schema)

    def parts(self, columns: Sequence[str]) -> Iterator[Part]:
        for rows in _numbered(self.name, self._batches, columns, 0, 0):
            for cells in rows.columns.values():
                cells.validate(full=True)  # Nothing else checks the offsets in such a file.
            yield from ([rows[at : at + BATCH_ROWS]] for at in range(0, len(rows), BATCH_ROWS))


class Npy(Source):
    def __init__(self, name: str) -> None:
        self.name = name
        try:
            array = self._mapped()
        except (ValueError, EOFError) as error:
            raise InputError(f"{name}: it is not a .npy file of numbers or text: {error}") from None
        if array.ndim not in (1, 2) or 0 in array.shape[1:]:
            raise InputError(f"{name}: it has shape {array.shape}, and needs one or two axes")
        self.shape, self.dtype = array.shape, array.dtype
        self.columns, self.is_bare = array.dtype.names or (BARE,), not array.dtype.names

    def parts(self, columns: Sequence[str]) -> Iterator[Part]:
        step = min(BATCH_ROWS, _BATCH_BYTES // (self.dtype.itemsize * prod(self.shape[1:]) + 1) + 1)
        return (lazily(self._read, columns, at, at + step) for at in range(0, self.shape[0], step))

    def _mapped(self) -> Any:
        return np.lib.format.open_memmap(self.name, "r")

    def _read(self, columns: Sequence[str], start: int, stop: int) -> Rows:
        array = self._mapped()[start:stop]  # Mapped anew, so that pages do not stay resident.
        cells = {}
        for name in columns:
            values = from_numpy(np.array(array if self.is_bare else array[name]))
            cells[name] = pa.array(values.reshape(-1))
            if values.shape[1:] not in ((), (1,)):
                cells[name] = pa.FixedSizeListArray.from_arrays(cells[name], values[0].size)
        share = os.path.getsize(self.name) * len(array) / self.shape[0]
        return Rows(cells, lambda row, _: f"{self.name}, row {start + row + 1}", {}, share)


def _numbered(
    name: str, batches: Iterable[Any], columns: Sequence[str], first: int, row_bytes: float
) -> Part:
    for batch in batches:
        table = _flattened(pa.table(batch))

        def locate(row: int, column: str, first: int = first) -> str:
            return f"{name}, row {first + row + 1}"

        yield Rows({each: table[each] for each in columns}, locate, {}, row_bytes * len(batch))
        first += len(batch)


def _names_in(schema: pa.Schema) -> list[str]:
    return list(_flattened(pa.Table.from_batches([], schema)).column_names)


def _flattened(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table
