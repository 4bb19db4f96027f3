"""What the wrappers share: the template's own tables, with one more key column in front."""

from __future__ import annotations

import inspect
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from streameval.accumulators import saving
from streameval.accumulators.base import Accumulator, check_template, raise_unless_passed
from streameval.accumulators.cells import Cells
from streameval.accumulators.gating import Judge
from streameval.accumulators.handle import Handle
from streameval.accumulators.provenance import Provenance, Waiting
from streameval.accumulators.timeline import Timeline
from streameval.counts.counts import Counts
from streameval.counts.slots import Buckets, Dimension
from streameval.counts.task import Task
from streameval.errors import ApproximationWarning, InputError
from streameval.inputs.axis import Undo
from streameval.inputs.batch import Batch
from streameval.inputs.row_order import INDEXED_TYPES, check_row_order
from streameval.inputs.values import Array
from streameval.metrics.gates import Gate
from streameval.metrics.metric import Named
from streameval.metrics.names import as_tuple
from streameval.metrics.queries import STRICT, ZeroDivision
from streameval.report.gate_sentences import cautions_in
from streameval.report.report import Report
from streameval.report.verdicts import correct_for_their_number

T = TypeVar("T", bound=Accumulator)

BLOCK_CELLS = 1 << 18
"""How many keys times labels are worked out at once."""
MOST_JUDGED = 50


class Wrapper(Accumulator, Generic[T]):
    _role: ClassVar[str]
    """The argument of `update` that gives the keys."""

    _noun: ClassVar[str]
    _needs_keys: ClassVar[bool] = True
    _template: T

    def __init__(
        self, template: T, chosen: dict[str, Any], dimension: Callable[[Undo], Dimension],
        task: Task | None = None,
    ) -> None:  # fmt: skip
        check_template(template)
        if self._role in template._column_roles()[0]:
            raise InputError(f"{self._kind} cannot be nested in itself; by= takes several columns")
        if template._ledger.levels:
            raise InputError(f"Sliced goes outside other wrappers, as in Sliced({self._kind}(...))")
        self._template, inner = template.empty_like(), template._ledger
        self._read_rows = self._template._read if inner.dimensions else inner.task.read
        described = {"template": template._described(), **chosen}
        super().__init__(described, task or inner.task, [dimension, *inner.dimensions])

    def total(self) -> T:
        """All the rows, as one accumulator like the template.

        >>> import streameval as se
        >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
        >>> acc.total().rows
        3
        """
        return self._template._holding(self._pooled(self._counts()), self._provenance)

    def require_each(
        self, *conditions: str | Gate, cross: bool = False, last: int | None = None,
        min_rows: int = 1, metrics: Named | Sequence[Named] = (),
    ) -> list[dict[str, Any]]:  # fmt: skip
        """Raise GateError unless all `conditions` hold in every group and every window.

        With `cross`, they must in each group in each window. `last` looks only at the newest
        windows. `metrics` are as in `require`. Returns, and warns of, those too small to judge:
        with under `min_rows` rows or an undefined value, or that pass with under 30 rows.
        If none could be judged, or rows are absent, the error is an InconclusiveError.

        >>> import streameval as se
        >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
        >>> acc.require_each("recall>=0.8")
        Traceback (most recent call last):
        streameval.errors.GateError: recall>=0.8 fails in 1 of 2: de (0.5, 2 rows)
        """
        if not (conditions and Handle(self).needed):
            raise InputError("require_each needs groups or windows, and a condition")
        judge = Judge(self, [], min_rows)
        gates = [Gate.parse(each, as_tuple(metrics)) for each in conditions]
        verdicts = [judge.of_each(gate, cross, last) for gate in gates]
        raise_unless_passed(verdicts, {})
        for verdict in verdicts:
            for caution in cautions_in(verdict):
                ApproximationWarning.issue(f"{verdict['gate']}: {caution}")
        return [cell for verdict in verdicts for cell in verdict["unjudged"]]

    def _cells(self, last: int | None) -> Cells:
        """Return each group in each kept window, or in the `last` few."""
        counts = self._counts()
        timeline = Timeline(Handle(self), counts)
        windows = ~timeline.is_folded
        if last is not None:
            windows = timeline.newest(last, windows & ~timeline.is_waiting)
        return Cells(self, counts, ["by", "time"], windows)

    def _closed(self) -> Self:
        """Return a copy without the windows in which some prediction waits for its label."""
        timeline = Timeline(Handle(self), self._counts())
        provenance = replace(self._provenance, waiting=Waiting.ACCEPTED)
        return self._holding(timeline.only(~timeline.is_waiting), provenance)

    def _headline_of(self, counts: Counts) -> Counts:
        if self._provenance.waiting is not Waiting.UNTIL_ASSUMED or not Handle(self).clock:
            return counts
        timeline = Timeline(Handle(self), counts)
        return timeline.only(~timeline.is_waiting)

    def _compared(self) -> Counts:
        """Return the counts with the alarms' reference folded too, as older releases had it."""
        counts = self._counts()
        handle = Handle(self)
        if handle.clock and len(handle.keys("time")) > handle.keep + 1:
            return Buckets(handle.clock, handle.keep, []).folded(counts, handle.depth("time"))
        return counts

    def _pooled(self, counts: Counts) -> Counts:
        return counts.pooled()

    def _overall(self) -> Accumulator:
        return self.total()._overall()

    @abstractmethod
    def _add_keys(self, batch: Batch, keys: Any, /) -> None: ...

    def _read(self, *args: Any, **kwargs: Any) -> Batch:
        return self._keyed(args, kwargs, kwargs.pop(self._role, None))

    def _keyed(self, args: tuple[Any, ...], kwargs: dict[str, Any], keys: Any) -> Batch:
        if keys is None and self._needs_keys:
            raise InputError(f"{self._kind} needs each row's {self._noun}, in {self._role}=")
        try:
            if len(args) > self._ledger.task.positional:
                raise TypeError(f"{self._kind}.update() has too many positional arguments")
            batch = self._read_rows(*args, **kwargs)
        except TypeError:  # If the arguments are at fault, say so in the terms of `update`.
            try:
                inspect.signature(self._template.update).bind(*args, **kwargs)
            except TypeError as error:
                raise TypeError(f"{self._kind}.update() {error}") from None
            raise
        y_true = args[0] if args else kwargs["y_true"]
        if type(y_true).__name__ in INDEXED_TYPES:
            check_row_order(y_true, **{self._role: keys})
        self._add_keys(batch, keys)
        return batch

    @property
    def _has_own_compute(self) -> bool:
        """Whether the template is of a user's subclass, which has to be asked itself."""
        template = self._template
        is_own = type(template).compute is not saving.KINDS[template._kind].compute
        return is_own or (isinstance(template, Wrapper) and template._has_own_compute)

    def _sliced(self, counts: Counts, provenance: Provenance | None = None) -> T:
        """Return one key's accumulator. It lists only the labels that its own rows have."""
        return self._template._holding(counts.pruned(), provenance or self._provenance.of_a_part())

    def _each(self, counts: Counts) -> Iterator[tuple[Any, T]]:
        keys = counts.keys[0].tolist()
        return ((key, self._sliced(counts.within(place))) for place, key in enumerate(keys))

    def _by_key(
        self, counts: Counts, metrics: Sequence[Named], zero_division: ZeroDivision = None
    ) -> list[dict[str, float]]:
        """Each key's metrics, over any inner wrapper's keys.

        By default an undefined value is NaN, since as 0 it would rank its key as the worst.
        """
        if zero_division is None:
            zero_division = STRICT
        if self._has_own_compute:
            slices = (each._overall() for _, each in self._each(counts))
            return [each.compute(*metrics, zero_division=zero_division) for each in slices]
        inner = Handle(self).unwrapped.empty_like()  # A new one, so that each call may warn.
        if not counts.keys[0]:
            inner.compute(*metrics, zero_division=zero_division)  # Checks the names.
        while counts.keys[1:]:
            counts = counts.pooled(depth=1)
        results: list[dict[str, float]] = [{} for _ in range(len(counts.keys[0]))]
        # A label that only other keys have met can still be asked for by name.
        names_a_label = any(str(name).endswith("]") for name in metrics)
        for block in _blocks(counts, are_named=bool(metrics)):
            some = counts.among(block)
            some = some if some is counts or names_a_label else some.pruned()
            values = inner._values(some, metrics, zero_division)
            found = [results[place] for place in block.tolist()]
            for name, column in values.items():
                for result, value in zip(found, column.tolist(), strict=True):
                    result[name] = value
        return results

    def _report_of_total(self, counts: Counts, more: Sequence[Named], **options: Any) -> Report:
        # A subclass's own `report` may not take metrics.
        asked: dict[str, Any] = {"metrics": more} if more else {}
        return self._template._holding(counts.pooled()).report(**options, **asked)

    def _entries(
        self, counts: Counts, chosen: Array, intervals: bool, more: Sequence[Named]
    ) -> list[dict[str, Any]]:
        """As a report lists some groups or windows."""
        if not len(chosen):
            return []
        counts = counts.among(chosen)
        found = zip(counts.rows_by_key().tolist(), self._by_key(counts, ()), strict=True)
        entries = [{"rows": rows, "metrics": metrics} for rows, metrics in found]
        for entry, values in zip(entries, self._by_key(counts, more) if more else (), strict=False):
            entry["metrics"] |= values
        for place in self._judged(counts, intervals):
            overall = self._sliced(counts.within(place))._overall()
            doubt = overall._doubt(overall._counts())
            if intervals or not doubt.lacks_squares:
                entries[place] |= overall._uncertainty(doubt, more)
        correct_for_their_number(entries, tables=len(Handle(self).needed))
        return entries

    def _judged(self, counts: Counts, intervals: bool) -> Sequence[int]:
        """The keys that get intervals. A comparison or jackknife gives its largest some unasked."""
        if intervals:
            return range(len(counts.keys[0]))
        handle = Handle(self)
        most = MOST_JUDGED if handle.is_comparison or "cluster" in handle.optional else 0
        return list(np.argsort(-counts.rows_by_key(), kind="stable")[:most])

    def _column_roles(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        needed, optional = self._template._column_roles()
        return (*needed, self._role), optional


def _blocks(counts: Counts, are_named: bool) -> Iterator[Array]:
    """Keys that have the same metrics. The usual ones depend on whether every row had scores."""
    lacking = np.zeros(len(counts.keys[0]), bool)
    if not are_named:
        lacking = counts.rows_by_key(unscored_only=True) > 0
    step = max(BLOCK_CELLS // max(len(counts.labels), 1), 1)
    for alike in (np.flatnonzero(lacking), np.flatnonzero(~lacking)):
        yield from (alike[start : start + step] for start in range(0, len(alike), step))
