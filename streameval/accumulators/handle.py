"""All that the command, the file readers, the adapters and the plots may know of an accumulator."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Generic, TypeVar, cast

from streameval.accumulators.base import Accumulator
from streameval.accumulators.provenance import Provenance, Waiting
from streameval.errors import InputError
from streameval.inputs.clocks import Clock
from streameval.inputs.device import Reduced
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.metrics.gates import split_end
from streameval.metrics.metric import Named
from streameval.metrics.names import parse
from streameval.metrics.queries import Query
from streameval.metrics.sampler import Interval
from streameval.tasks.single_label import SingleLabelTask

A = TypeVar("A", bound=Accumulator)


KEEP_ALL = 2**62
"""Stands for `keep=None`."""


class Handle(Generic[A]):
    """It keeps these names out of the public classes, whose every name is a promise."""

    def __init__(self, accumulator: A) -> None:
        self.accumulator, self.kind = accumulator, accumulator._kind
        self.core = accumulator._core
        """The accumulator inside any wrappers, whose settings say what the labels are."""
        self.settings: Mapping[str, Any] = self.core._settings
        self.declared = self.core._ledger.task.declared
        """The labels that the settings name."""
        self.headline = self.core._headline
        self.needed, self.optional = accumulator._column_roles()
        """The arguments of `update` that must be given a column, and those that may be."""
        self.is_comparison = "pred_b" in self.optional

    @property
    def unwrapped(self) -> Accumulator:
        """An accumulator with these settings, but no groups or windows."""
        return next(
            each for each in self._layers() if not (each._ledger.dimensions or each._ledger.levels)
        )

    @property
    def leaf(self) -> Accumulator:
        """The same, but with its jackknife if it has one."""
        return next(
            each
            for each in self._layers()
            if not each._column_roles()[0] and not each._ledger.levels
        )

    @property
    def over(self) -> list[str]:
        """The columns of its slice search, if it is one."""
        return list(self.accumulator._settings.get("over", ()))

    def can_search(self, metric: str) -> bool:
        sliced: Any = self.accumulator
        with suppress(InputError):
            return bool(sliced._misses(metric))
        return False

    def share_in_an_end(self, column: str) -> float:
        """Of the rows, in the lowest or the highest range of a column that is cut."""
        counts, place = self.accumulator._counts(), self.over.index(column)
        table, levels = counts["levels"], counts.levels[place]
        own = (table.keys[:, :2] == place).all(axis=1)
        ranges = levels.values[table.keys[own, 2]] if levels else table.keys[own, 2]
        ends = (table.values[own, 0][ranges == end].sum() for end in (0, len(self.bins[column])))
        return float(max(ends) / max(counts.rows, 1))

    @property
    def bins(self) -> dict[str, list[float]]:
        return dict(self.accumulator._settings.get("bins", {}))

    @property
    def keep(self) -> int:
        """How many of its windows stay apart."""
        return int(self.accumulator._setting("keep") or KEEP_ALL)

    @property
    def reference_start(self) -> int | None:
        """The number of the window from which the alarms' reference was last reset."""
        return next(each._hints.get("reference_start") for each in self._layers() if each._clock)

    @property
    def task_name(self) -> str:
        return self.core._kind.lower()

    @property
    def provenance(self) -> Provenance:
        return self.accumulator._provenance

    def with_provenance(self, provenance: Provenance) -> A:
        """Return a copy that has this provenance."""
        return self.accumulator._holding(self.accumulator._counts(), provenance)

    def changed(self, name: str, value: Any) -> A:
        """Return a copy with a setting changed in whichever wrapper or task has it."""
        return self.accumulator._changed(name, value)

    def closed(self) -> Any:
        """Return its groups and windows, without the windows that wait for labels."""
        return self.with_keys()._closed()

    def headline_rows(self) -> Accumulator:
        """Return the rows that headline values are of, which leave out provisional windows."""
        if self.clock and self.provenance.waiting is Waiting.UNTIL_ASSUMED:
            return cast(Accumulator, self.closed())
        return self.accumulator

    def has_bounds(self, name: Named) -> bool:
        """Return whether a metric is the area under a curve, which may be known only by bounds."""
        try:
            return self._query(name).metric.needs == "curves"
        except InputError:  # A subclass may have names of its own.
            return False

    def starts(self, numbers: Array) -> list[Any]:
        """Of some windows, as reports have them."""
        clock = self.clock
        assert clock is not None
        starts = map(clock.shown, clock.starts(numbers).tolist())
        return [each if isinstance(each, int) else each.isoformat() for each in starts]

    def present_window(self) -> int | None:
        """The number of the newest, unless that holds only a few rows that are dated far ahead."""
        from streameval.accumulators.timeline import Timeline

        return Timeline(self, self.accumulator._counts()).present

    def present(self) -> Accumulator:
        """The rows of that window."""
        windowed, number = self.with_keys("time"), self.present_window()
        if number is None:
            return windowed.total()
        counts = windowed._counts()
        return windowed._sliced(counts.within(counts.keys[0].id_of(number)))

    @property
    def max_groups(self) -> int:
        return max(int(each._settings.get("max_groups", 0)) for each in self._layers())

    def with_keys(self, role: str = "") -> Any:
        """Its rows in the outermost wrapper that has groups or windows, or that is for `role`."""
        inner: Any = self.accumulator
        while inner._column_roles()[0]:
            if not inner._ledger.levels and role in ("", inner._role):
                return inner
            inner = inner.total()
        return None

    def with_bins(self, bins: Mapping[str, list[float]]) -> A:
        """An empty slice search with more columns cut into ranges."""
        return self.accumulator._rebuilt(bins=self.bins | dict(bins))

    def cells(self, last: int | None = None) -> Any:
        """Each group in each window, or in the `last` few."""
        return self.with_keys()._cells(last)

    @property
    def clock(self) -> Clock | None:
        """That of its windows, if it has any."""
        return next((each._clock for each in self._layers() if each._clock), None)

    @property
    def assumes_unit(self) -> bool:
        """Whether it takes numeric times for seconds without having been told to."""
        windowed = [each for each in self._layers() if each._clock]
        return any(
            each._settings["unit"] == "s" and "unit_is_given" not in each._hints
            for each in windowed
        )

    @property
    def labels(self) -> Vocabulary:
        """Those declared or met so far."""
        with self.accumulator._ledger.lock:
            return self.accumulator._ledger.counts().labels

    @property
    def key_names(self) -> tuple[str, ...]:
        return self.accumulator._counts().key_names

    def keys(self, role: str) -> Vocabulary:
        """The groups' keys for "by", and the buckets' numbers for "time"."""
        with self.accumulator._ledger.lock:
            return self.accumulator._ledger.counts().keys[self.depth(role)]

    def rekeyed(self, keys: Sequence[Any]) -> A:
        """A copy with these in place of the groups' keys. Groups with equal ones are joined."""
        depth, found = self.depth("by"), Vocabulary.found(keys)
        ids = found.find(keys)
        counts = self.accumulator._counts().rekeyed(depth, found, lambda old: ids[old[:, depth]])
        return self.accumulator._holding(counts, self.provenance)

    def overall(self) -> Accumulator:
        """All the rows, without groups or windows."""
        return self.accumulator._overall()

    def plain(self) -> Accumulator:
        """All the rows, without any wrapper."""
        inner = self.accumulator
        while inner._ledger.dimensions or inner._ledger.levels:
            inner = inner.total()  # type: ignore[attr-defined]
        return inner

    def measures(self, names: Sequence[Named]) -> dict[str, float]:
        """Plain numbers over all the rows, for gates and loggers."""
        return self.accumulator._overall().compute(*names)

    def interval(self, name: Named) -> Interval:
        """The 95% interval of one of `measures`."""
        return self.accumulator._overall()._interval(name)

    def is_higher_better(self, name: Named) -> bool:
        query = self._query(name)
        return query.model == "gain" or query.metric.higher_is_better

    def _query(self, name: Named) -> Query:
        empty = self.leaf.empty_like()
        return parse(name, empty._doubt(empty._counts()).evidence)

    def measure(self, name: str, is_gated: bool = False) -> float:
        """One of `measures`, or as in "recall.low", an end of its interval."""
        return self.accumulator._overall()._measure(*split_end(name), is_gated)

    def reduced(self, true: Any, scores: Any) -> Reduced | None:
        """What has to be copied of a tensor of scores, if less than all of it."""
        task = self.core._ledger.task
        return task.reduced(true, scores) if isinstance(task, SingleLabelTask) else None

    def entry(self, more: Sequence[Named] = ()) -> dict[str, Any]:
        """As a report lists a group or window."""
        overall = self.headline_rows()._overall()
        return {
            "rows": self.accumulator.rows,
            "metrics": overall.compute() | (overall.compute(*more) if more else {}),
        }

    def difference(self, other: Accumulator) -> str:
        """The first setting that keeps the two from merging, or nothing."""
        return self.accumulator._difference(other)

    def with_settings(self, **changes: Any) -> A:
        """An empty accumulator with some of the core's settings changed."""
        return self.accumulator._with_settings(**changes)

    def relabelled(self, labels: Sequence[Any]) -> A:
        """A copy with these in place of the labels that were found."""
        counts = self.accumulator._counts().relabelled(labels)
        return self.accumulator._holding(counts, self.provenance)

    def _layers(self) -> Iterator[Accumulator]:
        """From the outermost wrapper to the core."""
        layer: Accumulator | None = self.accumulator
        while layer is not None:
            yield layer
            layer = layer._template

    def depth(self, role: str) -> int:
        return self.needed[::-1].index(role)
