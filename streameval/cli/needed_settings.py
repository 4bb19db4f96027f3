"""The settings that a command turns on because its flags name a metric that needs them."""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from streameval.metrics import names
from streameval.state.tallies.tracking import TaskName

_NAME_AT_START = re.compile(r"\s*(?:(?:a|b|diff|gain)\.)?([^<>]*?)(?:\.low|\.high)?\s*(?:[<>]|$)")

_SETTING_OF_NEED = {
    "curves": "curves",
    "calibration": "calibration",
    "losses": "calibration",
    "ranking": "ranking",
}

_OF_MULTICLASS_METRIC: dict[str, dict[str, Any]] = {
    "aurc": {"risk_coverage": True},
    "hinge_loss": {"hinge": True},
    "roc_auc_ovo": {"curves": "pairwise"},
}
"""These read a tally of their own in a multiclass task."""


def needed_settings(arguments: Namespace, task: TaskName) -> dict[str, Any]:
    """Return the settings that the named metrics need, except those that a flag turns off."""
    if task not in ("multiclass", "multilabel"):
        return {}
    general: dict[str, Any] = {}
    particular: dict[str, Any] = {}
    for name in _metric_names(arguments):
        meaning = names.look_up(name)
        if meaning is None:
            continue
        query, label, _ = meaning
        if label is not None:
            query = query._replace(labels=[label])
        metric = query.for_task(task).metric
        if task not in metric.tasks:
            continue
        if metric.name in _OF_MULTICLASS_METRIC:
            particular |= _OF_MULTICLASS_METRIC[metric.name]
        elif metric.needs in _SETTING_OF_NEED:
            general[_SETTING_OF_NEED[metric.needs]] = True
    flags = vars(arguments)
    needed = general | particular
    return {name: value for name, value in needed.items() if flags.get(name) is not False}


def _metric_names(arguments: Namespace) -> Iterator[str]:
    """Yield the name of each metric that the flags ask for, sort by, or set a condition on."""
    flags = vars(arguments)
    texts = [flags.get("sort") or ""]
    for flag in ("metric", "require", "require_each", "alarm"):
        texts += flags.get(flag) or ()
    for text in texts:
        found = _NAME_AT_START.match(text)
        if found:
            yield found[1]
