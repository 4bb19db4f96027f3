"""One accumulator for each language, customer or other slice of the rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from streameval.accumulators import settings
from streameval.accumulators.caveats import with_caveats
from streameval.accumulators.cells import Cells
from streameval.accumulators.handle import Handle
from streameval.accumulators.wrapper import T, Wrapper
from streameval.counts.counts import Counts
from streameval.counts.slots import Groups
from streameval.errors import InputError, brief
from streameval.inputs.keys import add_keys, key_of
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.metrics.gaps import gaps_of
from streameval.metrics.metric import Named
from streameval.metrics.names import as_tuple
from streameval.metrics.queries import ZeroDivision
from streameval.report.report import Report
from streameval.report.words import counted

if TYPE_CHECKING:
    from streameval.report.plots.slices import GroupPlots


class Grouped(Wrapper[T], kind="Grouped"):
    """Keeps an accumulator with the settings of `template` for each key.

    More than `max_groups` keys are refused, so that an id column given by mistake is caught.

    >>> import streameval as se
    >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
    >>> acc["de"].recall()
    0.5
    """

    _role, _noun = "by", "key"
    _add_keys = staticmethod(add_keys)

    def __init__(self, template: T, max_groups: int = 100_000) -> None:
        most = settings.whole("max_groups", max_groups)
        super().__init__(template, {"max_groups": most}, partial(Groups, most))

    def update(self, *args: Any, by: Any = None, **kwargs: Any) -> Self:
        """The template's `args` and `kwargs`, with each row's key in `by`.

        Several key columns make tuples.

        >>> import streameval as se
        >>> se.Grouped(se.Binary()).update([1], [1], by={"language": "en", "version": 2}).keys()
        [('en', 2)]
        """
        self._ledger.add(self._keyed(args, kwargs, by))
        return self

    @property
    def plot(self) -> GroupPlots:
        """Has `by_group`. It needs the [plot] extra."""
        from streameval.report.plots.slices import GroupPlots

        return GroupPlots(Handle(self.copy()))

    def keys(self) -> list[Any]:
        """Sorted, with the missing key, None, last.

        >>> import streameval as se
        >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
        >>> acc.keys()
        ['de', 'en']
        """
        return self._keys().tolist()

    def items(self) -> Iterator[tuple[Any, T]]:
        """Each key, with a copy of its group's accumulator.

        >>> import streameval as se
        >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
        >>> [(key, group.rows) for key, group in acc.items()]
        [('de', 2), ('en', 1)]
        """
        return self._each(self._counts())

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self._keys())

    def __getitem__(self, key: Any) -> T:
        """A copy of one group's accumulator."""
        counts = self._counts()
        try:
            normal = tuple(map(key_of, key)) if isinstance(key, tuple) else key_of(key)
        except ValueError:
            raise KeyError(key) from None
        if (place := counts.keys[0].id_of(normal)) < 0:
            raise KeyError(key)
        return self._sliced(counts.within(place))

    def compute(
        self, *metrics: Named, zero_division: ZeroDivision = None
    ) -> dict[Any, dict[str, float]]:
        """`{key: {name: value}}`, for the named `metrics` or the usual ones.

        `zero_division`, which is 0, 1 or NaN, stands in for a rate with nothing to divide by.
        By default such a value is NaN, but counts as 0 inside an average over labels.

        >>> import streameval as se
        >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
        >>> acc.compute("recall")
        {'de': {'recall': 0.5}, 'en': {'recall': 1.0}}
        """
        return super().compute(*metrics, zero_division=zero_division)

    def gap(self, metric: Named, min_rows: int = 1) -> float:
        """The largest value of `metric` less the smallest, over the groups where it is defined.

        Groups with under `min_rows` rows are left out.

        >>> import streameval as se
        >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
        >>> acc.gap("recall")
        0.5
        """
        values, _ = self._defined(metric, min_rows)
        return float(np.ptp(values)) if len(values) else np.nan

    def mean(
        self, metric: Named, weight: Literal["rows"] | None = "rows", min_rows: int = 1
    ) -> float:
        """The mean of `metric` over the groups where it is defined, as in AUC per user.

        Each counts by its rows, or equally if `weight` is None. Groups with under `min_rows` rows
        are left out.

        >>> import streameval as se
        >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
        >>> acc.mean("recall", weight=None)
        0.75
        """
        by_rows = settings.choice("weight", weight, ("rows", None))
        values, rows = self._defined(metric, min_rows)
        return float(np.average(values, weights=rows if by_rows else None)) if len(rows) else np.nan

    def gaps(self, reference: Any = ..., min_rows: int = 1) -> dict[str, Any]:
        """How a Binary's selection rate, and true and false positive rates, differ between groups.

        `metrics` has each one's largest difference and smallest ratio, as in "tpr_ratio": between
        any two groups, or any and the `reference` key. `intervals` has their 95% intervals, and
        `groups` each one's own. Those with no such rate, or under `min_rows` rows, are `left_out`.

        >>> import streameval as se
        >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
        >>> acc.gaps(reference="en")["metrics"]["tpr_difference"]
        0.5
        """
        if Handle(self).unwrapped._kind != "Binary":
            raise InputError("gaps are those of one binary task's positive label")
        cells = Cells(self, self._headline_of(self._counts()), ["by"])
        keys = [cell["group"] for cell in cells.keys]
        counts = cells.counts
        if reference is not ... and reference not in keys:
            raise InputError(f"reference={brief(reference)} is none of the groups, {brief(keys)}")
        place = None if reference is ... else keys.index(reference)
        return gaps_of(counts, keys, place, settings.whole("min_rows", min_rows))

    def report(
        self,
        sort: Named | None = None,
        min_rows: int = 1,
        *,
        intervals: bool = False,
        metrics: Named | Sequence[Named] = (),
    ) -> Report:
        """The total's report, with a row per group: by key, or from the lowest value of `sort`.

        Groups with under `min_rows` rows are not listed. `intervals` adds 95% intervals, and
        `metrics` adds more names or Metrics.

        >>> import streameval as se
        >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
        >>> [group["key"] for group in acc.report(sort="recall").groups]
        ['de', 'en']
        """
        counts = self._headline_of(self._counts())
        more = as_tuple(metrics)
        whole = self._report_of_total(counts, more, intervals=intervals)
        shown, keys = np.flatnonzero(counts.rows_by_key() >= min_rows), counts.keys[0].tolist()
        entries = zip(shown, self._entries(counts, shown, intervals, more), strict=True)
        groups = [{"key": keys[place], **entry} for place, entry in entries]
        if sort is not None:
            values = self._by_key(counts, [sort])
            for place, group in zip(shown, groups, strict=True):
                group["metrics"] |= values[place]
            order = np.argsort([group["metrics"][str(sort)] for group in groups], kind="stable")
            groups = [groups[place] for place in order]
        hidden = len(counts.keys[0]) - len(groups)
        notes = (
            [f"{counted(hidden, 'group')} with under {min_rows:,} rows not listed."]
            if hidden
            else []
        )
        headline = tuple(dict.fromkeys([*whole.headline, *([] if sort is None else [str(sort)])]))
        report = replace(
            whole,
            source=self.copy(),
            groups=groups,
            headline=headline,
            notes=whole.notes + notes,
        )
        return with_caveats(report, self, more)

    def _computed(
        self, counts: Counts, metrics: Sequence[Named], zero_division: ZeroDivision
    ) -> Any:
        values = self._by_key(counts, metrics, zero_division)
        return dict(zip(counts.keys[0].tolist(), values, strict=True))

    def _defined(self, metric: Named, min_rows: int) -> tuple[Array, Array]:
        """The values and rows of the groups that have both."""
        with self._ledger.lock:
            counts = self._headline_of(self._ledger.counts())
            values = np.array([each[str(metric)] for each in self._by_key(counts, [metric])])
            rows = counts.rows_by_key()
        kept = ~np.isnan(values) & (rows >= min_rows)
        return values[kept], rows[kept]

    def _keys(self) -> Vocabulary:
        with self._ledger.lock:
            return self._ledger.counts().keys[0]

    def _fault(self, counts: Counts) -> str:
        for key in counts.keys[-len(self._ledger.dimensions)].tolist():
            if any(key_of(each) != each for each in (key if isinstance(key, tuple) else [key])):
                return "a group's key is impossible"
        return super()._fault(counts)

    def _summary(self) -> str:
        return f", {counted(len(self), 'group')}{self.total()._summary()}"
