"""Refusing the options that were spelled out for a job, and that it has no use for.

A template cannot tell a setting that was given from a default, so its maker says which were.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from streameval.files import effects
from streameval.files.cells.roles import PREDICTIONS, among
from streameval.inputs.clocks import TimeClock
from streameval.state.provenance import ESTIMATE

if TYPE_CHECKING:
    from streameval.files.job import Job


def with_options_checked(job: Job, given: Mapping[str, Any], is_live: bool = False) -> Job:
    """Return the job, having refused those of the options `given` that can have no effect.

    The result refuses others once its files show that they have none. A job that `is_live` cannot
    wait for that.
    """
    settings = [name for name in effects.SCORE_SETTINGS if given.get(name) is not None]
    if given.get("unknown") == "miss":
        settings.append("unknown")
    # Where no column of predictions is named, only the files can show whether they hold scores.
    is_unnamed = any(not job.wanted[role] for role in among(job.wanted, PREDICTIONS))
    if is_live or not is_unnamed:
        effects.check_settings(settings, job.wanted)

    spec = job.template.spec
    has_sketch = any(map(spec.task.settings.get, ("curves", "risk_coverage")))
    if "max_bins" in settings and not has_sketch:
        raise effects.no_effect("max_bins", "no curves are kept without curves=True")
    for name in ("repeated", "unlabelled"):
        if given.get(name) not in (None, "", ESTIMATE) and not job.id:
            raise effects.no_effect(name, "no labels are paired with truth= and id=")
    if given.get("unit"):
        if spec.windows is None or not isinstance(spec.windows.clock, TimeClock):
            raise effects.no_effect("unit", "every= counts steps")
        if job.reading.time_format:
            raise effects.no_effect("unit", "time_format= says how times are read")
    return replace(job, settings_given=settings)
