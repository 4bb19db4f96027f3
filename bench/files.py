"""Scoring files."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

import streameval as se
from bench.harness import Entry, Race, group_values, keys, labels, race_table, scored, weights

FOLDER = tempfile.TemporaryDirectory(prefix="streameval-bench-")
ISO = "%Y-%m-%dT%H:%M:%SZ"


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


def written_hive(files: int) -> Path:
    folder, names = (
        Path(tempfile.mkdtemp(dir=FOLDER.name)),
        pl.Series([f"class_{i:02}" for i in range(50)]),
    )
    true, predicted = labels(1000 * files, 50)
    frame = pl.DataFrame({"y_true": names.gather(true), "y_pred": names.gather(predicted)})
    for part, rows in enumerate(frame.iter_slices(1000)):
        (inner := folder / f"region=r{part % 20:02}" / f"day={part // 20}").mkdir(parents=True)
        rows.write_parquet(inner / "part-0.parquet")
    return folder


def hive() -> Race:
    folder = written_hive(2000)

    def ours() -> list[float]:
        return group_values(
            se.evaluate(se.Grouped(se.Multiclass()), folder, by="region"), "accuracy"
        )

    def duck() -> np.ndarray:
        query = (
            f"select region, y_true, y_pred, count(*) n from '{folder}/**/*.parquet' group by all"
        )
        accuracy = "sum(n * (y_true = y_pred)::int) / sum(n)"
        found = duckdb.execute(f"select {accuracy} from ({query}) group by region order by region")
        return np.ravel(found.fetchall())

    return Race(ours, {"DuckDB": duck})


def written_mixed(rows: int) -> Path:
    (true, scores), path = scored(rows), Path(FOLDER.name, "mixed.csv")
    seconds = 1_717_200_000 + np.arange(rows) * (30 * 86_400) // rows
    columns = {
        "label": true,
        "score": scores,
        "weight": weights(rows).round(3),
        "region": pl.Series([f"region_{i}" for i in range(8)]).gather(keys(rows, 8)),
        "time": (1000 * seconds).view("M8[ms]"),
    }
    pl.DataFrame(columns).write_csv(path, datetime_format=ISO)
    return path


def mixed(rows: int) -> Race:
    """The weighted confusion matrix of each of 8 regions on each of 30 days."""
    path = written_mixed(rows)
    template = se.Windowed(se.Grouped(se.Binary(curves=False, calibration=False)), "1d")

    def ours() -> list[np.ndarray]:
        acc = se.evaluate(
            template, path, y_score="score", sample_weight="weight", by="region", time="time"
        )
        return [g.confusion_matrix() for day in acc.buckets().values() for _, g in day.items()]

    def polars() -> np.ndarray:
        day = pl.col("time").str.to_datetime(ISO).dt.truncate("1d")
        sums = pl.scan_csv(path).group_by(day, "region", "label", pl.col("score") >= 0.5)
        found = sums.agg(pl.sum("weight")).collect(engine="streaming")
        return found.sort("time", "region", "label", "score")["weight"].to_numpy().reshape(-1, 2, 2)

    return Race(ours, {"Polars": polars})


def frame(rows: int, is_text: bool) -> Race:
    """A Polars frame through `evaluate`, against `update` on its columns."""
    true, predicted = labels(rows, 50)
    names = pl.Series([f"class_{i:02}" for i in range(50)] if is_text else range(50))
    data = pl.DataFrame({"y_true": names.gather(true), "y_pred": names.gather(predicted)})

    def update() -> np.ndarray:
        return se.Multiclass().update(data["y_true"], data["y_pred"]).confusion_matrix()

    return Race(lambda: se.evaluate(se.Multiclass(), data).confusion_matrix(), {"update": update})


FRAME_TARGET = 0.77
"""`evaluate` may take 1.3 times as long as `update`."""

ENTRIES: list[Entry] = [
    ("20M rows of Parquet", 1.5, partial(scoring, "parquet", 20_000_000)),
    ("20M rows of CSV", 1.3, partial(scoring, "csv", 20_000_000)),
    ("10M rows of JSON Lines", 1.5, partial(scoring, "ndjson", 10_000_000)),
    ("2,000 Parquet files in Hive folders, by a key", 0.7, hive),
    ("10M rows of CSV with scores, weights, groups and times", 1, partial(mixed, 10_000_000)),
    ("A Polars frame of 10M integer labels", FRAME_TARGET, partial(frame, 10_000_000, False)),
    ("A Polars frame of 10M text labels", FRAME_TARGET, partial(frame, 10_000_000, True)),
]


def table() -> Iterator[list[str]]:
    return race_table(ENTRIES, baselines=False)
