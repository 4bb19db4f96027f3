"""Making the accumulator and the job that a command's flags describe."""

from __future__ import annotations

import inspect
import os
from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from streameval.accumulators.base import CLASSES, Accumulator
from streameval.accumulators.grouped import Grouped
from streameval.accumulators.jackknife import Jackknife
from streameval.accumulators.windowed import Windowed
from streameval.cli.needed_settings import needed_settings
from streameval.errors import InputError, brief
from streameval.files.cells import spelling
from streameval.files.estimating import names_drift
from streameval.files.evaluate import FILE_OPTIONS, READING_OPTIONS, job_for
from streameval.files.given_options import with_options_checked
from streameval.files.wait_windows import keeping_the_wait

if TYPE_CHECKING:
    from streameval.files.job import Job
    from streameval.state.tallies.tracking import TaskName

COLUMN_FLAGS = {
    "y_true": "true",
    "y_pred": "pred",
    "y_score": "score",
    "sample_weight": "weight",
    "count": "count",
    "by": "by",
    "time": "time",
    "cluster": "cluster",
}
"""The flag that names the columns of each argument of `update`."""


def template_of(arguments: Namespace) -> Accumulator:
    """Return an empty accumulator with the task and its settings, and no groups or windows."""
    task: TaskName = arguments.task or "multiclass"
    settings = _plain_settings(arguments, task) | needed_settings(arguments, task)
    return CLASSES[task.capitalize()](**settings | _variants(arguments, task))


def given_settings(arguments: Namespace, task: str) -> dict[str, Any]:
    """Return the settings of the task that flags spell out."""
    return _plain_settings(arguments, task) | _variants(arguments, task)


def _plain_settings(arguments: Namespace, task: str) -> dict[str, Any]:
    """Return the settings that have a flag of the same name."""
    parameters = inspect.signature(CLASSES[task.capitalize()]).parameters
    settings = {}
    for name, parse in _SETTING_PARSERS.items():
        given = getattr(arguments, name, None)
        if given is None:
            continue
        if name not in parameters:
            remedy = "; for two classes, give --task binary" if name in _BINARY_ONLY else ""
            raise InputError(f"{name}= does not apply to --task {task}{remedy}")
        settings[name] = parse(given)
    if isinstance(settings.get("positive"), str) and "negative" in settings:
        settings["negative"] = arguments.negative  # Both labels are text if one is.
    return settings


def _variants(arguments: Namespace, task: str) -> dict[str, Any]:
    """Return the settings of --pairwise and --graded."""
    flags = vars(arguments)
    settings: dict[str, Any] = {}
    for flag, (setting, its_task) in _VARIANT_FLAGS.items():
        if not flags.get(flag):
            continue
        if task != its_task:
            raise InputError(f"--{flag} needs --task {its_task}")
        if flags.get(setting) is False:
            raise InputError(f"--{flag} contradicts --no-{setting}")
        settings[setting] = flag
    return settings


def with_dimensions(template: Accumulator, arguments: Namespace) -> Accumulator:
    """Return the template inside the jackknife, groups and windows that the flags ask for."""
    if arguments.cluster or arguments.jackknife:
        template = Jackknife(template)

    template = with_groups(template, arguments)

    window_options = _options_of("time", ["every", "keep", "unit", "timezone"], arguments)
    if arguments.time:
        if not arguments.is_live:
            window_options.setdefault("keep", None)  # Files end, so their windows are bounded.
        template = Windowed(template, **window_options)
        if "keep" not in window_options and arguments.wait:
            template = keeping_the_wait(template, arguments.wait)
    return template


def with_groups(template: Accumulator, arguments: Namespace) -> Accumulator:
    """Return the template inside the groups that the flags ask for, if they ask for any."""
    group_options = _options_of("by", ["max_groups"], arguments)
    return Grouped(template, **group_options) if arguments.by else template


def may_need_no_labels(arguments: Namespace) -> bool:
    """Return whether the flags ask for a drift alarm, and say nothing about true labels."""
    names_labels = arguments.true or arguments.truth or arguments.unlabelled
    return names_drift(arguments.alarm or ()) and not names_labels


def job_of(arguments: Namespace, template: Accumulator, **more_columns: Any) -> Job:
    """Return the job that counts rows into the template, `with_dimensions` added to it."""
    return job_for_template(arguments, with_dimensions(template, arguments), **more_columns)


def job_for_template(arguments: Namespace, template: Accumulator, **more_columns: Any) -> Job:
    """Return the job that counts rows into the template as it is.

    `more_columns` add to the columns that the flags name, or replace them.
    """
    flags = vars(arguments)
    columns = {role: flags.get(flag) for role, flag in COLUMN_FLAGS.items()}
    options: dict[str, Any] = {name: flags.get(name) for name in READING_OPTIONS + FILE_OPTIONS}
    is_resumed = arguments.is_live and os.path.exists(arguments.state)
    job = job_for(template, columns | more_columns, is_resumed=is_resumed, **options)
    if is_resumed:  # It must repeat its options, even one that has no effect.
        return job
    return with_options_checked(job, flags, arguments.is_live)


def _options_of(flag: str, names: Sequence[str], arguments: Namespace) -> dict[str, Any]:
    """Return those of the options `names` that were given. They are refused without `flag`."""
    options = {}
    for name in names:
        value = getattr(arguments, name)
        if value is None:
            continue
        if not getattr(arguments, flag):
            raise InputError(f"{name}= needs {flag}=")
        options[name] = spelling.scalar(value)
    return options


def _split(texts: list[str]) -> list[str]:
    """Return the items of a list that was given as several words, or as one with commas."""
    return texts[0].split(",") if len(texts) == 1 else texts


def _parse_labels(texts: list[str]) -> Any:
    """Return the labels, or how many there are if one whole number was given."""
    labels = spelling.labels_spelled(_split(texts))
    if "" in labels:
        raise InputError(f"labels={brief(labels)} has an empty label")
    is_count = len(labels) == 1 and isinstance(labels[0], int)
    return labels[0] if is_count else labels


def parse_thresholds(texts: list[str]) -> Any:
    """Return one threshold, or a list with one for each label."""
    thresholds = [spelling.number(text) for text in _split(texts)]
    return thresholds[0] if len(thresholds) == 1 else thresholds


def _parse_top_k(texts: list[str]) -> list[Any]:
    return [spelling.scalar(text) for text in _split(texts)]


def _parse_max_bins(text: str) -> Any:
    return None if text.lower() == "none" else spelling.scalar(text)


_VARIANT_FLAGS = {"pairwise": ("curves", "multiclass"), "graded": ("ranking", "multilabel")}
"""The flags that give a setting their own name as its value, with that setting and its task."""

_BINARY_ONLY = ("positive", "negative", "lower_is_positive")

_SETTING_PARSERS: dict[str, Callable[[Any], Any]] = {
    "labels": _parse_labels,
    "tags": _split,
    "scheme": str,
    "positive": spelling.literal,
    "negative": spelling.literal,
    "ignore": spelling.literal,
    "threshold": parse_thresholds,
    "scores": str,
    "lower_is_positive": bool,
    "unknown": str,
    "nan": str,
    "top_k": _parse_top_k,
    "curves": bool,
    "calibration": bool,
    "ranking": bool,
    "risk_coverage": bool,
    "hinge": bool,
    "max_bins": _parse_max_bins,
}
