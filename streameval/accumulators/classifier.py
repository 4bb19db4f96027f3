"""The questions that every accumulator with labels answers."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias

import numpy as np

from streameval.accumulators import settings
from streameval.accumulators.base import Accumulator
from streameval.counts.counts import Counts
from streameval.errors import InputError, brief
from streameval.inputs.blocks import Array
from streameval.inputs.vocabulary import Label
from streameval.metrics import names
from streameval.metrics.evidence import Average, Evidence
from streameval.metrics.intervals import Interval, for_report, interval
from streameval.metrics.names import METRICS, Query
from streameval.metrics.tallies import ratio
from streameval.report.build import report_of
from streameval.report.layout import counted, number
from streameval.report.report import Report

if TYPE_CHECKING:
    from streameval.report.plots.classifier import ClassifierPlots

AverageOrDefault: TypeAlias = Average | Literal["default"]


class Classifier(Accumulator):
    """Metrics that are worked out label by label share three arguments.

    `average` is "macro", "micro", "weighted", "samples" (Multilabel), "binary" (Binary, where it
    is the default), or None for an array in the order of `labels`. `labels` limits the metric to
    those. `zero_division`, which is 0, 1 or NaN, stands in for a rate with nothing to divide by.
    """

    _headline: ClassVar[tuple[str, ...]]

    @abstractmethod
    def _evidence_of(self, counts: Counts) -> Evidence:
        """The counts in the form that formulas read."""

    @property
    def labels(self) -> list[Label]:
        """In declared order, or else sorted."""
        return self._evidence().labels.tolist()

    @property
    def plot(self) -> ClassifierPlots:
        """Pictures, such as `plot.per_label()`. It needs the [plot] extra."""
        from streameval.report.plots.classifier import ClassifierPlots

        return ClassifierPlots(self._evidence())

    def compute(self, *metrics: str, zero_division: float = 0.0) -> dict[str, float]:
        """Metrics by name, such as "f1_macro" or "recall[spam]". With none, the usual ones."""
        evidence = self._evidence()
        return names.values(names.queries(metrics, evidence, zero_division), evidence)

    def report(self, *, intervals: bool = False) -> Report:
        """Per-label results, averages and notes, with 95% `intervals` if asked."""
        source = self._holding(self._counts())
        return replace(report_of(source._evidence(), self._headline, intervals), source=source)

    def interval(self, metric: str, level: float = 0.95, seed: int = 0) -> Interval:
        """A metric's `estimate`, with a confidence interval from `low` to `high`."""
        evidence = self._evidence()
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
        return self.fbeta(1, average, labels, zero_division)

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

    def _evidence(self) -> Evidence:
        return self._evidence_of(self._counts())

    def _interval(self, name: str) -> Interval:
        return self.interval(name)

    def _entry(self, intervals: bool = False) -> dict[str, Any]:
        ends = {"intervals": for_report(self._evidence(), per_label=False)} if intervals else {}
        return super()._entry() | ends

    def _whole(self, name: str, number: float | None = None) -> float:
        return float(Query(METRICS[name], number=number)(self._evidence()))

    def _per_label(
        self,
        name: str,
        average: AverageOrDefault,
        labels: Any = None,
        zero_division: float = 0.0,
        number: float | None = None,
    ) -> Any:
        evidence = self._evidence()
        query = self._query(evidence, name, average, labels)
        values = replace(query, number=number, zero_division=zero_division)(evidence)
        return values if average is None else float(values)

    def _query(
        self, evidence: Evidence, name: str, average: AverageOrDefault, labels: Any
    ) -> Query:
        if not isinstance(average, str | None):
            raise InputError(f"average={brief(average)} must be text or None; labels go in labels=")
        if average == "default":
            choices = [*METRICS[name].averages_for(evidence.task), None]
            if "binary" not in choices:
                raise InputError(f"{self._kind} has no default average; pass one of {choices}")
            average = "binary"
        return Query(METRICS[name], average, labels)

    def _summary(self) -> str:
        if not self.rows:
            return ""
        metrics = (
            f"{name} {number(value)}" for name, value in self.compute(*self._headline).items()
        )
        return ", ".join(["", counted(len(self._evidence().labels), "label"), *metrics])


class RowClassifier(Classifier):
    """Where each label is right or wrong about each row, true negatives exist too."""

    def specificity(
        self, average: AverageOrDefault = "default", labels: Any = None, zero_division: float = 0.0
    ) -> Any:
        """TN / (TN + FP)."""
        return self._per_label("specificity", average, labels, zero_division)

    def npv(
        self, average: AverageOrDefault = "default", labels: Any = None, zero_division: float = 0.0
    ) -> Any:
        """The negative predictive value, TN / (TN + FN)."""
        return self._per_label("npv", average, labels, zero_division)

    def fpr(
        self, average: AverageOrDefault = "default", labels: Any = None, zero_division: float = 0.0
    ) -> Any:
        """The false positive rate, FP / (TN + FP)."""
        return self._per_label("fpr", average, labels, zero_division)

    def fnr(
        self, average: AverageOrDefault = "default", labels: Any = None, zero_division: float = 0.0
    ) -> Any:
        """The false negative rate, FN / (TP + FN)."""
        return self._per_label("fnr", average, labels, zero_division)

    def likelihood_ratios(
        self, average: AverageOrDefault = "default", labels: Any = None
    ) -> tuple[Any, Any]:
        """Recall / FPR, and FNR / specificity. NaN where undefined."""
        return (
            self._per_label("positive_likelihood_ratio", average, labels),
            self._per_label("negative_likelihood_ratio", average, labels),
        )


def normalized(matrices: Array, over: str | None) -> Array:
    """Confusion matrices as shares of each true label, each predicted one, or all rows."""
    axes: dict[str, Any] = {"true": -1, "pred": -2, "all": (-2, -1)}
    if settings.choice("normalize", over, [None, *axes]) is None:
        return matrices
    return ratio(matrices, matrices.sum(axes[str(over)], keepdims=True), 0.0)
