"""What an alarm watches: a metric that is a share of rows, and perhaps its bound."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from streameval.analysis.models import query_of
from streameval.errors import InputError, brief
from streameval.inputs.vocabulary import Label
from streameval.metrics import names, wildcards
from streameval.metrics.alarms import FEWEST_WINDOWS
from streameval.metrics.gates import Gate
from streameval.metrics.metric import Metric, MetricOrName
from streameval.metrics.shares import Share
from streameval.state.spec import Spec


@dataclass(frozen=True)
class Watched:
    """A metric as a rate of hits in some trials, of which more is better."""

    condition: str
    metric: MetricOrName
    label: str | None
    """The text of the label that the metric names, if it names one."""
    share: Share
    is_higher_better: bool
    bound: float | None
    """None if the metric is held to its level in the reference windows."""
    trials: Metric | None
    """Counts the rows that the metric is a share of. None if that is all of them."""

    @classmethod
    def parse(
        cls, condition: MetricOrName | Gate, spec: Spec, metrics: Sequence[MetricOrName] = ()
    ) -> Watched:
        """Read a gate, or a metric alone. Text may name any of a user's own `metrics`."""
        read = _gate_or_metric(condition, metrics)
        gate = None
        if isinstance(read, Gate):
            gate = read
            metric = gate.name if gate.end else gate.metric
        else:
            metric = read

        if spec.task.name == "mean":
            raise InputError(
                "an alarm cannot watch a Mean, only a share of rows; to hold each window's mean to "
                "a bound, use require_each="
            )
        found = names.look_up(metric)
        query = None
        if found is not None and not spec.is_comparison:
            _refuse_without_label(metric, spec)
            query = query_of(spec, metric)
        if found is None or query is None or query.share is None:
            raise InputError(
                f"an alarm cannot watch {brief(str(metric))}: it can watch only a share of one "
                "model's rows, such as accuracy, recall, precision or fpr, and also f1. With "
                "several labels, name one, as in recall[cat], or use the micro average, as in "
                "recall_micro"
            )
        if gate is not None and not 0 < gate.bound < 1:
            raise InputError(f"the bound of the alarm {gate} must lie between 0 and 1")

        share = query.share
        label = found[1]
        trials = None
        if share.is_of_one_label:
            trials = Metric("trials", share.trials, average=query.average)
            if label is not None:
                trials = trials[label]
        if gate is None:
            is_higher_better = query.metric.higher_is_better and not share.counts_errors
            return cls(str(metric), metric, label, share, is_higher_better, None, trials)
        return cls(str(gate), metric, label, share, gate.is_floor, gate.bound, trials)

    @classmethod
    def parse_each(
        cls,
        condition: MetricOrName | Gate,
        spec: Spec,
        metrics: Sequence[MetricOrName],
        labels: Sequence[Label],
    ) -> list[Watched]:
        """Read a condition as `parse` does. One such as "recall[*]" watches each of `labels`."""
        read = _gate_or_metric(condition, metrics)
        if isinstance(read, Gate):
            return [cls.parse(gate, spec) for gate in wildcards.expand_gate(read, labels)]
        if wildcards.has_wildcard(read) and not labels:
            return [replace(cls.parse(wildcards.stand_in(read), spec), condition=str(read))]
        return [cls.parse(metric, spec) for metric in wildcards.expand([read], labels)]

    @property
    def name(self) -> str:
        return str(self.metric)

    def windows_needed(self, reference: int) -> int:
        return reference + 1 if self.bound is None else FEWEST_WINDOWS

    def rate(self, value: Any) -> Any:
        """Return the rate of hits at which the metric has a value."""
        share = self.share.from_value(value)
        return share if self.is_higher_better else 1 - share

    def value(self, rate: float) -> float:
        """Return the metric's value at a rate of hits."""
        return self.share.to_value(rate if self.is_higher_better else 1 - rate)


def _gate_or_metric(
    condition: MetricOrName | Gate, metrics: Sequence[MetricOrName]
) -> MetricOrName | Gate:
    """Return the gate that a condition spells, or its metric if it has no bound."""
    # A label, which comes in brackets, may itself hold such a sign.
    if isinstance(condition, Gate) or set("<>=") & set(str(condition).rpartition("]")[2]):
        return Gate.parse(condition if isinstance(condition, Gate) else str(condition), metrics)
    if isinstance(condition, str):
        return {str(each): each for each in metrics}.get(condition.strip(), condition.strip())
    if isinstance(condition, Metric):
        return condition
    raise InputError(f'an alarm is a condition such as "recall>=0.9", not {brief(condition)}')


def _refuse_without_label(metric: MetricOrName, spec: Spec) -> None:
    """Refuse a name such as "recall" among several labels, suggesting only what alarms accept."""
    found = names.look_up(metric)
    if found is None:
        return
    query, label, is_alias = found
    if label is not None or is_alias or query.average is not None or not query.metric.averages:
        return
    averages = query.metric.averages_for[spec.task.name]
    if query.metric.share and "micro" in averages and "binary" not in averages:
        raise InputError(
            f"with several labels, an alarm on {metric} needs a label or the micro average: "
            f"write {metric}[LABEL] or {metric}_micro"
        )
