"""What Dask and Spark share. A partition is counted by the code that counts a file."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from streameval.accumulators.base import Accumulator
from streameval.errors import InputError
from streameval.files.cells.feeder import Outcome
from streameval.files.cells.roles import Columns
from streameval.files.cells.selection import select
from streameval.files.cells.where import Condition
from streameval.files.evaluate import OF_FILES, READING, job_for
from streameval.files.formats.frames import Frames
from streameval.files.job import Job


def job_of(template: Accumulator, keywords: Mapping[str, Any], is_frame: bool) -> Job:
    if is_frame and (for_files := [name for name in OF_FILES if name in keywords]):
        raise InputError(f"{for_files[0]}= applies to files, not to a data frame")
    options = {name: value for name, value in keywords.items() if name in READING + OF_FILES}
    job = job_for(template, {n: v for n, v in keywords.items() if n not in options}, **options)
    return replace(job, template=job.template.empty_like())


def needed(job: Job, columns: Sequence[Any]) -> list[Any]:
    """The frame's columns that are wanted, whole or for a field or an element."""
    named = {str(column): column for column in columns}
    known = Columns(named)
    wanted = [n for names in job.wanted.values() for name in names for n in known.split(name)]
    roots = {
        name: found[0]
        for name in wanted
        if not known.like(name) and (found := known.like(name.split(".")[0]))
    }
    chosen = select(job.wanted, [*named, *roots], (), "the data frame").roles
    used = [roots.get(name, name) for names in chosen.values() for name in names]
    # A partition can refuse a comparison of two columns only if it has them both.
    for condition in map(Condition, job.reading.where or ()):
        used += [name for word in condition.words for name in known.like(word)]
    return list({named[name]: None for name in used})


def count_partition(job: Job, number: int, frames: Iterable[Any]) -> Outcome:
    rest = iter(frames)
    if (first := next(rest, None)) is None:
        return job.feeder().take()
    return job.run_on(Frames(f"partition {number}", first, rest))


def total(*outcomes: Outcome) -> Outcome:
    return Outcome.plus(*outcomes)
