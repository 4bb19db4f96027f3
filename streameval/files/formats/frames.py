"""The partitions of a data frame, read as a file of the same cells would be."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa

from streameval.files.formats.arrow_tables import flattened
from streameval.files.rows import Cells, Part, Rows, Source
from streameval.inputs.values import is_missing


class Frames(Source):
    def __init__(self, name: str, first: Any, rest: Iterable[Any]) -> None:
        """They are pandas frames or Arrow batches."""
        self.name, cells = name, _cells_by_name(first)
        self.columns, self._tables = list(cells), chain([cells], map(_cells_by_name, rest))

    def parts(self, columns: Sequence[str]) -> Iterator[Part]:
        done = 0
        for table in self._tables:

            def locate(row: int, column: str, first: int = done) -> str:
                return f"{self.name}, row {first + row + 1}"

            yield [rows := Rows({name: table[name] for name in columns}, locate)]
            done += len(rows)


def _cells_by_name(frame: Any) -> dict[str, Cells]:
    if isinstance(frame, pa.RecordBatch):
        table = flattened(pa.table(frame))
        return dict(zip(table.column_names, table.columns, strict=True))
    return {str(name): _cells(series) for name, series in frame.items()}


def _cells(series: Any) -> Cells:
    if series.dtype != object:
        return pa.array(series)
    # Arrow would make floats of long whole numbers, and refuses a mixture of types.
    plain = (each.tolist() if hasattr(each, "tolist") else each for each in series)
    return [
        list(each)
        if isinstance(each, set | frozenset | tuple)
        else None
        if is_missing(each)
        else each
        for each in plain
    ]
