"""Test whether model B is better than model A on the same rows."""

from argparse import ArgumentParser, Namespace

from streameval.accumulators.comparison import Comparison
from streameval.cli import jobs, options, output, score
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
    options.add_reading(parser)
    options.add_truth(parser)
    options.add_settings(parser)
    options.add_dimensions(parser)
    output.add_output(parser)


def run(arguments: Namespace) -> int:
    # In one file, two names are one for each model. In two, they may be one for each label.
    score_columns = arguments.score
    if score_columns and len(score_columns) == 2 and not arguments.against:
        score_columns = score_columns[:1]
    score.settle_task(arguments, score_columns)
    template = jobs.template_of(arguments)

    columns: dict[str, list[str] | None] = {"y_pred": None, "y_score": None}
    for flag in ("pred", "score"):
        if getattr(arguments, flag):
            columns[f"{flag}_a"], columns[f"{flag}_b"] = _columns_of_each_model(arguments, flag)
    if not (arguments.pred or arguments.score or arguments.against):
        raise InputError(
            f"compare needs two columns of predictions: --pred A --pred B; {_FOR_TWO_FILES}"
        )
    return score.run_job(arguments, jobs.job_of(arguments, Comparison(template), **columns))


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
