"""Add saved states together."""

from argparse import ArgumentParser, Namespace

from streameval.cli import states


def configure(parser: ArgumentParser) -> None:
    states.add_states(parser)
    parser.add_argument(
        "-o", "--save", required=True, metavar="STATE", help="where to save the sum"
    )


def run(arguments: Namespace) -> int:
    states.check_state_target(arguments.save)
    states.load_merged(arguments.states, arguments.allow_overlap).save(arguments.save)
    return 0
