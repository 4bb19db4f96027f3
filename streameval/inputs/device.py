"""Scores on a GPU, reduced there so that only what is counted is copied."""

from __future__ import annotations

import sys
from functools import cached_property
from typing import Any

import numpy as np

from streameval.inputs.blocks import Array
from streameval.inputs.libraries import from_torch
from streameval.inputs.scores import Scale, Scores, limits_of, thresholds_for


def on_device(array: Any) -> bool:
    return not getattr(array, "is_cpu", True)


class DeviceScores(Scores):
    """A matrix of floats. Reading `values` does copy it all, as curves and calibration need."""

    def __init__(self, tensor: Any, scale: Scale, kept: Array | None = None) -> None:
        """Dropping rows from a large matrix would copy it, so `kept` is applied to results."""
        self._tensor, self.scale, self._checked, self._top = tensor, scale, False, None
        self._kept = slice(None) if kept is None else kept

    @cached_property
    def unchecked(self) -> Array:  # type: ignore[override]
        return self._fetched(self._tensor)

    def check(self) -> None:
        if not self._checked:
            low, high = limits_of(self.scale)
            least, greatest = self._tensor.aminmax(dim=1)
            self._checked = bool(self._fetched((least >= low) & (greatest <= high)).all())
        if not self._checked:
            super().check()

    def where(self, counted: Array) -> Scores:
        if counted.all():
            return self
        tensor = self._tensor[self._kept].masked_fill(self._sent(~counted), 0)
        return DeviceScores(tensor, self.scale)

    def _find_top(self) -> Array:
        greatest, columns = self._tensor.max(dim=1)
        top = self._fetched(columns.masked_fill_(greatest.isnan(), -1))
        if self.scale == "probability" or (top < 0).any():
            self.check()
        return top

    def best(self, k: int, skip: Array | None = None) -> Array:
        self.check()
        scores = self._tensor[self._kept] + 0.0  # A radix sort would tell -0.0 from 0.0.
        if skip is not None and skip.any():
            lowest = sys.modules["torch"].finfo(scores.dtype).min
            scores = scores.clamp(min=lowest).masked_fill(self._sent(skip), -np.inf)
        # Unlike topk, a stable sort gives ties to the first column.
        return from_torch(scores.argsort(dim=1, descending=True, stable=True)[:, :k].contiguous())

    def reach(self, thresholds: Array) -> Array:
        self.check()
        scores = self._tensor if self._tensor.element_size() >= 4 else self._tensor.float()
        narrowed = thresholds_for(thresholds, np.dtype(f"f{scores.element_size()}"))
        return self._fetched(scores >= self._sent(narrowed))

    def _fetched(self, per_row: Any) -> Array:
        return from_torch(per_row)[self._kept]

    def _sent(self, array: Array) -> Any:
        return sys.modules["torch"].as_tensor(array, device=self._tensor.device)
