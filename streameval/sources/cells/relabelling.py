"""Labels found in files are counted as text, since only the end shows whether all are numbers."""

from __future__ import annotations

from collections.abc import Sequence

from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.accumulators.spans import Spans
from streameval.sources.cells import spelling


def as_numbers_if_possible(acc: Accumulator) -> Accumulator:
    handle = Handle(acc)
    if handle.labels.is_text and not len(handle.declared) and not isinstance(handle.core, Spans):
        texts = handle.labels.tolist()
        numbers = list(map(spelling.scalar, texts))
        if all(type(each) is int for each in numbers) and list(map(str, numbers)) == texts:
            return handle.relabelled(numbers)
    return acc.copy()


def merged(parts: Sequence[Accumulator]) -> Accumulator:
    """Of results from files, in some of which every label may have been a number."""
    if any(Handle(part).labels.is_text for part in parts):
        parts = list(map(_as_text, parts))
    return parts[0].copy().merge(*parts[1:])


def _as_text(acc: Accumulator) -> Accumulator:
    handle = Handle(acc)
    if handle.labels.is_text or handle.labels.fixed or len(handle.declared):
        return acc
    return handle.relabelled(list(map(str, handle.labels.tolist())))
