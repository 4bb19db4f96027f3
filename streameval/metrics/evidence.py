"""Everything that formulas may read about one accumulator, at one moment."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from streameval.errors import InputError, brief
from streameval.inputs.blocks import Array, is_row
from streameval.inputs.vocabulary import ABSENT, Label, Vocabulary
from streameval.metrics.confusion import Confusion
from streameval.metrics.curves import Bounded, Steps
from streameval.metrics.overlaps import Overlaps
from streameval.metrics.scored import Scored
from streameval.metrics.tallies import Rate, Tallies, mean, ratio

Task: TypeAlias = Literal["binary", "multiclass", "multilabel", "spans"]
Average: TypeAlias = Literal["binary", "macro", "micro", "weighted", "samples"] | None


@dataclass(frozen=True)
class Evidence:
    task: Task
    labels: Vocabulary
    rows: int
    weighted: bool
    cells: Confusion | Tallies
    """A confusion matrix for single-label tasks, and only per-label tallies for the others."""
    overlaps: Overlaps | None = None
    positive: int | None = None
    scored: Scored | None = None
    tokens: Array | None = None
    """For spans: those with the wrong tag, and with the right one."""

    @property
    def scores(self) -> Scored:
        assert self.scored is not None
        return self.scored

    @property
    def confusion(self) -> Confusion:
        assert isinstance(self.cells, Confusion)
        return self.cells

    @property
    def tallies(self) -> Tallies:
        return self.cells if isinstance(self.cells, Tallies) else self.cells.tallies

    @cached_property
    def total(self) -> Array:
        """The weight of all rows."""
        if isinstance(self.cells, Confusion):
            return self.cells.total
        return self.overlaps.total if self.overlaps else np.array(self.rows)

    @property
    def averaged_ids(self) -> Array:
        """The labels that averages and reports run over."""
        if isinstance(self.cells, Confusion):
            return self.cells.occurred
        return np.arange(len(self.labels))

    def ids(self, labels: Any) -> Array:
        """The ids of chosen labels. One that the stream has yet to show is ABSENT."""
        if not is_row(labels) and not hasattr(labels, "__len__"):
            raise InputError(f"labels={brief(labels)} must be a list of labels")
        chosen = Vocabulary.declared(labels)
        ids = self.labels.find(chosen.values)
        unlike = len(self.labels) and chosen.is_text != self.labels.is_text
        if (ids == ABSENT).any() and (self.labels.fixed or unlike):
            raise self.unknown(chosen.values[ids == ABSENT][0])
        return ids

    def unknown(self, label: Label) -> InputError:
        return InputError(f"{brief(label)} is not one of the labels ({self.labels})")

    def tallies_of(self, ids: Array) -> Tallies:
        known = ids >= 0

        def pick(counts: Array, otherwise: Any = 0) -> Array:
            picked = np.empty((*counts.shape[:-1], len(ids)), counts.dtype)
            picked[..., known], picked[..., ~known] = counts[..., ids[known]], otherwise
            return picked

        t = self.tallies
        return Tallies(pick(t.tp), pick(t.fp), pick(t.fn), pick(t.tn, self.total[..., None]))

    def rate(self, rate: Rate, average: Average, ids: Array | None, undefined: float) -> Array:
        """A per-label rate under one of the averages, which suits this task."""
        if average == "samples":
            assert self.overlaps is not None
            counted = np.atleast_2d(self.overlaps.weight).any(axis=0)
            rows = ratio(*rate(self.overlaps.tallies.as_floats()), undefined)
            return mean(np.where(counted, rows, np.nan), self.overlaps.weight)
        if average == "binary":
            ids = np.array([self.positive])
        elif ids is None:
            ids = self.averaged_ids if average else np.arange(len(self.labels))
        tallies = self.tallies_of(ids).as_floats()
        if average in ("micro", "binary"):
            return ratio(*rate(tallies.pooled()), undefined)
        values = ratio(*rate(tallies), undefined)
        return (
            mean(values, tallies.support if average == "weighted" else 1.0) if average else values
        )

    def steps(self, ids: Array | None) -> Steps:
        """The sketch of one label, or of the cells of several together."""
        if self.task == "binary" and ids is not None and ids.tolist() != [self.positive]:
            raise InputError("Binary keeps curves for the positive label only")
        if ids is not None and (ids == ABSENT).any():
            raise InputError("there are no scores for that label")
        return self.scores.steps(None if self.task == "binary" else ids)

    def area(self, area: Callable[[Steps], Bounded], average: Average, ids: Array | None) -> Array:
        """A curve's area under one of the averages: its estimate, its low end and its high end."""
        if self.task == "binary":
            ends = np.array(area(self.steps(ids)))
            return ends if average else ends[:, None]
        if ids is None:
            every = average in (None, "micro") or self.task == "multilabel"
            ids = np.arange(len(self.labels)) if every else np.flatnonzero(self.tallies.support)
        if average == "micro":
            return np.array(area(self.steps(ids)))
        ends = np.reshape([area(self.steps(label)) for label in ids[:, None]], (-1, 3)).T
        if average is None:
            return ends
        # As in scikit-learn, an undefined area spoils the mean unless its label has no weight.
        shares = self.tallies.support[ids] if average == "weighted" else np.ones(len(ids))
        return ratio(ends[:, shares > 0] @ shares[shares > 0], shares.sum())
