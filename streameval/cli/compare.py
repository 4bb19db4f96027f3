"""Say whether model B really beats model A. Gates test B less A."""

from argparse import ArgumentParser, Namespace

from streameval.accumulators.binary import Binary
from streameval.accumulators.comparison import Comparison
from streameval.accumulators.multiclass import Multiclass
from streameval.cli import options, output, score
from streameval.errors import InputError


def configure(parser: ArgumentParser) -> None:
    score.add_files(parser)
    options.add_reading(parser)
    options.add_truth(parser)
    options.add_settings(parser, ("multiclass", "binary"))
    options.add_slicing(parser)
    output.add_output(parser)
    parser.epilog = 'To fail only on a real regression: --require "f1_macro.high>=0"'


def run(arguments: Namespace) -> int:
    models, template = arguments.pred or [], options.template_of(arguments)
    if len(models) != 2:
        raise InputError("compare needs two columns of predictions: --pred A --pred B")
    assert isinstance(template, Binary | Multiclass)
    job = options.job_of(
        arguments, Comparison(template), y_pred=None, pred_a=models[0], pred_b=models[1]
    )
    return score.run_job(arguments, job)
