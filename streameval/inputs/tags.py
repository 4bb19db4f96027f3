"""What tags mean, and the axis of the types of span that they mark."""

from __future__ import annotations

import re
from functools import partial
from typing import Any

import numpy as np

from streameval.cached import cached
from streameval.errors import brief
from streameval.inputs.axis import Axis, Undo
from streameval.inputs.labels import Labels
from streameval.inputs.values import Array, Values
from streameval.inputs.vocabulary import EMPTY, Ignore, Label, Vocabulary, label_of

_ALL_PREFIXES = "BIESLUM"
PREFIXES = {
    None: _ALL_PREFIXES,
    "IOB2": "BI",
    "IOBES": "BIES",
    "BILOU": "BILU",
    "IO": "I",
    "suffix": _ALL_PREFIXES,
}
"""The letters that may mark a token's place in its span, by the name of the scheme."""

_MARK_FIRST = re.compile(r"[BIESLUM][-_].", re.IGNORECASE)
_MARK_LAST = re.compile(r".+[-_][BIESLUM]", re.IGNORECASE)
_MISSPELLED_OUTSIDE = ("", "o", "0", "_", "-")
_NO_TYPE = "_"
"""The type of a span whose tags are only prefixes."""

# These are the numbers of kernels/spans.py. Importing them from there would load Numba.
_OUTSIDE, _BEGIN, _INSIDE, _END, _SINGLE, _IGNORED = range(6)
_ROLES = {
    "O": _OUTSIDE,
    "B": _BEGIN,
    "I": _INSIDE,
    "M": _INSIDE,
    "E": _END,
    "L": _END,
    "S": _SINGLE,
    "U": _SINGLE,
    "": _IGNORED,
}
"""A token's role in its span, by its tag's prefix."""


class Scheme:
    """The tags that a Spans takes: any declared `tags`, the scheme's `name`, and `ignore`."""

    def __init__(self, tags: Vocabulary | None, name: str | None, ignore: Ignore) -> None:
        self.tags = tags
        self.name = name
        self.ignore = ignore

    @cached
    def ignored(self) -> list[Ignore]:
        """The values that mark an ignored token. For a declared tag, its id and its name."""
        if self.ignore is None:
            return []
        for id, tag in enumerate(self.tags.tolist() if self.tags else ()):
            if self.ignore in (id, tag):
                return [id, tag]
        return [self.ignore]

    def text_of(self, tag: Label | float) -> str:
        """Return the tag, or the one that an id stands for, with its prefix first.

        The ignored value is empty text. Raise a ValueError for anything that is not a tag.
        """
        if tag in self.ignored:
            return ""
        if not isinstance(tag, str):
            if self.tags is None or not isinstance(tag, int) or not 0 <= tag < len(self.tags):
                raise ValueError(
                    f"{tag} is not the id of a tag; name the ids with tags=, and padding with "
                    f"ignore="
                )
            return self.text_of(self.tags.values[tag])
        if self.tags is not None and self.tags.id_of(tag) < 0:
            raise ValueError(f"{brief(tag)} is not one of the tags ({self.tags})")
        if tag == "O":
            return tag
        prefixed = self._with_prefix_first(tag)
        has_prefix = bool(prefixed) and prefixed[0] in PREFIXES[self.name]
        has_type = prefixed[1:2] == "-" and len(prefixed) > 2
        if not (has_prefix and (has_type or len(prefixed) == 1)):
            raise ValueError(self._why_not_a_tag(tag))
        return prefixed

    def _with_prefix_first(self, tag: str) -> str:
        """Return a tag of this scheme as the others write it, or empty text if it is none."""
        if self.name == "IO" and not tag.startswith("I-"):
            return f"I-{tag}" if _is_bare_type(tag) else ""
        if self.name == "suffix" and len(tag) > 1:
            return f"{tag[-1]}-{tag[:-2]}" if tag[-2] == "-" else ""
        return tag

    def _why_not_a_tag(self, tag: str) -> str:
        """Return the message for text that is no tag of this scheme."""
        form = {"IO": "TYPE", "suffix": "TYPE-{}"}.get(self.name or "", "{}-TYPE")
        forms = ", ".join(map(form.format, PREFIXES[self.name]))
        fits = f"no tag of {self.name}" if self.name else "no scheme"
        message = f"{brief(tag)} fits {fits} (the valid forms are O, {forms})"
        if self.name != "suffix" and re.fullmatch(r".+-[BIESLUM]", tag):
            return f'{message}; if every tag has its prefix last, pass scheme="suffix"'
        if self.name is None and _is_bare_type(tag):
            return f'{message}; if no tag has a prefix, pass scheme="IO"'
        return message

    def normal(self, value: Any) -> Label | float:
        """Return a user's tag or id as a str or an int, or as a float if that is ignored."""
        if isinstance(value, float) and value % 1 and value == self.ignore:
            return value
        return label_of(value)

    def checked(self, value: Any) -> Label | float:
        """Return a user's tag or id as a plain value, or raise a ValueError if it is neither."""
        tag = self.normal(value)
        self.text_of(tag)
        return tag


def _is_bare_type(tag: str) -> bool:
    """Return whether a tag can be a type alone, and is no misspelling of another scheme's."""
    return not (tag in _MISSPELLED_OUTSIDE or _MARK_FIRST.match(tag) or _MARK_LAST.fullmatch(tag))


class SpanTypes(Labels):
    """The axis of the types of span, such as "PER". A type becomes a label once a span has it."""

    def __init__(self, undo: Undo, scheme: Scheme) -> None:
        super().__init__(undo)
        self._scheme = scheme
        # The declared ids come first, so that the number of a column of logits is its tag's id.
        declared_ids = Vocabulary.numbered(len(scheme.tags)) if scheme.tags else EMPTY
        self.tags = Axis(undo, declared_ids, scheme.checked)
        """The axis of the tags and ids, as rows give them."""
        self.meanings: Array | None = None
        """For each of `tags`: its role, its type's number, and the first id of the same tag."""
        self._type_names: list[str] = []
        """The types that any tag has, by their numbers in `meanings`."""
        self._label_ids = np.empty(0, np.int64)
        """The label id of each of those types, which is negative until a span has it."""

    def learn_tags(self, columns: dict[str, Values]) -> None:
        """Give an id and a meaning to each new tag, or raise for the rows of what is no tag."""
        self._note_undo()
        self.tags.learn({**columns, "ignore": self._scheme.ignored})
        type_numbers: dict[str, int] = {}
        first_ids: dict[str, int] = {}  # A tag has two ids if it comes both by name and by number.
        meanings = []
        for id, tag in enumerate(self.tags.values.tolist()):
            text = self._scheme.text_of(tag)
            role = _ROLES[text[:1]]
            type_number = type_numbers.setdefault(text[2:] or _NO_TYPE, len(type_numbers))
            first_id = first_ids.setdefault(text, id)
            meanings.append((role, type_number, first_id))
        self.meanings = np.array(meanings, np.int64).reshape(-1, 3)
        self._type_names = list(type_numbers)
        self._label_ids = self.ids(self._type_names)

    def labels_of(self, types: Array) -> Array:
        """Return the label ids of some spans' types, which are numbered as in `meanings`."""
        ids = self._label_ids.take(types)
        if not np.count_nonzero(ids < 0):
            return ids
        self._note_undo()
        numbers_met = np.bincount(types).nonzero()[0]
        self.learn({"": [self._type_names[number] for number in numbers_met]})
        self._label_ids = self.ids(self._type_names)
        return self._label_ids.take(types)

    def _note_undo(self) -> None:
        """Note how to restore what is known of the tags, in case the update is refused."""
        before = {
            "meanings": self.meanings,
            "_type_names": self._type_names,
            "_label_ids": self._label_ids,
        }
        self._undo.append(partial(vars(self).update, before))
