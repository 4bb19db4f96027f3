"""An accumulator's working state, and the one path by which rows get into it.

Checking a row can fail, and counting a checked one cannot. So a task checks a batch and writes it
past a buffer's end, and each tally counts from the buffer later, when that is full or it is read.

Whatever must change together does so in one assignment, which Ctrl-C and fork cannot split.
"""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from streameval import kernels
from streameval.errors import InputError
from streameval.inputs import batch as batches
from streameval.inputs.axis import Undo
from streameval.inputs.batch import Audit, Batch, Chunk
from streameval.inputs.column_names import Names, check_same_order
from streameval.inputs.values import Array, as_mask, as_weights
from streameval.inputs.vocabulary import Vocabulary
from streameval.kernels.threads import over_spans
from streameval.state.counting.counts import Counts
from streameval.state.counting.margins import Margins
from streameval.state.counting.matrix import MAX_CELLS, Matrix
from streameval.state.counting.slots import Dimension, Slots
from streameval.state.counting.task import Task
from streameval.state.tables import buffer as buffers
from streameval.state.tables.buffer import Buffer, Form
from streameval.state.tables.table import Table
from streameval.state.tallies.levels import renumbered
from streameval.state.tallies.squares import SUFFIX, Squares
from streameval.state.tallies.tally import BUCKETS, ROWS, Tally

_FIRST_CAPACITY, _GROWTH = 1 << 10, 16
_LENT_LABELS = 1 << 12
_SURELY_FEW_CELLS = 1 << 32
"""Rows times labels. No tally adds 2**30 for a cell, so fewer cannot overflow."""


class Ledger:
    """Reads hold `lock`. The methods after `counts` are for tasks, while they write."""

    _column_names: Names = ()
    """Those of the first frame whose columns were taken in order. Later frames must agree."""

    def __init__(
        self, task: Task, dimensions: Sequence[Callable[[Undo], Dimension]] = (), expects: int = 0
    ) -> None:
        """A ledger that `expects` some rows is one thread's own, for its share of a large batch."""
        self.task, self.dimensions, self.expects = task, dimensions, expects
        self.lock = threading.RLock()
        self.undo: Undo = []
        self.labels = task.axis(self.undo)
        self.slots = (
            Slots([make(self.undo) for make in dimensions], self.undo) if dimensions else None
        )
        self.levels = task.levels(self.undo) if task.levels else None
        self.buffers: dict[Any, Buffer] = {}
        self._piles: dict[str, tuple[Table, ...]] = {}
        self._matrix: Matrix | None = None
        self._margins: Margins | None = None
        self._counts: Counts | None = None
        self._fold_at, self._first_capacity = 0, _FIRST_CAPACITY
        _LIVE.add(self)

    def empty_like(self, expects: int = 0) -> Ledger:
        return Ledger(self.task, self.dimensions, expects)

    def become(self, other: Ledger) -> None:
        """Take over another's state. Nobody else may have that one."""
        with self.lock:
            vars(self).update(vars(other), lock=self.lock, _counts=None, _column_names=())

    def add(self, batch: Batch) -> None:
        rows = batch.rows
        if batch.unmatched:
            for argument, names in batch.unmatched.items():
                check_same_order(argument, names, self._column_names, "an earlier batch")
        if rows > batches.CHUNK_ROWS or batch.cells > batches.CHUNK_CELLS:
            self._add_apart(batch)
        elif rows:
            chunk = batch.chunk(0, rows) if batch.is_lazy else batch.columns
            with self.lock:
                try:
                    self._write(batch, chunk, 0, rows)
                except BaseException:
                    self._take_back()
                    raise
        if batch.unmatched and not self._column_names:
            self._column_names = next(iter(batch.unmatched.values()))

    def merge(self, others: Sequence[Counts]) -> None:
        """Add all of them, or raise InputError and add none."""
        with self.lock:
            try:
                new: dict[str, list[Table]] = {name: [] for name in self.task.tallies}
                others = [counts for counts in others if len(counts[ROWS.name])]
                for counts in others:
                    if counts.labels.fixed:
                        self.fix_labels(counts.labels)
                for counts in others:
                    labels = self.labels.adopt(counts.labels)
                    slots_of = self.slots.adopt(counts) if self.slots else lambda keys: None
                    levels = self.levels.adopt(counts.levels) if self.levels else None
                    for name, table in counts.tables.items():
                        tally = self.task.tallies[name]
                        new[name].append(
                            renumbered(table, levels)
                            if tally.is_overall and levels is not None
                            else tally.renumbered(table, slots_of(table.keys), labels)
                        )
                self._check_room_for(new)
                piles = self._piled(new)
                self._piles, self._counts, self._margins, self.undo[:] = piles, None, None, ()
            except BaseException:
                self._take_back()
                raise
            self._bound_windows()

    def counts(self) -> Counts:
        """Everything so far. Use it under the lock, or settle it there."""
        if self._counts is not None and not self.undo:
            return self._counts
        counts = self.unfolded()
        for depth, each in enumerate(self.slots.dimensions) if self.slots else ():
            counts = each.folded(counts, depth) if each.overflows and counts.rows else counts
        if self.undo:  # A signal handler has called from within an update.
            return counts.pruned()
        self._counts = counts
        return counts

    def unfolded(self) -> Counts:
        """Old windows may still be apart here, which makes no difference to their total."""
        labels, tallies, me = self.labels.sorted()[0], self.task.tallies, weakref.proxy(self)
        levels = self.levels.sorted()[0] if self.levels else ()
        if self.slots is None:  # With a strong reference, buffers would wait for the collector.
            table, margins = partial(Ledger._table, me, None), partial(Ledger._sorted_margins, me)
            return Counts(labels, (), tallies, table, (), margins, levels)
        keys, places = self.slots.sorted()
        names = max(each.names for each in self.slots.dimensions)
        return Counts(
            labels, keys, tallies, partial(Ledger._table, me, places), names, None, levels
        )

    def room(self, form: tuple[Any, ...], rows: int, items: int = 0) -> Buffer:
        """The buffer for rows of a Form's fields, with room for so many more."""
        buffer = self.buffers.get(form)
        if (
            buffer is None
            or buffer.end + rows > buffer.capacity
            or (items and buffer.items_before(buffer.end) + items > buffer.items.shape[1])
        ):
            buffer = self.buffers[form] = self._emptied(Form(*form), buffer, rows, items)
        return buffer

    def commit(self, buffer: Buffer, rows: int) -> int:
        buffer.end, self._counts, self.undo[:] = buffer.end + rows, None, ()
        return rows

    def commit_together(self, a: Buffer, b: Buffer, c: Buffer, rows: int) -> int:
        ends = a.end + rows, b.end + rows, c.end + rows
        (a.end, b.end, c.end), self._counts, self.undo[:] = ends, None, ()
        return rows

    def matrix(self, tally: Tally, form: Form) -> Matrix | None:
        """Where one thread's own ledger may count rows at once, if dense counts would pay."""
        slots, old = self.slots.size if self.slots else 0, self._matrix
        if old and old.slots >= slots and old.labels == self.labels.size:
            return old
        self._empty_matrix()
        matrix = Matrix(tally, form, max(slots, 2 * old.slots if old else 0), self.labels.size)
        if matrix.grid.size <= min(MAX_CELLS, 2 * self.expects) and (slots or not self.slots):
            matrix.allocate(self.expects)
            self._matrix = matrix
        return self._matrix

    def fix_labels(self, columns: Vocabulary) -> None:
        """Columns have come to stand for the labels, so those found so far take their ids."""
        if not self.labels.fixed:
            self._flush()
            labels = self.task.axis(self.undo, columns)
            ids, tallies = labels.adopt(self.labels.sorted()[0]), self.task.tallies
            ids = None if ids is None else labels.ids(self.labels.values)
            piles = {
                name: tuple(tallies[name].renumbered(table, None, ids) for table in pile)
                for name, pile in self._piles.items()
            }
            self.undo.append(partial(vars(self).update, labels=self.labels, _piles=self._piles))
            self.labels, self._piles = labels, piles

    def _write(self, batch: Batch, chunk: Chunk, start: int, stop: int) -> None:
        try:
            done = self.task.write(self, batch, chunk, stop - start)
        except InputError:  # The fault may lie in a row that is left out.
            done = 0
        if done < stop - start:
            audit = Audit(batch, chunk, start, stop)
            if done:
                audit.keep(audit.rows >= start + done)
            self._learn_or_refuse(audit)

    def _learn_or_refuse(self, audit: Audit) -> None:
        with audit.locating_errors():
            audit.apply_mask()
            self.task.audit(self, audit)
            if not (rows := len(audit.rows)):
                if not self.expects:
                    self._take_back()
                return
            audit.check_weights()
            if self.slots:
                self.slots.ids(audit.batch, audit.chunk, learning=True)
            if self.task.write(self, audit.batch, audit.chunk, rows) < rows:
                raise AssertionError("a kernel refused rows that had passed their audit")
        self._bound_windows()

    def _add_apart(self, batch: Batch) -> None:
        """A large batch is counted in a ledger for each thread, and those are merged."""
        with self.lock:
            known = self.labels.sorted()[0]
        lent, step = (
            known if known.fixed else Vocabulary(known.values[:_LENT_LABELS]),
            batch.chunk_rows,
        )

        def count(start: int, stop: int) -> Counts:
            own = self.empty_like(expects=stop - start)
            if lent.fixed:
                own.fix_labels(lent)
            own.labels.adopt(lent)
            # Learning is slower than counting, and a few rows show most of what there is to learn.
            for first, last in pairwise(
                [start, *range(start + (step if self.slots else step // 64 + 1), stop, step), stop]
            ):
                own._write(batch, batch.chunk(first, last), first, last)
            own._empty_matrix()
            own.undo.clear()
            return own.counts().settled()

        shares = over_spans(
            count, batch.rows, 0 if batch.is_serial else max(batch.cells, batch.rows)
        )
        with self.lock:
            if not (was_reset := self.labels.size < len(lent)):
                self.merge(shares)
        if was_reset:  # The labels that were lent must not come back.
            self._add_apart(batch)

    def _check_room_for(self, new: dict[str, list[Table]]) -> None:
        """Raise if adding these tables would make a sum that overflows, or cannot be loaded."""
        rows = [*self._piles.get(ROWS.name, ()), *new[ROWS.name]]
        if len(rows) < 2 and not self.buffers:  # A state is only being copied.
            return
        if sum(map(ROWS.magnitude, rows)) * (self.labels.size + 1) < _SURELY_FEW_CELLS:
            return
        for name, tally in self.task.tallies.items():
            self._catch_up(name)
            tables = [*self._piles.get(name, ()), *new[name]]
            if tables and sum(map(tally.magnitude, tables)) >= max(map(tally.limit, tables)):
                raise InputError(
                    f"the sums in {name!r} would be too large for 64 bits; check that no state is "
                    "being added over and over, or else keep these states apart"
                )

    def _take_back(self) -> None:
        while self.undo:
            self.undo[-1]()
            self.undo.pop()

    def _bound_windows(self) -> None:
        """Reads fold old windows. Now and then the ledger itself forgets them."""
        slots = self.slots
        if (
            slots
            and slots.size > self._fold_at
            and any(each.overflows for each in slots.dimensions)
        ):
            self._empty_matrix()
            self._counts, folded = None, self.empty_like(self.expects)
            folded._fold_at = slots.size
            folded.merge([self.counts().settled()])
            folded._fold_at = 3 * folded.slots.size // 2 + 8  # type: ignore[union-attr]
            self.become(folded)

    def _emptied(self, form: Form, old: Buffer | None, rows: int, items: int) -> Buffer:
        """Buffers start small, so that a small job stays small, and grow to their limit."""
        if old:
            self._flush()
        tallies = [
            each
            for each in self.task.tallies.values()
            if each.side == form.side and not isinstance(each, Squares)
            if form.score_bytes or not each.needs_scores
        ]
        # One that stays in cache is quickest, unless each emptying leaves a large table to merge.
        merges_slowly = items or any(tally.merges_slowly for tally in tallies)
        scale = (4, 32) if merges_slowly else (4, 8) if form.width > 1 else (1, 1)
        layout = self.task.layout(form) | ({"weights": (np.float64, ())} if form.weighted else {})
        row_bytes = buffers.row_bytes(self.task.ids, layout) + 12 * items // rows
        limit = buffers.BUFFER_BYTES * scale[self.expects > 0] // row_bytes
        wanted = self.expects or (_GROWTH * old.capacity if old else self._first_capacity)
        capacity = max(min(wanted, limit), rows)
        if (
            old
            and old.capacity >= capacity
            and old.items.shape[1] >= items * capacity // rows // 2 + items
        ):
            return old
        if old and form.side:  # A comparison's buffers fill together, so they grow together.
            self.buffers, self._first_capacity = {}, capacity
        buffer = Buffer(form, self.task.ids, layout, capacity, items * capacity // rows + items)
        buffer.cursors = {tally.name: 0 for tally in tallies}
        return buffer

    def _flush(self) -> None:
        self._margins = None
        for name in self.task.tallies:
            self._catch_up(name)
        for buffer in self.buffers.values():
            buffer.end, buffer.cursors = 0, dict.fromkeys(buffer.cursors, 0)

    def _catch_up(self, name: str) -> None:
        tally, squares = self.task.tallies[name], self.task.tallies.get(name + SUFFIX)
        for buffer in self.buffers.values():
            if (start := buffer.cursors.get(name, buffer.end)) < buffer.end:
                rows = buffer.since(start, bool(self.slots))
                rows = rows.in_first_buckets(BUCKETS) if tally.joins_buckets else rows
                if tally.needs_scores or buffer.form.weighted:
                    # Whatever NumPy is set to do, a result too small for a float is 0.
                    with np.errstate(under="ignore"):
                        table = tally.fold(tally.count(rows))
                        new = {name: [table]}
                        if buffer.form.weighted and isinstance(squares, Squares):
                            new[squares.name] = [squares.beside(tally, rows, table)]
                else:
                    new = {name: [tally.fold(tally.count(rows))]}
                self._piles, buffer.cursors[name] = self._piled(new), buffer.end

    def _empty_matrix(self) -> None:
        if self._matrix:
            tables, self._matrix = self._matrix.tables(), None
            self._piles = self._piled({name: [table] for name, table in tables.items()})

    def _piled(self, new: dict[str, list[Table]]) -> dict[str, tuple[Table, ...]]:
        piles, tallies = self._piles, self.task.tallies
        return piles | {name: tallies[name].piled(piles.get(name, ()), *new[name]) for name in new}

    def _table(self, places: list[Array] | None, name: str) -> Table | None:
        """One tally's rows so far, with the ids of sorted labels and keys."""
        self._catch_up(name.removesuffix(SUFFIX))
        tally, pile = self.task.tallies[name], self._piles.get(name)
        if not pile:
            return None
        (table,) = self._piles[name] = (tally.fold(Table.sum(pile)),) if pile[1:] else pile
        if tally.is_overall and self.levels:
            return renumbered(table, self.levels.sorted()[1])
        leading = None if places is None else [each[table.keys[:, 0]] for each in places]
        return tally.renumbered(table, leading, self.labels.sorted()[1])

    def _sorted_margins(self) -> Array:
        # While it is being added to it is not there, so an interruption costs only a recount.
        margins, self._margins, size = self._margins, None, self.labels.size
        if margins is None or not margins.follow(self.buffers.values(), size):
            if any(form[0] for form in self.buffers):  # Weights cannot join whole counts.
                self.counts()["pairs"]
            cursors = {buffer: buffer.cursors["pairs"] for buffer in self.buffers.values()}
            margins = Margins(self._piles.get("pairs", ()), cursors, size)
            margins.follow(self.buffers.values(), size)
        self._margins, places = margins, self.labels.sorted()[1]
        return (
            margins.sums[:, 0]
            if places is None
            else margins.sums[:, 0].take(places.argsort(), axis=1)
        )


def marked(of: Slots | None, batch: Batch, chunk: Chunk, buffer: Buffer, rows: int) -> Array | None:
    """Each row's slot, as `kernels.ids.mark` gives it. None if they are all 0."""
    slots = of.ids(batch, chunk) if of else None
    mask, weights, kept = chunk.get("mask"), chunk.get("sample_weight"), None
    if mask is None and weights is None:
        return slots
    if mask is not None:
        mask = as_mask(mask)
    if weights is not None:
        weights, kept = as_weights(weights), buffer.arrays["weights"]
    out = np.empty(rows, np.int64)
    kernels.ids.mark(slots, mask, weights, kept, buffer.end, out)
    return out


_LIVE = weakref.WeakSet[Ledger]()


def _after_fork() -> None:
    """Another thread may have been in an update. It is gone, so its lock and learning go too."""
    for ledger in _LIVE:
        ledger.lock = threading.RLock()
        ledger._take_back()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
