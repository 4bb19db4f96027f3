"""Whether model B really beats model A on the same rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from streameval.accumulators import settings
from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.accumulators.questions.single_label import SingleLabelQuestions, shown_ids
from streameval.counts.counts import Counts
from streameval.counts.tally import PAIRS, ROWS, TRIPLES
from streameval.errors import InputError, brief
from streameval.metrics import names
from streameval.metrics.evidence import Evidence
from streameval.metrics.intervals import Interval
from streameval.metrics.metric import Named
from streameval.metrics.paired import McNemar, Paired
from streameval.report.build import comparison_report
from streameval.report.report import Report
from streameval.tasks.single_label import RivalsTask

if TYPE_CHECKING:
    from streameval.report.plots.slices import ComparisonPlots

_A, _B = -2, -1
"""Each model's column of the triples."""

S = TypeVar("S", bound=SingleLabelQuestions)


class Comparison(Accumulator, Generic[S], kind="Comparison"):
    """Counts two models' predictions together. `template` is a Binary or a Multiclass.

    >>> import streameval as se
    >>> acc = se.Comparison(se.Binary()).update([1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 0, 0])
    >>> acc.a.accuracy(), acc.b.accuracy()
    (0.5, 1.0)
    """

    _template: S

    def __init__(self, template: S) -> None:
        if not isinstance(template, SingleLabelQuestions):
            raise InputError(
                f"Comparison needs a Binary or Multiclass template, not {brief(template)}"
            )
        self._template = template.empty_like()
        super().__init__({"template": template._described()}, RivalsTask(template._single_label))

    def update(
        self,
        y_true: Any,
        pred_a: Any,
        pred_b: Any,
        *,
        sample_weight: Any = None,
        mask: Any = None,
        flatten: bool = False,
    ) -> Self:
        """Count a batch of true labels in `y_true`, and the models' in `pred_a` and `pred_b`.

        `sample_weight`, `mask` and `flatten` are as in the template's update.

        >>> import streameval as se
        >>> acc = se.Comparison(se.Binary()).update([1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 0, 0])
        >>> acc.rows
        4
        """
        return super().update(y_true, pred_a, pred_b, sample_weight, mask, flatten)

    @property
    def a(self) -> S:
        """An ordinary accumulator of model A's predictions."""
        return self._model(_A)

    @property
    def b(self) -> S:
        return self._model(_B)

    @property
    def labels(self) -> list[Any]:
        return self._paired().a.labels.tolist()

    @property
    def plot(self) -> ComparisonPlots:
        """Has `differences`. It needs the [plot] extra."""
        from streameval.report.plots.slices import ComparisonPlots

        return ComparisonPlots(Handle(self.copy()))

    def compute(self, *metrics: Named, zero_division: float = 0.0) -> dict[str, float]:
        """B's value less A's, for the named `metrics` or the usual ones.

        `zero_division`, which is 0, 1 or NaN, stands in for a rate with nothing to divide by.

        >>> import streameval as se
        >>> acc = se.Comparison(se.Binary()).update([1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 0, 0])
        >>> acc.compute("accuracy")
        {'accuracy': 0.5}
        """
        return super().compute(*metrics, zero_division=zero_division)

    def difference(self, metric: Named, level: float = 0.95, seed: int = 0) -> Interval:
        """B's value less A's, with a paired interval.

        `metric` is a name or a Metric, `level` the confidence, and `seed` fixes the random draws.

        >>> import streameval as se
        >>> acc = se.Comparison(se.Binary()).update([1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 0, 0])
        >>> acc.difference("accuracy").estimate
        0.5
        """
        paired = self._paired()
        return paired.difference(names.parse(metric, paired.a), settings.sampler(level, seed))

    def mcnemar(self) -> McNemar:
        """The exact test of whether rows fixed and rows broken are equally likely.

        >>> import streameval as se
        >>> acc = se.Comparison(se.Binary()).update([1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 0, 0])
        >>> fixed, broken, pvalue = acc.mcnemar()
        >>> fixed, broken, round(pvalue, 3)
        (2, 0, 0.5)
        """
        return self._paired().mcnemar()

    def report(self, *, intervals: bool = False, metrics: Named | Sequence[Named] = ()) -> Report:
        """Both models by label, and their differences in the usual metrics and any more `metrics`.

        It has intervals whenever the rows are not weighted, and with `intervals` insists on them.

        >>> import streameval as se
        >>> acc = se.Comparison(se.Binary()).update([1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 0, 0])
        >>> acc.report().metrics["accuracy"]
        0.5
        """
        source = self.copy()
        paired = source._paired()
        made = comparison_report(
            paired,
            self._template._headline,
            intervals or not paired.a.counts.weighted,
            names.as_tuple(metrics),
        )
        return replace(made, source=source)

    def _interval(self, name: Named) -> Interval:
        return self.difference(name)

    def _intervals(self, more: Sequence[Named]) -> dict[str, tuple[float, float]] | None:
        return self.report(intervals=True, metrics=more).intervals

    def _values(
        self, counts: Counts, metrics: Sequence[Named], zero_division: float
    ) -> dict[str, Any]:
        a, b = self._both(counts)
        return {
            name: names.value(query, b) - names.value(query, a)
            for name, query in names.queries(metrics, a, zero_division).items()
            if metrics or not query.metric.needs
        }

    def _model(self, column: int) -> S:
        return self._template._holding(self._side(self._counts(), column).pruned())

    def _side(self, counts: Counts, column: int) -> Counts:
        tables = {
            ROWS.name: counts[ROWS.name],
            PAIRS.name: counts[TRIPLES].without(_A + _B - column),
        }
        side = replace(counts, tallies=self._template._single_label.tallies).holding(tables)
        if counts.keys and not counts.labels.fixed:  # A group lists either model's labels.
            side.labels_by_key = counts.labels_by_key
        return side

    def _both(self, counts: Counts) -> list[Evidence]:
        return [self._template._evidence_of(self._side(counts, column)) for column in (_A, _B)]

    def _paired(self) -> Paired:
        counts = self._counts()
        (a, b), triples = self._both(counts), counts[TRIPLES]
        ids = self._template._shown(counts.labels)[1]
        return Paired(a, b, shown_ids(triples.keys, ids), triples.values[:, 0])

    def _fault(self, counts: Counts) -> str:
        a, b = (self._template._fault(self._side(counts, column)) for column in (_A, _B))
        return a or b

    def _column_roles(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return ("pred_a", "pred_b"), ("y_true", "sample_weight")

    def _summary(self) -> str:
        return (
            f", B less A in accuracy {self.compute('accuracy')['accuracy']:+.4f}"
            if self.rows
            else ""
        )
