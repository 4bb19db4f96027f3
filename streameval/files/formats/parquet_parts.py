"""Many small Parquet files of one schema, read as one.

Python's work for a file takes longer than decoding a few thousand rows, and no threads can share
it. So for each file there is only opening and decoding, and all else is done for many at once.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import pyarrow as pa

from streameval.files.formats.arrow_tables import BATCH_BYTES, numbered
from streameval.files.formats.opening import FAULTS, naming_file
from streameval.files.formats.parquet import layout_of, leaves_of, reader_of, with_zones
from streameval.files.locations.stores import File
from streameval.files.rows import Part, Rows, Source

_FEW_ROWS = 1 << 14


class _Opened(NamedTuple):
    file: File
    reader: Any


class ParquetParts(Source):
    def __init__(self, opened: list[_Opened]) -> None:
        self._opened, self._layout = opened, layout_of(opened[0].reader)
        self.first = opened[0].file
        self.name, self.columns = self.first.name, self._layout.columns

    def parts(self, columns: Sequence[str]) -> Iterator[Part]:
        leaves, size = leaves_of(self._layout.leaves, tuple(columns)), 0
        read: list[tuple[File, pa.Table]] = []
        for file, reader in self._opened:
            try:
                read.append((file, table := reader.read_all(leaves, use_threads=False)))
            except FAULTS as error:
                raise naming_file(file.name, error) from None
            size += table.get_total_buffer_size()
            if size > BATCH_BYTES or file is self._opened[-1].file:
                yield [with_zones(_joined(read, columns), self._layout)]
                read, size = [], 0


def grouped(files: Sequence[File]) -> Iterator[ParquetParts | File]:
    """Files that are of another format, long or damaged are left to be read by themselves."""
    for form, alike in groupby(map(_opened, files), _form):
        if form is None:
            yield from (each.file for each in alike)
        else:
            yield ParquetParts(list(alike))


def _opened(file: File) -> _Opened:
    try:
        is_named = ".parq" in file.path[-16:] or "." not in file.base
        reader = reader_of(pa.BufferReader(file.read())) if is_named else None
    except FAULTS:
        reader = None
    is_short = reader is not None and reader.metadata.num_rows <= _FEW_ROWS
    return _Opened(file, reader if is_short else None)


def _form(opened: _Opened) -> Any:
    file, reader = opened
    if reader is None:
        return None
    # Only Parquet's own schema tells INT96 from other times.
    return reader.schema_arrow, reader.metadata.schema, list(file.keys), file.lacks


def _joined(read: list[tuple[File, pa.Table]], columns: Sequence[str]) -> Rows:
    lengths = [len(table) for _, table in read]
    starts = list(accumulate(lengths, initial=0))

    def locate(row: int, column: str) -> str:
        at = bisect_right(starts, row) - 1
        return f"{read[at][0].name}, row {row - starts[at] + 1}"

    table = pa.concat_tables([table for _, table in read]).combine_chunks()
    (rows,) = numbered("", [table], columns, 0, 0)
    keys = [(file.keys, length) for (file, _), length in zip(read, lengths, strict=True)]
    return Rows(rows.columns, locate, progress=sum(file.size for file, _ in read), keys=keys)
