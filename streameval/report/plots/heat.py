"""A metric in each group and window."""

from __future__ import annotations

from datetime import datetime
from typing import Any

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.gates import FEW_ROWS
from streameval.report.plots.style import Axes, axes, name_rows
from streameval.report.words import key_text, start_text


def heat_map(
    ax: Axes | None, name: str, cells: list[dict[str, Any]], values: Array, rows: Array,
    higher_is_better: bool, most: tuple[int, int],
) -> Axes:  # fmt: skip
    """Darker is worse. Small cells are dotted, and neither choose the groups nor set the scale."""
    from matplotlib import colormaps

    groups = list(dict.fromkeys(cell["group"] for cell in cells))
    starts = dict.fromkeys(cell["window"] for cell in cells)
    windows = sorted(starts, key=lambda s: s if isinstance(s, int) else datetime.fromisoformat(s))[
        -most[1] :
    ]
    lines, columns = ({key: at for at, key in enumerate(each)} for each in (groups, windows))
    grid, sizes = (
        np.full((len(groups), len(windows)), np.nan),
        np.zeros((len(groups), len(windows))),
    )
    for cell, value, size in zip(cells, values, rows, strict=True):
        if (column := columns.get(cell["window"])) is not None:
            grid[lines[cell["group"]], column], sizes[lines[cell["group"]], column] = value, size
    merit = np.where(sizes >= FEW_ROWS, grid if higher_is_better else -grid, np.nan)
    worst = np.fmin.reduce(merit, axis=1, initial=np.inf)
    shown = np.lexsort((-sizes.sum(axis=1), worst))[: most[0]]
    grid, is_small = grid[shown], sizes[shown] < FEW_ROWS
    scaled = next(
        (each for each in (grid[~is_small], grid) if np.isfinite(each).any()), np.arange(2)
    )
    some = (
        f"{len(shown)} weakest of {len(groups):,} groups" if len(shown) < len(groups) else "Groups"
    )
    ax = axes(ax, f"{some} over time", f"Dotted: under {FEW_ROWS} rows" * bool(is_small.any()))
    colours = colormaps["OrRd_r" if higher_is_better else "OrRd"].with_extremes(bad="#e5e7eb")
    limits: Any = {"vmin": np.nanmin(scaled), "vmax": np.nanmax(scaled)}
    image = ax.imshow(grid, colours, aspect="auto", interpolation="none", **limits)
    ax.plot(*np.nonzero(is_small)[::-1], ".", color="#475569", markersize=2)
    ax.figure.colorbar(
        image, ax=ax, label=name, aspect=30, extend="both" if is_small.any() else "neither"
    )
    ticks = np.unique(np.linspace(0, len(windows) - 1, 6).round().astype(int))
    labels = [start_text(windows[at]) for at in ticks]
    ax.set_xticks(ticks, labels, rotation=30, ha="right", fontsize="small")
    name_rows(ax, [key_text(groups[at]) for at in shown])
    return ax
