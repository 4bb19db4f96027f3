"""What may differ between the options that a follower was saved with, and those it starts with."""

from __future__ import annotations

import base64
import re
from dataclasses import dataclass, replace
from typing import Any

from streameval.accumulators import saving
from streameval.accumulators.base import Accumulator, accumulator_of, snapshot_of
from streameval.errors import FormatError, InputError, brief
from streameval.files.cells.feeder import ReadResult
from streameval.files.cells.label_columns import candidate_labels
from streameval.files.job import Job
from streameval.files.recording import outcome_of
from streameval.following.checkpoint import Progress
from streameval.inputs.clocks import TimeClock
from streameval.inputs.times import duration_text
from streameval.state.labelling import Labelling
from streameval.state.spec import Spec

_USES_OF_OPTION = {"repeated": ["repeated_labels"], "unlabelled": ["assumed", "unlabelled"]}
"""Options that may change until they first apply, with the counts that show that they have."""


@dataclass(frozen=True)
class Resumption:
    """Checks the state saved at `path` against the job that is to go on from it."""

    path: str
    job: Job
    template: Accumulator
    """The job's template, with any labels that the names of its columns declare."""

    def check_options(
        self, options: dict[str, Any], progress: Progress, labelling: Labelling | None
    ) -> None:
        """Raise InputError if an option differs from the saved one, and may no longer change."""
        saved = progress.get("options")
        if not isinstance(saved, dict):
            raise FormatError(
                f"{self.path}: its read position is damaged; restore it from a backup, or start "
                "again with a new state="
            )
        changed = [
            name
            for name in saved | options
            if not self._is_same(name, saved.get(name), options.get(name))
            and not _may_still_change(name, labelling)
        ]
        changes = [self._change(name, saved.get(name), options.get(name)) for name in changed]
        self._refuse("; ".join(changes))

    def adapted(self, saved: ReadResult) -> ReadResult:
        """Return saved counts under the job's settings. Raises InputError if they cannot be."""
        wanted = self._wanted_spec(saved.acc.spec)
        spec = saved.acc.spec
        if spec.is_partly_labelled != wanted.is_partly_labelled:
            was = "was given" if spec.is_partly_labelled else "was not given"
            self._refuse(f'unlabelled="estimate" {was}')
        adapted = self._with_changeable_settings(saved, wanted)
        self._refuse(_change_of_setting(adapted.acc.spec, wanted))
        return adapted

    def _with_changeable_settings(self, saved: ReadResult, wanted: Spec) -> ReadResult:
        """Return saved counts with any higher max_groups, and any newly named negative label."""
        if saved.predictions:
            predictions = self._with_changeable_settings(saved.predictions, wanted)
            saved = saved._replace(predictions=predictions)
        spec = saved.acc.spec
        if spec.groups and wanted.groups and spec.groups.max_groups < wanted.groups.max_groups:
            spec = spec.with_dimension(replace(spec.groups, max_groups=wanted.groups.max_groups))
        negative = self.job.template.spec.task.settings.get("negative")
        if negative is not None and _leaves_open(spec, "negative"):
            spec = spec.with_task_settings(negative=negative)
        if spec is saved.acc.spec:
            return saved
        snapshot = snapshot_of(saved.acc)
        return saved._replace(acc=accumulator_of(snapshot.holding(snapshot.counts, spec)))

    def settled_in(self, progress: Progress) -> ReadResult:
        """Return the saved counts of the rows whose wait has ended."""
        try:
            settled = saving.from_bytes(base64.b64decode(progress["settled"]))
        except (KeyError, TypeError, ValueError):
            raise FormatError(
                f"{self.path}: its settled counts are damaged; restore it from a backup, or start "
                "again with a new state="
            ) from None
        return outcome_of(settled)

    def _change(self, option: str, saved: Any, given: Any) -> str:
        name = "the log" if option == "file" else f"{option}="
        return f"{name} was {self._shown(option, saved)} and is now {self._shown(option, given)}"

    def _shown(self, option: str, value: Any) -> str:
        """Return an option's value as the user would write it."""
        if value is None or value == []:
            return "not given"
        if isinstance(value, list | tuple):
            return brief(",".join(map(str, value)))
        windows = self.template.spec.windows
        if option == "wait" and windows and isinstance(windows.clock, TimeClock):
            return duration_text(value)
        return brief(value)

    def _is_same(self, option: str, saved: Any, given: Any) -> bool:
        if saved in (None, []) and given in (None, []):
            return True  # No column was named either time.
        if option in self.job.wanted and isinstance(saved, list):
            # The command's "a,b" names the same columns as Python's ["a", "b"].
            return ",".join(map(str, saved)) == ",".join(given)
        return bool(saved == given)

    def _wanted_spec(self, saved: Spec) -> Spec:
        wanted = self.template.spec
        if not _leaves_open(self.job.template.spec, "labels"):
            return wanted
        # The first rows may have shown that columns' names stand for labels in another way.
        labels = saved.task.declared.tolist()
        for names in self.job.wanted.values():
            columns = ",".join(names).split(",")
            if len(columns) > 1 and labels in candidate_labels(columns):
                return wanted.with_task_settings(labels=labels)
        return wanted

    def _refuse(self, difference: str) -> None:
        if difference:
            raise InputError(
                f"{self.path} was saved with other options ({difference}); use the same ones, or a "
                "new state="
            )


def _change_of_setting(saved: Spec, wanted: Spec) -> str:
    """Return the first setting that differs, with its saved and its new value, or else ""."""
    difference = saved.difference(wanted)
    parts = re.fullmatch(r"(\w+) is (.*) in one and (.*) in the other", difference)
    if parts is None:
        return difference
    name, old, new = parts.groups()
    if name in (*saved.task.settings, "every", "keep", "unit", "max_groups"):
        name += "="
    return f"{name} was {old} and is now {new}"


def _may_still_change(option: str, labelling: Labelling | None) -> bool:
    if not labelling or option not in _USES_OF_OPTION:
        return False
    return not any(map(labelling.total, _USES_OF_OPTION[option]))


def _leaves_open(spec: Spec, setting: str) -> bool:
    """Return whether the task has this setting, and was given no value for it."""
    settings = spec.task.settings
    return setting in settings and settings[setting] is None
