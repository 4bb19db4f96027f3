"""Pairing rows by their ids. One side is held in memory, and the predictions stream past it."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from streameval import kernels
from streameval.errors import InputError, brief
from streameval.files.cells.roles import Roles
from streameval.files.joins.ids import IdIndex, IdShelf, as_given
from streameval.files.joins.intake import ids_in, instants_in, taken
from streameval.files.joins.label_order import LabelOrder
from streameval.files.joins.lateness import Lateness
from streameval.files.joins.matching import beside, is_alike
from streameval.files.locations.stores import File
from streameval.files.rows import ASSUMED, RIVAL, Cells, Rows, as_pylist, end_to_end, typed
from streameval.inputs.clocks import Clock
from streameval.inputs.values import Array
from streameval.state.labelling import Labelling


@dataclass
class _Fault:
    """Some ids that are wrong in the same way."""

    kind: str
    count: int = 0
    examples: list[Any] = field(default_factory=list)

    def add(self, ids: pa.Array, places: Array) -> None:
        self.count += len(places)
        self.examples += [as_given(ids[at].as_py()) for at in places[: 3 - len(self.examples)]]

    def __str__(self) -> str:
        subject = "id is" if self.count == 1 else "ids are"
        return f"{self.count:,} {subject} {self.kind}, such as {brief(self.examples)}"


class ById:
    """Both sides have been through `intake`. The labels may be a rival model's predictions."""

    def __init__(
        self,
        name: str,
        labels: Iterable[Rows],
        prefix: str,
        late: Lateness,
        clock: Clock | None,
        order: LabelOrder | None = None,
    ) -> None:
        """Without an `order`, the labels come in the order in which they were written."""
        self._order = order
        self._files: list[tuple[int, File | None]] = []
        """Where each batch of labels starts, and its file."""
        self._name, self._prefix, self._late, self._clock = name, prefix, late, clock
        self._roles: Roles = {}
        self._ids = IdShelf()
        self._columns = self._gathered(labels)
        pa.default_memory_pool().release_unused()
        self.labelling = Labelling()
        self._extra, self._repeated = _Fault("extra in them"), _Fault("repeated in them")
        self._index = IdIndex(len(self._ids))
        each = (self._index.numbers(chunk).astype(np.int32) for chunk in self._ids)
        numbers = np.concatenate([np.empty(0, np.int32), *each])
        self._labelled = self._index.size
        self._places: Array | None = None
        """Of each id's label, unless that is its number."""
        self._corrections: Array | None = None
        if self._labelled < len(numbers):
            self._choose(numbers)
        self._is_taken, self._is_excused = np.zeros((2, self._labelled + 1), bool)

    def joined(self, predictions: Iterable[Rows]) -> Iterator[Rows]:
        """Of whole files. Without a wait, no more labels will come."""
        wait, held = self._late.wait, deque[tuple[Rows, int]]()
        present = self._late.present(self._clock) if self._clock and wait else None
        for rows in predictions:
            paired, lone = self.pair(rows)
            yield from paired
            if present is None:
                yield from self.give_up(lone)
                continue
            present.add((instants := instants_in(rows))[rows.kept])
            held.append((lone, int(instants[lone.kept].max(initial=-(2**62)))))
            while held and present.now is not None and held[0][1] + (wait or 0) <= present.now:
                yield from self.give_up(held.popleft()[0])
        if present and wait and (now := present.now) is not None:
            for lone, _ in held:
                is_over = instants_in(lone) + wait <= now
                yield from self.give_up(replace(lone, kept=is_over & np.asarray(lone.kept)))

    def pair(self, rows: Rows) -> tuple[list[Rows], Rows]:
        """The same rows twice: kept where they have a label, and kept where they have none."""
        assert rows.kept is not None
        numbers, is_first = self._index.numbers(ids := ids_in(rows)), rows.kept.copy()
        if (more := self._index.size - len(self._is_taken)) > 0:
            self._is_taken = np.pad(self._is_taken, (0, more + self._index.size))
        kernels.matching.claim(numbers, self._is_taken, is_first)
        self._repeated.add(ids, np.flatnonzero(rows.kept & ~is_first))
        self._is_excused[np.minimum(numbers[~rows.kept], self._labelled)] = True
        has_label = is_first & (numbers < self._labelled)
        numbers *= has_label
        self._tally(rows, predictions=is_first, labelled=has_label)
        lone = replace(rows, kept=is_first & ~has_label, progress=0)
        if not has_label.any():
            return [], lone
        if self._corrections is not None:
            self._tally(rows, corrected=self._corrections[numbers] * has_label)
        places = numbers if self._places is None else self._places[numbers]
        labels = Rows(
            {name: taken(cells, places) for name, cells in self._columns.items()},
            lambda row, _: f"{self._name}, id {brief(as_given(ids[row].as_py()))}",
            roles=self._roles,
        )
        return [beside(replace(rows, kept=has_label), labels, self._prefix)], lone

    def give_up(self, lone: Rows) -> Iterator[Rows]:
        """Waiting for these. They come back if a label is assumed for them."""
        assert lone.kept is not None
        if (label := self._late.assumed) is None:
            self._tally(lone, unlabelled=lone.kept)
            if self._late.unlabelled == "error":
                self._extra.add(ids_in(lone), np.flatnonzero(lone.kept))
        elif lone.kept.any():
            self._tally(lone, assumed=lone.kept)
            cells = pa.DictionaryArray.from_arrays(np.zeros(len(lone), np.int8), [label])
            columns, roles = lone.columns | {ASSUMED: cells}, lone.roles | {"y_true": [ASSUMED]}
            yield replace(lone, columns=columns, roles=roles)

    def finish(self, name: str, skips_bad_rows: bool, is_whole: bool = True) -> Labelling:
        """Unless the predictions are the whole of them, a label may be ahead of its own."""
        strays = np.flatnonzero(~(self._is_taken[: self._labelled] | self._is_excused[:-1]))
        self.labelling.counts[None, "labels_without_prediction"] = len(strays)
        self.labelling.counts[None, "repeated_predictions"] = self._repeated.count
        missing = _Fault("missing from them")
        if is_whole and self._late.unlabelled == "error" and not self._late.wait:
            missing.add(self._ids, strays if self._places is None else self._places[strays])
        faults = [missing, self._extra] + [self._repeated] * (not skips_bad_rows)
        if problems := "; ".join(str(each) for each in faults if each.count):
            is_rival = self._prefix == RIVAL
            whose = f"the rows of {name}" if is_rival else "the predictions"
            remedy = "" if is_rival else self._remedy(missing.count)
            raise InputError(f"{whose} do not match {self._name}: {problems}{remedy}")
        return self.labelling

    def _remedy(self, unpredicted: int) -> str:
        """Return what to do about ids that only one side has."""
        if unpredicted and self._extra.count and not self.labelling.total("labelled"):
            return " (no id is on both sides; write them in one way)"
        if unpredicted:
            return (
                " (add the missing predictions; if those rows were never meant to have one, "
                'unlabelled="skip" leaves them out)'
            )
        if self._extra.count:
            return ' (unlabelled="skip", or a label to assume, allows for that)'
        return ""

    def _gathered(self, batches: Iterable[Rows]) -> dict[str, Cells]:
        """Under the first file's names, which later ones may spell otherwise."""
        pieces: dict[str, list[Cells]] = {}
        for rows in filter(len, batches):
            roles = {role: names for role, names in rows.roles.items() if role != "id"}
            self._roles = self._roles or roles
            if {r: len(n) for r, n in roles.items()} != {r: len(n) for r, n in self._roles.items()}:
                raise InputError(f"{rows.locate(0, '')}: its columns are not those of {self._name}")
            pairs = zip(chain(*self._roles.values()), chain(*roles.values()), strict=True)
            for name, own in dict(pairs).items():
                pieces.setdefault(name, []).append(rows.columns[own])
            self._files.append((len(self._ids), rows.file))
            self._ids.add(ids_in(rows))
        return {name: typed(end_to_end(each)) for name, each in pieces.items()}

    def _choose(self, numbers: Array) -> None:
        """One label for each id, of which some have several."""
        kernels.matching.claim(
            numbers, np.zeros(self._labelled, bool), is_first := np.ones(len(numbers), bool)
        )
        self._places, later = np.flatnonzero(is_first), np.flatnonzero(~is_first)
        if self._late.repeated == "error":
            (fault := _Fault("repeated")).add(self._ids, later)
            remedy = ' (repeated="last" takes a later label as a correction)'
            raise InputError(f"{self._name}: {fault}{remedy * (self._prefix != RIVAL)}")
        self.labelling.counts[None, "repeated_labels"] = len(later)
        if self._late.repeated == "last":
            later = later[np.argsort(numbers[later], kind="stable")]
            own = numbers[later]
            follows = np.append(False, own[1:] == own[:-1])
            earlier = np.where(follows, np.roll(later, 1), self._places[own])
            changed = own[self._differ(earlier, later)]
            self._corrections = np.bincount(changed, minlength=self._labelled).astype(np.int32)
            np.maximum.at(self._places, own, later)
        if self._order:
            self._check_order(self._order, self._places[numbers])

    def _check_order(self, order: LabelOrder, chosen: Array) -> None:
        """Refuse a label that was chosen over another, if which came first is not known."""
        others = np.flatnonzero(chosen != np.arange(len(chosen)))
        others = others[self._differ(others, chosen[others])]
        rows = np.sort(np.stack([others, chosen[others]], axis=1), axis=1)
        batches = np.searchsorted([start for start, _ in self._files], rows, "right") - 1
        pairs, firsts = np.unique(batches, axis=0, return_index=True)
        for pair, first in zip(pairs.tolist(), firsts.tolist(), strict=True):
            earlier, later = (self._files[batch][1] for batch in pair)
            if earlier and later and not order.is_known(earlier, later):
                id = as_given(self._ids[int(others[first])].as_py())
                where = " and ".join(dict.fromkeys([earlier.name, later.name]))
                raise InputError(
                    f"the id {brief(id)} has different labels in {where}, and nothing says which "
                    "was written first; put the labels in one file, oldest first, or name plain "
                    "files by their dates, as in 2024-05-31.csv"
                )

    def _differ(self, earlier: Array, later: Array) -> Array:
        marks = np.zeros(len(later), bool)
        for cells in self._columns.values():
            pairs = zip(*(as_pylist(taken(cells, each)) for each in (earlier, later)), strict=True)
            marks |= [a != b and not is_alike(a, b) for a, b in pairs]
        return marks

    def _tally(self, rows: Rows, **amounts: Array) -> None:
        starts: list[int | None] = [None]
        if clock := self._clock:
            numbers, places = np.unique(clock.numbers(instants_in(rows)), return_inverse=True)
            starts = clock.starts(numbers).tolist()
        for name, each in amounts.items():
            sums = np.bincount(places, each).tolist() if clock else [each.sum()]
            found = zip(starts, sums, strict=True)
            self.labelling.counts.update({(start, name): int(n) for start, n in found if n})
