"""Rank many models on the same rows, and test which of them really differ."""

import os
from argparse import Namespace

from streameval.accumulators.leaderboard import Leaderboard
from streameval.cli import jobs, model_names, options, output, score
from streameval.cli.parser import Parser
from streameval.errors import InputError

_FORMS = (
    "give a file for each model, as in rank a.csv b.csv c.csv, or a column for each, as in "
    "--pred A --pred B --pred C"
)

USAGE = "FILE... [options]"
EXAMPLES = {
    "Rank the models in the columns of one file, by accuracy": (
        "streameval rank models.csv --pred old --pred new --metric accuracy"
    ),
    "Rank models that each have a file, and pair their rows by id": (
        "streameval rank old.csv new.csv --truth labels.jsonl --id id"
    ),
}
COMMON_FLAGS = (
    "--true",
    "--pred",
    "--score",
    "--truth",
    "--id",
    "--task",
    "--metric",
    "--cluster",
    "--format",
)

_WITHOUT_USE = (
    "--wait",
    "--intervals",
    "--sort",
    "--min-rows",
    "--require",
    "--require-each",
    "--cross",
    "--last",
    "--gaps",
    "--reference",
    "--alarm",
    "--alarm-reference",
    "--alarm-horizon",
)
"""A ranking always has intervals, and has no groups, no windows and no one model to gate."""


def configure(parser: Parser) -> None:
    score.add_files(
        parser,
        about="One file of predictions for each model. If --pred or --score names several "
        "models' columns, the files instead hold parts of the rows.",
    )
    options.add_reading(parser)
    options.add_truth(parser)
    options.add_settings(parser)
    parser.add_argument(
        "--cluster",
        metavar="COL",
        help="Column that identifies related rows, such as a user id. The intervals and tests "
        "then allow for their correlation. Default: rows are independent.",
    )
    output.add_output(
        parser,
        about_metric="Rank the models by this metric, such as f1_macro. Repeat the flag to show "
        "others beside it. Default: f1 for a binary task, f1_micro for spans, and otherwise "
        "f1_macro.",
    )
    parser.withdraw(_WITHOUT_USE)


def run(arguments: Namespace) -> int:
    are_columns = any(len(names or ()) > 1 for names in (arguments.pred, arguments.score))
    models = _models_in_columns(arguments) if are_columns else _models_in_files(arguments)
    score.settle_task(arguments, arguments.score and arguments.score[:1])
    board = Leaderboard(jobs.template_of(arguments), models)
    return score.run_job(arguments, jobs.job_for_template(arguments, board))


def _models_in_columns(arguments: Namespace) -> list[str]:
    """Return the names of the models whose columns --pred and --score give."""
    if arguments.pred and arguments.score and len(arguments.pred) != len(arguments.score):
        raise InputError(
            "--pred and --score must each be given once for every model, in the same order; write "
            "a column per label as one list, such as a0,a1"
        )
    if len(arguments.files) > 1 and _may_be_of_labels(arguments):
        raise InputError(
            "the columns could be one for each model or one for each label; if each file is a "
            "model, write its columns as one list, such as p0,p1, and if the files are parts of "
            "the rows, give their folder or a quoted glob"
        )
    if arguments.score:
        model_names.of_columns(arguments.score)  # This refuses a column that is given twice.
    return model_names.of_columns(arguments.pred or arguments.score)


def _may_be_of_labels(arguments: Namespace) -> bool:
    """Return whether the columns that were named would also suit one model, as one per label."""
    if any("," in name for name in [*(arguments.pred or ()), *(arguments.score or ())]):
        return False
    if arguments.pred:
        return bool(arguments.task == "multilabel")
    return bool(arguments.task != "binary")


def _models_in_files(arguments: Namespace) -> list[str]:
    """Return the names of the models that each have a file, and set all but the first `against`."""
    paths = [path for path in arguments.files if not _is_same_file(path, arguments.truth)]
    if len(paths) < len(arguments.files):  # A shell's *.csv takes it in.
        output.warn([f"{arguments.truth!r} holds the true labels, so it is not ranked"])
    if len(paths) < 2:
        raise InputError(f"rank needs two or more models; {_FORMS}")
    arguments.files = paths[:1]
    arguments.against = paths[1:]
    return model_names.of_files(paths)


def _is_same_file(path: str, other: str | None) -> bool:
    return other is not None and os.path.realpath(path) == os.path.realpath(other)
