"""Labels found in files are counted as text, since only the end shows whether all are numbers.

While rows are counted, `True`, `+1` and `1` are all the text "1". At the end they become the number
1, or among words they get back the spelling that the file has.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from streameval.accumulators.base import Accumulator, accumulator_of, counted_labels, snapshot_of
from streameval.files.cells import spelling
from streameval.inputs.vocabulary import EMPTY, Label


def with_final_labels(acc: Accumulator, spellings: Mapping[str, Collection[str]]) -> Accumulator:
    """Return a copy whose found labels are numbers if they all can be, or else as written.

    `spellings` has the ways in which each number was written.
    """
    if not _has_found_text(acc):
        return acc.copy()
    texts = counted_labels(acc).tolist()
    numbers = list(map(spelling.scalar, texts))
    if all(type(number) is int for number in numbers) and list(map(str, numbers)) == texts:
        return _with_labels(acc, numbers)
    written = [_shown_spelling(text, spellings.get(text, ())) for text in texts]
    return acc.copy() if written == texts else _with_labels(acc, written)


def with_slice_label(acc: Accumulator, label: Label | None) -> Accumulator:
    """Return a slice search with another spelling of the label whose outcomes it tells apart."""
    slices = acc.spec.slices
    if slices is None or slices.label == label:
        return acc
    spec = replace(acc.spec, slices=replace(slices, label=label))
    snapshot = snapshot_of(acc)
    return accumulator_of(snapshot.holding(snapshot.counts, spec))


def merged(parts: Sequence[Accumulator]) -> Accumulator:
    """Return the sum of results from files, in some of which every label may have been a number."""
    if any(counted_labels(part).is_text for part in parts):
        parts = _with_labels_alike(parts)
    if parts[0].spec.groups is not None:
        parts = _with_fractions_alike(parts)
    return parts[0].copy().merge(*parts[1:])


def _with_labels(acc: Accumulator, labels: Sequence[Any]) -> Accumulator:
    return accumulator_of(snapshot_of(acc).with_labels(labels))


def _has_found_text(acc: Accumulator) -> bool:
    return counted_labels(acc).is_text and _finds_labels(acc)


def _finds_labels(acc: Accumulator) -> bool:
    """Return whether the labels come from the rows, and are not declared."""
    task = acc.spec.task
    return not (len(task.declared) or counted_labels(acc).fixed or task.name == "spans")


def _shown_spelling(plain: str, spellings: Collection[str]) -> str:
    """Return the spelling to show for a number. The plain one wins if any row has it."""
    return plain if plain in spellings or not spellings else min(spellings)


def _with_labels_alike(parts: Sequence[Accumulator]) -> list[Accumulator]:
    """Return the parts with their found labels as text, and one spelling for each number."""
    spellings: dict[str, set[str]] = {}
    for part in filter(_has_found_text, parts):
        for label in counted_labels(part).tolist():
            spellings.setdefault(_counted_text(label), set()).add(label)

    def respelled(part: Accumulator) -> Accumulator:
        labels = counted_labels(part).tolist()
        plain = [_counted_text(str(label)) for label in labels]
        texts = [_shown_spelling(text, spellings.get(text, ())) for text in plain]
        # Labels that one state holds apart stay apart.
        if texts == labels or len(set(texts)) < len(texts):
            return part
        return _with_labels(part, texts)

    return [respelled(part) if _finds_labels(part) else part for part in parts]


def _counted_text(label: str) -> str:
    """Return the text under which a label is counted."""
    return str(spelling.literal(label)) if spelling.is_shown_as_written(label) else label


def _with_fractions_alike(parts: Sequence[Accumulator]) -> Sequence[Accumulator]:
    """Return the parts with a group key such as "0.5" as a number, if any has such numbers.

    States that release 1.0 saved have that key of a text file as text.
    """
    keys_by_part = [snapshot_of(part).keys("by") if part.spec.groups else EMPTY for part in parts]
    mixed_keys = (key for keys in keys_by_part if keys.is_text for key in keys.tolist())
    if not any(map(_has_float, mixed_keys)):
        return parts
    respelled = []
    for part, keys in zip(parts, keys_by_part, strict=True):
        if len(keys):
            new_keys = [_with_floats(key) for key in keys.tolist()]
            part = accumulator_of(snapshot_of(part).with_group_keys(new_keys))
        respelled.append(part)
    return respelled


def _has_float(key: Any) -> bool:
    cells = key if isinstance(key, tuple) else (key,)
    return float in map(type, cells)


def _with_floats(key: Any) -> Any:
    """Return a group key with a float in place of any text that spells a fraction."""
    if isinstance(key, tuple):
        return tuple(map(_with_floats, key))
    value = spelling.key(key)
    return value if isinstance(value, float) else key
