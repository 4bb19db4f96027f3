"""Arrow IPC files and streams."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from streameval.errors import InputError
from streameval.files.formats.arrow_tables import names_in, numbered
from streameval.files.rows import BATCH_ROWS, Part, Source


class Ipc(Source):
    """An Arrow IPC file, or one or more IPC streams end to end."""

    def __init__(self, name: str, stream: Any, is_file: bool) -> None:
        self.name = name
        if is_file:
            reader = pa.ipc.open_file(stream)
            self._batches: Iterable[Any] = map(reader.get_batch, range(reader.num_record_batches))
        else:
            reader = pa.ipc.open_stream(stream)
            self._batches = self._joined(reader, stream)
        self.columns = names_in(reader.schema)

    def _joined(self, reader: Any, stream: Any) -> Iterator[Any]:
        """Yield the reader's batches, and then those of any streams that follow its end."""
        yield from reader
        while stream.peek(1):
            reader = pa.ipc.open_stream(stream)
            if names_in(reader.schema) != self.columns:
                raise InputError(
                    f"{self.name}: it joins Arrow streams whose columns differ; save each stream "
                    "as a file of its own"
                )
            yield from reader

    def parts(self, columns: Sequence[str]) -> Iterator[Part]:
        for rows in numbered(self.name, self._batches, columns, 0, 0):
            for cells in rows.columns.values():
                cells.validate(full=True)  # Nothing else checks the offsets in such a file.
            for start in range(0, len(rows), BATCH_ROWS):
                yield [rows[start : start + BATCH_ROWS]]
