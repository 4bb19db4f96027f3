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

from streameval.errors import InputError
from streameval.inputs import batch as batches
from streameval.inputs.axis import Undo
from streameval.inputs.batch import Audit, Batch, Chunk
from streameval.inputs.column_names import Names, check_same_order
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.kernels.threads import COST_OF_SORTING, over_spans
from streameval.state.counting import buffering, repeats
from streameval.state.counting.counts import Counts
from streameval.state.counting.margins import Margins
from streameval.state.counting.matrix import MAX_CELLS, Matrix
from streameval.state.counting.slots import Dimension, Slots
from streameval.state.counting.task import Task
from streameval.state.tables import buffer as buffers
from streameval.state.tables.buffer import Buffer, Form
from streameval.state.tables.table import Table
from streameval.state.tallies.level_pairs import with_level_ids
from streameval.state.tallies.squares import SQUARES_SUFFIX, Squares
from streameval.state.tallies.tally import BUCKETS, ROWS, Tally

_FIRST_CAPACITY = 1 << 10
"""The rows that a ledger's first buffer holds."""

_GROWTH = 16
"""How many times larger a buffer is than the one that it replaces."""

_ITEM_BYTES = 12
"""An item in a buffer is three int32s."""

_SCORE_COLUMNS = frozenset(["y_score", "score_a"])

_MAX_LENT_LABELS = 1 << 12
"""The most labels that a thread's ledger is told of in advance, to spare it learning them."""

_TRIAL_CHUNK_DIVISOR = 64
"""How many times smaller than the rest a thread's first chunk is."""

_SAFE_CELLS = 1 << 32
"""Rows times labels. No tally adds 2**30 for a cell, so fewer than this cannot overflow."""


class Ledger:
    """The axes, the buffers and each tally's tables of one accumulator.

    Callers hold `lock` while they read. The methods from `room` to `fix_labels` are for tasks,
    while they write.
    """

    slots_type = Slots
    _buffers_per_form = 1
    """How many buffers share the memory that rows of one form may take."""

    _column_names: Names = ()
    """The names in the first frame whose columns were taken in order. Later frames must agree."""

    held: list[tuple[Any, str, Any]] | None = None
    """Setting it to a list, with the lock held, makes a checked batch wait for `release`.

    It then gets the object, attribute and value of each assignment that would commit the batch.
    """

    def __init__(
        self,
        task: Task,
        dimensions: Sequence[Callable[[Undo], Dimension]] = (),
        private_rows: int = 0,
    ) -> None:
        self.task = task
        self.dimensions = dimensions
        self.private_rows = private_rows
        """The size of a thread's share of a large batch, if this ledger is that thread's, or 0."""
        self.lock = threading.RLock()
        self.undo: Undo = []
        """Steps that take back what an uncommitted batch has taught the axes."""
        self.labels = task.axis(self.undo)
        self.slots: Slots | None = None
        if dimensions:
            self.slots = self.slots_type([make(self.undo) for make in dimensions], self.undo)
        self.levels = task.levels(self.undo) if task.levels else None
        self.buffers: dict[Any, Buffer] = {}
        """A buffer for each form of row, by the fields of its `Form`."""
        self._piles: dict[str, tuple[Table, ...]] = {}
        """For each tally, tables that add up to the rows that it has counted."""
        self._matrix: Matrix | None = None
        self._margins: Margins | None = None
        self._counts: Counts | None = None
        """What `counts` last returned, until more rows come."""
        self._fold_at = 0
        """Old windows are forgotten only once there are more slots than this."""
        self._first_capacity = _FIRST_CAPACITY
        _LIVE_LEDGERS.add(self)

    def empty_like(self, private_rows: int = 0) -> Ledger:
        """Return a ledger with this one's task and dimensions, and no rows."""
        return Ledger(self.task, self.dimensions, private_rows)

    def become(self, other: Ledger) -> None:
        """Take over the state of another ledger, which nobody may use afterwards."""
        with self.lock:
            vars(self).update(vars(other), lock=self.lock, _counts=None, _column_names=())

    def add(self, batch: Batch) -> None:
        """Add all of a batch's rows, or raise and add none."""
        rows = batch.rows
        if batch.unmatched:
            for argument, names in batch.unmatched.items():
                check_same_order(argument, names, self._column_names, "an earlier batch")
        is_large = rows > batches.CHUNK_ROWS or batch.cells > batches.CHUNK_CELLS
        if rows and "count" in batch.columns:
            self._add_repeated(batch)
        elif is_large and not buffering.is_worth_buffering(self.task, self.slots, batch):
            self._add_in_threads(batch)
        elif rows:
            chunk = batch.whole() if batch.is_lazy else batch.columns
            with self.lock:
                try:
                    self._write(batch, chunk, 0, rows)
                except BaseException:
                    self._take_back()
                    raise
        if batch.unmatched and not self._column_names:
            names = next(iter(batch.unmatched.values()))
            with self.lock:
                if self.held is None:
                    self._column_names = names
                else:
                    self.held.append((self, "_column_names", names))

    def add_chunk(self, batch: Batch, chunk: Chunk, rows: int) -> None:
        """Add some of a batch's rows, or raise and add none. The caller holds the lock."""
        try:
            self._write(batch, chunk, 0, rows)
        except BaseException:
            self._take_back()
            raise

    def private(self, rows: int, labels: Vocabulary | None = None) -> Ledger:
        """Return an empty ledger for one thread's rows. It knows `labels`, or this one's."""
        if labels is None:
            labels = self._lent_labels()
        private = self.empty_like(private_rows=rows)
        if labels.fixed:
            private.fix_labels(labels)
        private.labels.adopt(labels)
        return private

    def double(self) -> None:
        """Count a private ledger's rows twice over, or raise if a sum would overflow."""
        self._empty_matrix()
        self._flush()
        self._counts = None
        piles: dict[str, tuple[Table, ...]] = {}
        for name, pile in self._piles.items():
            if pile:
                tally = self.task.tallies[name]
                piles[name] = (tally.doubled(tally.fold(Table.sum(pile))),)
                _check_size(tally, piles[name])
        self._piles = piles

    def finished(self) -> Counts:
        """Return the counts of a private ledger that has been given all its rows."""
        self._empty_matrix()
        self.undo.clear()
        self._counts = None
        return self.counts().settled()

    def release(self, is_accepted: bool) -> None:
        """Commit the batch that waits, or else drop it. Repeating the call does no harm."""
        if self.held is None:
            return
        if is_accepted:
            for target, attribute, value in self.held:
                setattr(target, attribute, value)
            self._counts, self.undo[:] = None, ()
        else:
            self._take_back()
        self.held = None
        if self.slots:
            self._forget_old_windows()

    def _wait(self, *assignments: tuple[Any, str, Any]) -> None:
        """Keep a commit's assignments for `release`."""
        if self.held:  # The second batch was written over the first.
            raise InputError("a member's update must count one batch, and it counted a second")
        self.held = list(assignments)

    def merge(self, others: Sequence[Counts]) -> None:
        """Add all of the other states' counts, or raise InputError and add none."""
        with self.lock:
            try:
                new: dict[str, list[Table]] = {name: [] for name in self.task.tallies}
                others = [counts for counts in others if len(counts[ROWS.name])]
                for counts in others:
                    if counts.labels.fixed:
                        self.fix_labels(counts.labels)
                for counts in others:
                    label_ids = self.labels.adopt(counts.labels)
                    slots_of = self.slots.adopt(counts) if self.slots else lambda keys: None
                    level_ids = self.levels.adopt(counts.levels) if self.levels else None
                    for name, table in counts.tables.items():
                        tally = self.task.tallies[name]
                        if tally.is_overall and level_ids is not None:
                            new[name].append(with_level_ids(tally, table, level_ids))
                        else:
                            new[name].append(
                                tally.renumbered(table, slots_of(table.keys), label_ids)
                            )
                self._check_no_overflow(new)
                piles = self._piles_with(new)
                if self.held is not None:
                    self._wait((self, "_piles", piles), (self, "_margins", None))
                    return
                # One assignment commits the merge, so that Ctrl-C or a fork cannot split it.
                self._piles, self._counts, self._margins, self.undo[:] = piles, None, None, ()
            except BaseException:
                self._take_back()
                raise
            self._forget_old_windows()

    def counts(self) -> Counts:
        """Return the counts of all rows so far. Use or settle them while holding the lock."""
        if self._counts is not None and not self.undo:
            return self._counts
        counts = self.unfolded()
        if self.slots:
            for depth, dimension in enumerate(self.slots.dimensions):
                if dimension.overflows and counts.rows:
                    counts = dimension.folded(counts, depth)
        if self.undo:  # A signal handler has called from within an update.
            return counts.pruned()
        self._counts = counts
        return counts

    def unfolded(self) -> Counts:
        """Return the counts without folding old windows, which changes no total over windows."""
        labels = self.labels.sorted()[0]
        levels = self.levels.sorted()[0] if self.levels else ()
        # A strong reference would make a cycle, and buffers would wait for the garbage collector.
        ledger = weakref.proxy(self)
        if self.slots is None:
            source = partial(Ledger._table, ledger, None)
            margins = partial(Ledger._sorted_margins, ledger)
            return Counts(labels, (), self.task.tallies, source, (), margins, levels)
        keys, key_ids = self.slots.sorted()
        key_names = max(dimension.names for dimension in self.slots.dimensions)
        source = partial(Ledger._table, ledger, key_ids)
        return Counts(labels, keys, self.task.tallies, source, key_names, None, levels)

    def room(self, form: tuple[Any, ...], rows: int, items: int = 0) -> Buffer:
        """Return the buffer for rows of one form, with room for this many more rows and items.

        `form` has the fields of a `Form`. A plain tuple is quicker to make.
        """
        buffer = self.buffers.get(form)
        if (
            buffer is None
            or buffer.end + rows > buffer.capacity
            or (items and buffer.items_before(buffer.end) + items > buffer.items.shape[1])
        ):
            buffer = self.buffers[form] = self._emptied(Form(*form), buffer, rows, items)
        return buffer

    def commit(self, buffer: Buffer, rows: int) -> int:
        """Accept the rows that were written past a buffer's end, and return their number."""
        if self.held is not None:
            self._wait((buffer, "end", buffer.end + rows))
            return rows
        # One assignment, so that Ctrl-C or a fork finds the batch either in or out.
        buffer.end, self._counts, self.undo[:] = buffer.end + rows, None, ()
        return rows

    def commit_together(self, joint: Buffer, a: Buffer, b: Buffer, rows: int) -> int:
        """Accept the rows in all three of a comparison's buffers, and return their number."""
        ends = joint.end + rows, a.end + rows, b.end + rows
        if self.held is not None:
            self._wait((joint, "end", ends[0]), (a, "end", ends[1]), (b, "end", ends[2]))
            return rows
        # One assignment, so that Ctrl-C or a fork finds the batch either in or out.
        (joint.end, a.end, b.end), self._counts, self.undo[:] = ends, None, ()
        return rows

    def matrix(self, tally: Tally, form: Form) -> Matrix | None:
        """Return dense counts for a private ledger to count into, or None if they would not pay."""
        slots = self.slots.size if self.slots else 0
        old = self._matrix
        if old and old.slots >= slots and old.labels == self.labels.size:
            return old
        self._empty_matrix()
        # Doubling spares a new matrix for each new key.
        slot_capacity = max(slots, 2 * old.slots) if old else slots
        matrix = Matrix(tally, form, slot_capacity, self.labels.size)
        is_small = matrix.grid.size <= min(MAX_CELLS, 2 * self.private_rows)
        if is_small and (slots or not self.slots):
            matrix.allocate(self.private_rows)
            self._matrix = matrix
        return self._matrix

    def fix_labels(self, columns: Vocabulary) -> None:
        """Fix the labels as those that a matrix's columns stand for, unless they are fixed.

        The rows that have been counted so far take the new ids.
        """
        if self.labels.fixed:
            return
        self._flush()
        labels = self.task.axis(self.undo, columns)
        new_ids = labels.adopt(self.labels.sorted()[0])
        if new_ids is not None:  # Those are by sorted position, and the tables are not.
            new_ids = labels.ids(self.labels.values)
        tallies = self.task.tallies
        piles = {
            name: tuple(tallies[name].renumbered(table, None, new_ids) for table in pile)
            for name, pile in self._piles.items()
        }
        self.undo.append(partial(vars(self).update, labels=self.labels, _piles=self._piles))
        # One assignment, so that the tables never have the ids of another axis.
        self.labels, self._piles = labels, piles

    def _write(self, batch: Batch, chunk: Chunk, start: int, stop: int) -> None:
        """Write a chunk by the quick path, and audit the rows that it does not take."""
        try:
            must_learn = False
            if not self.buffers:  # On new axes, the quick path would only fail.
                if self.labels.is_blank and "mask" not in chunk:
                    self.labels.learn_early(chunk["y_true"])
                must_learn = self.labels.is_blank or bool(self.slots and not self.slots.size)
            done = 0 if must_learn else self.task.write(self, batch, chunk, stop - start)
        except InputError:  # The fault may lie in a row that is left out.
            done = 0
        if done < stop - start:
            audit = Audit(batch, chunk, start, stop)
            if done:
                audit.keep(audit.rows >= start + done)
            self._learn_or_refuse(audit)

    def _learn_or_refuse(self, audit: Audit) -> None:
        """Learn the new labels and keys of audited rows and write them, or raise for a bad row."""
        with audit.locating_errors():
            audit.apply_mask()
            self.task.audit(self, audit)
            rows = len(audit.rows)
            if not rows:
                if not self.private_rows:
                    self._take_back()
                return
            audit.check_weights()
            if self.slots:
                self.slots.ids(audit.batch, audit.chunk, learning=True)
            if self.task.write(self, audit.batch, audit.chunk, rows) < rows:
                raise AssertionError("a kernel refused rows that had passed their audit")
        self._forget_old_windows()

    def _add_repeated(self, batch: Batch) -> None:
        """Add each row of a batch as often as its count says."""
        repeats.add_repeated(self, batch)

    def _add_in_threads(self, batch: Batch) -> None:
        """Count a large batch in a private ledger for each thread, and merge those."""
        with self.lock:
            lent_labels = self._lent_labels()
        shares = self._shares(batch, lent_labels)
        with self.lock:
            was_reset = self.labels.size < len(lent_labels)
            if not was_reset:
                self.merge(shares)
        if was_reset:  # Merging would bring back labels that the reset has forgotten.
            self._add_in_threads(batch)

    def _shares(self, batch: Batch, lent_labels: Vocabulary) -> list[Counts]:
        """Return the counts of each thread's share of a large batch."""
        parallel_cells = 0 if batch.is_serial else max(batch.cells, batch.rows)
        if buffering.sorts_scores(self.task) and not _SCORE_COLUMNS.isdisjoint(batch.columns):
            parallel_cells *= COST_OF_SORTING
        count = partial(self._count_privately, batch, lent_labels)
        return over_spans(count, batch.rows, parallel_cells)

    def _count_privately(
        self, batch: Batch, lent_labels: Vocabulary, start: int, stop: int
    ) -> Counts:
        """Return the counts of a run of a batch's rows, made in a ledger of their own."""
        chunk_rows = batch.chunk_rows
        # Learning is slower than counting, and a few rows show most of the labels.
        learns_keys = self.slots and not all(each.is_fixed for each in self.slots.dimensions)
        first_chunk_rows = chunk_rows if learns_keys else chunk_rows // _TRIAL_CHUNK_DIVISOR + 1
        private = self.private(stop - start, lent_labels)
        bounds = [start, *range(start + first_chunk_rows, stop, chunk_rows), stop]
        for first, last in pairwise(bounds):
            private._write(batch, batch.chunk(first, last), first, last)
        return private.finished()

    def _lent_labels(self) -> Vocabulary:
        """Return the labels that a private ledger is told of in advance."""
        known = self.labels.sorted()[0]
        return known if known.fixed else Vocabulary(known.values[:_MAX_LENT_LABELS])

    def _check_no_overflow(self, new: dict[str, list[Table]]) -> None:
        """Raise if adding these tables would make a sum that overflows, or cannot be loaded."""
        rows = [*self._piles.get(ROWS.name, ()), *new[ROWS.name]]
        if len(rows) < 2 and not self.buffers:  # A state is only being copied.
            return
        if sum(map(ROWS.magnitude, rows)) * (self.labels.size + 1) < _SAFE_CELLS:
            return
        for name, tally in self.task.tallies.items():
            self._catch_up(name)
            _check_size(tally, [*self._piles.get(name, ()), *new[name]])

    def _take_back(self) -> None:
        """Undo what the uncommitted batch has taught the axes."""
        while self.undo:
            # A step is removed only after it has run, so an interruption loses none.
            self.undo[-1]()
            self.undo.pop()

    def _forget_old_windows(self) -> None:
        """Now and then, fold old windows for good. In between, each read folds them for itself."""
        slots = self.slots
        if not slots or slots.size <= self._fold_at or self.held is not None:
            return
        if not any(dimension.overflows for dimension in slots.dimensions):
            return
        self._empty_matrix()
        self._counts = None
        folded = self.empty_like(self.private_rows)
        folded._fold_at = slots.size  # Or its merge would fold again.
        folded.merge([self.counts().settled()])
        assert folded.slots is not None
        # Waiting for half as many slots again keeps the cost for each row constant.
        folded._fold_at = 3 * folded.slots.size // 2 + 8
        self.become(folded)

    def _emptied(self, form: Form, old: Buffer | None, rows: int, items: int) -> Buffer:
        """Return a buffer with room, which is `old` once it is counted, or a larger one.

        Buffers start small, so that a small job stays small, and grow to their limit.
        """
        tallies = [
            tally
            for tally in self.task.tallies.values()
            if tally.side == form.side and not isinstance(tally, Squares)
            if form.score_bytes or not tally.needs_scores
        ]
        layout = buffering.layout_of(self.task, form)

        # A buffer that stays in cache is quickest, unless each emptying has a large table to merge.
        if items or any(tally.merges_slowly for tally in tallies):
            size_factor = 32 if self.private_rows else 4
        elif form.width > 1:
            size_factor = 8 if self.private_rows else 4
        else:
            size_factor = 1
        row_bytes = buffers.row_bytes(self.task.ids, layout) + _ITEM_BYTES * items // rows
        most_rows = buffers.BUFFER_BYTES * size_factor // row_bytes
        if form.score_bytes and not self.private_rows:
            most_bytes = buffering.bytes_worth_buffering(self.task, self.slots, form.width)
            if items:
                most_bytes = buffering.bytes_of_outcomes(self.labels.size)
            most_rows = max(most_rows, most_bytes // row_bytes // self._buffers_per_form)

        if self.private_rows:
            wanted_rows = self.private_rows
        elif old:
            wanted_rows = _GROWTH * old.capacity
        else:
            wanted_rows = self._first_capacity
        capacity = max(min(wanted_rows, most_rows), rows)
        if old and not (items or old.items.size or form.side) and old.end + rows <= capacity:
            self._margins = None
            return old.enlarged(capacity)

        if old:
            self._flush()
        items_when_full = items * capacity // rows
        if old and old.capacity >= capacity:
            has_room_for_items = old.items.shape[1] >= items_when_full // 2 + items
            was_for_a_huge_batch = old.capacity > max(2 * capacity, batches.CHUNK_ROWS)
            if has_room_for_items and (form.side or not was_for_a_huge_batch):
                return old

        if old and form.side:  # A comparison's buffers fill together, so they grow together.
            self.buffers = {}
            self._first_capacity = capacity
        buffer = Buffer(form, self.task.ids, layout, capacity, items_when_full + items)
        buffer.cursors = {tally.name: 0 for tally in tallies}
        return buffer

    def _flush(self) -> None:
        """Have every tally count its buffered rows, and empty the buffers."""
        self._margins = None
        for name in self.task.tallies:
            self._catch_up(name)
        for buffer in self._emptiable_buffers():
            # One assignment, so that an interruption cannot leave a cursor past the end.
            buffer.end, buffer.cursors = 0, dict.fromkeys(buffer.cursors, 0)

    def _emptiable_buffers(self) -> list[Buffer]:
        """Return the buffers whose ends may move back, once their rows are counted."""
        return list(self.buffers.values())

    def _catch_up(self, name: str) -> None:
        """Have one tally count the buffered rows that it has not yet seen."""
        tally = self.task.tallies[name]
        squares = self.task.tallies.get(name + SQUARES_SUFFIX)
        for buffer in self.buffers.values():
            start = buffer.cursors.get(name, buffer.end)
            if start >= buffer.end:
                continue
            rows = buffer.since(start, bool(self.slots))
            if tally.needs_labels:
                rows = rows.labelled()
            if tally.joins_buckets:
                rows = rows.in_first_buckets(BUCKETS)
            if tally.needs_scores or buffer.form.weighted:
                # Whatever NumPy is set to do, a result too small for a float is 0.
                with np.errstate(under="ignore"):
                    table = tally.folded_count(rows)
                    new = {name: [table]}
                    if buffer.form.weighted and isinstance(squares, Squares):
                        new[squares.name] = [squares.beside(tally, rows, table)]
            else:
                new = {name: [tally.folded_count(rows)]}
            # One assignment, so that an interruption can neither lose rows nor count them twice.
            self._piles, buffer.cursors[name] = self._piles_with(new), buffer.end

    def _empty_matrix(self) -> None:
        """Move any dense counts into the piles."""
        if self._matrix:
            tables = self._matrix.tables()
            self._matrix = None
            self._piles = self._piles_with({name: [table] for name, table in tables.items()})

    def _piles_with(self, new: dict[str, list[Table]]) -> dict[str, tuple[Table, ...]]:
        """Return the piles with new tables added, leaving the ledger's own as they are."""
        piles = self._piles
        tallies = self.task.tallies
        return piles | {name: tallies[name].piled(piles.get(name, ()), *new[name]) for name in new}

    def _table(self, key_ids: list[Array] | None, name: str) -> Table | None:
        """Return one tally's table so far, with the ids of sorted labels and keys.

        `key_ids` has, for each dimension, each slot's position among the sorted keys.
        """
        self._catch_up(name.removesuffix(SQUARES_SUFFIX))
        tally = self.task.tallies[name]
        pile = self._piles.get(name)
        if not pile:
            return None
        table = tally.fold(Table.sum(pile)) if len(pile) > 1 else pile[0]
        self._piles[name] = (table,)
        if tally.is_overall and self.levels:
            return with_level_ids(tally, table, self.levels.sorted()[1])
        leading = None if key_ids is None else [ids[table.keys[:, 0]] for ids in key_ids]
        return tally.renumbered(table, leading, self.labels.sorted()[1])

    def _sorted_margins(self) -> Array:
        """Return each label's margins over all rows so far, in the order of the sorted labels."""
        # They are detached while they are added to, so an interruption costs only a recount.
        margins = self._margins
        self._margins = None
        labels = self.labels.size
        if margins is None or not margins.follow(self.buffers.values(), labels):
            if any(weighted for weighted, *_ in self.buffers):
                # Weights cannot join whole counts. Counting them first makes the sums floats.
                self.counts()["pairs"]
            cursors = {buffer: buffer.cursors["pairs"] for buffer in self.buffers.values()}
            margins = Margins(self._piles.get("pairs", ()), cursors, labels)
            margins.follow(self.buffers.values(), labels)
        self._margins = margins
        sums = margins.sums[:, 0]
        positions = self.labels.sorted()[1]
        return sums if positions is None else sums.take(positions.argsort(), axis=1)


def _check_size(tally: Tally, tables: Sequence[Table]) -> None:
    """Raise if the sum of a tally's tables would overflow, or could not be loaded."""
    if tables and sum(map(tally.magnitude, tables)) >= max(map(tally.limit, tables)):
        raise InputError(
            f"the sums in {tally.name!r} would be too large for 64 bits; check any counts, and "
            "that no state is being added over and over, or else keep these states apart"
        )


_LIVE_LEDGERS = weakref.WeakSet[Ledger]()


def _after_fork() -> None:
    """Give up any update that another thread had begun, since that thread is gone in the child."""
    for ledger in _LIVE_LEDGERS:
        ledger.lock = threading.RLock()
        ledger.held = None
        ledger._take_back()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
