"""What every accumulator does the same way: commit, merge, compare, copy and save."""

from __future__ import annotations

import base64
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

from streameval import storage
from streameval.accumulators import saving
from streameval.counts.counts import Counts
from streameval.counts.inbox import Inbox
from streameval.counts.pieces import Piece
from streameval.counts.pile import tidied
from streameval.errors import FormatError, InputError, MergeError, brief
from streameval.inputs.batch import Batch, Chunk
from streameval.inputs.keys import agreed_names
from streameval.inputs.vocabulary import Vocabulary, unite_labels
from streameval.kernels.threads import over_spans
from streameval.metrics.intervals import Interval
from streameval.report.layout import counted
from streameval.report.report import Report


class State(NamedTuple):
    """Replaced in one assignment, so an interrupted update is wholly in or wholly out."""

    parts: tuple[Counts, ...]
    seen: Vocabulary
    """An outline of the labels so far, against which new ones are checked."""
    inbox: Inbox | None = None
    key_names: tuple[str, ...] = ()
    """The first names that the columns of `by` had. They only guard their order."""


class Accumulator(ABC):
    """Settings, plus counts that add up the same way however the rows are split."""

    _kind: ClassVar[str]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        super().__init_subclass__()
        if kind:
            cls._kind = kind
            saving.KINDS[kind] = cls

    def __init__(self, settings: dict[str, Any], blank: Counts, pieces: Sequence[Piece]) -> None:
        """`settings` are the constructor's arguments, in the one form that JSON can hold."""
        self._settings, self._blank, self._pieces = settings, blank, tuple(pieces)
        self._start()

    @abstractmethod
    def _read(self, *args: Any, **kwargs: Any) -> Batch:
        """Check the shapes of `update`'s arguments."""

    @abstractmethod
    def _count(self, chunk: Chunk, known: Vocabulary) -> Counts | None:
        """Check and count the rows of a chunk that the mask has kept."""

    @abstractmethod
    def compute(self, *metrics: str, zero_division: float = 0.0) -> dict[Any, Any]:
        """The named metrics, or all the usual ones."""

    @abstractmethod
    def report(self, *, intervals: bool = False) -> Report:
        """A summary that prints as a table."""

    def update(self, *args: Any, **kwargs: Any) -> Self:
        """Count a batch. If any of it is refused, none of it is counted."""
        batch = self._read(*args, **kwargs)
        self._commit(self._tally(batch, self._state.seen), batch.key_names)
        return self

    @property
    def rows(self) -> int:
        """How many rows have been counted, whatever their weights."""
        return sum(part.rows for part in self._parts())

    def merge(self, *others: Self) -> Self:
        """Add the counts of accumulators with the same settings to this one."""
        for other in others:
            self._check_mergeable(other)
        try:
            parts = [part for other in others for part in other._parts() if part.tables]
            self._commit(parts, *(other._state.key_names for other in others))
        except InputError as error:
            raise MergeError(f"cannot merge: {error}") from None
        return self

    def __add__(self, other: Self) -> Self:
        return self.copy().merge(other) if isinstance(other, Accumulator) else NotImplemented

    def __radd__(self, other: int) -> Self:
        """For `sum`, which starts from 0."""
        return self.copy() if type(other) is int and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Accumulator):
            return NotImplemented
        return self._described() == other._described() and self._counts() == other._counts()

    def empty_like(self) -> Self:
        """A new accumulator with the same settings and no rows."""
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        twin._start()
        return twin

    def copy(self) -> Self:
        return self.empty_like().merge(self)

    def reset(self) -> Self:
        """Forget every row, and every label that was found rather than declared."""
        with self._lock:
            self._state = State((), self._blank.labels)
        return self

    def to_bytes(self) -> bytes:
        """The saved form, which `streameval.from_bytes` opens."""
        return saving.to_bytes(self)

    def save(self, path: storage.PathLike) -> None:
        """Write a file that `streameval.load` opens. If this fails, an older file stays whole."""
        storage.write(path, self.to_bytes())

    def state_dict(self) -> dict[str, str]:
        """The saved form as text, for a checkpoint that holds only plain values."""
        return {"state": base64.b64encode(self.to_bytes()).decode()}

    def load_state_dict(self, state: Mapping[str, str]) -> None:
        """Replace the counts with those of a `state_dict` that has the same settings."""
        try:
            data = base64.b64decode(state["state"])
        except (KeyError, TypeError, ValueError):
            raise FormatError("this is not an accumulator's state_dict") from None
        loaded = self.empty_like().merge(saving.from_bytes(data))
        with self._lock:
            self._state = loaded._state

    def __reduce__(self) -> tuple[Any, ...]:
        return saving.from_bytes, (self.to_bytes(),)

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def __repr__(self) -> str:
        return f"<{self._kind}: {counted(self.rows, 'row')}{self._summary()}>"

    def _summary(self) -> str:
        return ""

    @property
    def _core(self) -> Accumulator:
        """The accumulator inside any wrappers, whose settings say what the labels are."""
        return self

    def _with_settings(self, **changes: Any) -> Self:
        """An empty accumulator with some of the core's settings changed."""
        return self._from_settings(self._settings | changes)

    def _column_roles(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The arguments of `update` that must be given a column, and those that may be."""
        return (), ("y_true", "y_pred", "y_score", "sample_weight")

    def _measures(self, names: Sequence[str]) -> dict[str, float]:
        """Plain numbers over all the rows, for gates and loggers."""
        return self.compute(*names)

    @abstractmethod
    def _interval(self, name: str) -> Interval:
        """The 95% interval of one of `_measures`."""

    def _entry(self, intervals: bool = False) -> dict[str, Any]:
        """As a report lists a group or window."""
        return {"rows": self.rows, "metrics": self._measures(())}

    def _start(self) -> None:
        self._lock = threading.RLock()
        self._state = State((), self._blank.labels)

    def _described(self) -> dict[str, Any]:
        return {"kind": self._kind, "settings": self._settings}

    @classmethod
    def _from_settings(cls, settings: Mapping[str, Any]) -> Self:
        return cls(**settings)

    def _holding(self, counts: Counts, key_names: tuple[str, ...] = ()) -> Self:
        twin = self.empty_like()
        twin._commit([counts] if counts.tables else [], key_names or self._state.key_names)
        return twin

    def _tally(self, batch: Batch, known: Vocabulary) -> list[Counts]:
        def task(start: int, stop: int) -> Sequence[Counts]:
            return self._tally_span(batch, known, start, stop)

        return [part for parts in over_spans(task, batch.rows, batch.work) for part in parts]

    def _tally_span(
        self, batch: Batch, known: Vocabulary, start: int, stop: int
    ) -> Sequence[Counts]:
        parts: Sequence[Counts] = ()
        for chunk in batch.chunks(start, stop):
            with chunk.locating_errors():
                chunk.apply_mask()
                counts = self._count(chunk, known) if len(chunk) else None
            if counts is not None:
                known = self._admit(known, [counts])
                parts = tidied([*parts, counts], self._sum)
        return parts

    def _admit(self, seen: Vocabulary, parts: Sequence[Counts]) -> Vocabulary:
        """The outline with these parts' labels in it. Raises if they cannot join it."""
        return unite_labels([seen, *(part.labels.outline() for part in parts)]).outline()

    def _sum(self, parts: Sequence[Counts]) -> Counts:
        return self._folded(Counts.sum(parts))

    def _folded(self, counts: Counts, depth: int = 0) -> Counts:
        """With old buckets folded together. `depth` is how many wrappers are outside this one."""
        return counts

    def _check_keys(self, parts: Sequence[Counts], depth: int = 0) -> None:  # noqa: B027
        """Raise if the keys of these parts, which are all there would be, cannot stand together."""

    def _commit(self, parts: Sequence[Counts], *key_names: tuple[str, ...]) -> None:
        with self._lock:
            state = self._state
            seen = self._admit(state.seen, parts)
            self._check_keys([*state.parts, *parts])
            names = agreed_names(state.key_names, *key_names) if parts else state.key_names
            # An inbox vouches for labels within the old outline, and the new one holds that.
            self._state = State(tidied([*state.parts, *parts], self._sum), seen, state.inbox, names)

    def _parts(self) -> tuple[Counts, ...]:
        return self._state.parts

    def _counts(self) -> Counts:
        """Everything counted so far, as one value that later updates leave alone."""
        with self._lock:
            if not (parts := self._parts()):
                return self._blank
            counts = self._sum(parts)
            self._state = self._state._replace(parts=(counts,))
            return counts

    def _fault(self, counts: Counts) -> str:
        """Why these well-formed counts cannot be this accumulator's, or nothing if they can."""
        return ""

    def _check_mergeable(self, other: object) -> None:
        if not isinstance(other, Accumulator):
            raise MergeError(f"cannot merge a {type(other).__name__}; to merge a list, use *shards")
        if difference := _difference(self._described(), other._described()):
            raise MergeError(f"cannot merge accumulators whose settings differ: {difference}")


def check_template(template: object) -> None:
    if not isinstance(template, Accumulator):
        raise InputError(
            f"the template must be an accumulator, such as Multiclass(), not {brief(template)}"
        )


def _difference(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> str:
    for name, value in ours.items():
        if value != theirs[name]:
            if isinstance(value, dict):
                return _difference(value, theirs[name])
            if isinstance(value, list) and isinstance(theirs[name], list):
                ours, theirs = (
                    {f"{name}[{i}]": v for i, v in enumerate(each)}
                    for each in (value, theirs[name])
                )
                if len(ours) == len(theirs):
                    return _difference(ours, theirs)
                return f"{name} has {len(ours)} values in one and {len(theirs)} in the other"
            return f"{name} is {brief(value)} in one and {brief(theirs[name])} in the other"
    return ""
