"""The sketch of right and wrong rows by the model's confidence in them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from streameval.inputs.values import Array
from streameval.state.tables.buffer import PREDICTED, TRUE, BufferedRows
from streameval.state.tables.table import Table
from streameval.state.tallies.forecasts import TILE_CELLS, softmax
from streameval.state.tallies.sketch import Sketch


@dataclass(frozen=True)
class ConfidenceSketch(Sketch):
    """One sketch of each row's top score, in which the wrong rows are the positives."""

    reads_logits: bool = False
    """Whether the confidence is the top probability after softmax."""

    def bytes_when_full(self, slots: int, width: int) -> int:
        return super().bytes_when_full(slots, 1)

    def count(self, rows: BufferedRows) -> Table:
        rows = rows.kept()
        if not len(rows.slots):
            return self.empty(rows.has_dimensions)
        is_wrong = rows.ids[TRUE] != rows.ids[PREDICTED]
        arrays = {
            "scores": self._confidences(rows)[:, None],
            "truth": is_wrong.astype(np.int8)[:, None],
        }
        return super().count(replace(rows, arrays=rows.arrays | arrays))

    def _confidences(self, rows: BufferedRows) -> Array:
        scores = rows.arrays["scores"]
        if "tops" not in rows.arrays:
            return scores[:, 0]
        tops = rows.arrays["tops"]
        if not self.reads_logits:
            return np.asarray(scores[np.arange(len(tops)), tops])
        confidences = np.empty(len(tops))
        tile_rows = max(TILE_CELLS // scores.shape[1], 1)
        for start in range(0, len(tops), tile_rows):
            tile = slice(start, start + tile_rows)
            with np.errstate(under="ignore"):
                confidences[tile] = softmax(scores[tile], tops[tile]).max(axis=1)
        return confidences
