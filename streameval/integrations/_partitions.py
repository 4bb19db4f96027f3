"""What Dask and Spark share. A partition is counted by the code that counts a file."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from streameval.accumulators.base import Accumulator
from streameval.errors import InputError
from streameval.files.cells.feeder import ReadResult
from streameval.files.cells.roles import Columns
from streameval.files.cells.selection import select
from streameval.files.cells.where import Condition
from streameval.files.evaluate import FILE_OPTIONS, READING_OPTIONS, job_for
from streameval.files.formats.frames import Partition
from streameval.files.job import Job


def job_of(template: Accumulator, keywords: Mapping[str, Any], is_frame: bool) -> Job:
    """Return the job to send to workers, given the keywords of `streameval.evaluate`."""
    for name in FILE_OPTIONS:
        if is_frame and name in keywords:
            raise InputError(f"{name}= applies to files, not to a data frame")
    options = {
        name: value for name, value in keywords.items() if name in READING_OPTIONS + FILE_OPTIONS
    }
    columns = {name: value for name, value in keywords.items() if name not in options}
    job = job_for(template, columns, **options)
    return replace(job, template=job.template.empty_like())


def needed_columns(job: Job, columns: Sequence[Any]) -> list[Any]:
    """Return those of a frame's columns that a job reads, whole or for a field or an element."""
    by_name = {str(column): column for column in columns}
    available = Columns(by_name)
    wanted = []
    for names in job.wanted.values():
        for name in names:
            wanted += available.split(name)
    parents = {}  # A name such as "meta.country" is read from the column "meta".
    for name in wanted:
        if not available.like(name):
            matches = available.like(name.split(".")[0])
            if matches:
                parents[name] = matches[0]
    roles = select(job.wanted, [*by_name, *parents], (), "the data frame").roles
    needed = [parents.get(name, name) for names in roles.values() for name in names]
    # A partition can refuse a comparison of two columns only if it has them both.
    for condition in map(Condition, job.reading.where or ()):
        for word in condition.words:
            needed += available.like(word)
    return [by_name[name] for name in dict.fromkeys(needed)]


def count_partition(job: Job, number: int, frames: Iterable[Any]) -> ReadResult:
    """Return the counts of one partition, which comes as any number of frames."""
    remaining = iter(frames)
    first = next(remaining, None)
    if first is None:
        return job.feeder().take()
    return job.run_on(Partition(f"partition {number}", first, remaining))


def total(*outcomes: ReadResult) -> ReadResult:
    """Return the sum of some partitions' outcomes."""
    return ReadResult.plus(*outcomes)
