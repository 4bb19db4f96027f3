"""What every accumulator does the same way: commit, merge, compare, copy and save."""

from __future__ import annotations

import base64
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from math import isnan
from typing import Any, ClassVar, Self

from streameval import storage
from streameval.accumulators import saving
from streameval.accumulators.provenance import UNKNOWN, Provenance
from streameval.counts.counts import Counts
from streameval.counts.ledger import Ledger
from streameval.counts.slots import Dimension
from streameval.counts.task import Task
from streameval.errors import (
    FormatError,
    GateError,
    InconclusiveError,
    InputError,
    MergeError,
    brief,
)
from streameval.inputs.axis import Undo
from streameval.inputs.batch import Batch
from streameval.inputs.clocks import Clock
from streameval.metrics.doubt import Doubt
from streameval.metrics.gates import Gate
from streameval.metrics.metric import Named
from streameval.metrics.names import as_tuple, parse
from streameval.metrics.queries import STRICT, ZeroDivision
from streameval.metrics.sampler import USUAL, Interval, Sampler
from streameval.metrics.verdicts import FAILED, PASSED, Verdict, overall
from streameval.report.gate_sentences import why_not_passed
from streameval.report.report import Report
from streameval.report.words import counted

_UNSAVED = {"unknown": "error", "timezone": "UTC"}
"""These defaults, and options that are off, are left out, so that older releases can open it."""


class Accumulator(ABC):
    """Settings, plus counts that add up the same way however the rows are split.

    It is the base of every kind, and is not made directly.

    >>> import streameval as se
    >>> isinstance(se.Binary(), se.Accumulator)
    True
    """

    _kind: ClassVar[str]
    _headline: ClassVar[tuple[str, ...]]
    _template: Accumulator | None = None
    """Another accumulator, if this one takes its labels and their rules from that."""
    _clock: Clock | None = None
    _hints: Mapping[str, Any] = {}
    """Facts that are saved with the settings, but that `==` and `merge` do not compare."""
    _provenance: Provenance = UNKNOWN

    def __init_subclass__(cls, kind: str | None = None) -> None:
        super().__init_subclass__()
        if kind:
            cls._kind = kind
            saving.KINDS[kind] = cls

    def __init__(
        self,
        settings: dict[str, Any],
        task: Task,
        dimensions: Sequence[Callable[[Undo], Dimension]] = (),
    ) -> None:
        # `settings` are the public constructor's arguments, in the one form that JSON can hold.
        self._settings, self._ledger = settings, Ledger(task, dimensions)

    def compute(self, *metrics: Named, zero_division: ZeroDivision = None) -> dict[Any, Any]:
        """The named `metrics`, or all the usual ones.

        `zero_division`, which is 0, 1 or NaN, stands in for a rate with nothing to divide by.
        By default it is 0, or NaN for a rate where lower is better.

        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).compute("recall")
        {'recall': 0.5}
        """
        with self._ledger.lock:
            return self._computed(self._headline_of(self._ledger.counts()), metrics, zero_division)

    @abstractmethod
    def report(self, *, intervals: bool = False, metrics: Named | Sequence[Named] = ()) -> Report:
        """A summary that prints as a table.

        `intervals` adds 95% intervals, and `metrics` adds more names or Metrics.

        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).report().rows
        4
        """

    def require(
        self, *conditions: str | Gate, metrics: Named | Sequence[Named] = ()
    ) -> dict[str, float]:
        """Raise GateError unless all `conditions` hold over all the rows. Returns their values.

        A condition is text such as "f1_macro>=0.9" or "recall.low>0.8", for the low end of its 95%
        interval, or a comparison such as `cost <= 2`. The text may name any of your own `metrics`.
        If none fails but one is not known to hold, the error is an InconclusiveError.

        >>> import streameval as se
        >>> acc = se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0])
        >>> acc.require("precision>=0.9")
        {'precision': 1.0}
        >>> acc.require("recall>=0.9")
        Traceback (most recent call last):
        streameval.errors.GateError: recall>=0.9, but it is 0.5
        """
        from streameval.accumulators.gating import Judge

        gates = [Gate.parse(each, as_tuple(metrics)) for each in conditions]
        if not gates:
            raise InputError('require needs a condition, such as "recall>=0.8"')
        judge = Judge(self, gates)
        verdicts = [judge.of_total(gate) for gate in gates]
        values = {gate.name: each["value"] for gate, each in zip(gates, verdicts, strict=True)}
        raise_unless_passed(verdicts, values)
        return values

    def accept(self, *, gaps: bool = False, skipped_rows: bool = False) -> Self:
        """Let gates and alarms pass although a follower could not count every row.

        `gaps` accepts the gaps that it recorded in its log, and `skipped_rows` the bad rows that it
        left out. Reports still show both.

        >>> import streameval as se
        >>> se.Binary().update([1], [1]).accept(gaps=True).require("recall>=0.9")
        {'recall': 1.0}
        """
        self._provenance = self._provenance.accepting(gaps, skipped_rows)
        return self

    def update(self, *args: Any, **kwargs: Any) -> Self:
        """Count a batch. If any of it is refused, none of it is counted.

        Each kind has its own `args` and `kwargs`.

        >>> import streameval as se
        >>> se.Binary().update([0, 1], [1, 1]).rows
        2
        """
        self._ledger.add(self._read(*args, **kwargs))
        return self

    @property
    def rows(self) -> int:
        """How many rows have been counted, whatever their weights."""
        with self._ledger.lock:
            return self._ledger.counts().rows

    def merge(self, *others: Self, allow_overlap: bool = False) -> Self:
        """Add the counts of `others`, which have the same settings, to this one.

        Two states that were read from the same rows of a file are refused, unless `allow_overlap`.

        >>> import streameval as se
        >>> se.Binary().update([0], [0]).merge(se.Binary().update([1], [0])).accuracy()
        0.5
        """
        for other in others:
            if not isinstance(other, Accumulator):
                kind = type(other).__name__
                raise MergeError(f"cannot merge a {kind}; to merge a list, use *shards")
            if difference := self._difference(other):
                raise MergeError(f"cannot merge accumulators whose settings differ: {difference}")
        keeps = {each._setting("keep") for each in (self, *others)} - {None}
        if len(keeps) > 1:
            raise MergeError(f"cannot merge accumulators that keep {sorted(keeps)} windows")
        if keeps and self._setting("keep") is None:  # Another's windows may have been folded.
            self._become(self._changed("keep", *keeps).merge(*others, allow_overlap=allow_overlap))
            return self
        counts = [other._counts() for other in others]
        with self._ledger.lock:
            provenance = self._provenance
            for other in others:
                if not allow_overlap and provenance.contents.overlaps(other._provenance.contents):
                    raise MergeError(
                        "cannot merge states that hold the same rows of a file, as those would "
                        "count twice; leave one out, or pass allow_overlap=True if the rows only "
                        "look alike"
                    )
                provenance += other._provenance
            try:
                self._ledger.merge(counts)
            except InputError as error:
                raise MergeError(f"cannot merge: {error}") from None
            self._provenance = provenance
        return self

    def __add__(self, other: Self) -> Self:
        return self.copy().merge(other) if isinstance(other, Accumulator) else NotImplemented

    def __radd__(self, other: int) -> Self:
        """For `sum`, which starts from 0."""
        return self.copy() if type(other) is int and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Accumulator):
            return NotImplemented
        return not self._difference(other) and self._compared() == other._compared()

    def empty_like(self) -> Self:
        """A new accumulator with the same settings and no rows.

        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).empty_like()
        <Binary: 0 rows>
        """
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _ledger=self._ledger.empty_like(), _provenance=UNKNOWN)
        return twin

    def copy(self) -> Self:
        """A new accumulator with the same settings and rows.

        >>> import streameval as se
        >>> acc = se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0])
        >>> acc.copy().update([1], [1]).rows, acc.rows
        (5, 4)
        """
        return self._holding(self._counts(), self._provenance)

    def reset(self) -> Self:
        """Forget every row, and every label that was found rather than declared.

        >>> import streameval as se
        >>> se.Multiclass().update([0, 1, 1, 2], [0, 1, 2, 2]).reset().labels
        []
        """
        self._ledger.become(self._ledger.empty_like())
        self._provenance = UNKNOWN
        return self

    def to_bytes(self) -> bytes:
        """The saved form, which `streameval.from_bytes` opens.

        >>> import streameval as se
        >>> se.from_bytes(se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).to_bytes()).rows
        4
        """
        return saving.to_bytes(self)

    def save(self, path: storage.PathLike) -> None:
        """Write a file at `path` that `streameval.load` opens. If that fails, an older one stays.

        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).save("model.state")
        >>> se.load("model.state").rows
        4
        """
        storage.write(path, self.to_bytes())

    def state_dict(self) -> dict[str, str]:
        """The saved form as text, for a checkpoint that holds only plain values.

        >>> import streameval as se
        >>> list(se.Binary().state_dict())
        ['state']
        """
        return {"state": base64.b64encode(self.to_bytes()).decode()}

    def load_state_dict(self, state: Mapping[str, str]) -> None:
        """Replace the counts with those in `state`, from `state_dict` with the same settings.

        >>> import streameval as se
        >>> acc = se.Binary()
        >>> acc.load_state_dict(se.Binary().update([1], [1]).state_dict())
        >>> acc.rows
        1
        """
        try:
            data = base64.b64decode(state["state"])
        except (KeyError, TypeError, ValueError):
            raise FormatError("this is not an accumulator's state_dict") from None
        self._become(self.empty_like().merge(saving.from_bytes(data)))

    def __reduce__(self) -> tuple[Any, ...]:
        return saving.reduced(self)

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def __repr__(self) -> str:
        return f"<{self._kind}: {counted(self.rows, 'row')}{self._summary()}>"

    def _summary(self) -> str:
        return ""

    def _read(self, *args: Any, **kwargs: Any) -> Batch:
        """Check the shapes of `update`'s arguments."""
        return self._ledger.task.read(*args, **kwargs)

    def _counts(self) -> Counts:
        """Everything counted so far, as one value that later updates leave alone."""
        with self._ledger.lock:
            return self._ledger.counts().settled()

    def _compared(self) -> Counts:
        """Return the counts that `==` compares."""
        return self._counts()

    def _holding(self, counts: Counts, provenance: Provenance = UNKNOWN) -> Self:
        twin = self.empty_like()
        twin._ledger.merge([counts])
        twin._provenance = provenance
        return twin

    def _become(self, other: Self) -> None:
        """Take over the settings and counts of an accumulator that nobody else has."""
        with self._ledger.lock:
            self._ledger.become(other._ledger)
            vars(self).update(vars(other), _ledger=self._ledger)

    def _headline_of(self, counts: Counts) -> Counts:
        """Return the counts that headline values are of. They leave out provisional windows."""
        return counts

    def _fault(self, counts: Counts) -> str:
        """Why these well-formed counts cannot be this accumulator's, or nothing if they can."""
        return "" if self._template is None else self._template._fault(counts)

    def _computed(
        self, counts: Counts, metrics: Sequence[Named], zero_division: ZeroDivision
    ) -> Any:
        values = self._values(counts, metrics, zero_division)
        return {name: float(value) for name, value in values.items()}

    @property
    def _core(self) -> Accumulator:
        return self if self._template is None else self._template._core

    def _overall(self) -> Accumulator:
        """All the rows, without groups or windows. Only such a one has the next methods."""
        return self

    def _values(
        self, counts: Counts, metrics: Sequence[Named], zero_division: ZeroDivision
    ) -> dict[str, Any]:
        """What `compute` gives, or where the counts have a key, an array of that for each name."""
        raise NotImplementedError

    def _doubt(self, counts: Counts) -> Doubt:
        raise NotImplementedError

    def _report(self, doubt: Doubt, intervals: bool, more: Sequence[Named]) -> Report:
        raise NotImplementedError

    def _uncertainty(self, doubt: Doubt, more: Sequence[Named]) -> dict[str, Any]:
        """What a report lists of it for a group or window."""
        raise NotImplementedError

    def _interval(self, name: Named, sampler: Sampler = USUAL) -> Interval:
        doubt = self._doubt(self._counts())
        return doubt.interval(parse(name, doubt.evidence), sampler)

    def _measure(self, name: Named, end: str, is_gated: bool) -> float:
        """A metric's value, or an end of its 95% interval. To a gate, an undefined one is NaN."""
        options: dict[str, Any] = {"zero_division": STRICT} if is_gated else {}
        value = float(self.compute(name, **options)[str(name)])
        if end and not (is_gated and isnan(value)):
            return float(getattr(self._interval(name), end))
        return value

    def _column_roles(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return (), ("y_true", "y_pred", "y_score", "sample_weight")

    def _described(self) -> dict[str, Any]:
        described = {"kind": self._kind, "settings": self._settings}
        return described | {"hints": self._hints} if self._hints else described

    def _setting(self, name: str) -> Any:
        """Return a setting of whichever wrapper or task has it, or None if none has."""
        if name in self._settings or self._template is None:
            return self._settings.get(name)
        return self._template._setting(name)

    def _difference(self, other: Accumulator) -> str:
        if self._settings is other._settings:
            return ""
        return _difference(self._described(), other._described())

    @classmethod
    def _from_settings(cls, settings: Mapping[str, Any], hints: Mapping[str, Any]) -> Self:
        arguments = dict(settings)
        if "template" in settings:
            arguments["template"] = saving.build(settings["template"])
        return cls(**arguments)

    def _rebuilt(self, **changes: Any) -> Self:
        """Return an empty accumulator with some of this layer's own settings changed."""
        return self._from_settings(self._settings | changes, self._hints)

    def _with_settings(self, **changes: Any) -> Self:
        """Return an empty accumulator with some of the task's settings changed."""
        if self._template is not None:
            changes = {"template": self._template._with_settings(**changes)._described()}
        return self._rebuilt(**changes)

    def _changed(self, name: str, value: Any) -> Self:
        """Return a copy with a setting changed in whichever wrapper or task has it."""
        if name in self._settings or self._template is None:
            empty = self._rebuilt(**{name: value})
        else:
            empty = self._rebuilt(template=self._template._changed(name, value)._described())
        return empty._holding(self._counts(), self._provenance)


def stated(zero_division: ZeroDivision) -> dict[str, Any]:
    """Return it as a keyword, unless it is the default, which a subclass may have changed."""
    return {} if zero_division is None else {"zero_division": zero_division}


def raise_unless_passed(verdicts: Sequence[Verdict], values: dict[str, float]) -> None:
    """Raise GateError if a verdict failed, or else InconclusiveError if one did not pass."""
    outcome = overall(verdicts)
    if outcome != PASSED:
        error = GateError if outcome == FAILED else InconclusiveError
        reasons = [why_not_passed(each) for each in verdicts if not each["passed"]]
        raise error("; ".join(reasons), values, verdicts)


def check_template(template: object) -> None:
    if not isinstance(template, Accumulator):
        raise InputError(
            f"the template must be an accumulator, such as Multiclass(), not {brief(template)}"
        )


def _difference(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> str:
    ours = {name: value for name, value in ours.items() if name != "hints"}
    theirs = {name: value for name, value in theirs.items() if name != "hints"}
    absent = {name: _UNSAVED.get(name, False) for name in {*ours} ^ {*theirs}}
    ours, theirs = {**absent, **ours}, {**absent, **theirs}
    for name, value in ours.items():
        if name == "keep" and None in (value, theirs[name]):
            continue  # Windows that were never folded can be folded to any number.
        if value != theirs[name]:
            if isinstance(value, dict) and isinstance(theirs[name], dict):
                if difference := _difference(value, theirs[name]):
                    return difference
                continue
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
