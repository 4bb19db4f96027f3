"""Writes reference/commands.md from the command's own help."""

import argparse
import os
from pathlib import Path
from unittest import mock

from streameval.cli.main import build_parser

HEADING = """\
# Commands

<!-- write_commands.py writes this page. -->

This is the text of each command's `--help`. [Command line](command-line.md) has what all commands share.
"""


def page() -> str:
    parser = build_parser()
    (commands,) = [each for each in parser._actions if isinstance(each, argparse._SubParsersAction)]
    sections = [HEADING]
    with mock.patch.dict(os.environ, COLUMNS="92", NO_COLOR="1"):
        for name, command in commands.choices.items():
            sections.append(f"## streameval {name}\n\n```text\n{command.format_help()}```\n")
    return "\n".join(sections)


if __name__ == "__main__":
    (Path(__file__).parent / "reference" / "commands.md").write_text(page())
