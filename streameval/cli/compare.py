"""Say whether model B really beats model A. Gates test B less A."""

from argparse import ArgumentParser, Namespace

from streameval.accumulators.comparison import Comparison
from streameval.cli import jobs, options, output, score
from streameval.errors import InputError

_FOR_TWO_FILES = "for two files, use compare OLD --against NEW"


def configure(parser: ArgumentParser) -> None:
    score.add_files(parser)
    parser.add_argument(
        "--against", metavar="NEW", help="model B's predictions, paired with FILE's by row or --id"
    )
    options.add_reading(parser)
    options.add_truth(parser)
    options.add_settings(parser)
    options.add_dimensions(parser)
    output.add_output(parser)
    parser.epilog = 'To fail only on a real regression: --require "gain.f1_macro.high>=0"'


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
