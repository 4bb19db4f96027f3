"""Whether model B really beats model A on the same rows."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from streameval.accumulators import settings
from streameval.accumulators.single_label import SingleLabel, read_labels
from streameval.accumulators.wrapper import Templated
from streameval.counts.counts import Counts
from streameval.counts.pieces import ROWS, Piece
from streameval.counts.table import Table
from streameval.errors import InputError, brief
from streameval.inputs.batch import Batch, Chunk
from streameval.inputs.vocabulary import Vocabulary
from streameval.metrics import names
from streameval.metrics.intervals import Interval
from streameval.metrics.paired import McNemar, Paired
from streameval.report.build import comparison_report
from streameval.report.report import Report

if TYPE_CHECKING:
    from streameval.report.plots.slices import ComparisonPlots

S = TypeVar("S", bound=SingleLabel)


class Comparison(Templated[S], kind="Comparison"):
    """Counts two models' predictions together. `template` is a Binary or a Multiclass."""

    def __init__(self, template: S) -> None:
        if not isinstance(template, SingleLabel):
            raise InputError(
                f"Comparison needs a Binary or Multiclass template, not {brief(template)}"
            )
        self._template = template.empty_like()
        true, predicted = template._pairs.columns
        self._triples = Piece("triples", (true, predicted, predicted), counts_rows=True)
        super().__init__(
            {"template": template._described()}, template._blank, [ROWS, self._triples]
        )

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
        """Count a batch of true labels, and each model's predicted ones."""
        return super().update(
            y_true, pred_a, pred_b, sample_weight=sample_weight, mask=mask, flatten=flatten
        )

    @property
    def a(self) -> S:
        """An ordinary accumulator of model A's predictions."""
        return self._model(1)

    @property
    def b(self) -> S:
        return self._model(2)

    @property
    def labels(self) -> list[Any]:
        return self._paired().a.labels.tolist()

    @property
    def plot(self) -> ComparisonPlots:
        """Has `differences`. It needs the [plot] extra."""
        from streameval.report.plots.slices import ComparisonPlots

        return ComparisonPlots(self.copy())

    def compute(self, *metrics: str, zero_division: float = 0.0) -> dict[str, float]:
        """B's value less A's, by name."""
        paired = self._paired()
        queries = names.queries(metrics, paired.a, zero_division)
        return {n: paired.estimate(q) for n, q in queries.items() if metrics or not q.metric.needs}

    def difference(self, metric: str, level: float = 0.95, seed: int = 0) -> Interval:
        """B's value less A's, with a paired interval."""
        paired = self._paired()
        return paired.difference(names.parse(metric, paired.a), settings.sampler(level, seed))

    def mcnemar(self) -> McNemar:
        """The exact test of whether rows fixed and rows broken are equally likely."""
        return self._paired().mcnemar()

    def report(self, *, intervals: bool = False) -> Report:
        """It has intervals whenever the rows are not weighted."""
        source = self.copy()
        paired = source._paired()
        made = comparison_report(
            paired, self._template._headline, intervals or not paired.a.weighted
        )
        return replace(made, source=source)

    def _interval(self, name: str) -> Interval:
        return self.difference(name)

    def _entry(self, intervals: bool = False) -> dict[str, Any]:
        ends = {"intervals": self.report(intervals=True).intervals} if intervals else {}
        return super()._entry() | ends

    def _model(self, column: int) -> S:
        return self._template._holding(
            self._side(self._counts(), column).pruned(self._has_label_ids)
        )

    def _side(self, counts: Counts, column: int) -> Counts:
        triples = counts[self._triples]
        keys = np.delete(triples.keys, -column, axis=1)  # Column 1 is A, so B goes.
        tables = {ROWS: counts[ROWS], self._template._pairs: Table.of(keys, triples.values)}
        return Counts.of(counts.labels, counts.keys, tables)

    def _paired(self) -> Paired:
        counts = self._counts()
        a, b = (self._template._evidence_of(self._side(counts, column)) for column in (1, 2))
        triples = counts[self._triples]
        return Paired(
            a, b, self._template._shown_ids(triples.keys, counts.labels), triples.values[:, 0]
        )

    def _read(
        self, y_true: Any, pred_a: Any, pred_b: Any, *, flatten: bool = False, **per_row: Any
    ) -> Batch:
        if pred_a is None or pred_b is None or set(per_row) - {"sample_weight", "mask"}:
            raise InputError("Comparison takes y_true, pred_a and pred_b, and no scores")
        batch = read_labels(y_true, flatten, pred_a=pred_a, pred_b=pred_b)
        batch.add_per_row(**per_row)
        return batch

    def _count(self, chunk: Chunk, known: Vocabulary) -> Counts | None:
        blocks = chunk.labels(self._template._ignore, ("pred_a", "pred_b"))
        if not len(chunk):
            return None
        labels, ids = self._template._encode(blocks, known)
        triples = self._template._pair_table(chunk.by, labels, ids, chunk.weights)
        return Counts.of_chunk(chunk, labels, {self._triples: triples})

    def _fault(self, counts: Counts) -> str:
        return self._template._fault(self._side(counts, 1)) or self._template._fault(
            self._side(counts, 2)
        )

    def _column_roles(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return ("pred_a", "pred_b"), ("y_true", "sample_weight")

    def _summary(self) -> str:
        return (
            f", B less A in accuracy {self.compute('accuracy')['accuracy']:+.4f}"
            if self.rows
            else ""
        )
