"""Spark: one state a partition through `mapInArrow`, merged on executors and then here."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa
from pyspark import TaskContext

from streameval.accumulators.base import Accumulator
from streameval.accumulators.saving import from_bytes
from streameval.errors import InputError, MergeError
from streameval.files.cells.feeder import ReadResult
from streameval.files.evaluate import Names, finished
from streameval.files.job import Job
from streameval.integrations import _partitions

__all__ = ["evaluate"]

A = TypeVar("A", bound=Accumulator)

MERGERS = 8
"""How many states come back to the caller, at most."""

# Each task gives one row of these columns.
_ARROW_SCHEMA = pa.schema(
    [("state", pa.binary()), ("skipped", pa.string()), ("error", pa.string())]
)
_SPARK_SCHEMA = "state binary, skipped string, error string"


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
    """Count the rows of a Spark DataFrame on Spark's executors.

    Only counts come back to the driver. It also works with Spark Connect.

    Args:
        template: An accumulator whose settings are used, such as `Binary()`. Its rows are not
            copied, and it is not changed.
        data: A Spark DataFrame.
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
        **columns: Further keywords of `streameval.evaluate`, such as `by="country"` or `where`.
            Those that concern files do not apply.

    Returns:
        A new accumulator with the template's settings and all the rows.

    Raises:
        InputError: If a column is missing, a row cannot be counted, or the partitions disagree.

    Example:
        >>> import streameval as se
        >>> from pyspark.sql import SparkSession
        >>> from streameval.integrations.spark import evaluate
        >>> spark = SparkSession.builder.getOrCreate()
        >>> frame = spark.createDataFrame([(0, 0), (1, 1), (1, 0), (0, 0)], ["label", "pred"])
        >>> evaluate(se.Binary(), frame).accuracy()
        0.75
    """
    named = {"y_true": y_true, "y_pred": y_pred, "y_score": y_score, "sample_weight": sample_weight}
    job = _partitions.job_of(template, named | columns | {"ids": ids}, is_frame=True)
    needed = data.select(*map(_quoted, _partitions.needed_columns(job, data.columns)))
    # Only DataFrame methods are used, since Spark Connect has no others.
    counted = needed.mapInArrow(partial(_count_partition, job), _SPARK_SCHEMA)
    merged = counted.repartition(MERGERS).mapInArrow(partial(_merge_results, job), _SPARK_SCHEMA)
    results = (row.asDict() for row in merged.collect())
    return finished(template, job, _sum_results(job, results))


def _quoted(column: str) -> str:
    """Return a column's name in backticks, so that Spark does not split it at a dot."""
    escaped = column.replace("`", "``")
    return f"`{escaped}`"


def _count_partition(job: Job, batches: Iterable[Any]) -> Iterator[Any]:
    """Yield the result of counting one partition, on an executor."""
    task: Any = TaskContext.get()
    yield _result_of(partial(_partitions.count_partition, job, task.partitionId(), batches))


def _merge_results(job: Job, batches: Iterable[Any]) -> Iterator[Any]:
    """Yield the sum of some partitions' results, on an executor."""
    results = (row for batch in batches for row in batch.to_pylist())
    yield _result_of(partial(_sum_results, job, results))


def _result_of(work: Callable[[], ReadResult]) -> pa.RecordBatch:
    """Return one row with the state that `work` gives, or with its error.

    If the error were raised on the executor, Spark would retry the task and then wrap the error.
    """
    try:
        outcome = work()
        row = {"state": outcome.acc.to_bytes(), "skipped": json.dumps(outcome.skipped), "error": ""}
    except InputError as error:
        row = {"state": b"", "skipped": "", "error": str(error)}
    return pa.RecordBatch.from_pylist([row], schema=_ARROW_SCHEMA)


def _sum_results(job: Job, results: Iterable[dict[str, Any]]) -> ReadResult:
    """Return the sum of the tasks' rows, or raise the first error among them."""
    total = job.feeder().take()
    try:
        for result in results:
            if result["error"]:
                raise InputError(result["error"])
            skipped = Counter(json.loads(result["skipped"]))
            total = _partitions.total(total, ReadResult(from_bytes(result["state"]), skipped))
        return total
    except MergeError as error:
        raise InputError(f"the partitions disagree: {error}") from None
