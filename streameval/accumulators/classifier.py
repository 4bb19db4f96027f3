"""The questions that every accumulator with labels answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from streameval.accumulators import settings
from streameval.accumulators.base import Accumulator
from streameval.accumulators.caveats import with_caveats
from streameval.accumulators.questions.rates import RateQuestions
from streameval.counts.counts import Counts
from streameval.inputs.vocabulary import Label
from streameval.metrics import names
from streameval.metrics.doubt import Doubt
from streameval.metrics.intervals import Independent
from streameval.metrics.metric import Named
from streameval.metrics.queries import ZeroDivision
from streameval.metrics.sampler import Interval
from streameval.report.build import intervals_of, report_of
from streameval.report.report import Report
from streameval.report.words import counted, number

if TYPE_CHECKING:
    from streameval.report.plots.classifier import ClassifierPlots


class Classifier(Accumulator, RateQuestions):
    """An accumulator of one model, with labels."""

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

    def compute(self, *metrics: Named, zero_division: ZeroDivision = None) -> dict[str, float]:
        """`metrics` by name, such as "f1_macro" or "recall[spam]". With none, the usual ones.

        `zero_division`, which is 0, 1 or NaN, stands in for a rate with nothing to divide by.
        By default it is 0, or NaN for a rate where lower is better.

        >>> import streameval as se
        >>> se.Multiclass().update([0, 1, 1, 2], [0, 1, 2, 2]).compute("accuracy", "recall[1]")
        {'accuracy': 0.75, 'recall[1]': 0.5}
        """
        return super().compute(*metrics, zero_division=zero_division)

    def report(self, *, intervals: bool = False, metrics: Named | Sequence[Named] = ()) -> Report:
        """Per-label results, averages and notes, which print as a table.

        `intervals` adds 95% intervals, and `metrics` adds more names or Metrics.

        >>> import streameval as se
        >>> se.Multiclass().update([0, 1, 1, 2], [0, 1, 2, 2]).report().labels["recall"]
        [1.0, 0.5, 1.0]
        """
        source = self.copy()
        made = source._report(source._doubt(source._counts()), intervals, names.as_tuple(metrics))
        return with_caveats(replace(made, source=source), source)

    def interval(
        self,
        metric: Named,
        level: float = 0.95,
        seed: int = 0,
        *,
        method: Literal["delong"] | None = None,
    ) -> Interval:
        """A metric's `estimate`, with a confidence interval from `low` to `high`.

        `metric` is a name or a Metric, `level` the confidence, and `seed` fixes the random draws.
        For ROC AUC, `method="delong"` gives the textbook interval, too narrow when errors are few.

        >>> import streameval as se
        >>> estimate, low, high = se.Binary().update([1] * 10, [1] * 9 + [0]).interval("accuracy")
        >>> estimate, round(low, 3), round(high, 3)
        (0.9, 0.555, 0.997)
        """
        return self._interval(metric, settings.sampler(level, seed, method))

    def _values(
        self, counts: Counts, metrics: Sequence[Named], zero_division: ZeroDivision
    ) -> dict[str, Any]:
        evidence = self._evidence_of(counts)
        queries = names.queries(metrics, evidence, zero_division)
        return {name: names.value(query, evidence) for name, query in queries.items()}

    def _doubt(self, counts: Counts) -> Doubt:
        return Independent(self._evidence_of(counts))

    def _report(self, doubt: Doubt, intervals: bool, more: Sequence[Named]) -> Report:
        return report_of(doubt, self._headline, intervals, more)

    def _uncertainty(self, doubt: Doubt, more: Sequence[Named]) -> dict[str, Any]:
        return {"intervals": intervals_of(doubt, more, per_label=False)}

    def _summary(self) -> str:
        if not self.rows:
            return ""
        values = self.compute(*self._headline).items()
        metrics = (f"{name} {number(value)}" for name, value in values)
        return ", ".join(["", counted(len(self.labels), "label"), *metrics])
