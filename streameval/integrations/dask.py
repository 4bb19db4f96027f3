"""Dask: pure tasks, one a partition or file, and a tree of merges."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from dask.delayed import delayed

from streameval import object_store
from streameval.accumulators.base import Accumulator
from streameval.errors import InputError
from streameval.files.cells.feeder import ReadResult
from streameval.files.evaluate import Names, finished
from streameval.files.job import Job
from streameval.files.locations.paths import expand, suffix_of
from streameval.files.locations.stores import File
from streameval.inputs.libraries import frame_columns
from streameval.integrations import _partitions

__all__ = ["evaluate"]

A = TypeVar("A", bound=Accumulator)

FAN_IN = 8
"""How many states one task merges."""
TASK_BYTES = 1 << 26
"""A larger Parquet file is shared among tasks, by row groups."""

_PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_CONNECT_SECONDS = 10


def evaluate(
    template: A,
    data: Any,
    *,
    y_true: Names = None,
    y_pred: Names = None,
    y_score: Names = None,
    sample_weight: str | None = None,
    ids: bool = False,
    **more: Any,
) -> A:
    """Count the rows of a Dask DataFrame, or of files, on Dask's workers.

    It runs on the current client or scheduler.

    Args:
        template: An accumulator whose settings are used, such as `Binary()`. Its rows are not
            copied, and it is not changed.
        data: A Dask DataFrame, or a file, glob, folder or list of them that every worker can read.
        y_true: The column of true labels, or a list of columns. By default it is the one named
            "y_true" or "label".
        y_pred: The column of predicted labels, or a list of columns. By default they come from
            `y_score` if that is given, and otherwise from a column with a usual name such as
            "y_pred" or "pred".
        y_score: The column of scores, or a list with a column for each class. By default no scores
            are read.
        sample_weight: The column of weights. By default each row counts once.
        ids: For `Multilabel`, whether lists of numbers hold labels. By default they are 0/1
            indicators.
        **more: Further keywords of `streameval.evaluate`, such as `by="country"` or `where`. Those
            that concern files do not apply to a data frame.

    Returns:
        A new accumulator with the template's settings and all the rows.

    Raises:
        InputError: If a column is missing, a row cannot be counted, or the data frame is not
            Dask's.

    Example:
        >>> import streameval as se
        >>> import dask.dataframe as dd
        >>> from streameval.integrations.dask import evaluate
        >>> frame = dd.from_dict({"label": [0, 1, 1, 0], "pred": [0, 1, 0, 0]}, npartitions=2)
        >>> evaluate(se.Binary(), frame).accuracy()
        0.75
    """
    named = {"y_true": y_true, "y_pred": y_pred, "y_score": y_score, "sample_weight": sample_weight}
    if frame_columns(data) is not None:
        raise InputError("this data frame is not Dask's; pass its columns to the template's update")
    is_frame = hasattr(data, "to_delayed")
    job = _partitions.job_of(template, named | more | {"ids": ids}, is_frame)
    if is_frame:
        columns = _partitions.needed_columns(job, list(data.columns))
        partitions = data[columns].to_delayed()
        count = delayed(partial(_partitions.count_partition, job))
        tasks = [count(number, [partition]) for number, partition in enumerate(partitions)]
        return finished(template, job, _merge_tree(tasks).compute())
    files = job.with_absent_columns(expand(data))
    tasks = [delayed(task)() for task in _file_tasks(job, files)]
    return finished(template, job, _merge_tree(tasks).compute(), files)


def run_on_cluster(
    address: str, job: Job, files: Sequence[File], advance: Callable[[float], None]
) -> ReadResult:
    """Count files on the cluster whose scheduler is at `address`, and return the outcome.

    As each task ends, `advance` is called with the number of bytes that it has read.
    """
    from distributed import Client, as_completed

    with Client(address, timeout=_CONNECT_SECONDS, set_as_default=False) as client:
        sizes = {}
        for task in _file_tasks(job, files):
            future = client.submit(task, pure=False)
            sizes[future] = _bytes_to_read(task)
        total = client.compute(_merge_tree(list(sizes)))
        for future in as_completed(sizes, loop=client.loop):
            if future.status == "error":
                future.result()  # This raises the task's error.
            advance(sizes[future])
        return total.result()


def _file_tasks(job: Job, files: Sequence[File]) -> list[partial[ReadResult]]:
    """Return functions that each count a share of the files."""
    if any(file.kind == "stream" for file in files):
        raise InputError("workers cannot read standard input; name files that they can all read")
    # Workers may have another working directory.
    files = [file._replace(path=_absolute(file.path)) for file in files]
    if job.truth:
        job = replace(job, truth=_absolute(job.truth))
    job = replace(job, against=[_absolute(path) for path in job.against])
    if job.truth or job.against:  # A join with a second file has to see every row.
        return [partial(job.run, files)]
    tasks = []
    for file in files:
        is_parquet = suffix_of(file.path) in _PARQUET_SUFFIXES
        shares = file.size // TASK_BYTES + 1 if is_parquet else 1
        for share in range(shares):
            tasks.append(partial(job.run, [file._replace(share=(share, shares))]))
    return tasks


def _bytes_to_read(task: partial[ReadResult]) -> float:
    """Return about how many bytes one of `_file_tasks` reads."""
    total = 0.0
    for file in task.args[0]:
        _, shares = file.share
        total += file.size / shares
    return total


def _absolute(path: str) -> str:
    return path if object_store.is_url(path) else os.path.abspath(path)


def _merge_tree(tasks: list[Any]) -> Any:
    """Return a delayed sum of the tasks' outcomes, which merges them a few at a time."""
    while True:
        starts = range(0, len(tasks), FAN_IN)
        tasks = [delayed(_partitions.total)(*tasks[start : start + FAN_IN]) for start in starts]
        if len(tasks) == 1:
            return tasks[0]
