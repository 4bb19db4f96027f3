"""A metric's name, narrowed to one model of a comparison or to one bound of an area."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streameval.metrics.metric import MetricOrName


@dataclass(frozen=True)
class Qualified:
    """A metric narrowed to one side of a comparison, or to one bound of a curve's area."""

    metric: MetricOrName
    model: str = ""
    end: str = "estimate"

    def __str__(self) -> str:
        name = f"{self.model}.{self.metric}" if self.model else str(self.metric)
        return name if self.end == "estimate" else f"{name} ({self.end} bound)"
