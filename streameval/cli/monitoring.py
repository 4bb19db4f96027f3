"""The flags that ask for alarms, and what late labels add to a report."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from streameval.accumulators.handle import Handle
from streameval.errors import InputError
from streameval.report.report import Report

if TYPE_CHECKING:
    from streameval.sources.cells.feeder import Outcome


def add_alarms(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("alarms, which exit with 1 while they last")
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


def alarms_in(arguments: Namespace, outcome: Outcome) -> list[dict[str, Any]] | None:
    given = {"reference": arguments.alarm_reference, "horizon": arguments.alarm_horizon}
    given = {name: value for name, value in given.items() if value is not None}
    if not arguments.alarm:
        if given:
            raise InputError(f"--alarm-{next(iter(given))} needs --alarm")
        return None
    handle = Handle(outcome.acc)
    if (clock := handle.clock) is None:
        raise InputError("--alarm watches windows; make some with time=")
    if getattr(arguments, "weight", None):
        raise InputError("alarms count whole rows, so they take no sample_weight=")
    waiting = map(clock.shown, outcome.labelling.waiting().tolist()) if outcome.labelling else ()
    return list(handle.with_keys("time").alarms(*arguments.alarm, waiting=waiting, **given))


def labelling_in(outcome: Outcome) -> dict[str, Any] | None:
    """As a report has it."""
    if (labelling := outcome.labelling) is None:
        return None
    handle, windows = Handle(outcome.acc), []
    if clock := handle.clock:
        found = labelling.in_windows_of(clock, handle.keep).windows()
        starts = handle.starts(clock.numbers(np.array(list(found), np.int64))) if found else []
        windows = [{"start": at, **each} for at, each in zip(starts, found.values(), strict=True)]
    return labelling.overall() | {"windows": windows}


def with_labelling(report: Report, outcome: Outcome) -> Report:
    if (labelling := labelling_in(outcome)) is None:
        return report
    waiting = {each["start"] for each in labelling["windows"] if each["waiting"]}
    windows = report.windows and [w | {"is_waiting": w["start"] in waiting} for w in report.windows]
    return replace(report, labelling=labelling, windows=windows)


def labelling_of_the_present(outcome: Outcome) -> dict[str, Any] | None:
    handle = Handle(outcome.acc)
    if not (outcome.labelling and handle.clock) or (number := handle.present_window()) is None:
        return None
    return outcome.labelling.windows().get(int(handle.clock.starts(np.array([number]))[0]))
