"""Reading tagged sentences: lists of tags, or padded ids or logits."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streameval.errors import InputError, RowError, brief
from streameval.inputs.batch import Chunk, as_mask
from streameval.inputs.blocks import Array, Block, Ragged, as_matrix, as_ragged, offsets_of, take
from streameval.inputs.device import DeviceScores, on_device
from streameval.inputs.labels import Ignore, coded, ignored_rows, labels_in
from streameval.inputs.scores import Scores
from streameval.inputs.vocabulary import Label, Vocabulary

PREFIXES = {None: "BIESLU", "IOB2": "BI", "IOBES": "BIES", "BILOU": "BILU"}

_ROLES = {"O": 0, "B": 1, "I": 2, "E": 3, "L": 3, "S": 4, "U": 4}  # As kernels/spans.py has them.


@dataclass(frozen=True)
class Tagged:
    """`roles` and `types` have a true and a predicted row, with a column per token."""

    offsets: Array
    roles: Array
    types: Array
    names: Vocabulary
    """Of the types."""
    correct: Array


@dataclass(frozen=True)
class TagReader:
    tags: Vocabulary | None
    scheme: str | None
    ignore: Ignore

    @cached_property
    def _ignored(self) -> list[Ignore]:
        """A declared tag may be ignored by name or by id, and given either way."""
        named = enumerate(self.tags.tolist() if self.tags else ())
        return list(
            next(
                (pair for pair in named if self.ignore in pair),
                () if self.ignore is None else [self.ignore],
            )
        )

    def checked(self, tag: Label) -> str:
        """The tag, or the one that an id stands for. The ignored value is empty text."""
        if tag in self._ignored:
            return ""
        if not isinstance(tag, str):
            if self.tags is None or not isinstance(tag, int) or not 0 <= tag < len(self.tags):
                raise ValueError(
                    f"{tag} is not the id of a tag; name the ids with tags=, and padding with "
                    f"ignore="
                )
            return self.checked(self.tags.values[tag])
        if self.tags is not None and self.tags.find([tag])[0] < 0:
            raise ValueError(f"{brief(tag)} is not one of the tags ({self.tags})")
        prefixes = PREFIXES[self.scheme]
        if tag != "O" and not (
            tag and tag[0] in prefixes and (len(tag) == 1 or (tag[1] == "-" and tag[2:]))
        ):
            forms = ", ".join(f"{prefix}-TYPE" for prefix in prefixes)
            raise ValueError(
                f"{brief(tag)} fits {f'no tag of {self.scheme}' if self.scheme else 'no scheme'}: "
                f"O, {forms}"
            )
        return tag

    def read(self, chunk: Chunk) -> Tagged:
        true = as_ragged("y_true", chunk.read("y_true"))
        with _locating(true, None):
            items = coded("y_true", true.items)
            keep = np.ones(len(items), bool)
            for each in self._ignored:
                keep &= ~ignored_rows("y_true", items, each)
        if "token_mask" in chunk:
            width = chunk.batch.columns["token_mask"].shape[1]
            keep &= as_mask(as_matrix("mask", chunk.read("token_mask"), width)).reshape(-1)
        kept = None if keep.all() else np.flatnonzero(keep)
        predicted = self._predictions(chunk, true, kept)
        with _locating(true, kept):
            sides = [
                labels_in(name, block, self.ignore).converted(self.checked)
                for name, block in (
                    ("y_true", items if kept is None else take(items, kept)),
                    ("y_pred", predicted),
                )
            ]
        tags = Vocabulary.found(*(side.values for side in sides))
        ids = np.stack([side.spread(tags.find(side.values).astype(np.int32)) for side in sides])
        types = [tag[2:] or "_" for tag in tags.tolist()]
        names = Vocabulary.found(types)
        roles = np.array([_ROLES[tag[:1] or "O"] for tag in tags.tolist()], np.int8)
        return Tagged(
            offsets_of(keep)[true.offsets],
            roles[ids],
            names.find(types)[ids],
            names,
            ids[0] == ids[1],
        )

    def _predictions(self, chunk: Chunk, true: Ragged, kept: Array | None) -> Block:
        given = chunk.batch.columns["y_pred"]
        if len(given.shape) == 3:
            if (
                self.tags is None
                or given.shape[2] != len(self.tags)
                or (true.lengths != given.shape[1]).any()
            ):
                raise InputError(
                    f"logits of shape {given.shape} need tags= to name each of their columns, "
                    "and y_true padded to their length"
                )
            with _locating(true, kept, given.name):
                return _logits(chunk, kept).top()
        predicted = as_ragged("y_pred", chunk.read("y_pred"))
        if len(uneven := np.flatnonzero(true.lengths != predicted.lengths)):
            ours, theirs = predicted.lengths[uneven[0]], true.lengths[uneven[0]]
            problem = f"at position {min(ours, theirs)} one sentence ends: {ours} tags for {theirs}"
            raise SentenceError("y_pred", uneven, problem)
        return predicted.items if kept is None else take(predicted.items, kept)


class SentenceError(RowError):
    noun = "sentence"


def _logits(chunk: Chunk, kept: Array | None) -> Scores:
    given = chunk.batch.columns["y_pred"]
    if on_device(given.array):
        tensor = given.array[chunk.start : chunk.stop]
        return DeviceScores(
            (tensor if chunk.kept is None else tensor[chunk.kept]).flatten(0, 1), "raw", kept
        )
    logits = np.asarray(chunk.read("y_pred"), None if given.array is not None else float).reshape(
        -1, given.shape[2]
    )
    return Scores(logits if kept is None else logits[kept], "raw")


@contextmanager
def _locating(sentences: Ragged, kept: Array | None, name: str = "") -> Iterator[None]:
    """Makes errors about tokens name their sentence and position."""
    try:
        yield
    except RowError as error:
        tokens = error.rows if kept is None else kept[error.rows]
        rows = sentences.row_of(tokens)
        position = tokens[0] - sentences.offsets[rows[0]]
        raise SentenceError(
            name or error.argument, rows, f"at position {position}, {error.problem}"
        ) from None
