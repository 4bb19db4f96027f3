"""An interval for any metric, also where rows belong together."""

from __future__ import annotations

from typing import Any, Self

from streameval.accumulators.base import spec_of_template
from streameval.accumulators.wrapper import T, Wrapper
from streameval.inputs.values import Array
from streameval.state.dimension_specs import ClusterSpec


class Jackknife(Wrapper[T, float, Array], kind="Jackknife"):
    """Gives an interval for any metric of `template`, which is a task or a Comparison.

    Rows are counted in 64 buckets, by a hash of their cluster's id. Its values are the template's.
    For groups and windows, put it inside: `Grouped(Jackknife(...))`.

    >>> import streameval as se
    >>> true, predicted, user = [1, 0] * 500, [1] * 200 + [1, 0] * 400, sorted([*range(100)] * 10)
    >>> acc = se.Jackknife(se.Binary()).update(true, predicted, cluster=user)
    >>> acc.total().interval("accuracy").low > 0.87 > acc.interval("accuracy").low
    True
    """

    def __init__(self, template: T) -> None:
        super().__init__(spec_of_template(template).split_by(ClusterSpec()))

    def update(self, *args: Any, cluster: Any = None, **kwargs: Any) -> Self:
        """The template's `args` and `kwargs`, with the id of each row's `cluster`, such as a user.

        Without ids, each row is a cluster of its own.

        >>> import streameval as se
        >>> se.Jackknife(se.Binary()).update([1, 0], [1, 1], cluster=["ann", "bo"]).rows
        2
        """
        kwargs["cluster"] = cluster
        self._ledger.add(self._read(args, kwargs))
        return self
