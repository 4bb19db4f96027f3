"""Compute classification metrics from files of predictions."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

from streameval.cli import jobs, options, output
from streameval.cli.progress import progress
from streameval.errors import InputError
from streameval.files.cells.reading import ReadOptions
from streameval.files.data_checks import job_warnings
from streameval.files.evaluate import lists_of_columns
from streameval.files.targets import check_state_target, check_target
from streameval.report.report import Report
from streameval.state.provenance import ESTIMATE

if TYPE_CHECKING:
    from streameval.accumulators.base import Accumulator
    from streameval.files.cells.feeder import ReadResult
    from streameval.files.job import Job
    from streameval.files.locations.stores import File

USAGE = "FILE... [options]"
EXAMPLES = {
    "Score a file whose columns are named label and prediction": (
        "streameval score predictions.csv"
    ),
    "Score a binary model's probabilities, with confidence intervals": (
        "streameval score predictions.csv --true label --score probability --intervals"
    ),
    "Report each region, and exit with 1 if macro F1 is below 0.8": (
        'streameval score predictions.csv --by region --require "f1_macro>=0.8"'
    ),
}
COMMON_FLAGS = (
    "--true",
    "--pred",
    "--score",
    "--task",
    "--positive",
    "--by",
    "--metric",
    "--intervals",
    "--require",
    "--format",
    "--save",
)


def configure(parser: ArgumentParser) -> None:
    add_files(parser)
    options.add_reading(parser)
    options.add_truth(parser)
    options.add_settings(parser)
    options.add_dimensions(parser)
    output.add_output(parser)
    output.add_gains(parser)


def add_files(
    parser: ArgumentParser,
    takes_scheduler: bool = True,
    about: str = "Files of predictions, such as CSV, Parquet or JSON Lines.",
) -> None:
    """Add the files to read, and the flags for where to count them and save the counts."""
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help=f"{about} Each may also be a folder, a glob, or - for standard input.",
    )
    parser.set_defaults(scheduler=None, listed_files=None)
    if takes_scheduler:
        parser.add_argument(
            "--scheduler",
            metavar="ADDRESS",
            help="Read the files on the Dask cluster whose scheduler has this address. "
            "Default: read them on this machine.",
        )
    parser.add_argument(
        "--save",
        metavar="STATE",
        help="Also save the counts to this state file, which merge and report can read later. "
        "Default: save nothing.",
    )


def run(arguments: Namespace) -> int:
    settle_task(arguments, arguments.score)
    if jobs.may_need_no_labels(arguments) and _lacks_labels(arguments):
        arguments.unlabelled = ESTIMATE
    return run_job(arguments, jobs.job_of(arguments, jobs.template_of(arguments)))


def settle_task(arguments: Namespace, score_columns: Sequence[str] | None) -> None:
    """Set the task if none was given. `score_columns` are those named for one model's scores."""
    if arguments.task:
        return
    from streameval.files.task_inference import infer_task

    list_files = partial(_files_to_look_at, arguments)
    reading = _options_to_look_with(arguments)
    arguments.task = infer_task(list_files, reading, score_columns, arguments.pred, vars(arguments))


def _lacks_labels(arguments: Namespace) -> bool:
    from streameval.files.survey import has_true_labels

    return not has_true_labels(_files_to_look_at(arguments), _options_to_look_with(arguments))


def _files_to_look_at(arguments: Namespace) -> list[File]:
    from streameval.files.survey import buffered

    # They are kept, since listing can take long, and a stream can be opened only once.
    files: list[File] = arguments.listed_files or list(map(buffered, _files_of(arguments)))
    arguments.listed_files = files
    return files


def _options_to_look_with(arguments: Namespace) -> ReadOptions:
    return ReadOptions(
        encoding=arguments.encoding,
        extract=arguments.extract,
        sheet=arguments.sheet,
        columns=lists_of_columns(arguments.columns),
        records=arguments.records,
    )


def run_job(arguments: Namespace, job: Job) -> int:
    """Count the files and print the report, and return the exit status."""
    from streameval.files.examples import examples_of

    output.check(arguments, job.template)
    files = _files_of(arguments)
    most_examples = getattr(arguments, "examples", None)
    if most_examples and any(file.kind == "stream" for file in files):
        raise InputError("--examples reads the rows again, so it needs files, not a stream")
    acc = read(arguments, job, files)

    def with_examples(report: Report) -> Report:
        if not (most_examples and report.slices):
            return report
        examples = examples_of(job, files, acc, report.slices, most_examples)
        pairs = zip(report.slices, examples, strict=True)
        return replace(report, slices=[entry | {"examples": rows} for entry, rows in pairs])

    origin = [*arguments.files, *job.against]
    return output.show(arguments, acc, origin, with_examples)


def read(arguments: Namespace, job: Job, files: Sequence[File]) -> Accumulator:
    """Return the counts of the files, having saved them if that was asked for."""
    from streameval.files.recording import state_of_run

    inputs = [*(file.path for file in files), job.truth, *job.against]
    check_target(arguments.save, inputs)
    check_target(getattr(arguments, "html", None), inputs)
    check_target(getattr(arguments, "markdown", None), inputs)
    check_state_target(arguments.save)

    outcome = _count(job, files, arguments.scheduler)
    job.check(outcome)
    output.warn(job_warnings(job, outcome))
    if not arguments.save:
        return state_of_run(outcome, job)
    state = state_of_run(outcome, job, files)
    state.save(arguments.save)
    return state


def _count(job: Job, files: Sequence[File], scheduler: str | None) -> ReadResult:
    """Run the job with a progress bar, here or on the Dask cluster at `scheduler`."""
    with progress(files) as advance:
        if not scheduler:
            return job.run(files, lambda rows: advance(rows.progress))
        if not find_spec("distributed"):
            raise InputError("--scheduler needs its extra: pip install 'streameval[dask]'")
        from streameval.integrations.dask import run_on_cluster

        surveyed = job.with_absent_columns(files)  # Each task sees only its own file.
        return run_on_cluster(scheduler, job, surveyed, advance)


def _files_of(arguments: Namespace) -> list[File]:
    """Return the files that the arguments name, as `settle_task` listed them if it did."""
    from streameval.files.locations.paths import expand

    return arguments.listed_files or expand(arguments.files)
