"""An interval for any metric, also where rows belong together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from streameval.accumulators import settings
from streameval.accumulators.base import Accumulator, check_template, stated
from streameval.accumulators.caveats import with_caveats
from streameval.accumulators.handle import Handle
from streameval.accumulators.wrapper import T, Wrapper
from streameval.counts.clusters import Clusters
from streameval.counts.counts import Counts
from streameval.counts.leaving_out import without_each
from streameval.counts.tally import HASH_BUCKETS, ROWS
from streameval.errors import InputError
from streameval.inputs.batch import Batch
from streameval.metrics.doubt import Doubt
from streameval.metrics.jackknife import Jackknifed
from streameval.metrics.metric import Named
from streameval.metrics.names import as_tuple
from streameval.metrics.queries import ZeroDivision
from streameval.metrics.sampler import Interval
from streameval.report.report import Report


class Jackknife(Wrapper[T], kind="Jackknife"):
    """Gives an interval for any metric of `template`, which is a task or a Comparison.

    Rows are counted in 64 buckets, by a hash of their cluster's id. Its values are the template's.
    For groups and windows, put it inside: `Grouped(Jackknife(...))`.

    >>> import streameval as se
    >>> true, predicted, user = [1, 0] * 500, [1] * 200 + [1, 0] * 400, sorted([*range(100)] * 10)
    >>> acc = se.Jackknife(se.Binary()).update(true, predicted, cluster=user)
    >>> acc.total().interval("accuracy").low > 0.87 > acc.interval("accuracy").low
    True
    """

    _role, _noun, _needs_keys = "cluster", "id", False

    def __init__(self, template: T) -> None:
        check_template(template)
        if isinstance(template, Wrapper):
            raise InputError(
                f"Jackknife cannot hold a {template._kind}; it goes inside any other wrapper, "
                "as in Grouped(Jackknife(Binary()))"
            )
        super().__init__(template, {}, Clusters, template._ledger.task.in_buckets())

    def update(self, *args: Any, cluster: Any = None, **kwargs: Any) -> Self:
        """The template's `args` and `kwargs`, with the id of each row's `cluster`, such as a user.

        Without ids, each row is a cluster of its own.

        >>> import streameval as se
        >>> se.Jackknife(se.Binary()).update([1, 0], [1, 1], cluster=["ann", "bo"]).rows
        2
        """
        self._ledger.add(self._keyed(args, kwargs, cluster))
        return self

    @property
    def plot(self) -> Any:
        """The template's pictures. It needs the [plot] extra."""
        from streameval.report.plots.slices import ComparisonPlots

        total: Any = self.total()
        return ComparisonPlots(Handle(self.copy())) if Handle(self).is_comparison else total.plot

    def compute(self, *metrics: Named, zero_division: ZeroDivision = None) -> dict[str, float]:
        """The template's values of the named `metrics`, or of the usual ones.

        `zero_division`, which is 0, 1 or NaN, stands in for a rate with nothing to divide by.
        By default it is 0, or NaN for a rate where lower is better.

        >>> import streameval as se
        >>> se.Jackknife(se.Binary()).update([1, 0], [1, 1]).compute("precision")
        {'precision': 0.5}
        """
        if self._has_own_compute:
            return self.total().compute(*metrics, **stated(zero_division))
        return super().compute(*metrics, zero_division=zero_division)

    def interval(self, metric: Named, level: float = 0.95, seed: int = 0) -> Interval:
        """A metric's `estimate`, with an interval from `low` to `high`. Of a Comparison, B less A.

        `metric` is a name or a Metric, `level` the confidence, and `seed` fixes the random draws.

        >>> import streameval as se
        >>> acc = se.Jackknife(se.Binary()).update([1, 0] * 50, y_score=[0.8, 0.3] * 50)
        >>> round(acc.interval("log_loss").estimate, 2)
        0.29
        """
        return self._interval(metric, settings.sampler(level, seed))

    def difference(self, metric: Named, level: float = 0.95, seed: int = 0) -> Interval:
        """A Comparison's name for `interval`, with the same `metric`, `level` and `seed`.

        >>> import streameval as se
        >>> acc = se.Jackknife(se.Comparison(se.Binary())).update([1] * 99, [0] * 99, [1] * 99)
        >>> acc.difference("accuracy").estimate
        1.0
        """
        if not Handle(self).is_comparison:
            raise InputError("a difference needs two models: use Jackknife(Comparison(...))")
        return self.interval(metric, level, seed)

    def report(self, *, intervals: bool = False, metrics: Named | Sequence[Named] = ()) -> Report:
        """The template's report, with 95% intervals whatever `intervals` says.

        `metrics` adds more names or Metrics.

        >>> import streameval as se
        >>> acc = se.Jackknife(se.Multilabel()).update([{"a"}, {"b"}] * 50, [{"a"}] * 100)
        >>> "f1_macro" in acc.report().intervals
        True
        """
        source = self.copy()
        made = self._template._report(source._doubt(source._counts()), True, as_tuple(metrics))
        return with_caveats(replace(made, source=source), source)

    def _overall(self) -> Accumulator:
        return self

    def _pooled(self, counts: Counts) -> Counts:
        return replace(counts.pooled(), tallies=self._template._ledger.task.tallies)

    def _values(
        self, counts: Counts, metrics: Sequence[Named], zero_division: ZeroDivision
    ) -> dict[str, Any]:
        return self._template._values(self._pooled(counts), metrics, zero_division)

    def _doubt(self, counts: Counts) -> Doubt:
        whole, others = map(self._template._doubt, (self._pooled(counts), without_each(counts)))
        return Jackknifed(whole, others, bool((counts[ROWS.name].keys[:, 0] < HASH_BUCKETS).any()))

    def _uncertainty(self, doubt: Doubt, more: Sequence[Named]) -> dict[str, Any]:
        return self._template._uncertainty(doubt, more)

    def _add_keys(self, batch: Batch, ids: Any) -> None:
        if ids is not None:
            batch.add("cluster", ids, stretch=True)

    def _column_roles(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        needed, optional = self._template._column_roles()
        return needed, (*optional, self._role)

    def _summary(self) -> str:
        return self.total()._summary()
