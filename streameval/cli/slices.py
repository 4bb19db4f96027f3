"""Find the subsets of the rows on which the model does worse than on the rest."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import Any

from streameval.accumulators.base import Accumulator
from streameval.accumulators.sliced import Sliced
from streameval.cli import jobs, options, output, score
from streameval.errors import InputError, brief
from streameval.files.cells import spelling
from streameval.metrics.gates import split_label
from streameval.metrics.wildcards import refuse_wildcard, unescaped
from streameval.state import settings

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
    group = parser.add_argument_group("slice search")
    group.add_argument(
        "--over",
        nargs="+",
        action="extend",
        required=True,
        metavar="COL",
        help="Columns to search, such as region, device and age. Each value or range of a "
        "column is tested, and so is each pair from two columns. Required.",
    )
    group.add_argument(
        "--bins",
        nargs="+",
        action="extend",
        default=[],
        metavar="COL=EDGES",
        help="Edges at which to cut a numeric column into ranges, such as age=18,40,65. Use "
        "zip=none to treat a column's numbers as categories. Default: round edges near "
        "the deciles of the first rows.",
    )
    group.add_argument(
        "--max-levels",
        type=int,
        default=100,
        metavar="N",
        help="Leave a column out of the search if it has more than N distinct values. "
        "Default: 100.",
    )
    group.add_argument(
        "--examples",
        type=int,
        metavar="N",
        help="Show N misclassified rows of each weak slice, which takes a second pass over "
        "the files. Default: none.",
    )
    options.add_reading(parser, takes_weights=False)
    options.add_truth(parser)
    options.add_settings(parser)
    options.add_dimensions(parser)
    output.add_output(parser)


def run(arguments: Namespace) -> int:
    score.settle_task(arguments, arguments.score)
    over = [name for names in arguments.over for name in names.split(",")]
    edges_by_column = dict(_parse_bins(text, over) for text in arguments.bins)
    if len(edges_by_column) < len(arguments.bins):
        raise InputError("--bins is given twice for one column; give all its edges at once")

    arguments.search = arguments.metric[0] if arguments.metric else "accuracy"
    if arguments.search == "accuracy" and arguments.task in ("multilabel", "spans"):
        # For these tasks the name only chooses the search, and is not one more metric to show.
        arguments.metric = arguments.metric[1:]

    task_template = jobs.template_of(arguments)
    template = Sliced(
        jobs.with_dimensions(task_template, arguments),
        over,
        bins={name: edges for name, edges in edges_by_column.items() if edges},
        max_levels=arguments.max_levels,
        label=_label_searched(arguments, task_template),
    )
    template.weakest(arguments.search)  # This checks the metric before any row is read.
    if arguments.examples is not None:
        settings.whole("--examples", arguments.examples)

    job = jobs.job_for_template(arguments, template, over=over)
    uncut = [name for name in over if name not in edges_by_column]
    return score.run_job(arguments, replace(job, uncut=uncut))


def _label_searched(arguments: Namespace, template: Accumulator) -> Any:
    """Return the label of a multiclass task that the searched metric names, or None."""
    refuse_wildcard(arguments.search)
    text = split_label(arguments.search)[1]
    if not text or arguments.task != "multiclass":
        return None
    # Labels that are not declared are found in the files, where they are counted as text.
    if not template.labels or isinstance(template.labels[0], str):
        return unescaped(text)
    return spelling.literal(text)


def _parse_bins(text: str, over: list[str]) -> tuple[str, list[Any]]:
    """Return the column and the edges in text such as "age=18,40". "zip=none" has no edges."""
    given_name, equals_sign, edges = text.rpartition("=")
    if equals_sign:
        name = next((name for name in over if name.casefold() == given_name.casefold()), None)
        if name is None:
            raise InputError(f"bins= has {brief(given_name)}, which is not in over=")
    elif len(over) == 1:
        name = over[0]
    else:
        raise InputError(f"--bins takes a column and its edges, as in age=18,40, not {brief(text)}")

    if "" in edges.split(","):
        raise InputError(f"--bins {brief(text)} has an empty edge")
    if edges.lower() == "none":
        return name, []
    return name, [spelling.number(edge) for edge in edges.split(",")]
