"""Scoring files."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import duckdb
import polars as pl

import streameval as se
from bench.harness import Entry, Race, labels, race_table

FOLDER = tempfile.TemporaryDirectory(prefix="streameval-bench-")


def written(suffix: str, rows: int) -> str:
    names = pl.Series([f"class_{i:02}" for i in range(50)])
    true, predicted = labels(rows, 50)
    frame = pl.DataFrame({"y_true": names.gather(true), "y_pred": names.gather(predicted)})
    path = str(Path(FOLDER.name, f"{rows}.{suffix}"))
    getattr(frame, f"write_{suffix}")(path)
    return path


def scoring(suffix: str, rows: int) -> Race:
    path = written(suffix, rows)

    def polars() -> pl.Series:
        pairs = getattr(pl, f"scan_{suffix}")(path).group_by("y_true", "y_pred").len()
        return pairs.collect(engine="streaming").sort("y_true", "y_pred")["len"]

    def duck() -> list[int]:
        query = f"select y_true, y_pred, count(*) from '{path}' group by all order by all"
        return [row[-1] for row in duckdb.execute(query).fetchall()]

    return Race(
        lambda: se.evaluate(se.Multiclass(), path).confusion_matrix().ravel(),
        {"Polars": polars, "DuckDB": duck},
    )


ENTRIES: list[Entry] = [
    ("20M rows of Parquet", 1.5, partial(scoring, "parquet", 20_000_000)),
    ("20M rows of CSV", 1.3, partial(scoring, "csv", 20_000_000)),
    ("10M rows of JSON Lines", 1.5, partial(scoring, "ndjson", 10_000_000)),
]


def table() -> Iterator[list[str]]:
    return race_table(ENTRIES, baselines=False)
