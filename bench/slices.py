"""Searching a file for weak slices."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

import streameval as se
from bench.files import FOLDER
from bench.harness import Race, labels, race_table
from bench.slice_search import LEVELS


def searching(rows: int) -> Race:
    """Half of the columns are text. The peer only counts; the check is on the one weak slice."""
    rng, (true, predicted) = np.random.default_rng(3), labels(rows, 10)
    columns = {f"c{at}": rng.integers(size, size=rows) for at, size in enumerate(LEVELS)}
    predicted[(columns["c2"] == 1) & (columns["c4"] == 2) & (rng.random(rows) < 0.1)] = 0
    names, path = pl.Series([f"level_{at}" for at in range(8)]), Path(FOLDER.name, "over.parquet")
    columns |= {name: names.gather(columns[name]) for name in list(columns)[1::2]}
    pl.DataFrame({"y_true": true, "y_pred": predicted, **columns}).write_parquet(path)

    def ours() -> list[int]:
        weakest = se.evaluate(se.Sliced(se.Multiclass(), list(columns)), path).weakest()[0]
        return [weakest["rows"], weakest["errors"]]

    def duck() -> tuple[int, ...]:
        sets = [f"({', '.join(each)})" for n in (1, 2) for each in combinations(columns, n)]
        found = duckdb.sql(
            f"select {', '.join(columns)}, count(*) n, count_if(y_true != y_pred)::int e "
            f"from '{path}' group by grouping sets ({', '.join(sets)})"
        ).to_arrow_table()
        return pl.DataFrame(found).filter(c2=1, c4=2).select("n", "e").row(0)

    return Race(ours, {"DuckDB": duck})


def table() -> Iterator[list[str]]:
    work = "20 columns and their pairs, 1M rows of Parquet"
    return race_table([(work, 2, lambda: searching(1_000_000))], baselines=False)
