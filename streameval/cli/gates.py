"""The flags that ask for gates and alarms, and the `Checks` that they describe."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import Any

from streameval.errors import InputError
from streameval.files.cells import spelling
from streameval.report.checks import Checks, SpelledGroup
from streameval.words import key_text


def add_gates(parser: ArgumentParser) -> None:
    """Add the flags for gates, and for the gaps between groups."""
    group = parser.add_argument_group("gates, which exit with 1 unless they are known to hold")
    repeatable: dict[str, Any] = {"action": "append", "default": [], "metavar": "GATE"}
    group.add_argument("--require", **repeatable, help='this must hold: "f1_macro>=0.8"')
    group.add_argument("--require-each", **repeatable, help="this must, in every group and window")
    group.add_argument("--cross", action="store_true", help="judge each group in each window")
    group.add_argument("--last", type=int, metavar="N", help="judge only the newest N windows")
    group.add_argument("--expect-rows", type=int, metavar="N", help="N rows must be counted")
    group.add_argument(
        "--gaps", action="store_true", help="compare groups' selection and error rates"
    )
    group.add_argument("--reference", metavar="GROUP", help="the group that gaps are from")


def add_alarms(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("alarms, which exit with 1 while they last or are in doubt")
    group.add_argument(
        "--alarm",
        action="append",
        default=[],
        metavar="CONDITION",
        help='"recall>=0.9"; or recall, to hold it to the reference windows',
    )
    group.add_argument(
        "--alarm-reference", type=int, metavar="N", help="the first N windows (default: 30)"
    )
    group.add_argument(
        "--alarm-horizon",
        type=int,
        metavar="N",
        help="5%% of runs of N windows may have a false alarm (default: 500, or --keep)",
    )


def add_acceptance(parser: ArgumentParser) -> None:
    """Add the flag that accepts the gaps in a follower's log."""
    parser.add_argument(
        "--accept-gaps",
        action="store_true",
        help="let gates and alarms pass although the follower recorded gaps in its log",
    )


def checks_of(arguments: Namespace) -> Checks:
    """Return the gates and alarms that the flags ask for."""
    if arguments.alarm and getattr(arguments, "weight", None):
        raise InputError("alarms count whole rows, so they take no sample_weight=")
    return Checks(
        require=arguments.require,
        require_each=arguments.require_each,
        cross=arguments.cross,
        last=arguments.last,
        expect_rows=arguments.expect_rows,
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
