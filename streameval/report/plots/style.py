"""What all plots share."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval.inputs.values import Array
from streameval.report.text import printable, shortened

try:
    from matplotlib.axes import Axes
except ModuleNotFoundError:
    raise ImportError("pictures need an extra: pip install 'streameval[plot]'") from None

__all__ = [
    "COLOURS",
    "GREY",
    "Axes",
    "axes",
    "legend",
    "name_rows",
    "text_of",
    "texts_of",
    "thinned",
]

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
"""Okabe and Ito's, which colour-blind readers can tell apart."""
GREY = "#999999"


def axes(ax: Axes | None, title: str, x: str = "", y: str = "") -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6, 5), layout="constrained")[1]
    ax.set(xlabel=x, ylabel=y)
    ax.set_title(title, fontsize="medium")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def text_of(label: Any, width: int = 22) -> str:
    return shortened(printable(str(label)), width).replace("$", r"\$")


def texts_of(labels: list[Any]) -> list[str]:
    """As short as they can be while staying distinct."""
    options = ([text_of(label, width) for label in labels] for width in (22, 34, 48))
    numbered = [f"{place + 1}. {text_of(label)}" for place, label in enumerate(labels)]
    return next((texts for texts in options if len(set(texts)) == len(texts)), numbered)


def name_rows(ax: Axes, labels: list[Any]) -> None:
    """One row each, from the top down."""
    ax.set_yticks(range(len(labels)), texts_of(labels), fontsize="small")
    ax.set_ylim(max(len(labels), 1) - 0.5, -0.5)


def legend(ax: Axes, **options: Any) -> None:
    # Named one by one, since matplotlib hides a label that starts with an underscore.
    lines = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
    ax.legend(lines, [f" {line.get_label()}" for line in lines], fontsize="small", **options)


def thinned(x: Array, y: Array, points: int = 600) -> tuple[Array, Array]:
    """Points evenly spaced along a curve, with both its ends."""
    if len(x) <= points:
        return x, y
    steps = np.nan_to_num(np.abs(np.diff(x)) / (np.ptp(x) or 1) + np.abs(np.diff(y)))
    along = np.append(0, np.cumsum(steps))
    kept = np.unique(
        np.append(np.searchsorted(along, np.linspace(0, along[-1], points)[:-1]), -1) % len(x)
    )
    return x[kept], y[kept]
