"""Report on saved states, added together."""

from argparse import ArgumentParser, Namespace

from streameval.accumulators.windowed import Windowed
from streameval.cli import gates, output, states
from streameval.errors import InputError
from streameval.files.cells.spelling import scalar
from streameval.files.saved_states import check_dimensions, load_merged
from streameval.files.targets import check_target


def configure(parser: ArgumentParser) -> None:
    states.add_states(parser)
    gates.add_acceptance(parser)
    parser.add_argument(
        "--on-bad-row",
        choices=["skip"],
        help="let gates and alarms pass although the follower left out bad rows",
    )
    group = parser.add_argument_group(
        "groups and windows, which the state must have been saved with"
    )
    group.add_argument("--by", nargs="*", metavar="COL", help="insist on these groups")
    group.add_argument("--time", nargs="?", const="", metavar="COL", help="insist on windows")
    group.add_argument("--every", metavar="SPAN", help="join the buckets into longer ones")
    output.add_output(parser)


def run(arguments: Namespace) -> int:
    check_target(arguments.html, arguments.states)
    acc = load_merged(arguments.states, arguments.allow_overlap)
    acc.accept(gaps=arguments.accept_gaps, skipped_rows=arguments.on_bad_row == "skip")
    needs_windows = bool(arguments.every) or arguments.time is not None
    check_dimensions(acc, arguments.by, needs_windows)
    if arguments.every:
        if not isinstance(acc, Windowed):
            raise InputError("every= needs a state whose outer wrapper is Windowed")
        acc = acc.coarsened(scalar(arguments.every))
    output.check(arguments, acc.empty_like())
    return output.show(arguments, acc, arguments.states)
