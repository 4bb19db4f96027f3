"""Results go to standard output, and everything else to standard error."""

from __future__ import annotations

import json
import re
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from streameval import storage
from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.accumulators.labelling import Labelling
from streameval.cli import monitoring
from streameval.cli.gates import Measures, add_gates
from streameval.cli.options import COLUMN_FLAGS
from streameval.errors import InputError
from streameval.report import findings
from streameval.report.report import MAX_LINES, Report
from streameval.report.text import printable
from streameval.sources.cautions import cautions

if TYPE_CHECKING:
    from streameval.sources.cells.feeder import Outcome

GATE_FAILED = 1
FORMATS = "table", "json", "csv", "markdown"

_SAME = (
    "labels|positive|negative|ignore|threshold|scores|top_k|curves|calibration|ranking|max_bins|truth|"
    "ids?|"
    "on_bad_row|ignore_case|encoding|by|time|every|keep|unit|max_groups|tags|scheme|"
    "where|unknown|extract|time_format|sheet|timezone|against|cluster|over|bins|last|cross|"
    "max_levels|repeated|unlabelled|wait|rotated|kafka_config"
)
_KEYWORD = re.compile(
    rf"(?<![\w'/])({'|'.join([*COLUMN_FLAGS, _SAME])})="
    r'(?![^\s\'"]*/)(?:(True)|"(\w+)"|(?=([\w\'\[-])))?'
)
_CLASS = re.compile(r"use (Binary|Multiclass|Multilabel)\b")


def say(level: str, message: str, is_plain: bool = False) -> None:
    """The library's messages name keywords, which become flags here. Paths are left alone.

    One that `is_plain` names none, and has the user's own text.
    """

    def flag(found: re.Match[str]) -> str:
        name = "--" + COLUMN_FLAGS.get(found[1], found[1]).replace("_", "-")
        return f"{name} {found[3] or ''}" if found[3] or found[4] else name

    if not is_plain:
        message = message.replace("use se.Jackknife", "use --jackknife, or --cluster COL")
        message = re.sub(r"\b(pred|score)_[ab]=", r"y_\1=", message)
        message = _CLASS.sub(lambda found: f"use --task {found[1].lower()}", message)
        message = _KEYWORD.sub(flag, message)
    print(f"streameval: {level}: {printable(message)}", file=sys.stderr)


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
    add_gates(parser)
    monitoring.add_alarms(parser)


def check(arguments: Namespace, template: Accumulator) -> None:
    """Against an empty accumulator, so that a mistyped name costs no reading."""
    from streameval.sources.cells.feeder import Outcome

    measures = Measures(arguments, nothing := Outcome(template, Counter(), Labelling()))
    monitoring.alarms_in(arguments, nothing)
    list(map(measures.value, arguments.metric))
    list(measures.verdicts())
    if arguments.sort:
        Handle(template).measures([arguments.sort])
    if arguments.cross and not {"by", "time"} <= set(Handle(template).needed):
        raise InputError("cross=True needs both by= and time=")
    _listing(arguments, template)
    if arguments.html and not (find_spec("matplotlib") and find_spec("jinja2")):
        raise InputError("--html needs its extra: pip install 'streameval[plot]'")


def metrics_asked(arguments: Namespace) -> list[str]:
    """Those that groups and windows have too."""
    return [name for name in arguments.metric if not Measures.is_the_commands(name)]


def show(
    arguments: Namespace, outcome: Outcome, origin: Sequence[str],
    complete: Callable[[Report], Report] = lambda report: report,
) -> int:  # fmt: skip
    """Print the report, and check the gates. Returns the exit status."""
    acc, skipped, _ = outcome
    warn(cautions(acc, skipped))
    measures, asked = Measures(arguments, outcome), metrics_asked(arguments)
    verdicts = list(measures.verdicts())
    report = acc.report(intervals=arguments.intervals, metrics=asked, **_listing(arguments, acc))
    report = replace(
        monitoring.with_labelling(complete(report), outcome),
        alarms=monitoring.alarms_in(arguments, outcome),
        skipped=sum(skipped.values()),
        metrics=report.metrics | {name: measures.value(name) for name in arguments.metric},
        gaps=measures.gaps,
        cells=_cells(acc, [*report.headline], arguments.last) if arguments.cross else None,
        gates=[gate for gate, _ in verdicts] or None,
        title=arguments.title,
        origin=", ".join(origin[:3]) + f" and {len(origin) - 3:,} more" * (len(origin) > 3),
    )
    if arguments.html:  # First, since printing may end in a closed pipe.
        storage.write(arguments.html, report.to_html().encode())
    if arguments.format:
        max_lines = None if arguments.all_labels else MAX_LINES
        print(rendered(report, arguments.format, max_lines), flush=True)
    for gate, failure in verdicts:
        if unjudged := findings.unjudged_in(gate):
            say("warning", f"{gate['gate']}. {unjudged}", is_plain=True)
        if not gate["passed"]:
            say("gate failed", failure, is_plain=True)
    lasting = [each for each in report.alarms or () if each["until"] is None]
    for alarm in lasting if arguments.format else ():
        say_alarm(alarm)
    return GATE_FAILED if lasting or not all(gate["passed"] for gate, _ in verdicts) else 0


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
