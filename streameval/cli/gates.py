"""The flags that ask for gates and alarms, and the `Checks` that they describe."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import Any

from streameval.files.cells import spelling
from streameval.report.checks import Checks, SpelledGroup
from streameval.words import key_text


def add_gates(parser: ArgumentParser, has_slices: bool = False) -> None:
    """Add the flags for gates, and for the gaps between groups."""
    group = parser.add_argument_group("gates (exit status 1 if one fails or is inconclusive)")
    repeatable: dict[str, Any] = {"action": "append", "default": [], "metavar": "GATE"}
    group.add_argument(
        "--require",
        **repeatable,
        help='Condition that the overall results must meet, such as "f1_macro>=0.8". Add .low '
        "or .high to the metric to test that end of its 95%% confidence interval. Repeat "
        "the flag for several gates.",
    )
    group.add_argument(
        "--require-each",
        **repeatable,
        help="Condition that every group and every time window must meet, such as "
        '"recall>=0.7". Repeat the flag for several gates.',
    )
    group.add_argument(
        "--cross",
        action="store_true",
        help="Report each group within each time window, and apply --require-each to those. "
        "Default: groups and windows are judged separately.",
    )
    group.add_argument(
        "--last",
        type=int,
        metavar="N",
        help="Apply --require-each to only the newest N time windows. Default: all of them.",
    )
    group.add_argument(
        "--expect-rows",
        type=int,
        metavar="N",
        help="Fail unless exactly N rows were counted, to catch missing or repeated data. "
        "Default: accept any number.",
    )
    if has_slices:
        group.add_argument(
            "--fail-on-slices",
            action="store_true",
            help="Fail if the slice search finds a weak slice, or with two models a slice on "
            "which model B is worse than model A. Default: only report such slices.",
        )
    group.add_argument(
        "--gaps",
        action="store_true",
        help="Report fairness gaps, which are the differences in selection rate and error "
        "rates between the --by groups. Default: off.",
    )
    group.add_argument(
        "--reference",
        metavar="GROUP",
        help="Group that the others are compared with in fairness gaps. Default: compare every "
        "pair of groups.",
    )


def add_alarms(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("alarms (exit status 1 if one is raised or is inconclusive)")
    group.add_argument(
        "--alarm",
        action="append",
        default=[],
        metavar="CONDITION",
        help="Raise an alarm when the time windows show that a metric has really got worse. "
        'Give a bound, such as "recall>=0.9", or only a name, such as recall, to compare '
        "with the reference windows. The name drift watches the predicted labels and the scores, "
        "and needs no true labels. Repeat the flag for several alarms. They watch one model, so "
        "a comparison refuses them.",
    )
    group.add_argument(
        "--alarm-reference",
        type=int,
        metavar="N",
        help="Use the first N time windows as the reference, which sets a metric's normal "
        "level. Default: 30.",
    )
    group.add_argument(
        "--alarm-horizon",
        type=int,
        metavar="N",
        help="Keep the chance of any false alarm within N time windows to at most 5%%. "
        "Default: 500, or --keep if that is larger.",
    )


def add_acceptance(parser: ArgumentParser) -> None:
    """Add the flag that accepts the gaps in a follower's log."""
    parser.add_argument(
        "--accept-gaps",
        action="store_true",
        help="Let gates and alarms pass even though follow may have missed rows of its log. "
        "Default: such a gap in the log makes them inconclusive.",
    )


def checks_of(arguments: Namespace) -> Checks:
    """Return the gates and alarms that the flags ask for."""
    return Checks(
        require=arguments.require,
        require_each=arguments.require_each,
        cross=arguments.cross,
        last=arguments.last,
        expect_rows=arguments.expect_rows,
        fail_on_slices=getattr(arguments, "fail_on_slices", False),
        min_rows=arguments.min_rows or 1,
        gaps=arguments.gaps,
        reference=... if arguments.reference is None else _spelled_group(arguments.reference),
        alarms=arguments.alarm,
        alarm_reference=arguments.alarm_reference,
        alarm_horizon=arguments.alarm_horizon,
    )


def _spelled_group(text: str) -> SpelledGroup:
    """Return a group's name, which may be written as in a file, or with commas between parts."""
    as_in_a_file = key_text(spelling.key(text))
    return SpelledGroup(text, frozenset({text, as_in_a_file, text.replace(",", " / ")}))
