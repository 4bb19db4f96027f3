"""What an alarm watches: a metric, its direction, and perhaps its bound."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from streameval.analysis.models import metric_inputs, query_of
from streameval.errors import InputError, brief
from streameval.inputs.vocabulary import Label
from streameval.metrics import names, wildcards
from streameval.metrics.alarms import FEWEST_WINDOWS
from streameval.metrics.gates import Gate
from streameval.metrics.metric import Metric, MetricOrName
from streameval.metrics.outcomes import Rate
from streameval.metrics.queries import Query
from streameval.metrics.shares import Share
from streameval.state.snapshot import Snapshot
from streameval.state.spec import Spec


@dataclass(frozen=True)
class Watched:
    """A metric that is watched in one direction."""

    condition: str
    metric: MetricOrName
    label: str | None
    """The text of the label that the metric names, if it names one."""
    share: Share | None
    """How the metric is a share of rows, if it is one."""
    is_higher_better: bool
    bound: float | None
    """None if the metric is held to its level in the reference windows."""
    trials: Metric | None
    """Counts the rows that the metric is a share of. None if that is all of them."""
    limits: tuple[float, float] = (0, 1)
    """The least and the greatest value that the metric can have."""
    sides: tuple[Metric, Metric] | None = None
    """These count one label's positive and negative rows, if the metric needs both."""
    has_ends: bool = False
    """Whether a sketch may know the metric only within bounds."""
    is_two_sided: bool = False
    """Whether it is also to be watched in the other direction."""

    @classmethod
    def parse(
        cls, condition: MetricOrName | Gate, spec: Spec, metrics: Sequence[MetricOrName] = ()
    ) -> Watched:
        """Read a gate, or a metric alone. Text may name any of a user's own `metrics`."""
        read = _gate_or_metric(condition, metrics)
        gate = None
        if isinstance(read, Gate):
            gate = read
            metric = gate.metric
        else:
            metric = read

        if spec.is_comparison:
            raise InputError(
                f"an alarm cannot watch {brief(str(metric))} in a comparison; it watches one "
                "model, so count that model alone"
            )
        if gate is not None and gate.end:
            raise InputError(
                f"an alarm cannot watch {brief(gate.name)}, an end of an interval; it allows for "
                f"chance by itself, so watch {gate.metric}"
            )
        query = query_of(spec, metric)
        definition = query.metric
        if definition.name == "nan_rows":
            raise InputError(
                "an alarm cannot watch nan_rows, which grows with a window's size; to hold each "
                "window to a bound, use require_each="
            )
        low, high = limits = definition.limits(metric_inputs(Snapshot.empty(spec.plain.overall)))
        if query.share is not None:
            low, high = limits = (0, 1)
        if gate is not None and not low < gate.bound < high:
            raise InputError(f"the bound of the alarm {gate} must lie between {low:g} and {high:g}")

        share = query.share
        found = names.look_up(metric)
        label = found[1] if found else None
        trials = None
        if share is not None and share.is_of_one_label:
            trials = _counter(share.trials, query, label)
        if gate is None:
            is_higher_better = definition.higher_is_better and not (share and share.counts_errors)
        else:
            is_higher_better = gate.is_floor
        # Nothing says whether a Mean is of a loss or of a gain.
        has_no_direction = definition.ideal is not None or spec.task.name == "mean"
        return cls(
            str(gate if gate is not None else metric),
            metric,
            label,
            share,
            is_higher_better,
            None if gate is None else gate.bound,
            trials,
            limits,
            _sides(query, label, spec),
            has_ends=definition.needs == "curves",
            is_two_sided=gate is None and has_no_direction,
        )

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

    @property
    def directions(self) -> list[Watched]:
        """This, and if it is two-sided the same in the other direction."""
        if not self.is_two_sided:
            return [self]
        return [self, replace(self, is_higher_better=not self.is_higher_better)]

    def meets(self, value: float, bound: float) -> bool:
        """Return whether a value is on a bound, or on its good side."""
        return value >= bound if self.is_higher_better else value <= bound

    def windows_needed(self, reference: int) -> int:
        return reference + 1 if self.bound is None else FEWEST_WINDOWS

    def rate(self, value: Any) -> Any:
        """Return the rate of hits at which a share of rows has a value."""
        assert self.share is not None
        share = self.share.from_value(value)
        return share if self.is_higher_better else 1 - share

    def value(self, rate: float) -> float:
        """Return the value of a share of rows at a rate of hits."""
        assert self.share is not None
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


def _counter(rows: Rate, query: Query, label: str | None) -> Metric:
    """Return a metric that counts some of the rows of a query's label."""
    counter = Metric("trials", rows, average=query.average)
    return counter if label is None else counter[label]


def _sides(query: Query, label: str | None, spec: Spec) -> tuple[Metric, Metric] | None:
    """Return `Watched.sides`. Losses and calibration errors are means over all the rows."""
    definition = query.metric
    rests_on_both = definition.needs in (None, "curves") or definition.ideal is not None
    if query.share is not None or not rests_on_both or spec.task.name == "spans":
        return None
    if label is None and spec.task.name != "binary":
        return None
    of_label = query._replace(average=None)
    positives = _counter(lambda outcomes: outcomes.support, of_label, label)
    return positives, _counter(lambda outcomes: outcomes.tn + outcomes.fp, of_label, label)
