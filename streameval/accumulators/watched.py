"""The metrics that an alarm can watch, each as hits in some trials."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from streameval.accumulators.handle import Handle
from streameval.errors import InputError, brief
from streameval.metrics.alarms import FEWEST_WINDOWS
from streameval.metrics.gates import Gate, split_label
from streameval.metrics.metric import Metric
from streameval.metrics.outcomes import Rate

_OF_ROWS = "accuracy", "subset_accuracy", "unanswered"
_TRIALS: dict[str, Rate] = {
    "recall": lambda c: c.support,
    "fnr": lambda c: c.support,
    "precision": lambda c: c.predicted,
    "specificity": lambda c: c.tn + c.fp,
    "fpr": lambda c: c.tn + c.fp,
    "npv": lambda c: c.tn + c.fn,
    "selection_rate": lambda c: c.total,
    "jaccard": lambda c: c.support + c.fp,
    "f1": lambda c: c.support + c.fp,
}


@dataclass(frozen=True)
class Watched:
    """A metric as hits in some trials, of which more is better. F1 rises and falls with Jaccard."""

    condition: str
    name: str
    is_higher_better: bool
    bound: float | None
    trials: Metric | None
    is_f1: bool

    @classmethod
    def parse(cls, condition: str, handle: Handle[Any]) -> Watched:
        gate = Gate.parse(condition) if {*"<>="} & {*str(condition).rpartition("]")[2]} else None
        name = str(condition).strip() if gate is None else gate.name
        stem, label = split_label(name)
        rate = stem.removesuffix("_micro")
        if handle.is_comparison or not (name in _OF_ROWS or rate in _TRIALS):
            raise InputError(
                f"an alarm cannot watch {brief(name)}: it takes one model's share of rows: "
                f"{', '.join([*_OF_ROWS, *_TRIALS])}; of a label, as in recall[cat], or _micro"
            )
        if gate is not None and not 0 < gate.bound < 1:
            raise InputError(f"the bound of the alarm {gate} must lie between 0 and 1")
        is_higher_better = Handle(handle.core).is_higher_better(name)
        trials = Metric("trials", _TRIALS[rate]) if rate in _TRIALS else None
        if trials and (label is not None or rate != stem):
            trials = trials.averaged("micro") if label is None else trials[label]
        if gate is not None:
            return cls(str(gate), name, ">" in gate.comparison, gate.bound, trials, rate == "f1")
        return cls(name, name, is_higher_better, None, trials, rate == "f1")

    def windows_needed(self, reference: int) -> int:
        return reference + 1 if self.bound is None else FEWEST_WINDOWS

    def rate(self, value: Any) -> Any:
        rate = value / (2 - value) if self.is_f1 else value
        return rate if self.is_higher_better else 1 - rate

    def value(self, rate: float) -> float:
        rate = rate if self.is_higher_better else 1 - rate
        return float(2 * rate / (1 + rate) if self.is_f1 else rate)
