"""The one-file HTML report."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from streameval.report import layout
from streameval.report.plots.style import Axes
from streameval.report.text import printable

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
        name: (layout.number(report.metrics[name]), layout.span(report.intervals, name))
        for name in first
        if name in report.metrics
    }
    pictures = (
        map(_picture, report.source.plot.supported())
        if report.source is not None and report.rows
        else ()
    )
    page = layout.page(report, MAX_LINES, weakest_lines=MAX_LINES)
    return template.render(
        page=page, headline=headline, pictures=list(pictures), paired=bool(report.models)
    )


def _picture(draw: Callable[..., Axes]) -> tuple[str, str]:
    """Its title, and an SVG whose text the browser sets, so that any script shows."""
    import matplotlib
    from matplotlib.figure import Figure

    out = io.BytesIO()
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "streameval", "font.size": 11}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(5.4, 5), layout="constrained")
        title = draw(ax=figure.subplots()).get_title()
        figure.savefig(out, format="svg", metadata={"Date": None})
    return title, base64.b64encode(out.getvalue()).decode()
