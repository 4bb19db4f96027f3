"""The report command on a saved collection."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace

from streameval.accumulators.collection import Collection
from streameval.accumulators.member_names import by_member
from streameval.cli import gates, output
from streameval.errors import InputError
from streameval.metrics.verdicts import PASSED
from streameval.report.collection import CollectionReport
from streameval.report.report import MAX_LINES

_BY_MEMBER = ("require", "require_each", "alarm")
"""The flags whose values start with a member's name, besides --metric."""
_FOR_ALL_MEMBERS = (
    "states",
    "allow_overlap",
    "accept_gaps",
    "on_bad_row",
    "format",
    "metric",
    "all_labels",
    "title",
    "intervals",
)


def show(arguments: Namespace, defaults: Namespace, collection: Collection) -> int:
    """Print every member's report and the verdicts on its gates, and return the exit status."""
    for flag, default in vars(defaults).items():
        if flag not in (*_BY_MEMBER, *_FOR_ALL_MEMBERS) and getattr(arguments, flag) != default:
            raise InputError(
                f"--{flag.replace('_', '-')} applies to one member of a Collection; choose it with "
                "--member"
            )
    conditions = {flag: by_member(collection, getattr(arguments, flag)) for flag in _BY_MEMBER}
    checks = {}
    for name, member in collection.items():
        member.accept(gaps=arguments.accept_gaps, skipped_rows=arguments.on_bad_row == "skip")
        own = {flag: conditions[flag].get(name, []) for flag in _BY_MEMBER}
        checks[name] = gates.checks_of(Namespace(**vars(arguments) | own))
    report = collection.report(
        intervals=arguments.intervals, metrics=arguments.metric, checks=checks
    )
    if arguments.title:
        report = CollectionReport(
            {
                name: replace(each, title=f"{arguments.title}: {name}")
                for name, each in report.members.items()
            }
        )

    max_lines = None if arguments.all_labels else MAX_LINES
    print(output.rendered(report, arguments.format, max_lines), flush=True)
    for name, each in report.members.items():
        for alarm in each.alarms or ():
            if alarm["until"] is None:
                output.say_alarm(alarm | {"metric": f"{name}/{alarm['metric']}"})
        for verdict in [*(each.gates or ()), *(each.alarm_checks or ())]:
            kind = "gate" if "gate" in verdict else "alarm"
            output.say_verdict(verdict | {kind: f"{name}/{verdict[kind]}"})
    return 0 if report.verdict in (None, PASSED) else output.GATE_FAILED
