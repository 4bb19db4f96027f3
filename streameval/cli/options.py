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
    columns = parser.add_argument_group("columns to read")
    columns.add_argument(
        "--true",
        **_SEVERAL,
        metavar="COL",
        help="Column of true labels, or one 0/1 column per label. Default: the column named "
        "y_true or label.",
    )
    if takes_predictions:
        columns.add_argument(
            "--pred",
            **_SEVERAL,
            metavar="COL",
            help="Column of predicted labels, or one 0/1 column per label. With compare, name "
            "model A's and then model B's, and with rank each model's. Default: the column named "
            "y_pred, pred or prediction.",
        )
        columns.add_argument(
            "--extract",
            metavar="REGEX",
            help="Take each predicted label out of free text, such as a language model's "
            "answer. The label is the first group of this regular expression, or else "
            "its whole match. Default: the whole cell is the label.",
        )
    columns.add_argument(
        "--score",
        **_SEVERAL,
        metavar="COL",
        help="Column of scores, such as probabilities, or one column per label. Metrics like ROC "
        "AUC and log loss need scores. Without a column of predicted labels, the predictions are "
        "made from them. Default: the column named y_score or score, if the file has no predicted "
        "labels.",
    )
    if takes_weights:
        columns.add_argument(
            "--weight",
            metavar="COL",
            help="Column of sample weights. A row is one observation whatever its weight, so for "
            "rows that stand for several, use --count. Default: every row has a weight of 1.",
        )
    columns.add_argument(
        "--count",
        metavar="COL",
        help="Column that says how many equal rows each row stands for, as SQL's GROUP BY gives "
        "it. The result is that of repeating the rows. Default: each is one row.",
    )
    reading = parser.add_argument_group("how files are read")
    default = "skip" if is_live else "error"
    reading.add_argument(
        "--on-bad-row",
        choices=("error", "skip"),
        default=default,
        help="Stop with an error at a row that cannot be read, or skip it and report how many "
        f"were skipped. Default: {default}.",
    )
    reading.add_argument(
        "--ignore-case",
        action=BooleanOptionalAction,
        help="Treat labels that differ only in case, such as Cat and cat, as one label, or "
        "keep them apart. Default: ask you to choose if such labels occur.",
    )
    reading.add_argument(
        "--ids",
        action="store_true",
        help="In a multilabel task, read a list of numbers such as [0, 1] as the ids of the "
        "row's labels. Default: read it as a 0/1 indicator for each label.",
    )
    reading.add_argument(
        "--encoding",
        metavar="NAME",
        default="utf-8",
        help="Character encoding of text files, such as latin-1. Default: utf-8.",
    )
    reading.add_argument(
        "--where",
        action="append",
        metavar="CONDITION",
        help='Count only the rows that meet this condition, such as "age>=18" or "region in '
        '(eu, us)". Repeat the flag to require several. Default: count every row.',
    )
    reading.add_argument(
        "--time-format",
        metavar="FORMAT",
        help="How times are written: a strptime format such as %%d/%%m/%%Y, or excel for a "
        "spreadsheet's day numbers. Default: ISO 8601 text or Unix time.",
    )
    if not is_live:
        reading.add_argument(
            "--sheet",
            metavar="NAME",
            help="Sheet of an .xlsx workbook to read. Default: the sheet that has the columns "
            "needed.",
        )
        reading.add_argument(
            "--columns",
            nargs="+",
            action="append",
            metavar="NAMES",
            help="Names for the columns of a file that has no header, in order, such as "
            "id,pred. Repeat the flag if the files have different columns. Default: the "
            "first line is the header.",
        )
        reading.add_argument(
            "--records",
            action="append",
            metavar="FIELD",
            help="Field that holds the list of rows, if the whole file is one JSON object. A "
            "file of JSON Lines or a JSON array does not need it.",
        )


def add_truth(parser: ArgumentParser, is_live: bool = False) -> None:
    """Add the flags that pair predictions with true labels from a second source."""
    group = parser.add_argument_group("true labels that are missing or in a second file")
    if is_live:
        about = "Second log, folder or Kafka topic, in which the true labels arrive."
        without_id = "Required with --truth."
    else:
        about = "File, folder or quoted glob that holds the true labels."
        without_id = "Default: rows are paired by position."
    group.add_argument(
        "--truth",
        metavar="FILE",
        help=f"{about} Default: the true labels are beside the predictions.",
    )
    group.add_argument(
        "--id",
        metavar="COL",
        help="Column that identifies a row in both sources, and so matches each prediction to "
        f"its true label. {without_id}",
    )
    if not is_live:
        group.add_argument(
            "--pair-by-row",
            action="store_true",
            help="Pair the rows of two files by position, even if their ids or words suggest "
            "that they are in different orders. Default: refuse such files.",
        )
    repeated = "last" if is_live else "error"
    unlabelled = "skip" if is_live else "error"
    group.add_argument(
        "--repeated",
        choices=("error", "first", "last"),
        help="What to do if an id has several different true labels: stop with an error, or "
        f"keep the first or the last. Default: {repeated}.",
    )
    group.add_argument(
        "--unlabelled",
        metavar="error|skip|estimate|LABEL",
        help="What to do with a prediction that gets no true label: stop with an error, skip "
        "it, estimate the metrics of all the predictions from the labelled ones (in score and "
        "follow), or assume that its true label is LABEL. For a class that has one of these "
        f"names, write assume:LABEL. Default: {unlabelled}.",
    )
    group.add_argument(
        "--wait",
        type=spelling.scalar,
        metavar="SPAN",
        help="How long a prediction waits for its true label, such as 30d, measured by the "
        "--time column. After that, --unlabelled applies. Default: no time limit.",
    )


def add_settings(parser: ArgumentParser, for_threshold: bool = False) -> None:
    """Add the task and its settings, or `for_threshold` only those that a threshold can use."""
    group = parser.add_argument_group("task and metrics")
    if for_threshold:
        group.add_argument(
            "--task",
            choices=("binary", "multilabel"),
            help="Kind of classification problem. Only these two have thresholds to choose. "
            "Default: binary, or the task of a saved state.",
        )
    else:
        group.add_argument(
            "--task",
            choices=_TASKS,
            help="Kind of classification problem. Use spans for entities in tagged text. "
            "Default: binary if the file has one score per row, multilabel with --graded, and "
            "otherwise multiclass.",
        )
    group.add_argument(
        "--positive",
        metavar="LABEL",
        help="Label of the positive class in a binary task. Default: 1.",
    )
    group.add_argument(
        "--negative",
        metavar="LABEL",
        help="Label of the negative class in a binary task. Default: the one other label that "
        "occurs.",
    )
    group.add_argument(
        "--ignore",
        metavar="LABEL",
        help="Leave out the rows that have this true label, such as -100 for padding. "
        "Default: count every label.",
    )
    group.add_argument(
        "--threshold",
        **_SEVERAL,
        metavar="T",
        help="Threshold that turns scores into predicted labels. A multilabel task may have "
        "one per label, and in compare a binary task may have one per model. "
        "Default: 0.5 for probabilities, and 0 for logits or raw scores.",
    )
    scales = _BINARY_SCALES if for_threshold else (*_BINARY_SCALES, "confidence")
    confidence = "" if for_threshold else " Use confidence for the predicted label's probability."
    default_scale = "probability"
    if not for_threshold:
        default_scale += "; a multiclass task assumes no scale"
    group.add_argument(
        "--scores",
        choices=scales,
        help="What the scores are. Use raw for scores on any other scale, such as "
        f"margins.{confidence} Default: {default_scale}.",
    )
    group.add_argument(
        "--lower-is-positive",
        action="store_true",
        default=None,
        help="In a binary task, lower scores mean positive, as with credit scores, distances and "
        "p-values. A row is then predicted positive if its score is at or below the threshold. "
        "Default: higher scores mean positive.",
    )
    group.add_argument(
        "--max-bins",
        metavar="N",
        help="Number of distinct scores per label up to which ROC AUC and other curve metrics "
        "are exact. Beyond it they are estimates with bounds. Use none to stay exact, "
        "with more memory. Default: 65536 for a binary task, and otherwise 4096.",
    )
    group.add_argument(
        "--nan",
        choices=("error", "miss"),
        help="What to do with a score that is NaN or blank: treat its row as bad (error), or "
        "count it as a wrong prediction (miss). Default: error.",
    )
    group.add_argument(
        "--labels",
        **_SEVERAL,
        metavar="LABEL",
        help="The labels in order, such as cat,dog,bird, or their number if they are 0, 1, 2 "
        "and so on. Default: the labels found in the data.",
    )
    if for_threshold:
        return
    group.add_argument(
        "--unknown",
        choices=("error", "miss"),
        help="What to do with a prediction that is blank or is not a declared label: treat "
        "its row as bad (error), or count it as a wrong answer (miss). Default: error.",
    )
    group.add_argument(
        "--top-k",
        **_SEVERAL,
        metavar="K",
        help="Compute top-k metrics, such as top-5 accuracy, for these values of k: for "
        "example 1,5. They need a score for each label. Default: none.",
    )
    for flag, metrics, default in (
        (
            "--curves",
            "ROC AUC and average precision",
            "on for a binary task, or if a metric needs it",
        ),
        (
            "--calibration",
            "log loss, Brier score and ECE",
            "on for a binary task, or if a metric needs it",
        ),
        (
            "--ranking",
            "label ranking metrics, such as LRAP, MRR and NDCG,",
            "on if a metric needs it",
        ),
        (
            "--risk-coverage",
            "a multiclass task's aurc, the area under its risk-coverage curve,",
            "on if a metric or a gate names aurc",
        ),
    ):
        group.add_argument(
            flag,
            action=BooleanOptionalAction,
            help=f"Compute {metrics} from the scores. Default: {default}.",
        )
    for flag, text in (
        (
            "--pairwise",
            "For a multiclass task, compute curves and also one-against-one ROC AUC, for up to "
            "100 classes. Default: on only if --metric or --require names roc_auc_ovo.",
        ),
        (
            "--hinge",
            "For a multiclass task, compute hinge loss from raw scores or logits. Default: on "
            "only if --metric or --require names hinge_loss.",
        ),
        (
            "--graded",
            "For a multilabel task, read the true columns as grades of relevance, and compute "
            "ranking metrics. A grade above 0 is a true label. Default: they hold 0 or 1.",
        ),
    ):
        group.add_argument(flag, action="store_true", default=None, help=text)
    group.add_argument(
        "--tags",
        **_SEVERAL,
        metavar="TAG",
        help="For a spans task whose files hold tag numbers, the tags that they stand for, in "
        "order, such as O,B-PER,I-PER. Default: the files hold the tags themselves.",
    )
    group.add_argument(
        "--scheme",
        choices=[name for name in PREFIXES if name],
        help="Tagging scheme of a spans task. IOB2, IOBES and BILOU count only well-formed "
        "spans. IO is for tags with no prefix, and suffix for tags such as PER-B. "
        "Default: read tags leniently, as conlleval does.",
    )


def add_dimensions(parser: ArgumentParser) -> None:
    """Add the flags that split the rows into groups, windows and clusters."""
    group = parser.add_argument_group("groups, time windows and clusters")
    group.add_argument(
        "--by",
        **_SEVERAL,
        metavar="COL",
        help="Also report the results for each group of rows that share the values of these "
        "columns. Default: no groups.",
    )
    group.add_argument(
        "--time",
        nargs="+",
        metavar="COL",
        help="Also report the results for each time window, by this column of times or step "
        "numbers. A date in parts takes several columns, from the year down. Default: no "
        "windows.",
    )
    group.add_argument(
        "--every",
        metavar="SPAN",
        help="Length of a time window: a duration such as 1h, or day, week or month, or a "
        "number of steps. Default: 5m.",
    )
    group.add_argument(
        "--keep",
        type=int,
        metavar="N",
        help="Number of recent windows to keep separately. Older ones still count in the "
        "total. Default: all, but follow keeps 288 more than --wait covers.",
    )
    group.add_argument(
        "--unit",
        choices=("s", "ms", "us", "ns"),
        help="Unit of times that are numbers, counted from 1970. Default: s, for times from "
        "1973 on.",
    )
    group.add_argument(
        "--timezone",
        metavar="ZONE",
        help="Time zone in which days begin, and of times that give no zone, such as "
        "Europe/Paris. Default: UTC.",
    )
    group.add_argument(
        "--cluster",
        metavar="COL",
        help="Column that identifies related rows, such as a user id. Confidence intervals "
        "then allow for their correlation, and every metric has one. Default: rows are "
        "independent.",
    )
    group.add_argument(
        "--jackknife",
        action="store_true",
        help="Make a confidence interval available for every metric, by jackknife resampling "
        "of independent rows. Default: off.",
    )
    add_max_groups(group)


def add_max_groups(group: Any) -> None:
    """Add the limit on the groups of --by to a group of flags."""
    group.add_argument(
        "--max-groups",
        type=int,
        metavar="N",
        help="Largest number of groups that --by may create, which limits memory. Default: 100000.",
    )
