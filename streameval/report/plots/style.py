"""What all plots share."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval.inputs.values import Array
from streameval.report.text import printable, shortened

try:
    from matplotlib.axes import Axes
except ModuleNotFoundError:
    raise ImportError("plots need an optional dependency: pip install 'streameval[plot]'") from None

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
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""
GREY = "#999999"

_LABEL_WIDTHS = (22, 34, 48)
"""The widths to which labels are cut, tried in turn until they stay distinct."""


def axes(ax: Axes | None, title: str, x: str = "", y: str = "") -> Axes:
    """Return `ax`, or the Axes of a new figure, with a title and the names of its axes."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6, 5), layout="constrained")[1]
    ax.set(xlabel=x, ylabel=y)
    ax.set_title(title, fontsize="medium")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def text_of(label: Any, width: int = _LABEL_WIDTHS[0]) -> str:
    """Return a label cut to `width`, and escaped so that matplotlib does not read it as maths."""
    return shortened(printable(str(label)), width).replace("$", r"\$")


def texts_of(labels: list[Any]) -> list[str]:
    """Return the labels cut as short as leaves them distinct, or else numbered."""
    for width in _LABEL_WIDTHS:
        texts = [text_of(label, width) for label in labels]
        if len(set(texts)) == len(texts):
            return texts
    return [f"{number}. {text_of(label)}" for number, label in enumerate(labels, start=1)]


def name_rows(ax: Axes, labels: list[Any]) -> None:
    """Put the labels on the y axis, one to a row, from the top down."""
    ax.set_yticks(range(len(labels)), texts_of(labels), fontsize="small")
    ax.set_ylim(max(len(labels), 1) - 0.5, -0.5)


def legend(ax: Axes, **options: Any) -> None:
    """Draw a legend of the lines that have a label."""
    # Named one by one, since matplotlib hides a label that starts with an underscore.
    lines = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
    ax.legend(lines, [f" {line.get_label()}" for line in lines], fontsize="small", **options)


def thinned(x: Array, y: Array, points: int = 600) -> tuple[Array, Array]:
    """Return about `points` points that are evenly spaced along a curve, with both its ends."""
    if len(x) <= points:
        return x, y
    steps = np.nan_to_num(np.abs(np.diff(x)) / (np.ptp(x) or 1) + np.abs(np.diff(y)))
    along = np.append(0, np.cumsum(steps))
    evenly_spaced = np.searchsorted(along, np.linspace(0, along[-1], points)[:-1])
    kept = np.unique(np.append(evenly_spaced, -1) % len(x))
    return x[kept], y[kept]
