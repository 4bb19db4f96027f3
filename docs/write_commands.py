"""Writes reference/commands.md from the descriptions that the command's own help shows."""

import re
from pathlib import Path

from streameval.cli.main import build_parser
from streameval.cli.parser import Parser

HEADING = """\
# Commands

<!-- write_commands.py writes this page. -->

This page lists each command's examples and options, as `streameval COMMAND --help` does.
`COL` stands for a column's name, and `...` means that you may give several values. A *state* is a
file of saved counts. A *gate* is a condition that the results must meet.
"""

# Markdown would change the dashes of a flag, and the quotes and signs of a typed value.
TYPED_TEXT = re.compile(r'--[a-z][a-z-]*|"[^"]*"|kafka://[A-Z:/]+|\[0, 1\]|\b[a-z0-9]+_\w+')


def page() -> str:
    commands = build_parser().commands
    blocks = [HEADING.rstrip()]
    overview = [
        f"- [`{name}`](#streameval-{name}): {command.description}"
        for name, command in commands.items()
    ]
    blocks.append("\n".join(overview))
    for command in commands.values():
        blocks += blocks_of(command)
    return "\n\n".join(blocks) + "\n"


def blocks_of(command: Parser) -> list[str]:
    """Return the headings, paragraphs and lists that describe one command."""
    examples = [f"# {purpose}\n{line}" for purpose, line in command.examples.items()]
    blocks = [
        f"## {command.prog}",
        str(command.description),
        f"Usage: `{command.usage}`",
        "```text\n" + "\n\n".join(examples) + "\n```",
    ]
    for title, entries in command.sections().items():
        items = [f"- `{name}`: {with_code(text)}" for name, text in entries.items()]
        blocks += [f"### {title.capitalize()}", "\n".join(items)]
    return blocks


def with_code(description: str) -> str:
    """Return a description with its flags and typed values marked as code."""
    return TYPED_TEXT.sub(r"`\g<0>`", description)


if __name__ == "__main__":
    (Path(__file__).parent / "reference" / "commands.md").write_text(page())
