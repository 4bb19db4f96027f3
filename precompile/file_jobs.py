"""The first jobs that need pyarrow: the command on files, and Arrow columns."""

from __future__ import annotations

import contextlib
import csv
import io
import json
import tempfile
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

import streameval as se
from precompile import rows
from streameval.cli.main import main

LARGE = 40_000
"""Text of this many rows is read by kernels."""

_SCORES = " ".join(f"p_{name}" for name in rows.NAMES)
_WITH_SCORES = f"--score {_SCORES} --labels {','.join(rows.NAMES)}"
COMMANDS = {
    "binary": [
        "score",
        "score --task binary --score score --intervals",
        "score --task binary --score score --by country",
        "score --task binary --score single --by shop --format json",
        "score --task binary --score score --weight weight",
        "score --task binary --score score --time time --every 1h",
        "score --truth {labels} --id row",
        "score --truth {labels} --id name",
        "threshold --score score",
        "slices --over country shop",
        "compare --pred y_pred --pred shop_is_odd",
    ],
    "multiclass": [
        "score --intervals",
        "score --by country",
        "score --time time --every 1h",
        f"score {_WITH_SCORES} --top-k 2",
        f"score {_WITH_SCORES} --curves --calibration --scores probability",
    ],
    "multilabel": ["score --task multilabel", "score --task multilabel --by country"],
    "spans": ["score --task spans"],
}


def from_a_file(task: str, suffix: str, size: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"predictions.{suffix}")
        labels = path.with_stem("labels")
        columns = _columns(task, size)
        _write(columns, path)
        _write({name: columns[name] for name in ("row", "name", "y_true")}, labels)
        for command in COMMANDS[task]:
            name, *flags = (word.format(labels=labels) for word in command.split())
            printed = io.StringIO()
            with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
                status = main([name, str(path), *flags])
            if status != 0:
                raise RuntimeError(f"{command}: {printed.getvalue()}")


def from_arrow() -> None:
    """Text as pandas and Polars hold it, plain and categorical."""
    for size in (1_000, LARGE):
        columns = _columns("multiclass", size)
        for kind in (pa.string(), pa.large_string(), pa.dictionary(pa.int8(), pa.string())):
            true, predicted, keys = (
                pa.array(columns[name], kind) for name in ("y_true", "y_pred", "country")
            )
            se.Multiclass().update(true, predicted).report()
            se.Grouped(se.Multiclass()).update(true, predicted, by=keys).report()


def _columns(task: str, size: int) -> dict[str, Any]:
    made = getattr(rows, task)(size)
    columns = {
        "row": range(size),
        "name": [f"row-{row}" for row in range(size)],
        "country": rows.named(rows.groups(size)),
        "shop": rows.groups(size),
        "weight": rows.weights(size),
        "time": rows.seconds(size).astype("datetime64[s]").astype(str),
    }
    for name in ("y_true", "y_pred"):
        if task == "binary":
            columns[name] = made[name]
        elif task == "spans":
            columns[name] = rows.TAGS[made[name]].tolist()
        else:
            columns[name] = rows.named(made[name])
    if task == "binary":
        columns["score"] = made["y_score"]
        columns["single"] = made["y_score"].astype("float32")
        columns["shop_is_odd"] = rows.groups(size) % 2
    if task == "multiclass":
        columns |= zip(_SCORES.split(), made["y_score"].T, strict=True)
    return columns


def _write(columns: dict[str, Any], path: Path) -> None:
    table = pa.table(columns)
    if path.suffix == ".parquet":
        parquet.write_table(table, path)
    elif path.suffix == ".jsonl":
        path.write_text("".join(f"{json.dumps(row)}\n" for row in table.to_pylist()))
    else:
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, table.column_names)
            writer.writeheader()
            writer.writerows(table.to_pylist())
