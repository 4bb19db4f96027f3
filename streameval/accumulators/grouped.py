"""One accumulator for each language, customer or other slice of the rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, Self, cast

import numpy as np

from streameval.accumulators.base import accumulator_of, snapshot_of, spec_of_template
from streameval.accumulators.wrapper import T, Wrapper
from streameval.analysis import groups
from streameval.inputs.keys import key_of
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.metrics.metric import MetricOrName
from streameval.state import settings as checks
from streameval.state.dimension_specs import GroupSpec


class Grouped(Wrapper[T, dict[Any, float], dict[Any, Array]], kind="Grouped"):
    """Keeps an accumulator with the settings of `template` for each key.

    Metrics and intervals are dicts by key, in which an undefined value is NaN.
    More than `max_groups` keys are refused, so that an id column given by mistake is caught.

    >>> import streameval as se
    >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
    >>> acc["de"].recall()
    0.5
    >>> acc.recall()
    {'de': 0.5, 'en': 1.0}
    """

    def __init__(self, template: T, max_groups: int = 100_000) -> None:
        super().__init__(spec_of_template(template).split_by(GroupSpec.of(max_groups)))

    def update(self, *args: Any, by: Any = None, **kwargs: Any) -> Self:
        """The template's `args` and `kwargs`, with each row's key in `by`.

        Several key columns make tuples.

        >>> import streameval as se
        >>> se.Grouped(se.Binary()).update([1], [1], by={"language": "en", "version": 2}).keys()
        [('en', 2)]
        """
        kwargs["by"] = by
        self._ledger.add(self._read(args, kwargs))
        return self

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
        parts = snapshot_of(self).stacked().parts()
        return ((key, accumulator_of(part)) for key, part in parts)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self._keys())

    def __getitem__(self, key: Any) -> T:
        """A copy of one group's accumulator."""
        try:
            checked = tuple(map(key_of, key)) if isinstance(key, tuple) else key_of(key)
        except ValueError:
            raise KeyError(key) from None
        with self._ledger.lock:
            snapshot = self._view()
            place = snapshot.keys("by").id_of(checked)
            if place < 0:
                raise KeyError(key)
            return cast(T, accumulator_of(snapshot.stacked().part(place)))

    def gap(self, metric: MetricOrName, min_rows: int = 1) -> float:
        """The largest value of `metric` less the smallest, over the groups where it is defined.

        Groups with under `min_rows` rows are left out.

        >>> import streameval as se
        >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
        >>> acc.gap("recall")
        0.5
        """
        values, _ = self._ask(groups.defined_values, metric, min_rows)
        return float(np.ptp(values)) if len(values) else np.nan

    def mean(
        self, metric: MetricOrName, weight: Literal["rows"] | None = "rows", min_rows: int = 1
    ) -> float:
        """The mean of `metric` over the groups where it is defined, as in AUC per user.

        Each counts by its rows, or equally if `weight` is None. Groups with under `min_rows` rows
        are left out.

        >>> import streameval as se
        >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
        >>> acc.mean("recall", weight=None)
        0.75
        """
        checks.choice("weight", weight, ("rows", None))
        values, rows = self._ask(groups.defined_values, metric, min_rows)
        if not len(values):
            return np.nan
        return float(np.average(values, weights=rows if weight == "rows" else None))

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
        return dict(self._ask(groups.fairness_gaps, reference, min_rows))

    def _keys(self) -> Vocabulary:
        with self._ledger.lock:
            return self._view().keys("by")
