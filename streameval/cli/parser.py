"""An argument parser that has readable help, and drops no value in silence."""

from __future__ import annotations

import argparse
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from streameval.cli import help_text
from streameval.errors import InputError

_GIVEN = "_given"
"""The attribute of the parsed arguments that has the first value of each flag."""


class Parser(argparse.ArgumentParser):
    """A parser that refuses a second value for a flag, where argparse would keep the last.

    Its help opens with `examples`, which are command lines by their purpose, and then lists the
    `common_flags` before the others.
    """

    def __init__(
        self,
        prog: str,
        *,
        examples: Mapping[str, str],
        common_flags: Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(prog, add_help=False, **kwargs)
        self.examples = examples
        self.common_flags = common_flags
        self.commands: dict[str, Parser] = {}
        self.add_argument("-h", "--help", action="help", help="Show this help and exit.")
        self.register("action", None, _StoreOnce)
        self.register("action", argparse.BooleanOptionalAction, _SwitchOnce)

    def sections(self) -> help_text.Sections:
        """Return the description of each command, argument and flag, under the help's headings."""
        positionals, ungrouped, *groups = self._action_groups
        common = [self._option_string_actions[flag] for flag in self.common_flags]
        sections = {}
        if self.commands:
            sections["commands"] = {
                name: command.description or "" for name, command in self.commands.items()
            }
        else:
            sections["arguments"] = help_text.descriptions(positionals._group_actions)
        sections["common options"] = help_text.descriptions(common)
        for group in (*groups, ungrouped):
            title = "other options" if group is ungrouped else str(group.title)
            others = [action for action in group._group_actions if action not in common]
            sections[title] = help_text.descriptions(others)
        return {title: entries for title, entries in sections.items() if entries}

    def format_help(self) -> str:
        opening = [f"usage: {self.usage}", self.description or ""]
        return help_text.render(opening, self.examples, self.sections(), self.epilog)

    def error(self, message: str) -> NoReturn:
        command = f"{self.prog} COMMAND" if self.commands else self.prog
        if self.commands:
            message += f"\nThe commands are {', '.join(self.commands)}."
        super().error(f"{message}\nRun '{command} --help' for examples and options.")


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
