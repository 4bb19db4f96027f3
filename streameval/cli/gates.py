"""The flags that ask for gates and alarms, and the verdicts on them."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import Any

from streameval.accumulators.base import Accumulator, snapshot_of
from streameval.accumulators.handle import Handle
from streameval.analysis.alarms import Alarms, judge_alarms
from streameval.analysis.gates import Judge, Measures
from streameval.errors import InputError, brief
from streameval.files.cells import spelling
from streameval.metrics import gaps
from streameval.metrics.gates import Gate, split_end
from streameval.metrics.verdicts import Verdict
from streameval.words import key_text


def add_gates(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("gates, which exit with 1 unless they are known to hold")
    several: dict[str, Any] = {"action": "append", "default": [], "metavar": "GATE"}
    group.add_argument("--require", **several, help='this must hold: "f1_macro>=0.8"')
    group.add_argument("--require-each", **several, help="this must, in every group and window")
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
    parser.add_argument(
        "--accept-gaps",
        action="store_true",
        help="let gates and alarms pass although the follower recorded gaps in its log",
    )


def gate_verdicts(arguments: Namespace, acc: Accumulator, is_final: bool = True) -> list[Verdict]:
    """Judge the gates. The number of rows is tested only if the count `is_final`."""
    if arguments.last is not None and not arguments.require_each:
        raise InputError("last= applies to --require-each")
    if not (arguments.require or arguments.require_each or arguments.expect_rows is not None):
        return []
    gates = [Gate.parse(text) for text in arguments.require]
    judge = Judge(
        snapshot_of(acc), gates, arguments.min_rows or 1, _reference_group(arguments, acc)
    )
    verdicts = [judge.of_total(gate) for gate in gates]
    if arguments.expect_rows is not None and is_final:
        verdicts.append(judge.of_row_count(arguments.expect_rows))
    for text in arguments.require_each:
        verdicts.append(judge.of_each(Gate.parse(text), arguments.cross, arguments.last))
    return verdicts


def alarms_in(arguments: Namespace, acc: Accumulator) -> Alarms | None:
    """Judge the alarms, if any were asked for."""
    given = {"reference": arguments.alarm_reference, "horizon": arguments.alarm_horizon}
    given = {name: value for name, value in given.items() if value is not None}
    if not arguments.alarm:
        if given:
            raise InputError(f"--alarm-{next(iter(given))} needs --alarm")
        return None
    if getattr(arguments, "weight", None):
        raise InputError("alarms count whole rows, so they take no sample_weight=")
    gated = {Gate.parse(text).name for text in arguments.require}
    doubts = Handle(acc).provenance.doubts(gated, has_windows=True)
    return judge_alarms(snapshot_of(acc), arguments.alarm, doubts, **given)


def measures_of(arguments: Namespace, acc: Accumulator) -> Measures:
    return Measures(snapshot_of(acc), arguments.min_rows or 1, _reference_group(arguments, acc))


def asks_for_gaps(arguments: Namespace) -> bool:
    """Return whether the report should compare the groups' selection and error rates."""
    names = [*arguments.metric, *(Gate.parse(text).name for text in arguments.require)]
    is_named = any(split_end(name)[0] in gaps.NAMES for name in names)
    return arguments.gaps or is_named or arguments.reference is not None


def _reference_group(arguments: Namespace, acc: Accumulator) -> Any:
    text = arguments.reference
    if text is None or not acc.rows or "by" not in Handle(acc).needed:
        return ...
    keys = Handle(acc).keys("by").tolist()
    spellings = {text, key_text(spelling.key(text)), text.replace(",", " / ")}
    for key in keys:
        if key_text(key) in spellings:
            return key
    raise InputError(f"--reference {brief(text)} is none of the groups, {brief(keys)}")
