"""One accumulator for each bucket of time, or of training steps."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta, tzinfo
from functools import partial
from operator import index
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from streameval.accumulators import settings
from streameval.accumulators.alarms import judge_alarms
from streameval.accumulators.base import raise_unless_passed, stated
from streameval.accumulators.caveats import with_caveats
from streameval.accumulators.handle import KEEP_ALL, Handle
from streameval.accumulators.labelling import Labelling
from streameval.accumulators.provenance import Provenance
from streameval.accumulators.timeline import Timeline
from streameval.accumulators.wrapper import T, Wrapper
from streameval.counts.counts import Counts
from streameval.counts.ledger import Ledger
from streameval.counts.reference_windows import REFERENCE_WINDOWS, BucketsWithReference
from streameval.errors import ApproximationWarning, InputError, brief
from streameval.inputs import times
from streameval.inputs.batch import Batch
from streameval.inputs.clocks import Clock, clock_for
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.metrics.metric import Named
from streameval.metrics.names import as_tuple
from streameval.metrics.queries import ZeroDivision
from streameval.metrics.verdicts import INCONCLUSIVE, overall
from streameval.report.gate_sentences import cautions_in
from streameval.report.report import Report
from streameval.report.words import counted

if TYPE_CHECKING:
    from streameval.report.plots.slices import WindowPlots

Span = str | timedelta | int


class _Assumed(str):
    """A default that can be told from the same value when it is given."""


_SECONDS: Any = _Assumed("s")


class Windowed(Wrapper[T], kind="Windowed"):
    """Keeps an accumulator with the settings of `template` for each bucket of event time.

    Buckets are half open. `every` is a duration such as "5m", aligned to the epoch; "day", "week"
    or "month"; or a number of steps. The newest `keep` that hold rows stay apart, and older ones
    are folded into the total; with `keep=None` none is. `unit` is that of times given as numbers.
    `timezone`, by default UTC, is where days start, and the zone of times that name none.

    >>> import streameval as se
    >>> acc = se.Windowed(se.Binary(), every="1h")
    >>> acc.update([1, 1], [0, 1], time=["2024-05-31T08:00", "2024-05-31T09:00"]).last("1h").rows
    1
    """

    _role = _noun = "time"
    _clock: Clock

    def __init__(
        self,
        template: T,
        every: Span = "5m",
        keep: int | None = 288,
        unit: Literal["s", "ms", "us", "ns"] = _SECONDS,
        *,
        timezone: str | tzinfo | None = None,
    ) -> None:
        if unit is not _SECONDS and unit == "s":
            self._hints = {"unit_is_given": True}
        unit = settings.choice("unit", unit, list(times.NANOSECONDS))
        self._clock = clock_for(every, unit, timezone)
        keep = None if keep is None else settings.whole("keep", keep)
        self._keep = keep or KEEP_ALL
        chosen = {"every": self._clock.every, "keep": keep, "unit": unit}
        if (zone := str(timezone or "UTC")) != "UTC":
            chosen["timezone"] = zone
        super().__init__(
            template, chosen, partial(BucketsWithReference, self._clock, self._keep, None)
        )

    @classmethod
    def _from_settings(cls, settings: Mapping[str, Any], hints: Mapping[str, Any]) -> Self:
        built = super()._from_settings(settings, hints)
        built._hints = hints
        start = hints.get("reference_start")
        if start is not None:
            buckets = partial(BucketsWithReference, built._clock, built._keep, index(start))
            built._ledger = Ledger(built._ledger.task, [buckets, *built._ledger.dimensions[1:]])
        return built

    def update(self, *args: Any, time: Any = None, **kwargs: Any) -> Self:
        """The template's `args` and `kwargs`, with the `time` or step of each row, or of all.

        >>> import streameval as se
        >>> se.Windowed(se.Binary(), every=100).update([1, 0], [1, 0], time=250).rows
        2
        """
        self._ledger.add(self._keyed(args, kwargs, time))
        return self

    @property
    def every(self) -> str | int:
        """The length of a bucket, such as "5m" or "month", or its number of steps."""
        return self._clock.every

    @property
    def plot(self) -> WindowPlots:
        """Has `over_time`. It needs the [plot] extra."""
        from streameval.report.plots.slices import WindowPlots

        return WindowPlots(Handle(self.copy()))

    def buckets(self) -> dict[Any, T]:
        """A copy of each kept bucket's accumulator, by its start, oldest first.

        >>> import streameval as se
        >>> acc = se.Windowed(se.Binary(), every=10)
        >>> acc = acc.update([1, 1, 1], [0, 1, 1], time=[5, 15, 16])
        >>> {start: bucket.rows for start, bucket in acc.buckets().items()}
        {0: 1, 10: 2}
        """
        counts = self._counts()
        numbers = counts.keys[0].values
        starts = self._starts(numbers)
        kept = range(self._folded_buckets(counts), len(numbers))
        provenances = self._provenances([numbers[[place]] for place in kept])
        return {
            starts[place]: self._sliced(counts.within(place), provenance)
            for place, provenance in zip(kept, provenances, strict=True)
        }

    def closed(self) -> T:
        """All the rows but those of buckets in which some prediction still waits for its label.

        Only a state that was read with late labels has such buckets.

        >>> import streameval as se
        >>> se.Windowed(se.Binary(), every=10).update([1, 1], [0, 1], time=[5, 15]).closed().rows
        2
        """
        return self._closed().total()

    def last(self, span: Span, end: Any = None) -> T:
        """The rows in the `span` before `end`, which is by default the end of the newest bucket.

        >>> import streameval as se
        >>> acc = se.Windowed(se.Binary(), every=10)
        >>> acc = acc.update([1, 1, 1], [0, 1, 1], time=[5, 15, 16])
        >>> acc.last(10).recall()
        1.0
        """
        counts = self._counts()
        numbers, clock = counts.keys[0].values, self._clock
        buckets, rest = divmod(clock.length("span", span), clock.size)
        stop = int(numbers[-1]) + 1 if len(numbers) else 0
        if end is not None:
            after = clock.numbers(instant := clock.instants([end]))
            stop, rest = int(after[0]), rest or int((instant - clock.starts(after))[0])
        if rest:
            raise InputError(
                f"span and end must fall on the edges of buckets, and every={brief(self.every)}"
            )
        first = stop - buckets
        folded = numbers[: self._folded_buckets(counts)]
        if len(folded) and first <= folded[-1]:
            raise InputError(
                f"that span reaches rows that were folded, up to the bucket at "
                f"{self._starts(folded[-1:])[0]}; shorten it, or raise keep="
            )
        is_inside = (first <= numbers) & (numbers < stop)
        (provenance,) = self._provenances([numbers[is_inside]])
        return self._sliced(counts.pooled(0, is_inside.astype(np.int64)), provenance)

    def decayed(self, half_life: Span) -> T:
        """The kept buckets, each weighted by a half for every `half_life` before the newest.

        >>> import streameval as se
        >>> acc = se.Windowed(se.Binary(), every=10)
        >>> acc = acc.update([1, 1, 1], [0, 1, 1], time=[5, 15, 16])
        >>> acc.decayed(10).recall()
        0.8
        """
        counts = self._counts()
        numbers = counts.keys[0].values
        halvings = (numbers[-1:] - numbers.astype(float)) * (
            self._clock.size / self._clock.length("half_life", half_life)
        )
        factors = np.where(halvings < 300, 0.5 ** np.minimum(halvings, 300), 0)
        factors[: self._folded_buckets(counts)] = 0  # Their ages are no longer known.
        return self._sliced(
            counts.pooled(0, factors).lacking_squares(), self._provenance.of_a_part()
        )

    def alarms(
        self, *conditions: str, reference: int = 30, horizon: int | None = None,
        chance: float = 0.05, waiting: Iterable[Any] = (),
    ) -> list[dict[str, Any]]:  # fmt: skip
        """Where and since when a metric has really fallen, overall or in any group.

        Each of the `conditions` is like "recall>=0.9"; or is a metric's name, to hold it to its
        level in the first `reference` windows. If all hold, the `chance` of any alarm in `horizon`
        windows is at most that. The horizon is by default 500, or `keep` if that is more. The
        newest window is left out, and so are those that wait for labels or hold a time in
        `waiting`. If no alarm lasts but one cannot be ruled out, it raises InconclusiveError.

        >>> import streameval as se
        >>> acc = se.Windowed(se.Binary(), every=1)
        >>> for step, found in enumerate([95] * 10 + [70] * 3):
        ...     _ = acc.update([1] * 100, [1] * found + [0] * (100 - found), time=step)
        >>> [(each["since"], each["value"]) for each in acc.alarms("recall>=0.9")]
        [(10, 0.7)]
        """
        if not conditions:
            raise InputError('alarms needs a condition, such as "recall>=0.9"')
        doubts = self._provenance.doubts(gated=(), has_windows=True)
        raised, checks = judge_alarms(
            self,
            conditions,
            doubts,
            reference=reference,
            horizon=horizon,
            chance=chance,
            waiting=list(waiting),
        )
        if overall(checks) == INCONCLUSIVE:
            raise_unless_passed(checks, {})
        for check in checks:
            for caution in cautions_in(check):
                ApproximationWarning.issue(f"{check['alarm']}: {caution}")
        return raised

    def reset_reference(self, start: Any = None) -> Self:
        """Make the windows from the time `start` on the reference that alarms compare with.

        Use it to accept a new level. By default the reference is the newest closed windows.

        >>> import streameval as se
        >>> acc = se.Windowed(se.Binary(), every=1)
        >>> for step, found in enumerate([95] * 40 + [70] * 40):
        ...     _ = acc.update([1] * 100, [1] * found + [0] * (100 - found), time=step)
        >>> len(acc.alarms("recall")), len(acc.reset_reference().alarms("recall"))
        (1, 0)
        """
        with self._ledger.lock:
            counts = self._counts()
            timeline = Timeline(Handle(self), counts)
            if start is None:
                closed = timeline.numbers[timeline.is_closed & ~timeline.is_folded]
                if not len(closed):
                    return self
                # One more than the reference, so that there is a window to judge at once.
                number = closed[-(REFERENCE_WINDOWS + 1) :][0]
            else:
                number = self._clock.numbers(self._clock.instants([start]))[0]
            if (timeline.numbers[timeline.is_folded] >= number).any():
                raise InputError(f"the window at {brief(start)} was folded; choose a later one")
            hints = {**self._hints, "reference_start": int(number)}
            empty = self._from_settings(self._settings, hints)
            self._become(empty._holding(counts, self._provenance))
        return self

    def compute(self, *metrics: Named, zero_division: ZeroDivision = None) -> dict[Any, Any]:
        """The named `metrics` of the total, or its usual ones.

        `zero_division`, which is 0, 1 or NaN, stands in for a rate with nothing to divide by.
        By default it is 0, or NaN for a rate where lower is better.

        >>> import streameval as se
        >>> acc = se.Windowed(se.Binary(), every=10)
        >>> acc = acc.update([1, 1, 1], [0, 1, 1], time=[5, 15, 16])
        >>> acc.compute("precision")
        {'precision': 1.0}
        """
        if self._has_own_compute:
            headline = self._template._holding(self._headline_of(self._counts()).pooled())
            return headline.compute(*metrics, **stated(zero_division))
        with self._ledger.lock:
            counts = self._headline_of(self._ledger.unfolded()).pooled()
            return dict(self._template.empty_like()._computed(counts, metrics, zero_division))

    def report(
        self, *, intervals: bool = False, metrics: Named | Sequence[Named] = (), **options: Any
    ) -> Report:
        """The total's report, with a row per kept bucket. `options` go to the template's.

        `intervals` adds 95% intervals, and `metrics` adds more names or Metrics.

        >>> import streameval as se
        >>> acc = se.Windowed(se.Binary(), every=10)
        >>> acc = acc.update([1, 1, 1], [0, 1, 1], time=[5, 15, 16])
        >>> [window["rows"] for window in acc.report().windows]
        [1, 2]
        """
        counts, more = self._counts(), as_tuple(metrics)
        whole = self._report_of_total(
            self._headline_of(counts), more, intervals=intervals, **options
        )
        kept = np.arange(self._folded_buckets(counts), len(counts.keys[0]))
        starts = Handle(self).starts(counts.keys[0].values[kept])
        windows = [
            {"start": start, **entry}
            for start, entry in zip(
                starts, self._entries(counts, kept, intervals, more), strict=True
            )
        ]
        folded = counts.rows - sum(each["rows"] for each in windows)
        notes = (
            [f"The total includes {counted(folded, 'row')} older than the listed windows."]
            if folded
            else []
        )
        report = replace(
            whole,
            source=self._holding(counts, self._provenance),
            windows=windows,
            notes=whole.notes + notes,
        )
        return with_caveats(report, self, more)

    def coarsened(self, every: Span) -> Self:
        """A copy with buckets `every` long. One that takes in folded rows counts as folded.

        >>> import streameval as se
        >>> acc = se.Windowed(se.Binary(), every=10)
        >>> acc = acc.update([1, 1, 1], [0, 1, 1], time=[5, 15, 16])
        >>> list(acc.coarsened(20).buckets())
        [0]
        """
        counts = self._counts()
        clock = self._clock
        longer = self._rebuilt(every=every)._clock
        firsts, nexts = (clock.starts(counts.keys[0].values + each) for each in (0, 1))
        if isinstance(clock.every, int) != isinstance(longer.every, int):
            clock.length("every", every)  # This raises.
        is_uneven = type(longer) is type(clock) and longer.size % clock.size
        if is_uneven or (longer.numbers(firsts) != longer.numbers(nexts - 1)).any():
            raise InputError(f"every={brief(every)} is not a multiple of the saved {self.every}")
        numbers, ids = np.unique(longer.numbers(firsts), return_inverse=True)
        joined = counts.rekeyed(0, Vocabulary(numbers), lambda keys: ids[keys[:, 0]])
        keep = self._settings["keep"]
        if folded := self._folded_buckets(counts):
            keep = len(numbers) - 1 - int(ids[folded - 1])
            if not keep:
                raise InputError(f"every={brief(every)} is longer than all the kept buckets")
        hints = dict(self._hints)
        if "reference_start" in hints:
            start = clock.starts(np.array([hints["reference_start"]]))
            hints["reference_start"] = int(longer.numbers(start)[0])
        empty = self._from_settings(self._settings | {"every": every, "keep": keep}, hints)
        return empty._holding(joined, self._provenance)

    def _folded_buckets(self, counts: Counts) -> int:
        """Return how many of the first buckets are older than the kept ones."""
        return max(len(counts.keys[0]) - self._keep, 0)

    def _provenances(self, parts: Sequence[Array]) -> Iterator[Provenance]:
        """Yield the provenance of each of some sets of buckets, given by their numbers."""
        shared = self._provenance.of_a_part()
        by_start = {}
        if shared.labelling is not None:
            by_start = shared.labelling.in_windows_of(self._clock, KEEP_ALL).by_window()
        for numbers in parts:
            if shared.labelling is None:
                yield shared
            else:
                starts = self._clock.starts(numbers).tolist()
                yield replace(shared, labelling=Labelling.sum(map(by_start.get, starts)))

    def _starts(self, numbers: Array) -> list[Any]:
        return list(map(self._clock.shown, self._clock.starts(numbers).tolist()))

    def _add_keys(self, batch: Batch, keys: Any) -> None:
        batch.add("time", keys, stretch=True)

    def _fault(self, counts: Counts) -> str:
        numbers = counts.keys[-len(self._ledger.dimensions)]
        if numbers.is_text or any(abs(each) > self._clock.limit for each in numbers.tolist()):
            return "a bucket's time is impossible"
        return super()._fault(counts)

    def _summary(self) -> str:
        kept = min(len(self._counts().keys[0]), self._keep)
        return f", {counted(kept, 'bucket')} of {self.every}{self.total()._summary()}"
