"""Merge saved states into one, as if their rows had been scored together."""

from argparse import ArgumentParser, Namespace

from streameval.cli import states
from streameval.files.saved_states import load_merged_of_any_kind
from streameval.files.targets import check_state_target

USAGE = "STATE... -o STATE [options]"
EXAMPLES = {
    "Merge two states that score --save wrote": (
        "streameval merge monday.state tuesday.state -o both.state"
    ),
    "Add a day to a running total": ("streameval merge total.state tuesday.state -o total.state"),
}
COMMON_FLAGS = ("--save",)


def configure(parser: ArgumentParser) -> None:
    states.add_states(parser)
    parser.add_argument(
        "-o",
        "--save",
        required=True,
        metavar="STATE",
        help="State file to write the merged counts to. Required.",
    )


def run(arguments: Namespace) -> int:
    check_state_target(arguments.save)
    load_merged_of_any_kind(arguments.states, arguments.allow_overlap).save(arguments.save)
    return 0
