"""Where a model fails, found from counts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

from streameval.accumulators.base import spec_of_template
from streameval.accumulators.wrapper import T, Wrapper
from streameval.analysis import slices
from streameval.errors import InputError
from streameval.inputs.row_order import check_row_order
from streameval.inputs.vocabulary import Label
from streameval.metrics.metric import MetricOrName
from streameval.state import settings as checks


class Sliced(Wrapper[T, Any, Any], kind="Sliced"):
    """Find the slices of the data on which a model does worse than elsewhere.

    A slice is the rows that share a value of one column, or of each of two columns. Around a
    `Comparison`, it finds the slices on which model B does worse than model A.

    Args:
        template: An accumulator whose settings are used, such as `Binary()`. If rows come in
            clusters, make it a `Jackknife`.
        over: The name of the column to search, or a list of names.
        bins: For each numeric column, by name, the edges that cut it into ranges. By default each
            distinct value stands alone.
        max_levels: The most distinct values that a column may have. A column with more is not
            searched, and is listed in `dropped`.
        label: For a `Multiclass`, the label whose recall, precision and similar rates can be
            searched.

    Raises:
        InputError: If `template` cannot be wrapped in this way, or a setting is invalid.

    Example:
        >>> import streameval as se
        >>> acc = se.Sliced(se.Binary(), over=["city"])
        >>> acc = acc.update([1] * 60, [0] * 20 + [1] * 40, over={"city": ["Oslo", "Rome"] * 30})
        >>> acc.weakest()
        []
    """

    def __init__(
        self,
        template: T,
        over: str | Sequence[str],
        *,
        bins: Mapping[str, Sequence[float]] | None = None,
        max_levels: int = 100,
        label: Label | None = None,
    ) -> None:
        super().__init__(spec_of_template(template).sliced(over, bins, max_levels, label))

    def update(self, *args: Any, over: Any = None, **kwargs: Any) -> Self:
        """Count a batch of rows, with the columns to search.

        Args:
            *args: The positional arguments of the template's `update`, such as true and predicted
                labels.
            over: A data frame or dict that has the columns named in the constructor. It is
                required.
            **kwargs: The keywords of the template's `update`, such as `y_score`.

        Returns:
            This accumulator, so that calls can be chained.

        Raises:
            InputError: If any part of the batch is refused, or it has `sample_weight`. None of it
                is then counted.

        Example:
            >>> import streameval as se
            >>> acc = se.Sliced(se.Binary(), "age", bins={"age": [40]})
            >>> acc.update([1], [1], over={"age": [27]}).rows
            1
        """
        if kwargs.get("sample_weight") is not None:
            raise InputError(
                "slices are tested on unweighted rows, so Sliced takes no sample_weight="
            )
        if "cluster" in kwargs and not self.spec.has_clusters:
            raise InputError(
                "for cluster=, make the template a Jackknife: Sliced(Jackknife(...), ...)"
            )
        batch = self._read(args, kwargs)
        check_row_order(args[0] if args else kwargs["y_true"], over=over)
        slices.slices_of(self.spec).add_columns(batch, over)
        self._ledger.add(batch)
        return self

    @property
    def dropped(self) -> list[str]:
        """The columns that are not searched, since they had more than `max_levels` values."""
        return list(self._ask(slices.dropped_columns))

    def weakest(
        self, metric: MetricOrName = "accuracy", n: int | None = None
    ) -> list[dict[str, Any]]:
        """List the slices on which a metric is significantly worse than on the other rows.

        If no slice is really worse, there is at most a 5% chance that any is listed. Around a
        `Comparison`, it lists the slices on which model B is significantly worse than model A.

        Args:
            metric: "accuracy", or a share of one label's outcomes such as "recall". It may be a
                `Metric`.
            n: The most slices to list. By default all are listed.

        Returns:
            A dict for each slice, strongest finding first. "where" has a value, or a range [from,
            below), for each column. "rows" is the slice's size, and "judged" the rows of which the
            metric is a share. "value" and "interval" are the metric in the slice, and "elsewhere"
            in the other rows. "errors" counts its mistakes, and "excess_errors" those beyond what
            the rate elsewhere would give.

            With two models, "value", "interval" and "elsewhere" are B minus A, "a" and "b" are each
            model's value, and "broken" and "fixed" count the rows that changed. If B is worse
            everywhere, the first dict is of all the rows, and its "where" is empty.

        Raises:
            InputError: If the metric is not one that can be searched.

        Example:
            >>> import streameval as se
            >>> acc = se.Sliced(se.Binary(), "age", bins={"age": [30, 60]})
            >>> acc = acc.update([1] * 90, [1] * 60 + [0] * 30, over={"age": range(90)})
            >>> [(each["where"], each["value"]) for each in acc.weakest()]
            [({'age': [60.0, None]}, 0.0)]
        """
        if n is not None:
            n = checks.whole("n", n)
        return list(self._ask(slices.weak_slices, metric).found[:n])
