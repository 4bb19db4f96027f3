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
    """Evaluate each group of rows separately, such as each language or customer.

    Metrics and intervals are dicts by key, in which an undefined value is NaN. `acc[key]` is a copy
    of one group's accumulator, `len(acc)` is the number of groups, and iterating gives the keys.

    Args:
        template: An accumulator whose settings are used, such as `Binary()`. Its rows are not
            copied, and it is not changed.
        max_groups: The most keys that are accepted. The limit catches a column of ids that was
            given by mistake.

    Raises:
        InputError: If `template` cannot be wrapped in this way, or a setting is invalid.

    Example:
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
        """Count a batch of rows, each in its group.

        Args:
            *args: The positional arguments of the template's `update`, such as true and predicted
                labels.
            by: The key of each row, or one key for the whole batch. It is required. A dict or data
                frame of several columns makes keys that are tuples.
            **kwargs: The keywords of the template's `update`, such as `y_score`.

        Returns:
            This accumulator, so that calls can be chained.

        Raises:
            InputError: If any part of the batch is refused, or there would be more than
                `max_groups` keys. None of it is then counted.

        Example:
            >>> import streameval as se
            >>> acc = se.Grouped(se.Binary())
            >>> acc.update([1], [1], by={"language": "en", "version": 2}).keys()
            [('en', 2)]
        """
        kwargs["by"] = by
        self._ledger.add(self._read(args, kwargs))
        return self

    def keys(self) -> list[Any]:
        """List the keys of the groups.

        Returns:
            The keys in sorted order. The key of rows that had none is None, and comes last.

        Example:
            >>> import streameval as se
            >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
            >>> acc.keys()
            ['de', 'en']
        """
        return self._keys().tolist()

    def items(self) -> Iterator[tuple[Any, T]]:
        """Iterate over the groups, in the order of their keys.

        Returns:
            An iterator of pairs, each a key and a copy of that group's accumulator.

        Example:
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
        """Compute the difference between the highest and the lowest group's value of a metric.

        Args:
            metric: A metric's name, such as "f1_macro" or "recall[spam]", or a `Metric` of your
                own.
            min_rows: Groups with fewer rows than this are left out.

        Returns:
            The difference over the groups where the metric is defined, or NaN if there is none.

        Raises:
            InputError: If a metric is unknown, or needs something that this accumulator does not
                keep.

        Example:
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
        """Average a metric over the groups, as in AUC per user.

        Args:
            metric: A metric's name, such as "f1_macro" or "recall[spam]", or a `Metric` of your
                own.
            weight: "rows" to weight each group by its number of rows, or None to weight all
                equally.
            min_rows: Groups with fewer rows than this are left out.

        Returns:
            The mean over the groups where the metric is defined, or NaN if there is none.

        Raises:
            InputError: If a metric is unknown, or needs something that this accumulator does not
                keep.

        Example:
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
        """Compare the groups' selection rates, true positive rates and false positive rates.

        These are the usual fairness measures of a binary classifier.

        Args:
            reference: The key of the group to compare every other with. By default any two groups
                are compared.
            min_rows: Groups with fewer rows than this are left out.

        Returns:
            A dict. "metrics" has each rate's largest difference and smallest ratio, under names
            such as "tpr_ratio", and "intervals" has their 95% intervals. "groups" has each group's
            own rates. "left_out" names the groups that have too few rows or no such rate.

        Raises:
            InputError: If the template is not a `Binary`, or `reference` is not a group.

        Example:
            >>> import streameval as se
            >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
            >>> acc.gaps(reference="en")["metrics"]["tpr_difference"]
            0.5
        """
        return dict(self._ask(groups.fairness_gaps, reference, min_rows))

    def _keys(self) -> Vocabulary:
        with self._ledger.lock:
            return self._view().keys("by")
