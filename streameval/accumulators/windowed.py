"""One accumulator for each bucket of time, or of training steps."""

from __future__ import annotations

from datetime import timedelta, tzinfo
from typing import Any, Literal, Self, cast

from streameval.accumulators.base import accumulator_of, snapshot_of, spec_of_template
from streameval.accumulators.wrapper import T, Wrapper
from streameval.analysis import windows
from streameval.analysis.timeline import closed_windows
from streameval.state.dimension_specs import WindowSpec

Span = str | timedelta | int


class Windowed(Wrapper[T, Any, Any], kind="Windowed"):
    """Keeps an accumulator with the settings of `template` for each bucket of event time.

    Buckets are half open. `every` is a duration such as "5m", aligned to the epoch; "day", "week"
    or "month"; or a number of steps. The newest `keep` that hold rows stay apart, and older ones
    are folded into the total; with `keep=None` none is. `unit` is that of times given as numbers,
    by default seconds. `timezone`, by default UTC, is where days start, and the zone of times that
    name none. Metrics and intervals are of the total.

    >>> import streameval as se
    >>> acc = se.Windowed(se.Binary(), every="1h")
    >>> acc.update([1, 1], [0, 1], time=["2024-05-31T08:00", "2024-05-31T09:00"]).last("1h").rows
    1
    """

    def __init__(
        self,
        template: T,
        every: Span = "5m",
        keep: int | None = 288,
        unit: Literal["s", "ms", "us", "ns"] | None = None,
        *,
        timezone: str | tzinfo | None = None,
    ) -> None:
        dimension = WindowSpec.of(every, keep, unit, timezone)
        super().__init__(spec_of_template(template).split_by(dimension))

    def update(self, *args: Any, time: Any = None, **kwargs: Any) -> Self:
        """The template's `args` and `kwargs`, with the `time` or step of each row, or of all.

        >>> import streameval as se
        >>> se.Windowed(se.Binary(), every=100).update([1, 0], [1, 0], time=250).rows
        2
        """
        kwargs["time"] = time
        self._ledger.add(self._read(args, kwargs))
        return self

    @property
    def every(self) -> str | int:
        """The length of a bucket, such as "5m" or "month", or its number of steps."""
        assert self.spec.windows is not None
        return self.spec.windows.every

    def buckets(self) -> dict[Any, T]:
        """A copy of each kept bucket's accumulator, by its start, oldest first.

        >>> import streameval as se
        >>> acc = se.Windowed(se.Binary(), every=10)
        >>> acc = acc.update([1, 1, 1], [0, 1, 1], time=[5, 15, 16])
        >>> {start: bucket.rows for start, bucket in acc.buckets().items()}
        {0: 1, 10: 2}
        """
        kept = windows.kept_windows(snapshot_of(self))
        return {start: accumulator_of(window) for start, window in kept}

    def closed(self) -> T:
        """All the rows but those of buckets in which some prediction still waits for its label.

        Only a state that was read with late labels has such buckets.

        >>> import streameval as se
        >>> se.Windowed(se.Binary(), every=10).update([1, 1], [0, 1], time=[5, 15]).closed().rows
        2
        """
        return cast(T, accumulator_of(closed_windows(snapshot_of(self)).total()))

    def last(self, span: Span, end: Any = None) -> T:
        """The rows in the `span` before `end`, which is by default the end of the newest bucket.

        >>> import streameval as se
        >>> acc = se.Windowed(se.Binary(), every=10)
        >>> acc = acc.update([1, 1, 1], [0, 1, 1], time=[5, 15, 16])
        >>> acc.last(10).recall()
        1.0
        """
        return cast(T, accumulator_of(windows.last(snapshot_of(self), span, end)))

    def decayed(self, half_life: Span) -> T:
        """The kept buckets, each weighted by a half for every `half_life` before the newest.

        >>> import streameval as se
        >>> acc = se.Windowed(se.Binary(), every=10)
        >>> acc = acc.update([1, 1, 1], [0, 1, 1], time=[5, 15, 16])
        >>> acc.decayed(10).recall()
        0.8
        """
        return cast(T, accumulator_of(windows.decayed(snapshot_of(self), half_life)))

    def coarsened(self, every: Span) -> Self:
        """A copy with buckets `every` long. One that takes in folded rows counts as folded.

        >>> import streameval as se
        >>> acc = se.Windowed(se.Binary(), every=10)
        >>> acc = acc.update([1, 1, 1], [0, 1, 1], time=[5, 15, 16])
        >>> list(acc.coarsened(20).buckets())
        [0]
        """
        return self._like(windows.coarsened(snapshot_of(self), every))
