"""The kinds of table in a state: what their columns mean, and what makes one valid."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from streameval.counts.table import Table
from streameval.inputs.labels import MISS
from streameval.inputs.vocabulary import MAX_LABELS


class Ids(Enum):
    """Key columns that hold label ids, and so change when vocabularies are united."""

    LABEL = auto()
    LABEL_OR_MISS = auto()


@dataclass(frozen=True)
class Piece:
    """A wrapper such as Grouped puts its own key columns before these."""

    name: str
    columns: tuple[Ids | range, ...]
    width: int = 1
    counts_rows: bool = False
    """Whether each row is counted in it once."""

    def fold(self, table: Table) -> Table:
        """The one form that all tables of the same rows take, however they were summed."""
        return table

    def is_possible(self, table: Table) -> bool:
        """Whether counting could have made these entries, whose keys are in range."""
        return True


class _LabelTallies(Piece):
    def fold(self, table: Table) -> Table:
        return table.nonzero()


class _Overlaps(Piece):
    def is_possible(self, table: Table) -> bool:
        true, predicted, overlap = table.keys[:, -3:].T
        return bool(((overlap <= true) & (overlap <= predicted)).all())


SIZES = range(MAX_LABELS + 1)

ROWS = Piece("rows", (range(2),))
"""Rows without scores, and with. Never weighted."""

PAIRS = Piece("pairs", (Ids.LABEL, Ids.LABEL_OR_MISS), counts_rows=True)
"""Rows by true and predicted label."""

BINARY_PAIRS = Piece("pairs", (range(2), range(MISS, 2)), counts_rows=True)
"""The same with 1 for the positive label, since the other may not have been met yet."""

TALLIES = _LabelTallies("tallies", (Ids.LABEL,), width=4)
"""For each label: ignored cells, false positives, false negatives, true positives."""

UNKNOWN = -1
OVERLAPS = _Overlaps("overlaps", (range(UNKNOWN, SIZES.stop),) * 3)
"""Rows by how many labels were true, predicted, and both. UNKNOWN once a threshold has moved."""

RANKS = Piece("ranks", (SIZES,))
"""Rows by how many classes outscore the true one, up to the largest k."""

HITS_AT_K = _Overlaps("hits_at_k", (SIZES, SIZES, SIZES))
"""Rows by k, how many labels were true, and how many of those are in the top k."""

TOKENS = Piece("tokens", (range(2),))
"""Tokens with the wrong tag, and with the right one."""
