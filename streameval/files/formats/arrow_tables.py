"""What the formats that Arrow reads share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from streameval.files.rows import Part, Rows

BATCH_BYTES = 1 << 24


def numbered(
    name: str, batches: Iterable[Any], columns: Sequence[str], first: int, row_bytes: float
) -> Part:
    for batch in batches:
        cells = dict(zip(batch.schema.names, batch.columns, strict=True))
        if not cells.keys() >= set(columns):
            table = flattened(pa.table(batch))
            cells = dict(zip(table.column_names, table.columns, strict=True))

        def locate(row: int, column: str, first: int = first) -> str:
            return f"{name}, row {first + row + 1}"

        yield Rows({each: cells[each] for each in columns}, locate, {}, row_bytes * len(batch))
        first += len(batch)


def names_in(schema: pa.Schema) -> list[str]:
    return list(flattened(pa.Table.from_batches([], schema)).column_names)


def flattened(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table
