"""The questions about a threshold, which the score sketch lets one choose afterwards."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, Self, TypeVar, cast

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.accumulators.questions.base import Questions
from streameval.counts.counts import Counts
from streameval.counts.table import Table
from streameval.errors import ApproximationWarning, InputError, brief
from streameval.inputs.values import Array
from streameval.metrics import thresholds
from streameval.metrics.curves import Steps
from streameval.metrics.evidence import Evidence
from streameval.metrics.gates import Gate
from streameval.metrics.metric import Named

V = TypeVar("V", float, Array)
"""One threshold, or one for each label."""


class ThresholdQuestions(Accumulator, Questions, Generic[V]):
    _threshold: Any

    @abstractmethod
    def _tables_at(self, counts: Counts, matrices: Array) -> dict[str, Table]:
        """The tables of predictions, from each label's TN, FP, FN and TP."""

    @property
    def threshold(self) -> Any:
        """The least score that predicts a label. Multilabel may have a list, with one for each."""
        return list(self._threshold) if isinstance(self._threshold, list) else self._threshold

    def at_threshold(self, threshold: Any) -> Self:
        """A new accumulator of the same rows, predicted at `threshold`.

        If that falls inside a bin, the bin's nearer edge is used, with a warning. The result's
        `threshold` is always the one really used. A bin that many rows crowd into is refused.

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> acc.at_threshold(0.3).recall()
        1.0
        """
        with self._ledger.lock:
            counts = self._counts()
            provenance = self._provenance
        evidence = self._evidence_of(counts)
        moved = self._with_settings(threshold=threshold)
        sketches = self._each_label(evidence)
        if not counts.tables:
            moved._provenance = provenance
            return moved
        asked = moved._threshold
        if isinstance(asked, list) and len(asked) != len(sketches):
            raise InputError(f"threshold has {len(asked)} values for {len(sketches)} labels")
        wanted = np.broadcast_to(asked, len(sketches)).tolist()
        used, reached = zip(*map(Steps.snapped, sketches, wanted), strict=True)
        if list(used) != wanted:
            edges = used[0] if evidence.task == "binary" else list(used)
            moved = self._with_settings(threshold=edges)
            ApproximationWarning.issue(
                f"threshold {brief(asked)} falls inside a bin, so {brief(edges)} was used; "
                "raise max_bins for a closer one"
            )
        matrices = [
            thresholds.matrices(steps.fp[n], steps.tp[n], steps)
            for steps, n in zip(sketches, reached, strict=True)
        ]
        tables = {**counts.tables, **self._tables_at(counts, np.stack(matrices))}
        return moved._holding(counts.holding(tables).lacking_squares(), provenance)

    def best_threshold(
        self, metric: Named = "f1", require: str | Gate | Sequence[str | Gate] = ()
    ) -> V:
        """The threshold with the best value of a count `metric`. Multilabel gives one per label.

        `require` holds conditions such as "precision>=0.9". Where none meets them, it is NaN.

        >>> import streameval as se
        >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
        >>> acc.best_threshold("recall", require="precision>=0.9")
        0.75
        """
        texts = [require] if isinstance(require, str | Gate) else require or ()
        gates, evidence = (
            [Gate.parse(each, [metric]) for each in texts],
            self._evidence_of(self._counts()),
        )
        found = [
            thresholds.best(each, evidence, metric, gates) for each in self._each_label(evidence)
        ]
        if any(doubtful for _, doubtful in found):
            ApproximationWarning.issue(
                "this is the best threshold among the bins' edges, and a better one may lie inside "
                "a small bin; max_bins=None tries every score"
            )
        best = np.array([each for each, _ in found])
        return cast(V, best.item() if evidence.task == "binary" else best)

    def _each_label(self, evidence: Evidence) -> list[Steps]:
        evidence.scores.require("curves", "another threshold")
        if evidence.task == "binary":
            return [evidence.steps(None)]
        return [evidence.steps(np.array([label])) for label in range(len(evidence.labels))]
