"""Laying out the text of `--help`, in the same way on every version of Python."""

from __future__ import annotations

import shutil
import textwrap
from argparse import Action
from collections.abc import Iterable, Mapping, Sequence

Sections = dict[str, dict[str, str]]
"""For each heading, the description of each flag."""

_MAX_WIDTH = 100
_MIN_WIDTH = 50
_DESCRIPTION_COLUMN = 24


def descriptions(actions: Iterable[Action]) -> dict[str, str]:
    """Return each argument's description, by the way that the argument is typed."""
    # argparse wants a percent sign to be doubled.
    return {_synopsis(action): (action.help or "").replace("%%", "%") for action in actions}


def render(
    opening: Sequence[str], examples: Mapping[str, str], sections: Sections, closing: str | None
) -> str:
    """Return a help text, wrapped to the terminal. Examples stay on one line, to be copied."""
    width = max(_MIN_WIDTH, min(shutil.get_terminal_size().columns - 1, _MAX_WIDTH))
    blocks = [textwrap.fill(paragraph, width) for paragraph in opening]
    shown = [f"  # {purpose}\n  {command}" for purpose, command in examples.items()]
    blocks.append("examples:\n" + "\n\n".join(shown))
    for title, entries in sections.items():
        lines = [_entry(name, description, width) for name, description in entries.items()]
        blocks.append("\n".join([f"{title}:", *lines]))
    if closing:
        blocks.append(textwrap.fill(closing, width))
    return "\n\n".join(blocks) + "\n"


def _synopsis(action: Action) -> str:
    """Return an argument as it is typed, such as "--by COL..."."""
    flags = ", ".join(action.option_strings)
    if action.nargs == 0:
        return flags
    value = "|".join(action.choices) if action.choices else str(action.metavar)
    if action.nargs in ("+", "*"):
        value += "..."
    if action.nargs in ("?", "*"):
        value = f"[{value}]"
    return f"{flags} {value}".strip()


def _entry(name: str, description: str, width: int) -> str:
    """Return a name with its description beside it, or below it if the name is long."""
    indent = " " * _DESCRIPTION_COLUMN
    text = textwrap.fill(
        description, width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )
    label = f"  {name}  "
    if len(label) > _DESCRIPTION_COLUMN:
        return f"  {name}\n{text}"
    return label + text[len(label) :]
