"""The heat map of a metric in each group and window."""

from __future__ import annotations

from datetime import datetime
from typing import Any

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.gates import FEW_ROWS
from streameval.report.plots.style import Axes, axes, name_rows
from streameval.words import key_text, start_text

_EMPTY_COLOUR = "#e5e7eb"
_DOT_COLOUR = "#475569"
_TIME_TICKS = 6


def heat_map(
    ax: Axes | None,
    name: str,
    cells: list[dict[str, Any]],
    values: Array,
    rows: Array,
    best: float,
    max_groups: int,
    max_windows: int,
) -> Axes:
    """Draw the weakest groups by the newest windows, darker where the metric is worse.

    `best` is the best value, which is infinite if higher or lower is always better. Small cells
    are dotted, and neither choose the groups nor set the scale.
    """
    from matplotlib import colormaps

    groups = list(dict.fromkeys(cell["group"] for cell in cells))
    starts = dict.fromkeys(cell["window"] for cell in cells)
    windows = sorted(starts, key=_time_of)[-max_windows:]
    line_of = {group: index for index, group in enumerate(groups)}
    column_of = {window: index for index, window in enumerate(windows)}
    grid = np.full((len(groups), len(windows)), np.nan)
    sizes = np.zeros(grid.shape)
    for cell, value, size in zip(cells, values, rows, strict=True):
        if cell["window"] in column_of:
            place = line_of[cell["group"]], column_of[cell["window"]]
            grid[place] = value
            sizes[place] = size

    merit = np.sign(best) * grid if np.isinf(best) else -abs(grid - best)
    merit[sizes < FEW_ROWS] = np.nan
    worst = np.fmin.reduce(merit, axis=1, initial=np.inf)
    shown = np.lexsort((-sizes.sum(axis=1), worst))[:max_groups]
    grid = grid[shown]
    is_small = sizes[shown] < FEW_ROWS

    title = "Groups over time"
    if len(shown) < len(groups):
        title = f"{len(shown)} weakest of {len(groups):,} groups over time"
    ax = axes(ax, title, f"Dotted: under {FEW_ROWS} rows" if is_small.any() else "")
    low, high = _colour_limits(grid, is_small)
    palette = "OrRd_r" if best > 0 else "OrRd"
    if np.isfinite(best):
        palette = "RdBu_r"
        reach = max(high - best, best - low) or 1.0
        low = best - reach
        high = best + reach
    colours = colormaps[palette].with_extremes(bad=_EMPTY_COLOUR)
    image = ax.imshow(grid, colours, aspect="auto", interpolation="none", vmin=low, vmax=high)
    small_lines, small_columns = np.nonzero(is_small)
    ax.plot(small_columns, small_lines, ".", color=_DOT_COLOUR, markersize=2)
    ax.figure.colorbar(
        image, ax=ax, label=name, aspect=30, extend="both" if is_small.any() else "neither"
    )
    ticks = np.unique(np.linspace(0, len(windows) - 1, _TIME_TICKS).round().astype(int))
    labels = [start_text(windows[index]) for index in ticks]
    ax.set_xticks(ticks, labels, rotation=30, ha="right", fontsize="small")
    name_rows(ax, [key_text(groups[index]) for index in shown])
    return ax


def _time_of(start: str | int) -> int | datetime:
    """Return a window's start in a form that sorts, as text does not when the offset changes."""
    return start if isinstance(start, int) else datetime.fromisoformat(start)


def _colour_limits(grid: Array, is_small: Array) -> tuple[float, float]:
    """Return the range of the large cells' values, or failing that of all cells, or 0 to 1."""
    for values in (grid[~is_small], grid):
        if np.isfinite(values).any():
            return np.nanmin(values), np.nanmax(values)
    return 0, 1
