"""Report on saved states, added together."""

from argparse import ArgumentParser, Namespace

from streameval.cli import output, states


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("states", nargs="+", metavar="STATE")
    output.add_output(parser)


def run(arguments: Namespace) -> int:
    return output.show(arguments, *states.load_merged(arguments.states))
