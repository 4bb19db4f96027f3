"""One accumulator for each language, customer or other slice of the rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from streameval.accumulators import settings
from streameval.accumulators.wrapper import T, Wrapper
from streameval.counts.counts import Counts
from streameval.errors import InputError, brief
from streameval.inputs import keys
from streameval.inputs.batch import Batch, Chunk
from streameval.inputs.blocks import Array
from streameval.inputs.columns import column
from streameval.inputs.labels import distinct
from streameval.inputs.vocabulary import Vocabulary, unite
from streameval.report.layout import counted
from streameval.report.report import Report

if TYPE_CHECKING:
    from streameval.report.plots.slices import GroupPlots


class Grouped(Wrapper[T], kind="Grouped"):
    """Keeps an accumulator with the settings of `template` for each key.

    More than `max_groups` keys are refused, so that an id column given by mistake is caught.
    """

    _role = "by"

    def __init__(self, template: T, max_groups: int = 100_000) -> None:
        self._max_groups = settings.whole("max_groups", max_groups)
        super().__init__(template, {"max_groups": self._max_groups})

    def update(self, *args: Any, by: Any = None, **kwargs: Any) -> Self:
        """The template's `update`, with each row's key in `by`. Several columns make tuples."""
        return super().update(*args, by=by, **kwargs)

    @property
    def plot(self) -> GroupPlots:
        """Has `by_group`. It needs the [plot] extra."""
        from streameval.report.plots.slices import GroupPlots

        return GroupPlots(self.copy())

    def keys(self) -> list[Any]:
        """Sorted, with the missing key, None, last."""
        return self._counts().keys[0].tolist()

    def items(self) -> Iterator[tuple[Any, T]]:
        return self._each(self._counts())

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self._counts().keys[0])

    def __getitem__(self, key: Any) -> T:
        """A copy of one group's accumulator."""
        counts = self._counts()
        try:
            normal = tuple(map(keys.key_of, key)) if isinstance(key, tuple) else keys.key_of(key)
        except ValueError:
            raise KeyError(key) from None
        if (place := counts.keys[0].find([normal])[0]) < 0:
            raise KeyError(key)
        return self._sliced(counts.within(place))

    def compute(self, *metrics: str, zero_division: float = 0.0) -> dict[Any, dict[str, float]]:
        """`{key: {name: value}}`."""
        return self._computed(self._counts(), metrics, zero_division)

    def gap(self, metric: str, min_rows: int = 1) -> float:
        """The best group's value less the worst's, among those where it is defined."""
        counts = self._counts()
        results = self._computed(counts, [metric], np.nan).values()
        values = np.array([result[metric] for result in results])[counts.rows_by_key() >= min_rows]
        values = values[~np.isnan(values)]
        return float(np.ptp(values)) if len(values) else np.nan

    def report(
        self, sort: str | None = None, min_rows: int = 1, *, intervals: bool = False
    ) -> Report:
        """The total's report, with a row per group: by key, or from the lowest value of `sort`."""
        counts = self._counts()
        whole = self._total(counts).report(intervals=intervals)
        shown = [(key, each) for key, each in self._each(counts) if each.rows >= min_rows]
        groups = [{"key": key, **each._entry(intervals)} for key, each in shown]
        if sort is not None:
            values = self._computed(counts, [sort], 0.0)
            for group in groups:
                group["metrics"] |= values[group["key"]]
            groups.sort(key=lambda group: np.nan_to_num(group["metrics"][sort], nan=np.inf))
        hidden = len(counts.keys[0]) - len(groups)
        notes = (
            [f"{counted(hidden, 'group')} with under {min_rows:,} rows not listed."]
            if hidden
            else []
        )
        headline = tuple(dict.fromkeys([*whole.headline, *filter(None, [sort])]))
        return replace(
            whole,
            source=self._holding(counts),
            groups=groups,
            headline=headline,
            notes=whole.notes + notes,
        )

    def _computed(
        self, counts: Counts, metrics: Sequence[str], zero_division: float
    ) -> dict[Any, dict[str, float]]:
        self._total(counts).compute(*metrics, zero_division=zero_division)  # Checks the names.
        by_label = [name for name in metrics if name.endswith("]")]
        others, results = [name for name in metrics if name not in by_label], {}
        for place, (key, group) in enumerate(self._each(counts)):
            values = (
                group.compute(*others, zero_division=zero_division) if others or not metrics else {}
            )
            if by_label:  # A label that only other groups have met is still a label here.
                unpruned = self._template._holding(counts.within(place).pruned(labels_too=False))
                values |= unpruned.compute(*by_label, zero_division=zero_division)
            results[key] = {name: values[name] for name in metrics} or values
        return results

    def _read(self, *args: Any, by: Any = None, **kwargs: Any) -> Batch:
        if by is None:
            raise InputError("Grouped needs each row's key, in by=")
        batch = self._template._read(*args, **kwargs)
        columns = keys.key_columns(by, batch)
        names = ["by"] if len(columns) == 1 else [f"by[{place}]" for place in range(len(columns))]
        if not names:
            raise InputError("by= has no columns")
        batch.key_names = keys.key_names(by)
        for name, values in zip(names, columns, strict=True):
            batch.add(column(name, values), stretch=True)
        if batch.cells == batch.rows:  # Each chunk has a table of all its groups to merge.
            batch.chunk_scale = max(batch.chunk_scale, 10)
        batch.key_readers.insert(0, partial(self._keys_in, names))
        return batch

    def _keys_in(self, names: Sequence[str], chunk: Chunk) -> tuple[Vocabulary, Array]:
        columns = [distinct(name, chunk.read(name)) for name in names]

        checked = (
            each if each.values.dtype == np.int64 else each.converted(keys.key_of)
            for each in columns
        )
        found, ids = keys.combined(list(map(keys.found, checked)))
        self._check_size(len(found))
        return found, ids

    def _check_keys(self, parts: Sequence[Counts], depth: int = 0) -> None:
        found = [part.keys[depth] for part in parts]
        examples = {_columns_in(each.values[0]): each.values[0] for each in found}
        if len(examples) > 1:
            raise InputError(
                f"keys {brief(list(examples.values()))} differ in their number of columns"
            )
        if sum(map(len, found)) > self._max_groups:
            self._check_size(len(unite(found)))
        super()._check_keys(parts, depth)

    def _check_size(self, groups: int) -> None:
        if groups > self._max_groups:
            raise InputError(
                f"there would be more groups than max_groups={self._max_groups}; "
                "if by= is not an id column given by mistake, raise the limit"
            )

    def _fault(self, counts: Counts) -> str:
        for key in counts.keys[-len(self._blank.keys)].tolist():
            if any(
                keys.key_of(each) != each for each in (key if isinstance(key, tuple) else [key])
            ):
                return "a group's key is impossible"
        return super()._fault(counts)

    def _summary(self) -> str:
        return f", {counted(len(self), 'group')}{self.total()._summary()}"


def _columns_in(key: Any) -> int:
    return len(key) if isinstance(key, tuple) else 1
