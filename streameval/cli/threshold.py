"""Choose a binary classifier's threshold, from files or from a saved state."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from streameval import storage
from streameval.accumulators.base import Accumulator, accumulator_of, provenance_of, snapshot_of
from streameval.accumulators.binary import Binary
from streameval.analysis.operating_points import OUTCOME_NAMES, binary_total
from streameval.cli import jobs, options, output, score
from streameval.errors import InputError, brief
from streameval.files.cells import spelling
from streameval.files.data_checks import count_warnings, labelling_warnings
from streameval.files.saved_states import load_merged
from streameval.metrics.metric import Metric
from streameval.report.threshold import ThresholdReport, ThresholdSearch, cost_metric

if TYPE_CHECKING:
    from streameval.files.locations.stores import File

_FLAGS_FOR_ROWS = (
    "true",
    "score",
    "weight",
    "where",
    "truth",
    "positive",
    "negative",
    "ignore",
    "scores",
    "nan",
    "lower_is_positive",
)

USAGE = "FILE... [--score COL] [options]"
EXAMPLES = {
    "Find the threshold with the best F1": (
        "streameval threshold predictions.csv --score probability"
    ),
    "Find the cheapest, if a false negative costs ten false positives": (
        "streameval threshold predictions.csv --score probability --cost fp=1,fn=10"
    ),
    "Find the best recall at 90% precision, from a state saved with scores": (
        'streameval threshold monday.state --maximize recall --require "precision>=0.9"'
    ),
}
COMMON_FLAGS = ("--true", "--score", "--positive", "--maximize", "--cost", "--require", "--format")


def configure(parser: ArgumentParser) -> None:
    score.add_files(parser)
    group = parser.add_argument_group("choice of threshold")
    goal = group.add_mutually_exclusive_group()
    goal.add_argument(
        "--maximize",
        default="f1",
        metavar="METRIC",
        help="Choose the threshold at which this metric is best. Default: f1.",
    )
    goal.add_argument(
        "--cost",
        metavar="fp=1,fn=10",
        help="Choose the threshold with the lowest total cost instead, given the cost of one "
        "false positive (fp) and of one false negative (fn).",
    )
    repeatable: dict[str, Any] = {"action": "append", "default": []}
    group.add_argument(
        "--require",
        **repeatable,
        metavar="GATE",
        help='Consider only thresholds that meet this condition, such as "precision>=0.9". '
        "The exit status is 1 if none does. Repeat the flag for several conditions.",
    )
    group.add_argument(
        "--metric",
        **repeatable,
        metavar="NAME",
        help="Report this metric as well as the usual ones, such as mcc. Repeat the flag for "
        "several.",
    )
    group.add_argument(
        "--format",
        choices=output.FORMATS,
        default="table",
        help="Format of the report on standard output. Default: table.",
    )
    options.add_reading(parser, takes_predictions=False)
    options.add_truth(parser)
    options.add_settings(parser, is_binary=True)


def run(arguments: Namespace) -> int:
    from streameval.files.locations.paths import expand

    goal = _parse_cost(arguments.cost) if arguments.cost else arguments.maximize
    search = ThresholdSearch(goal, arguments.require, arguments.metric)
    search.validate(Binary().spec)

    files = expand(arguments.files)
    if files[0].kind == "file" and storage.is_state(files[0].path):
        acc = _load_states(arguments)
    else:
        acc = _count_files(arguments, files)

    report = search.report(snapshot_of(acc))
    print(_rendered(report, arguments.format))
    if report.chosen is None:
        output.say("gate failed", report.conclusion, is_plain=True)
        return output.GATE_FAILED
    return 0


def _parse_cost(text: str) -> Metric:
    """Return the cost that text such as "fp=1,fn=10" gives the prices of."""
    prices = {}
    for term in text.lower().replace(" ", "").split(","):
        name, _, price_text = term.partition("=")
        price = spelling.number(price_text)
        if name in prices or name not in OUTCOME_NAMES or price is None:
            raise InputError(f"--cost takes prices such as fp=1,fn=10, not {brief(text)}")
        prices[name] = price
    return cost_metric(prices)


def _load_states(arguments: Namespace) -> Accumulator:
    """Return the sum of the saved states, at the current threshold if --threshold gives one."""
    saved = load_merged(arguments.files)
    for flag in _FLAGS_FOR_ROWS:
        if getattr(arguments, flag) is not None:
            spelled = flag.replace("_", "-")
            raise InputError(f"--{spelled} does not apply to a saved state, which holds no rows")
    output.warn(count_warnings(saved, provenance_of(saved).skipped))
    if not arguments.threshold:
        return saved
    total: Binary = accumulator_of(binary_total(snapshot_of(saved)))
    return total.at_threshold(spelling.number(arguments.threshold[0]))


def _count_files(arguments: Namespace, files: Sequence[File]) -> Accumulator:
    if not arguments.score:
        raise InputError("threshold needs the scores; name their column with y_score=")
    job = jobs.job_for_template(arguments, jobs.template_of(arguments))
    acc = score.read(arguments, job, files)
    provenance = provenance_of(acc)
    output.warn(
        [*count_warnings(acc, provenance.skipped), *labelling_warnings(provenance.labelling)]
    )
    return acc


def _rendered(report: ThresholdReport, format: str) -> str:
    if format == "json":
        return json.dumps(report.to_dict(), indent=2)
    if format == "csv":
        return report.to_csv().removesuffix("\n")
    if format == "markdown":
        return report.to_markdown()
    return report.to_text()
