"""Results go to standard output, and everything else to standard error."""

from __future__ import annotations

import json
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib.util import find_spec
from math import nan
from typing import Any

from streameval import storage
from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.cli.options import COLUMN_FLAGS
from streameval.errors import InputError
from streameval.metrics.arithmetic import ratio
from streameval.metrics.gates import Gate, split_end
from streameval.report.report import MAX_LINES, Report
from streameval.report.text import printable
from streameval.sources.cautions import cautions

GATE_FAILED = 1

_SAME = (
    "labels|positive|negative|ignore|threshold|scores|top_k|curves|calibration|ranking|max_bins|truth|"
    "ids?|"
    "on_bad_row|ignore_case|encoding|by|time|every|keep|unit|max_groups|tags|scheme|"
    "where|unknown|extract|time_format|sheet|timezone|against|cluster"
)
_KEYWORD = re.compile(
    rf"(?<![\w'/])({'|'.join([*COLUMN_FLAGS, _SAME])})="
    r'(?![^\s\'"]*/)(?:(True)|"(\w+)"|(?=([\w\'\[-])))?'
)
_CLASS = re.compile(r"use (Binary|Multiclass|Multilabel)\b")


def say(level: str, message: str) -> None:
    """The library's messages name keywords, which become flags here. Paths are left alone."""

    def flag(found: re.Match[str]) -> str:
        name = "--" + COLUMN_FLAGS.get(found[1], found[1]).replace("_", "-")
        return f"{name} {found[3] or ''}" if found[3] or found[4] else name

    message = message.replace("use se.Jackknife", "use --jackknife, or --cluster COL")
    message = re.sub(r"\b(pred|score)_[ab]=", r"y_\1=", message)
    message = _CLASS.sub(lambda found: f"use --task {found[1].lower()}", message)
    print(f"streameval: {level}: {printable(_KEYWORD.sub(flag, message))}", file=sys.stderr)


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        say("warning", message)


def add_output(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    group.add_argument("--format", choices=("table", "json", "csv", "markdown"), default="table")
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
    group.add_argument(
        "--require",
        action="append",
        default=[],
        metavar="GATE",
        help='exit with 1 unless this holds: "f1_macro>=0.8"',
    )
    group.add_argument("--html", metavar="FILE", help="also write a one-file page with pictures")
    group.add_argument("--intervals", action="store_true", help="show 95%% confidence intervals")
    group.add_argument(
        "--sort", metavar="NAME", help="list groups from the lowest value of this metric"
    )
    group.add_argument(
        "--min-rows", type=int, metavar="N", help="list only groups with this many rows"
    )
    group.add_argument(
        "--expect-rows", type=int, metavar="N", help="exit with 1 unless N rows were counted"
    )


def check(arguments: Namespace, template: Accumulator) -> None:
    """Against an empty accumulator, so that a mistyped name costs no reading."""
    gated = [Gate.parse(text).name for text in arguments.require]
    for name in [*arguments.metric, *gated]:
        _measure(template, {}, name)
    if arguments.sort:
        Handle(template).measures([arguments.sort])
    _listing(arguments, template)
    if arguments.html and not (find_spec("matplotlib") and find_spec("jinja2")):
        raise InputError("--html needs its extra: pip install 'streameval[plot]'")


def show(arguments: Namespace, acc: Accumulator, skipped: Mapping[str, int]) -> int:
    """Print the report, and check the gates. Returns the exit status."""
    warn(cautions(acc, skipped))
    measured = {
        gate: _measure(acc, skipped, gate.name, is_gated=True)
        for gate in map(Gate.parse, arguments.require)
    }
    asked = [
        name for name in arguments.metric if name != "skipped_share" and not split_end(name)[1]
    ]
    report = acc.report(intervals=arguments.intervals, metrics=asked, **_listing(arguments, acc))
    more = {name: _measure(acc, skipped, name) for name in arguments.metric}
    report = replace(report, skipped=sum(skipped.values()), metrics=report.metrics | more)
    if arguments.html:  # First, since printing may end in a closed pipe.
        storage.write(arguments.html, report.to_html().encode())
    if arguments.format:
        max_lines = None if arguments.all_labels else MAX_LINES
        print(rendered(report, arguments.format, max_lines), flush=True)
    failures = [gate.failure(value) for gate, value in measured.items() if not gate.passes(value)]
    if arguments.expect_rows not in (None, report.rows):
        failures.append(f"expected {arguments.expect_rows:,} rows, but counted {report.rows:,}")
    for failure in failures:
        say("gate failed", failure)
    return GATE_FAILED if failures else 0


def _measure(
    acc: Accumulator, skipped: Mapping[str, int], name: str, is_gated: bool = False
) -> float:
    if name == "skipped_share":
        return float(ratio(sum(skipped.values()), sum(skipped.values()) + acc.rows))
    if name == "unanswered" and any(cause.endswith("prediction") for cause in skipped):
        return nan  # The rows that it would have counted are gone.
    return Handle(acc).measure(name, is_gated)


def _listing(arguments: Namespace, acc: Accumulator) -> dict[str, Any]:
    given = {name: value for name in ("sort", "min_rows") if (value := getattr(arguments, name))}
    if given and "by" not in Handle(acc).needed:
        raise InputError("--sort and --min-rows apply to groups; make some with by=")
    return given


def rendered(report: Report, format: str, max_lines: int | None) -> str:
    if format == "json":
        return json.dumps(report.to_dict(), indent=2)
    if format == "csv":
        return report.to_csv().removesuffix("\n")
    return report.to_markdown(max_lines) if format == "markdown" else report.to_text(max_lines)
