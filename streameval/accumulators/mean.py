"""The mean of any number for each row, such as a loss or a grade."""

from __future__ import annotations

from typing import Any, Literal, Self

from streameval.accumulators.base import Accumulator
from streameval.state.spec import Spec
from streameval.state.task_specs import MeanSpec


class Mean(Accumulator, kind="Mean"):
    """Keep the weighted mean of one number for each row, such as a loss or a grade.

    Its metric is "mean". The sums are exact, so the mean is the same however the rows are
    split. It can go inside `Grouped`, `Windowed` and `Jackknife`.

    Args:
        nan: What to do with a value that is NaN or infinite. "error" refuses the batch. "miss"
            counts the row in the metric "nan_rows", and the mean and its interval are then NaN.

    Raises:
        InputError: If `nan` is neither of those.

    Example:
        >>> import streameval as se
        >>> se.Mean().update([0.5, 1.5]).update(4.0).compute()
        {'mean': 2.0}
    """

    def __init__(self, *, nan: Literal["error", "miss"] = "error") -> None:
        super().__init__(Spec.of_task(MeanSpec, nan=nan))

    def update(
        self, values: Any, *, sample_weight: Any = None, count: Any = None, mask: Any = None
    ) -> Self:
        """Count a batch of numbers.

        Args:
            values: One number, or an array or tensor of any shape. Each number is a row.
            sample_weight: A weight for each row, or one for all. For a batch's mean loss, pass the
                size of the batch. By default each row counts once.
            count: How many equal rows each row stands for, as SQL's GROUP BY gives it. The result
                is that of repeating the rows. By default each is one row.
            mask: A boolean for each row. Rows where it is false are dropped, and may hold anything.

        Returns:
            This accumulator, so that calls can be chained.

        Raises:
            InputError: If a value is NaN or infinite without `nan="miss"`, or any other part of
                the batch is refused. None of it is then counted.

        Example:
            >>> import streameval as se
            >>> se.Mean().update(1.0, sample_weight=30).update(5.0, sample_weight=10).mean()
            2.0
        """
        ledger = self._ledger
        batch = ledger.task.read(values, sample_weight, mask)
        if count is not None:
            batch.add_count(count, values)
        ledger.add(batch)
        return self

    def mean(self) -> float:
        """Compute the weighted mean.

        Returns:
            The mean, or NaN if no row has any weight, or `nan="miss"` let a value through.

        Example:
            >>> import streameval as se
            >>> se.Mean().update([1e100, 3.0, -1e100]).mean()
            1.0
        """
        return float(self.compute("mean")["mean"])
