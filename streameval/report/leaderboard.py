"""The report on a leaderboard: its models in order, each with its other metrics."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from streameval.analysis.models import has_cut_lists, metric_inputs
from streameval.analysis.standings import models_of, standings
from streameval.analysis.values import compute_each
from streameval.metrics.metric import MetricOrName
from streameval.metrics.table import PER_LABEL
from streameval.report.build import nan_notes
from streameval.report.caveats import with_caveats
from streameval.report.report import Report
from streameval.state.snapshot import Snapshot


def leaderboard_report(board: Snapshot, asked: Sequence[MetricOrName]) -> Report:
    """Return the report that ranks by the first of `asked`, or by the task's main metric."""
    task = board.spec.task
    # Taggers are published by their micro F1, which is the first of their main metrics.
    main_metrics = task.headline if task.name == "spans" else task.headline[::-1]
    usual = () if asked and has_cut_lists(board.counts) else main_metrics
    shown: dict[str, MetricOrName] = {}
    for metric in (*asked, *usual):
        shown.setdefault(str(metric), metric)
    ranking = standings(board, next(iter(shown.values())))

    stack = board.stacked()
    values = compute_each(stack, [*asked, *(name for name in usual if shown[name] == name)])
    by_name = dict(zip(stack.counts.keys[0].tolist(), values, strict=True))
    models = [model | {"metrics": by_name.get(model["name"], {})} for model in ranking.models]
    notes = list(ranking.notes)
    if task.tracking is not None and task.tracking.counts_nan:
        for name, part in models_of(board).items():
            notes += nan_notes(metric_inputs(part.plain()), name)
    report = Report(
        task.name,
        board.rows,
        metrics={},
        labels={name: [] for name in ("label", *PER_LABEL, "support")},
        notes=notes,
        headline=tuple(shown),
        standings=replace(ranking, models=models),
    )
    return with_caveats(report, board)
