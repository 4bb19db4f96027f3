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
from streameval.files.formats.opening import FAULTS, error_in_file
from streameval.files.formats.parquet import layout_of, leaves_of, reader_of, with_zones
from streameval.files.locations.stores import File
from streameval.files.rows import Part, Rows, Source

_FEW_ROWS = 1 << 14
_SUFFIX_LENGTH = 16
"""The end of a name in which to look for its format, as in `.parquet.gzip`."""


class _OpenedFile(NamedTuple):
    """A file with its Parquet reader, or with None if it is to be read by itself."""

    file: File
    reader: Any


class ParquetParts(Source):
    """Some short Parquet files with the same schema and partition columns."""

    def __init__(self, opened: list[_OpenedFile]) -> None:
        self._opened = opened
        self._layout = layout_of(opened[0].reader)
        self.first = opened[0].file
        self.name = self.first.name
        self.columns = self._layout.columns

    def parts(self, columns: Sequence[str]) -> Iterator[Part]:
        leaves = leaves_of(self._layout.leaves, tuple(columns))
        size = 0
        read: list[tuple[File, pa.Table]] = []
        for file, reader in self._opened:
            try:
                table = reader.read_all(leaves, use_threads=False)
            except FAULTS as error:
                raise error_in_file(file.name, error) from None
            read.append((file, table))
            size += table.get_total_buffer_size()
            if size > BATCH_BYTES or file is self._opened[-1].file:
                yield [with_zones(_joined(read, columns), self._layout)]
                read = []
                size = 0


def grouped(files: Sequence[File]) -> Iterator[ParquetParts | File]:
    """Yield runs of short Parquet files that are alike, and each other file by itself."""
    for key, alike in groupby(map(_opened, files), _grouping_key):
        if key is None:
            yield from (opened.file for opened in alike)
        else:
            yield ParquetParts(list(alike))


def _opened(file: File) -> _OpenedFile:
    try:
        may_be_parquet = ".parq" in file.path[-_SUFFIX_LENGTH:] or "." not in file.base
        reader = reader_of(pa.BufferReader(file.read())) if may_be_parquet else None
    except FAULTS:
        reader = None
    is_short = reader is not None and reader.metadata.num_rows <= _FEW_ROWS
    return _OpenedFile(file, reader if is_short else None)


def _grouping_key(opened: _OpenedFile) -> Any:
    file, reader = opened
    if reader is None:
        return None
    # Only Parquet's own schema tells INT96 from other times.
    return reader.schema_arrow, reader.metadata.schema, list(file.keys), file.lacks


def _joined(read: list[tuple[File, pa.Table]], columns: Sequence[str]) -> Rows:
    """Return the tables of several files as one batch, whose rows still know their file."""
    lengths = [len(table) for _, table in read]
    starts = list(accumulate(lengths, initial=0))

    def locate(row: int, column: str) -> str:
        place = bisect_right(starts, row) - 1
        return f"{read[place][0].name}, row {row - starts[place] + 1}"

    table = pa.concat_tables([table for _, table in read]).combine_chunks()
    (rows,) = numbered("", [table], columns, 0, 0)
    keys = [(file.keys, length) for (file, _), length in zip(read, lengths, strict=True)]
    return Rows(rows.columns, locate, progress=sum(file.size for file, _ in read), keys=keys)
