"""Spark: one state a partition through `mapInArrow`, merged on executors and then here."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from typing import Any, TypeVar

import pyarrow as pa
from pyspark import TaskContext

from streameval.accumulators.base import Accumulator
from streameval.accumulators.saving import from_bytes
from streameval.errors import InputError, MergeError
from streameval.files.cells.feeder import Outcome
from streameval.files.evaluate import Names, finished
from streameval.files.job import Job
from streameval.integrations import _partitions

__all__ = ["evaluate"]

A = TypeVar("A", bound=Accumulator)

MERGERS = 8
"""How many states come back to the caller, at most."""

_SCHEMA = pa.schema([("state", pa.binary()), ("skipped", pa.string()), ("error", pa.string())])
_COLUMNS = "state binary, skipped string, error string"


def evaluate(
    template: A,
    data: Any,
    *,
    y_true: Names = None,
    y_pred: Names = None,
    y_score: Names = None,
    sample_weight: str | None = None,
    ids: bool = False,
    **columns: Any,
) -> A:
    """A new accumulator of a Spark DataFrame. Keywords are those of `streameval.evaluate`."""
    named = {"y_true": y_true, "y_pred": y_pred, "y_score": y_score, "sample_weight": sample_weight}
    job = _partitions.job_of(template, named | columns | {"ids": ids}, is_frame=True)
    used = data.select(
        *(f"`{n.replace('`', '``')}`" for n in _partitions.needed(job, data.columns))
    )
    # Only DataFrame methods are used, since Spark Connect has no others.
    counted = used.mapInArrow(partial(_count, job), _COLUMNS)
    merged = counted.repartition(MERGERS).mapInArrow(partial(_merge, job), _COLUMNS)
    return finished(template, job, _sum(job, (row.asDict() for row in merged.collect())))


def _count(job: Job, batches: Iterable[Any]) -> Iterator[Any]:
    task: Any = TaskContext.get()
    yield _result(partial(_partitions.count_partition, job, task.partitionId(), batches))


def _merge(job: Job, batches: Iterable[Any]) -> Iterator[Any]:
    yield _result(partial(_sum, job, (row for batch in batches for row in batch.to_pylist())))


def _result(work: Callable[[], Outcome]) -> pa.RecordBatch:
    """A state, or why there is none. Raised on an executor, an error is retried and wrapped."""
    try:
        acc, skipped, _ = work()
        result = acc.to_bytes(), json.dumps(skipped), ""
    except InputError as error:
        result = b"", "", str(error)
    return pa.record_batch([[value] for value in result], schema=_SCHEMA)


def _sum(job: Job, results: Iterable[dict[str, Any]]) -> Outcome:
    def outcome(result: dict[str, Any]) -> Outcome:
        if result["error"]:
            raise InputError(result["error"])
        return Outcome(from_bytes(result["state"]), Counter(json.loads(result["skipped"])))

    try:
        return reduce(_partitions.total, map(outcome, results), job.feeder().take())
    except MergeError as error:
        raise InputError(f"the partitions disagree: {error}") from None
