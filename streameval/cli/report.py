"""Print the report of a saved state, or of several merged."""

from argparse import ArgumentParser, Namespace

from streameval.accumulators.collection import Collection
from streameval.accumulators.member_names import unknown_member
from streameval.accumulators.windowed import Windowed
from streameval.cli import collection, gates, output, states
from streameval.errors import InputError
from streameval.files.cells.spelling import scalar
from streameval.files.saved_states import check_dimensions, load_merged_of_any_kind
from streameval.files.targets import check_target

USAGE = "STATE... [options]"
EXAMPLES = {
    "Print the report of a state that score --save wrote": ("streameval report monday.state"),
    "Report on two states together, as JSON": (
        "streameval report monday.state tuesday.state --format json"
    ),
    "Exit with 1 if accuracy is below 0.8": (
        'streameval report monday.state --require "accuracy>=0.8"'
    ),
}
COMMON_FLAGS = ("--metric", "--intervals", "--require", "--format", "--html")


def configure(parser: ArgumentParser) -> None:
    states.add_states(parser)
    gates.add_acceptance(parser)
    parser.add_argument(
        "--on-bad-row",
        choices=["skip"],
        help="Let gates and alarms pass even though follow skipped bad rows. Default: skipped "
        "rows make them inconclusive.",
    )
    parser.add_argument(
        "--member",
        metavar="NAME",
        help="Report only this member of a saved Collection. Default: report every member, and "
        "take names such as loss/mean.",
    )
    group = parser.add_argument_group("saved groups and time windows")
    group.add_argument(
        "--by",
        nargs="*",
        metavar="COL",
        help="Stop with an error unless the state was saved with groups, by these columns if "
        "you name any. Saved groups are reported without this flag too.",
    )
    group.add_argument(
        "--time",
        nargs="?",
        const="",
        metavar="COL",
        help="Stop with an error unless the state was saved with time windows. Saved windows "
        "are reported without this flag too.",
    )
    group.add_argument(
        "--every",
        metavar="SPAN",
        help="Combine the saved windows into longer ones of this length, such as day. "
        "Default: the length that they were saved with.",
    )
    output.add_output(parser, has_slices=True)
    output.add_gains(parser)


def _defaults() -> Namespace:
    """Return the value that each flag has when it is not given."""
    parser = ArgumentParser()
    configure(parser)
    return parser.parse_args(["STATE"])


def run(arguments: Namespace) -> int:
    check_target(arguments.html, arguments.states)
    check_target(arguments.markdown, arguments.states)
    acc = load_merged_of_any_kind(arguments.states, arguments.allow_overlap)
    if isinstance(acc, Collection):
        if arguments.member is None:
            return collection.show(arguments, _defaults(), acc)
        if arguments.member not in acc:
            raise unknown_member(acc, arguments.member)
        acc = dict(acc.items())[arguments.member]
    elif arguments.member is not None:
        raise InputError("--member does not apply, since this state is not a Collection")
    acc.accept(gaps=arguments.accept_gaps, skipped_rows=arguments.on_bad_row == "skip")
    needs_windows = bool(arguments.every) or arguments.time is not None
    check_dimensions(acc, arguments.by, needs_windows)
    if arguments.every:
        if not isinstance(acc, Windowed):
            raise InputError("every= needs a state whose outer wrapper is Windowed")
        acc = acc.coarsened(scalar(arguments.every))
    output.check(arguments, acc.empty_like())
    return output.show(arguments, acc, arguments.states)
