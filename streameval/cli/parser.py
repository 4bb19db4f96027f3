"""An argument parser that has readable help, and drops no value in silence."""

from __future__ import annotations

import argparse
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from streameval.cli import help_text, settings_file
from streameval.cli.messages import say
from streameval.errors import InputError

_GIVEN = "_given"
"""The attribute of the parsed arguments that has the first value of each flag."""

_CONDITIONS = ("require", "require_each", "alarm")
"""The flags whose values in a settings file are never replaced without a warning."""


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
        self._all_commands: Mapping[str, Parser] = {}
        self._given: set[argparse.Action] = set()
        self.add_argument("-h", "--help", action="help", help="Show this help and exit.")
        self.register("action", None, _StoreOnce)
        self.register("action", argparse.BooleanOptionalAction, _SwitchOnce)

    def add_config(self, commands: Mapping[str, Parser]) -> None:
        """Let a file give any argument of this command, which is one of `commands`.

        The parsed arguments then have `given`, the names of those that were typed or in the file.
        """
        self._all_commands = commands
        self.add_argument(
            "--config",
            metavar="FILE",
            help="TOML file of settings. Its keys are the long flags' names, and files for the "
            "input. Flags on the command line override it. Default: read no settings file.",
        )

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if not self._all_commands:
            return super().parse_known_args(args, namespace)
        # What is required may be in the settings file, so it is checked after that is read.
        required = [action for action in self._actions if action.required]
        self._given = set()
        try:
            for action in required:
                action.required = False
            arguments, unknown = super().parse_known_args(args, namespace)
        finally:
            for action in required:
                action.required = True
        arguments.config_words = []
        if arguments.config is not None:
            self._apply_settings(arguments)
        missing = [_name_of(action) for action in required if action not in self._given]
        if missing:
            place = f", as flags or in {arguments.config}" if arguments.config else ""
            self.error(f"the following arguments are required{place}: {', '.join(missing)}")
        arguments.given = {action.dest for action in self._given}
        return arguments, unknown

    def _get_values(self, action: argparse.Action, arg_strings: list[str]) -> Any:
        """Note which arguments are typed, since a typed value may equal the default."""
        if action.option_strings or arg_strings:
            self._given.add(action)
        return super()._get_values(action, arg_strings)

    def _apply_settings(self, arguments: argparse.Namespace) -> None:
        """Set each argument that the settings file has, unless the command line overrides it."""
        path = arguments.config
        typed = set(self._given)
        for setting in settings_file.read(path, self, self._all_commands):
            action = setting.action
            rivals = self._rivals_of(action)
            try:
                uses = settings_file.uses_of(setting)
                values = [self._converted(action, use.words) for use in uses]
            except (ValueError, argparse.ArgumentError) as error:
                reason = getattr(error, "message", error)
                raise InputError(f"{path}: {setting.key}: {reason}") from None
            words = [word for use in uses for word in use.words]
            if action in typed or rivals & typed:
                _warn_of_dropped_conditions(arguments, action, words)
                continue
            for use, value in zip(uses, values, strict=True):
                if rival := next(iter(rivals & self._given), None):
                    raise InputError(
                        f"{path}: {setting.key} cannot go with {rival.dest}; give one of them"
                    )
                action(self, arguments, value, use.flag)
                self._given.add(action)
            arguments.config_words += words

    def _converted(self, action: argparse.Action, words: list[str]) -> Any:
        """Return the value of a flag that these words follow, none of which is taken for a flag."""
        values = [self._get_value(action, word) for word in words]
        for value in values:
            self._check_value(action, value)
        if action.nargs in (None, "?"):
            return values[0] if values else action.const
        return values

    def _rivals_of(self, action: argparse.Action) -> set[argparse.Action]:
        """Return the flags that cannot be given together with this one."""
        groups = [group._group_actions for group in self._mutually_exclusive_groups]
        return {other for group in groups if action in group for other in group} - {action}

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

    def withdraw(self, flags: Sequence[str]) -> None:
        """Stop accepting and listing some flags. The parsed arguments keep their defaults."""
        for flag in flags:
            action = self._option_string_actions.pop(flag)
            self._actions.remove(action)
            for group in self._action_groups:
                if action in group._group_actions:
                    group._group_actions.remove(action)
            self.set_defaults(**{action.dest: action.default})

    def format_help(self) -> str:
        opening = [f"usage: {self.usage}", self.description or ""]
        return help_text.render(opening, self.examples, self.sections(), self.epilog)

    def error(self, message: str) -> NoReturn:
        command = f"{self.prog} COMMAND" if self.commands else self.prog
        if self.commands:
            message += f"\nThe commands are {', '.join(self.commands)}."
        super().error(f"{message}\nRun '{command} --help' for examples and options.")


def _name_of(action: argparse.Action) -> str:
    return "/".join(action.option_strings) or str(action.metavar)


def _warn_of_dropped_conditions(
    arguments: argparse.Namespace, action: argparse.Action, in_file: Sequence[str]
) -> None:
    if action.dest not in _CONDITIONS:
        return
    dropped = [text for text in in_file if text not in getattr(arguments, action.dest)]
    if dropped:
        say(
            "warning",
            f"{_name_of(action)} replaces the list in {arguments.config}, so these are not "
            f"checked: {', '.join(map(repr, dropped))}",
            is_plain=True,
        )


class _StoreOnce(argparse.Action):
    def __call__(
        self, parser: Any, namespace: argparse.Namespace, values: Any, flag: str | None = None
    ) -> None:
        if self.option_strings:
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
