"""The keys of the values that the Hugging Face Trainer logs and monitors."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from streameval.errors import InputError, brief
from streameval.integrations._logged import logger_name, logger_names


class LoggedValues(dict[str, float]):
    """Values under keys that loggers accept, which can also be looked up by the metrics' names.

    So `metric_for_best_model="recall[good]"` finds "eval_recall_good". The Trainer rebuilds the
    dict with its own type and prefixes the keys, so no table of aliases would survive.
    """

    def __missing__(self, name: str) -> float:
        if name not in self:
            raise KeyError(name)
        return self[logger_name(name)]

    def __contains__(self, name: object) -> bool:
        has_key = super().__contains__
        return has_key(name) or (isinstance(name, str) and has_key(logger_name(name)))

    def get(self, name: str, default: Any = None, /) -> Any:
        """Return the value of a key or of a metric's name, or else the default."""
        return self[name] if name in self else default  # noqa: SIM401 (This is `get`.)


def result_keys(names: Collection[str], rename: Mapping[str, str]) -> dict[str, str]:
    """Return the key of each metric by its name. A key from `rename` is used as it is."""
    keys = logger_names(name for name in names if name not in rename)
    keys.update({name: rename[name] for name in names if name in rename})
    if len(set(keys.values())) < len(keys):
        raise InputError("rename gives two metrics the same key")
    return keys


def check_renamed(names: Collection[str], rename: Collection[str]) -> None:
    """Raise if `rename` has a name that is not among the metrics."""
    for name in rename:
        if name not in names:
            raise InputError(f"rename has {brief(name)}, which is not among {brief(list(names))}")
