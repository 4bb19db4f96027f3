"""Writing an Arrow table in each file format."""

import csv
import gzip
import json
from functools import partial

import numpy as np
import openpyxl
import pyarrow as pa
from deltalake import write_deltalake
from pyarrow import parquet

AS_TEXT = ("csv", "tsv.gz", "headerless", "xlsx")
"""Their cells hold no lists."""


def cell(value):
    return "|".join(map(str, value)) if isinstance(value, list) else value


def write_workbook(table, path):
    book = openpyxl.Workbook()
    for row in [["A title"], table.column_names, *(r.values() for r in table.to_pylist())]:
        book.active.append(list(map(cell, row)))
    book.save(path)


def keys_of(table):
    return [name for name in ("by", "by1", "mask") if name in table.column_names]


def write_hive(table, path):
    parquet.write_to_dataset(table, path, keys_of(table))


def write_delta(table, path):
    write_deltalake(path, table[:1], partition_by=keys_of(table))
    write_deltalake(path, table, mode="overwrite")


def write_delimited(table, path, delimiter=",", opener=open, has_header=True):
    with opener(path, "wt", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        if has_header:
            writer.writerow(table.column_names)
        writer.writerows(map(cell, row.values()) for row in table.to_pylist())


def write_json_lines(table, path):
    path.write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist()))


def write_json(table, path):
    path.write_text(json.dumps(table.to_pylist(), indent=1))


def write_records(table, path):
    path.write_text(json.dumps({"version": 2, "run": {"samples": table.to_pylist()}}))


def write_parquet(table, path):
    parquet.write_table(table, path, row_group_size=max(25, len(table) // 4))


def write_ipc(table, path):
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=max(25, len(table) // 4))


def write_npy(table, path):
    """One argument only. Several columns make a matrix in Fortran order."""
    columns = [each.combine_chunks() for each in table.columns]
    if pa.types.is_fixed_size_list(kind := columns[0].type):
        np.save(path, np.asarray(columns[0].flatten()).reshape(-1, kind.list_size))
    else:
        np.save(path, np.array(columns).T if columns[1:] else np.asarray(columns[0]))


def write_conll(table, path):
    sentences = [zip(*row.values(), strict=True) for row in table.to_pylist()]
    text = "\n".join("".join(f"word {a}\t{b}\n" for a, b in each) for each in sentences)
    path.write_text(text, encoding="utf-8")


FILES = {
    "csv": write_delimited,
    "tsv.gz": partial(write_delimited, delimiter="\t", opener=gzip.open),
    "headerless": partial(write_delimited, has_header=False),
    "jsonl": write_json_lines,
    "json": write_json,
    "records": write_records,
    "parquet": write_parquet,
    "ipc": write_ipc,
    "xlsx": write_workbook,
    "hive": write_hive,
    "delta": write_delta,
    "npy": write_npy,
    "conll": write_conll,
}
