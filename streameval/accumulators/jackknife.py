"""An interval for any metric, also where rows belong together."""

from __future__ import annotations

from typing import Any, Self

from streameval.accumulators.base import spec_of_template
from streameval.accumulators.wrapper import T, Wrapper
from streameval.inputs.values import Array
from streameval.state.dimension_specs import ClusterSpec


class Jackknife(Wrapper[T, float, Array], kind="Jackknife"):
    """Give any metric a confidence interval, also when rows come in clusters.

    A cluster is a set of rows that are not independent, such as one user's. Rows are counted in 64
    buckets by a hash of their cluster's id, and the interval comes from leaving out each bucket in
    turn. The metrics' values are the template's.

    For groups or windows, put it inside the wrapper, as in `Grouped(Jackknife(...))`.

    Args:
        template: A task such as `Binary()`, or a `Comparison`, whose settings are used.

    Raises:
        InputError: If `template` is neither a task nor a `Comparison`.

    Example:
        >>> import streameval as se
        >>> true, predicted = [1, 0] * 500, [1] * 200 + [1, 0] * 400
        >>> user = sorted([*range(100)] * 10)
        >>> acc = se.Jackknife(se.Binary()).update(true, predicted, cluster=user)
        >>> acc.total().interval("accuracy").low > 0.87 > acc.interval("accuracy").low
        True
    """

    def __init__(self, template: T) -> None:
        super().__init__(spec_of_template(template).split_by(ClusterSpec()))

    def update(self, *args: Any, cluster: Any = None, **kwargs: Any) -> Self:
        """Count a batch of rows, each in its cluster.

        Args:
            *args: The positional arguments of the template's `update`, such as true and predicted
                labels.
            cluster: The id of each row's cluster, such as a user. By default each row is a cluster
                of its own.
            **kwargs: The keywords of the template's `update`, such as `y_score`.

        Returns:
            This accumulator, so that calls can be chained.

        Raises:
            InputError: If any part of the batch is refused. None of it is then counted.

        Example:
            >>> import streameval as se
            >>> se.Jackknife(se.Binary()).update([1, 0], [1, 1], cluster=["ann", "bo"]).rows
            2
        """
        kwargs["cluster"] = cluster
        self._ledger.add(self._read(args, kwargs))
        return self
