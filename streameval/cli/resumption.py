"""What may differ between the options that a follower was saved with, and those it starts with."""

from __future__ import annotations

import base64
from dataclasses import dataclass
from typing import Any

from streameval.accumulators import saving
from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.errors import FormatError, InputError
from streameval.files.cells.feeder import Outcome
from streameval.files.cells.label_columns import namings
from streameval.files.job import Job
from streameval.files.recording import outcome_of
from streameval.state.labelling import Labelling

_APPLIED_IN = {"repeated": ["repeated_labels"], "unlabelled": ["assumed", "unlabelled"]}
"""These may change until they have first applied."""


@dataclass(frozen=True)
class Resumption:
    path: str
    job: Job
    template: Accumulator

    def check_options(
        self, options: dict[str, Any], place: dict[str, Any], labelling: Labelling | None
    ) -> None:
        if not isinstance(before := place.get("options"), dict):
            raise FormatError(f"{self.path}: its read position is damaged")
        changed = [name for name in before | options if before.get(name) != options.get(name)]
        if labelling:
            free = {n for n, uses in _APPLIED_IN.items() if not any(map(labelling.total, uses))}
            changed = [name for name in changed if name not in free]
        self._refuse(", ".join(changed))

    def as_asked(self, saved: Outcome) -> Outcome:
        acc, template = saved.acc, self.template
        asked = Handle(self.job.template).settings
        if asked.get("labels", ()) is None:
            # The first rows may have shown that columns' names stand for labels in another way.
            columns = [",".join(names).split(",") for names in self.job.wanted.values()]
            labels = Handle(acc).declared.tolist()
            if any(labels in namings(each) for each in columns if each[1:]):
                template = Handle(template).with_settings(labels=labels)
        if Handle(acc).max_groups < (most := Handle(template).max_groups):
            acc = Handle(acc).changed("max_groups", most)
        if asked.get("negative") is not None and Handle(acc).settings.get("negative", ...) is None:
            acc = Handle(acc).changed("negative", asked["negative"])
        self._refuse(Handle(acc).difference(template))
        return saved._replace(acc=acc)

    def settled_in(self, place: dict[str, Any]) -> Outcome:
        try:
            settled = saving.from_bytes(base64.b64decode(place["settled"]))
        except (KeyError, TypeError, ValueError):
            raise FormatError(f"{self.path}: its settled counts are damaged") from None
        return outcome_of(settled)

    def _refuse(self, difference: str) -> None:
        if difference:
            raise InputError(
                f"{self.path} has other options ({difference}); use the same ones, or a new --state"
            )
