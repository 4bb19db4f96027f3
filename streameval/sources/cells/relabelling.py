"""Labels found in files are counted as text, since only the end shows whether all are numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.accumulators.spans import Spans
from streameval.inputs.vocabulary import EMPTY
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
    if "by" in Handle(parts[0]).needed:
        parts = _with_fractions_alike(parts)
    return parts[0].copy().merge(*parts[1:])


def _as_text(acc: Accumulator) -> Accumulator:
    handle = Handle(acc)
    if handle.labels.is_text or handle.labels.fixed or len(handle.declared):
        return acc
    return handle.relabelled(list(map(str, handle.labels.tolist())))


def _with_fractions_alike(parts: Sequence[Accumulator]) -> Sequence[Accumulator]:
    """Release 1.0 kept the key 0.5 of a text file as text."""

    def cells(key: Any) -> tuple[Any, ...]:
        return key if isinstance(key, tuple) else (key,)

    def respelled(key: Any) -> Any:
        if isinstance(key, tuple):
            return tuple(map(respelled, key))
        return value if isinstance(value := spelling.key(key), float) else key

    keys = [Handle(part).keys("by") if "by" in Handle(part).needed else EMPTY for part in parts]
    if not any(
        float in map(type, cells(k)) for each in keys if each.is_text for k in each.tolist()
    ):
        return parts
    pairs = zip(parts, (each.tolist() for each in keys), strict=True)
    return [Handle(part).rekeyed(list(map(respelled, own))) if own else part for part, own in pairs]
