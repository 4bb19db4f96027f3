"""Counting every prediction for drift, in a job that counts a row only once it has a label."""

from __future__ import annotations

from dataclasses import replace

from streameval.accumulators.base import Accumulator, empty_accumulator
from streameval.files.cells.feeder import Feeder, ReadResult
from streameval.files.cells.reading import ReadOptions
from streameval.files.cells.roles import Roles
from streameval.files.rows import Rows
from streameval.state.spec import Spec

_UNUSED_ROLES = ("y_true", "cluster", "over")


class PredictionCounter:
    """Counts a join's predictions by group and window, whether or not they have a true label."""

    def __init__(
        self, spec: Spec, wanted: Roles, reading: ReadOptions, earlier: Accumulator | None = None
    ) -> None:
        """`spec` is that of the main counts, and `earlier` has the predictions of earlier runs."""
        template = earlier.empty_like() if earlier is not None else _template_beside(spec)
        # A bad prediction that never gets a label must not stop the run. Drift is then in doubt.
        reading = replace(reading, skip_bad_rows=True)
        self._feeder = Feeder(template, _used(wanted), reading, assumes_unit=False)
        if earlier is not None:
            self._feeder.resume(earlier)

    def add(self, rows: Rows) -> None:
        """Count the rows that are `kept`."""
        self._feeder.add(replace(rows, roles=_used(rows.roles)))

    def take(self) -> ReadResult:
        """Return what has been counted since this was last called."""
        return self._feeder.take()


def _template_beside(spec: Spec) -> Accumulator:
    """Return a partly labelled accumulator with the task, the groups and the windows of `spec`."""
    plain = Spec(spec.task)
    if "nan" in spec.task.settings:  # Without its true label, such a row has no prediction.
        plain = plain.with_task_settings(nan="error")
    wrapped = plain.partly_labelled()
    for dimension in reversed(spec.dimensions):
        if dimension.argument != "cluster":
            wrapped = wrapped.split_by(dimension)
    template: Accumulator = empty_accumulator(wrapped)
    return template


def _used(roles: Roles) -> Roles:
    return {role: names for role, names in roles.items() if role not in _UNUSED_ROLES}
