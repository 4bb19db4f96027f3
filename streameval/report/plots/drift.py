"""The plot of drift by window."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval.analysis.drift import Drift, DriftWindows
from streameval.analysis.timeline import windows_of
from streameval.report.plots.style import COLOURS, GREY, Axes, axes, legend
from streameval.state.snapshot import Snapshot
from streameval.words import counted

_LINES = {"label_psi": "PSI of labels", "score_psi": "PSI of scores", "score_ks": "KS of scores"}
_LEAST_HEIGHT = 0.1
"""Smaller values are customarily taken as no drift, so they should not fill the plot."""
_ROOM_FOR_LEGEND = 1.35


def draw_drift(snapshot: Snapshot, reference: int, ax: Axes | None) -> Axes:
    """Draw the total's measures in each kept window that is over."""
    from matplotlib import dates

    windows = DriftWindows(snapshot, reference)
    timeline = windows.timeline
    is_shown = ~timeline.is_folded & windows.is_closed
    drift = Drift(windows, False, is_shown)
    records = drift.records()
    spec = windows_of(snapshot)
    in_steps = isinstance(spec.every, int)
    zone = getattr(spec.clock, "zone", None)
    title = f"Drift from {counted(int(drift.reference_sizes[0]), 'reference window')}"
    in_reference = np.array([record["in_reference"] for record in records], bool)
    if in_reference.any():
        title += " (shaded)"
    ax = axes(ax, title, "Step" if in_steps else f"Time ({zone})", "Distance from the reference")
    if not records:
        return ax

    numbers = timeline.numbers[is_shown]
    starts: Any = np.array(spec.starts(numbers))
    if not in_steps:
        starts = dates.date2num(starts)  # type: ignore[no-untyped-call]
        locator = dates.AutoDateLocator(zone)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))  # type: ignore[no-untyped-call]
    if in_reference.any():
        ax.axvspan(*starts[in_reference][[0, -1]], color=GREY, alpha=0.15, lw=0)

    # A NaN before the first window after a gap breaks the line there.
    gaps = np.flatnonzero(np.diff(numbers) > 1) + 1
    highest = _LEAST_HEIGHT
    for (name, label), colour in zip(_LINES.items(), COLOURS, strict=False):
        values = np.array([record[name] for record in records])
        if np.isfinite(values).any():
            x = np.insert(starts, gaps, starts[gaps])
            ax.plot(x, np.insert(values, gaps, np.nan), ".-", ms=3, lw=1, color=colour, label=label)
            highest = max(highest, np.nanmax(values))
    ax.set_ylim(0, _ROOM_FOR_LEGEND * highest)
    if ax.lines:
        legend(ax, loc="upper left")
    return ax
