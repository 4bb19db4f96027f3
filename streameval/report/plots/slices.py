"""Plots of groups, of windows, and of the differences between two models."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from streameval.errors import ApproximationWarning, InputError
from streameval.metrics.metric import Named
from streameval.metrics.sampler import Interval
from streameval.report.comparison import compared_by
from streameval.report.plots.heat import heat_map
from streameval.report.plots.style import COLOURS, GREY, Axes, axes, name_rows, text_of
from streameval.report.words import key_text

if TYPE_CHECKING:
    from streameval.accumulators.handle import Handle


class _SlicePlots:
    """Each method draws on `ax`, or on a new figure, and returns the Axes."""

    def __init__(self, handle: Handle[Any]) -> None:
        if not handle.accumulator.rows:
            raise InputError("there is nothing to plot: no rows have been counted")
        self._handle, self._handle_of, self._accumulator = handle, type(handle), handle.accumulator

    def heat_map(
        self, metric: Named | None = None, max_groups: int = 20, max_windows: int = 40, *,
        ax: Axes | None = None,
    ) -> Axes:  # fmt: skip
        """Groups by their newest windows. Of many groups, those whose worst cell is worst."""
        if not {"by", "time"} <= set(self._handle.needed):
            raise InputError("a heat map needs both groups and windows")
        name, cells = self._name(metric), self._handle.cells()
        values = np.array([each[str(name)] for each in cells.values([name])])
        is_higher_better, most = self._handle.is_higher_better(name), (max_groups, max_windows)
        return heat_map(
            ax, self._axis(name), cells.keys, values, cells.rows, is_higher_better, most
        )

    def _axis(self, name: Named) -> str:
        return text_of(str(name), 40) + ", B less A" * self._handle.is_comparison

    def _name(self, metric: Named | None) -> Named:
        return metric or self._handle.headline[-1]

    def _value(self, accumulator: Any, name: Named) -> float:
        """NaN for a label that this slice never met. The caller has checked the name."""
        try:
            return self._handle_of(accumulator).overall()._measure(name, "", is_gated=True)
        except InputError:
            return np.nan

    def _interval_or_value(self, accumulator: Any, name: Named) -> Interval:
        if np.isnan(self._value(accumulator, name)):
            return Interval(np.nan, np.nan, np.nan)
        try:
            with warnings.catch_warnings(action="ignore", category=ApproximationWarning):
                return self._handle_of(accumulator).interval(name)
        except InputError:
            return Interval(self._value(accumulator, name), np.nan, np.nan)


class GroupPlots(_SlicePlots):
    def supported(self) -> Iterator[Callable[..., Axes]]:
        yield from [self.heat_map] * (self._handle.clock is not None)
        yield self.by_group
        yield from self._accumulator.total().plot.supported()

    def by_group(
        self, metric: Named | None = None, max_groups: int = 25, *, ax: Axes | None = None
    ) -> Axes:
        """With 95% intervals where the counts allow them. Of many groups, the largest."""
        name, groups = self._name(metric), list(self._accumulator.items())
        overall = self._handle.measures([name])[str(name)]
        shown = sorted(groups, key=lambda item: -item[1].rows)[:max_groups]
        found = [(key, self._interval_or_value(group, name)) for key, group in shown]
        found.sort(key=lambda item: np.nan_to_num(item[1].estimate, nan=np.inf))
        some = (
            f"The {len(shown)} largest of {len(groups):,} groups"
            if groups[max_groups:]
            else "By group"
        )
        ax = axes(ax, f"{some} (dotted: all rows)", self._axis(name))
        _intervals(ax, [key_text(key) for key, _ in found], [each for _, each in found], overall)
        return ax


class WindowPlots(_SlicePlots):
    def supported(self) -> Iterator[Callable[..., Axes]]:
        yield from [self.heat_map] * ("by" in self._handle.needed)
        yield self.over_time
        yield from self._accumulator.total().plot.supported()

    def over_time(self, metric: Named | None = None, *, ax: Axes | None = None) -> Axes:
        """A point at each bucket's start, over bars of its rows. Empty buckets break the line."""
        from matplotlib import dates

        name, windowed = self._name(metric), self._accumulator
        self._handle.measures([name])
        buckets, in_steps = windowed.buckets(), isinstance(windowed.every, int)
        starts = np.array(list(buckets)) if in_steps else dates.date2num(list(buckets))  # type: ignore[no-untyped-call]
        clock = self._handle.clock
        assert clock is not None
        width = float(np.diff(clock.starts(np.arange(2)))[0]) / (1 if in_steps else 86_400e6)
        zone = getattr(clock, "zone", None)
        values, lows, highs = np.array(
            [self._interval_or_value(each, name) for each in buckets.values()]
        ).T
        title = f"Over time, every {windowed.every}" + ", with 95% intervals" * bool(
            np.isfinite(lows).any()
        )
        ax = axes(ax, title, "Step" if in_steps else f"Time ({zone})", self._axis(name))
        rows, bars = [each.rows for each in buckets.values()], ax.twinx()
        bars.bar(starts, rows, 0.9 * width, color=GREY, alpha=0.4, linewidth=0)
        bars.set(ylim=(0, 4 * max(rows)), yticks=[0, max(rows)])
        bars.set_ylabel("Rows", loc="bottom")
        bars.spines["top"].set_visible(False)
        gaps = np.flatnonzero(np.diff(starts) > 1.5 * width) + 1
        ax.plot(
            np.insert(starts, gaps, starts[gaps]),
            np.insert(values, gaps, np.nan),
            ".-",
            color=COLOURS[0],
            lw=1,
        )
        lows, highs = (np.insert(each, gaps, np.nan) for each in (lows, highs))
        ax.fill_between(
            np.insert(starts, gaps, starts[gaps]), lows, highs, color=COLOURS[0], alpha=0.2, lw=0
        )
        low, high = ax.get_ylim()
        ticks = [tick for tick in ax.get_yticks() if low <= tick <= high]
        ax.set(yticks=ticks, ylim=(low - (high - low) / 3, high))  # Room for the bars.
        if not in_steps:
            locator = dates.AutoDateLocator(zone)  # type: ignore[no-untyped-call]
            ax.xaxis.set_major_locator(locator)
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))  # type: ignore[no-untyped-call]
        return ax


class ComparisonPlots(_SlicePlots):
    def supported(self) -> Iterator[Callable[..., Axes]]:
        yield self.differences

    def differences(self, *metrics: Named, ax: Axes | None = None) -> Axes:
        """B less A, with paired 95% intervals."""
        comparison = self._accumulator
        names: Sequence[Named] = list(dict.fromkeys(metrics)) or compared_by(
            self._handle.headline, comparison.compute()
        )
        comparison.compute(*names)
        ax = axes(ax, "Model B against model A", "B less A")
        _intervals(
            ax,
            list(map(str, names)),
            [self._interval_or_value(comparison, name) for name in names],
            0,
        )
        return ax


def _intervals(ax: Axes, names: list[str], found: Sequence[Interval], reference: float) -> None:
    (estimates, lows, highs), rows = np.array(found).T, np.arange(len(names))
    ax.axvline(reference, color=GREY, linestyle=":")
    ax.hlines(rows, lows, highs, color=COLOURS[0])
    ax.plot(estimates, rows, "o", color=COLOURS[0])
    name_rows(ax, names)
    if not np.isnan(lows).all():
        ax.set_xlabel(f"{ax.get_xlabel()}, with 95% intervals")
