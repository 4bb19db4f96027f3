"""Plots of what acting on only some of the rows would give."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from statistics import NormalDist
from typing import Any

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics import curves, gains, names, risk_coverage
from streameval.report.plots.classifier import ClassifierPlots, draw_curve
from streameval.report.plots.style import GREY, Axes, axes, legend, text_of

_DET_TICKS = (0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95)
_DET_LIMITS = (0.0005, 0.98)
_LEAST_RATE = 1e-9
"""Rates of 0 and 1 have no normal deviate, so they are drawn this far from the ends."""


class GainsPlots(ClassifierPlots):
    """The plots of gains, lift, error tradeoffs and abstaining."""

    def supported(self) -> Iterator[Callable[..., Axes]]:
        """Yield the methods that can draw this state."""
        yield from super().supported()
        inputs = self._inputs
        if inputs.kept_scores and not inputs.kept_scores.lacks("curves"):
            yield from (self.gains, self.lift, self.det)
        if inputs.task in ("binary", "multiclass") and not risk_coverage.lacks(inputs):
            yield self.risk_coverage

    def gains(self, labels: Any = None, *, ax: Axes | None = None) -> Axes:
        """Draw the share of positives that is found against the share of rows that is taken.

        Args:
            labels: The labels to draw a curve for. By default they are the most common ones.
            ax: The Matplotlib axes to draw on. By default a new figure is made.

        Returns:
            The Matplotlib `Axes` that it drew on.

        Raises:
            InputError: If the accumulator was made without `curves=True`.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
            >>> acc.plot.gains().figure.savefig("gains.png")
        """
        sketches, note = self._sketches(labels, curves.roc_auc)
        x_name = "Share of rows, likeliest positives first"
        ax = axes(ax, f"Cumulative gains{note}", x_name, "Share of positives found")
        ax.plot([0, 1], [0, 1], ":", color=GREY)
        for place, (label, steps, auc) in enumerate(sketches):
            shares, recalls, _ = gains.gains_curve(steps)
            draw_curve(ax, place, shares, recalls, f"{text_of(label)} (Gini {2 * auc - 1:.3f})")
        legend(ax, loc="lower right")
        return ax

    def lift(self, labels: Any = None, *, ax: Axes | None = None) -> Axes:
        """Draw the lift of the best-scored rows against their share of all rows.

        Args:
            labels: The labels to draw a curve for. By default they are the most common ones.
            ax: The Matplotlib axes to draw on. By default a new figure is made.

        Returns:
            The Matplotlib `Axes` that it drew on.

        Raises:
            InputError: If the accumulator was made without `curves=True`.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
            >>> acc.plot.lift().figure.savefig("lift.png")
        """
        sketches, note = self._sketches(labels, curves.roc_auc)
        ax = axes(ax, f"Lift{note}", "Share of rows, likeliest positives first", "Lift")
        ax.plot([0, 1], [1, 1], ":", color=GREY)
        for place, (label, steps, _) in enumerate(sketches):
            shares, recalls, _ = gains.gains_curve(steps)
            draw_curve(ax, place, *_mean_slopes(shares, recalls), text_of(label))
        ax.set_ylim(0, 1.05 * ax.dataLim.ymax)
        legend(ax, loc="upper right")
        return ax

    def det(self, labels: Any = None, *, ax: Axes | None = None) -> Axes:
        """Draw detection error tradeoff curves, with both rates on the normal deviate scale.

        Args:
            labels: The labels to draw a curve for. By default they are the most common ones.
            ax: The Matplotlib axes to draw on. By default a new figure is made.

        Returns:
            The Matplotlib `Axes` that it drew on.

        Raises:
            InputError: If the accumulator was made without `curves=True`.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
            >>> acc.plot.det().figure.savefig("det.png")
        """
        sketches, note = self._sketches(labels, curves.roc_auc)
        ax = axes(ax, f"DET curve{note}", "False positive rate", "False negative rate")
        for place, (label, steps, _) in enumerate(sketches):
            fpr, fnr, _ = gains.det_curve(steps, True)
            draw_curve(ax, place, _deviates(fpr), _deviates(fnr), text_of(label))
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_ticks(_deviates(_DET_TICKS), [f"{100 * rate:g}%" for rate in _DET_TICKS])
        ax.set(xlim=_deviates(_DET_LIMITS), ylim=_deviates(_DET_LIMITS))
        legend(ax, loc="upper right")
        return ax

    def risk_coverage(self, *, ax: Axes | None = None) -> Axes:
        """Draw the error rate of the most confident rows against their share of all rows.

        Args:
            ax: The Matplotlib axes to draw on. By default a new figure is made.

        Returns:
            The Matplotlib `Axes` that it drew on.

        Raises:
            InputError: If the accumulator has no `risk_coverage_curve`.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
            >>> acc.plot.risk_coverage().figure.savefig("risk_coverage.png")
        """
        inputs = self._inputs
        coverage, risk, _ = risk_coverage.curve(inputs)
        area = float(names.parse("aurc", inputs)(inputs))
        x_name = "Share of rows answered, most confident first"
        ax = axes(ax, "Risk and coverage", x_name, "Error rate of the answers")
        points = _mean_slopes(np.append(0, coverage), np.append(0, risk * coverage))
        draw_curve(ax, 0, *points, f"AURC {area:.4f}")
        top = risk.max(initial=0) or 1
        ax.set_ylim(-0.02 * top, 1.05 * top)
        legend(ax, loc="upper left")
        return ax


def _mean_slopes(shares: Array, totals: Array) -> tuple[Array, Array]:
    """Return points of totals / shares. They include some inside ties, where it is curved."""
    points = np.union1d(shares[1:], np.linspace(0, 1, 201)[1:])
    return points, np.interp(points, shares, totals) / points


def _deviates(rates: Any) -> Array:
    """Return the standard normal quantiles of some rates."""
    quantile = NormalDist().inv_cdf
    inside = np.clip(rates, _LEAST_RATE, 1 - _LEAST_RATE).tolist()
    return np.array([rate if np.isnan(rate) else quantile(rate) for rate in inside])
