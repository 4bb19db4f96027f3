"""Intervals of metrics that are estimated from a labelled sample of the predictions.

docs/reference/partly-labelled.md has the method, and its measured coverage.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from streameval.cached import cached
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.metrics import names
from streameval.metrics.arithmetic import ratio, sum_by
from streameval.metrics.confusion import TWO_BY_TWO, Confusion
from streameval.metrics.interval_method import IntervalMethod
from streameval.metrics.intervals import (
    IndependentIntervals,
    is_accuracy,
    is_biased_by_weighting,
    pseudo_errors,
    pseudo_masses,
    widened_for_bias,
)
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.queries import Query
from streameval.metrics.rare_classes import is_mean_over_classes, with_unseen
from streameval.metrics.sampler import (
    CELLS_A_BLOCK,
    DEFAULT_SAMPLER,
    PSEUDO_ROWS_A_CLASS,
    Interval,
    RowKinds,
    Sampler,
    draws_for,
)
from streameval.state.tables.table import Table

_TWO_LABELS = Vocabulary.numbered(2)

_FEW_COLUMNS = 4
"""Up to this many predicted labels each get enough of a pseudo-row to cover a thin sample."""
_THIN_COLUMN = 20
"""With fewer labelled rows, a column's own split understates its variance by over a tenth."""
_STANDARD_ERRORS = 2
"""A column's labelled share may be this far under the whole's by chance alone."""


@dataclass
class Columns:
    """The labelled rows of a confusion matrix, weighted to stand for all the rows.

    Arrays by column have one for each label, and a last one for predictions of no label.
    """

    seen: RowKinds
    all_rows: Array
    """The effective number of rows in each column, labelled or not."""

    @cached
    def totals(self) -> Array:
        return self._by_column(self.seen.rows * self.seen.weight)

    @cached
    def weights(self) -> Array:
        """Return the weight that a labelled row of each column typically stands for."""
        return self.seen.weight_by(self.of(self.seen), len(self.all_rows))

    @cached
    def strata(self) -> Array:
        """Return each column's stratum. Where there are many columns, the thin ones share one."""
        labelled = self._by_column(self.seen.rows)
        strata = np.arange(len(labelled))
        is_thin = (labelled > 0) & (labelled < _THIN_COLUMN)
        if np.count_nonzero(labelled) > _FEW_COLUMNS:
            strata[is_thin] = is_thin.argmax()
        return strata

    def of(self, kinds: RowKinds) -> Array:
        """Return the column of each kind of row."""
        return kinds.keys[:, 1] % len(self.all_rows)

    def against_the_rest(self, label: int) -> Columns:
        """Return the two columns of one label against all the others."""
        cells = (self.seen.keys == label) @ [2, 1]
        own = self.all_rows[label]
        all_rows = np.array([self.all_rows.sum() - own, own, 0])
        return Columns(self.seen.pooled(cells, TWO_BY_TWO), all_rows)

    def pseudo_rows(self, classes: Array, masses: Array) -> list[RowKinds]:
        """Return the wrong pseudo-rows and the right ones, which weigh as their columns' rows."""
        errors = pseudo_errors(classes, masses, self.weights)
        # Errors go unseen where labels are scarcest, so pseudo-rows move there as it stands out.
        scarcest = int((self.totals * self.weights)[:-1].argmax())
        labelled = self.totals[scarcest] / self.weights[scarcest]
        mean_weight = self.totals.sum() / self.seen.rows.sum()
        within_chance = mean_weight * (1 + _STANDARD_ERRORS / np.sqrt(labelled))
        moved = max(1 - within_chance / self.weights[scarcest], 0.0)
        moves = errors.keys[:, 0] != scarcest
        others = classes != scarcest
        into_scarcest = np.column_stack([classes, np.full(len(classes), scarcest)])
        wrong = (
            np.concatenate([errors.keys, into_scarcest[others]]),
            np.concatenate([errors.rows * (1 - moved * moves), masses[others] * moved]),
        )
        right = np.column_stack([classes, classes]), masses
        return [RowKinds(keys, rows, self.weights[keys[:, 1]]) for keys, rows in (wrong, right)]

    def drawn(
        self, rng: np.random.Generator, draws: int, pseudo: Sequence[RowKinds]
    ) -> list[Confusion]:
        """Return draws of the whole matrix, once with each set of pseudo-rows."""
        size = len(self.all_rows)
        row_weights = ratio(self.totals, self.all_rows, self.totals.sum() / self.all_rows.sum())
        everything = RowKinds(self.strata, self.all_rows, row_weights)
        totals = sum_by(self.strata, everything.drawn(rng, draws).T, size)
        seen = self.seen.drawn(rng, draws)
        matrices = []
        for extra in pseudo:
            keys = np.concatenate([self.seen.keys, extra.keys])
            added = extra.drawn(rng, draws)
            weights = np.concatenate([seen, added]).T
            strata = self.strata[keys[:, 1]]
            # In a column's total a pseudo-row is one row, so that no column is surely empty.
            as_single_rows = added.T * (row_weights[self.of(extra)] / extra.weight)
            padded = totals + sum_by(self.strata[self.of(extra)], as_single_rows, size)
            scales = ratio(padded, sum_by(strata, weights, size), 0.0)
            matrices.append(Confusion.of(keys, weights * scales[:, strata], size - 1))
        return matrices

    def _by_column(self, values: Array) -> Array:
        return sum_by(self.of(self.seen), values, len(self.all_rows))


class PartlyLabelledIntervals(IntervalMethod):
    """Intervals that take the labelled rows as a random sample within each predicted label."""

    def __init__(self, inputs: MetricInputs) -> None:
        assert inputs.sample is not None
        self.inputs = inputs
        self._sample = inputs.sample
        self._labelled = IndependentIntervals(replace(inputs, predictions=inputs.sample.labelled))

    def estimate(self, query: Query) -> Any:
        return names.value(query, self.inputs)

    @property
    def lacks_squares(self) -> bool:
        return self._labelled.lacks_squares

    def refusal(self, query: Query) -> str:
        return self._labelled.refusal(query)

    def for_report(self, queries: Mapping[str, Query]) -> dict[str, tuple[float, float]]:
        """Return the ends of each 95% interval, drawing once for those that are alike."""
        if self.lacks_squares:
            return super().for_report(queries)
        queries = {name: query for name, query in queries.items() if not self.refusal(query)}
        ends = {}
        of_labelled = {}
        drawn = defaultdict(list)
        for name, query in queries.items():
            if np.isnan(self.estimate(query)):
                ends[name] = np.nan, np.nan
            elif self._is_within_one_column(query):
                of_labelled[name] = query
            else:
                padding = is_mean_over_classes(query), is_accuracy(query, self.inputs.confusion)
                drawn[query.labels and query.labels[0], padding].append(name)
        if of_labelled:
            ends |= self._labelled.for_report(of_labelled)
        for alike in drawn.values():
            intervals = self._drawn([queries[name] for name in alike], DEFAULT_SAMPLER)
            ends.update(zip(alike, (interval[1:] for interval in intervals), strict=True))
        return {name: ends[name] for name in queries}

    def _interval_around(self, estimate: float, query: Query, sampler: Sampler) -> Interval:
        if self._is_within_one_column(query):
            _, low, high = self._labelled.interval(query, sampler)
            return Interval(estimate, min(low, estimate), max(high, estimate))
        return self._drawn([query], sampler)[0]

    def _is_within_one_column(self, query: Query) -> bool:
        """Return whether, as for precision, the unlabelled rows add nothing to the query."""
        share = query.share
        if share is None or query.average == "micro" or not self._has_one_stratum:
            return False
        is_of_negatives = self.inputs.task == "binary" and set(share.out_of) == {"tn", "fn"}
        return is_of_negatives or set(share.out_of) == {"tp", "fp"}

    @cached
    def _has_one_stratum(self) -> bool:
        """Whether the rows are not a total of several groups, windows or merged labels."""
        return len(np.unique(self._sample.counted.entries.keys[:, 0])) == 1

    @cached
    def _columns(self) -> Columns:
        """Return the columns of all groups and windows together, each row with its own scale.

        That is so even if the estimate pools them: rates that differ by too little to be noticed
        can still bias it.
        """
        sample = self._sample
        counted = sample.counted
        strata = counted.entries
        squares = cast(Array, counted.squares)
        all_squares = sum_by(strata.keys[:, 2] % (sample.size + 1), squares, sample.size + 1)
        all_rows = ratio(sample.predicted.astype(float) ** 2, all_squares, 0.0)

        scales, is_unknown = counted.scales_apart()
        scaled = np.column_stack([strata.weight * scales, squares * scales**2])
        # No defined value depends on the labels of an unknown column, so any one can stand in.
        scaled[is_unknown] = np.column_stack([strata.weight, squares])[is_unknown]
        keys = strata.keys[:, 1:].copy()
        keys[is_unknown, 0] = np.maximum(keys[is_unknown, 1], 0)
        is_kept = counted.is_labelled | is_unknown
        cells = Table.of(keys[is_kept], scaled[is_kept])
        return Columns(RowKinds.of(cells.keys, *cells.values.T), all_rows)

    def _drawn(self, queries: Sequence[Query], sampler: Sampler) -> list[Interval]:
        """Return the intervals of queries that have the same label and the same pseudo-rows."""
        inputs = self.inputs
        columns = self._columns
        estimates = [float(self.estimate(query)) for query in queries]
        first = queries[0]
        if first.labels is None:
            pseudo = self._pseudo_rows(first)
        else:
            label = int(inputs.ids(first.labels)[0])
            if label < 0:  # It was never seen, so no column's sample bears on it.
                return [Interval(estimate, *first.metric.limits(inputs)) for estimate in estimates]
            columns = columns.against_the_rest(label)
            pseudo = columns.pseudo_rows(np.arange(2), np.full(2, PSEUDO_ROWS_A_CLASS))
            inputs = MetricInputs("binary", _TWO_LABELS, inputs.counts, inputs.predictions, None, 1)
            queries = [query._replace(labels=None, average="binary") for query in queries]

        rng = np.random.default_rng(sampler.seed)
        cells = len(columns.seen.rows) + len(pseudo[0].rows)
        draws = draws_for(cells)
        draws_a_block = max(CELLS_A_BLOCK // cells, 1)
        blocks = []
        for done in range(0, draws, draws_a_block):
            matrices = columns.drawn(rng, min(draws_a_block, draws - done), pseudo)
            padded = [replace(inputs, predictions=matrix) for matrix in matrices]
            blocks.append([[query(each) for each in padded] for query in queries])

        intervals = []
        by_query = np.concatenate(blocks, axis=-1)
        for query, estimate, values in zip(queries, estimates, by_query, strict=True):
            interval = sampler.around(estimate, values)
            if is_biased_by_weighting(query):
                interval = widened_for_bias(interval, values, query.metric.limits(inputs))
            unseen = self._labelled.unseen_share(query)
            intervals.append(with_unseen(interval, unseen, query.metric.limits(inputs)))
        return intervals

    def _pseudo_rows(self, query: Query) -> list[RowKinds]:
        """Return the pseudo-rows of a metric of the whole matrix, sized by the labelled rows."""
        labelled = self._labelled.inputs
        seen = self._labelled.seen
        classes = np.arange(2) if labelled.task == "binary" else self.inputs.averaged_ids
        weights = seen.weight_by(seen.keys[:, 0], labelled.confusion.size)
        masses = pseudo_masses(query, classes, labelled.outcomes.fn, weights)
        if is_accuracy(query, self.inputs.confusion):
            masses = masses / masses.sum()  # One row in all, as in the Clopper-Pearson interval.
        return self._columns.pseudo_rows(classes, masses)
