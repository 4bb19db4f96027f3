"""Turning Arrow tables into rows, for the formats and frames that Arrow reads."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pyarrow as pa

from streameval.files.rows import Part, Rows

BATCH_BYTES = 1 << 24
"""About how much decoded data is counted at a time."""


def numbered(
    name: str, batches: Iterable[Any], columns: Sequence[str], first: int, row_bytes: float
) -> Part:
    """Yield the `columns` of each Arrow batch, as rows that know their place in the file `name`.

    `first` rows come before the batches, and a row stands for `row_bytes` of the file.
    """
    for batch in batches:
        cells = dict(zip(batch.schema.names, batch.columns, strict=True))
        if not cells.keys() >= set(columns):  # Some are fields of a struct.
            table = flattened(pa.table(batch))
            cells = dict(zip(table.column_names, table.columns, strict=True))
        wanted = {column: cells[column] for column in columns}
        yield Rows(wanted, row_locator(name, first), progress=row_bytes * len(batch))
        first += len(batch)


def row_locator(name: str, first: int) -> Callable[[int, str], str]:
    """Return the `locate` function of a batch that has `first` rows of its table before it."""

    def locate(row: int, column: str) -> str:
        return f"{name}, row {first + row + 1}"

    return locate


def names_in(schema: pa.Schema) -> list[str]:
    """Return the names of a schema's columns, with "a.b" for the field b of a struct a."""
    return list(flattened(pa.Table.from_batches([], schema)).column_names)


def flattened(table: pa.Table) -> pa.Table:
    """Return the table with a column for each field of its structs, at any depth."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table
