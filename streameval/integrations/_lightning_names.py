"""The names under which Lightning's loggers and callbacks get an `Evaluate`'s values."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from streameval.errors import InputError, brief
from streameval.integrations._logged import logger_name, logger_names
from streameval.state import settings


def prefixes_by_stage(stage: str | Sequence[str], prefix: str | None) -> dict[str, str]:
    """Return the start of each stage's logged names, given the options `stage` and `prefix`."""
    stages: list[Any] = [stage] if isinstance(stage, str) else list(stage)
    if not stages:
        stages = [stage]  # An empty list is refused like any other wrong value.
    if prefix is None:
        prefix = "{stage}_"
    elif len(stages) > 1 and "{stage}" not in prefix:
        prefix += "{stage}_"
    prefixes = {}
    for name in stages:
        settings.choice("stage", name, ["train", "val", "test"])
        prefixes[name] = prefix.replace("{stage}", name)
    return prefixes


def check_apart(own: Iterable[str], others: Iterable[str]) -> None:
    """Raise if one callback's names and another's would be logged as the same."""
    taken = set(map(logger_name, others))
    for name in own:
        if logger_name(name) in taken:
            raise InputError(f"two callbacks would log {brief(name)}; give one a prefix=")


def log_values(
    log: Callable[..., None], values: dict[str, float], prefix: str, suffix: str, prog_bar: bool
) -> None:
    """Give loggers each value under a valid name, and callbacks also under two more.

    Those are the metric's own name, and one that can be a field of a checkpoint's file name.
    """
    valid_names = logger_names(prefix + name + suffix for name in values)
    taken = {*valid_names, *valid_names.values()}
    alias_counts = Counter(map(_as_identifier, values))
    for name, value in values.items():
        own = prefix + name + suffix
        valid = valid_names[own]
        log(valid, value, prog_bar=prog_bar and valid == own)
        if valid != own:
            log(own, value, prog_bar=prog_bar, logger=False)
        alias = _as_identifier(name)
        if alias_counts[alias] == 1 and prefix + alias + suffix not in taken:
            log(prefix + alias + suffix, value, logger=False)


def _as_identifier(name: str) -> str:
    """Return a metric's name as a field of a checkpoint's file name: "recall[3]" as "recall_3"."""
    name = name.removesuffix("]").replace("[-", "[minus_")
    return re.sub(r"\W+", "_", name)
