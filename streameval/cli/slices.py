"""Find the subsets of the rows on which the model does worse than on the rest."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from streameval.cli import jobs, options, output, score, slice_search

USAGE = "FILE... --over COL... [options]"
EXAMPLES = {
    "Find where accuracy is low, and show two errors from each slice": (
        "streameval slices predictions.csv --over region age --examples 2"
    ),
    "Search by another metric: the first --metric is the one searched": (
        "streameval slices predictions.csv --task binary --over region age --metric recall"
    ),
}
COMMON_FLAGS = (
    "--over",
    "--true",
    "--pred",
    "--score",
    "--task",
    "--metric",
    "--examples",
    "--format",
)


def configure(parser: ArgumentParser) -> None:
    score.add_files(parser, takes_scheduler=False)
    slice_search.add_search(parser)
    options.add_reading(parser, takes_weights=False)
    options.add_truth(parser)
    options.add_settings(parser)
    options.add_dimensions(parser)
    output.add_output(parser, has_slices=True)


def run(arguments: Namespace) -> int:
    score.settle_task(arguments, arguments.score)
    return score.run_job(arguments, slice_search.job_of(arguments, jobs.template_of(arguments)))
