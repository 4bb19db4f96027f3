"""The flags of a slice search, which `slices` and `compare` share, and the job they ask for."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from streameval.accumulators.base import Accumulator
from streameval.accumulators.sliced import Sliced
from streameval.cli import jobs
from streameval.errors import InputError, brief
from streameval.files.cells import spelling
from streameval.metrics.gates import split_label
from streameval.metrics.wildcards import refuse_wildcard, unescaped
from streameval.state import settings

if TYPE_CHECKING:
    from streameval.files.job import Job


def add_search(parser: ArgumentParser, is_paired: bool = False) -> None:
    """Add the flags. With two models, the search is optional."""
    ending = "Required."
    examples = "misclassified rows of each weak slice"
    if is_paired:
        ending = (
            "The report lists the slices where model B is worse than model A, by the first "
            "--metric or else by accuracy. Default: no search."
        )
        examples = "rows that model B broke in each regressed slice"
    group = parser.add_argument_group("slice search")
    group.add_argument(
        "--over",
        nargs="+",
        action="extend",
        required=not is_paired,
        metavar="COL",
        help="Columns to search, such as region, device and age. Each value or range of a "
        "column is tested, and so is each pair from two columns. " + ending,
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
        metavar="N",
        help="Leave a column out of the search if it has more than N distinct values. "
        "Default: 100.",
    )
    group.add_argument(
        "--examples",
        type=int,
        metavar="N",
        help=f"Show N {examples}, which takes a second pass over the files. Default: none.",
    )


def refuse_without_columns(arguments: Namespace) -> None:
    """Raise InputError for a flag of the search, given that there is no --over."""
    for name in ("bins", "max_levels", "examples"):
        if getattr(arguments, name) not in (None, []):
            raise InputError(f"--{name.replace('_', '-')} needs --over, with the columns to search")


def job_of(arguments: Namespace, task_template: Accumulator, **columns: Any) -> Job:
    """Return the job that counts rows into the template, inside its dimensions and the search."""
    over = [name for names in arguments.over for name in names.split(",")]
    edges_by_column = dict(_parse_bins(text, over) for text in arguments.bins)
    if len(edges_by_column) < len(arguments.bins):
        raise InputError("--bins is given twice for one column; give all its edges at once")

    arguments.search = arguments.metric[0] if arguments.metric else "accuracy"
    if arguments.search == "accuracy" and arguments.task in ("multilabel", "spans"):
        # For these tasks the name only chooses the search, and is not one more metric to show.
        arguments.metric = arguments.metric[1:]

    template = Sliced(
        jobs.with_dimensions(task_template, arguments),
        over,
        bins={name: edges for name, edges in edges_by_column.items() if edges},
        max_levels=100 if arguments.max_levels is None else arguments.max_levels,
        label=_label_searched(arguments, task_template),
    )
    try:
        template.weakest(arguments.search)  # This checks the metric before any row is read.
    except InputError as error:
        if not template.spec.is_comparison:
            raise
        raise InputError(
            f"{error}. The first --metric is the one searched, so to show this one as well, put "
            "--metric accuracy before it"
        ) from None
    if arguments.examples is not None:
        settings.whole("--examples", arguments.examples)

    job = jobs.job_for_template(arguments, template, over=over, **columns)
    uncut = [name for name in over if name not in edges_by_column]
    return replace(job, uncut=uncut)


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
