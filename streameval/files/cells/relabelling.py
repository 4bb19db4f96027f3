"""Labels found in files are counted as text, since only the end shows whether all are numbers.

While rows are counted, `True`, `+1` and `1` are all the text "1". At the end they become the number
1, or among words they get back the spelling that the file has.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.accumulators.spans import Spans
from streameval.files.cells import spelling
from streameval.inputs.vocabulary import EMPTY


def with_final_labels(acc: Accumulator, spellings: Mapping[str, Collection[str]]) -> Accumulator:
    """Return a copy whose found labels are numbers if they all can be, or else as written.

    `spellings` has the ways in which each number was written.
    """
    if not _has_found_text(acc):
        return acc.copy()
    handle = Handle(acc)
    texts = handle.labels.tolist()
    numbers = list(map(spelling.scalar, texts))
    if all(type(each) is int for each in numbers) and list(map(str, numbers)) == texts:
        return handle.relabelled(numbers)
    written = [_chosen(text, spellings.get(text, ())) for text in texts]
    return acc.copy() if written == texts else handle.relabelled(written)


def merged(parts: Sequence[Accumulator]) -> Accumulator:
    """Return the sum of results from files, in some of which every label may have been a number."""
    if any(Handle(part).labels.is_text for part in parts):
        parts = _with_labels_alike(parts)
    if "by" in Handle(parts[0]).needed:
        parts = _with_fractions_alike(parts)
    return parts[0].copy().merge(*parts[1:])


def _has_found_text(acc: Accumulator) -> bool:
    return Handle(acc).labels.is_text and _finds_labels(acc)


def _finds_labels(acc: Accumulator) -> bool:
    handle = Handle(acc)
    return not (len(handle.declared) or handle.labels.fixed or isinstance(handle.core, Spans))


def _chosen(plain: str, spellings: Collection[str]) -> str:
    """Return the spelling to show for a number. The plain one wins if any row has it."""
    return plain if plain in spellings or not spellings else min(spellings)


def _with_labels_alike(parts: Sequence[Accumulator]) -> list[Accumulator]:
    """Return the parts with their found labels as text, and one spelling for each number."""
    spellings: dict[str, set[str]] = {}
    for part in filter(_has_found_text, parts):
        for label in Handle(part).labels.tolist():
            spellings.setdefault(_plain(label), set()).add(label)

    def respelled(part: Accumulator) -> Accumulator:
        labels = Handle(part).labels.tolist()
        plain = [_plain(str(label)) for label in labels]
        texts = [_chosen(each, spellings.get(each, ())) for each in plain]
        # Labels that one state holds apart stay apart.
        if texts == labels or len(set(texts)) < len(texts):
            return part
        return Handle(part).relabelled(texts)

    return [respelled(part) if _finds_labels(part) else part for part in parts]


def _plain(label: str) -> str:
    """Return the text under which a label is counted."""
    return str(spelling.literal(label)) if spelling.is_shown_as_written(label) else label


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
