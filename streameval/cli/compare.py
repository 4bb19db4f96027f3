"""Say whether model B really beats model A. Gates test B less A."""

from argparse import ArgumentParser, Namespace

from streameval.accumulators.comparison import Comparison
from streameval.cli import options, output, score
from streameval.errors import InputError


def configure(parser: ArgumentParser) -> None:
    score.add_files(parser)
    parser.add_argument(
        "--against", metavar="NEW", help="model B's predictions, paired with FILE's by row or --id"
    )
    options.add_reading(parser)
    options.add_truth(parser)
    options.add_settings(parser)
    options.add_slicing(parser)
    output.add_output(parser)
    parser.epilog = 'To fail only on a real regression: --require "gain.f1_macro.high>=0"'


def run(arguments: Namespace) -> int:
    # In one file, two names are one for each model. In two, they may be one for each label.
    has_both = arguments.score and len(arguments.score) == 2 and not arguments.against
    score.settle_task(arguments, arguments.score[:1] if has_both else arguments.score)
    template = options.template_of(arguments)
    columns: dict[str, list[str] | None] = {"y_pred": None, "y_score": None}
    for flag in ("pred", "score"):
        if names := getattr(arguments, flag):
            columns[f"{flag}_a"], columns[f"{flag}_b"] = _of_each_model(arguments, flag, names)
    if not (arguments.pred or arguments.score or arguments.against):
        raise InputError(f"compare needs two columns of predictions: --pred A --pred B; {_FILES}")
    return score.run_job(arguments, options.job_of(arguments, Comparison(template), **columns))


_FILES = "for two files, use compare OLD --against NEW"


def _of_each_model(
    arguments: Namespace, flag: str, names: list[str]
) -> tuple[list[str], list[str]]:
    """Two files may each have a column per label, of the same names."""
    has_one_column = arguments.task == "binary" or arguments.scores == "confidence"
    has_one_column |= flag == "pred" and arguments.task != "multilabel"
    if arguments.against and not (has_one_column and len(names) == 2):
        return names, names
    if len(names) != 2:
        raise InputError(
            f"compare needs two columns, --{flag} A --{flag} B, or for a column per label two "
            f"lists such as a0,a1; {_FILES}"
        )
    if not arguments.against and len({name.strip().casefold() for name in names}) == 1:
        raise InputError(f"--{flag} names one column for both models; {_FILES}")
    return names[:1], names[1:]
