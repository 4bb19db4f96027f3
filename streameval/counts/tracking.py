"""What an accumulator keeps about scores, beyond the predictions that they make."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from streameval.counts.calibration import Calibration
from streameval.counts.pieces import HITS_AT_K, RANKS, Piece
from streameval.counts.sketch import Sketch
from streameval.counts.table import Table
from streameval.inputs.batch import Axis
from streameval.inputs.blocks import Array
from streameval.inputs.multilabel import IGNORED
from streameval.inputs.scores import Scores


@dataclass(frozen=True)
class Tracking:
    sketch: Sketch | None = None
    calibration: Calibration | None = None
    top_k: tuple[int, ...] = ()
    """Ascending."""
    top: Piece | None = None
    has_losses: bool = False
    """Whether calibration saw the true label's probability, and not only the predicted one's."""

    @property
    def pieces(self) -> list[Piece]:
        return [piece for piece in (self.sketch, self.calibration, self.top) if piece]

    @property
    def needs_every_score(self) -> bool:
        return bool(self.sketch or self.calibration)

    def count_cells(
        self, truth: Array, scores: Scores, by: list[Axis], weights: Array | None
    ) -> dict[Piece, Table]:
        """For Binary and Multilabel, where each cell of `truth` has a score of its own."""
        tables: dict[Piece, Table] = {}
        if self.sketch:
            tables[self.sketch] = self.sketch.count(
                truth, scores.values.reshape(truth.shape), by, weights
            )
        if self.calibration:
            tables[self.calibration] = self.calibration.count_cells(truth, scores, by, weights)
        if self.top:
            best = scores.best(self.top_k[-1], skip=truth == IGNORED)
            found = np.cumsum(np.take_along_axis(truth, best, axis=1) == 1, axis=1)
            sizes = Axis.of(np.count_nonzero(truth == 1, axis=1))
            hits = {k: Axis.of(found[:, :k][:, -1]) for k in self.top_k}
            tables[HITS_AT_K] = Table.sum(
                [
                    Table.count([*by, Axis.of(np.full(len(truth), k)), sizes, hits[k]], weights)
                    for k in hits
                ]
            )
        return tables

    def count_classes(
        self, true: Array, scores: Scores, by: list[Axis], weights: Array | None
    ) -> dict[Piece, Table]:
        """For Multiclass, where a row's scores compete."""
        tables: dict[Piece, Table] = {}
        values = scores.as_classes() if self.needs_every_score else np.empty(0)
        if self.sketch:
            truth = (true[:, None] == np.arange(values.shape[1])).view(np.uint8)
            tables[self.sketch] = self.sketch.count(truth, values, by, weights)
        if self.calibration:
            tables[self.calibration] = self.calibration.count_classes(
                true, scores.top(), values, by, weights
            )
        if self.top:
            found = scores.best(self.top_k[-1]) == true[:, None]
            ranks = np.where(found.any(axis=1), found.argmax(axis=1), self.top_k[-1])
            tables[RANKS] = Table.count([*by, Axis.of(ranks)], weights)
        return tables
