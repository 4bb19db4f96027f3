"""Printing a report to standard output, and its warnings and verdicts to standard error."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from os.path import abspath
from typing import Any

from streameval import storage
from streameval.accumulators.base import Accumulator, overall_values, provenance_of, snapshot_of
from streameval.analysis.gains import overall_table
from streameval.analysis.slices import can_search
from streameval.cli import gates
from streameval.cli.messages import say as say
from streameval.errors import InputError
from streameval.files.data_checks import count_warnings
from streameval.metrics.verdicts import FAILED, PASSED, Verdict
from streameval.metrics.wildcards import refuse_wildcard
from streameval.report import findings, gate_sentences
from streameval.report.checks import metrics_of_parts
from streameval.report.collection import CollectionReport
from streameval.report.report import MAX_LINES, Report
from streameval.state.spec import Spec
from streameval.words import some_of

GATE_FAILED = 1
FORMATS = "table", "json", "csv", "markdown"

_ABOUT_METRIC = (
    "Report this metric as well as the usual ones, such as f2_macro. Repeat the flag for several."
)
_MOST_ORIGINS = 3
"""How many of the files that were read a page names."""


def warn(messages: Iterable[str]) -> None:
    """Print each message as a warning."""
    for message in messages:
        say("warning", message)


def add_output(
    parser: ArgumentParser,
    is_live: bool = False,
    has_slices: bool = False,
    about_metric: str = _ABOUT_METRIC,
) -> None:
    """Add the flags that shape a report, and those for its gates and alarms."""
    group = parser.add_argument_group("output")
    default_format = "live results in place of a report" if is_live else "table"
    group.add_argument(
        "--format",
        choices=FORMATS,
        default="table",
        help=f"Format of the report on standard output. Default: {default_format}.",
    )
    group.add_argument(
        "--metric",
        action="append",
        default=[],
        metavar="NAME",
        help=about_metric,
    )
    group.add_argument(
        "--all-labels",
        action="store_true",
        help=f"List every label in the report. Default: list at most {MAX_LINES}.",
    )
    group.add_argument(
        "--html",
        metavar="FILE",
        help="Also write the report, with charts, to this self-contained HTML file. Default: "
        "write no file.",
    )
    group.add_argument(
        "--markdown",
        metavar="FILE",
        help="Also write the report to this Markdown file, such as for a comment on a pull "
        "request. Default: write no file.",
    )
    group.add_argument(
        "--title",
        metavar="TEXT",
        default="",
        help="Title to show at the top of the report. Default: none.",
    )
    group.add_argument(
        "--intervals",
        action="store_true",
        help="Show 95%% confidence intervals beside the metrics. Default: off.",
    )
    group.add_argument(
        "--sort",
        metavar="NAME",
        help="Sort the --by groups by this metric, from the lowest value. Default: the groups "
        "are not sorted by a metric.",
    )
    group.add_argument(
        "--min-rows",
        type=int,
        metavar="N",
        help="List and judge only the groups that have at least N rows. Default: 1.",
    )
    gates.add_gates(parser, has_slices)
    gates.add_alarms(parser)


def add_gains(parser: ArgumentParser) -> None:
    """Add the flag for the gains table, which is of one model."""
    parser.add_argument(
        "--gains",
        nargs="?",
        type=int,
        const=10,
        metavar="N",
        help="Add a binary task's gains table: the positives, lift and recall in each of N equal "
        "parts of the rows, from the highest scores down. N is 10 if it is left out. Default: no "
        "table.",
    )


def check(arguments: Namespace, template: Accumulator) -> None:
    """Check the output's flags against an empty accumulator, so that a typo costs no reading."""
    gates.checks_of(arguments).validate(template.spec, arguments.metric)
    if arguments.sort:
        refuse_wildcard(arguments.sort)
        overall_values(template, [arguments.sort])
    _listing_options(arguments, template.spec)
    if getattr(arguments, "gains", None) is not None:
        overall_table(snapshot_of(template), arguments.gains)
    others = [arguments.html, getattr(arguments, "save", None)]
    if arguments.markdown and abspath(arguments.markdown) in map(abspath, filter(None, others)):
        raise InputError("--markdown needs a file of its own, which no other flag writes")
    if arguments.html and not (find_spec("matplotlib") and find_spec("jinja2")):
        raise InputError("--html needs its extra: pip install 'streameval[plot]'")


def metrics_asked(arguments: Namespace) -> list[str]:
    """Return the names given to --metric that groups and windows have too."""
    return metrics_of_parts(arguments.metric)


def show(
    arguments: Namespace,
    acc: Accumulator,
    origin: Sequence[str],
    complete: Callable[[Report], Report] | None = None,
) -> int:
    """Print the report and the verdicts on its gates and alarms, and return the exit status.

    `origin` names what the rows were read from, and `complete` may add to the report.
    """
    warn(count_warnings(acc, provenance_of(acc).skipped))
    report = acc.report(
        intervals=arguments.intervals,
        metrics=arguments.metric,
        checks=gates.checks_of(arguments),
        gains=getattr(arguments, "gains", None),
        **_listing_options(arguments, acc.spec),
    )
    if complete is not None:
        report = complete(report)
    report = replace(report, title=arguments.title, origin=some_of(origin, _MOST_ORIGINS))

    if arguments.html:  # First, since printing may end in a closed pipe.
        storage.write(arguments.html, report.to_html().encode())
    max_lines = None if arguments.all_labels else MAX_LINES
    if arguments.markdown:
        storage.write(arguments.markdown, f"{report.to_markdown(max_lines)}\n".encode())
    if arguments.format:
        print(rendered(report, arguments.format, max_lines), flush=True)
        for alarm in report.alarms or ():
            if alarm["until"] is None:
                say_alarm(alarm)
    for verdict in [*(report.gates or ()), *(report.alarm_checks or ())]:
        say_verdict(verdict)
    return 0 if report.verdict in (None, PASSED) else GATE_FAILED


def say_verdict(verdict: Verdict) -> None:
    """Say what a gate or alarm left out, and why it did not pass, unless an alarm was raised."""
    is_gate = "gate" in verdict
    name = verdict["gate"] if is_gate else verdict["alarm"]
    for caution in gate_sentences.cautions_in(verdict):
        say("warning", f"{name}. {caution}", is_plain=True)
    if verdict["verdict"] == FAILED and is_gate:
        say("gate failed", gate_sentences.why_not_passed(verdict), is_plain=True)
    elif verdict["verdict"] not in (PASSED, FAILED):
        say("not passed", gate_sentences.why_not_passed(verdict), is_plain=True)


def say_alarm(alarm: dict[str, Any]) -> None:
    """Say that an alarm was raised, or that it has ended."""
    level, _, sentence = findings.alarm_sentence(alarm).partition(": ")
    say(level.lower(), sentence, is_plain=True)


def _listing_options(arguments: Namespace, spec: Spec) -> dict[str, Any]:
    """Return the arguments of `report` that say which groups and slices it lists, and how."""
    options: dict[str, Any] = {}
    if spec.groups is not None:
        options["sort"] = arguments.sort or None
    elif arguments.sort or (arguments.min_rows and not arguments.require_each):
        raise InputError(
            "--sort and --min-rows apply to groups; name a column to group by with by="
        )
    if spec.slices is not None:
        searchable = (name for name in arguments.metric if can_search(spec, name))
        options["metric"] = getattr(arguments, "search", None) or next(searchable, "accuracy")
    return options


def rendered(report: Report | CollectionReport, format: str, max_lines: int | None) -> str:
    """Return a report as text in one of FORMATS."""
    if format == "json":
        return json.dumps(report.to_dict(), indent=2)
    if format == "csv":
        return report.to_csv().removesuffix("\n")
    if format == "markdown":
        return report.to_markdown(max_lines)
    return report.to_text(max_lines)
