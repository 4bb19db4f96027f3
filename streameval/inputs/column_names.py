"""The one rule that matches named columns to labels, for files, data frames and clusters.

Columns that are all named after the labels are put in the labels' order. Columns whose names say
nothing about labels keep their order. Names that contradict that order are refused.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from streameval.errors import InputError, brief

Names: TypeAlias = tuple[Any, ...]
Places: TypeAlias = list[int | None]
"""For each column, the place of the label that it is named after."""

_SEPARATOR = re.compile(r"[_.: ()\[\]]")
_WHOLE_NUMBER = re.compile(r"(-?[0-9]{1,19})(\.0+)?")
_WORD = re.compile(r"[^\W\d_]{2}|[^\x00-\x7f]")
"""Two letters in a row, or any character outside ASCII, which may be a word by itself."""
_USUAL_NAMES_OF_NUMBERS = {
    **dict.fromkeys(["false", "no", "neg", "negative"], 0),
    **dict.fromkeys(["true", "yes", "pos", "positive"], 1),
}
_SHORTEST_ABBREVIATION = 3
_MAX_LABELS_SEARCHED = 200
"""Looking for every label inside every name takes quadratic time."""


class Matching(NamedTuple):
    """How the columns of several arguments line up with the labels."""

    orders: dict[str, tuple[int, ...]]
    """For each argument whose columns have to move, the column of each label."""
    unmatched: dict[str, Names]
    """The column names of each argument that keeps its order without naming every label."""


def match_columns(columns: Mapping[str, Names], labels: Names, accepts_ids: bool) -> Matching:
    """Match each argument's column names to `labels`, or raise if they contradict their order.

    With `accepts_ids`, a column may also be named after a label's id.
    """
    matching = Matching({}, {})
    for argument, names in columns.items():
        if len(names) != len(labels) or len(names) < 2:
            continue
        order = _order_of(argument, names, labels, accepts_ids)
        if order is None and not _are_defaults(names):
            matching.unmatched[argument] = names
        elif order:
            matching.orders[argument] = order
    if len(matching.unmatched) > 1:
        (first, first_names), *others = matching.unmatched.items()
        for argument, names in others:
            check_same_order(argument, names, first_names, first)
    return matching


def check_label_order(argument: str, names: Sequence[Any], labels: Sequence[Any]) -> None:
    """Raise unless values with these names can be taken in order for `labels`."""
    matching = match_columns({argument: tuple(names)}, tuple(labels), accepts_ids=False)
    if matching.orders:
        raise InputError(
            f"{argument} is in the order {brief(list(names))}, but the labels are "
            f"{brief(list(labels))}; reorder one of them"
        )


@lru_cache(maxsize=32)
def check_same_order(argument: str, names: Names, earlier: Names, owner: str) -> None:
    """Raise if an argument's column names are the `earlier` ones of `owner`, in another order."""
    if len(names) != len(earlier) or names == earlier:
        return
    texts = _texts(names)
    earlier_texts = _texts(earlier)
    if _count_up(texts) and _count_up(earlier_texts):
        return
    for reading in readings(earlier_texts):
        candidates = _candidates(texts, tuple(reading), accepts_ids=False)
        if any(map(_is_out_of_order, candidates)):
            raise InputError(
                f"{argument} has its columns in the order {brief(list(names))}, but {owner} has "
                f"{brief(list(earlier))}; reorder one of them, or name the labels with labels="
            )


@lru_cache(maxsize=32)
def check_beside_numbers(argument: str, names: Names) -> None:
    """Raise if unmatched columns name other things than the numbers that rows give as labels.

    Nothing then says which number each name stands for.
    """
    if _are_words(names) or _are_misnumbered(names):
        raise InputError(
            f"{argument} has the columns {brief(list(names))}, which are not named after the "
            "labels, so the label of each is not known; say which number has which name, as in "
            'labels={0: "name", 1: "other"}, or name each column after its label, as in p0, p1. '
            "If the labels are text, list them in labels="
        )


def readings(names: Sequence[str]) -> list[list[str]]:
    """Return the labels that a set of column names may stand for.

    The first reading is the shortest: `p_a`, `a_prob` and `p0` lose what all the names share. The
    second is the names as they are, and the others lose only some of what they share.
    """
    names = [name.strip() for name in names]
    trimmed = []
    for unprefixed in _without_prefixes(names):
        backwards = [name[::-1] for name in unprefixed]
        for unsuffixed in _without_prefixes(backwards):
            trimmed.append([name[::-1] for name in unsuffixed])
    shortest = trimmed[-1]
    stems = {name.rstrip("0123456789") for name in shortest}
    if len(stems) == 1:
        stem = stems.pop()
        shortest = [name.removeprefix(stem) for name in shortest]
    if not all(shortest):
        shortest = names
    return [reading for reading in (shortest, *trimmed) if all(reading)] or [names]


@lru_cache(maxsize=32)
def _order_of(
    argument: str, names: Names, labels: Names, accepts_ids: bool
) -> tuple[int, ...] | None:
    """Return each label's column, () if none has to move, or None if some label has none."""
    if names == labels:
        return ()
    if _are_defaults(names):
        if set(names) == set(labels):
            raise InputError(
                f"{argument} has its columns in the order {brief(list(names))}, which may be "
                f"positions or the labels {brief(list(labels))}; name them after their labels, "
                "as in p0, p1, or pass an array in the labels' order"
            )
        return None
    texts = _texts(names)
    is_contradicted = False
    for places in _candidates(texts, labels, accepts_ids):
        columns = {place: column for column, place in enumerate(places) if place is not None}
        if len(columns) == len(labels):
            if not _is_out_of_order(places):
                return ()
            return tuple(columns[place] for place in range(len(labels)))
        is_contradicted |= _is_out_of_order(places)
    if not is_contradicted or _count_up(texts):
        return None
    if labels == tuple(range(len(labels))):
        return None  # These labels may only count the columns. `check_beside_numbers` decides.
    raise InputError(
        f"{argument} has the columns {brief(list(names))}, which cannot be taken in order for the "
        f"labels {brief(list(labels))}, since some are named like others; name every column "
        "after its label, or list the columns in the labels' order"
    )


def _candidates(names: list[str], labels: Names, accepts_ids: bool) -> Iterator[Places]:
    """Yield the ways in which the names may refer to labels, the most literal first."""
    shortest, *longer = readings(names)
    every_reading = [names, shortest, *longer]
    if isinstance(labels[0], str):
        exact = {label: place for place, label in enumerate(labels)}
        folded = {_folded(label): place for place, label in enumerate(labels)}
        for reading in every_reading:
            yield [exact.get(name) for name in reading]
            yield [folded.get(_folded(name)) for name in reading]
        if len(labels) <= _MAX_LABELS_SEARCHED:
            texts = [_folded(label) for label in labels]
            yield _places_of_labels_inside(names, texts)
            yield [_place_of_abbreviation(_folded(name), texts) for name in shortest]
        if not accepts_ids:
            return
        labels = tuple(range(len(labels)))
    numbers: dict[int | None, int] = {label: place for place, label in enumerate(labels)}
    for reading in every_reading:
        yield [numbers.get(_number_in(name, has_usual_names=len(labels) == 2)) for name in reading]


def _places_of_labels_inside(names: list[str], labels: list[str]) -> Places:
    """Return the place of the label inside each name, as `dog` is in `pDog` beside `pCat`.

    It must cover all that the name does not share with the others. Of several, the longest wins.
    """
    names = [_folded(name) for name in names]
    prefix_length = _shared_length(names)
    suffix_length = _shared_length([name[::-1] for name in names])
    places: Places = []
    for name in names:
        unshared = name[prefix_length : len(name) - suffix_length]
        inside = [label for label in labels if unshared and unshared in label and label in name]
        places.append(labels.index(max(inside, key=len)) if inside else None)
    return places


def _place_of_abbreviation(name: str, labels: list[str]) -> int | None:
    """Return the place of the only label that starts with a name, as `negative` does with `neg`."""
    if len(name) < _SHORTEST_ABBREVIATION or not name.isalpha():
        return None
    places = [place for place, label in enumerate(labels) if label.startswith(name)]
    return places[0] if len(places) == 1 else None


def _is_out_of_order(places: Places) -> bool:
    """Return whether some column is named after the label of another place."""
    return any(place not in (None, column) for column, place in enumerate(places))


@lru_cache(maxsize=32)
def _are_defaults(names: Names) -> bool:
    """Return whether these are the names that pandas or Polars give to unnamed columns."""
    places = range(len(names))
    return names in (tuple(places), tuple(f"column_{place}" for place in places))


def _count_up(names: list[str]) -> bool:
    """Return whether the names only number the columns, from 0 or from 1."""
    numbers = [_number_in(name) for name in readings(names)[0]]
    return numbers in (list(range(len(names))), list(range(1, len(names) + 1)))


def _are_words(names: Names) -> bool:
    """Return whether the names differ by words, and not only by a number or a letter."""
    texts = [_folded(name) for name in _texts(names)]
    shared = _shared_length(texts)
    if all(len(name) <= shared + 1 and name.isascii() for name in texts):
        return False
    shortest = readings(texts)[0]
    return any(map(_WORD.search, shortest)) and not any(map(_WHOLE_NUMBER.fullmatch, shortest))


def _are_misnumbered(names: Names) -> bool:
    """Return whether some name is the number of another column's place."""
    texts = _texts(names)
    candidates = _candidates(texts, tuple(range(len(texts))), accepts_ids=False)
    return not _count_up(texts) and any(map(_is_out_of_order, candidates))


def _number_in(name: str, has_usual_names: bool = False) -> int | None:
    """Return the number that a name is, or None. With `has_usual_names`, "no" is 0 and so on."""
    match = _WHOLE_NUMBER.fullmatch(name)
    if match:
        return int(match[1])
    return _USUAL_NAMES_OF_NUMBERS.get(_folded(name)) if has_usual_names else None


def _texts(names: Names) -> list[str]:
    return [str(name).strip() for name in names]


def _folded(text: str) -> str:
    """Return text in a form that ignores case, and how accents are encoded."""
    return unicodedata.normalize("NFC", text).casefold()


def _shared_length(names: list[str]) -> int:
    """Return how many characters all the names start with."""
    length = 0
    for characters in zip(*names, strict=False):
        if len(set(characters)) > 1:
            break
        length += 1
    return length


def _without_prefixes(names: list[str]) -> list[list[str]]:
    """Return the names as they are, and then without more and more of the words they start with."""
    prefixes = ["", *(names[0][: mark.end()] for mark in _SEPARATOR.finditer(names[0]))]
    shared = [prefix for prefix in prefixes if all(name.startswith(prefix) for name in names)]
    return [[name.removeprefix(prefix) for name in names] for prefix in shared]
