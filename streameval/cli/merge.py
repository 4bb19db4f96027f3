"""Add saved states together."""

from argparse import ArgumentParser, Namespace

from streameval.cli import states
from streameval.files.saved_states import load_merged
from streameval.files.targets import check_state_target


def configure(parser: ArgumentParser) -> None:
    states.add_states(parser)
    parser.add_argument(
        "-o", "--save", required=True, metavar="STATE", help="where to save the sum"
    )


def run(arguments: Namespace) -> int:
    check_state_target(arguments.save)
    load_merged(arguments.states, arguments.allow_overlap).save(arguments.save)
    return 0
