"""Plots of one classifier."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from streameval.analysis.curves import reliability
from streameval.analysis.models import metric_inputs
from streameval.analysis.values import headline_rows
from streameval.cached import cached
from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.kernels import MISS
from streameval.metrics import curves, names, thresholds
from streameval.metrics.arithmetic import ratio
from streameval.metrics.calibration import Strategy
from streameval.metrics.confusion import Confusion
from streameval.metrics.curves import Area, CurveSteps
from streameval.metrics.labelled_sample import Estimate
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.table import PER_LABEL
from streameval.report.plots.style import (
    COLOURS,
    GREY,
    Axes,
    axes,
    legend,
    name_rows,
    text_of,
    texts_of,
    thinned,
)
from streameval.state.snapshot import Snapshot
from streameval.words import amount

_FRAME = (-0.02, 1.02)
"""The limits of an axis of rates, with a margin so that points at 0 and 1 show whole."""
_LINE_STYLES = ("-", "--", "-.")

# How the text of a confusion matrix is fitted to its cells.
_LARGEST_FONT = 10
_POINTS_ACROSS = 105
_LONG_COUNT = 1e4
_MOST_WIDE_CELLS = 5
_DARK_SHARE = 0.55
_CHARACTERS_ACROSS = 30


class ClassifierPlots:
    """Each method draws on `ax`, or on a new figure, and returns the Axes."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._state = snapshot

    @property
    def _snapshot(self) -> Snapshot:
        if not self._state.rows:
            raise InputError("there is nothing to plot: no rows have been counted")
        return self._state

    @cached
    def _headline(self) -> Snapshot:
        """Return the rows for a plot that does not show time."""
        headline = headline_rows(self._snapshot)
        if not headline.rows:
            raise InputError(
                "every window still waits for some of its labels; until one is closed, use "
                "over_time()"
            )
        return headline

    @cached
    def _inputs(self) -> MetricInputs:
        """Return the metric inputs of all the groups and windows together."""
        if self._snapshot.spec.is_comparison:
            raise InputError(
                "this plot is of one model; call it on the Comparison's .a or .b (if the "
                "Comparison is wrapped, call total() first)"
            )
        return metric_inputs(self._headline.plain())

    def supported(self) -> Iterator[Callable[..., Axes]]:
        """Yield the methods that can draw this state."""
        inputs = self._inputs
        scores = inputs.kept_scores
        if isinstance(inputs.predictions, Confusion) and not _has_unknown_column(inputs):
            yield self.confusion_matrix
        if len(inputs.labels) and not inputs.has_cut_lists:
            yield self.per_label
        if scores and not scores.lacks("curves"):
            yield from (self.roc, self.precision_recall, self.thresholds)
        if scores and not scores.lacks("calibration"):
            yield self.calibration

    def confusion_matrix(self, max_labels: int = 16, *, ax: Axes | None = None) -> Axes:
        """Draw the confusion matrix, shaded by each cell's share of its true label.

        It is for `Binary` and `Multiclass`.

        Args:
            max_labels: The most labels to show. If there are more, the most confused are shown.
            ax: The Matplotlib axes to draw on. By default a new figure is made.

        Returns:
            The Matplotlib `Axes` that it drew on.

        Raises:
            InputError: If the task has no confusion matrix.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
            >>> acc.plot.confusion_matrix().figure.savefig("confusion_matrix.png")
        """
        inputs = self._inputs
        confusion = inputs.predictions
        if not isinstance(confusion, Confusion):
            raise InputError(
                f"a {inputs.task} task has no single confusion matrix; use per_label()"
            )
        if _has_unknown_column(inputs):
            raise InputError(
                "the confusion matrix is not known, since a predicted label has rows and none of "
                "them has a true label; label a random sample of them"
            )
        ids = inputs.averaged_ids
        title = "Confusion matrix"
        if len(ids) > max_labels:
            title = f"The {max_labels} most confused of {len(ids):,} labels"
            worst = confusion.worst(max_labels**2).keys.ravel()
            candidates = dict.fromkeys([*worst[worst != MISS], *ids[:max_labels]])
            ids = np.array(list(candidates)[:max_labels])
        if isinstance(confusion, Estimate):
            title += " (estimated)"
        counts = confusion.matrix(ids)
        labels = inputs.labels.values[ids].tolist()
        predictions = labels
        missed = confusion.missed_of(ids)
        if missed.any():
            counts = np.column_stack([counts, missed])
            predictions = [*labels, "(no label)"]
        shares = ratio(counts, inputs.outcomes.support[ids, None], 0.0)

        ax = axes(ax, title, "Predicted", "True")
        columns = np.arange(len(predictions))
        ax.pcolormesh(columns, np.arange(len(ids)), shares, cmap="Blues", vmin=0, vmax=1)
        _write_counts(ax, counts, shares)
        name_rows(ax, labels)
        slant: dict[str, Any] = {}
        if max(len(str(label)) for label in predictions) * len(columns) > _CHARACTERS_ACROSS:
            slant = {"rotation": 60, "ha": "right", "rotation_mode": "anchor"}
        ax.set_xticks(columns, texts_of(predictions), fontsize="small", **slant)
        return ax

    def per_label(self, max_labels: int = 28, *, ax: Axes | None = None) -> Axes:
        """Draw the precision, recall and F1 of each label, weakest first.

        Args:
            max_labels: The most labels to show. If there are more, the weakest are shown.
            ax: The Matplotlib axes to draw on. By default a new figure is made.

        Returns:
            The Matplotlib `Axes` that it drew on.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
            >>> acc.plot.per_label().figure.savefig("per_label.png")
        """
        inputs = self._inputs
        ids = inputs.averaged_ids
        values = {name: query(inputs) for name, query in PER_LABEL.items()}
        shown = ids[np.argsort(values["f1"][ids], kind="stable")[:max_labels]]
        title = "By label"
        if len(shown) < len(ids):
            title = f"The {len(shown)} weakest of {len(ids):,} labels"
        ax = axes(ax, title)
        rows = np.arange(len(shown))
        ax.hlines(rows, values["precision"][shown], values["recall"][shown], color=GREY, lw=1)
        for name, colour, marker in zip(values, COLOURS, "^vo", strict=False):
            rates = values[name][shown]
            ax.plot(rates, rows, marker, color=colour, label=name, markersize=5, clip_on=False)
        name_rows(ax, inputs.labels.values[shown].tolist())
        ax.set_xlim(_FRAME)
        ax.grid(alpha=0.25)
        legend(ax, ncols=3, loc="upper center", bbox_to_anchor=(0.5, -0.07), frameon=False)
        return ax

    def roc(self, labels: Any = None, *, ax: Axes | None = None) -> Axes:
        """Draw ROC curves.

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
            >>> acc.plot.roc().figure.savefig("roc.png")
        """
        sketches, note = self._sketches(labels, curves.roc_auc)
        ax = axes(ax, f"ROC curve{note}", "False positive rate", "True positive rate")
        ax.plot([0, 1], [0, 1], ":", color=GREY)
        for place, (label, steps, area) in enumerate(sketches):
            fpr, tpr, _ = curves.roc_curve(steps, True)
            draw_curve(ax, place, fpr, tpr, f"{text_of(label)} (AUC {area:.3f})")
        legend(ax, loc="lower right")
        return ax

    def precision_recall(self, labels: Any = None, *, ax: Axes | None = None) -> Axes:
        """Draw precision-recall curves.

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
            >>> acc.plot.precision_recall().figure.savefig("precision_recall.png")
        """
        sketches, note = self._sketches(labels, curves.average_precision)
        ax = axes(ax, f"Precision and recall{note}", "Recall", "Precision")
        for place, (label, steps, area) in enumerate(sketches):
            precision, recall, _ = curves.precision_recall_curve(steps, False)
            name = f"{text_of(label)} (AP {area:.3f})"
            draw_curve(ax, place, recall, precision, name, drawstyle="steps-post")
        legend(ax, loc="lower left")
        return ax

    def thresholds(self, label: Any = None, *, ax: Axes | None = None) -> Axes:
        """Draw precision, recall and F1 against the score threshold.

        Args:
            label: The one label to draw. By default it is a `Binary`'s positive label, and for
                other tasks all labels together.
            ax: The Matplotlib axes to draw on. By default a new figure is made.

        Returns:
            The Matplotlib `Axes` that it drew on.

        Raises:
            InputError: If the accumulator was made without `curves=True`.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
            >>> acc.plot.thresholds().figure.savefig("thresholds.png")
        """
        inputs = self._inputs
        self._require("curves")
        pooled = label is None and inputs.task != "binary"
        steps = inputs.steps(np.arange(len(inputs.labels)) if pooled else self._ids(label))
        sweep = thresholds.sweep(steps, inputs)
        finite = np.isfinite(steps.thresholds)
        title = "By threshold, all labels together" if pooled else "By threshold"
        ax = axes(ax, title, "Threshold")
        for place, name in enumerate(PER_LABEL):
            values = names.parse(name, sweep)(sweep)[1:]
            draw_curve(ax, place, steps.thresholds[finite], values[finite], name)
        legend(ax, loc="best")
        return ax

    def calibration(
        self,
        bins: int = 15,
        label: Any = None,
        *,
        strategy: Strategy = "uniform",
        ax: Axes | None = None,
    ) -> Axes:
        """Draw how often predictions came true against their probability.

        Larger dots have more rows.

        Args:
            bins: The number of bins of probability, as in `calibration_curve`.
            label: The one label to draw, as in `calibration_curve`.
            strategy: "uniform" for bins of equal width, or "quantile" for bins of equal mass.
            ax: The Matplotlib axes to draw on. By default a new figure is made.

        Returns:
            The Matplotlib `Axes` that it drew on.

        Raises:
            InputError: If the accumulator was made without `calibration=True`.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
            >>> acc.plot.calibration().figure.savefig("calibration.png")
        """
        came_true, forecast, rows = reliability(self._inputs, label, bins, strategy)
        title = "Calibration"
        if self._inputs.task == "multiclass" and label is None:
            title += " of the top label"
        title += " (larger dots have more rows)"
        ax = axes(ax, title, "Probability given", "Observed frequency")
        ax.plot([0, 1], [0, 1], ":", color=GREY)
        ax.plot(forecast, came_true, color=COLOURS[0], lw=1)
        dot_areas = 8 + 120 * ratio(rows, rows.max(initial=0))
        ax.scatter(forecast, came_true, dot_areas, COLOURS[0], clip_on=False)
        frame = calibration_frame([came_true, forecast], strategy)
        ax.set(xlim=frame, ylim=frame)
        return ax

    def _ids(self, label: Any) -> Array | None:
        return None if label is None else self._inputs.ids([label])

    def _require(self, option: Any) -> None:
        if self._inputs.kept_scores is None:
            raise InputError(f"a {self._inputs.task} task keeps no scores to plot")
        self._inputs.kept_scores.require(option, "this plot")

    def _sketches(self, labels: Any, area: Area) -> tuple[list[tuple[Any, CurveSteps, float]], str]:
        """Return (label, steps, area) for each curve to draw, and an ending for the title."""
        inputs = self._inputs
        note = ""
        self._require("curves")
        if labels is not None:
            ids = inputs.ids([labels] if isinstance(labels, int | str) else labels)
        elif inputs.task == "binary":
            ids = np.array([inputs.positive])
        else:
            ids = np.sort(np.argsort(-inputs.outcomes.support, kind="stable")[: len(COLOURS)])
            if len(ids) < len(inputs.labels):
                note = f": the {len(ids)} commonest of {len(inputs.labels):,} labels"
        areas = inputs.area(area, None, ids)[0]
        steps = map(inputs.steps, ids[:, None])
        return list(zip(inputs.labels.values[ids], steps, areas, strict=True)), note


def calibration_frame(shares: list[Array], strategy: Strategy) -> tuple[float, float]:
    """Return the limits of both axes. Bins of equal mass may all lie near 0, and then fill them."""
    largest = 1.0
    if strategy == "quantile":
        largest = float(np.concatenate(shares).max(initial=0)) or 1.0
    return _FRAME[0] * largest, _FRAME[1] * largest


def draw_curve(ax: Axes, place: int, x: Array, y: Array, name: str, **options: Any) -> None:
    """Draw a named curve, in the colour and line style that belong to its `place`."""
    style = _LINE_STYLES[place % len(_LINE_STYLES)]
    ax.plot(*thinned(x, y), style, color=COLOURS[place % len(COLOURS)], label=name, **options)
    ax.set_ylim(_FRAME)
    ax.grid(alpha=0.25)


def _has_unknown_column(inputs: MetricInputs) -> bool:
    return inputs.sample is not None and bool(inputs.sample.unknown.any())


def _write_counts(ax: Axes, counts: Array, shares: Array) -> None:
    """Write each nonzero count in its cell of a confusion matrix."""
    labels = len(counts)
    for row, column in zip(*np.nonzero(counts), strict=True):
        count = counts[row, column]
        if count >= _LONG_COUNT and labels > _MOST_WIDE_CELLS:
            text = f"{count:.2g}".replace("e+0", "e")
        else:
            text = amount(count)
        colour = "white" if shares[row, column] > _DARK_SHARE else "black"
        size = min(_LARGEST_FONT, _POINTS_ACROSS / labels)
        ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=size)
