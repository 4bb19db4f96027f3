"""Whether model B really beats model A on the same rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from streameval.accumulators import settings
from streameval.accumulators.base import Accumulator
from streameval.accumulators.caveats import with_caveats
from streameval.accumulators.classifier import Classifier
from streameval.accumulators.handle import Handle
from streameval.accumulators.questions.single_label import SingleLabelQuestions, shown_ids
from streameval.counts.counts import Counts
from streameval.counts.squares import SUFFIX
from streameval.counts.table import Table
from streameval.counts.tally import PAIRS, ROWS, TRIPLES
from streameval.errors import InputError, brief
from streameval.metrics import names
from streameval.metrics.doubt import Doubt
from streameval.metrics.metric import Named
from streameval.metrics.paired import McNemar, Paired
from streameval.metrics.queries import ZeroDivision
from streameval.metrics.sampler import Interval
from streameval.report.comparison import comparison_report, uncertainty_of
from streameval.report.report import Report
from streameval.tasks.rivals import SIDES, RivalsTask

if TYPE_CHECKING:
    from streameval.report.plots.slices import ComparisonPlots

S = TypeVar("S", bound=Classifier)


class Comparison(Accumulator, Generic[S], kind="Comparison"):
    """Counts two models' predictions or scores together. `template` is any of the four tasks.

    >>> import streameval as se
    >>> acc = se.Comparison(se.Binary()).update([1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 0, 0])
    >>> acc.a.accuracy(), acc.b.accuracy()
    (0.5, 1.0)
    """

    _template: S

    def __init__(self, template: S) -> None:
        if not isinstance(template, Classifier):
            raise InputError(
                f"Comparison needs a Binary, Multiclass, Multilabel or Spans, not "
                f"{brief(template)}; wrappers go around it, as in Jackknife(Comparison(Binary()))"
            )
        self._template, task = template.empty_like(), RivalsTask(template._ledger.task)
        self._joint = task.joint.name
        super().__init__({"template": template._described()}, task)

    def update(
        self,
        y_true: Any,
        pred_a: Any = None,
        pred_b: Any = None,
        *,
        score_a: Any = None,
        score_b: Any = None,
        sample_weight: Any = None,
        mask: Any = None,
        flatten: bool = False,
        ids: bool = False,
        class_axis: int = -1,
    ) -> Self:
        """Count a batch of true labels in `y_true`, and the models' in `pred_a` and `pred_b`.

        `score_a` and `score_b` are each one's `y_score`. `sample_weight`, `mask`, `flatten`, `ids`
        and `class_axis` are as in the template's update.

        >>> import streameval as se
        >>> acc = se.Comparison(se.Binary()).update([1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 0, 0])
        >>> acc.rows
        4
        """
        return super().update(
            y_true, pred_a, pred_b, score_a=score_a, score_b=score_b, sample_weight=sample_weight,
            mask=mask, flatten=flatten, ids=ids, class_axis=class_axis,
        )  # fmt: skip

    @property
    def a(self) -> S:
        """An ordinary accumulator of model A's predictions."""
        return self._model("a")

    @property
    def b(self) -> S:
        return self._model("b")

    @property
    def labels(self) -> list[Any]:
        return self._doubt(self._counts()).a.labels.tolist()

    @property
    def plot(self) -> ComparisonPlots:
        """Has `differences`. It needs the [plot] extra."""
        from streameval.report.plots.slices import ComparisonPlots

        return ComparisonPlots(Handle(self.copy()))

    def compute(self, *metrics: Named, zero_division: ZeroDivision = None) -> dict[str, float]:
        """B's value less A's, for the named `metrics` or the usual ones.

        A name such as "b.recall" is one model's own value, and "gain.fpr" is B's improvement on A,
        which is positive if B is better whichever way the metric points.
        `zero_division`, which is 0, 1 or NaN, stands in for a rate with nothing to divide by.
        By default it is 0, or NaN for a rate where lower is better.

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
        return self._interval(metric, settings.sampler(level, seed))

    def mcnemar(self) -> McNemar:
        """The exact test of whether rows fixed and rows broken are equally likely.

        >>> import streameval as se
        >>> acc = se.Comparison(se.Binary()).update([1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 0, 0])
        >>> fixed, broken, pvalue = acc.mcnemar()
        >>> fixed, broken, round(pvalue, 3)
        (2, 0, 0.5)
        """
        return self._doubt(self._counts()).mcnemar()

    def report(self, *, intervals: bool = False, metrics: Named | Sequence[Named] = ()) -> Report:
        """Both models by label, and their differences in the usual metrics and any more `metrics`.

        It opens with a verdict on each. It has intervals where it can, and `intervals` insists.

        >>> import streameval as se
        >>> acc = se.Comparison(se.Binary()).update([1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 0, 0])
        >>> acc.report().metrics["accuracy"]
        0.5
        """
        source = self.copy()
        made = source._report(source._doubt(source._counts()), intervals, names.as_tuple(metrics))
        return with_caveats(replace(made, source=source), source)

    def _report(self, doubt: Doubt, intervals: bool, more: Sequence[Named]) -> Report:
        return comparison_report(doubt, self._template._headline, intervals, more)

    def _uncertainty(self, doubt: Doubt, more: Sequence[Named]) -> dict[str, Any]:
        return uncertainty_of(doubt, self._template._headline, more)

    def _values(
        self, counts: Counts, metrics: Sequence[Named], zero_division: ZeroDivision
    ) -> dict[str, Any]:
        paired = self._doubt(counts)
        return {
            name: paired.estimate(query)
            for name, query in names.queries(metrics, paired.a, zero_division).items()
            if metrics or counts.rows or not query.metric.needs
        }

    def _doubt(self, counts: Counts) -> Paired:
        template = self._template
        ids = (
            template._shown(counts.labels)[1]
            if isinstance(template, SingleLabelQuestions)
            else None
        )
        a, b = (template._evidence_of(self._side(counts, side)) for side in SIDES)
        a.shares_labels = b.shares_labels = self._joint != TRIPLES
        a.is_compared = b.is_compared = True
        return Paired(a, b, counts, self._joint, partial(shown_ids, ids=ids))

    def _model(self, side: str) -> S:
        return self._template._holding(self._side(self._counts(), side).pruned(), self._provenance)

    def _side(self, counts: Counts, side: str) -> Counts:
        def source(name: str) -> Table:
            if name.removesuffix(SUFFIX) == PAIRS.name:
                return counts[name.replace(PAIRS.name, TRIPLES)].without(-1 if side == "a" else -2)
            return counts[name if name == ROWS.name else f"{side}.{name}"]

        tallies = self._template._ledger.task.tallies
        own = replace(counts, tallies=tallies, source=source, margins=None)
        if counts.keys and not counts.labels.fixed and self._joint == TRIPLES:
            # A group lists either model's labels, though each averages over its own.
            own.labels_by_key = counts.labels_by_key
        return own

    def _fault(self, counts: Counts) -> str:
        a, b = (self._template._fault(self._side(counts, side)) for side in SIDES)
        return a or b or counts.miscount(self._joint)

    def _column_roles(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        scores = ("score_a", "score_b") if "y_score" in self._template._column_roles()[1] else ()
        return (), ("y_true", "pred_a", "pred_b", *scores, "sample_weight")

    def _summary(self) -> str:
        name = "accuracy" if isinstance(self._template, SingleLabelQuestions) else "f1_micro"
        return f", B less A in {name} {self.compute(name)[name]:+.4f}" if self.rows else ""
