"""Spark: one state a partition through `mapInArrow`, and a tree of merges."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, TypeVar, cast

import pyarrow as pa
from pyspark import TaskContext

from streameval.accumulators.base import Accumulator
from streameval.accumulators.saving import from_bytes
from streameval.errors import InputError, MergeError
from streameval.integrations._partitions import count_partition, roles_in
from streameval.sources.evaluate import Names

__all__ = ["evaluate"]

A = TypeVar("A", bound=Accumulator)

# A state, or why there is none. Raised on an executor, an error would be retried and then wrapped.
Result = tuple[bytes, str]
_SCHEMA = pa.schema([("state", pa.binary()), ("error", pa.string())])


def evaluate(
    template: A,
    data: Any,
    *,
    y_true: Names = None,
    y_pred: Names = None,
    y_score: Names = None,
    sample_weight: str | None = None,
    ids: bool = False,
    **columns: Names,
) -> A:
    """A new accumulator of a Spark DataFrame. Keywords name columns."""
    named = {"y_true": y_true, "y_pred": y_pred, "y_score": y_score, "sample_weight": sample_weight}
    roles = roles_in(template, named | columns, data.columns)
    used = {f"`{name.replace('`', '``')}`": None for names in roles.values() for name in names}
    count = partial(_count, template.empty_like(), roles, {"ids": True} if ids else {})
    results = data.select(*used).mapInArrow(count, "state binary, error string")
    nothing = template.empty_like().to_bytes(), ""
    state, error = results.rdd.treeAggregate(nothing, _add, _add)
    if error:
        raise InputError(error)
    return cast(A, from_bytes(state))


def _count(
    template: Accumulator, roles: Any, options: Any, batches: Iterable[Any]
) -> Iterator[Any]:
    task: Any = TaskContext.get()
    try:
        result = (
            count_partition(template, roles, options, task.partitionId(), batches).to_bytes(),
            "",
        )
    except InputError as error:
        result = b"", str(error)
    yield pa.record_batch([[value] for value in result], schema=_SCHEMA)


def _add(one: Result, other: Result) -> Result:
    if error := one[1] or other[1]:
        return b"", error
    try:
        return from_bytes(one[0]).merge(from_bytes(other[0])).to_bytes(), ""
    except MergeError as error:
        return b"", f"the partitions disagree: {error}"
