"""The flags that commands share for the columns, the task, and groups and windows."""

from __future__ import annotations

from argparse import ArgumentParser, BooleanOptionalAction
from typing import Any

from streameval.files.cells import spelling
from streameval.inputs.tags import PREFIXES

_TASKS = ("multiclass", "binary", "multilabel", "spans")
_BINARY_SCALES = ("probability", "logit", "raw")

_SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend"}


def add_reading(
    parser: ArgumentParser,
    is_live: bool = False,
    takes_weights: bool = True,
    takes_predictions: bool = True,
) -> None:
    """Add the flags that name columns and say how to read them. A follower `is_live`."""
    parser.set_defaults(is_live=is_live)
    columns = parser.add_argument_group("columns")
    columns.add_argument(
        "--true", **_SEVERAL, metavar="COL", help="true labels (default: y_true or label)"
    )
    if takes_predictions:
        columns.add_argument(
            "--pred",
            **_SEVERAL,
            metavar="COL",
            help="predictions (default: y_pred, pred or prediction)",
        )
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
    """Add the flags that pair predictions with true labels from a second source."""
    group = parser.add_argument_group("true labels from a second file")
    if is_live:
        about = "a log or topic of them"
    else:
        about = "paired with the predictions by row, or by --id"
    group.add_argument("--truth", metavar="FILE", help=about)
    group.add_argument("--id", metavar="COL", help="the column that pairs them")
    if not is_live:
        group.add_argument(
            "--pair-by-row",
            action="store_true",
            help="pair rows in order even though their ids or words differ",
        )
    repeated = "last" if is_live else "error"
    unlabelled = "skip" if is_live else "error"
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
    """Add the task and its settings. With `is_binary`, add only those that a threshold can use."""
    group = parser.add_argument_group("the task")
    if is_binary:
        group.add_argument("--task", choices=("binary",), default="binary", help="default: binary")
    else:
        group.add_argument(
            "--task",
            choices=_TASKS,
            help="default: multiclass, or for a file with one score a row, binary",
        )
    group.add_argument("--positive", metavar="LABEL", help="binary (default: 1)")
    group.add_argument("--negative", metavar="LABEL", help="binary (default: the other label)")
    group.add_argument("--ignore", metavar="LABEL", help="drop the rows with this true label")
    group.add_argument("--threshold", **_SEVERAL, metavar="T", help="one, or one per label")
    scales = _BINARY_SCALES if is_binary else (*_BINARY_SCALES, "confidence")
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


def add_dimensions(parser: ArgumentParser) -> None:
    """Add the flags that split the rows into groups, windows and clusters."""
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
