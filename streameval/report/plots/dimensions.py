"""The plots of any accumulator: those of its total, and of its groups, windows and models."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from math import nan
from typing import Any

import numpy as np

from streameval.analysis import values
from streameval.analysis.cells import groups_by_window
from streameval.analysis.curves import reliability
from streameval.analysis.drift import is_past_reference
from streameval.analysis.every_label import expanded_metrics
from streameval.analysis.models import interval_method, is_higher_better, metric_inputs, query_of
from streameval.analysis.timeline import Timeline, windows_of
from streameval.errors import ApproximationWarning, InputError
from streameval.inputs.values import Array
from streameval.metrics.calibration import Strategy
from streameval.metrics.metric import MetricOrName
from streameval.metrics.queries import STRICT, Query
from streameval.metrics.sampler import Interval
from streameval.report import model_names
from streameval.report.plots.classifier import calibration_frame
from streameval.report.plots.drift import draw_drift
from streameval.report.plots.gains import GainsPlots
from streameval.report.plots.heat import heat_map
from streameval.report.plots.style import (
    COLOURS,
    GREY,
    Axes,
    axes,
    legend,
    name_rows,
    text_of,
    texts_of,
)
from streameval.report.verdicts import compared_by
from streameval.state.snapshot import Snapshot
from streameval.state.spec import Spec
from streameval.words import key_text

_MARKERS = "os^vDPX"
_MICROSECONDS_A_DAY = 86_400e6
_GAP_IN_WINDOWS = 1.5
"""Starts further apart than this have a window missing between them, even if a clock changed."""


class Plots(GainsPlots):
    """The plots of an accumulator, which its `plot` property returns.

    They need the `plot` extra. Each returns Matplotlib axes, which you can restyle or save.

    Example:
        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> acc.plot.roc().get_xlabel()
        'False positive rate'
    """

    def supported(self) -> Iterator[Callable[..., Axes]]:
        """List the plots that can be drawn from this accumulator.

        Returns:
            An iterator of this object's methods, each of which can be called with no arguments.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
            >>> "roc" in [draw.__name__ for draw in acc.plot.supported()]
            True
        """
        spec = self._snapshot.spec
        has_closed_rows = bool(values.headline_rows(self._snapshot).rows)
        if spec.groups and spec.windows:
            yield self.heat_map
        for argument in spec.key_arguments:
            if argument == "by" and has_closed_rows:
                yield self.by_group
            elif argument == "time":
                yield self.over_time
        if is_past_reference(self._snapshot):
            yield self.drift
        if not has_closed_rows:
            return
        if spec.is_comparison:
            yield self.differences
        else:
            yield from super().supported()
            scores = self._inputs.kept_scores
            if spec.groups and scores and not scores.lacks("calibration"):
                yield self.calibration_by_group

    def heat_map(
        self,
        metric: MetricOrName | None = None,
        max_groups: int = 20,
        max_windows: int = 40,
        *,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw a heat map of a metric by group and window, darker where it is worse.

        Args:
            metric: The name of the metric to draw, or a `Metric`. The default is the last of the
                task's main metrics, which a report's tables show.
            max_groups: The most groups to show. If there are more, those with the worst single
                value are shown.
            max_windows: How many of the newest windows to show.
            ax: The Matplotlib axes to draw on. By default a new figure is made.

        Returns:
            The Matplotlib `Axes` that it drew on.

        Raises:
            InputError: If the accumulator does not have both groups and windows.

        Example:
            >>> import streameval as se
            >>> acc = se.Grouped(se.Windowed(se.Binary(), every=10))
            >>> acc = acc.update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"], time=[5, 5, 15])
            >>> acc.plot.heat_map("recall").figure.savefig("heat_map.png")
        """
        spec = self._snapshot.spec
        if not (spec.groups and spec.windows):
            raise InputError("a heat map needs both groups and windows")
        name = self._name(metric)
        cells = groups_by_window(self._snapshot)
        return heat_map(
            ax,
            self._axis_label(name),
            cells.keys,
            cells.column(name),
            cells.rows,
            _best_value(spec, name),
            max_groups,
            max_windows,
        )

    def by_group(
        self, metric: MetricOrName | None = None, max_groups: int = 25, *, ax: Axes | None = None
    ) -> Axes:
        """Draw a metric for each group, with 95% intervals if it has them.

        Args:
            metric: The name of the metric to draw, or a `Metric`. The default is the last of the
                task's main metrics, which a report's tables show.
            max_groups: The most groups to show. If there are more, the largest are shown.
            ax: The Matplotlib axes to draw on. By default a new figure is made.

        Returns:
            The Matplotlib `Axes` that it drew on.

        Raises:
            InputError: If the accumulator has no groups.

        Example:
            >>> import streameval as se
            >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
            >>> acc.plot.by_group("recall").figure.savefig("by_group.png")
        """
        if self._snapshot.spec.groups is None:
            raise InputError("there are no groups to plot; group the rows with by=")
        name = self._name(metric)
        headline = self._headline
        query = values.parse(headline, name)
        stack = headline.stacked_by("by")
        keys = stack.counts.keys[0].tolist()
        largest = np.argsort(-stack.counts.rows_by_key(), kind="stable")[:max_groups].tolist()
        intervals = {place: _interval_or_value(stack.part(place), query) for place in largest}
        largest.sort(key=lambda place: np.nan_to_num(intervals[place].estimate, nan=np.inf))

        title = "By group"
        if len(largest) < len(keys):
            title = f"The {len(largest)} largest of {len(keys):,} groups"
        ax = axes(ax, f"{title} (dotted: all rows)", self._axis_label(name))
        _draw_intervals(
            ax,
            [key_text(keys[place]) for place in largest],
            [intervals[place] for place in largest],
            values.measure(headline, name),
        )
        return ax

    def calibration_by_group(
        self,
        bins: int = 10,
        label: Any = None,
        max_groups: int = 6,
        *,
        strategy: Strategy | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw a calibration curve for each group.

        Args:
            bins: The number of bins of probability, as in `calibration_curve`.
            label: The one label to draw, as in `calibration_curve`.
            max_groups: The most groups to show. If there are more, the largest are shown.
            strategy: "uniform" for bins of equal width, or "quantile" for bins of equal mass. The
                default is "quantile" for a binary task that keeps curves, and otherwise "uniform".
            ax: The Matplotlib axes to draw on. By default a new figure is made.

        Returns:
            The Matplotlib `Axes` that it drew on.

        Raises:
            InputError: If the accumulator has no groups, or does not keep what the curves need.

        Example:
            >>> import streameval as se
            >>> acc = se.Grouped(se.Binary())
            >>> acc = acc.update([0, 1, 1], y_score=[0.25, 0.5, 0.75], by=["en", "de", "de"])
            >>> acc.plot.calibration_by_group().figure.savefig("calibration_by_group.png")
        """
        if self._snapshot.spec.groups is None:
            raise InputError("there are no groups to plot; group the rows with by=")
        task = self._inputs.task
        if strategy is None:
            has_sketch = task == "binary" and not self._inputs.scores.lacks("curves")
            strategy = "quantile" if has_sketch else "uniform"
        stack = self._headline.stacked_by("by")
        keys = stack.counts.keys[0].tolist()
        largest = np.argsort(-stack.counts.rows_by_key(), kind="stable")[:max_groups].tolist()
        curves = [
            reliability(metric_inputs(stack.part(place).plain()), label, bins, strategy)[:2]
            for place in largest
        ]

        title = "Calibration"
        if task == "multiclass" and label is None:
            title += " of the top label"
        if len(largest) < len(keys):
            title += f": the {len(largest)} largest of {len(keys):,} groups"
        else:
            title += " by group"
        kind = "mass" if strategy == "quantile" else "width"
        ax = axes(ax, title, f"Probability given, in bins of equal {kind}", "Observed frequency")
        ax.plot([0, 1], [0, 1], ":", color=GREY)
        names = texts_of([key_text(keys[place]) for place in largest])
        for line, (came_true, forecast) in enumerate(curves):
            colour = COLOURS[line % len(COLOURS)]
            marker = _MARKERS[line % len(_MARKERS)]
            ax.plot(forecast, came_true, marker=marker, ms=4, lw=1, color=colour, label=names[line])
        frame = calibration_frame([np.zeros(0), *map(np.concatenate, curves)], strategy)
        ax.set(xlim=frame, ylim=frame)
        legend(ax, loc="best")
        return ax

    def over_time(self, metric: MetricOrName | None = None, *, ax: Axes | None = None) -> Axes:
        """Draw a metric for each window, as a line above bars of the windows' rows.

        The line is broken where a window has no rows.

        Args:
            metric: The name of the metric to draw, or a `Metric`. The default is the last of the
                task's main metrics, which a report's tables show.
            ax: The Matplotlib axes to draw on. By default a new figure is made.

        Returns:
            The Matplotlib `Axes` that it drew on.

        Raises:
            InputError: If the accumulator has no windows.

        Example:
            >>> import streameval as se
            >>> acc = se.Windowed(se.Binary(), every=10)
            >>> acc = acc.update([1, 1, 1], [0, 1, 1], time=[5, 15, 16])
            >>> acc.plot.over_time("recall").figure.savefig("over_time.png")
        """
        from matplotlib import dates

        windows = windows_of(self._snapshot)
        name = self._name(metric)
        query = values.parse(self._snapshot, name)
        over_groups = self._snapshot.without("by")
        timeline = Timeline(over_groups)
        kept = np.flatnonzero(~timeline.is_folded)
        stack = over_groups.stacked()
        intervals = [_interval_or_value(stack.part(place), query) for place in kept.tolist()]
        estimates, lows, highs = np.array(intervals).T

        in_steps = isinstance(windows.every, int)
        starts = np.array(windows.starts(timeline.numbers[kept]))
        width = float(np.diff(windows.clock.starts(np.arange(2)))[0])
        if not in_steps:
            starts = dates.date2num(starts)  # type: ignore[no-untyped-call]
            width /= _MICROSECONDS_A_DAY
        zone = getattr(windows.clock, "zone", None)
        title = f"Over time, every {windows.every}"
        if np.isfinite(lows).any():
            title += ", with 95% intervals"
        ax = axes(ax, title, "Step" if in_steps else f"Time ({zone})", self._axis_label(name))
        _draw_row_counts(ax.twinx(), starts, timeline.rows[kept], width)

        # A NaN before the first window after a gap breaks the line there.
        gaps = np.flatnonzero(np.diff(starts) > _GAP_IN_WINDOWS * width) + 1
        starts = np.insert(starts, gaps, starts[gaps])
        estimates = np.insert(estimates, gaps, np.nan)
        lows = np.insert(lows, gaps, np.nan)
        highs = np.insert(highs, gaps, np.nan)
        ax.plot(starts, estimates, ".-", color=COLOURS[0], lw=1)
        ax.fill_between(starts, lows, highs, color=COLOURS[0], alpha=0.2, lw=0)
        low, high = ax.get_ylim()
        ticks = [tick for tick in ax.get_yticks() if low <= tick <= high]
        ax.set(yticks=ticks, ylim=(low - (high - low) / 3, high))  # Room for the bars.
        if not in_steps:
            locator = dates.AutoDateLocator(zone)  # type: ignore[no-untyped-call]
            ax.xaxis.set_major_locator(locator)
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))  # type: ignore[no-untyped-call]
        return ax

    def drift(self, reference: int = 30, *, ax: Axes | None = None) -> Axes:
        """Draw how far each closed window's predictions are from those of the reference windows.

        Args:
            reference: How many windows form the reference, as in the accumulator's `drift`.
            ax: The Matplotlib axes to draw on. By default a new figure is made.

        Returns:
            The Matplotlib `Axes` that it drew on.

        Raises:
            InputError: If there are no windows, or the rows are not those of one `Binary` or
                `Multiclass` model.

        Example:
            >>> import streameval as se
            >>> acc = se.Windowed(se.Binary(), every=10)
            >>> acc = acc.update([1, 1, 1], y_score=[0.25, 0.5, 0.75], time=[5, 15, 25])
            >>> acc.plot.drift(reference=1).figure.savefig("drift.png")
        """
        return draw_drift(self._state.predictions or self._snapshot, reference, ax)

    def differences(self, *metrics: MetricOrName, ax: Axes | None = None) -> Axes:
        """Draw model B's values minus model A's, with paired 95% intervals.

        Args:
            *metrics: The names or `Metric` objects to draw. With none, the task's main metrics are
                drawn.
            ax: The Matplotlib axes to draw on. By default a new figure is made.

        Returns:
            The Matplotlib `Axes` that it drew on.

        Raises:
            InputError: If the accumulator does not compare two models.

        Example:
            >>> import streameval as se
            >>> acc = se.Comparison(se.Binary()).update([1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 0, 0])
            >>> acc.plot.differences("accuracy").figure.savefig("differences.png")
        """
        spec = self._snapshot.spec
        if not spec.is_comparison:
            raise InputError("differences are between two models; count them with Comparison")
        total = self._headline.overall()
        names: Sequence[MetricOrName] = list(dict.fromkeys(expanded_metrics(total, metrics)))
        if not names:
            names = compared_by(spec.task.headline, values.compute_overall(total))
        values.compute_overall(total, names)  # Raises if one was not tracked.
        intervals = [_interval_or_value(total, values.parse(total, name)) for name in names]
        a, b = _model_names(spec)
        title = f"{b} against {a}" if spec.pair.names else "Model B against model A"
        ax = axes(ax, title, f"{b} minus {a}")
        _draw_intervals(ax, list(map(str, names)), intervals, 0)
        return ax

    def _name(self, metric: MetricOrName | None) -> MetricOrName:
        """Return the metric to draw, which by default is the task's last headline metric."""
        return metric or self._snapshot.spec.task.headline[-1]

    def _axis_label(self, name: MetricOrName) -> str:
        label = text_of(str(name), 40)
        spec = self._snapshot.spec
        if not spec.is_comparison:
            return label
        a, b = _model_names(spec)
        own = {"a": a, "b": b, "gain": f"{b} against {a}"}.get(query_of(spec, name).model)
        return f"{label}, {own or f'{b} minus {a}'}"


def _model_names(spec: Spec) -> list[str]:
    """Return what a plot calls models A and B."""
    return [text_of(name, 40) for name in model_names.shown(model_names.names_of(spec), 16)]


def _best_value(spec: Spec, name: MetricOrName) -> float:
    """Return a metric's best value, which is infinite if higher or lower is always better."""
    query = query_of(spec, name)
    is_difference = spec.is_comparison and query.model not in ("a", "b")
    if query.metric.ideal is not None and not is_difference:
        return query.metric.ideal
    return np.inf if is_higher_better(spec, name) else -np.inf


def _interval_or_value(part: Snapshot, query: Query) -> Interval:
    """Return a value with its interval, whose ends are NaN if it can have none."""
    method = interval_method(part)
    if method.refusal(query):
        return Interval(float(method.estimate(query._replace(zero_division=STRICT))), nan, nan)
    with warnings.catch_warnings(action="ignore", category=ApproximationWarning):
        return values.interval_of_part(part, query)


def _draw_row_counts(ax: Axes, starts: Array, rows: Array, width: float) -> None:
    """Draw each window's rows as a grey bar, in the lowest quarter of the plot."""
    ax.bar(starts, rows, 0.9 * width, color=GREY, alpha=0.4, linewidth=0)
    ax.set(ylim=(0, 4 * rows.max()), yticks=[0, rows.max()])
    ax.set_ylabel("Rows", loc="bottom")
    ax.spines["top"].set_visible(False)


def _draw_intervals(
    ax: Axes, names: list[str], intervals: Sequence[Interval], reference: float
) -> None:
    """Draw a dot and a line for each named interval, and a dotted line at `reference`."""
    estimates, lows, highs = np.array(intervals).T
    rows = np.arange(len(names))
    ax.axvline(reference, color=GREY, linestyle=":")
    ax.hlines(rows, lows, highs, color=COLOURS[0])
    ax.plot(estimates, rows, "o", color=COLOURS[0])
    name_rows(ax, names)
    if not np.isnan(lows).all():
        ax.set_xlabel(f"{ax.get_xlabel()}, with 95% intervals")
