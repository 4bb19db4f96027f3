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
from streameval.files.cautions import cautions_of_job
from streameval.files.evaluate import lists_of_columns
from streameval.report.report import Report

if TYPE_CHECKING:
    from streameval.accumulators.base import Accumulator
    from streameval.files.job import Job
    from streameval.files.locations.stores import File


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
    settle_task(arguments, arguments.score)
    return run_job(arguments, options.job_of(arguments, options.template_of(arguments)))


def settle_task(arguments: Namespace, scores: Sequence[str] | None) -> None:
    """Set the task if none was given: binary if the files have one score a row, or else multiclass.

    `scores` are the columns that were named for one model's scores.
    """
    if arguments.task:
        return
    needs_classes = arguments.labels or arguments.top_k or arguments.ranking
    needs_classes = needs_classes or arguments.scores == "confidence"
    has_one_column = scores and len(scores) == 1 and "," not in scores[0]
    may_be_binary = has_one_column or not (scores or arguments.pred)
    # Beside predicted labels, one score a row may be the confidence in them.
    if arguments.pred and not (arguments.threshold or arguments.positive or arguments.negative):
        may_be_binary = False
    is_binary = may_be_binary and not needs_classes and _has_one_score_a_row(arguments, scores)
    arguments.task = "binary" if is_binary else "multiclass"


def _has_one_score_a_row(arguments: Namespace, scores: Sequence[str] | None) -> bool:
    from streameval.files import survey
    from streameval.files.cells.reading import Reading

    try:
        arguments.found_files = list(map(survey.buffered, _files_of(arguments)))
    except InputError:
        return False  # It is raised again once the flags have been checked.
    reading = Reading(
        encoding=arguments.encoding,
        extract=arguments.extract,
        sheet=arguments.sheet,
        columns=lists_of_columns(arguments.columns),
        records=arguments.records,
    )
    return survey.has_one_score_a_row(arguments.found_files, reading, scores[0] if scores else None)


def _files_of(arguments: Namespace) -> list[File]:
    """Return the files that the arguments name. They are listed once, since that can take long."""
    from streameval.files.locations.paths import expand

    return getattr(arguments, "found_files", None) or expand(arguments.files)


def run_job(arguments: Namespace, job: Job) -> int:
    from streameval.files.examples import examples_of

    output.check(arguments, job.template)
    files = _files_of(arguments)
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
    from streameval.files.recording import state_of_run

    for target in (arguments.save, getattr(arguments, "html", None)):
        states.check_target(target, [*(file.path for file in files), job.truth, job.against])
    states.check_state_target(arguments.save)
    with progress(files) as advance:
        if not arguments.scheduler:
            outcome = job.run(files, lambda rows: advance(rows.progress))
        elif find_spec("distributed"):
            from streameval.integrations.dask import run_on_cluster

            surveyed = job.with_absent_columns(files)  # Each task sees only its own file.
            outcome = run_on_cluster(arguments.scheduler, job, surveyed, advance)
        else:
            raise InputError("--scheduler needs its extra: pip install 'streameval[dask]'")
    job.check(outcome)
    output.warn(cautions_of_job(job, outcome))
    state = state_of_run(outcome, job, files if arguments.save else ())
    if arguments.save:
        state.save(arguments.save)
    return state
