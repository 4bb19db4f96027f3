"""Find the levels, and pairs of levels, on which the model is worse than elsewhere."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import Any

from streameval.accumulators.sliced import Sliced
from streameval.cli import options, output, score
from streameval.errors import InputError, brief
from streameval.files.cells import spelling
from streameval.metrics.gates import split_label
from streameval.state import settings


def configure(parser: ArgumentParser) -> None:
    score.add_files(parser, on_clusters=False)
    group = parser.add_argument_group("the search, which the first --metric is for")
    group.add_argument("--over", nargs="+", action="extend", required=True, metavar="COL")
    group.add_argument(
        "--bins",
        nargs="+",
        action="extend",
        default=[],
        metavar="COL=EDGES",
        help="age=18,40,65, or zip=none for levels (default: round ones near the deciles)",
    )
    group.add_argument("--max-levels", type=int, default=100, metavar="N", help="default: 100")
    group.add_argument("--examples", type=int, metavar="N", help="show N failing rows of each")
    options.add_reading(parser, takes_weights=False)
    options.add_truth(parser)
    options.add_settings(parser)
    options.add_slicing(parser)
    output.add_output(parser)


def run(arguments: Namespace) -> int:
    score.settle_task(arguments, arguments.score)
    over = [name for names in arguments.over for name in names.split(",")]
    given = dict(_bins(text, over) for text in arguments.bins)
    if len(given) < len(arguments.bins):
        raise InputError("--bins is given twice for one column; give all its edges at once")
    arguments.search = arguments.metric[0] if arguments.metric else "accuracy"
    named = split_label(arguments.search)[1]
    if arguments.search == "accuracy" and arguments.task in ("multilabel", "spans"):
        arguments.metric = arguments.metric[1:]
    template = Sliced(
        options.sliced(core := options.template_of(arguments), arguments),
        over,
        bins={name: edges for name, edges in given.items() if edges},
        max_levels=arguments.max_levels,
        label=_label(named, core) if named and arguments.task == "multiclass" else None,
    )
    template.weakest(arguments.search)
    if arguments.examples is not None:
        settings.whole("--examples", arguments.examples)
    job = options.job_for_flags(arguments, template, over=over)
    return score.run_job(arguments, replace(job, uncut=[n for n in over if n not in given]))


def _label(text: str, core: Any) -> Any:
    """Labels that are found in files are counted as text."""
    return text if not core.labels or isinstance(core.labels[0], str) else spelling.literal(text)


def _bins(text: str, over: list[str]) -> tuple[str, list[Any]]:
    name, mark, edges = text.rpartition("=")
    if not mark and len(over) > 1:
        raise InputError(f"--bins takes a column and its edges, as in age=18,40, not {brief(text)}")
    name = next((n for n in over if n.casefold() == name.casefold()), name) if mark else over[0]
    if name not in over:
        raise InputError(f"bins= has {brief(name)}, which is not in over=")
    if "" in edges.split(","):
        raise InputError(f"--bins {brief(text)} has an empty edge")
    return name, [] if edges.lower() == "none" else list(map(spelling.number, edges.split(",")))
