"""The questions that every accumulator with labels answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from streameval.accumulators import settings
from streameval.accumulators.base import Accumulator
from streameval.accumulators.questions.base import AverageOrDefault, Questions
from streameval.counts.counts import Counts
from streameval.inputs.vocabulary import Label
from streameval.metrics import names
from streameval.metrics.intervals import Interval, for_report, interval
from streameval.report.build import report_of
from streameval.report.layout import counted, number
from streameval.report.report import Report

if TYPE_CHECKING:
    from streameval.report.plots.classifier import ClassifierPlots


class Classifier(Accumulator, Questions):
    """Metrics that are worked out label by label share three arguments.

    `average` is "macro", "micro", "weighted", "samples" (Multilabel), "binary" (Binary, where it
    is the default), or None for an array in the order of `labels`. `labels` limits the metric to
    those. `zero_division`, which is 0, 1 or NaN, stands in for a rate with nothing to divide by.
    """

    @property
    def labels(self) -> list[Label]:
        """In declared order, or else sorted."""
        with self._ledger.lock:
            return self._evidence().labels.tolist()

    @property
    def plot(self) -> ClassifierPlots:
        """Pictures, such as `plot.per_label()`. It needs the [plot] extra."""
        from streameval.report.plots.classifier import ClassifierPlots

        return ClassifierPlots(self._evidence_of(self._counts()))

    def compute(self, *metrics: str, zero_division: float = 0.0) -> dict[str, float]:
        """Metrics by name, such as "f1_macro" or "recall[spam]". With none, the usual ones."""
        return super().compute(*metrics, zero_division=zero_division)

    def report(self, *, intervals: bool = False) -> Report:
        """Per-label results, averages and notes, with 95% `intervals` if asked."""
        source = self.copy()
        return replace(report_of(source._evidence(), self._headline, intervals), source=source)

    def interval(self, metric: str, level: float = 0.95, seed: int = 0) -> Interval:
        """A metric's `estimate`, with a confidence interval from `low` to `high`."""
        evidence = self._evidence_of(self._counts())
        return interval(names.parse(metric, evidence), evidence, settings.sampler(level, seed))

    def precision(
        self, average: AverageOrDefault = "default", labels: Any = None, zero_division: float = 0.0
    ) -> Any:
        """TP / (TP + FP)."""
        return self._per_label("precision", average, labels, zero_division)

    def recall(
        self, average: AverageOrDefault = "default", labels: Any = None, zero_division: float = 0.0
    ) -> Any:
        """TP / (TP + FN)."""
        return self._per_label("recall", average, labels, zero_division)

    def f1(
        self, average: AverageOrDefault = "default", labels: Any = None, zero_division: float = 0.0
    ) -> Any:
        """The harmonic mean of precision and recall."""
        return self._per_label("f{}", average, labels, zero_division, 1)

    def fbeta(
        self,
        beta: float,
        average: AverageOrDefault = "default",
        labels: Any = None,
        zero_division: float = 0.0,
    ) -> Any:
        """Like F1, with recall counting `beta` times as much as precision."""
        beta = settings.number("beta", beta, 0, np.inf)
        return self._per_label("f{}", average, labels, zero_division, beta)

    def jaccard(
        self, average: AverageOrDefault = "default", labels: Any = None, zero_division: float = 0.0
    ) -> Any:
        """TP / (TP + FP + FN), also known as intersection over union."""
        return self._per_label("jaccard", average, labels, zero_division)

    def _values(
        self, counts: Counts, metrics: Sequence[str], zero_division: float
    ) -> dict[str, Any]:
        evidence = self._evidence_of(counts)
        queries = names.queries(metrics, evidence, zero_division)
        return {name: names.value(query, evidence) for name, query in queries.items()}

    def _interval(self, name: str) -> Interval:
        return self.interval(name)

    def _intervals(self) -> dict[str, tuple[float, float]]:
        return for_report(self._evidence_of(self._counts()), per_label=False)

    def _summary(self) -> str:
        if not self.rows:
            return ""
        values = self.compute(*self._headline).items()
        metrics = (f"{name} {number(value)}" for name, value in values)
        return ", ".join(["", counted(len(self.labels), "label"), *metrics])
