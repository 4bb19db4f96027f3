"""Completing the flags of `follow --state STATE` with the options that the state saved."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from typing import Any

from streameval.accumulators.base import Accumulator, empty_accumulator
from streameval.cli import jobs
from streameval.cli.messages import say
from streameval.errors import InputError
from streameval.files.cells import spelling
from streameval.following.saved_start import SavedStart
from streameval.state.spec import Spec

_FLAG_OF_CHECK = {"alarms": "alarm", "metrics": "metric"}
_CHECKS = (
    "require",
    "require_each",
    "alarms",
    "metrics",
    "cross",
    "gaps",
    "last",
    "min_rows",
    "reference",
    "alarm_reference",
    "alarm_horizon",
)


def fill(arguments: Namespace, saved: SavedStart) -> dict[str, list[str]]:
    """Give the flags that were left out their saved values, and return the saved columns.

    Columns that a flag names anew are left out.
    """
    flags = vars(arguments)
    given = {name: flags[name] for name in arguments.given}
    flag_of = {name: _FLAG_OF_CHECK.get(name, name) for name in _CHECKS}
    given_checks = {name: given[flag] for name, flag in flag_of.items() if flag in given}
    flags.update(saved.keywords(given), file=saved.source)

    checks = saved.checks(given_checks, lambda message: say("warning", message))
    if "reference" in checks:
        checks["reference"] = checks["reference"].text
    if checks.get("min_rows") == 1:  # The flag is refused where there are no groups.
        del checks["min_rows"]
    flags.update({flag_of[name]: value for name, value in checks.items()})

    return {
        role: names
        for role, names in saved.columns.items()
        if jobs.COLUMN_FLAGS.get(role) not in given
    }


def template_of(arguments: Namespace, saved: SavedStart) -> Accumulator:
    """Return the saved template with any settings that flags give, which the follower checks."""
    spec = saved.template.spec
    task = spec.task.name
    if arguments.task not in (None, task):
        raise _refusal(saved, f"--task was {task} and is now {arguments.task}")
    if arguments.jackknife and "cluster" not in (*spec.required_columns, *spec.optional_columns):
        raise _refusal(saved, "--jackknife was not given")
    settings = jobs.given_settings(arguments, task)
    if spec.task.settings.get("curves") == "pairwise" and settings.get("curves") is True:
        del settings["curves"]
    if settings:
        spec = spec.with_task_settings(**settings)
    if arguments.max_groups is not None:
        if spec.groups is None:
            raise InputError("max_groups= needs by=")
        spec = spec.with_dimension(replace(spec.groups, max_groups=arguments.max_groups))
    template: Accumulator = empty_accumulator(_with_window_flags(spec, arguments))
    return template


def _with_window_flags(spec: Spec, arguments: Namespace) -> Spec:
    given: dict[str, Any] = {
        name: spelling.scalar(getattr(arguments, name))
        for name in ("every", "keep", "unit", "timezone")
        if name in arguments.given
    }
    if not given:
        return spec
    windows = spec.windows
    if windows is None:
        raise InputError(f"{next(iter(given))}= needs time=")
    saved: dict[str, Any] = {
        "every": windows.every,
        "keep": windows.keep,
        "unit": windows.unit if windows.unit_is_given else None,
        "timezone": None if windows.timezone == "UTC" else windows.timezone,
    }
    return spec.with_dimension(windows.of(**saved | given))


def _refusal(saved: SavedStart, difference: str) -> InputError:
    return InputError(
        f"{saved.path} was saved with other options ({difference}); use the same ones, or a new "
        "state="
    )
