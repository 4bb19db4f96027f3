"""Sending a case's batches down its route. Each gives the accumulator that results."""

import io
import json
from contextlib import redirect_stdout
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa

import streameval as se
from streameval.cli.main import main
from tests.crossing import calls
from tests.crossing.files import AS_TEXT, FILES
from tests.crossing.frames import FRAMES
from tests.crossing.holders import Ragged, arrow_column
from tests.crossing.options import BATCH_ROWS, RIVALS

SUFFIXES = {"ipc": "arrow", "headerless": "csv", "records": "json"}
FLAGS = {
    "y_true": "true",
    "y_pred": "pred",
    "pred_a": "pred",
    "pred_b": "pred",
    "y_score": "score",
    "score_a": "score",
    "score_b": "score",
    "sample_weight": "weight",
}


def batches_of(case, rows):
    return [rows[a:b] for a, b in pairwise(accumulate(BATCH_ROWS[case.size], initial=0))]


def spoiled(case, rows):
    """With values that would be refused, in rows that the mask or the ignored value drops."""
    dropped = ~rows.mask if rows.mask.ndim == 1 else np.zeros(len(rows), bool)
    dropped = dropped | rows.padded if rows.padded.ndim == 1 else dropped
    rows = rows[np.arange(len(rows))]
    rows.weights[dropped] = -1
    if case.given != "labels":
        rows.scores[dropped] = np.nan
    return rows


def table_for(case, rows):
    """The rows as a table, and the names of each argument's columns."""
    table, names = {}, {}
    for name, (values, dtype) in calls.columns_for(case, rows).items():
        if case.extract and name in calls.LABEL_ARGUMENTS[1:]:
            values, dtype = np.array([f"I say <{each}>, not <x>." for each in values], str), "str"
        if case.one_hot and name == "y_true":
            values, dtype = rows.true[:, None] == np.arange(len(rows.names)), "int32"
        is_matrix = not isinstance(values, Ragged) and values.ndim == 2 and case.task != "spans"
        is_hot = case.one_hot and name == "y_true"
        if is_matrix and (is_hot or case.layout == "fortran" or case.container in AS_TEXT):
            columns = {f"{name}_{n}": each for n, each in zip(rows.names, values.T, strict=True)}
        else:
            columns = {name: values}
        table |= {title: arrow_column(each, dtype) for title, each in columns.items()}
        names.setdefault(name.removesuffix("1"), []).extend(columns)
    return pa.table(table), names


def written(case, rows, folder):
    """The paths of a file a batch, and `evaluate`'s keywords for them."""
    write, suffix = FILES[case.container], SUFFIXES.get(case.container, case.container)
    if case.container == "npy":  # Paired with a file of true labels, so there is only one.
        table, names = table_for(case, rows)
        write(table.select(names["y_true"]), truth := folder / "truth.npy")
        write(table.drop_columns(names["y_true"]), path := folder / "model.npy")
        return [path], {"truth": truth}
    paths = []
    # JSON without records names no columns, and a table without rows has no files.
    may_be_empty = suffix not in ("json", "jsonl", "hive", "delta")
    batches = [each for each in batches_of(case, rows) if len(each) or may_be_empty]
    for place, batch in enumerate(batches):
        table, names = table_for(case, batch)
        paths.append(folder / f"part{place}.{suffix}")
        write(table, paths[-1])
    keywords = keywords_for(case, names) | layout_of(case, table)
    return paths, {} if case.container == "conll" else keywords


def keywords_for(case, names):
    """`evaluate`'s keywords for a table, given the names of each argument's columns."""
    ids = {"ids": True} if case.task == "sets" and case.names != "text" else {}
    where = {"where": "mask = true"} if names.pop("mask", None) else {}
    extract = {"extract": "<(.*?)>"} if case.extract else {}
    return names | ids | where | extract


def layout_of(case, *tables):
    """The keywords that say what the columns of some files are, or where their rows are."""
    if case.container == "headerless":
        return {"columns": [table.column_names for table in tables]}
    return {"records": "run.samples"} if case.container == "records" else {}


def by_evaluate(case, rows, folder):
    if case.container in FRAMES:
        table, names = table_for(case, rows)
        data = FRAMES[case.container](table)
        keywords = keywords_for(case, names)
    else:
        data, keywords = written(case, rows, folder)
    return se.evaluate(calls.template_for(case, rows), data, **keywords)


def flags(keywords):
    for name, value in keywords.items():
        flag = FLAGS.get(name, name).replace("_", "-")
        if (name, value) in (("curves", "pairwise"), ("ranking", "graded")):
            yield f"--{value}"
        elif isinstance(value, bool):
            yield f"--{flag}" if value else f"--no-{flag}"
        else:
            values = value if isinstance(value, list | tuple) else [value]
            yield from (f"--{flag}={each}" for each in values)


def command_for(case, rows, folder):
    """The words of a command that saves its state in `folder`."""
    return words_for(case, rows, folder, *written(case, rows, folder))


def words_for(case, rows, folder, paths, keywords):
    keywords |= calls.settings_for(case, rows) | {"task": calls.kind_of(case).__name__.lower()}
    keywords |= calls.clock_of(case) if case.clock else {}
    keywords |= {"save": folder / "saved.state", "format": "json"}
    keywords |= {"columns": list(map(",".join, keywords.get("columns", ())))}
    keywords |= {"jackknife": True} if case.jackknife == "rows" else {}
    keywords |= {n: ",".join(v) for n, v in keywords.items() if n.endswith(("_a", "_b"))}
    is_of_two = case.task in RIVALS or case.compared
    return ["compare" if is_of_two else "score", *map(str, paths), *flags(keywords)]


def by_command(case, rows, folder):
    with redirect_stdout(io.StringIO()) as printed:
        assert main(command_for(case, rows, folder)) == 0
    acc = se.load(folder / "saved.state")
    assert json.loads(printed.getvalue())["rows"] == acc.rows
    return acc


def with_late_labels(case, rows, folder, follows):
    """Every id first gets another row's label, and later its own, in another order.

    `follows` is False for `score`, or else says who follows: "command" or "python".
    """
    keywords, (table, names) = written(case, rows, folder)[1], table_for(case, rows)
    ids, order = pa.array(np.arange(len(table)) + 100), np.arange(len(table))[::-1]
    truth = table.select(names["y_true"])
    wrong, right = truth.take(order).append_column("id", ids), truth.append_column("id", ids)
    write, suffix = FILES[case.container], SUFFIXES.get(case.container, case.container)
    ours, theirs = folder / f"predictions.{suffix}", folder / f"labels.{suffix}"
    predictions = table.drop_columns(names["y_true"]).append_column("id", ids)
    write(predictions, ours)
    keywords |= {"truth": theirs, "id": "id", "repeated": "last"}
    keywords |= layout_of(case, predictions, right)
    corrected = pa.concat_tables([wrong, right.take(order)])
    if follows == "python":
        write(wrong, theirs)
        template, state = calls.template_for(case, rows), folder / "saved.state"
        with se.follow(template, ours, state=state, **keywords) as follower:
            follower.poll()
            write(corrected, theirs)
            return follower.poll()
    words = words_for(case, rows, folder, [ours], keywords)
    if follows:
        words = ["follow", *(w.replace("--save=", "--state=") for w in words[1:]), "--once"]
    for labels in [wrong, corrected] if follows else [corrected]:
        write(labels, theirs)
        with redirect_stdout(io.StringIO()):
            assert main(words) == 0
    return se.load(folder / "saved.state")
