"""What a model predicted, whatever the truth was: rows by predicted label, and by score."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval.analysis.alarm_values import known_squares
from streameval.cached import cached
from streameval.inputs.values import Array
from streameval.kernels import MISS
from streameval.metrics.arithmetic import ratio
from streameval.state.snapshot import Snapshot
from streameval.state.spec import Spec
from streameval.state.tables.table import Table
from streameval.state.tallies.sketch import Sketch
from streameval.state.tallies.strata import ALL_SCORES, STRATA
from streameval.state.tallies.tally import PAIRS


def has_predictions(spec: Spec) -> bool:
    """Return whether there is one model, which gives each row one label."""
    return spec.task.is_single_label and not spec.is_comparison and not spec.model_names


class Predictions:
    """The predictions in a snapshot or a stack. Its tables keep their leading key columns."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot.without("cluster")
        self._task = snapshot.spec.task

    @cached
    def labels(self) -> list[Any]:
        """The labels, and then None, which stands for a prediction that is no label."""
        return [*self._task.shown_labels(self._snapshot.counts.labels)[0].tolist(), None]

    @cached
    def by_label(self) -> Table:
        """The weight of the rows by their prediction. The last key is its place in `labels`."""
        counts = self._snapshot.counts
        shown, ids = self._task.shown_labels(counts.labels)
        places: Array = np.full(len(shown) + 2, len(shown))
        places[np.arange(len(shown)) if ids is None else ids] = np.arange(len(shown))
        places[MISS] = len(shown)
        is_partly_labelled = self._snapshot.spec.is_partly_labelled
        pairs = counts[STRATA].without(-3) if is_partly_labelled else counts[PAIRS.name]
        keys = np.column_stack([pairs.keys[:, :-2], places[pairs.keys[:, -1]]])
        return Table.of(keys, pairs.values) if len(pairs) else Table(keys, pairs.values)

    def rows_per_weight(self, cells: int) -> Array:
        """Return what turns the weight of each of a stack's cells into its effective rows."""
        counts = self._snapshot.counts
        if not counts.weighted:
            return np.ones(cells)
        name = STRATA if self._snapshot.spec.is_partly_labelled else PAIRS.name
        table = counts[name]
        squares = known_squares(counts, name)
        weights = np.bincount(table.keys[:, 0], table.values[:, 0], cells)
        return np.asarray(ratio(weights, np.bincount(table.keys[:, 0], squares[:, 0], cells), 0.0))

    @cached
    def sketch(self) -> Sketch | None:
        """The tally of a binary task's scores, or of the top scores of several classes."""
        tracking = self._task.tracking
        assert tracking is not None
        tally = tracking.by_option.get("curves" if self._task.name == "binary" else "risk_coverage")
        if self._snapshot.spec.is_partly_labelled:
            tally = self._snapshot.spec.writer.tallies.get(ALL_SCORES)
        return tally if isinstance(tally, Sketch) else None

    @cached
    def by_score(self) -> Table | None:
        """The table of `sketch`, or None if it has no scores.

        Its first two values add up to the weight at a key, and the last two to the weight between
        that key and the next.
        """
        if self.sketch is None:
            return None
        table = self._snapshot.counts[self.sketch.name]
        return table if len(table) else None
