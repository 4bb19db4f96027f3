"""The `threshold` command's choice, for an accumulator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from streameval.accumulators.base import Accumulator, snapshot_of
from streameval.errors import InputError, brief
from streameval.metrics.gates import Gate
from streameval.metrics.metric import MetricOrName

if TYPE_CHECKING:
    from streameval.report.threshold import ThresholdReport


def choose_threshold(
    acc: Accumulator,
    metric: MetricOrName = "f1",
    require: str | Gate | Sequence[str | Gate] = (),
    show: Sequence[MetricOrName] = (),
) -> ThresholdReport:
    """Choose thresholds and report their results, as the `threshold` command does.

    With groups, each gets its own threshold, and the report has the result of using them all. For
    one threshold instead, pass `acc.total()`.

    Args:
        acc: A `Binary`, which may have groups and windows, or a `Multilabel` with `curves=True`.
        metric: The metric to make best. For `Multilabel`, a name such as "f1" gives each label its
            own threshold, and an average such as "f1_macro" gives one that all labels share.
        require: One or more conditions that a threshold must meet, such as "precision>=0.9".
        show: Metrics to report beside the usual ones.

    Returns:
        A report with the methods `to_dict`, `to_text`, `to_markdown` and `to_csv`. Its `is_found`
        is False if no threshold will do, for all the rows or for some group or label.

    Raises:
        InputError: If curves were not kept, or the task or metric has no threshold.

    Example:
        >>> import streameval as se
        >>> acc = se.Grouped(se.Binary())
        >>> acc = acc.update([0, 1, 0, 1], y_score=[0.1, 0.3, 0.6, 0.8], by=["a", "a", "b", "b"])
        >>> choice = se.choose_threshold(acc).to_dict()
        >>> [group["threshold"] for group in choice["groups"]], choice["metrics"]["f1"]
        ([0.3, 0.8], 1.0)
    """
    from streameval.report.threshold import ThresholdSearch

    if not isinstance(acc, Accumulator):
        raise InputError(f"choose_threshold needs an accumulator, not {brief(acc)}")
    conditions = [require] if isinstance(require, str | Gate) else require
    search = ThresholdSearch(metric, conditions, [show] if isinstance(show, str) else show)
    return search.report(snapshot_of(acc), by_group=acc.spec.groups is not None)
