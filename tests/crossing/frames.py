"""An Arrow table as each kind of frame that `evaluate` takes."""

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa


class Exporter:
    """Has nothing but the Arrow stream protocol."""

    def __init__(self, source):
        self._source = source

    def __arrow_c_stream__(self, requested_schema=None):
        return self._source.__arrow_c_stream__(requested_schema)


def as_stream(table):
    batches = table.to_batches(max_chunksize=25)
    return Exporter(pa.RecordBatchReader.from_batches(table.schema, batches))


def as_objects(table):
    return pd.DataFrame(
        {name: pd.Series(cells, dtype=object) for name, cells in table.to_pydict().items()}
    )


def as_relation(table):
    """DuckDB has no float16, so such a column is widened."""
    return duckdb.connect().from_arrow(
        table.cast(pa.schema([f.with_type(widened(f.type)) for f in table.schema]))
    )


def widened(kind):
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(pa.float32()) if kind.value_type == pa.float16() else kind
    return pa.float32() if kind == pa.float16() else kind


FRAMES = {
    "pandas_frame": lambda table: table.to_pandas(),
    "object_frame": as_objects,
    "polars_frame": pl.from_arrow,
    "lazy_frame": lambda table: pl.from_arrow(table).lazy(),
    "relation": as_relation,
    "arrow_stream": as_stream,
}
