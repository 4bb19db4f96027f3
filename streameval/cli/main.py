"""The entry point: chooses a command, and turns errors into exit statuses."""

from __future__ import annotations

import io
import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib.util import find_spec

from streameval import __version__
from streameval.cli import compare, follow, merge, report, score, slices, threshold
from streameval.cli.output import say
from streameval.cli.parser import Parser
from streameval.errors import StreamevalError

COMMANDS = (score, compare, slices, threshold, follow, merge, report)
BAD_INPUT, INTERNAL_ERROR, INTERRUPTED, PIPE_CLOSED = 2, 3, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(
        "streameval",
        description="Score a classifier's predictions, in files of any size.",
        epilog="Exit status: 0 done, 1 a gate or alarm, 2 bad input or usage, 3 an internal error.",
    )
    parser.add_argument("--version", action="version", version=f"streameval {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in COMMANDS:
        name, about = command.__name__.rpartition(".")[2], command.__doc__
        own = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        own.set_defaults(run=command.run)
        command.configure(own)
    try:
        arguments = parser.parse_args(argv)
    except StreamevalError as error:
        say("error", str(error))
        return BAD_INPUT
    if not (all(map(find_spec, ("pyarrow", "rich", "prometheus_client")))):
        say("error", "the command needs its extra: pip install 'streameval[cli]'")
        return BAD_INPUT
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal may not have every label's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say("warning", str(message))
            return int(arguments.run(arguments))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (StreamevalError, OSError) as error:
        say("error", str(error))
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception:
        traceback.print_exc()
        say("error", "this is a fault in streameval, not in the input")
        return INTERNAL_ERROR
