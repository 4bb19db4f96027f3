"""Count metrics of a multilabel task at every threshold that all its labels could share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.metrics import names, thresholds
from streameval.metrics.arithmetic import ratio
from streameval.metrics.curves import CurveSteps
from streameval.metrics.gates import Gate
from streameval.metrics.label_sets import LabelSets
from streameval.metrics.metric import MetricOrName
from streameval.metrics.metric_inputs import Average, MetricInputs
from streameval.metrics.outcomes import Outcomes, Rate, evaluated
from streameval.metrics.queries import Query

_EXACT_BITS = 50
"""Whole numbers of this many bits, and their differences, add up exactly as floats."""


def is_goal(metric: MetricOrName, inputs: MetricInputs) -> bool:
    """Return whether a metric is of all labels together, and so calls for one threshold."""
    meaning = names.look_up(metric) if inputs.task == "multilabel" else None
    if meaning is None:
        return False
    query, label, _ = meaning
    if label is not None:
        return False
    return query.average not in (None, "binary") or "binary" not in query.metric.tasks


def best(
    steps_by_label: Sequence[CurveSteps],
    of: MetricInputs,
    metric: MetricOrName,
    gates: Sequence[Gate],
) -> float:
    """Return the highest of the best shared thresholds that pass the gates, or NaN if none does."""
    query = _query(metric, of)
    conditions = [_query(gate.name if gate.end else gate.metric, of) for gate in gates]
    if not of.counts.rows or not steps_by_label:
        return np.nan
    sweep = SharedSweep(steps_by_label, of)
    merit = thresholds.merits(sweep, query, gates, conditions, steps_by_label[0])
    for label, steps in enumerate(steps_by_label):
        sound = of.scores.sound_points(steps)
        firsts = sweep.first_cuts(label)
        merit[: firsts[sound.start]] = -np.inf
        merit[firsts[sound.stop] :] = -np.inf
    return thresholds.winner(sweep.cuts, merit)


def _query(name: MetricOrName, inputs: MetricInputs) -> Query:
    """Parse a name. Raise if a shared threshold cannot be chosen by it."""
    query = names.parse(name, inputs)
    if query.metric.needs:
        raise InputError("a threshold is chosen by count metrics, such as f1_micro or f1_macro")
    if query.average == "samples" or query.metric.needs_rows:
        raise InputError(
            f"{name} needs each row's predictions, which are not known at other thresholds; use "
            "a micro, macro or weighted average"
        )
    return query


class SharedSweep(MetricInputs):
    """A multilabel task with a leading axis of thresholds, the first being infinite.

    A matrix of thresholds by labels would be too large. But a label's counts change only at its
    own steps, so a sum over the labels is a running total of those changes.
    """

    def __init__(self, steps_by_label: Sequence[CurveSteps], of: MetricInputs) -> None:
        self._steps = steps_by_label
        every_threshold = np.concatenate([[np.inf], *(steps.thresholds for steps in self._steps)])
        ascending, places = np.unique(every_threshold, return_inverse=True)
        self.cuts = ascending[::-1]
        """The thresholds, from the highest."""
        self._lengths = np.array([len(steps.thresholds) for steps in self._steps])
        self._starts = np.append(0, self._lengths.cumsum())
        self._places = len(ascending) - 1 - places[1:]
        """The first of `cuts` that reaches each step of each label."""
        self._reach_bins_halfway(ascending)

        # Each label has a point before its first step, and one after each step.
        self._first_points = self._starts[:-1] + np.arange(len(self._steps))
        self._ends_step = np.ones(len(self._places) + len(self._steps), bool)
        self._ends_step[self._first_points] = False
        matrices = [thresholds.matrices(steps.fp, steps.tp, steps) for steps in self._steps]
        tn, fp, fn, tp = np.concatenate(matrices, dtype=np.float64).T
        self._points = Outcomes(tp, fp, fn, lambda: tn)

        pooled = self._points.map(lambda counts: self._summed(counts)[:, None])
        sets = LabelSets(pooled, of.sets.overlaps)
        super().__init__(of.task, of.labels, of.counts, sets, of.kept_scores)

    def first_cuts(self, label: int) -> Array:
        """Return the first cut at which a label is at each of its points, and then their number."""
        places = self._places[self._starts[label] : self._starts[label + 1]]
        return np.concatenate([[0], places, [len(self.cuts)]])

    def rate(self, rate: Rate, average: Average, ids: Array | None, undefined: float) -> Any:
        if average == "micro":
            return evaluated(rate, self.outcomes, undefined)[:, 0]
        if ids is not None:  # A name such as recall[cat] has one label.
            label = int(ids[0])
            own = slice(self._first_points[label], self._starts[label + 1] + label + 1)
            values = evaluated(rate, self._points.map(lambda counts: counts[own]), undefined)
            return values.repeat(np.diff(self.first_cuts(label)))[:, None]

        values = evaluated(rate, self._points, undefined)
        is_defined = ~np.isnan(values)
        values = np.where(is_defined, values, 0)
        mean = ratio(self._summed(values), self._summed(is_defined * 1.0))
        if average == "macro":
            return mean
        support = np.repeat([steps.tp[-1] for steps in self._steps], self._lengths + 1)
        weights = self._summed(is_defined * support.astype(np.float64))
        # As in scikit-learn, weights that are all zero count as equal.
        return np.where(weights > 0, ratio(self._summed(values * support), weights), mean)

    def _reach_bins_halfway(self, ascending: Array) -> None:
        """Count the rows inside a bin from its middle down, as `at_threshold` does."""
        mixed = np.flatnonzero(np.concatenate([steps.mixed for steps in self._steps]))
        own = self._places[mixed]
        above = self._places[mixed - 1]
        with np.errstate(invalid="ignore", under="ignore"):
            middles = self.cuts[own] / 2 + self.cuts[above] / 2
        self._places[mixed] = (len(ascending) - ascending.searchsorted(middles)).clip(
            above + 1, own
        )

    def _summed(self, by_point: Array) -> Array:
        """Return, at each cut, the sum of the labels' values at their points.

        The leading bits are summed apart and exactly, so that rounding errors do not pile up.
        """
        most = np.abs(by_point).max() * len(self._steps)
        unit = np.ldexp(1.0, max(int(np.frexp(most)[1]) - _EXACT_BITS, np.finfo(float).minexp))
        leading = np.rint(by_point / unit) * unit
        total = np.zeros(len(self.cuts))
        for part in (leading, by_point - leading):
            if part.any():
                changes = np.diff(part)[self._ends_step[1:]]
                by_cut = np.bincount(self._places, changes, len(self.cuts))
                total += part[self._first_points].sum() + by_cut.cumsum()
        return total
