"""How a method puts its question to the counts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, TypeAlias

from streameval.counts.counts import Counts
from streameval.counts.ledger import Ledger
from streameval.errors import InputError, brief
from streameval.metrics.evidence import Average, Evidence, TaskName
from streameval.metrics.metric import AverageName
from streameval.metrics.queries import Query
from streameval.metrics.table import METRICS

OneValue: TypeAlias = AverageName | Literal["default"]
AverageOrDefault: TypeAlias = OneValue | None


class Questions(ABC):
    _kind: ClassVar[str]
    _task_name: ClassVar[TaskName]
    _ledger: Ledger

    @abstractmethod
    def _evidence_of(self, counts: Counts) -> Evidence:
        """The counts in the form that formulas read."""

    def _evidence(self) -> Evidence:
        """It works out only what is asked of it, so the ledger's lock must be held meanwhile."""
        return self._evidence_of(self._ledger.counts())

    def _answer(self, query: Query) -> Any:
        with self._ledger.lock:
            return query(self._evidence_of(self._ledger.counts()))

    def _whole(self, name: str, number: float | None = None, labels: Any = None) -> float:
        return float(self._answer(Query(METRICS[name], None, labels, number)))

    def _per_label(
        self,
        name: str,
        average: AverageOrDefault,
        labels: Any = None,
        zero_division: float | None = 0.0,
        number: float | None = None,
    ) -> Any:
        query = Query(METRICS[name], self._average(name, average), labels, number, zero_division)
        return self._answer(query) if average is None else float(self._answer(query))

    def _average(self, name: str, average: AverageOrDefault) -> Average:
        if average is not None and not isinstance(average, str):
            raise InputError(f"average={brief(average)} must be text or None; labels go in labels=")
        if average != "default":
            return average
        if "binary" not in (choices := METRICS[name].averages_for[self._task_name]):
            raise InputError(f"{self._kind} has no default average; pass one of {[*choices, None]}")
        return "binary"
