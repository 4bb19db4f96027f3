"""A score sketch for each ordered pair of classes, which one-against-one ROC AUC needs."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.state.tables.buffer import TRUE, BufferedRows
from streameval.state.tables.grid import places_of
from streameval.state.tables.table import Table
from streameval.state.tallies.forecasts import softmax
from streameval.state.tallies.score_runs import sorted_runs
from streameval.state.tallies.sketch import Sketch
from streameval.state.tallies.tally import Ids

MOST_CLASSES = 100

_SCORES_AT_A_TIME = 1 << 18
"""Pairing takes many times the memory of the scores, so a large buffer is counted in parts."""


def check_classes(classes: int) -> None:
    """Raise if there are too many classes to keep a sketch for each pair."""
    if classes > MOST_CLASSES:
        raise InputError(
            f"one-against-one ROC AUC takes at most {MOST_CLASSES} classes, as it keeps a curve "
            f"for each pair, and there are {classes:,}; use roc_auc_macro, with curves=True"
        )


@dataclass(frozen=True)
class PairwiseSketch(Sketch):
    """For each class and rival, the class's scores in the rows whose true class is one of the two.

    The class's own rows are the positives, and the rival's are the negatives.
    """

    @classmethod
    def like(cls, sketch: Sketch) -> PairwiseSketch:
        """Return the tally that keeps scores as the classes' own `sketch` does."""
        pairwise = cls(**vars(sketch))
        return replace(pairwise, name="pairwise", columns=(Ids.LABEL, *sketch.columns))

    def count(self, rows: BufferedRows) -> Table:
        rows = rows.kept()
        step = _SCORES_AT_A_TIME // rows.arrays["scores"].shape[1]
        tables: tuple[Table, ...] = ()
        for start in range(0, len(rows.slots), step):
            tables = self.piled(tables, self._count_part(rows, slice(start, start + step)))
        return self.fold(Table.sum(tables)) if tables else self.empty(rows.has_dimensions)

    def _count_part(self, rows: BufferedRows, part: slice) -> Table:
        """Return the table of some of the rows, none of which is left out."""
        scores = rows.arrays["scores"][part]
        if self.takes_softmax:
            with np.errstate(under="ignore"):
                scores = softmax(scores, rows.arrays["tops"][part])
        classes = scores.shape[1]
        true = rows.ids[TRUE, part, None]
        others = (true + np.arange(1, classes, dtype=np.int32)) % classes
        own = np.broadcast_to(true, others.shape)

        # Against each other class, a row is a positive of its own class and a negative of that one.
        scored = np.hstack([own, others])
        rivals = np.hstack([others, own])

        def for_each_cell(by_row: Array) -> Array:
            return by_row[part].repeat(scored.shape[1])

        arrays = {
            "scores": np.take_along_axis(scores, scored, axis=1).reshape(-1, 1),
            "truth": (scored == true).view(np.int8).reshape(-1, 1),
        }
        if rows.weights is not None:
            arrays["weights"] = for_each_cell(rows.weights)
        pairs, places = places_of([*map(for_each_cell, rows.by), scored.ravel(), rivals.ravel()])
        cells = replace(rows, arrays=arrays)
        runs = sorted_runs(cells, places, len(pairs), not self.mirrored, takes_softmax=False)
        return self._of_runs(runs, pairs)
