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
from streameval.files.cells.feeder import Outcome
from streameval.files.evaluate import Names, finished
from streameval.files.job import Job
from streameval.files.locations.paths import expand, suffix_of
from streameval.files.locations.stores import File
from streameval.inputs.libraries import frame_columns
from streameval.integrations import _partitions

__all__ = ["evaluate"]

A = TypeVar("A", bound=Accumulator)

FAN_IN = 8
TASK_BYTES = 1 << 26
"""A larger Parquet file is shared among tasks, by row groups."""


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
    """A new accumulator of a Dask DataFrame, or of files that every worker can read.

    It runs on the current client or scheduler. Keywords are those of `streameval.evaluate`.
    """
    named = {"y_true": y_true, "y_pred": y_pred, "y_score": y_score, "sample_weight": sample_weight}
    if frame_columns(data) is not None:
        raise InputError("this data frame is not Dask's; pass its columns to the template's update")
    is_frame = hasattr(data, "to_delayed")
    job = _partitions.job_of(template, named | more | {"ids": ids}, is_frame)
    if not is_frame:
        files = job.with_absent_columns(expand(data))
        tasks = [delayed(share)() for share in _shares(job, files)]
        return finished(template, job, _tree(tasks).compute(), files)
    parts = data[_partitions.needed(job, list(data.columns))].to_delayed()
    count = delayed(partial(_partitions.count_partition, job))
    tasks = [count(number, [part]) for number, part in enumerate(parts)]
    return finished(template, job, _tree(tasks).compute())


def run_on_cluster(
    address: str, job: Job, files: Sequence[File], advance: Callable[[float], None]
) -> Outcome:
    """For the command's --scheduler."""
    from distributed import Client, as_completed

    with Client(address, timeout=10, set_as_default=False) as client:
        sizes = {
            client.submit(share, pure=False): sum(f.size / f.share[1] for f in share.args[0])
            for share in _shares(job, files)
        }
        total = client.compute(_tree(list(sizes)))
        for future in as_completed(sizes, loop=client.loop):
            if future.status == "error":
                future.result()
            advance(sizes[future])
        return total.result()


def _shares(job: Job, files: Sequence[File]) -> list[partial[Outcome]]:
    """Pairing with a second file has to see every row, so that is one task."""
    if any(file.kind == "stream" for file in files):
        raise InputError("workers cannot read standard input; name files that they all can")
    whole = [file._replace(path=_absolute(file.path)) for file in files]
    if job.truth or job.against:
        truth, against = (each and _absolute(each) for each in (job.truth, job.against))
        return [partial(replace(job, truth=truth, against=against).run, whole)]
    shares = []
    for file in whole:
        is_parquet = suffix_of(file.path) in (".parquet", ".parq", ".pq")
        tasks = file.size // TASK_BYTES + 1 if is_parquet else 1
        shares += [partial(job.run, [file._replace(share=(n, tasks))]) for n in range(tasks)]
    return shares


def _absolute(path: str) -> str:
    return path if object_store.is_url(path) else os.path.abspath(path)


def _tree(tasks: list[Any]) -> Any:
    while True:
        starts = range(0, len(tasks), FAN_IN)
        tasks = [delayed(_partitions.total)(*tasks[at : at + FAN_IN]) for at in starts]
        if len(tasks) == 1:
            return tasks[0]
