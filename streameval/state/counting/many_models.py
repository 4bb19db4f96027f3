"""A leaderboard's ledger, which counts each row once for each model, always in the same bucket."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any

import numpy as np

from streameval.errors import InputError
from streameval.inputs.axis import Undo
from streameval.inputs.batch import Batch, Chunk
from streameval.inputs.columns import LazyColumn
from streameval.inputs.model_batches import ModelBatches, naming_errors
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.kernels.threads import COST_OF_SORTING, over_spans
from streameval.state.counting import buffering, repeats
from streameval.state.counting.clusters import BUCKET_COLUMN, Clusters, buckets_from, buckets_of
from streameval.state.counting.counts import Counts
from streameval.state.counting.ledger import Ledger
from streameval.state.counting.slots import Dimension, Slots
from streameval.state.counting.task import Task
from streameval.state.tables.buffer import Buffer
from streameval.state.tables.table import Table
from streameval.state.tallies.tally import BUCKETS

BLOCK_ROWS = 1 << 22
"""The most rows whose buckets are held at a time."""


class Models(Dimension):
    """The dimension of a leaderboard's models. A model's id is its place in the list of names."""

    is_fixed = True

    def __init__(self, names: Vocabulary) -> None:
        self.keys = names
        self.writing = 0
        """The id of the model whose rows are being written."""

    @property
    def size(self) -> int:
        return len(self.keys)

    def ids(self, batch: Batch, chunk: Chunk, learning: bool) -> Array:
        return np.array(self.writing)

    def adopt(self, keys: Vocabulary, names: tuple[str, ...], rows: int) -> Array | None:
        own = self.keys.tolist()
        others = keys.tolist()
        return None if own == others else np.array([own.index(name) for name in others])

    def sorted(self) -> tuple[Vocabulary, Array | None]:
        return self.keys, None


class ModelSlots(Slots):
    """A run of the jackknife's buckets for each model."""

    def __init__(self, dimensions: Sequence[Dimension], undo: Undo) -> None:
        super().__init__(dimensions, undo)
        models, clusters = dimensions
        assert isinstance(models, Models)
        assert isinstance(clusters, Clusters)
        self.models = models
        self.clusters = clusters

    def ids(self, batch: Batch, chunk: Chunk, learning: bool = False) -> Array:
        return self.clusters.ids(batch, chunk, learning) + self.models.writing * BUCKETS

    def adopt(self, counts: Counts) -> Callable[[Array], list[Array] | None]:
        """Return the function from another state's keys to slots.

        A whole leaderboard's buckets are rotated, alike for every model. Counts of only one model
        are its share of a large batch. Those are in their buckets already, and must stay there.
        """
        names = counts.keys[0]
        if len(names) > 1:
            return super().adopt(counts)
        model = self.models.keys.tolist().index(names.values[0])
        if not model:
            self.clusters.advance(counts.rows)
        return lambda keys: [keys[:, 1] + model * BUCKETS]


class ModelLedger(Ledger):
    """A ledger whose batches hold a batch for each model.

    The buckets are found once. Then the template's task checks each model's rows, and writes them
    to that model's own buffer. All the buffers are committed at once.
    """

    slots_type = ModelSlots
    slots: ModelSlots

    def __init__(
        self,
        task: Task,
        dimensions: Sequence[Callable[[Undo], Dimension]],
        private_rows: int = 0,
    ) -> None:
        super().__init__(task, dimensions, private_rows)
        self._buffers_per_form = self.slots.models.size
        self._ends: dict[Buffer, int] = {}
        """Where each buffer that holds rows of the uncommitted batch is to end."""

    def empty_like(self, private_rows: int = 0) -> Ledger:
        """Return a ledger with no rows. A thread's own ledger is for one model."""
        if private_rows:
            return Ledger(self.task, [Clusters], private_rows)
        return ModelLedger(self.task, self.dimensions)

    def room(self, form: tuple[Any, ...], rows: int, items: int = 0) -> Buffer:
        return super().room((*form[:3], "", self.slots.models.writing), rows, items)

    def commit(self, buffer: Buffer, rows: int) -> int:
        """Note one model's rows, which are accepted once every model's have been checked."""
        self._ends[buffer] = buffer.end + rows
        return rows

    def _write(self, batch: Batch, chunk: Chunk, start: int, stop: int) -> None:
        assert isinstance(batch, ModelBatches)
        shared = _shared_columns(batch, self.slots.clusters.position, 0, batch.rows)
        self._write_models(batch, shared)
        if not self._ends:  # Every row was left out.
            return
        self.slots.clusters.advance(batch.rows)
        assignments = [(buffer, "end", end) for buffer, end in self._ends.items()]
        if self.held is not None:
            self._wait(*assignments)
        else:
            steps: list[Callable[[], None]] = [partial(setattr, *each) for each in assignments]
            steps += [partial(setattr, self, "_counts", None), self.undo.clear]
            # No Python code runs between these, so Ctrl-C or a fork finds the batch in or out.
            list(map(call, steps))
        self._ends = {}

    def _write_models(self, batch: ModelBatches, shared: dict[str, Any]) -> None:
        """Check every model's rows, and write them past the end of its buffer."""
        self._ends = {}
        for place, (model, own) in enumerate(batch.by_model.items()):
            labels = self.labels
            self.slots.models.writing = place
            own = own.holding(own.columns | shared)
            naming_errors(model, super()._write, own, own.whole(), 0, own.rows)
            if place and self.labels is not labels:  # Its columns gave the labels new ids.
                self._write_models(batch, shared)
                return

    def _add_repeated(self, batch: Batch) -> None:
        """Add rows with counts. Every model has the same runs of rows, and so the same buckets."""
        assert isinstance(batch, ModelBatches)
        by_model = {
            model: own.holding(own.columns | batch.columns) for model, own in batch.by_model.items()
        }
        step = min(repeats.rows_per_chunk(self, own) for own in by_model.values())

        def shares_of_run(start: int) -> Iterator[Counts]:
            stop = min(start + step, batch.rows)
            for model, own in by_model.items():
                counts = naming_errors(model, repeats.counts_of_run, self, own, start, stop)
                yield _under_model(model, counts)

        with self.lock:
            if batch.rows <= step:  # Merged as shares, the rows stay in their buckets.
                self.merge(list(shares_of_run(0)))
                return
            total = self.empty_like()
            for start in range(0, batch.rows, step):
                for share in shares_of_run(start):
                    total.merge([share])
            self.merge([total.finished()])

    def _shares(self, batch: Batch, lent_labels: Vocabulary) -> list[Counts]:
        """Return counts that add up to a large batch. Each is of one model and one block."""
        assert isinstance(batch, ModelBatches)
        position = self.slots.clusters.position
        shares = []
        for start in range(0, batch.rows, BLOCK_ROWS):
            stop = min(start + BLOCK_ROWS, batch.rows)
            shares += self._count_block(batch, lent_labels, position, start, stop)
        return shares

    def _count_block(
        self, batch: ModelBatches, lent_labels: Vocabulary, position: int, start: int, stop: int
    ) -> list[Counts]:
        """Return each model's counts of a run of rows. Threads share out the models."""
        shared = _shared_columns(batch, position, start, stop)
        models = list(batch.by_model.items())

        def count(model: str, own: Batch) -> Counts:
            own = own.holding(own.columns | shared)
            counts = naming_errors(model, self._count_privately, own, lent_labels, start, stop)
            return _under_model(model, counts)

        def count_models(first: int, last: int) -> list[Counts]:
            return [count(*each) for each in models[first:last]]

        cells = 0 if batch.is_serial else batch.cells
        if buffering.sorts_scores(self.task) and "y_score" in models[0][1].columns:
            cells *= COST_OF_SORTING
        return [counts for span in over_spans(count_models, len(models), cells) for counts in span]

    def _emptiable_buffers(self) -> list[Buffer]:
        """Return the buffers of the model being written. Others may hold uncommitted rows."""
        model = self.slots.models.writing
        return [buffer for buffer in self.buffers.values() if buffer.form.model == model]

    def _take_back(self) -> None:
        self._ends = {}
        super()._take_back()


def _shared_columns(batch: ModelBatches, position: int, start: int, stop: int) -> dict[str, Any]:
    """Return, by its name, the column that puts a run of a batch's rows in their buckets.

    `position` is that of the batch's first row, among the rows that have no cluster ids.
    """
    if "cluster" not in batch.columns:
        buckets = buckets_from(position + start, stop - start)
    else:
        try:
            buckets = buckets_of(batch.chunk(start, stop)["cluster"])
        except InputError:  # The fault may lie in a row that is left out, so the audits decide.
            return batch.columns
    if len(buckets) == batch.rows:
        return {BUCKET_COLUMN: buckets}

    def read(first: int, last: int) -> Array:
        return buckets[first - start : last - start]

    return {BUCKET_COLUMN: LazyColumn((batch.rows,), read)}


def _under_model(model: str, counts: Counts) -> Counts:
    """Return one model's counts with its name as their first key."""
    tables = {}
    for name, table in counts.tables.items():
        keys = np.zeros((len(table), table.keys.shape[1] + 1), np.int64)
        keys[:, 1:] = table.keys
        tables[name] = Table(keys, table.values)
    return replace(counts, keys=(Vocabulary.found([model]), *counts.keys), source=tables.get)
