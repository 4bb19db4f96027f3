"""The arguments of one update, and the bounded chunks in which they are counted."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

import numpy as np

from streameval.errors import InputError, RowError, brief
from streameval.inputs.blocks import Array, Block, as_matrix, as_numbers, take
from streameval.inputs.columns import Column, Shape, column, flat_rows
from streameval.inputs.device import DeviceScores, on_device
from streameval.inputs.labels import Ignore, coded, ignored_rows
from streameval.inputs.scores import Scale, Scores
from streameval.inputs.vocabulary import Vocabulary

CHUNK_ROWS = 1 << 18
CHUNK_CELLS = 1 << 23


class Axis(NamedTuple):
    """An id for every row, and the range that the ids lie in."""

    ids: Array
    span: range

    @classmethod
    def of(cls, ids: Array) -> Axis:
        return cls(ids, range(ids.min(), ids.max() + 1))


KeyReader = Callable[["Chunk"], tuple[Vocabulary, Array]]


@dataclass
class Batch:
    shape: Shape
    """Of the rows, before flattening."""
    columns: dict[str, Column] = field(default_factory=dict)
    key_readers: list[KeyReader] = field(default_factory=list)
    """One for each wrapper around the accumulator, outermost first."""
    key_names: tuple[str, ...] = ()
    """Of the columns in `by`, if they have any."""
    lists_ids: bool = False
    """Whether numeric multilabel rows list label ids."""
    chunk_scale: float = 1
    """Above 1 where each chunk has a high fixed cost, and below where it has large temporaries."""

    @property
    def rows(self) -> int:
        return prod(self.shape)

    @property
    def cells(self) -> int:
        return max(self.rows, *(each.cells for each in self.columns.values()))

    @property
    def work(self) -> int:
        """The cells that threads could share. Python objects need the GIL, and a GPU its stream."""
        alone = any(each.is_python or on_device(each.array) for each in self.columns.values())
        return 0 if alone else self.cells

    def add(
        self, given: Column, *, wide: bool = False, stretch: bool = False, hint: str = ""
    ) -> None:
        fitted = given.in_rows(self.shape, wide=wide, stretch=stretch)
        if fitted is None:
            extra = ", and then a column per label" if wide else ""
            raise InputError(
                f"{given.name} has shape {given.shape}, but y_true has rows of shape {self.shape}; "
                f"they must be the same{extra}{hint}"
            )
        for other in self.columns.values():
            fitted.check_order(other.headers, f"{other.name} has")
        self.columns[given.name] = fitted

    def add_per_row(self, sample_weight: Any = None, mask: Any = None) -> None:
        for name, value in (("sample_weight", sample_weight), ("mask", mask)):
            if value is not None:
                self.add(column(name, value), stretch=True)

    def chunks(self, start: int, stop: int) -> Iterator[Chunk]:
        usual = min(CHUNK_ROWS, CHUNK_CELLS * self.rows // max(self.cells, 1))
        step = max(1, int(usual * self.chunk_scale))
        for first in range(start, stop, step):
            yield Chunk(self, first, min(first + step, stop))


class Chunk:
    """Some rows of a batch. Reads see only the rows that have not been dropped."""

    def __init__(self, batch: Batch, start: int, stop: int) -> None:
        self.batch, self.start, self.stop = batch, start, stop
        self.kept: Array | None = None
        # Not cached_property, whose lock in Python 3.11 would make threads take turns.
        self._weights: Array | None = None
        self._keys: list[tuple[Vocabulary, Array]] = []

    def __len__(self) -> int:
        return self.stop - self.start if self.kept is None else len(self.kept)

    def __contains__(self, name: str) -> bool:
        return name in self.batch.columns

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Makes errors name rows of the batch, not of what is left of this chunk."""
        try:
            yield
        except RowError as error:
            rows = error.rows if self.kept is None else self.kept[error.rows]
            raise error.at(self.start + rows, self.batch.shape) from None

    def keep(self, keep: Array) -> None:
        if not keep.all():
            self.kept = np.flatnonzero(keep) if self.kept is None else self.kept[keep]

    def apply_mask(self) -> None:
        if "mask" in self:
            self.keep(as_mask(self.numbers("mask")))

    def read(self, name: str) -> Block:
        block = self.batch.columns[name].read(self.start, self.stop)
        return block if self.kept is None else take(block, self.kept)

    def numbers(self, name: str) -> Array:
        return as_numbers(name, self.read(name))

    def labels(self, ignore: Ignore, predictions: Sequence[str] = ("y_pred",)) -> dict[str, Block]:
        """The true labels and any predicted ones, having dropped rows whose truth is `ignore`."""
        truth = self.read("y_true")
        if ignore is not None:
            truth = coded("y_true", truth)
            keep = ~ignored_rows("y_true", truth, ignore)
            self.keep(keep)
            truth = truth if keep.all() else take(truth, np.flatnonzero(keep))
        return {"y_true": truth} | {name: self.read(name) for name in predictions if name in self}

    def scores(self, scale: Scale) -> Scores:
        given = self.batch.columns["y_score"]
        if len(given.shape) == given.row_axes:
            return Scores(self.numbers("y_score"), scale)
        if on_device(given.array) and given.array.is_floating_point():
            tensor = flat_rows(given.array, given.row_axes, self.start, self.stop)
            return DeviceScores(tensor, scale, self.kept)
        return Scores(as_matrix("y_score", self.read("y_score"), given.shape[-1]), scale)

    @property
    def weights(self) -> Array | None:
        """Read this after dropping rows."""
        if self._weights is None and "sample_weight" in self:
            self._weights = self._read_weights()
        return self._weights

    def _read_weights(self) -> Array:
        weights = self.numbers("sample_weight") + np.zeros(1)  # As float64, with no -0.0.
        wrong = ~((weights >= 0) & (weights < 1e100))
        refuse("sample_weight", weights, wrong, "is not a weight: they run from 0 up to 1e100")
        return weights

    @property
    def keys(self) -> list[tuple[Vocabulary, Array]]:
        """The wrappers' keys, and each row's id among them. Read this after dropping rows."""
        self._keys = self._keys or [read(self) for read in self.batch.key_readers]
        return self._keys

    @property
    def by(self) -> list[Axis]:
        return [Axis(ids, range(len(keys))) for keys, ids in self.keys]


def as_mask(numbers: Array) -> Array:
    if numbers.dtype != bool:
        refuse("mask", numbers, (numbers != 0) & (numbers != 1), "is neither true nor false")
    return numbers != 0


def refuse(
    name: str, values: Array, wrong: Array, problem: str, error: type[RowError] = RowError
) -> None:
    """Raise for the rows in which any value is `wrong`."""
    if wrong.any():
        rows = np.flatnonzero(wrong.reshape(len(wrong), -1).any(axis=1))
        raise error(name, rows, f"{brief(values[wrong][0])} {problem}")
