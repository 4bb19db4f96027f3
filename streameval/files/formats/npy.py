"""NumPy's .npy files."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

import numpy as np
import pyarrow as pa

from streameval import object_store
from streameval.errors import InputError
from streameval.files.formats.arrow_tables import BATCH_BYTES
from streameval.files.locations.stores import File
from streameval.files.rows import BARE, BATCH_ROWS, Part, Rows, Source, lazily
from streameval.inputs.libraries import from_numpy


class Npy(Source):
    """An array of one or two axes. A structured one has columns, and any other is one column."""

    def __init__(self, file: File) -> None:
        name = file.name
        self.name = name
        self._path = name
        if object_store.is_url(name):  # Only a file on this machine can be mapped.
            self._copy = tempfile.TemporaryDirectory()
            self._path = os.path.join(self._copy.name, "copy.npy")
            file.open().download(self._path)
        try:
            array = self._mapped()
        except (ValueError, EOFError) as error:
            raise InputError(f"{name}: it is not a .npy file of numbers or text: {error}") from None
        if array.ndim not in (1, 2) or 0 in array.shape[1:]:
            raise InputError(f"{name}: it has shape {array.shape}, and needs one or two axes")
        self.shape = array.shape
        self.dtype = array.dtype
        self.columns = array.dtype.names or (BARE,)
        self.is_bare = not array.dtype.names

    def parts(self, columns: Sequence[str]) -> Iterator[Part]:
        row_bytes = self.dtype.itemsize * prod(self.shape[1:])
        step = min(BATCH_ROWS, BATCH_BYTES // (row_bytes + 1) + 1)
        return (
            lazily(self._read, columns, start, start + step)
            for start in range(0, self.shape[0], step)
        )

    def _mapped(self) -> Any:
        return np.lib.format.open_memmap(self._path, "r")

    def _read(self, columns: Sequence[str], start: int, stop: int) -> Rows:
        array = self._mapped()[start:stop]  # Mapped anew, so that pages do not stay resident.
        cells = {}
        for name in columns:
            values = from_numpy(np.array(array if self.is_bare else array[name]))
            cells[name] = pa.array(values.reshape(-1))
            if values.shape[1:] not in ((), (1,)):
                cells[name] = pa.FixedSizeListArray.from_arrays(cells[name], values[0].size)
        progress = os.path.getsize(self._path) * len(array) / self.shape[0]
        return Rows(cells, lambda row, _: f"{self.name}, row {start + row + 1}", {}, progress)
