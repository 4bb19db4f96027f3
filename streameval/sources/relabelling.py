"""Labels found in files are counted as text, since only the end shows whether all are numbers."""

from __future__ import annotations

from collections.abc import Sequence

from streameval.accumulators.base import Accumulator
from streameval.accumulators.spans import Spans
from streameval.sources import spelling


def as_numbers_if_possible(acc: Accumulator) -> Accumulator:
    counts = acc._counts()
    if counts.labels.is_text and not len(acc._blank.labels) and not isinstance(acc._core, Spans):
        texts = counts.labels.tolist()
        numbers = list(map(spelling.scalar, texts))
        if all(type(each) is int for each in numbers) and list(map(str, numbers)) == texts:
            return acc._holding(counts.relabelled(numbers))
    return acc.copy()


def merged(parts: Sequence[Accumulator]) -> Accumulator:
    """Of results from files, in some of which every label may have been a number."""
    if any(part._state.seen.is_text for part in parts):
        parts = list(map(_as_text, parts))
    return parts[0].copy().merge(*parts[1:])


def _as_text(acc: Accumulator) -> Accumulator:
    counts = acc._counts()
    if counts.labels.is_text or counts.labels.fixed or len(acc._blank.labels):
        return acc
    return acc._holding(counts.relabelled(list(map(str, counts.labels.tolist()))))
