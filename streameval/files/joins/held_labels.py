"""The side of a join by id that is held in memory, with one label chosen for each id."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

import numpy as np
import pyarrow as pa

from streameval import kernels
from streameval.errors import InputError, brief
from streameval.files.cells.roles import Roles
from streameval.files.joins.ids import IdFault, IdIndex, SpooledIds, as_given
from streameval.files.joins.intake import ids_in, taken
from streameval.files.joins.label_order import LabelOrder
from streameval.files.joins.matching import is_alike
from streameval.files.locations.stores import File
from streameval.files.rows import Cells, Rows, as_pylist, end_to_end, typed
from streameval.inputs.values import Array


class HeldLabels:
    """All the rows of some files of labels. Their ids are numbered from 0, in order of arrival."""

    def __init__(
        self,
        name: str,
        batches: Iterable[Rows],
        repeated: str,
        order: LabelOrder | None,
        is_truth: bool,
    ) -> None:
        """Read the batches. `repeated` is "error", or which of an id's labels to choose."""
        self._name = name
        self._batch_starts: list[int] = []
        self._batch_files: list[File | None] = []
        self.roles: Roles = {}
        self.ids = SpooledIds()
        self._columns = self._gather(batches)
        pa.default_memory_pool().release_unused()  # The index needs the batches' memory.

        self.index = IdIndex(len(self.ids))
        numbered = (self.index.numbers(ids).astype(np.int32) for ids in self.ids)
        numbers = np.concatenate([np.empty(0, np.int32), *numbered])
        self.distinct = self.index.size
        """How many ids have a label. The index gives any others higher numbers."""
        self.repeats = len(numbers) - self.distinct
        """How many rows have the id of an earlier one."""
        self.corrections: Array | None = None
        """How often each id's label changed, if later labels correct earlier ones."""
        self._chosen_rows: Array | None = None
        """The row of each id's label. Without repeats, that is the id's own number."""
        if self.repeats:
            self._chosen_rows = self._choose(numbers, repeated, is_truth)
            if order:
                self._check_order(order, self._chosen_rows[numbers])

    def rows_of(self, numbers: Array) -> Array:
        """Return the row that holds the label of each numbered id."""
        return numbers if self._chosen_rows is None else self._chosen_rows[numbers]

    def columns_for(self, numbers: Array) -> dict[str, Cells]:
        """Return the label of each numbered id, as columns."""
        rows = self.rows_of(numbers)
        return {name: taken(cells, rows) for name, cells in self._columns.items()}

    def _gather(self, batches: Iterable[Rows]) -> dict[str, Cells]:
        """Return whole columns under the first file's names, which others may spell otherwise."""
        pieces: dict[str, list[Cells]] = {}
        for rows in filter(len, batches):
            roles = {role: names for role, names in rows.roles.items() if role != "id"}
            self.roles = self.roles or roles
            if _widths(roles) != _widths(self.roles):
                raise InputError(f"{rows.locate(0, '')}: its columns are not those of {self._name}")
            spellings = dict(zip(chain(*self.roles.values()), chain(*roles.values()), strict=True))
            for name, spelling in spellings.items():
                pieces.setdefault(name, []).append(rows.columns[spelling])
            self._batch_starts.append(len(self.ids))
            self._batch_files.append(rows.file)
            self.ids.add(ids_in(rows))
        return {name: typed(end_to_end(column)) for name, column in pieces.items()}

    def _choose(self, numbers: Array, repeated: str, is_truth: bool) -> Array:
        """Return the row of each id's first or last label, given the id number of each row."""
        is_first = np.ones(len(numbers), bool)
        kernels.matching.claim(numbers, np.zeros(self.distinct, bool), is_first)
        chosen_rows = np.flatnonzero(is_first)
        repeat_rows = np.flatnonzero(~is_first)
        if repeated == "error":
            fault = IdFault("repeated")
            fault.add(self.ids, repeat_rows)
            remedy = ' (repeated="last" takes a later label as a correction)' if is_truth else ""
            raise InputError(f"{self._name}: {fault}{remedy}")
        if repeated == "last":
            # Sorted by id, a repeat follows the label that it replaces, unless that is the first.
            repeat_rows = repeat_rows[np.argsort(numbers[repeat_rows], kind="stable")]
            repeat_ids = numbers[repeat_rows]
            follows_a_repeat = np.append(False, repeat_ids[1:] == repeat_ids[:-1])
            replaced = np.where(follows_a_repeat, np.roll(repeat_rows, 1), chosen_rows[repeat_ids])
            changed_ids = repeat_ids[self._differ(replaced, repeat_rows)]
            self.corrections = np.bincount(changed_ids, minlength=self.distinct).astype(np.int32)
            np.maximum.at(chosen_rows, repeat_ids, repeat_rows)
        return chosen_rows

    def _check_order(self, order: LabelOrder, chosen: Array) -> None:
        """Refuse a label that was chosen over another, if which came first is not known.

        `chosen` has, for each row, the row that was chosen for its id.
        """
        overruled = np.flatnonzero(chosen != np.arange(len(chosen)))
        overruled = overruled[self._differ(overruled, chosen[overruled])]
        row_pairs = np.sort(np.stack([overruled, chosen[overruled]], axis=1), axis=1)
        batch_pairs = np.searchsorted(self._batch_starts, row_pairs, "right") - 1
        distinct_pairs, examples = np.unique(batch_pairs, axis=0, return_index=True)
        for pair, example in zip(distinct_pairs.tolist(), examples.tolist(), strict=True):
            earlier, later = (self._batch_files[batch] for batch in pair)
            if earlier and later and not order.is_known(earlier, later):
                id = as_given(self.ids[int(overruled[example])].as_py())
                where = " and ".join(dict.fromkeys([earlier.name, later.name]))
                raise InputError(
                    f"the id {brief(id)} has different labels in {where}, and nothing says which "
                    "was written first; put the labels in one file, oldest first, or name plain "
                    "files by their dates, as in 2024-05-31.csv"
                )

    def _differ(self, rows: Array, other_rows: Array) -> Array:
        """Return whether each row's label differs from that of the matching other row."""
        differ = np.zeros(len(rows), bool)
        for cells in self._columns.values():
            labels = as_pylist(taken(cells, rows))
            other_labels = as_pylist(taken(cells, other_rows))
            pairs = zip(labels, other_labels, strict=True)
            differ |= [one != other and not is_alike(one, other) for one, other in pairs]
        return differ


def _widths(roles: Roles) -> dict[str, int]:
    return {role: len(names) for role, names in roles.items()}
