"""TEMPORARY. Each member shows what replaces it. Delete this file once nothing imports it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Generic, TypeVar

from streameval.accumulators.base import (
    Accumulator,
    accumulator_of,
    counted_labels,
    empty_accumulator,
    overall_values,
    provenance_of,
    snapshot_of,
)
from streameval.analysis import cells, models, slices, values, windows
from streameval.analysis.timeline import Timeline
from streameval.metrics.gates import split_end
from streameval.state.spec import Spec
from streameval.state.tasks.single_label import SingleLabelTask

A = TypeVar("A", bound=Accumulator)


class Handle(Generic[A]):
    def __init__(self, accumulator: A) -> None:
        self.accumulator = accumulator
        self.spec = spec = accumulator.spec
        self.kind = spec.kind
        self.settings = spec.task.settings
        self.declared = spec.task.declared
        self.headline = spec.task.headline
        self.needed = spec.required_columns
        self.optional = spec.optional_columns
        self.is_comparison = spec.is_comparison
        self.task_name = spec.task.name
        self.over = list(spec.slices.over) if spec.slices else []
        self.bins = dict(spec.slices.bins) if spec.slices else {}
        self.clock = spec.windows.clock if spec.windows else None
        self.keep = spec.windows.most_kept if spec.windows else 2**62
        self.assumes_unit = bool(spec.windows and not spec.windows.unit_is_given)
        self.max_groups = spec.groups.max_groups if spec.groups else 0
        self.provenance = provenance_of(accumulator)

    @property
    def core(self) -> Any:  # Instead of isinstance(core, Binary): spec.task.name == "binary".
        return empty_accumulator(Spec(self.spec.task))

    @property
    def unwrapped(self) -> Any:
        return empty_accumulator(self.spec.plain)

    @property
    def labels(self) -> Any:
        return counted_labels(self.accumulator)

    @property
    def key_names(self) -> Any:
        return snapshot_of(self.accumulator).counts.key_names

    def keys(self, argument: str) -> Any:
        with self.accumulator._ledger.lock:  # Elsewhere: snapshot_of(acc).keys(argument).
            return self.accumulator._view().keys(argument)

    def can_search(self, metric: str) -> bool:
        return slices.can_search(self.spec, metric)

    def share_in_an_end(self, column: str) -> float:
        return slices.share_in_outer_bin(snapshot_of(self.accumulator), column)

    def with_provenance(self, provenance: Any) -> Any:
        return accumulator_of(snapshot_of(self.accumulator).with_provenance(provenance))

    def changed(self, name: str, value: Any) -> Any:
        spec = self.spec
        if name == "max_groups" and spec.groups:
            spec = spec.with_dimension(replace(spec.groups, max_groups=value))
        elif name == "keep" and spec.windows:
            spec = spec.with_dimension(replace(spec.windows, keep=value))
        else:
            spec = spec.with_task_settings(**{name: value})
        snapshot = snapshot_of(self.accumulator)
        return accumulator_of(snapshot.holding(snapshot.counts, spec))

    def headline_rows(self) -> Any:
        return accumulator_of(values.headline_rows(snapshot_of(self.accumulator)))

    def present_window(self) -> Any:
        return Timeline(snapshot_of(self.accumulator)).present

    def present(self) -> Any:
        return accumulator_of(windows.present_window(snapshot_of(self.accumulator)))

    def with_keys(self, role: str = "") -> Any:  # Wrappers' methods now work at any nesting.
        return self.accumulator

    def with_bins(self, bins: Mapping[str, list[float]]) -> Any:
        return empty_accumulator(self.spec.with_bins(bins))

    def cells(self, last: int | None = None) -> Any:
        return cells.groups_by_window(snapshot_of(self.accumulator), last)

    def rekeyed(self, keys: Sequence[Any]) -> Any:
        return accumulator_of(snapshot_of(self.accumulator).with_group_keys(keys))

    def relabelled(self, labels: Sequence[Any]) -> Any:
        return accumulator_of(snapshot_of(self.accumulator).with_labels(labels))

    def overall(self) -> Any:
        return accumulator_of(snapshot_of(self.accumulator).overall())

    def plain(self) -> Any:
        return accumulator_of(snapshot_of(self.accumulator).plain())

    def measures(self, names: Sequence[Any]) -> Any:
        return overall_values(self.accumulator, names)

    def measure(self, name: str, is_gated: bool = False) -> float:
        return values.measure(snapshot_of(self.accumulator), *split_end(name), is_gated)

    def is_higher_better(self, name: Any) -> bool:
        return models.is_higher_better(self.spec, name)

    def reduced(self, true: Any, scores: Any) -> Any:
        writer = self.spec.task.writer
        return writer.reduced(true, scores) if isinstance(writer, SingleLabelTask) else None

    def entry(self, more: Sequence[Any] = ()) -> dict[str, Any]:
        headline = values.headline_rows(snapshot_of(self.accumulator))
        metrics = values.compute_overall(headline)
        if more:
            metrics |= values.compute_overall(headline, more)
        return {"rows": self.accumulator.rows, "metrics": metrics}

    def difference(self, other: Accumulator) -> str:
        return self.spec.difference(other.spec)

    def with_settings(self, **changes: Any) -> Any:
        return empty_accumulator(self.spec.with_task_settings(**changes))
