"""Expanding names such as "recall[*]" to the labels that a snapshot has."""

from __future__ import annotations

from collections.abc import Sequence

from streameval.inputs.vocabulary import Label
from streameval.metrics import wildcards
from streameval.metrics.gates import Gate
from streameval.metrics.metric import MetricOrName
from streameval.state.snapshot import Snapshot


def labels_of(snapshot: Snapshot) -> list[Label]:
    """Return the labels that a wildcard stands for, which are those of `Accumulator.labels`."""
    return snapshot.spec.task.shown_labels(snapshot.counts.labels)[0].tolist()


def expanded_metrics(snapshot: Snapshot, metrics: Sequence[MetricOrName]) -> list[MetricOrName]:
    """Return the metrics, with one for each label in place of any that has a wildcard."""
    if not any(map(wildcards.has_wildcard, metrics)):
        return list(metrics)
    return wildcards.expand(metrics, labels_of(snapshot))


def expanded_gates(snapshot: Snapshot, gates: Sequence[Gate]) -> list[Gate]:
    """Return the gates, with one for each label in place of any that has a wildcard."""
    if not any(wildcards.has_wildcard(gate.metric) for gate in gates):
        return list(gates)
    labels = labels_of(snapshot)
    return [each for gate in gates for each in wildcards.expand_gate(gate, labels)]
