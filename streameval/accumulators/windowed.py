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
    """Evaluate each window of time, or of training steps, separately.

    A window, also called a bucket, includes its start and not its end. Metrics and intervals are of
    all the rows. Use `buckets`, `last` or `to_frame` to see them by time.

    Args:
        template: An accumulator whose settings are used, such as `Binary()`. Its rows are not
            copied, and it is not changed.
        every: The length of a window. It is a duration such as "5m" or a `timedelta`, aligned to
            the Unix epoch; "day", "week" or "month"; or a whole number of steps.
        keep: How many of the newest windows that hold rows are kept apart. Older ones are merged,
            and still count in the total. None keeps all apart.
        unit: The unit of times that are given as numbers, which is "s", "ms", "us" or "ns". The
            default is seconds.
        timezone: The time zone in which days start, and of times that name no zone. It is a name
            such as "Europe/Oslo" or a `tzinfo`. The default is UTC.

    Raises:
        InputError: If `template` cannot be wrapped in this way, or a setting is invalid.

    Example:
        >>> import streameval as se
        >>> acc = se.Windowed(se.Binary(), every="1h")
        >>> acc = acc.update([1, 1], [0, 1], time=["2024-05-31T08:00", "2024-05-31T09:00"])
        >>> acc.recall(), acc.last("1h").recall()
        (0.5, 1.0)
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
        """Count a batch of rows, each in its window.

        Args:
            *args: The positional arguments of the template's `update`, such as true and predicted
                labels.
            time: The time or step of each row, or one for the whole batch. It is required. A time
                is a datetime, ISO 8601 text, or a number since the Unix epoch.
            **kwargs: The keywords of the template's `update`, such as `y_score`.

        Returns:
            This accumulator, so that calls can be chained.

        Raises:
            InputError: If any part of the batch is refused. None of it is then counted.

        Example:
            >>> import streameval as se
            >>> se.Windowed(se.Binary(), every=100).update([1, 0], [1, 0], time=250).rows
            2
        """
        kwargs["time"] = time
        self._ledger.add(self._read(args, kwargs))
        return self

    @property
    def every(self) -> str | int:
        """The length of a window, such as "5m" or "month", or its number of steps."""
        assert self.spec.windows is not None
        return self.spec.windows.every

    def buckets(self) -> dict[Any, T]:
        """Return each window that is kept apart, as an accumulator of its own.

        Returns:
            A dict from each window's start to a copy of its accumulator, oldest first.

        Example:
            >>> import streameval as se
            >>> acc = se.Windowed(se.Binary(), every=10)
            >>> acc = acc.update([1, 1, 1], [0, 1, 1], time=[5, 15, 16])
            >>> {start: bucket.rows for start, bucket in acc.buckets().items()}
            {0: 1, 10: 2}
        """
        kept = windows.kept_windows(snapshot_of(self))
        return {start: accumulator_of(window) for start, window in kept}

    def closed(self) -> T:
        """Return the rows of the windows in which no prediction still waits for its label.

        Predictions wait only in a state that was read with late labels. Otherwise this is the
        total.

        Returns:
            A new accumulator like the template.

        Example:
            >>> import streameval as se
            >>> acc = se.Windowed(se.Binary(), every=10)
            >>> acc.update([1, 1], [0, 1], time=[5, 15]).closed().rows
            2
        """
        return cast(T, accumulator_of(closed_windows(snapshot_of(self)).total()))

    def last(self, span: Span, end: Any = None) -> T:
        """Return the rows of the most recent windows.

        Args:
            span: How far to look back, as a duration such as "1h", a `timedelta`, or a number of
                steps.
            end: The time or step at which the span ends. The default is the end of the newest
                window.

        Returns:
            A new accumulator like the template.

        Raises:
            InputError: If the span does not fit the windows that are kept.

        Example:
            >>> import streameval as se
            >>> acc = se.Windowed(se.Binary(), every=10)
            >>> acc = acc.update([1, 1, 1], [0, 1, 1], time=[5, 15, 16])
            >>> acc.last(10).recall()
            1.0
        """
        return cast(T, accumulator_of(windows.last(snapshot_of(self), span, end)))

    def decayed(self, half_life: Span) -> T:
        """Return the rows of the kept windows, with older windows weighted less.

        Args:
            half_life: The age at which a window's weight is halved, measured from the newest
                window. It is a duration such as "1h", a `timedelta`, or a number of steps.

        Returns:
            A new accumulator like the template.

        Raises:
            InputError: If `half_life` is not a valid length.

        Example:
            >>> import streameval as se
            >>> acc = se.Windowed(se.Binary(), every=10)
            >>> acc = acc.update([1, 1, 1], [0, 1, 1], time=[5, 15, 16])
            >>> acc.decayed(10).recall()
            0.8
        """
        return cast(T, accumulator_of(windows.decayed(snapshot_of(self), half_life)))

    def coarsened(self, every: Span) -> Self:
        """Merge the windows into longer ones.

        A longer window that takes in rows which were no longer kept apart is not kept apart either.

        Args:
            every: The new length of a window, in any form that the constructor takes.

        Returns:
            A new `Windowed`. This one is not changed.

        Raises:
            InputError: If the present windows do not fit whole into the new ones.

        Example:
            >>> import streameval as se
            >>> acc = se.Windowed(se.Binary(), every=10)
            >>> acc = acc.update([1, 1, 1], [0, 1, 1], time=[5, 15, 16])
            >>> list(acc.coarsened(20).buckets())
            [0]
        """
        return self._like(windows.coarsened(snapshot_of(self), every))
