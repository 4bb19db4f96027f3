"""Test whether model B is better than model A on the same rows."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import Any

from streameval.accumulators.comparison import Comparison
from streameval.cli import jobs, options, output, score, slice_search
from streameval.errors import InputError

_FOR_TWO_FILES = "for two files, use compare OLD --against NEW"

USAGE = "FILE... [--against NEW] [options]"
EXAMPLES = {
    "Compare two columns of one file, with model A first": (
        "streameval compare models.csv --pred old --pred new"
    ),
    "Compare two files, whose rows are paired by id": (
        "streameval compare old.csv --against new.csv --id id"
    ),
    "Exit with 1 only if model B is significantly worse": (
        'streameval compare old.csv --against new.csv --require "gain.f1_macro.high>=0"'
    ),
}
COMMON_FLAGS = (
    "--true",
    "--pred",
    "--score",
    "--against",
    "--id",
    "--task",
    "--metric",
    "--over",
    "--require",
    "--format",
)


def configure(parser: ArgumentParser) -> None:
    score.add_files(parser)
    parser.add_argument(
        "--against",
        metavar="NEW",
        help="File of model B's predictions. FILE then holds model A's, and the rows are "
        "paired by position or by --id. Default: both models are columns of FILE.",
    )
    parser.add_argument(
        "--names",
        nargs=2,
        metavar=("A", "B"),
        help="What the report calls models A and B. Default: the names of their files or columns.",
    )
    for side in "ab":
        parser.add_argument(
            f"--threshold-{side}",
            metavar="T",
            help=f"Model {side.upper()}'s own threshold, or for a multilabel task a list such as "
            "0.3,0.6 with one per label. A binary task also takes --threshold A,B. Default: "
            "both models use --threshold.",
        )
    slice_search.add_search(parser, is_paired=True)
    options.add_reading(parser)
    options.add_truth(parser)
    options.add_settings(parser)
    options.add_dimensions(parser)
    output.add_output(parser, has_slices=True)


def run(arguments: Namespace) -> int:
    from streameval.files.model_names import with_model_names

    thresholds = _thresholds_by_flag(arguments)
    # In one file, two names are one for each model. In two, they may be one for each label.
    score_columns = arguments.score
    if score_columns and len(score_columns) == 2 and not arguments.against:
        score_columns = score_columns[:1]
    score.settle_task(arguments, score_columns)
    thresholds = thresholds or _two_binary_thresholds(arguments)
    template = Comparison(jobs.template_of(arguments), names=arguments.names, thresholds=thresholds)

    columns: dict[str, list[str] | None] = {"y_pred": None, "y_score": None}
    for flag in ("pred", "score"):
        if getattr(arguments, flag):
            columns[f"{flag}_a"], columns[f"{flag}_b"] = _columns_of_each_model(arguments, flag)
    if not (arguments.pred or arguments.score or arguments.against):
        raise InputError(
            f"compare needs two columns of predictions: --pred A --pred B; {_FOR_TWO_FILES}"
        )
    if not arguments.over:
        slice_search.refuse_without_columns(arguments)
        job = jobs.job_of(arguments, template, **columns)
    elif arguments.weight:
        raise InputError("slices are tested on unweighted rows, so --over takes no --weight")
    else:
        job = slice_search.job_of(arguments, template, **columns)
    named = with_model_names(job.template, job.wanted, arguments.files, arguments.against)
    return score.run_job(arguments, replace(job, template=named))


def _thresholds_by_flag(arguments: Namespace) -> list[Any] | None:
    """Return --threshold-a and --threshold-b. A's then stands for --threshold in every check."""
    texts = [arguments.threshold_a, arguments.threshold_b]
    if texts == [None, None]:
        return None
    if None in texts or arguments.threshold:
        raise InputError("give both --threshold-a and --threshold-b, or else only --threshold")
    arguments.threshold = texts[:1]
    return [jobs.parse_thresholds([text]) for text in texts]


def _two_binary_thresholds(arguments: Namespace) -> list[Any] | None:
    """Return a binary task's two values of --threshold, if it has two, and leave it only A's."""
    if arguments.task != "binary" or not arguments.threshold:
        return None
    thresholds = jobs.parse_thresholds(arguments.threshold)
    if not isinstance(thresholds, list):
        return None
    if len(thresholds) != 2:
        raise InputError(
            f"--threshold has {len(thresholds)} values; give one for both models, or A's and B's"
        )
    arguments.threshold = [str(thresholds[0])]
    return thresholds


def _columns_of_each_model(arguments: Namespace, flag: str) -> tuple[list[str], list[str]]:
    """Return model A's and model B's columns, of those that --pred or --score names."""
    names = getattr(arguments, flag)
    takes_one_column = (
        arguments.task == "binary"
        or arguments.scores == "confidence"
        or (flag == "pred" and arguments.task != "multilabel")
    )
    if arguments.against and not (takes_one_column and len(names) == 2):
        return names, names  # Each of the two files has columns of these names.
    if len(names) != 2:
        raise InputError(
            f"compare needs two columns, --{flag} A --{flag} B, or for a column per label two "
            f"lists such as a0,a1; {_FOR_TWO_FILES}"
        )
    first, second = names
    if not arguments.against and first.strip().casefold() == second.strip().casefold():
        raise InputError(f"--{flag} names one column for both models; {_FOR_TWO_FILES}")
    return [first], [second]
