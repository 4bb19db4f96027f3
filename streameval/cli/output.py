"""Results go to standard output, and everything else to standard error."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from streameval import storage
from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.analysis.gates import is_only_for_the_total
from streameval.cli import gates
from streameval.cli.messages import say as say
from streameval.errors import InputError
from streameval.files.cautions import cautions
from streameval.metrics.gates import split_end
from streameval.metrics.verdicts import FAILED, PASSED, Verdict
from streameval.report import findings, gate_sentences
from streameval.report.report import MAX_LINES, Report
from streameval.state.labelling import Labelling
from streameval.state.provenance import Provenance
from streameval.words import some_of

GATE_FAILED = 1
FORMATS = "table", "json", "csv", "markdown"


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        say("warning", message)


def add_output(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    group.add_argument("--format", choices=FORMATS, default="table")
    group.add_argument(
        "--metric",
        action="append",
        default=[],
        metavar="NAME",
        help="show this metric too: f2_macro",
    )
    group.add_argument(
        "--all-labels", action="store_true", help=f"list every label, also past {MAX_LINES}"
    )
    group.add_argument("--html", metavar="FILE", help="also write a one-file page with pictures")
    group.add_argument("--title", default="", help="of the report")
    group.add_argument("--intervals", action="store_true", help="show 95%% confidence intervals")
    group.add_argument(
        "--sort", metavar="NAME", help="list groups from the lowest value of this metric"
    )
    group.add_argument(
        "--min-rows", type=int, metavar="N", help="list and judge only groups with this many rows"
    )
    gates.add_gates(parser)
    gates.add_alarms(parser)


def check(arguments: Namespace, template: Accumulator) -> None:
    """Against an empty accumulator, so that a mistyped name costs no reading."""
    empty = Handle(template).with_provenance(Provenance(labelling=Labelling()))
    gates.alarms_in(arguments, empty)
    _extra_values(arguments, empty)
    gates.gate_verdicts(arguments, empty)
    if arguments.sort:
        Handle(template).measures([arguments.sort])
    if arguments.cross and not {"by", "time"} <= set(Handle(template).needed):
        raise InputError("cross=True needs both by= and time=")
    _listing(arguments, template)
    if arguments.html and not (find_spec("matplotlib") and find_spec("jinja2")):
        raise InputError("--html needs its extra: pip install 'streameval[plot]'")


def metrics_asked(arguments: Namespace) -> list[str]:
    """Those that groups and windows have too."""
    return [name for name in arguments.metric if not is_only_for_the_total(name)]


def show(
    arguments: Namespace,
    acc: Accumulator,
    origin: Sequence[str],
    complete: Callable[[Report], Report] = lambda report: report,
) -> int:
    """Print the report, and check the gates and alarms. Returns the exit status."""
    warn(cautions(acc, Handle(acc).provenance.skipped))
    verdicts = gates.gate_verdicts(arguments, acc)
    alarms, alarm_checks = gates.alarms_in(arguments, acc) or (None, None)
    report = acc.report(
        intervals=arguments.intervals, metrics=metrics_asked(arguments), **_listing(arguments, acc)
    )
    extra_metrics, gaps = _extra_values(arguments, acc)
    report = replace(
        complete(report),
        metrics=report.metrics | extra_metrics,
        gaps=gaps,
        cells=_cells(acc, [*report.headline], arguments.last) if arguments.cross else None,
        gates=verdicts or None,
        alarms=alarms,
        alarm_checks=alarm_checks,
        title=arguments.title,
        origin=some_of(origin, 3),
    )
    if arguments.html:  # First, since printing may end in a closed pipe.
        storage.write(arguments.html, report.to_html().encode())
    if arguments.format:
        max_lines = None if arguments.all_labels else MAX_LINES
        print(rendered(report, arguments.format, max_lines), flush=True)
        for alarm in alarms or ():
            if alarm["until"] is None:
                say_alarm(alarm)
    for verdict in [*verdicts, *(alarm_checks or ())]:
        say_verdict(verdict)
    return 0 if report.verdict in (None, PASSED) else GATE_FAILED


def _extra_values(
    arguments: Namespace, acc: Accumulator
) -> tuple[dict[str, float], dict[str, Any] | None]:
    """Return the values that --metric asks for, and the gaps between groups if they are wanted."""
    measures = gates.measures_of(arguments, acc)
    values = {name: measures.value(*split_end(name)) for name in arguments.metric}
    return values, measures.gaps if gates.asks_for_gaps(arguments) else None


def say_verdict(verdict: Verdict) -> None:
    """Say what a gate or alarm left out, and why it did not pass. `say_alarm` tells of a fall."""
    is_gate = "gate" in verdict
    name = verdict["gate"] if is_gate else verdict["alarm"]
    for caution in gate_sentences.cautions_in(verdict):
        say("warning", f"{name}. {caution}", is_plain=True)
    if verdict["verdict"] == FAILED and is_gate:
        say("gate failed", gate_sentences.why_not_passed(verdict), is_plain=True)
    elif verdict["verdict"] not in (PASSED, FAILED):
        say("not passed", gate_sentences.why_not_passed(verdict), is_plain=True)


def say_alarm(alarm: dict[str, Any]) -> None:
    level, _, sentence = findings.of_alarm(alarm).partition(": ")
    say(level.lower(), sentence, is_plain=True)


def _cells(acc: Accumulator, names: list[str], last: int | None) -> list[dict[str, Any]]:
    cells = Handle(acc).cells(last)
    found = zip(cells.keys, cells.rows.tolist(), cells.values(names), strict=True)
    return [{**keys, "rows": rows, "metrics": metrics} for keys, rows, metrics in found]


def _listing(arguments: Namespace, acc: Accumulator) -> dict[str, Any]:
    given = {name: value for name in ("sort", "min_rows") if (value := getattr(arguments, name))}
    if "by" not in (handle := Handle(acc)).needed:
        if arguments.sort or (given and not arguments.require_each):
            raise InputError("--sort and --min-rows apply to groups; make some with by=")
        given = {}
    if handle.over:
        searchable = filter(handle.can_search, arguments.metric)
        given["metric"] = getattr(arguments, "search", None) or next(searchable, "accuracy")
    return given


def rendered(report: Report, format: str, max_lines: int | None) -> str:
    if format == "json":
        return json.dumps(report.to_dict(), indent=2)
    if format == "csv":
        return report.to_csv().removesuffix("\n")
    return report.to_markdown(max_lines) if format == "markdown" else report.to_text(max_lines)
