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

PREFIXES = {None: "BIESLUM", "IOB2": "BI", "IOBES": "BIES", "BILOU": "BILU"}
PREFIXES |= {"IO": "I", "suffix": PREFIXES[None]}

_MARK_FIRST = re.compile(r"[BIESLUM][-_].", re.IGNORECASE)
_MARK_LAST = re.compile(r".+[-_][BIESLUM]", re.IGNORECASE)
_MISSPELLED_OUTSIDE = ("", "o", "0", "_", "-")

_ROLES = {
    "O": 0,
    "B": 1,
    "I": 2,
    "M": 2,
    "E": 3,
    "L": 3,
    "S": 4,
    "U": 4,
    "": 5,
}  # As kernels/spans.py.


class Scheme:
    def __init__(self, tags: Vocabulary | None, name: str | None, ignore: Ignore) -> None:
        self.tags, self.name, self.ignore = tags, name, ignore

    @cached
    def ignored(self) -> list[Ignore]:
        """A declared tag may be ignored by name or by id, and given either way."""
        named = enumerate(self.tags.tolist() if self.tags else ())
        alone = () if self.ignore is None else [self.ignore]
        return list(next((pair for pair in named if self.ignore in pair), alone))

    def text_of(self, tag: Label | float) -> str:
        """Return the tag, or the one that an id stands for, with its prefix first.

        The ignored value is empty text.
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
        has_type = prefixed[1:2] == "-" and prefixed[2:]
        if not (prefixed and prefixed[0] in PREFIXES[self.name] and (has_type or not prefixed[1:])):
            raise ValueError(self._objection(tag))
        return prefixed

    def _with_prefix_first(self, tag: str) -> str:
        """Return a tag of this scheme as the others write it, or empty text if it is none."""
        if self.name == "IO" and not tag.startswith("I-"):
            return f"I-{tag}" if _is_bare_type(tag) else ""
        if self.name == "suffix" and len(tag) > 1:
            return f"{tag[-1]}-{tag[:-2]}" if tag[-2] == "-" else ""
        return tag

    def _objection(self, tag: str) -> str:
        form = {"IO": "TYPE", "suffix": "TYPE-{}"}.get(self.name or "", "{}-TYPE")
        forms = ", ".join(map(form.format, PREFIXES[self.name]))
        fits = f"no tag of {self.name}" if self.name else "no scheme"
        message = f"{brief(tag)} fits {fits}: O, {forms}"
        if self.name != "suffix" and re.fullmatch(r".+-[BIESLUM]", tag):
            return f'{message}; if every tag has its prefix last, pass scheme="suffix"'
        if self.name is None and _is_bare_type(tag):
            return f'{message}; if no tag has a prefix, pass scheme="IO"'
        return message

    def normal(self, value: Any) -> Label | float:
        """A user's tag or id as a plain one. It may be the fraction that is ignored."""
        return (
            value
            if isinstance(value, float) and value % 1 and value == self.ignore
            else label_of(value)
        )

    def checked(self, value: Any) -> Label | float:
        self.text_of(tag := self.normal(value))
        return tag


def _is_bare_type(tag: str) -> bool:
    """Return whether a tag can be a type alone, and is no misspelling of another scheme's."""
    return not (tag in _MISSPELLED_OUTSIDE or _MARK_FIRST.match(tag) or _MARK_LAST.fullmatch(tag))


class Types(Labels):
    """A type becomes a label once a span has it. `tags` is an axis of the tags and ids as given."""

    def __init__(self, undo: Undo, scheme: Scheme) -> None:
        super().__init__(undo)
        # So that a column of logits is the id of its tag.
        columns = Vocabulary.numbered(len(scheme.tags)) if scheme.tags else EMPTY
        self.tags, self._scheme = Axis(undo, columns, scheme.checked), scheme
        self.meanings: Array | None = None
        """As `kernels.spans.write` takes them."""
        self._types: list[str] = []
        self._ids = np.empty(0, np.int64)

    def learn_tags(self, columns: dict[str, Values]) -> None:
        self._remember()
        self.tags.learn({**columns, "ignore": self._scheme.ignored})
        texts = list(map(self._scheme.text_of, self.tags.values.tolist()))
        types: dict[str, int] = {}
        firsts: dict[str, int] = {}
        meanings = [
            (
                _ROLES[tag[:1]],
                types.setdefault(tag[2:] or "_", len(types)),
                firsts.setdefault(tag, id),
            )
            for id, tag in enumerate(texts)
        ]
        self.meanings, self._types = np.array(meanings, np.int64).reshape(-1, 3), list(types)
        self._ids = self.ids(self._types)

    def labels_of(self, types: Array) -> Array:
        """The label id of each of some types, which are numbered as in `meanings`."""
        if np.count_nonzero((ids := self._ids.take(types)) < 0):
            self._remember()
            self.learn({"": [self._types[each] for each in np.bincount(types).nonzero()[0]]})
            self._ids = self.ids(self._types)
            return self._ids.take(types)
        return ids

    def _remember(self) -> None:
        before = {"meanings": self.meanings, "_types": self._types, "_ids": self._ids}
        self._undo.append(partial(vars(self).update, before))
