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
    """Counts the hits and misses of `template` for each level, and pair of levels, of some columns.

    `over` names the columns, and `bins` gives the edges that cut numeric ones into ranges. One with
    more than `max_levels` levels is left out, and named in `dropped`. For recall, precision and the
    like, a Multiclass needs their `label`. For clusters, make the template a Jackknife.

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
        """The template's `args` and `kwargs`, with a data frame or dict of the columns in `over`.

        >>> import streameval as se
        >>> se.Sliced(se.Binary(), "n", bins={"n": [40]}).update([1], [1], over={"n": [7]}).rows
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
        """The columns that had more than `max_levels` levels, and are not searched."""
        return list(self._ask(slices.dropped_columns))

    def weakest(
        self, metric: MetricOrName = "accuracy", n: int | None = None
    ) -> list[dict[str, Any]]:
        """Up to `n` slices on which `metric` is worse than elsewhere, strongest first.

        The metric is accuracy, or any share of the label's outcomes, which may be a Metric.
        If none is worse, there is at most a 5% chance that any is listed.

        Each has `where`, a level or a
        range [from, below) for each column; `rows`, of which the metric is a share of the `judged`;
        its `value`, `interval` and value `elsewhere`; and `errors`, and `excess_errors`.

        >>> import streameval as se
        >>> acc = se.Sliced(se.Binary(), "age", bins={"age": [30, 60]})
        >>> acc = acc.update([1] * 90, [1] * 60 + [0] * 30, over={"age": range(90)})
        >>> [(each["where"], each["value"]) for each in acc.weakest()]
        [({'age': [60.0, None]}, 0.0)]
        """
        if n is not None:
            n = checks.whole("n", n)
        return list(self._ask(slices.weak_slices, metric).found[:n])
