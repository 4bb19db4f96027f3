"""Plots of one classifier."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.kernels import MISS
from streameval.metrics import curves, names, thresholds
from streameval.metrics.arithmetic import ratio
from streameval.metrics.confusion import Confusion
from streameval.metrics.curves import Area, Steps
from streameval.metrics.evidence import Evidence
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
from streameval.report.words import amount

_FRAME = (-0.02, 1.02)


class ClassifierPlots:
    """Each method draws on `ax`, or on a new figure, and returns the Axes."""

    def __init__(self, evidence: Evidence) -> None:
        if not evidence.counts.rows:
            raise InputError("there is nothing to plot: no rows have been counted")
        self._evidence = evidence

    def supported(self) -> Iterator[Callable[..., Axes]]:
        """The plots that this state can draw."""
        evidence, scores = self._evidence, self._evidence.kept_scores
        if isinstance(evidence.predictions, Confusion):
            yield self.confusion_matrix
        if len(evidence.labels):
            yield self.per_label
        if scores and not scores.lacks("curves"):
            yield from (self.roc, self.precision_recall, self.thresholds)
        if scores and not scores.lacks("calibration"):
            yield self.calibration

    def confusion_matrix(self, max_labels: int = 16, *, ax: Axes | None = None) -> Axes:
        """Shaded by each cell's share of its true label. Of many labels, the most confused."""
        evidence = self._evidence
        if not isinstance(confusion := evidence.predictions, Confusion):
            raise InputError(
                f"a {evidence.task} task has no single confusion matrix; use per_label()"
            )
        ids, title = evidence.averaged_ids, "Confusion matrix"
        if len(ids) > max_labels:
            title = f"The {max_labels} most confused of {len(ids):,} labels"
            worst = confusion.worst(max_labels**2).keys.ravel()
            worst = worst[worst != MISS]
            ids = np.array(list(dict.fromkeys([*worst, *ids[:max_labels]]))[:max_labels])
        counts, labels = confusion.matrix(ids), evidence.labels.values[ids].tolist()
        predictions = labels
        missed = confusion.missed_of(ids)
        if missed.any():
            counts = np.column_stack([counts, missed])
            predictions = [*labels, "(no label)"]
        shares = ratio(counts, evidence.outcomes.support[ids, None], 0.0)
        ax = axes(ax, title, "Predicted", "True")
        columns = np.arange(len(predictions))
        ax.pcolormesh(columns, np.arange(len(ids)), shares, cmap="Blues", vmin=0, vmax=1)
        for row, column in zip(*np.nonzero(counts), strict=True):
            count, size = counts[row, column], min(10, 105 / len(ids))
            text = (
                f"{count:.2g}".replace("e+0", "e")
                if count >= 1e4 and len(ids) > 5
                else amount(count)
            )
            colour = "white" if shares[row, column] > 0.55 else "black"
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=size)
        name_rows(ax, labels)
        long = max(len(str(label)) for label in predictions) * len(columns) > 30
        slant: dict[str, Any] = (
            {"rotation": 60, "ha": "right", "rotation_mode": "anchor"} if long else {}
        )
        ax.set_xticks(columns, texts_of(predictions), fontsize="small", **slant)
        return ax

    def per_label(self, max_labels: int = 28, *, ax: Axes | None = None) -> Axes:
        """Precision, recall and F1, weakest first."""
        evidence, ids = self._evidence, self._evidence.averaged_ids
        values = {name: query(evidence) for name, query in PER_LABEL.items()}
        shown = ids[np.argsort(values["f1"][ids], kind="stable")[:max_labels]]
        some = (
            f"The {len(shown)} weakest of {len(ids):,} labels"
            if len(shown) < len(ids)
            else "By label"
        )
        ax, rows = axes(ax, some), np.arange(len(shown))
        ax.hlines(rows, values["precision"][shown], values["recall"][shown], color=GREY, lw=1)
        for (name, each), colour, marker in zip(values.items(), COLOURS, "^vo", strict=False):
            ax.plot(
                each[shown], rows, marker, color=colour, label=name, markersize=5, clip_on=False
            )
        name_rows(ax, evidence.labels.values[shown].tolist())
        ax.set_xlim(_FRAME)
        ax.grid(alpha=0.25)
        legend(ax, ncols=3, loc="upper center", bbox_to_anchor=(0.5, -0.07), frameon=False)
        return ax

    def roc(self, labels: Any = None, *, ax: Axes | None = None) -> Axes:
        """One curve for each of `labels`, which are by default the commonest."""
        sketches, note = self._sketches(labels, curves.roc_auc)
        ax = axes(ax, f"ROC curve{note}", "False positive rate", "True positive rate")
        ax.plot([0, 1], [0, 1], ":", color=GREY)
        for place, (label, steps, area) in enumerate(sketches):
            fpr, tpr, _ = curves.roc_curve(steps, True)
            _curve(ax, place, fpr, tpr, f"{text_of(label)} (AUC {area:.3f})")
        legend(ax, loc="lower right")
        return ax

    def precision_recall(self, labels: Any = None, *, ax: Axes | None = None) -> Axes:
        sketches, note = self._sketches(labels, curves.average_precision)
        ax = axes(ax, f"Precision and recall{note}", "Recall", "Precision")
        for place, (label, steps, area) in enumerate(sketches):
            precision, recall, _ = curves.precision_recall_curve(steps, False)
            name = f"{text_of(label)} (AP {area:.3f})"
            _curve(ax, place, recall, precision, name, drawstyle="steps-post")
        legend(ax, loc="lower left")
        return ax

    def thresholds(self, label: Any = None, *, ax: Axes | None = None) -> Axes:
        """Precision, recall and F1 at each threshold: of one label, or of all cells together."""
        evidence = self._evidence
        self._require("curves")
        pooled = label is None and evidence.task != "binary"
        steps = evidence.steps(np.arange(len(evidence.labels)) if pooled else self._ids(label))
        sweep, finite = thresholds.sweep(steps, evidence), np.isfinite(steps.thresholds)
        ax = axes(ax, "By threshold" + ", all labels together" * pooled, "Threshold")
        for place, name in enumerate(PER_LABEL):
            values = names.parse(name, sweep)(sweep)[1:]
            _curve(ax, place, steps.thresholds[finite], values[finite], name)
        legend(ax, loc="best")
        return ax

    def calibration(self, bins: int = 15, label: Any = None, *, ax: Axes | None = None) -> Axes:
        """How often forecasts came true. A dot's area follows its rows."""
        self._require("calibration")
        came_true, forecast, rows = self._evidence.scores.reliability(self._ids(label), bins)
        title = "Calibration" + " of the top label" * (self._evidence.task == "multiclass")
        ax = axes(
            ax, f"{title} (larger dots have more rows)", "Probability given", "Share that came true"
        )
        ax.plot([0, 1], [0, 1], ":", color=GREY)
        ax.plot(forecast, came_true, color=COLOURS[0], lw=1)
        ax.scatter(
            forecast,
            came_true,
            8 + 120 * ratio(rows, rows.max(initial=0)),
            COLOURS[0],
            clip_on=False,
        )
        ax.set(xlim=_FRAME, ylim=_FRAME)
        return ax

    def _ids(self, label: Any) -> Array | None:
        return None if label is None else self._evidence.ids([label])

    def _require(self, option: Any) -> None:
        if self._evidence.kept_scores is None:
            raise InputError(f"a {self._evidence.task} task keeps no scores to plot")
        self._evidence.kept_scores.require(option, "this plot")

    def _sketches(self, labels: Any, area: Area) -> tuple[list[tuple[Any, Steps, float]], str]:
        evidence, note = self._evidence, ""
        self._require("curves")
        if labels is not None:
            ids = evidence.ids([labels] if isinstance(labels, int | str) else labels)
        elif evidence.task == "binary":
            ids = np.array([evidence.positive])
        else:
            ids = np.sort(np.argsort(-evidence.outcomes.support, kind="stable")[: len(COLOURS)])
            if len(ids) < len(evidence.labels):
                note = f": the {len(ids)} commonest of {len(evidence.labels):,} labels"
        steps, areas = map(evidence.steps, ids[:, None]), evidence.area(area, None, ids)[0]
        return list(zip(evidence.labels.values[ids], steps, areas, strict=True)), note


def _curve(ax: Axes, place: int, x: Array, y: Array, name: str, **options: Any) -> None:
    style = ("-", "--", "-.")[place % 3]
    ax.plot(*thinned(x, y), style, color=COLOURS[place % len(COLOURS)], label=name, **options)
    ax.set_ylim(_FRAME)
    ax.grid(alpha=0.25)
