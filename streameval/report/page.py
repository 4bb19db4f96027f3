"""The one-file HTML report."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable
from importlib.resources import files
from inspect import signature
from itertools import chain
from typing import TYPE_CHECKING, Any

from streameval.errors import InputError
from streameval.metrics.gates import Gate
from streameval.report import findings, layout
from streameval.report.plots.style import Axes
from streameval.report.text import printable
from streameval.report.words import number, period_of

if TYPE_CHECKING:
    from streameval.report.report import Report

MAX_LINES = 2000


def render(report: Report) -> str:
    from jinja2 import Environment

    environment = Environment(autoescape=True, trim_blocks=True)
    environment.filters["printable"] = printable
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    first = ("accuracy", *report.headline, "mcc", "roc_auc", "roc_auc_macro", "subset_accuracy")
    headline = {
        name: (number(report.metrics[name]), layout.span(report.intervals, name))
        for name in first
        if name in report.metrics
    }
    plots = report.source.plot.supported() if report.source is not None and report.rows else ()
    pictures = [_picture(draw, _metric_of(report)) for draw in plots]
    about = [report.origin, period_of(report.windows) if report.windows else ""]
    page = layout.page(report, MAX_LINES, weakest_lines=MAX_LINES)
    return template.render(
        page=page,
        outcome=report.verdict,
        title=report.title or page.title,
        about=list(
            filter(
                None, [page.title.removeprefix(f"{report.title}. ") * bool(report.title), *about]
            )
        ),
        findings=[*page.lead, *findings.main_findings(report)],
        headline=headline,
        pictures=pictures,
        paired=bool(report.models),
    )


def _metric_of(report: Report) -> str | None:
    """The one that gates by slice test, or else the last that tables show."""
    gated = (Gate.parse(gate["gate"]).metric for gate in report.gates or () if "cells" in gate)
    last = [name for name in report.headline[-1:] if name in report.metrics]
    return next(map(str, chain(gated, last)), None)


def _picture(draw: Callable[..., Axes], metric: str | None) -> tuple[str, str]:
    """Its title, and an SVG whose text the browser sets, so that any script shows."""
    import matplotlib
    from matplotlib.figure import Figure

    out = io.BytesIO()
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "streameval", "font.size": 11}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(5.4, 5), layout="constrained")
        try:
            asked = {"metric": metric} if "metric" in signature(draw).parameters else {}
            title = draw(ax=figure.subplots(), **asked).get_title()
        except InputError:  # A user's own metric is not known by its name.
            figure.clear()
            title = draw(ax=figure.subplots()).get_title()
        figure.savefig(out, format="svg", metadata={"Date": None})
    return title, base64.b64encode(out.getvalue()).decode()
