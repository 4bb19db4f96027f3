"""Reading the TOML file of --config, and turning its values into those of flags."""

from __future__ import annotations

import argparse
import datetime
import difflib
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from streameval.cli.messages import RENAMED_KEYWORDS
from streameval.errors import InputError, brief

FILES_KEY = "files"
"""The key for a command's input files, whatever its usage calls them."""

_ABOUT_BACKSLASHES = (
    "in double quotes a backslash starts an escape, so put a Windows path or a regular expression "
    r"in single quotes, as in 'data\new.csv'"
)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f]")


class Setting(NamedTuple):
    """One key of a settings file."""

    key: str
    """The key as the file spells it."""
    action: argparse.Action
    value: Any


class Use(NamedTuple):
    """One use of a flag on a command line, with the words that follow it."""

    flag: str | None
    words: list[str]


def keys_of(parser: argparse.ArgumentParser) -> dict[str, argparse.Action]:
    """Return the argument that each key of a command's settings file stands for."""
    keys = {}
    for action in parser._actions:
        if action.dest in ("help", "config"):
            continue
        names = [flag[2:] for flag in action.option_strings if flag.startswith("--")]
        for name in names or (FILES_KEY, action.dest):
            keys[name] = action
    return keys


def read(
    path: str, parser: argparse.ArgumentParser, commands: Mapping[str, argparse.ArgumentParser]
) -> list[Setting]:
    """Return the settings in a file. Raises InputError unless `parser`'s command takes them all."""
    keys = keys_of(parser)
    settings: dict[argparse.Action, Setting] = {}
    for key, value in _load(path).items():
        if isinstance(value, dict):
            raise InputError(
                f"{path}: {brief(key)} is a table, and a settings file has none; write each "
                "setting as name = value, with no [heading] or braces"
            )
        action = keys.get(_hyphenated(key))
        if action is None:
            raise InputError(f"{path}: {_why_unknown(key, keys, parser.prog, commands)}")
        if action in settings:
            raise InputError(
                f"{path}: {brief(settings[action].key)} and {brief(key)} are the same setting; "
                "give it once"
            )
        settings[action] = Setting(key, action, value)
    return list(settings.values())


def uses_of(setting: Setting) -> list[Use]:
    """Return the uses of its flag that a setting stands for. Raises ValueError for a wrong type."""
    key, action, value = setting
    flag = f"--{_hyphenated(key)}" if action.option_strings else None
    if action.nargs == 0:
        return _uses_of_switch(action, flag, value)
    if flag and action.nargs in ("?", "*") and isinstance(value, bool):
        return [Use(flag, [])] if value else []

    is_repeated = isinstance(action, argparse._AppendAction)
    takes_several = action.nargs not in (None, "?")
    if isinstance(value, list) and not (is_repeated or takes_several):
        raise ValueError("it takes one value, not a list")
    items = value if isinstance(value, list) else [value]
    if not items and action.nargs != "*":
        return []
    if isinstance(action.nargs, int) and len(items) != action.nargs:
        raise ValueError(f"it takes a list of {action.nargs} values")
    if not takes_several:
        groups = [[item] for item in items]
    elif is_repeated and items and all(isinstance(item, list) and item for item in items):
        groups = items
    else:
        groups = [items]
    return [Use(flag, [_word(action, item) for item in group]) for group in groups]


def _load(path: str) -> dict[str, Any]:
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read the settings file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not UTF-8 text, which TOML must be; save it as UTF-8"
        ) from None
    try:
        # A decimal stays as it was typed, since 1.10 may be a column's name or a title.
        return tomllib.loads(text, parse_float=lambda typed: typed.replace("_", ""))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}{_advice(str(error), text)}") from None


def _advice(error: str, text: str) -> str:
    """Return the line that a TOML error is about, and what usually puts it right."""
    place = re.search(r"at line (\d+)", error)
    lines = text.split("\n")
    line = lines[int(place[1]) - 1] if place else lines[-1]
    if "overwrite" in error:
        remedy = "give each key once, with a list for several values"
    elif "\\" in line and '"' in line:
        remedy = _ABOUT_BACKSLASHES
    else:
        remedy = (
            'write name = value, with text in straight quotes, as in every = "1h", lists in '
            "brackets, and true or false in lower case"
        )
    shown = f", in {brief(line.strip())}" if line.strip() else ""
    return f"{shown}; {remedy}"


def _hyphenated(key: str) -> str:
    return key.replace("_", "-")


def _why_unknown(
    key: str, known: Collection[str], prog: str, commands: Mapping[str, argparse.ArgumentParser]
) -> str:
    name = _hyphenated(key)
    if name == "config":
        return "one settings file cannot name another; put all the settings in one"
    likely = RENAMED_KEYWORDS.get(key, name.lower().lstrip("-"))
    owners = [command for command, parser in commands.items() if name in keys_of(parser)]
    closest = difflib.get_close_matches(likely, known, n=1, cutoff=0.8 if owners else 0.6)
    if closest:
        remedy = f"did you mean {brief(closest[0])}?"
    else:
        remedy = f"the keys are the long flags that '{prog} --help' lists, and {FILES_KEY}"
    if owners:
        return f"{brief(key)} is a setting of {', '.join(owners)}, but not of {prog}; {remedy}"
    return f"unknown key {brief(key)}; {remedy}"


def _uses_of_switch(action: argparse.Action, flag: str | None, value: Any) -> list[Use]:
    if not isinstance(value, bool):
        raise ValueError(f"it takes true or false, without quotes, not {brief(value)}")
    if value:
        return [Use(flag, [])]
    if isinstance(action, argparse.BooleanOptionalAction):
        return [Use(other, []) for other in action.option_strings if other != flag]
    return []


def _word(action: argparse.Action, value: Any) -> str:
    """Return one value as it would be typed on a command line."""
    if isinstance(value, list | dict):
        raise ValueError("its list must hold only text or numbers")
    if isinstance(value, bool):
        if "LABEL" not in str(action.metavar):
            raise ValueError("it takes a value, and is not a switch to set to true or false")
        return str(value).lower()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    word = str(value)
    if _CONTROL_CHARACTER.search(word):
        raise ValueError(
            f"{brief(word)} holds a tab, line break or other control character; "
            f"{_ABOUT_BACKSLASHES}"
        )
    return word
