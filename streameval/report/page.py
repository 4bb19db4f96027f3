"""The one-file HTML report."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from inspect import signature
from typing import TYPE_CHECKING, Any

from streameval.errors import InputError
from streameval.metrics.gates import Gate
from streameval.report import findings, layout, model_names
from streameval.report.plots.leaderboard import draw_standings
from streameval.report.plots.style import Axes
from streameval.report.text import printable
from streameval.words import number, period_of

if TYPE_CHECKING:
    from streameval.report.report import Report

MAX_LINES = 2000

_FIGURE_INCHES = (5.4, 5)


def render(report: Report) -> str:
    """Return a report as one HTML page, with its pictures inside it."""
    from jinja2 import Environment

    environment = Environment(autoescape=True, trim_blocks=True)
    environment.filters["printable"] = printable
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))

    prominent = ("accuracy", *report.headline, "mcc", "roc_auc", "roc_auc_macro", "subset_accuracy")
    headline = {
        name: (number(report.metrics[name]), layout.interval_text(report.intervals, name))
        for name in prominent
        if name in report.metrics
    }
    pictures = []
    if report.standings is not None and report.rows:
        pictures.append(_picture(partial(draw_standings, report.standings), None))
    elif report.source is not None and report.rows:
        for draw in report.source.plot.supported():
            if _is_shown(draw.__name__, report):
                pictures.append(_picture(draw, _metric_of(report)))
    newest = report.drift["newest"] if report.drift else None
    if report.source is not None and newest and not newest["in_reference"]:
        # The report's reference may not be the usual one.
        draw = partial(report.source.plot.drift, newest["reference_windows"])
        pictures.insert(0, _picture(draw, None))

    page = layout.page(report, MAX_LINES, weakest_lines=MAX_LINES)
    about = []
    if report.title:
        about.append(page.title.removeprefix(f"{report.title}. "))
    if report.origin:
        about.append(report.origin)
    if report.windows:
        about.append(period_of(report.windows))
    return template.render(
        page=page,
        outcome=report.verdict,
        title=report.title or page.title,
        about=about,
        findings=[*page.lead, *findings.main_findings(report)],
        headline=headline,
        pictures=pictures,
        paired=bool(report.models),
        difference=model_names.difference(report.names),
    )


def _is_shown(plot: str, report: Report) -> bool:
    """Return whether a page has this plot with its default arguments.

    Lift and DET only redraw the gains and ROC curves.
    """
    if plot == "risk_coverage":
        return "aurc" in report.metrics
    return plot not in ("lift", "det", "drift")


def _metric_of(report: Report) -> str | None:
    """Return the metric to plot: the first gated by group or window, or the last headline one."""
    for gate in report.gates or ():
        if "cells" in gate:
            return str(Gate.parse(gate["gate"]).metric)
    if report.headline and report.headline[-1] in report.metrics:
        return report.headline[-1]
    return None


def _picture(draw: Callable[..., Axes], metric: str | None) -> tuple[str, str]:
    """Return a plot's title and its SVG in base64. Text stays text, so any script shows."""
    import matplotlib
    from matplotlib.figure import Figure

    out = io.BytesIO()
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "streameval", "font.size": 11}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=_FIGURE_INCHES, layout="constrained")
        try:
            asked = {"metric": metric} if "metric" in signature(draw).parameters else {}
            title = draw(ax=figure.subplots(), **asked).get_title()
        except InputError:  # A user's own metric is not known by its name.
            figure.clear()
            title = draw(ax=figure.subplots()).get_title()
        figure.savefig(out, format="svg", metadata={"Date": None})
    return title, base64.b64encode(out.getvalue()).decode()
