"""The counts of every prediction, kept for drift where the main counts wait for true labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from streameval.errors import InputError
from streameval.state.counting.counts import Counts
from streameval.state.spec import Spec


@dataclass(frozen=True, eq=False)
class AllPredictions:
    """Partly labelled counts with no true label, in the groups and windows of the main counts."""

    spec: Spec
    counts: Counts
    skipped: Mapping[str, int]
    """The bad predictions, by cause. The main counts meet them only with their labels."""
    main_rows: int
    """The rows of the main counts. If those gain rows in another way, this record is incomplete."""

    def plus(self, other: AllPredictions) -> AllPredictions | None:
        """Return the sum, or None if the two cannot be merged."""
        if self.spec.difference(other.spec):
            return None
        keeps_all = self.spec.windows is not None and self.spec.windows.keep is None
        spec = other.spec if keeps_all else self.spec
        ledger = spec.new_ledger()
        try:
            ledger.merge(
                [labelled_like(self.counts, other.counts), labelled_like(other.counts, self.counts)]
            )
        except InputError:
            return None
        skipped = Counter(self.skipped) + Counter(other.skipped)
        main_rows = self.main_rows + other.main_rows
        return AllPredictions(spec, ledger.counts().settled(), skipped, main_rows)


def labelled_like(counts: Counts, other: Counts) -> Counts:
    """Return the counts with their labels as text if the other's are, as one reading gives them."""
    labels = counts.labels
    if labels.fixed or labels.is_text or not (len(labels) and other.labels.is_text):
        return counts
    return counts.relabelled(list(map(str, labels.tolist())))
