"""The settings of a slice search."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from streameval.errors import InputError, brief
from streameval.inputs.batch import Batch
from streameval.inputs.libraries import frame_columns
from streameval.inputs.values import is_row
from streameval.inputs.vocabulary import Label, named_label
from streameval.state import settings as checks
from streameval.state.counting.counts import Counts
from streameval.state.tallies.level_pairs import LevelPairs
from streameval.state.task_specs import TaskSpec
from streameval.state.tasks.sliced import slice_argument_name

MAX_COLUMNS = 64
MAX_EDGES = 30
MOST_LEVELS = 2000


@dataclass(frozen=True)
class SliceSpec:
    """The columns that a search is over. It adds one tally for them all, and no dimension."""

    over: tuple[str, ...]
    bins: Mapping[str, list[float]]
    """The edges of each column of numbers that is cut into ranges."""
    max_levels: int
    label: Label | None
    """The label of a multiclass task whose false positives and negatives are told apart."""
    models: int = 1

    @classmethod
    def of(
        cls, task: TaskSpec, models: int, over: Any, bins: Any, max_levels: Any, label: Any
    ) -> Self:
        """Check the public constructor's arguments."""
        columns = (over,) if isinstance(over, str) else tuple(over)
        are_names = all(isinstance(name, str) for name in columns)
        if not (are_names and 0 < len(set(columns)) == len(columns) <= MAX_COLUMNS):
            raise InputError(f"over={brief(over)} must be 1 to {MAX_COLUMNS} distinct column names")

        given_bins = bins or {}
        edges = {name: _edges(name, given_bins[name]) for name in columns if name in given_bins}
        for name in given_bins:
            if name not in columns:
                raise InputError(f"bins= has {brief(name)}, which is not in over=")
        max_levels = checks.whole("max_levels", max_levels)
        checks.number("max_levels", max_levels, 2, MOST_LEVELS)
        # There is a range below the first edge, and a level for missing values.
        if any(len(each) + 2 > max_levels for each in edges.values()):
            raise InputError(
                f"bins= makes more ranges than max_levels={max_levels} allows; use fewer edges, or "
                "raise the limit"
            )

        if label is not None:
            if task.name != "multiclass":
                raise InputError("slices can be limited to one label only in a multiclass task")
            label = named_label("label", label)
            if task.declared.fixed and task.declared.id_of(label) < 0:
                raise InputError(f"{brief(label)} is not one of the labels ({task.declared})")
        return cls(columns, edges, max_levels, label, models)

    @property
    def settings(self) -> dict[str, Any]:
        """The public constructor's arguments, as JSON can hold them."""
        return {
            "over": list(self.over),
            "bins": dict(self.bins),
            "max_levels": self.max_levels,
            "label": self.label,
        }

    @property
    def tally(self) -> LevelPairs:
        """The tally of rows by pair of levels, which can read its own table."""
        return LevelPairs.of(len(self.over), self.max_levels, self.models)

    def counted_label(self, task: TaskSpec) -> Label | None:
        """Return the label whose outcomes are told apart. A binary task's is its positive one."""
        return task.settings.get("positive", self.label)

    def add_columns(self, batch: Batch, over: Any) -> None:
        """Add to a batch the columns of the frame or dict that `update` was given in `over`."""
        given = dict(over) if isinstance(over, Mapping) else dict(frame_columns(over) or ())
        for place, name in enumerate(self.over):
            if name not in given:
                raise InputError(
                    f"over= must be a data frame or dict with the column {brief(name)}"
                )
            batch.add(slice_argument_name(place), given[name], stretch=True)

    def fault(self, counts: Counts) -> str:
        """Return why saved counts cannot be of this search, or "" if they can."""
        contradiction = "its slices contradict its levels"
        table = counts["levels"]
        sizes = np.array([len(levels or ()) for levels in counts.levels])
        for piece in self.tally.pieces(table):
            if (piece.keys[:, 2:4] >= sizes[piece.keys[:, :2]]).any():
                return contradiction
        for column, (name, levels) in enumerate(zip(self.over, counts.levels, strict=True)):
            column_rows = self.tally.of_pair(table, column, column).values.sum()
            if levels is not None and column_rows != counts.rows:
                return contradiction
            if name in self.bins:
                possible = set(range(len(self.bins[name]) + 2))
                if levels is None or not set(levels.tolist()) <= possible:
                    return contradiction
        return ""


def _edges(name: str, given: Any) -> list[float]:
    edges = []
    if is_row(given):
        edges = [checks.number("bins", each, -1e300, 1e300) for each in given]
    if not 0 < len(edges) <= MAX_EDGES or any(a >= b for a, b in pairwise(edges)):
        raise InputError(
            f"the bins of {brief(name)} must be 1 to {MAX_EDGES} edges in ascending order"
        )
    return edges
