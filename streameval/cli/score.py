"""Score files of predictions."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING

from streameval.cli import options, output, states
from streameval.cli.progress import progress
from streameval.errors import InputError
from streameval.report.report import Report
from streameval.sources.cautions import cautions_of_job

if TYPE_CHECKING:
    from streameval.accumulators.base import Accumulator
    from streameval.sources.job import Job
    from streameval.sources.locations.stores import File


def configure(parser: ArgumentParser) -> None:
    add_files(parser)
    options.add_reading(parser)
    options.add_truth(parser)
    options.add_settings(parser)
    options.add_slicing(parser)
    output.add_output(parser)


def add_files(parser: ArgumentParser, on_clusters: bool = True) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="files, globs, directories, or - for standard input",
    )
    parser.set_defaults(scheduler=None)
    if on_clusters:
        parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    parser.add_argument(
        "--save", metavar="STATE", help="also save the counts, to merge or report later"
    )


def run(arguments: Namespace) -> int:
    has_labels = arguments.pred or not (arguments.score or arguments.truth)
    if arguments.threshold and has_labels:
        output.say("warning", "threshold= changes nothing where the predicted labels are given")
    return run_job(arguments, options.job_of(arguments, options.template_of(arguments)))


def run_job(arguments: Namespace, job: Job) -> int:
    from streameval.sources.examples import examples_of
    from streameval.sources.locations.paths import expand

    output.check(arguments, job.template)
    files = expand(arguments.files)
    examples = getattr(arguments, "examples", None)
    if examples and any(file.kind == "stream" for file in files):
        raise InputError("--examples reads the rows again, so it needs files, not a stream")
    acc = read(arguments, job, files)

    def with_examples(report: Report) -> Report:
        if not (examples and report.slices):
            return report
        found = zip(
            report.slices, examples_of(job, files, acc, report.slices, examples), strict=True
        )
        return replace(report, slices=[each | {"examples": rows} for each, rows in found])

    origin = [*arguments.files, *filter(None, [job.against])]
    return output.show(arguments, acc, origin, with_examples)


def read(arguments: Namespace, job: Job, files: Sequence[File]) -> Accumulator:
    """Count the files, and save the counts if that was asked for."""
    from streameval.sources.recording import state_of_run

    for target in (arguments.save, getattr(arguments, "html", None)):
        states.check_target(target, [*(file.path for file in files), job.truth, job.against])
    states.check_state_target(arguments.save)
    with progress(files) as advance:
        if not arguments.scheduler:
            outcome = job.run(files, lambda rows: advance(rows.progress))
        elif find_spec("distributed"):
            from streameval.integrations.dask import run_on_cluster

            outcome = run_on_cluster(arguments.scheduler, job, files, advance)
        else:
            raise InputError("--scheduler needs its extra: pip install 'streameval[dask]'")
    if outcome.skipped and not outcome.acc.rows:
        raise InputError("every row was bad; run without on_bad_row= to see why")
    output.warn(cautions_of_job(job, outcome))
    state = state_of_run(outcome, job, files if arguments.save else ())
    if arguments.save:
        state.save(arguments.save)
    return state
