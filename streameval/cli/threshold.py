"""Choose a threshold, or one for each group or label, from files or from a saved state."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from streameval import storage
from streameval.accumulators.base import Accumulator, provenance_of, snapshot_of
from streameval.analysis.operating_points import OUTCOME_NAMES
from streameval.cli import jobs, options, output, score
from streameval.errors import InputError, brief
from streameval.files.cells import spelling
from streameval.files.data_checks import count_warnings, labelling_warnings
from streameval.files.saved_states import load_merged
from streameval.metrics.metric import Metric
from streameval.report.threshold import ThresholdReport, ThresholdSearch, cost_metric
from streameval.state.provenance import ESTIMATE
from streameval.state.snapshot import Snapshot

if TYPE_CHECKING:
    from streameval.files.locations.stores import File

_FLAGS_FOR_ROWS = (
    "true",
    "score",
    "weight",
    "count",
    "where",
    "truth",
    "positive",
    "negative",
    "ignore",
    "scores",
    "nan",
    "labels",
    "max_groups",
    "lower_is_positive",
)

USAGE = "FILE... [--score COL] [options]"
EXAMPLES = {
    "Find the threshold with the best F1": (
        "streameval threshold predictions.csv --score probability"
    ),
    "Find the cheapest for each region, if a false negative costs ten false positives": (
        "streameval threshold predictions.csv --score probability --cost fp=1,fn=10 --by region"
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
        help="Choose the threshold at which this metric is best. In a multilabel task, a name "
        "such as f1 gives each label its own threshold, and an average such as f1_macro gives one "
        "that all labels share. Default: f1.",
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
        "--by",
        nargs="*",
        action="extend",
        metavar="COL",
        help="Choose a threshold for each group of rows that share the values of these columns. "
        "The exit status is 1 if some group has none. For a state that was saved with groups, "
        "give no column. Default: one threshold for all rows.",
    )
    options.add_max_groups(group)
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
    options.add_settings(parser, for_threshold=True)


def run(arguments: Namespace) -> int:
    from streameval.files.locations.paths import expand

    goal = _parse_cost(arguments.cost) if arguments.cost else arguments.maximize
    search = ThresholdSearch(goal, arguments.require, arguments.metric)
    files = expand(arguments.files)
    if files[0].kind == "file" and storage.is_state(files[0].path):
        snapshot = _load_states(arguments)
    else:
        snapshot = snapshot_of(_count_files(arguments, files, search))

    report = search.report(snapshot, by_group=arguments.by is not None)
    print(_rendered(report, arguments.format))
    if not report.is_found:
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


def _load_states(arguments: Namespace) -> Snapshot:
    """Return the sum of the saved states, at the current threshold if --threshold gives one."""
    saved = load_merged(arguments.files)
    for flag in _FLAGS_FOR_ROWS:
        if getattr(arguments, flag) is not None:
            spelled = flag.replace("_", "-")
            raise InputError(f"--{spelled} does not apply to a saved state, which holds no rows")
    if arguments.by is not None and saved.spec.groups is None:
        raise InputError("this state has no groups; save it with by=, or read the files instead")
    if arguments.by:
        output.warn(["a state does not record its columns' names, so its own groups are used"])
    if arguments.task not in (None, saved.spec.task.name):
        raise InputError(f"this state is of a {saved.spec.task.name} task; leave out --task")
    output.warn(count_warnings(saved, provenance_of(saved).skipped))
    snapshot = snapshot_of(saved)
    if not arguments.threshold or "threshold" not in saved.spec.task.settings:
        return snapshot
    # The search predicts the rows again at the current threshold, as at any other.
    spec = saved.spec.with_task_settings(threshold=jobs.parse_thresholds(arguments.threshold))
    return snapshot.holding(snapshot.counts, spec)


def _count_files(
    arguments: Namespace, files: Sequence[File], search: ThresholdSearch
) -> Accumulator:
    if not arguments.score:
        raise InputError("threshold needs the scores; name their column with y_score=")
    if arguments.unlabelled == ESTIMATE:
        raise InputError('threshold needs labelled rows, so give unlabelled="skip"')
    if arguments.by == []:
        raise InputError("--by needs the columns that hold the groups")
    arguments.task = arguments.task or "binary"
    if arguments.task == "multilabel":
        if arguments.by:
            raise InputError("only a binary task gets a threshold for each group; leave out by=")
        arguments.curves = True
    template = jobs.template_of(arguments)
    search.validate(template.spec)
    job = jobs.job_for_template(arguments, jobs.with_groups(template, arguments))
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
