"""An argument parser that drops no value in silence."""

from __future__ import annotations

import argparse
from typing import Any

from streameval.errors import InputError

_GIVEN = "_given"
"""The attribute of the parsed arguments that has the first value of each flag."""


class Parser(argparse.ArgumentParser):
    """A parser that refuses a second value for a flag, where argparse would keep the last."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.register("action", None, _StoreOnce)
        self.register("action", argparse.BooleanOptionalAction, _SwitchOnce)


class _StoreOnce(argparse.Action):
    def __call__(
        self, parser: Any, namespace: argparse.Namespace, values: Any, flag: str | None = None
    ) -> None:
        _record_once(namespace, self, values)
        setattr(namespace, self.dest, values)


class _SwitchOnce(argparse.BooleanOptionalAction):
    def __call__(
        self, parser: Any, namespace: argparse.Namespace, values: Any, flag: str | None = None
    ) -> None:
        _record_once(namespace, self, flag)
        super().__call__(parser, namespace, values, flag)


def _record_once(namespace: argparse.Namespace, action: argparse.Action, value: Any) -> None:
    """Record a flag's value, and refuse it if the flag has had another."""
    given = vars(namespace).setdefault(_GIVEN, {})
    if given.setdefault(action.dest, value) != value:
        flag = next(name for name in action.option_strings if name.startswith("--"))
        remedy = "give it once"
        if action.dest in ("truth", "against"):
            remedy += ", with a folder or a quoted glob for several files"
        raise InputError(f"{flag} is given twice, and takes one value; {remedy}")
