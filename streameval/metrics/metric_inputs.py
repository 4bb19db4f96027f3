"""Everything that formulas may read about one accumulator, or about all of its groups."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from streameval.errors import InputError, brief
from streameval.inputs.values import Array, is_row
from streameval.inputs.vocabulary import Label, Vocabulary
from streameval.metrics.arithmetic import mean, ratio
from streameval.metrics.confusion import Confusion
from streameval.metrics.curves import Area, CurveSteps
from streameval.metrics.label_sets import LabelSets
from streameval.metrics.labelled_sample import LabelledSample
from streameval.metrics.means import NO_LABELS, Means
from streameval.metrics.outcomes import Outcomes, Rate, evaluated
from streameval.metrics.scores import Scores
from streameval.state.counting.counts import Counts
from streameval.state.tallies.cut_lists import CUT_ROWS
from streameval.state.tallies.tracking import TaskName

Average: TypeAlias = Literal["binary", "macro", "micro", "weighted", "samples"] | None

CUT_LISTS = (
    "needs every label that reaches the threshold, and some top-k lists ended before their scores "
    "fell below it; pass longer lists, or the predictions as y_pred=, or if a list is the whole "
    "prediction, pad it with the id -1"
)


@dataclass
class MetricInputs:
    """The predictions, labels and scores of one model, as formulas read them."""

    task: TaskName
    labels: Vocabulary
    counts: Counts
    predictions: Confusion | LabelSets | Means
    kept_scores: Scores | None = None
    positive: int | None = None
    expects_misses: bool = False
    """Whether predictions that are no label are counted, as wrong."""
    shares_labels: bool = False
    """Whether some of the labels may have been found by the other model only."""
    is_compared: bool = False
    """Whether it is of one of the two models in a comparison."""
    threshold: float | None = None
    """The threshold of a binary task."""
    has_rounded_scores: bool = False
    """Whether the sketches' scores were rounded to their bins, as for the jackknife's variance."""
    sample: LabelledSample | None = None
    """The rows of a partly labelled task. If some have no label, `predictions` is an `Estimate`."""

    @property
    def scores(self) -> Scores:
        if self.task == "mean":
            raise InputError(NO_LABELS)
        assert self.kept_scores is not None
        return self.kept_scores

    @property
    def counts_nan(self) -> bool:
        """Whether rows with NaN scores are counted, as wrong."""
        return self.kept_scores is not None and self.kept_scores.tracking.counts_nan

    @property
    def has_cut_lists(self) -> bool:
        """Whether a top-k list may have left out a label that reaches the threshold.

        In a comparison, it may be either model's list.
        """
        if self.task != "multilabel":
            return False
        models = self.counts, self.scores.rival_counts
        return any(counts is not None and len(counts[CUT_ROWS.name]) for counts in models)

    @property
    def misses_in_words(self) -> str:
        """Return the words after "predictions" that say which of them are misses."""
        if self.counts_nan and self.task == "multiclass":
            return "that are no label"
        return "outside the declared labels" if self.expects_misses else "of the ignored value"

    @property
    def confusion(self) -> Confusion:
        """Return the predictions of a task with one label a row."""
        assert isinstance(self.predictions, Confusion)
        return self.predictions

    @property
    def sets(self) -> LabelSets:
        """Return the predictions of a task with a set of labels or spans a row."""
        assert isinstance(self.predictions, LabelSets)
        return self.predictions

    @property
    def means(self) -> Means:
        """Return the numbers of a task with one number a row."""
        assert isinstance(self.predictions, Means)
        return self.predictions

    @property
    def outcomes(self) -> Outcomes:
        return self.predictions.outcomes

    @property
    def total(self) -> Any:
        """Return the weight of all rows."""
        return self.predictions.total

    @property
    def listed(self) -> Array | None:
        """Return a mask of the labels that each group or model found itself, or None for all."""
        if self.labels.fixed or not (self.counts.keys or self.shares_labels):
            return None
        if self.counts.keys:
            return self.counts.labels_by_key
        outcomes = self.outcomes
        return np.asarray(outcomes.tp + outcomes.fp + outcomes.fn > 0)

    @property
    def averaged(self) -> Array | None:
        """Return a mask of the labels that averages and reports cover, or None for all."""
        return self.predictions.occurred if isinstance(self.predictions, Confusion) else self.listed

    @property
    def averaged_ids(self) -> Array:
        """Return the ids of the labels that averages and reports cover."""
        marks = self.averaged
        return np.arange(len(self.labels)) if marks is None else np.flatnonzero(marks)

    def ids(self, labels: Any) -> Array:
        """Return the ids of chosen labels. One that has not been seen yet is negative."""
        if not is_row(labels) and not hasattr(labels, "__len__"):
            raise InputError(f"labels={brief(labels)} must be a list of labels")
        chosen = Vocabulary.declared(labels)
        ids = self.labels.find(chosen.values)
        is_other_type = len(self.labels) and chosen.is_text != self.labels.is_text
        if (ids < 0).any() and (self.labels.fixed or is_other_type):
            raise self.unknown(chosen.values[ids < 0][0])
        return ids

    def unknown(self, label: Label) -> InputError:
        """Return the error for a label that is not one of these."""
        return InputError(f"{brief(label)} is not one of the labels ({self.labels})")

    def outcomes_of(self, ids: Array) -> Outcomes:
        """Return the outcomes of chosen labels. An unseen label has only true negatives."""
        known = ids >= 0
        outcomes = self.outcomes

        def pick(counts: Array, otherwise: Any = 0) -> Array:
            picked = np.empty((*counts.shape[:-1], len(ids)), counts.dtype)
            picked[..., known] = counts[..., ids[known]]
            picked[..., ~known] = otherwise
            return picked

        tp, fp, fn = map(pick, (outcomes.tp, outcomes.fp, outcomes.fn))
        return Outcomes(tp, fp, fn, lambda: pick(outcomes.tn, self.total[..., None]))

    def rate(self, rate: Rate, average: Average, ids: Array | None, undefined: float) -> Any:
        """Return a per-label rate under an average, which must suit this task."""
        if average == "samples":
            if ids is not None:
                self._check_none_left_out(ids)
            return self.sets.mean_of_rows(rate, undefined)
        if average == "binary":
            of_positive = self.outcomes.map(lambda counts: counts.T[self.positive])
            return evaluated(rate, of_positive, undefined)
        outcomes = self.outcomes if ids is None else self.outcomes_of(ids)
        among = self.averaged if ids is None and average else None
        if average == "micro":
            return evaluated(rate, outcomes.pooled(among), undefined)
        values = evaluated(rate, outcomes, undefined)
        weights = outcomes.support if average == "weighted" else None
        return mean(values, among, weights) if average else values

    def _check_none_left_out(self, ids: Array) -> None:
        """Raise if a label that was true or predicted in some row is not among the chosen ones."""
        outcomes = self.outcomes
        occurs = np.atleast_2d(outcomes.support + outcomes.fp).sum(axis=0) > 0
        occurs[ids[ids >= 0]] = False
        if occurs.any():
            raise InputError(
                f'average="samples" cannot leave out {brief(self.labels.values[occurs][0])}, as '
                "the counts do not say which labels were in the same row; count the rows again "
                "with only the chosen labels, as in update(y_true[:, chosen], y_pred[:, chosen])"
            )

    def steps(self, ids: Array | None) -> CurveSteps:
        """Return the curve's steps for one label, or for the cells of several together."""
        return self.scores.steps(self.sketched(ids))

    def area(self, area: Area, average: Average, ids: Array | None) -> Array:
        """Return a curve's area under an average: its estimate, low bound and high bound."""
        ids = self.sketched(ids)
        if self.task == "binary" or average == "micro":
            ends = self.scores.areas(area, ids, pooled=True)
            return ends[..., 0] if average else ends
        ends = self.scores.areas(area, ids, pooled=False)
        if average is None:
            return ends
        shares = self.shares_of_labels(ends[0], average, ids)
        return np.asarray(ratio(np.where(shares, ends * shares, 0).sum(-1), shares.sum(-1)))

    def shares_of_labels(self, areas: Array, average: Average, ids: Array | None) -> Array:
        """Return how much each label's area counts in a macro or a weighted average."""
        shares = self.outcomes.support if ids is None else self.outcomes.support[..., ids]
        if average == "macro":
            shares = (shares > 0) | (ids is not None or self.task == "multilabel")
        if ids is None:  # A label that is always or never true has no ROC curve to average.
            shares = shares * ~np.isnan(areas)
        return shares

    def sketched(self, ids: Array | None) -> Array | None:
        """Return the ids as the sketch takes them. Raise if it has no curves for them."""
        if ids is not None and self.task == "binary" and ids.tolist() != [self.positive]:
            raise InputError("Binary keeps curves for the positive label only")
        if ids is not None and (ids < 0).any():
            raise InputError("there are no scores for that label")
        return None if self.task == "binary" else ids
