"""An accumulator at one moment, as a value that questions are asked of."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.state.all_predictions import AllPredictions, labelled_like
from streameval.state.counting.counts import Counts
from streameval.state.provenance import UNKNOWN, Provenance
from streameval.state.spec import Spec
from streameval.state.tables.table import Table
from streameval.state.tallies.squares import SQUARES_SUFFIX
from streameval.state.tallies.strata import LABELLED_ROWS
from streameval.state.tallies.tally import PAIRS, ROWS, TRIPLES


@dataclass(slots=True, eq=False)
class Snapshot:
    """A spec, its counts, and what is known about where the rows came from.

    Methods return new snapshots, whose tables are worked out when they are first read.

    A stacked snapshot has one more key in front than its spec has dimensions. It stands for many
    accumulators with that spec, such as one for each group, and formulas work on all at once.
    """

    spec: Spec
    counts: Counts
    provenance: Provenance = UNKNOWN
    warned: set[str] = field(default_factory=set)
    """The warnings that the user has had about these counts."""

    @classmethod
    def empty(cls, spec: Spec) -> Snapshot:
        ledger = spec.new_ledger()
        return cls(spec, ledger.counts().settled())

    @property
    def rows(self) -> int:
        return self.counts.rows // (len(self.spec.model_names) or 1)

    @property
    def unlabelled_rows(self) -> int:
        """How many rows have no true label, which only a partly labelled task allows."""
        if not self.spec.is_partly_labelled:
            return 0
        return self.counts.rows - int(self.counts[LABELLED_ROWS.name].values.sum())

    def depth(self, argument: str) -> int:
        """Return which key column is that of "by", "time" or "cluster"."""
        stacked_keys = len(self.counts.keys) - len(self.spec.dimensions)
        return stacked_keys + self.spec.key_arguments.index(argument)

    def keys(self, argument: str) -> Vocabulary:
        """Return the groups' keys for "by", or the windows' numbers for "time"."""
        return self.counts.keys[self.depth(argument)]

    def holding(self, counts: Counts, spec: Spec | None = None) -> Snapshot:
        """Return a snapshot with other counts, and perhaps another spec, but this provenance."""
        return Snapshot(spec or self.spec, counts, self.provenance, self.warned)

    def with_provenance(self, provenance: Provenance) -> Snapshot:
        return Snapshot(self.spec, self.counts, provenance, self.warned)

    # The predictions that are kept for drift.

    @property
    def predictions(self) -> Snapshot | None:
        """Every prediction without its label, if those were counted apart and none is missing."""
        kept = self.provenance.predictions
        if kept is None or kept.main_rows != self.rows:
            return None
        return Snapshot(kept.spec, kept.counts, Provenance(kept.skipped), self.warned)

    def with_predictions(self, predictions: Snapshot | None) -> Snapshot:
        """Return the same rows with these `predictions`."""
        kept = None
        if predictions is not None:
            skipped = predictions.provenance.skipped
            counts = labelled_like(predictions.counts, self.counts)
            kept = AllPredictions(predictions.spec, counts, skipped, self.rows)
        elif self.provenance.predictions is None:
            return self
        return self.with_provenance(replace(self.provenance, predictions=kept))

    def with_predictions_changed(self, change: Callable[[Snapshot], Snapshot]) -> Snapshot:
        """Return the same rows, with a change made to any `predictions`."""
        predictions = self.predictions
        return self if predictions is None else self.with_predictions(change(predictions))

    # Summing over dimensions.

    def without_slices(self) -> Snapshot:
        """Return the same rows without the table of the slice search."""
        if self.spec.slices is None:
            return self
        spec = self.spec.inner
        return self.holding(replace(self.counts, tallies=spec.writer.tallies, levels=()), spec)

    def without(self, argument: str) -> Snapshot:
        """Return the sum over the dimension of a key argument, with no slice search.

        If the spec has no such dimension, there is nothing to sum.
        """
        source = self.without_slices()
        if argument not in source.spec.key_arguments:
            return source
        if source.spec.model_names:
            raise InputError(
                "this needs one model's counts, and a Leaderboard has several; take one by its "
                f"name, as in board[{source.spec.model_names[0]!r}]"
            )
        if argument == "time":
            source = source.with_predictions(None)
        source = source.with_predictions_changed(lambda each: each.without(argument))
        spec = source.spec.without(argument)
        counts = source.counts.pooled(source.depth(argument))
        if argument == "cluster":
            counts = replace(counts, tallies=spec.writer.tallies)
        summed = source.holding(counts, spec)
        had_windows_by_group = source.spec.key_arguments[:2] == ("by", "time")
        return summed._folded() if argument == "by" and had_windows_by_group else summed

    def total(self) -> Snapshot:
        """Return the sum over the outermost slice search or dimension."""
        if self.spec.slices is not None or not self.spec.dimensions:
            return self.without_slices()
        return self.without(self.spec.key_arguments[0])

    def overall(self) -> Snapshot:
        """Return the sum over groups and windows. It keeps the jackknife's clusters."""
        return self.without("time").without("by")

    def plain(self) -> Snapshot:
        """Return the sum over every dimension."""
        if not self.spec.dimensions and self.spec.slices is None:
            return self
        return self.overall().without("cluster")

    def _folded(self) -> Snapshot:
        """Fold old windows again. Each group kept its own newest, so together they have more."""
        windows = self.spec.windows
        assert windows is not None
        if len(self.keys("time")) <= windows.most_kept + 1:
            return self
        return self.holding(windows.new_keys([]).folded(self.counts, self.depth("time")))

    # Taking parts.

    def stacked_by(self, argument: str) -> Snapshot:
        """Return a stack with a part for each group or window, summed over the other of the two."""
        summed = self.without("time" if argument == "by" else "by")
        return summed.holding(summed.counts, summed.spec.without(argument))

    def stacked(self) -> Snapshot:
        """Return a stack with a part for each key of the outermost dimension."""
        return self.holding(self.counts, self.spec.inner)

    def part(self, place: int, all_labels: bool = False) -> Snapshot:
        """Return one part of a stack. Unless `all_labels`, it lists only those of its own rows."""
        counts = self.counts.within(place).pruned(labels_too=not all_labels)
        part = Snapshot(self.spec, counts, self.provenance.of_a_part(), self.warned)
        predictions = self.predictions
        if predictions is None or self.spec.windows is None:
            return part
        # A stack whose parts have windows is one of groups.
        (key,) = self.counts.keys[0].values[place : place + 1].tolist()
        group = predictions.keys("by").id_of(key)
        return part if group < 0 else part.with_predictions(predictions.stacked().part(group))

    def parts(self, all_labels: bool = False) -> Iterator[tuple[Any, Snapshot]]:
        """Yield the key of each part of a stack, and that part."""
        for place, key in enumerate(self.counts.keys[0].tolist()):
            yield key, self.part(place, all_labels)

    def model(self, side: str) -> Snapshot:
        """Return the counts of model "a" or "b" in a comparison, with both models' labels."""
        both = self.counts
        spec = Spec(self.spec.task_of(side), 1, self.spec.dimensions)

        def source(name: str) -> Table:
            if name.removesuffix(SQUARES_SUFFIX) == PAIRS.name:
                other_model = -1 if side == "a" else -2
                return both[name.replace(PAIRS.name, TRIPLES)].without(other_model)
            return both[name if name == ROWS.name else f"{side}.{name}"]

        own = replace(both, tallies=spec.writer.tallies, source=source, margins=None)
        if both.keys and not both.labels.fixed and spec.task.is_single_label:
            # A group lists either model's labels, though each averages over its own.
            own.labels_by_key = both.labels_by_key
        return self.holding(own, spec)

    def labelled(self) -> Snapshot:
        """Return the labelled rows alone, as the template of a partly labelled task counts them."""
        if not self.spec.is_partly_labelled:
            return self
        spec = replace(self.spec, is_partly_labelled=False, pools_labels=False)
        counts = self.counts

        def source(name: str) -> Table:
            return counts[LABELLED_ROWS.name if name == ROWS.name else name]

        own = replace(counts, tallies=spec.writer.tallies, source=source, margins=None)
        return self.holding(own.pruned(), spec)

    def labelled_rows_by_key(self) -> Array:
        """Return how many rows with a true label each part of a stack has."""
        counts = self.counts
        if not self.spec.is_partly_labelled:
            return counts.rows_by_key()
        table = counts[LABELLED_ROWS.name]
        rows = np.zeros(len(counts.keys[0]), np.int64)
        if len(table):
            np.add.at(rows, table.keys[:, 0], table.values.sum(axis=1).astype(np.int64))
        return rows

    # Renaming.

    def with_labels(self, labels: Sequence[Any]) -> Snapshot:
        """Return the same rows with these in place of the labels that were found."""
        return self.holding(self.counts.relabelled(labels))

    def with_group_keys(self, keys: Sequence[Any]) -> Snapshot:
        """Return the same rows with these in place of the groups' keys. Equal ones are joined."""
        depth = self.depth("by")
        distinct = Vocabulary.found(keys)
        new_ids = distinct.find(keys)
        return self.holding(
            self.counts.rekeyed(depth, distinct, lambda old: new_ids[old[:, depth]])
        )
