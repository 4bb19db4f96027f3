"""The tallies of rows that may have no true label."""

from __future__ import annotations

from dataclasses import dataclass, replace
from hashlib import blake2b

import numpy as np

from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.kernels import MISS
from streameval.state.tables.buffer import PREDICTED, TRUE, BufferedRows
from streameval.state.tables.table import Table
from streameval.state.tallies.confidence import ConfidenceSketch
from streameval.state.tallies.sketch import Sketch
from streameval.state.tallies.tally import ROWS, Tally
from streameval.state.tallies.tracking import Tracking

STRATA = "strata"
ALL_SCORES = "all_scores"

LABELLED_ROWS = replace(ROWS, name="labelled_rows", needs_labels=True)
"""Labelled rows without scores, and with. Never weighted."""

_STRATUM_BITS = 62
_CELL_BITS = 36
"""The low bits of a stratum name its group and window. The rest name a merged prediction."""
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Strata(Tally):
    """All rows by stratum, true label and predicted label. A missing true label is MISS.

    Rows are counted in stratum 0. A sum over groups or windows gives each its own stratum, and so
    does a merge of predicted labels. A stratum is named by hashes, so shards' totals still add up.
    """

    @classmethod
    def beside(cls, pairs: Tally) -> Strata:
        """Return the tally for a task whose labelled rows `pairs` counts."""
        label = pairs.columns[1]
        return cls(STRATA, (range(1 << _STRATUM_BITS), label, label))

    def count(self, rows: BufferedRows) -> Table:
        columns = [*rows.by, rows.ids[TRUE], rows.ids[PREDICTED]]
        table = Table.count(columns, rows.slots, rows.weights)
        return Table(np.insert(table.keys, len(rows.by), 0, axis=1), table.values)


def stratified(table: Table, depth: int, keys: Vocabulary) -> Table:
    """Return an unsorted table in which no two of the groups or windows at `depth` share strata."""
    ids = table.keys.copy()
    origins, cells = np.divmod(ids[:, -3], 1 << _CELL_BITS)
    cells = _mixed(cells, _hashes(keys)[ids[:, depth]], _CELL_BITS)
    ids[:, -3] = origins << _CELL_BITS | cells
    return Table(ids, table.values)


def stratified_by_prediction(table: Table, labels: Vocabulary, is_merging: Array) -> Table:
    """Return a table in which each label that `is_merging` marks has its own strata."""
    ids = table.keys.copy()
    origins, cells = np.divmod(ids[:, -3], 1 << _CELL_BITS)
    moved = _mixed(origins, _hashes(labels)[ids[:, -1]], _STRATUM_BITS - _CELL_BITS)
    moves = is_merging[ids[:, -1]] & (ids[:, -1] != MISS)
    ids[:, -3] = np.where(moves, moved, origins) << _CELL_BITS | cells
    return Table.of(ids, table.values)


def without_cells(strata: Array) -> Array:
    """Return the strata that rows would be in if they had no groups or windows."""
    return strata >> _CELL_BITS << _CELL_BITS


def _mixed(old: Array, hashes: Array, bits: int) -> Array:
    mixed = old.astype(np.uint64) * _ODD_MULTIPLIER + hashes
    return np.asarray(mixed % np.uint64(1 << bits), np.int64)


def _hashes(keys: Vocabulary) -> Array:
    digests = [blake2b(ascii(key).encode(), digest_size=8).digest() for key in keys.tolist()]
    return np.frombuffer(b"".join(digests), "<u8")


def labelled_part(strata: Table) -> Table:
    """Return the labelled rows in a table of strata, by true and predicted label."""
    return strata[np.flatnonzero(strata.keys[:, -2] != MISS)].without(-3)


@dataclass(frozen=True)
class AllScores(ConfidenceSketch):
    """One sketch of every row's score, or top score. All its rows count as negatives."""

    @classmethod
    def beside(cls, tracking: Tracking) -> AllScores:
        """Return the tally for a task that keeps these other tallies of scores."""
        reads_logits = tracking.task == "multiclass" and tracking.scale == "logit"
        holds_probabilities = reads_logits or tracking.scale in ("probability", "confidence")
        sketch = cls.of(
            False, tracking.max_bins, holds_probabilities, False, tracking.lower_is_positive
        )
        return replace(sketch, name=ALL_SCORES, reads_logits=reads_logits)

    def count(self, rows: BufferedRows) -> Table:
        rows = rows.kept()
        if not len(rows.slots):
            return self.empty(rows.has_dimensions)
        scores = self._confidences(rows)[:, None]
        arrays = {"scores": scores, "truth": np.zeros(scores.shape, np.int8)}
        return Sketch.count(self, replace(rows, arrays=rows.arrays | arrays))
