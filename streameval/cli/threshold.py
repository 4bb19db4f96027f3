"""Choose a binary classifier's threshold, from files or from a saved state."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from math import inf, isnan, nan, nextafter
from operator import attrgetter
from typing import Any

import numpy as np

from streameval import storage
from streameval.accumulators.binary import Binary
from streameval.accumulators.handle import Handle
from streameval.cli import options, output, score, states
from streameval.errors import InputError, brief
from streameval.files.cautions import cautions, of_labelling
from streameval.files.cells import spelling
from streameval.metrics.gates import Gate
from streameval.metrics.metric import Metric, Named
from streameval.report import text
from streameval.report.layout import Grid, Page
from streameval.report.report import defined
from streameval.state import settings
from streameval.words import amount, counted, number

_CELLS = "tn", "fp", "fn", "tp"
_OF_ROWS = "true", "score", "weight", "where", "truth", "positive", "negative", "ignore", "scores"
_NEIGHBOURS = 0.05, 0.01
"""The shares of rows that change sides between the chosen threshold and those beside it."""


def configure(parser: ArgumentParser) -> None:
    score.add_files(parser)
    group = parser.add_argument_group("the choice")
    goal = group.add_mutually_exclusive_group()
    goal.add_argument("--maximize", default="f1", metavar="METRIC", help="default: f1")
    goal.add_argument("--cost", metavar="fp=1,fn=10", help="the least total cost instead")
    several: dict[str, Any] = {"action": "append", "default": []}
    group.add_argument(
        "--require", **several, metavar="GATE", help='it must meet: "precision>=0.9"'
    )
    group.add_argument("--metric", **several, metavar="NAME", help="show this metric too")
    group.add_argument("--format", choices=output.FORMATS, default="table")
    options.add_reading(parser, takes_predictions=False)
    options.add_truth(parser)
    options.add_settings(parser, is_binary=True)


def run(arguments: Namespace) -> int:
    goal = _cost(arguments.cost) if arguments.cost else arguments.maximize
    gates = [Gate.parse(each, [goal]) for each in arguments.require]
    named = [goal, "precision", "recall", "f1", *(g.metric for g in gates), *arguments.metric]
    shown = list({str(each): each for each in [*named, "selection_rate"]}.values())
    if any(gate.end for gate in gates):
        raise InputError("a threshold is chosen by metrics' values, not by the ends of intervals")
    Binary().best_threshold(goal, gates), Binary().compute(*shown)  # Before any reading.
    acc, skipped = _counted(arguments)
    best = _best(acc, goal, gates)
    points = [_point(acc, role, each, shown) for role, each in _around(acc, best)]
    chosen = next((each for each in points if each["point"] == "chosen"), {})
    whole = {"threshold": chosen.get("threshold"), "goal": str(goal)}
    whole |= {"rows": acc.rows, "skipped": skipped}
    whole |= {name: chosen[name] for name in ("metrics", "counts") if chosen}
    lead = _lead(chosen, goal, gates)
    _print(arguments.format, whole | {"points": points}, f"{lead[0].upper()}{lead[1:]}.")
    if not chosen:
        output.say("gate failed", lead)
    return 0 if chosen else output.GATE_FAILED


def _best(acc: Binary, goal: Named, gates: list[Gate]) -> float:
    """NaN if it would rest on a value that is 0 only by convention."""
    if not acc.rows or isnan(best := acc.best_threshold(goal, gates)):
        return nan
    there = Handle(acc.at_threshold(best))
    named = [each for each in (goal, *(gate.metric for gate in gates)) if isinstance(each, str)]
    return nan if any(isnan(there.measure(name, is_gated=True)) for name in named) else best


def _lead(chosen: dict[str, Any], goal: Named, gates: list[Gate]) -> str:
    needs = " and ".join(map(str, gates))
    if not chosen:
        return f"no threshold meets {needs}" if gates else f"{goal} is undefined on these rows"
    best = "highest" if Handle(Binary()).is_higher_better(goal) else "lowest"
    subject = repr(chosen["threshold"])
    if not chosen["counts"]["tp"] + chosen["counts"]["fp"]:
        subject = "predicting no positives"
    return f"{subject} has the {best} {goal}" + (f" of those with {needs}" if gates else "")


def _counted(arguments: Namespace) -> tuple[Binary, int]:
    from streameval.files.locations.paths import expand

    files = expand(arguments.files)
    if files[0].kind == "file" and storage.is_state(files[0].path):
        saved = states.load_merged(arguments.files)
        provenance = Handle(saved).provenance
        for flag in _OF_ROWS:
            if getattr(arguments, flag) is not None:
                raise InputError(f"--{flag} does not apply to a saved state, which holds no rows")
        output.warn(cautions(saved, provenance.skipped))
        acc = Handle(Handle(saved).headline_rows()).plain()
        if not isinstance(acc, Binary):
            raise InputError(f"a threshold is chosen for a binary task, not for {Handle(acc).kind}")
        if arguments.threshold:
            acc = acc.at_threshold(spelling.number(arguments.threshold[0]))
        return acc, provenance.skipped_rows
    if not arguments.score:
        raise InputError("threshold needs the scores; name their column with y_score=")
    job = options.job_for_flags(arguments, options.template_of(arguments))
    counted = score.read(arguments, job, files)
    provenance = Handle(counted).provenance
    output.warn([*cautions(counted, provenance.skipped), *of_labelling(provenance.labelling)])
    assert isinstance(counted, Binary)
    return counted, provenance.skipped_rows


def _cost(given: str) -> Metric:
    pairs = [each.partition("=") for each in given.lower().replace(" ", "").split(",")]
    prices = {name: spelling.number(price) for name, _, price in pairs}
    if len(prices) < len(pairs) or not prices.keys() <= set(_CELLS) or None in prices.values():
        raise InputError(f"--cost takes prices such as fp=1,fn=10, not {brief(given)}")
    prices = {name: settings.number(name, price, -1e100, 1e100) for name, price in prices.items()}
    return Metric("cost", lambda c: sum(getattr(c, n) * p for n, p in prices.items()), False)


def _around(acc: Binary, best: float) -> list[tuple[str, float]]:
    """The chosen threshold, its neighbours and the current one, from the lowest."""
    found = {acc.threshold: "current"}
    if not isnan(best):
        fpr, tpr, thresholds = acc.roc_curve(drop_intermediate=False)
        shares = (
            np.nan_to_num([fpr, tpr]).T
            @ acc.confusion_matrix(normalize="all").sum(axis=1)[
                :: 1 if acc.labels[1] == Handle(acc).settings["positive"] else -1
            ]
        )
        place = int(np.argmax(thresholds <= best))
        for steps, share in zip((2, 1), _NEIGHBOURS, strict=True):
            higher = min(place - steps, int(shares.searchsorted(shares[place] - share)))
            lower = max(place + steps, int(shares.searchsorted(shares[place] + share, "right")) - 1)
            found |= {
                float(thresholds[at]): "neighbour"
                for at in (higher, lower)
                if 0 < at < len(thresholds) and thresholds[at] != acc.threshold
            }
        if best == inf and len(thresholds) > 1 and thresholds[1] != 1:  # JSON has no infinity.
            best = nextafter(thresholds[1], inf)
    points = [(role, each) for each, role in found.items()] + [("chosen", best)] * (not isnan(best))
    return sorted(points, key=lambda each: each[1])


def _point(acc: Binary, role: str, threshold: float, shown: list[Named]) -> dict[str, Any]:
    moved = acc.at_threshold(threshold)
    cells = moved.compute(*(Metric(name, attrgetter(name)) for name in _CELLS))
    counts = {name: int(n) if float(n).is_integer() else n for name, n in cells.items()}
    counts = counts if acc.rows else dict.fromkeys(_CELLS, 0)
    return {
        "point": role,
        "threshold": moved.threshold,
        "metrics": moved.compute(*shown),
        "counts": counts,
    }


def _print(format: str, whole: dict[str, Any], lead: str) -> None:
    points = whole["points"]
    header = ["point", "threshold", *points[0]["metrics"], *_CELLS]
    if format == "json":
        return print(json.dumps(defined(whole), indent=2))
    if format == "csv":
        lines = [
            [p["point"], p["threshold"], *p["metrics"].values(), *p["counts"].values()]
            for p in defined(points)
        ]
        return print(text.csv([header, *lines]), end="")
    body = [
        [
            p["point"],
            repr(p["threshold"]),
            *map(number, p["metrics"].values()),
            *map(amount, p["counts"].values()),
        ]
        for p in points
    ]
    page = Page(f"Threshold: {counted(whole['rows'], 'row')}", [Grid(header, body)], [], [lead])
    return print(text.markdown(page) if format == "markdown" else text.plain(page))
