"""One accumulator for each bucket of time, or of training steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from streameval.accumulators import settings
from streameval.accumulators.handle import Handle
from streameval.accumulators.wrapper import T, Wrapper
from streameval.counts.counts import Counts
from streameval.counts.slots import Buckets
from streameval.errors import InputError, brief
from streameval.inputs import times
from streameval.inputs.batch import Batch
from streameval.inputs.vocabulary import Vocabulary
from streameval.metrics.metric import Named
from streameval.metrics.names import as_tuple
from streameval.report.layout import counted
from streameval.report.report import Report

if TYPE_CHECKING:
    from streameval.report.plots.slices import WindowPlots

Span = str | timedelta | int


class Windowed(Wrapper[T], kind="Windowed"):
    """Keeps an accumulator with the settings of `template` for each bucket of event time.

    Buckets are `every` long, half open, and aligned to the epoch in UTC. An integer `every` counts
    steps. The newest `keep` that hold rows stay apart, and older ones are folded into the total.
    `unit` is that of times given as numbers.

    >>> import streameval as se
    >>> acc = se.Windowed(se.Binary(), every="1h")
    >>> acc.update([1, 1], [0, 1], time=["2024-05-31T08:00", "2024-05-31T09:00"]).last("1h").rows
    1
    """

    _role = _noun = "time"

    def __init__(
        self,
        template: T,
        every: Span = "5m",
        keep: int = 288,
        unit: Literal["s", "ms", "us", "ns"] = "s",
    ) -> None:
        self._in_steps = isinstance(every, int | np.integer) and not isinstance(
            every, np.timedelta64
        )
        self._every = self._length("every", every)
        self._keep = settings.whole("keep", keep)
        unit = settings.choice("unit", unit, list(times.NANOSECONDS))
        spelled = self._every if self._in_steps else times.spelled(self._every)
        self._instants = times.steps if self._in_steps else partial(times.microseconds, unit=unit)
        buckets = partial(Buckets, self._instants, self._every, self._keep)
        super().__init__(template, {"every": spelled, "keep": self._keep, "unit": unit}, buckets)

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
        """The length of a bucket, such as "5m", or its number of steps."""
        every: str | int = self._settings["every"]
        return every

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
        kept = list(self._each(counts))[self._folded_buckets(counts) :]
        return {self._start_of(number): each for number, each in kept}

    def last(self, span: Span, end: Any = None) -> T:
        """The rows in the `span` before `end`, which is by default the end of the newest bucket.

        >>> import streameval as se
        >>> acc = se.Windowed(se.Binary(), every=10)
        >>> acc = acc.update([1, 1, 1], [0, 1, 1], time=[5, 15, 16])
        >>> acc.last(10).recall()
        1.0
        """
        counts = self._counts()
        numbers, length = counts.keys[0].values, self._length("span", span)
        stop = (int(numbers[-1]) + 1) * self._every if len(numbers) else 0
        if end is not None:
            stop = int(self._instants([end])[0])
        if length % self._every or stop % self._every:
            raise InputError(
                f"span and end must fall on the edges of buckets, and every={brief(self.every)}"
            )
        first, stop = (stop - length) // self._every, stop // self._every
        if self._folded_buckets(counts) and first <= numbers[0]:
            raise InputError(
                f"that span reaches rows that were folded, up to the bucket at "
                f"{self._start_of(numbers[0])}; shorten it, or raise keep="
            )
        return self._sliced(
            counts.pooled(0, ((first <= numbers) & (numbers < stop)).astype(np.int64))
        )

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
            self._every / self._length("half_life", half_life)
        )
        factors = np.where(halvings < 300, 0.5 ** np.minimum(halvings, 300), 0)
        factors[: self._folded_buckets(counts)] = 0  # Their ages are no longer known.
        return self._sliced(counts.pooled(0, factors))

    def compute(self, *metrics: Named, zero_division: float = 0.0) -> dict[Any, Any]:
        """The named `metrics` of the total, or its usual ones.

        `zero_division`, which is 0, 1 or NaN, stands in for a rate with nothing to divide by.

        >>> import streameval as se
        >>> acc = se.Windowed(se.Binary(), every=10)
        >>> acc = acc.update([1, 1, 1], [0, 1, 1], time=[5, 15, 16])
        >>> acc.compute("precision")
        {'precision': 1.0}
        """
        if self._has_own_compute:
            return self.total().compute(*metrics, zero_division=zero_division)
        with self._ledger.lock:
            counts = self._ledger.unfolded().pooled()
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
        whole = self._report_of_total(counts, more, intervals=intervals, **options)
        kept = np.arange(self._folded_buckets(counts), len(counts.keys[0]))
        starts = map(self._start_of, counts.keys[0].values[kept])
        windows = [
            {"start": start if self._in_steps else start.isoformat(), **entry}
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
        return replace(
            whole, source=self._holding(counts), windows=windows, notes=whole.notes + notes
        )

    def coarsened(self, every: Span) -> Self:
        """A copy with buckets `every` long. One that takes in folded rows counts as folded.

        >>> import streameval as se
        >>> acc = se.Windowed(se.Binary(), every=10)
        >>> acc = acc.update([1, 1, 1], [0, 1, 1], time=[5, 15, 16])
        >>> list(acc.coarsened(20).buckets())
        [0]
        """
        counts = self._counts()
        factor, rest = divmod(self._length("every", every), self._every)
        if rest:
            raise InputError(f"every={brief(every)} is not a multiple of the saved {self.every}")
        numbers, ids = np.unique(counts.keys[0].values // factor, return_inverse=True)
        joined = counts.rekeyed(0, Vocabulary(numbers), lambda keys: ids[keys[:, 0]])
        keep = len(joined.keys[0]) - 1 if self._folded_buckets(counts) else self._keep
        if not keep:
            raise InputError(f"every={brief(every)} is longer than all the buckets that were kept")
        longer = self._from_settings(self._settings | {"every": every, "keep": keep})
        return longer._holding(joined)

    def _folded_buckets(self, counts: Counts) -> int:
        """Past `keep` there is one more bucket, which holds its own rows and all older ones."""
        return int(len(counts.keys[0]) > self._keep)

    def _start_of(self, number: int) -> Any:
        start = int(number) * self._every
        return start if self._in_steps else times.instant(start)

    def _length(self, name: str, span: Span) -> int:
        return settings.whole(name, span) if self._in_steps else times.duration(name, span)

    def _add_keys(self, batch: Batch, keys: Any) -> None:
        batch.add("time", keys, stretch=True)

    def _fault(self, counts: Counts) -> str:
        numbers = counts.keys[-len(self._ledger.dimensions)]
        limit = 2**63 if self._in_steps else 2 * times.PLAUSIBLE.stop
        if numbers.is_text or any(abs(each) * self._every > limit for each in numbers.tolist()):
            return "a bucket's time is impossible"
        return super()._fault(counts)

    def _summary(self) -> str:
        kept = min(len(self._counts().keys[0]), self._keep)
        return f", {counted(kept, 'bucket')} of {self.every}{self.total()._summary()}"
