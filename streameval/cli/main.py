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
from streameval.cli import compare, follow, merge, rank, report, score, slices, threshold
from streameval.cli.messages import say
from streameval.cli.parser import Parser
from streameval.errors import StreamevalError

COMMANDS = (score, compare, rank, slices, threshold, follow, merge, report)
"""Each is a module with `configure(parser)` and `run(arguments)`.

Its help is made of its docstring, `USAGE`, `EXAMPLES` and `COMMON_FLAGS`.
"""

_EXAMPLES = {
    "Score a file whose columns are named label and prediction": "streameval score predictions.csv",
    "Test whether a new model is better": "streameval compare old.csv --against new.csv",
    "Score a log as it grows": "streameval follow app.jsonl --state live.state",
}

BAD_INPUT = 2
INTERNAL_ERROR = 3
# A shell gives these two statuses to a program that SIGINT or SIGPIPE ends.
INTERRUPTED = 130
PIPE_CLOSED = 141

_MODULES_OF_THE_EXTRA = ("pyarrow", "rich", "prometheus_client")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command that `argv` or the process's arguments name, and return its exit status."""
    typed = sys.argv[1:] if argv is None else argv
    try:
        arguments = build_parser().parse_args(typed)
    except StreamevalError as error:
        say("error", str(error), typed=typed)
        return BAD_INPUT
    if not all(map(find_spec, _MODULES_OF_THE_EXTRA)):
        say("error", "the command needs its extra: pip install 'streameval[cli]'")
        return BAD_INPUT
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal may not have every label's letters.
        sys.stdout.reconfigure(errors="backslashreplace")

    typed = [*typed, *arguments.config_words]

    def say_warning(message: object, *_: object, **__: object) -> None:
        say("warning", str(message), typed=typed)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = say_warning
            return int(arguments.run(arguments))
    except BrokenPipeError:
        # Otherwise Python would fail again when it flushes standard output at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (StreamevalError, OSError) as error:
        say("error", str(error), typed=typed)
        if arguments.config:
            note = f"the settings that were not typed as flags are from {arguments.config}"
            say("note", note, is_plain=True)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception:
        traceback.print_exc()
        say("error", "this is a fault in streameval, not in the input")
        return INTERNAL_ERROR


def build_parser() -> Parser:
    parser = Parser(
        "streameval",
        usage="streameval COMMAND [options]",
        description="Evaluate a classifier's predictions, in files of any size.",
        examples=_EXAMPLES,
        epilog="Run 'streameval COMMAND --help' for a command's options. The exit status is 0 on "
        "success, 1 if a gate or alarm did not pass, 2 for bad input or usage, and 3 for an "
        "internal error.",
    )
    parser.add_argument(
        "--version",
        action="version",
        version=f"streameval {__version__}",
        help="Show the version number and exit.",
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND", prog="streameval")
    for command in COMMANDS:
        name = command.__name__.rpartition(".")[2]
        subparser = subparsers.add_parser(
            name,
            usage=f"streameval {name} {command.USAGE}",
            description=command.__doc__,
            examples=command.EXAMPLES,
            common_flags=command.COMMON_FLAGS,
            allow_abbrev=False,
        )
        subparser.set_defaults(run=command.run)
        command.configure(subparser)
        subparser.add_config(parser.commands)
        parser.commands[name] = subparser
    return parser
