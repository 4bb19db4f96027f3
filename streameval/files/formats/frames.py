"""Data frames, queries and Arrow streams, which are read as a file of the same cells would be.

Nothing here imports pandas, Polars or DuckDB. Whoever has one of their frames has done so.
"""

from __future__ import annotations

import sys
import tempfile
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from math import ceil
from typing import Any

import pyarrow as pa

from streameval.errors import InputError
from streameval.files.formats.arrow_tables import BATCH_BYTES, flattened, names_in, row_locator
from streameval.files.formats.frame_cells import pandas_cells, polars_cells
from streameval.files.locations.stores import File
from streameval.files.rows import BARE, BATCH_ROWS, Cells, Part, Rows, Source, lazily
from streameval.files.threads import MOST_THREADS
from streameval.inputs.libraries import is_a
from streameval.kernels.threads import get_num_threads

_ADAPTERS = {"dask": ("Dask", "dask"), "pyspark": ("Spark", "spark")}
"""The name of each engine and of its adapter's module, by the engine's package."""
_QUERY_BATCH_ROWS = 1 << 16
"""How many rows a query is asked for at a time. It is low, since a row may hold long lists."""
_BATCHES_PER_SLICE = 4
"""A slice of a frame is no copy, so it can be larger than a batch, and have less fixed cost."""
_UNNAMED_INDEX = ""
"""What the CSV of a pandas frame calls an index that has no name."""


def is_frame(data: object) -> bool:
    """Return whether `data` is a frame, a query or a stream. Refuse one that is on a cluster."""
    package = type(data).__module__.partition(".")[0]
    if package in _ADAPTERS:
        engine, module = _ADAPTERS[package]
        raise InputError(
            f"a {engine} frame is counted where its partitions are; pass it to "
            f"streameval.integrations.{module}.evaluate"
        )
    return (
        hasattr(type(data), "__arrow_c_stream__")
        or is_a(data, "pandas", "DataFrame", "Series")
        or is_a(data, "polars", "LazyFrame")
    )


def is_series(data: object) -> bool:
    """Return whether `data` is one column of pandas or Polars."""
    return is_a(data, "pandas", "Series") or is_a(data, "polars", "Series")


def as_files(frames: Mapping[str, Any]) -> dict[str, File]:
    """Return a stand-in file for each of a job's frames, by the name that messages give it.

    It is a stream that is open already, so it is read once and has no fingerprint.
    """
    relations = sum(map(_is_relation, frames.values()))
    return {
        name: File(name, "stream", stream=_source_of(name, frame, relations > 1))
        for name, frame in frames.items()
    }


def _is_relation(data: object) -> bool:
    return is_a(data, "duckdb", "DuckDBPyRelation")


def _source_of(name: str, frame: Any, has_several_relations: bool) -> FrameSource:
    if is_series(frame):
        source = _source_of(name, frame.to_frame(frame.name or BARE), has_several_relations)
        source.is_bare = True
        return source
    if is_a(frame, "pandas", "DataFrame"):
        return PandasFrame(name, frame)
    if is_a(frame, "polars", "DataFrame", "LazyFrame"):
        return PolarsFrame(name, frame)
    if _is_relation(frame):
        return DuckDbRelation(name, frame, shares_connection=has_several_relations)
    return ArrowStream(name, frame)


class FrameSource(Source):
    """A table that some library hands over in pieces, each of which is converted on a thread."""

    def __init__(self, name: str, columns_by_field: Sequence[Sequence[str]]) -> None:
        """`columns_by_field` has the names in each top-level field. A struct has several."""
        self.name = name
        self.columns = list(chain.from_iterable(columns_by_field))
        self._columns_by_field = columns_by_field

    def parts(self, columns: Sequence[str]) -> Iterator[Part]:
        wanted = set(columns)
        fields = [
            place for place, names in enumerate(self._columns_by_field) if wanted & set(names)
        ]
        first_row = 0
        for piece in self._pieces(fields):
            yield lazily(self._rows, piece, columns, first_row)
            first_row += len(piece)

    @abstractmethod
    def _pieces(self, fields: list[int]) -> Iterator[Any]:
        """Yield the rows in order, as small frames of the top-level fields at these places."""

    def _rows(self, piece: Any, columns: Sequence[str], first_row: int) -> Rows:
        cells = _cells_by_name(piece)
        return Rows({name: cells[name] for name in columns}, row_locator(self.name, first_row))


class PandasFrame(FrameSource):
    """A pandas frame. Its index is read as columns, since its CSV has them."""

    def __init__(self, name: str, frame: Any) -> None:
        self._frame = frame
        self._names = list(map(_column_name, frame.columns))
        dtypes = list(frame.dtypes)
        self._index_levels = []
        for level, level_name in enumerate(frame.index.names):
            column = _UNNAMED_INDEX if level_name is None else _column_name(level_name)
            if column not in self._names:  # `set_index` can leave a copy among the columns.
                self._names.append(column)
                self._index_levels.append(level)
                dtypes.append(None)
        super().__init__(name, list(map(_names_in_pandas_column, self._names, dtypes)))

    def _pieces(self, fields: list[int]) -> Iterator[Any]:
        pandas = sys.modules["pandas"]
        columns = {self._names[place]: self._column(place) for place in fields}
        frame = pandas.DataFrame(columns, copy=False)
        step = _rows_per_slice(len(frame), frame.memory_usage(index=False).sum())
        if any(pandas.api.types.is_object_dtype(dtype) for dtype in frame.dtypes):
            step = min(step, _QUERY_BATCH_ROWS)  # The size of the objects is not known.
        for start in range(0, len(frame), step):
            yield frame.iloc[start : start + step]

    def _column(self, place: int) -> Any:
        """Return a column or a level of the index, as a Series with the default index."""
        width = len(self._frame.columns)
        if place < width:
            series = self._frame.iloc[:, place]
        else:
            level = self._index_levels[place - width]
            series = self._frame.index.get_level_values(level).to_series()
        return series.reset_index(drop=True)


class PolarsFrame(FrameSource):
    """A Polars frame, or a lazy one, which is run by the streaming engine."""

    def __init__(self, name: str, frame: Any) -> None:
        self._frame = frame
        schema = frame.collect_schema()
        super().__init__(name, [_names_in_polars_field(*field) for field in schema.items()])

    @property
    def is_lazy(self) -> bool:
        return is_a(self._frame, "polars", "LazyFrame")

    def _pieces(self, fields: list[int]) -> Iterator[Any]:
        # By position, since Polars takes a name such as "*" for a pattern.
        if self.is_lazy:
            query = self._frame.select(sys.modules["polars"].nth(fields))
            return iter(query.collect_batches(chunk_size=_QUERY_BATCH_ROWS))
        frame = self._frame[:, fields]  # Unlike `select`, this does not wait for Polars' threads.
        return frame.iter_slices(_rows_per_slice(len(frame), frame.estimated_size()))


class DuckDbRelation(FrameSource):
    """A DuckDB query."""

    def __init__(self, name: str, relation: Any, shares_connection: bool) -> None:
        """It `shares_connection` if another relation may be read at the same time."""
        self._relation = relation
        self._shares_connection = shares_connection
        self._schema = relation.limit(0).to_arrow_table().schema
        super().__init__(name, _columns_by_field(self._schema))

    def _pieces(self, fields: list[int]) -> Iterator[Any]:
        # By position, since a join can repeat a name.
        query = self._relation.project(", ".join(f"#{place + 1}" for place in fields))
        reader = query.to_arrow_reader(_QUERY_BATCH_ROWS)
        batches = _through_a_temporary_file(reader) if self._shares_connection else reader
        names = [self._schema.names[place] for place in fields]
        return _in_even_pieces(batch.rename_columns(names) for batch in batches)


class ArrowStream(FrameSource):
    """Anything that exports an Arrow stream. The protocol cannot ask for only some columns."""

    def __init__(self, name: str, exporter: Any) -> None:
        try:
            self._reader = pa.RecordBatchReader.from_stream(exporter)
        except pa.ArrowInvalid as error:
            raise InputError(f"{name}: it is not a table of named columns: {error}") from None
        super().__init__(name, _columns_by_field(self._reader.schema))

    def _pieces(self, fields: list[int]) -> Iterator[Any]:
        return _in_even_pieces(batch.select(fields) for batch in self._reader)


class Partition(FrameSource):
    """One partition of a Dask or Spark frame, which comes as pandas frames or Arrow batches."""

    def __init__(self, name: str, first: Any, rest: Iterable[Any]) -> None:
        self._frames = chain([first], rest)
        if isinstance(first, pa.RecordBatch):
            columns_by_field = _columns_by_field(first.schema)
        else:
            names = map(_column_name, first.columns)
            columns_by_field = list(map(_names_in_pandas_column, names, first.dtypes))
        super().__init__(name, columns_by_field)

    def _pieces(self, fields: list[int]) -> Iterator[Any]:
        return self._frames  # The engine was asked for only the columns that are needed.


def _cells_by_name(piece: Any) -> dict[str, Cells]:
    """Return the columns of a small frame, with a column for each field of a struct."""
    if isinstance(piece, pa.Table | pa.RecordBatch):
        fields = dict(zip(piece.schema.names, map(_without_views, piece.columns), strict=True))
    elif is_a(piece, "polars", "DataFrame"):
        fields = {series.name: polars_cells(series) for series in piece.get_columns()}
    else:
        fields = {_column_name(name): pandas_cells(series) for name, series in piece.items()}
    columns = {}
    for name, cells in fields.items():
        if isinstance(cells, list) or not pa.types.is_struct(cells.type):
            columns[name] = cells
        else:
            table = flattened(pa.table({name: cells}))
            columns.update(zip(table.column_names, table.columns, strict=True))
    return columns


def _without_views(cells: Any) -> Any:
    """Return text in the layout that all of Arrow's functions take, and other cells as they are."""
    return cells.cast(pa.large_string()) if pa.types.is_string_view(cells.type) else cells


def _column_name(label: Any) -> str:
    """Return a pandas column's label as text. The levels of a label are joined as fields are."""
    if isinstance(label, tuple):
        return ".".join(filter(None, map(str, label)))
    return str(label)


def _columns_by_field(schema: pa.Schema) -> list[list[str]]:
    return [names_in(pa.schema([field])) for field in schema]


def _names_in_pandas_column(name: str, dtype: Any) -> list[str]:
    arrow_type = getattr(dtype, "pyarrow_dtype", None)
    return [name] if arrow_type is None else names_in(pa.schema({name: arrow_type}))


def _names_in_polars_field(name: str, dtype: Any) -> list[str]:
    if not isinstance(dtype, sys.modules["polars"].Struct):
        return [name]
    names = []
    for field in dtype.fields:
        names += _names_in_polars_field(f"{name}.{field.name}", field.dtype)
    return names


def _rows_per_piece(rows: int, size: int) -> int:
    """Return how many rows fill a batch, given that all `rows` take `size` bytes."""
    bytes_per_row = max(size / max(rows, 1), 8)  # A narrower value is widened as it is read.
    return int(BATCH_BYTES / bytes_per_row) + 1


def _rows_per_slice(rows: int, size: int) -> int:
    """Return how many rows of a frame that is in memory to count at a time."""
    rows_per_batch = _rows_per_piece(rows, size)
    if rows <= rows_per_batch:
        return rows_per_batch
    # Each thread gets the same number of slices, so that none is left to finish alone.
    threads = min(get_num_threads(), MOST_THREADS)
    rounds = ceil(rows / (threads * rows_per_batch * _BATCHES_PER_SLICE))
    return ceil(rows / (threads * rounds))


def _in_even_pieces(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Cut large batches to bound the memory, and join small ones, since each has a fixed cost."""
    waiting: list[pa.RecordBatch] = []
    rows = 0
    for batch in batches:
        step = _rows_per_piece(len(batch), batch.nbytes)
        for start in range(0, len(batch), step):
            waiting.append(batch.slice(start, step))
            rows += len(waiting[-1])
            if rows >= min(step, BATCH_ROWS):
                yield pa.Table.from_batches(waiting)
                waiting = []
                rows = 0
    if waiting:
        yield pa.Table.from_batches(waiting)


def _through_a_temporary_file(reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    """Yield a query's batches once it has run to its end, as a connection streams one at a time."""
    with tempfile.TemporaryFile() as file:
        with pa.ipc.new_stream(file, reader.schema) as writer:
            for batch in reader:
                writer.write_batch(batch)
        file.seek(0)
        yield from pa.ipc.open_stream(file)
