"""Dask: pure tasks, one a partition or file, and a tree of merges."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, cast

from dask.delayed import delayed

from streameval.accumulators.base import Accumulator
from streameval.errors import InputError
from streameval.inputs.libraries import frame_columns
from streameval.integrations._partitions import count_partition, roles_in
from streameval.sources.evaluate import Names, finished, job_for

if TYPE_CHECKING:
    from streameval.sources.job import Job, Outcome

__all__ = ["evaluate"]

A = TypeVar("A", bound=Accumulator)

FAN_IN = 8
_READING = ("truth", "id", "on_bad_row", "ignore_case", "encoding")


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
    if hasattr(data, "to_delayed"):
        if for_files := [name for name in _READING if name in more]:
            raise InputError(f"{for_files[0]}= applies to files, not to a data frame")
        roles, options = (
            roles_in(template, named | more, data.columns),
            {"ids": True} if ids else {},
        )
        parts = data[list({name: None for names in roles.values() for name in names})].to_delayed()
        blank = template.empty_like()
        tasks = [
            delayed(count_partition)(blank, roles, options, n, [part])
            for n, part in enumerate(parts)
        ]
        return cast(A, _tree(tasks, _sum).compute())
    reading = {name: more.pop(name) for name in _READING if name in more}
    job = job_for(template.empty_like(), named | more, ids=ids, **reading)
    from streameval.sources.locations.paths import expand

    tasks = [delayed(job.run)(paths) for job, paths in _shares(job, expand(data))]
    return finished(template, _tree(tasks, _sum_outcomes).compute())


def run_on_cluster(
    address: str, job: Job, paths: Sequence[str], advance: Callable[[float], None]
) -> Outcome:
    """For the command's --scheduler."""
    from distributed import Client, as_completed

    shares = _shares(job, paths)
    with Client(address, timeout=10, set_as_default=False) as client:
        sizes = {
            client.submit(own.run, share, pure=False): sum(map(os.path.getsize, share))
            for own, share in shares
        }
        total = client.compute(_tree(list(sizes), _sum_outcomes))
        for future in as_completed(sizes, loop=client.loop):
            if future.status == "error":
                future.result()
            advance(sizes[future])
        return total.result()


def _shares(job: Job, paths: Sequence[str]) -> list[tuple[Job, list[str]]]:
    """A task a file. Pairing with a truth file has to see every row, so that is one task."""
    if "-" in paths:
        raise InputError("workers cannot read standard input; name files that they all can")
    whole = [os.path.abspath(path) for path in paths]
    if job.truth:
        return [(replace(job, truth=os.path.abspath(job.truth)), whole)]
    return [(job, [path]) for path in whole]


def _tree(tasks: list[Any], add: Callable[..., Any]) -> Any:
    while True:
        tasks = [delayed(add)(*tasks[at : at + FAN_IN]) for at in range(0, len(tasks), FAN_IN)]
        if len(tasks) == 1:
            return tasks[0]


def _sum(first: Accumulator, *others: Accumulator) -> Accumulator:
    return first.copy().merge(*others)


def _sum_outcomes(*outcomes: Outcome) -> Outcome:
    from streameval.sources.cells.relabelling import merged
    from streameval.sources.job import Outcome

    skipped = sum((each.skipped for each in outcomes), Counter[str]())
    return Outcome(merged([each.acc for each in outcomes]), skipped)
