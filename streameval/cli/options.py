"""The flags that commands share, and the accumulator and job that they describe."""

from __future__ import annotations

import inspect
import os
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from streameval.accumulators.base import CLASSES, Accumulator
from streameval.accumulators.grouped import Grouped
from streameval.accumulators.handle import Handle
from streameval.accumulators.jackknife import Jackknife
from streameval.accumulators.windowed import Windowed
from streameval.errors import InputError, brief
from streameval.files import effects
from streameval.files.cells import spelling
from streameval.files.evaluate import OF_FILES, READING, job_for
from streameval.files.joins.lateness import Lateness
from streameval.inputs.clocks import Timed
from streameval.inputs.tags import PREFIXES

if TYPE_CHECKING:
    from streameval.files.job import Job

TASKS = ("multiclass", "binary", "multilabel", "spans")
COLUMN_FLAGS = {"y_true": "true", "y_pred": "pred", "y_score": "score", "sample_weight": "weight"}

_SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend"}


def add_reading(
    parser: ArgumentParser,
    is_live: bool = False,
    takes_weights: bool = True,
    takes_predictions: bool = True,
) -> None:
    parser.set_defaults(is_live=is_live)
    columns = parser.add_argument_group("columns")
    columns.add_argument(
        "--true", **_SEVERAL, metavar="COL", help="true labels (default: y_true or label)"
    )
    if takes_predictions:
        usual = "predictions (default: y_pred, pred or prediction)"
        columns.add_argument("--pred", **_SEVERAL, metavar="COL", help=usual)
        columns.add_argument("--extract", metavar="REGEX", help="take them out of free text")
    columns.add_argument(
        "--score", **_SEVERAL, metavar="COL", help="scores: one column, or one per label"
    )
    if takes_weights:
        columns.add_argument("--weight", metavar="COL", help="row weights")
    reading = parser.add_argument_group("reading")
    default = "skip" if is_live else "error"
    reading.add_argument(
        "--on-bad-row", choices=("error", "skip"), default=default, help=f"default: {default}"
    )
    reading.add_argument(
        "--ignore-case",
        action=BooleanOptionalAction,
        help="whether labels that differ only in case are one",
    )
    reading.add_argument(
        "--ids", action="store_true", help="lists of numbers hold labels, not 0/1 indicators"
    )
    reading.add_argument("--encoding", default="utf-8", help="of text files (default: utf-8)")
    reading.add_argument(
        "--where", action="append", metavar="CONDITION", help='keep only such rows: "v>1"'
    )
    reading.add_argument(
        "--time-format", metavar="FORMAT", help="of times: '%%d/%%m/%%Y', or 'excel' for its days"
    )
    if not is_live:
        reading.add_argument("--sheet", metavar="NAME", help="of a workbook")
        reading.add_argument(
            "--columns",
            nargs="+",
            action="append",
            metavar="NAMES",
            help="of a file with no header, in order: id,pred; repeat it for a file that differs",
        )
        reading.add_argument(
            "--records",
            action="append",
            metavar="FIELD",
            help="the list of rows in a file that is one JSON object",
        )


def add_truth(parser: ArgumentParser, is_live: bool = False) -> None:
    group = parser.add_argument_group("true labels from a second file")
    about = (
        "a log or topic of them" if is_live else "paired with the predictions by row, or by --id"
    )
    group.add_argument("--truth", metavar="FILE", help=about)
    group.add_argument("--id", metavar="COL", help="the column that pairs them")
    if not is_live:
        group.add_argument(
            "--pair-by-row",
            action="store_true",
            help="pair rows in order even though their ids or words differ",
        )
    repeated, unlabelled = ("last", "skip") if is_live else ("error", "error")
    group.add_argument(
        "--repeated",
        choices=("error", "first", "last"),
        help=f"which of an id's labels counts (default: {repeated})",
    )
    group.add_argument(
        "--unlabelled",
        metavar="error|skip|LABEL",
        help=f"for a prediction whose wait ends with no label (default: {unlabelled})",
    )
    group.add_argument(
        "--wait",
        type=spelling.scalar,
        metavar="SPAN",
        help="for a label, by the predictions' --time: 30d",
    )


def add_settings(parser: ArgumentParser, is_binary: bool = False) -> None:
    """One that `is_binary` has only the flags that choosing a threshold can use."""
    group = parser.add_argument_group("the task")
    tasks = ("binary",) if is_binary else TASKS
    if is_binary:
        group.add_argument("--task", choices=tasks, default="binary", help="default: binary")
    else:
        group.add_argument(
            "--task",
            choices=tasks,
            help="default: multiclass, or for a file with one score a row, binary",
        )
    group.add_argument("--positive", metavar="LABEL", help="binary (default: 1)")
    group.add_argument("--negative", metavar="LABEL", help="binary (default: the other label)")
    group.add_argument("--ignore", metavar="LABEL", help="drop the rows with this true label")
    group.add_argument("--threshold", **_SEVERAL, metavar="T", help="one, or one per label")
    scales = ("probability", "logit", "raw", "confidence")[: 4 - is_binary]
    group.add_argument("--scores", choices=scales, help="what the scores are")
    group.add_argument("--max-bins", metavar="N", help="of each curve, or 'none' to stay exact")
    if is_binary:
        return
    group.add_argument("--labels", **_SEVERAL, help="a count, or the labels in order: a,b,c")
    group.add_argument(
        "--unknown",
        choices=("error", "miss"),
        help="miss: a prediction that is blank or not a declared label is wrong",
    )
    group.add_argument("--top-k", **_SEVERAL, metavar="K", help="keep top-k metrics: 1,5")
    for flag, kept in (
        ("--curves", "ROC AUC and average precision"),
        ("--calibration", "log loss, Brier and ECE"),
        ("--ranking", "LRAP, MRR, NDCG and the like"),
    ):
        group.add_argument(flag, action=BooleanOptionalAction, help=f"keep {kept}")
    group.add_argument("--tags", **_SEVERAL, help="spans: the tags that ids stand for, in order")
    group.add_argument(
        "--scheme",
        choices=[name for name in PREFIXES if name],
        help="spans: read tags strictly, or with no prefix (IO), or with it last (suffix)",
    )


def add_slicing(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("groups, windows and clusters")
    group.add_argument(
        "--by", **_SEVERAL, metavar="COL", help="results for each value of these columns"
    )
    group.add_argument(
        "--time",
        nargs="+",
        metavar="COL",
        help="results for each bucket of this column's times, or of its parts: year month day",
    )
    group.add_argument(
        "--every",
        metavar="SPAN",
        help="the buckets' length: 5m (default), 1h, day, week, month, or a number of steps",
    )
    group.add_argument(
        "--keep",
        type=int,
        metavar="N",
        help="how many buckets stay apart (default: all; for follow, 288 past any --wait)",
    )
    group.add_argument(
        "--unit",
        choices=("s", "ms", "us", "ns"),
        help="of numeric times (default: s, from 1973 on)",
    )
    group.add_argument(
        "--timezone", metavar="ZONE", help="of days, and of times that name none (default: UTC)"
    )
    group.add_argument(
        "--cluster",
        metavar="COL",
        help="intervals for any metric, where rows of one id go together",
    )
    group.add_argument(
        "--jackknife", action="store_true", help="intervals for any metric, of independent rows"
    )
    group.add_argument("--max-groups", type=int, metavar="N", help="default: 100,000")


def sliced(template: Accumulator, arguments: Namespace) -> Accumulator:
    if arguments.cluster or arguments.jackknife:
        template = Jackknife(template)
    for flag, wrapper, names in (
        ("by", Grouped, ["max_groups"]),
        ("time", Windowed, ["every", "keep", "unit", "timezone"]),
    ):
        given = {n: spelling.scalar(v) for n in names if (v := getattr(arguments, n)) is not None}
        if getattr(arguments, flag):
            if flag == "time" and not arguments.is_live:
                given.setdefault("keep", None)  # Whole files end, so their windows are bounded.
            template = wrapper(template, **given)
            if flag == "time" and "keep" not in given and getattr(arguments, "wait", None):
                template = _keeping_the_wait(template, given, arguments.wait)
        elif given:
            raise InputError(f"{next(iter(given))}= needs {flag}=")
    return template


def _keeping_the_wait(windowed: Any, given: dict[str, Any], wait: Any) -> Accumulator:
    """Or every kept window might still be waiting, and none could be judged."""
    handle = Handle(windowed)
    assert handle.clock is not None
    start, end = handle.clock.numbers(
        np.array([0, Lateness.of(handle.clock, None, None, wait).wait])
    )
    return Windowed(windowed.total(), **given, keep=handle.keep + int(end - start) + 1)


def template_of(arguments: Namespace) -> Accumulator:
    task = arguments.task or TASKS[0]
    kind = CLASSES[task.capitalize()]
    chosen = {}
    for name, read in _SETTINGS.items():
        if (given := getattr(arguments, name, None)) is not None:
            if name not in inspect.signature(kind).parameters:
                raise InputError(f"{name}= does not apply to --task {task}")
            chosen[name] = read(given)
    if isinstance(chosen.get("positive"), str) and "negative" in chosen:
        chosen["negative"] = arguments.negative
    return kind(**chosen)


def job_of(arguments: Namespace, template: Accumulator, **more_columns: Any) -> Job:
    return job_for_flags(arguments, sliced(template, arguments), **more_columns)


def job_for_flags(arguments: Namespace, template: Accumulator, **more_columns: Any) -> Job:
    columns = {role: getattr(arguments, flag, None) for role, flag in COLUMN_FLAGS.items()}
    columns |= {role: getattr(arguments, role, None) for role in ("by", "time", "cluster")}
    options: dict[str, Any] = {name: getattr(arguments, name, None) for name in READING + OF_FILES}
    is_resumed = arguments.is_live and os.path.exists(arguments.state)
    job = job_for(template, columns | more_columns, is_resumed=is_resumed, **options)
    return job if is_resumed else _with_effects_checked(job, arguments)


def _with_effects_checked(job: Job, arguments: Namespace) -> Job:
    """Return the job, having refused the task's flags that are known to have no effect."""
    handle = Handle(job.template)
    given = [name for name in effects.OF_SCORES if getattr(arguments, name, None) is not None]
    if getattr(arguments, "unknown", None) == "miss":
        given.append("unknown")
    # Where no column of predictions is named, only the files can show whether they hold scores.
    is_unnamed = any(job.wanted.get(role) == [] for role in ("y_pred", "pred_a"))
    if arguments.is_live or not is_unnamed:
        effects.check_settings(given, job.wanted)
    if "max_bins" in given and not handle.settings["curves"]:
        raise effects.no_effect("max_bins", "no curves are kept without curves=True")
    for name in ("repeated", "unlabelled"):
        if getattr(arguments, name, None) and not job.id:
            raise effects.no_effect(name, "no labels are paired with truth= and id=")
    if getattr(arguments, "unit", None):
        if not isinstance(handle.clock, Timed):
            raise effects.no_effect("unit", "every= counts steps")
        if job.reading.time_format:
            raise effects.no_effect("unit", "time_format= says how times are read")
    return replace(job, settings_given=given)


def _split(texts: list[str]) -> list[str]:
    return texts[0].split(",") if len(texts) == 1 else texts


def _labels(texts: list[str]) -> Any:
    labels = spelling.labels_spelled(_split(texts))
    if "" in labels:
        raise InputError(f"labels={brief(labels)} has an empty label")
    return labels[0] if len(labels) == 1 and isinstance(labels[0], int) else labels


def _thresholds(texts: list[str]) -> Any:
    values = [spelling.number(text) for text in _split(texts)]
    return values if values[1:] else values[0]


_SETTINGS: dict[str, Callable[[Any], Any]] = {
    "labels": _labels,
    "tags": _split,
    "scheme": str,
    "positive": spelling.literal,
    "negative": spelling.literal,
    "ignore": spelling.literal,
    "threshold": _thresholds,
    "scores": str,
    "unknown": str,
    "top_k": lambda texts: [spelling.scalar(text) for text in _split(texts)],
    "curves": bool,
    "calibration": bool,
    "ranking": bool,
    "max_bins": lambda text: None if text.lower() == "none" else spelling.scalar(text),
}
